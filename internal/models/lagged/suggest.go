package lagged

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	"latentd/internal/numeric"
)

// SuggestLags returns a note that recommends "lags" if a column of data is strongly autocorrelated. hasStates is true for a
// model that already explains piecewise-constant levels.
func SuggestLags(data *dataset.Data, hasStates bool) []string {
	const (
		minDifferences      = 50       // a smaller sample gives too noisy an autocorrelation
		maxRows, maxColumns = 500, 100 // keep the check much cheaper than the fit
		minCorrelation      = 0.6      // one lag then explains over a third of the variance
		longLag             = 4        // a random walk's squared differences are 4 times those at lag 1
	)
	if data.Symbols != nil || data.Weights != nil {
		return nil
	}
	data = data.Slice(dataset.Span{To: min(data.RowCount(), maxRows)})
	maxCorrelation, column := minCorrelation, -1
	for j := range min(data.ColumnCount(), maxColumns) {
		differences := computeSquaredDifferences(data, j, 1)
		if len(differences) < minDifferences {
			continue
		}
		// Var(xₜ − xₜ₋₁) = 2·Var(x)·(1 − ρ).
		observed := slices.DeleteFunc(slices.Clone(data.Values[j]), math.IsNaN)
		correlation := 1 - stat.Mean(differences, nil)/(2*stat.PopVariance(observed, nil))
		if correlation > maxCorrelation && (!hasStates || isDrifting(differences, computeSquaredDifferences(data, j, longLag))) {
			maxCorrelation, column = correlation, j
		}
	}
	if column < 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s has an autocorrelation of %.2f: if the rows are in time order, \"lags\" (try 1 to 3) "+
		"would condition each row on the previous rows, and detect smaller anomalies", data.ColumnName(column), maxCorrelation)}
}

// computeSquaredDifferences returns (xₜ − xₜ₋ₗ)² at l = lag within each sequence of a column, skipping missing values.
func computeSquaredDifferences(data *dataset.Data, column, lag int) []float64 {
	differences := make([]float64, 0, data.RowCount())
	for s := range data.SequenceEnds() {
		span := data.SequenceSpan(s)
		for values := data.Values[column][span.From:span.To]; len(values) > lag; values = values[1:] {
			difference := values[lag] - values[0]
			if !math.IsNaN(difference) {
				differences = append(differences, difference*difference)
			}
		}
	}
	return differences
}

// isDrifting reports whether the median squared difference at the long lag is over twice that at the short lag, which
// holds for a random walk but not for rare level shifts.
func isDrifting(shortLagDifferences, longLagDifferences []float64) bool {
	return len(longLagDifferences) > 0 && numeric.ApproximateQuantile(longLagDifferences, 0.5) > 2*numeric.ApproximateQuantile(shortLagDifferences, 0.5)
}
