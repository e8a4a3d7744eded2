package independent

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
)

// sampleRows returns at most maxCount rows of data that have a value, in random order. It samples systematically, in
// proportion to the weights, so that a row repeats only as often as its frequency weight says.
func sampleRows(data *dataset.Data, maxCount int, random *rand.Rand) []int {
	weights := slices.Clone(data.Weights)
	if weights == nil {
		weights = slices.Repeat([]float64{1}, data.RowCount())
	}
	for _, row := range dataset.FindEmptyRows(data.Values) {
		weights[row] = 0
	}
	totalWeight := floats.Sum(weights)
	if totalWeight == 0 {
		return nil
	}
	// Relative weights, whose mean is below 1, count as many rows as there are.
	positiveCount := float64(floats.Count(func(weight float64) bool { return weight > 0 }, weights))
	count := min(float64(maxCount), max(totalWeight, positiveCount))
	rows, position := make([]int, 0, int(count)+1), 0.5
	for _, row := range random.Perm(len(weights)) {
		for position += weights[row] / totalWeight * count; position >= 1; position-- {
			rows = append(rows, row)
		}
	}
	random.Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
	return rows
}

// dropCopies returns rows without the repetitions that independent sampling cannot explain, as when a file was appended to
// itself. A held-out row would otherwise find its copy among the references, and new rows would look anomalous.
func dropCopies(columns [][]float64, rows []int) []int {
	keys, counts := make([]string, len(rows)), make(map[string]int, len(rows))
	var key []byte
	for i, row := range rows {
		key = key[:0]
		for _, column := range columns {
			key = binary.LittleEndian.AppendUint64(key, math.Float64bits(column[row]))
		}
		keys[i] = string(key)
		counts[keys[i]]++
	}
	copyCount := estimateCopyCount(counts)
	clear(counts)
	var kept []int
	for i, row := range rows {
		if counts[keys[i]]%copyCount == 0 {
			kept = append(kept, row)
		}
		counts[keys[i]]++
	}
	return kept
}

// estimateCopyCount returns the multiplicity m at which too many distinct rows occur, or 1. If nₘ distinct rows occur m
// times in an independent sample, m!·nₘ is log-convex in expectation: m·nₘ² ≤ (m + 1)·nₘ₋₁·nₘ₊₁.
func estimateCopyCount(counts map[string]int) int {
	const maxCopyCount, minRowCount, tolerance = 20, 20, 4
	var n [maxCopyCount + 2]float64
	for _, count := range counts {
		if count < len(n) {
			n[count]++
		}
	}
	for m := 2; m <= maxCopyCount; m++ {
		if n[m] >= minRowCount && float64(m)*n[m]*n[m] > tolerance*float64(m+1)*(n[m-1]+1)*(n[m+1]+1) {
			return m
		}
	}
	return 1
}
