package family

import "gonum.org/v1/gonum/floats"

// KeepIfEmpty sets counts to MinWeight·probabilities if their sum is negligible, so that the M-step reproduces probabilities.
func KeepIfEmpty(counts, probabilities []float64) {
	if floats.Sum(counts) <= MinWeight {
		floats.ScaleTo(counts, MinWeight, probabilities)
	}
}

// CountLayout is the layout of statistics that are all weighted counts or sums of non-negative values.
type CountLayout struct {
	// Length is the number of values, of which the first WeightTerms sum to the weight.
	Length, WeightTerms int
}

// Size implements StatsLayout.
func (l CountLayout) Size() int { return l.Length }

// Weight implements StatsLayout.
func (l CountLayout) Weight(values []float64) float64 { return floats.Sum(values[:l.WeightTerms]) }

// Add implements StatsLayout.
func (CountLayout) Add(out, a, b []float64) { floats.AddTo(out, a, b) }

// Subtract implements StatsLayout. A remainder that is only rounding error becomes exactly 0.
func (CountLayout) Subtract(out, total, subset []float64) {
	const relativeRoundingError = 1e-9
	for i, count := range total {
		out[i] = count - subset[i]
		if out[i] < relativeRoundingError*count {
			out[i] = 0
		}
	}
}

// Scale implements StatsLayout.
func (CountLayout) Scale(out, values []float64, factor float64) { floats.ScaleTo(out, factor, values) }

// InverseStandardErrors implements StatsLayout.
func (CountLayout) InverseStandardErrors(_, _ []float64) {}
