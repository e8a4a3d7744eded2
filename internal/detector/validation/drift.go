package validation

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
)

// measureRangeExcess returns, for each column, the median over the folds of the fraction of its test values that lie
// outside the central 1 − nominalRate of its training values, or in unseen categories.
func measureRangeExcess(data *dataset.Data, blocks [blockCount][]int) []float64 {
	excesses := make([]float64, data.ColumnCount())
	for j, column := range data.Values {
		var fractions []float64
		train := gatherObserved(column, blocks[:firstOrigin-1])
		for origin := firstOrigin; origin < firstOrigin+foldCount; origin++ {
			train = append(train, gatherObserved(column, blocks[origin-1:origin])...)
			test := gatherObserved(column, blocks[origin:origin+horizon])
			if len(train) == 0 || len(test) == 0 {
				continue
			}
			slices.Sort(train)
			lower, upper := stat.Quantile(nominalRate/2, stat.Empirical, train, nil), stat.Quantile(1-nominalRate/2, stat.Empirical, train, nil)
			isOutside := func(value float64) bool { return value < lower || value > upper }
			if data.GetStrings(j) != nil {
				isOutside = func(code float64) bool {
					_, isSeen := slices.BinarySearch(train, code)
					return !isSeen
				}
			}
			fractions = append(fractions, countWhere(test, nil, isOutside).getFraction())
		}
		if fractions != nil {
			excesses[j] = computeMedian(fractions)
		}
	}
	return excesses
}

// gatherObserved returns the values of column in blocks that are not missing.
func gatherObserved(column []float64, blocks [][]int) (values []float64) {
	for _, rows := range blocks {
		for _, row := range rows {
			if !math.IsNaN(column[row]) {
				values = append(values, column[row])
			}
		}
	}
	return values
}

// selectColumns returns the indices of the elements of measures that exceed threshold, largest first.
func selectColumns(measures []float64, threshold float64) (columns []int) {
	for j, measure := range measures {
		if measure > threshold {
			columns = append(columns, j)
		}
	}
	slices.SortStableFunc(columns, func(a, b int) int { return cmp.Compare(measures[b], measures[a]) })
	return columns
}
