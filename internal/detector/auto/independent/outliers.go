package independent

import (
	"math"
	"slices"
)

// findOutlierBound returns the largest distance that is not a gross outlier, or +Inf if none is. It sorts distances,
// which are not negative.
//
// The m largest distances are outliers if a gap separates them from the others. Under a Pareto tail of index 1, as of a
// Cauchy distribution, the ratio of the m-th to the next exceeds r with probability r⁻ᵐ (Rényi's representation), so
// heavy-tailed data seldom has such a gap.
func findOutlierBound(distances []float64) float64 {
	const (
		maxFraction, maxGapProbability = 0.05, 0.05
		// The gap is a ratio of at least minRatio, and more among few distinct values, whose steps are gaps too.
		minRatio, ratioTimesDistinctCount = 2, 100
		// minInliersPerOutlier counts positive distances, so that the nonzero values of a sparse column are not outliers.
		minInliersPerOutlier = 4
	)
	slices.Sort(distances)
	zeroCount, _ := slices.BinarySearch(distances, math.SmallestNonzeroFloat64)
	maxCount := min(int(math.Ceil(maxFraction*float64(len(distances)))), (len(distances)-zeroCount)/(1+minInliersPerOutlier))
	distinctCount := float64(countDistinct(distances[:len(distances)-maxCount]))
	for count := maxCount; count > 0; count-- {
		bound, outliers := distances[len(distances)-count-1], distances[len(distances)-count:]
		ratio := outliers[0] / bound
		if ratio >= max(minRatio, ratioTimesDistinctCount/distinctCount) && math.Pow(ratio, -float64(count)) <= maxGapProbability &&
			!isRareMode(outliers, ratio, len(distances)) {
			return bound
		}
	}
	return math.Inf(1)
}

// isRareMode reports whether a sorted group beyond a gap of gapRatio is an operating mode: frequent and compact, but
// not the few repeated values of error codes.
func isRareMode(group []float64, gapRatio float64, rowCount int) bool {
	const minFraction, minDistinctCount = 0.01, 5
	return float64(len(group)) > minFraction*float64(rowCount) && countDistinct(group) >= minDistinctCount && group[len(group)-1]/group[0] < gapRatio
}

func countDistinct(sorted []float64) (count int) {
	for i, value := range sorted {
		if i == 0 || value != sorted[i-1] {
			count++
		}
	}
	return count
}

// maskOutliers replaces the gross outliers of column by NaN, and returns their number.
func maskOutliers(column []float64) (count int) {
	distances := slices.DeleteFunc(slices.Clone(column), math.IsNaN)
	if len(distances) == 0 {
		return 0
	}
	median := estimateScale(distances).median
	for i, value := range distances {
		distances[i] = math.Abs(value - median)
	}
	bound := findOutlierBound(distances)
	for i, value := range column {
		if math.Abs(value-median) > bound {
			column[i] = math.NaN()
			count++
		}
	}
	return count
}

// selectInliers returns the rows that have statistics, none of which is a gross outlier of its view.
func selectInliers(statistics [][]float64) (rows []int) {
	isExcluded := make([]bool, len(statistics[0]))
	for _, values := range statistics {
		distances := make([]float64, len(values))
		for row, value := range values {
			distances[row] = math.Sqrt(value)
		}
		bound := findOutlierBound(slices.DeleteFunc(slices.Clone(distances), math.IsNaN))
		for row, distance := range distances {
			isExcluded[row] = isExcluded[row] || !(distance <= bound)
		}
	}
	for row := range isExcluded {
		if !isExcluded[row] {
			rows = append(rows, row)
		}
	}
	return rows
}
