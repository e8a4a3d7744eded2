package validation

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	"latentd/internal/parallel"
)

const (
	// These are the correlations with time of a column that rises by two and by seven residual standard deviations.
	minTrendCorrelation, minStrongTrendCorrelation = 0.5, 0.9
	// minTrendStatistic is exceeded by under 1% of simulated regime-switching columns, and of AR(1) columns that span
	// eight correlation times.
	minTrendStatistic = 5
	// trendBatchCount batch means are few enough for an AR(1) process to describe regimes with noise.
	trendBatchCount = 50
	// trendExtrapolation is the number of training periods for which a model must tolerate the continuation of a trend.
	trendExtrapolation = 10
	// minExtrapolationRowCount is the row count n at which the extrapolation of a trend has the leverage
	// 12·trendExtrapolation²/n = 1. With fewer rows, the error of a fitted slope exceeds the noise there.
	minExtrapolationRowCount = 12 * trendExtrapolation * trendExtrapolation
)

// measureTrends returns the absolute correlation with time of each column that has a significant slope, and 0 for the others.
func measureTrends(data *dataset.Data, blocks [blockCount][]int) []float64 {
	correlations := make([]float64, data.ColumnCount())
	for j, column := range data.Values {
		values := gatherObserved(column, blocks[:])
		if data.GetStrings(j) != nil || len(values) < trendBatchCount {
			continue
		}
		floats.AddConst(-values[0], values) // so that the batch means of a constant column are exactly equal
		means := make([]float64, trendBatchCount)
		for i := range means {
			from, to := parallel.ChunkRange(len(values), len(means), i)
			means[i] = stat.Mean(values[from:to], nil)
		}
		if computeSlopeStatistic(means) > minTrendStatistic {
			correlations[j] = math.Abs(stat.Correlation(floats.Span(make([]float64, len(values)), 0, 1), values, nil))
		}
	}
	return correlations
}

// computeSlopeStatistic returns the absolute t statistic of the slope of values against their index, with AR(1) errors,
// or NaN if values is constant. The autocorrelation ρ of the residuals is corrected for its bias of about −(2 + 4ρ)/n.
func computeSlopeStatistic(values []float64) float64 {
	n, span := len(values), float64(len(values)-1)
	indices := floats.Span(make([]float64, n), 0, span)
	_, slope := stat.LinearRegression(indices, values, nil, false)
	residuals := floats.AddScaledTo(make([]float64, n), values, -slope, indices)
	rho := stat.Correlation(residuals[1:], residuals[:n-1], nil)
	if math.IsNaN(rho) { // an exact line
		rho = 0
	}
	rho = min(1, max(0, rho+(2+4*rho)/float64(n)))
	innovations := floats.AddScaledTo(make([]float64, n-1), residuals[1:], -rho, residuals[:n-1])
	// The Fisher information of the slope is about n³/12 for independent errors, and n for a random walk.
	decay := (1 - rho) * span
	return math.Abs(slope) * math.Sqrt(span*(1+decay/2+decay*decay/12)) / stat.StdDev(innovations, nil)
}

// extrapolatesInputs reports whether a regression on data has inputs among trendColumns although its target is not,
// and too few rows to show that the target stays independent of those inputs outside their training range. target is
// empty for other models.
func extrapolatesInputs(data *dataset.Data, target string, trendColumns []int) bool {
	return target != "" && data.RowCount() < minExtrapolationRowCount && dataset.FindName(nameColumns(data, trendColumns), target) < 0
}

// extrapolateTrends returns the last rows of data, with each of columns shifted to where its trend will have taken it
// after trendExtrapolation more training periods. A column's period covers only its observed values, which may start
// late. The shift of an integer column is an integer.
func extrapolateTrends(data *dataset.Data, blocks [blockCount][]int, columns []int, isOrdered bool) *dataset.Data {
	future := gatherBlocks(data, blocks[blockCount/2:], isOrdered)
	for _, j := range columns {
		values := gatherObserved(data.Values[j], blocks[:])
		early, late := values[:len(values)/2], values[len(values)/2:]
		shift := 2 * trendExtrapolation * (stat.Mean(late, nil) - stat.Mean(early, nil)) // the halves are half a period apart
		if !slices.ContainsFunc(late, func(value float64) bool { return value != math.Round(value) }) {
			shift = math.Round(shift)
		}
		for row := range future.Values[j] {
			future.Values[j][row] += shift
		}
	}
	return future
}
