package dataset

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// HasMissing reports whether any value is missing.
func (d *Data) HasMissing() bool {
	for j, storedColumn := range d.Values {
		if HasMissing(storedColumn) && (d.RowIndices == nil || HasMissing(d.Column(j))) {
			return true
		}
	}
	return false
}

// HasMissing reports whether column contains NaN. The vectorized sum rules out most columns without a scalar scan.
func HasMissing(column []float64) bool {
	return math.IsNaN(floats.Sum(column)) && floats.HasNaN(column)
}

// CountMissing returns the number of missing values.
func (d *Data) CountMissing() (count int) {
	for j := range d.Values {
		column := d.Column(j)
		if HasMissing(column) {
			count += floats.Count(math.IsNaN, column)
		}
	}
	return count
}

// FindEmptyRows lists the rows in which every value is missing.
func FindEmptyRows(columns [][]float64) (rowIndices []int) {
	if !HasMissing(columns[0]) {
		return nil
	}
	for row, firstValue := range columns[0] {
		if math.IsNaN(firstValue) && !slices.ContainsFunc(columns, func(column []float64) bool { return !math.IsNaN(column[row]) }) {
			rowIndices = append(rowIndices, row)
		}
	}
	return rowIndices
}

// ZeroWeightEmptyRows returns d with a weight of 0 for each row in which every value is missing.
func (d *Data) ZeroWeightEmptyRows() *Data {
	emptyRows := FindEmptyRows(d.Values)
	if emptyRows == nil {
		return d
	}
	result := *d
	result.Weights = slices.Clone(d.Weights)
	if d.Weights == nil {
		result.Weights = slices.Repeat([]float64{1}, d.RowCount())
	}
	for _, row := range emptyRows {
		result.Weights[row] = 0
	}
	return &result
}
