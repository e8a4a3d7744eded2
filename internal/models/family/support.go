package family

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// CountOutcomes returns how many of n outcomes are in the support.
func CountOutcomes(n int, support []float64) int {
	return n - floats.Count(func(p float64) bool { return p == 0 }, support)
}

// SupportRow returns row k of a support, which may be nil.
func SupportRow(support [][]float64, k int) []float64 {
	if support == nil {
		return nil
	}
	return support[k]
}

// IsInvalidCount reports whether x is neither missing nor an integer from 0 to maxCount.
func IsInvalidCount(x, maxCount float64) bool {
	return x < 0 || x > maxCount || (x != float64(int64(x)) && !math.IsNaN(x))
}
