package kde

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Options configures a fit.
type Options struct {
	models.FitOptions
	// Bandwidth is the kernel's standard deviation in units of each column's robust scale, or 0 for cross-validation.
	Bandwidth     float64 `option:"bandwidth" min:"0.000001" max:"1000"`
	MaxReferences int     `option:"max_references" min:"2" max:"100000"`
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options {
	return Options{FitOptions: models.DefaultFitOptions(), MaxReferences: 2048}
}

type trainer struct{ Options }

// NewTrainer returns a trainer that fits a kernel density estimate. init must be nil.
func NewTrainer(options Options, init models.Model) (models.Trainer, error) {
	if init != nil {
		return nil, apierror.InvalidField("init", `"init" does not apply to a "kde", whose fit is not iterative`)
	}
	return trainer{options}, nil
}

func (trainer) Input() dataset.InputSpec {
	return dataset.InputSpec{AllowsWeights: true, AllowsMissing: true}
}

func (t trainer) countValues(data *dataset.Data) int {
	return min(t.MaxReferences, data.RowCount()) * (1 + data.ColumnCount())
}

func (t trainer) Check(data *dataset.Data) error {
	if t.countValues(data) > models.MaxParameters {
		return apierror.InvalidField("max_references", `the model would hold %d numbers, and the limit is %d: reduce "max_references"`, t.countValues(data), models.MaxParameters)
	}
	return family.CheckMagnitudes(data)
}

// EstimateMemory implements models.MemoryEstimator.
func (t trainer) EstimateMemory(data *dataset.Data) (workspaceSize, parameterCount float64) {
	const copyCount = 64 // calibration builds up to 20 models, each with three copies of the references
	return float64(copyCount * t.countValues(data)), float64(t.countValues(data))
}

func (t trainer) Fit(ctx context.Context, data *dataset.Data, _ func(models.Progress)) (models.Model, *models.Report, error) {
	scale, err := family.EstimateRobustScale(ctx, data.DropZeroWeightRows(), family.DefaultVarianceFloor)
	if err != nil {
		return nil, nil, err
	}
	rowIndices, weights := t.selectReferences(data)
	selected := &dataset.Data{Values: numeric.GatherRows(data.Values, rowIndices)}
	references, err := fillMissing(ctx, selected, weights, scale)
	if err != nil {
		return nil, nil, err
	}
	report := &models.Report{Objective: models.LogLikelihood, Stop: models.Converged, Notes: scale.Notes}
	bandwidth := t.Bandwidth
	if bandwidth == 0 {
		bandwidth, err = selectBandwidth(ctx, newModel(references, weights, scale.Scales), selected)
		if err != nil {
			return nil, nil, err
		}
		report.Notes = append(report.Notes, fmt.Sprintf(`cross-validation selected a "bandwidth" of %.3g`, bandwidth))
	}
	bandwidths := make([]float64, len(scale.Scales))
	for j, column := range data.Values {
		bandwidths[j] = math.Sqrt(scale.Floors[j])
		if !isConstant(column) {
			bandwidths[j] = max(bandwidths[j], bandwidth*scale.Scales[j])
		}
	}
	model := newModel(references, weights, bandwidths)
	scores, err := model.Score(ctx, selected, models.InferenceOptions{})
	if err != nil {
		return nil, nil, err
	}
	report.Trace = []float64{data.TotalWeight() * floats.Dot(weights, scores.LogDensities)}
	maxWeight := data.ComputeMaxHeldOutWeight()
	report.HeldOut = &models.HeldOut{RefitWithoutFold: func(_ context.Context, span dataset.Span) (models.Model, error) {
		return model.excludeSpan(span, rowIndices, data.Weights, maxWeight)
	}}
	return model, report, nil
}

// isConstant reports whether all observed values of column are equal. There must be at least one.
func isConstant(column []float64) bool {
	first := column[slices.IndexFunc(column, func(value float64) bool { return !math.IsNaN(value) })]
	return !slices.ContainsFunc(column, func(value float64) bool { return value < first || value > first })
}

// selectReferences returns the increasing row indices of the references, and their normalized weights. If there are
// more than MaxReferences rows, it samples one from each of that many strata of equal weight.
func (t trainer) selectReferences(data *dataset.Data) (rowIndices []int, weights []float64) {
	isSampled := data.DropZeroWeightRows().RowCount() > t.MaxReferences
	random, stratumWeight := numeric.NewRandom(t.Seed, 0), data.TotalWeight()/float64(t.MaxReferences)
	stratum, offset, cumulativeWeight := 0, random.Float64(), 0.0
	for row := range data.RowCount() {
		weight := 1.0
		if data.Weights != nil {
			weight = data.Weights[row]
		}
		cumulativeWeight += weight
		if isSampled {
			weight = 0
			for stratum < t.MaxReferences && (float64(stratum)+offset)*stratumWeight < cumulativeWeight {
				weight, stratum, offset = weight+1, stratum+1, random.Float64()
			}
		}
		if weight > 0 {
			rowIndices, weights = append(rowIndices, row), append(weights, weight)
		}
	}
	return rowIndices, numeric.Normalize(weights)
}

// fillMissing returns the rows of data, with each missing cell copied from the nearest row that has its column, by mean
// squared distance over the columns that both have. If there is none, the cell is the column's median.
func fillMissing(ctx context.Context, data *dataset.Data, weights []float64, scale *family.RobustScale) ([][]float64, error) {
	rows, distances := numeric.NewColumns(len(weights), data.ColumnCount()), make([]float64, len(weights))
	for j, column := range data.Values {
		numeric.SetRow(rows, j, column)
	}
	for i, row := range rows {
		if !dataset.HasMissing(row) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for k := range distances {
			distances[k] = computeMeanSquaredDistance(data, i, k, scale.Scales)
		}
		for j, column := range data.Values {
			if !math.IsNaN(row[j]) {
				continue
			}
			row[j] = scale.Centers[j]
			minDistance := math.Inf(1)
			for k, distance := range distances {
				if distance < minDistance && !math.IsNaN(column[k]) {
					row[j], minDistance = column[k], distance
				}
			}
		}
	}
	return rows, nil
}

// computeMeanSquaredDistance compares rows a and b over the columns that both have. It returns NaN if there is none.
func computeMeanSquaredDistance(data *dataset.Data, a, b int, scales []float64) float64 {
	var sum, count float64
	for j, column := range data.Values {
		difference := (column[a] - column[b]) / scales[j]
		if !math.IsNaN(difference) {
			sum, count = sum+difference*difference, count+1
		}
	}
	return sum / count
}

// excludeSpan returns m without the references from span. rowIndices holds the training row of each reference. A row
// whose weight in rowWeights is above maxWeight loses only that much.
func (m *Model) excludeSpan(span dataset.Span, rowIndices []int, rowWeights []float64, maxWeight float64) (models.Model, error) {
	var references [][]float64
	var weights []float64
	for k, row := range rowIndices {
		weight := m.weights[k]
		if row >= span.From && row < span.To {
			if rowWeights == nil || rowWeights[row] <= maxWeight {
				continue
			}
			weight *= 1 - maxWeight/rowWeights[row]
		}
		references, weights = append(references, m.references[k]), append(weights, weight)
	}
	if references == nil {
		return nil, apierror.InvalidValue("all reference rows are in the held-out rows %d to %d", span.From, span.To)
	}
	return newModel(references, numeric.Normalize(weights), m.bandwidths), nil
}
