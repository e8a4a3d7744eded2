// Package numeric provides slice operations, special functions and random sampling that gonum lacks.
package numeric

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Normalize returns weights divided by their sum.
func Normalize(weights []float64) []float64 {
	normalized, sum := make([]float64, len(weights)), floats.Sum(weights)
	for i, weight := range weights {
		normalized[i] = weight / sum
	}
	return normalized
}

// Logs returns the log of each value.
func Logs(values []float64) []float64 {
	logs := make([]float64, len(values))
	for i, value := range values {
		logs[i] = Log(value)
	}
	return logs
}

// Gather returns the items at the given indices.
func Gather[Item any](items []Item, indices []int) []Item {
	gathered := make([]Item, len(indices))
	for i, index := range indices {
		gathered[i] = items[index]
	}
	return gathered
}

// Range returns 0 … n−1.
func Range(n int) []int {
	indices := make([]int, n)
	for i := range indices {
		indices[i] = i
	}
	return indices
}

// ApproximateQuantile estimates the quantile of values at probability from an evenly spaced subsample.
func ApproximateQuantile(values []float64, probability float64) float64 {
	const minSampleSize, minTailCount = 256, 8 // enough values overall, and below the quantile, for a stable estimate
	sample := make([]float64, min(len(values), max(minSampleSize, int(minTailCount/probability))))
	for i := range sample {
		sample[i] = values[i*len(values)/len(sample)]
	}
	slices.Sort(sample)
	return sample[min(len(sample)-1, int(probability*float64(len(sample))))]
}

// Resize returns a slice of length n with unspecified contents, which reuses buffer if its capacity suffices.
func Resize(buffer []float64, n int) []float64 { return slices.Grow(buffer[:0], n)[:n] }
