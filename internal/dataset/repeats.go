package dataset

import (
	"math"
	"slices"
)

// HasClusterWeights reports whether the weights above 1 cannot count independent rows that coincide by chance, so that
// a row with all its weight is one observation. Chance repeats would occupy most cells of the grid of values around the
// median, so the test is whether that grid has many more cells than d has rows.
func (d *Data) HasClusterWeights() bool {
	const minSampleSize, maxSampleSize = 20, 2048 // fewer repeated rows may be set points; more add no precision
	const maxCellsPerRow = 10
	var repeatedRows []int
	for row, weight := range d.Weights {
		if weight > 1 {
			repeatedRows = append(repeatedRows, row)
		}
	}
	cellCount, sampleSize := 1.0, min(len(repeatedRows), maxSampleSize)
	for j, column := range d.Values {
		if d.GetStrings(j) != nil {
			continue
		}
		sample := make([]float64, sampleSize)
		for i := range sample {
			sample[i] = column[repeatedRows[i*len(repeatedRows)/sampleSize]]
		}
		sample = slices.DeleteFunc(sample, math.IsNaN)
		if len(sample) >= minSampleSize {
			cellCount *= countInterquartileSteps(sample)
		}
	}
	return cellCount > maxCellsPerRow*float64(d.RowCount())
}

// countInterquartileSteps returns the interquartile range of values in units of their smallest positive difference, but
// at least 1. It sorts values.
func countInterquartileSteps(values []float64) float64 {
	slices.Sort(values)
	step := math.Inf(1)
	for i, value := range values[1:] {
		if value > values[i] {
			step = min(step, value-values[i])
		}
	}
	return max(1, (values[3*len(values)/4]-values[len(values)/4])/step)
}

// ComputeMaxHeldOutWeight returns the weight of a row that cross-validation excludes at most: one repetition, or all of
// them if d.HasClusterWeights.
func (d *Data) ComputeMaxHeldOutWeight() float64 {
	if d.HasClusterWeights() {
		return math.Inf(1)
	}
	return 1
}
