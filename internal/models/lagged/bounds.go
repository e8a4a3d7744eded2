package lagged

import (
	"fmt"
	"math"
	"slices"
)

// valueRange is the range of each column in which the model has non-negligible density. A simulation can diverge from
// it, for example if a component that was fitted to a few jumps is unstable.
type valueRange struct{ low, high []float64 }

func (m *Model) computeValueRange() valueRange {
	const maxStandardDeviations = 7 // a stable process exceeds this about once in 10¹¹ rows
	r := valueRange{slices.Repeat([]float64{math.Inf(1)}, m.columnCount), slices.Repeat([]float64{math.Inf(-1)}, m.columnCount)}
	for _, state := range m.emissions {
		for _, distribution := range state.Gaussians.Distributions {
			for j, mean := range distribution.Mean[:m.columnCount] {
				sd := math.Sqrt(distribution.Variance(j))
				r.low[j], r.high[j] = min(r.low[j], mean-maxStandardDeviations*sd), max(r.high[j], mean+maxStandardDeviations*sd)
			}
		}
	}
	return r
}

func (r valueRange) excludesRow(row []float64) bool {
	for j, low := range r.low {
		if row[j] < low || row[j] > r.high[j] {
			return true
		}
	}
	return false
}

// isExceededByVariance reports whether two standard deviations exceed the range in any column.
func (r valueRange) isExceededByVariance(variances []float64) bool {
	for j, low := range r.low {
		if 2*math.Sqrt(variances[j]) > r.high[j]-low {
			return true
		}
	}
	return false
}

func formatDivergenceNote(unit string, index int) string {
	return fmt.Sprintf("at %s %d the values diverge from the model's range, so later values are unreliable: "+
		"the autoregressive process may be unstable. Scores of observed rows are not affected. More training rows, or an \"hmm\" "+
		"instead of a \"gmm\", may give a stable model", unit, index)
}
