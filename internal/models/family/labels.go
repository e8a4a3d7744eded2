package family

import (
	"context"
	"math"

	"latentd/internal/kernel"
)

// A label y on a row replaces its density under component k by p(x | k)·[k = y]. The usual E-step then gives the row to
// component y alone, and the log-likelihood is that of the rows together with their labels.

// clampToLabels sets logDensities to −∞ for every component but the label of each labeled row. getLabel returns NaN for
// an unlabeled row.
func clampToLabels(logDensities kernel.Panel, rowCount int, getLabel func(row int) float64) {
	for row := range rowCount {
		label := getLabel(row)
		if math.IsNaN(label) {
			continue
		}
		for k := range logDensities.Columns {
			if k != int(label) {
				logDensities.Values[k*logDensities.Stride+row] = math.Inf(-1)
			}
		}
	}
}

// EStepWithLabels is EStep with each labeled row of blocks clamped to its component.
func EStepWithLabels(ctx context.Context, blocks *Blocks, components WeightedComponents) (float64, SufficientStats, error) {
	data, sumsSize := blocks.Data, components.SumsSize()
	if data.Labels == nil {
		return EStep(ctx, blocks, components)
	}
	sums, err := blocks.Sum(ctx, sumsSize+1, components.Cost(), func(sums []float64, from int, x kernel.Panel, rowWeights []float64, space *Workspace) {
		responsibilities := space.Responsibilities.Panel(x.Rows, components.Count())
		components.LogDensities(responsibilities, x, space)
		clampToLabels(responsibilities, min(x.Rows, data.RowCount()-from), func(row int) float64 { return data.Labels.Indices[data.RowIndices.At(from+row)] })
		sums[sumsSize] += NormalizeLogJoint(responsibilities, rowWeights, space)
		components.Accumulate(sums, x, responsibilities, space)
	})
	if err != nil {
		return 0, SufficientStats{}, err
	}
	return sums[sumsSize], components.Statistics(sums), nil
}

// WithLabelColumn returns components whose LogDensities and Accumulate take rows with a label as an extra last column.
func WithLabelColumn(components Components) Components { return labeledComponents{components} }

type labeledComponents struct{ Components }

func (c labeledComponents) LogDensities(out, x kernel.Panel, space *Workspace) {
	c.Components.LogDensities(out, x.SliceColumns(0, x.Columns-1), space)
	labels := x.Column(x.Columns - 1)
	clampToLabels(out, len(labels), func(row int) float64 { return labels[row] })
}

func (c labeledComponents) Accumulate(sums []float64, x, weights kernel.Panel, space *Workspace) {
	c.Components.Accumulate(sums, x.SliceColumns(0, x.Columns-1), weights, space)
}
