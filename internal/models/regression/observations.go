package regression

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/numeric"
)

// Target specifies the values to predict: a column, or an explicit list. The zero value specifies no target.
type Target struct {
	column string // a name, or an index if the columns are unnamed
	values []float64
}

// findColumn returns the index of the target among columnCount columns. names may be nil; it is matched by dataset.FindName.
func (t Target) findColumn(names []string, columnCount int) (int, error) {
	if names == nil {
		if index, err := strconv.Atoi(t.column); err == nil && index >= 0 && index < columnCount {
			return index, nil
		}
		return 0, apierror.InvalidField("target", "\"target\" is %.80q, but the columns have no names: give an index from 0 to %d, "+
			"or a list with a number for each row", t.column, columnCount-1)
	}
	index := dataset.FindName(names, t.column)
	if index < 0 {
		return 0, apierror.InvalidField("target", "\"target\" names the column %.80q, which is not among those read: %.80q",
			t.column, names[:min(len(names), 12)])
	}
	return index, nil
}

// observations is a data set split into inputs and target.
type observations struct {
	inputs          [][]float64
	target, weights []float64 // either may be nil
	// targetIndex is the index of the target column, or the column count if the target is not a column.
	targetIndex int
}

func (t Target) splitColumns(data *dataset.Data) (result observations, err error) {
	result = observations{inputs: data.Values, target: t.values, weights: data.Weights, targetIndex: data.ColumnCount()}
	switch {
	case t.column != "":
		if result.targetIndex, err = t.findColumn(data.Columns, data.ColumnCount()); err != nil {
			return result, err
		}
		result.inputs, result.target = removeAt(data.Values, result.targetIndex), data.Values[result.targetIndex]
		if len(result.inputs) == 0 {
			return result, apierror.InvalidField("target", "the target is the only column: add at least one input column")
		}
	case t.values == nil:
	case len(t.values) != data.RowCount():
		return result, apierror.InvalidField("target", "\"target\" has %d numbers for %d rows: give one for each row", len(t.values), data.RowCount())
	case data.InputPositions != nil:
		result.target = numeric.Gather(t.values, data.InputPositions)
	}
	return result, nil
}

func removeAt[Item any](items []Item, index int) []Item {
	return slices.Delete(slices.Clone(items), index, index+1)
}

// columnIndex returns the index of input in the original data.
func (o observations) columnIndex(input int) int {
	if input >= o.targetIndex {
		return input + 1
	}
	return input
}

// toData returns the observations as a data set whose last column is the target.
func (o observations) toData() *dataset.Data {
	return &dataset.Data{Values: append(slices.Clip(o.inputs), o.target), Weights: o.weights}
}

// withData is the inverse of toData: it splits table, which has the same columns as o.
func (o observations) withData(table *dataset.Data) observations {
	return observations{table.Values[:len(o.inputs)], table.Values[len(o.inputs)], table.Weights, o.targetIndex}
}

func (o observations) sliceRows(span dataset.Span) observations {
	return o.withData(o.toData().Slice(span))
}

// subsampleRows returns at most maxRows rows, one from each of maxRows equal strata.
func (o observations) subsampleRows(maxRows int) observations {
	if len(o.target) <= maxRows {
		return o
	}
	indices, table := make([]int, maxRows), o.toData()
	for i := range indices {
		_, jitter := math.Modf(float64(i) * math.Phi) // avoids aliasing with periodic data
		indices[i] = int((float64(i) + jitter) / float64(maxRows) * float64(len(o.target)))
	}
	for j, column := range table.Values {
		table.Values[j] = numeric.Gather(column, indices)
	}
	if o.weights != nil {
		table.Weights = numeric.Gather(o.weights, indices)
	}
	return o.withData(table)
}

// blockWeights returns the weights of the rows in [from, to), zero-padded to the panel size.
func (o observations) blockWeights(from, to int) []float64 {
	weights := kernel.Ones[:to-from]
	if o.weights != nil {
		weights = o.weights[from:to]
	}
	return append(slices.Clip(weights), make([]float64, kernel.PaddedRows(to-from)-len(weights))...)
}

// roundingTolerance is the relative difference below which values are treated as equal.
const roundingTolerance = 1e-15

func computeMeanAndSD(column, weights []float64) (mean, sd float64) {
	if !slices.ContainsFunc(column, func(x float64) bool { return x != column[0] }) {
		return column[0], 0
	}
	return stat.PopMeanStdDev(column, weights)
}
