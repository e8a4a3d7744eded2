package family

import (
	"context"
	"math/rand/v2"

	"latentd/internal/dataset"
)

// Estimator is the M-step of a family on one dataset. It may also implement the interfaces below, each of which has a
// function that supplies the default.
type Estimator interface {
	// StatsLayout returns the layout of the statistics that the estimator reads and writes.
	StatsLayout() StatsLayout
	// Initialize returns random initial statistics for count components.
	Initialize(ctx context.Context, blocks *Blocks, count int, random *rand.Rand) (SufficientStats, error)
	// Estimate returns the components that maximize the expected log-likelihood plus LogPrior.
	Estimate(ctx context.Context, stats SufficientStats) (Components, error)
	// LogPrior returns the log prior density of the components' parameters, or 0 if there is no prior.
	LogPrior(components Components) float64
	// ParameterCount returns the number of free parameters in components.
	ParameterCount(components Components) int
	// Split divides the statistics of one component into two whose sum approximates it. allStats holds every component's.
	Split(component, allStats SufficientStats, random *rand.Rand) (a, b SufficientStats)
}

// NewStats interprets the flat view values as statistics of estimator. It does not copy them.
func NewStats(estimator Estimator, values []float64) SufficientStats {
	return SufficientStats{estimator.StatsLayout(), values}
}

// Merger is an Estimator whose components do not merge by adding their statistics.
type Merger interface {
	Merge(a, b SufficientStats) SufficientStats
}

// Merge returns the statistics of one component that replaces components a and b.
func Merge(estimator Estimator, a, b SufficientStats) SufficientStats {
	if merger, ok := estimator.(Merger); ok {
		return merger.Merge(a, b)
	}
	return a.Add(b)
}

// MomentMatcher is an Estimator that merges components from their parameters, without an M-step.
type MomentMatcher interface {
	// AppendMerged returns components followed by the merge of each of pairs, given the mixture's weights.
	AppendMerged(components Components, weights []float64, pairs [][]int) (Components, error)
}

// FoldSubtracter is an Estimator that adjusts the statistics of the training folds in cross-validation.
type FoldSubtracter interface {
	SubtractFold(total, fold SufficientStats) SufficientStats
}

// SubtractFold returns the statistics of all rows without those of a cross-validation fold.
func SubtractFold(estimator Estimator, total, fold SufficientStats) SufficientStats {
	if subtracter, ok := estimator.(FoldSubtracter); ok {
		return subtracter.SubtractFold(total, fold)
	}
	return total.Subtract(fold)
}

// DegeneracyDetector is an Estimator of a family whose density is unbounded.
type DegeneracyDetector interface {
	DegeneracyPenalties(components Components, stats SufficientStats) []float64
}

// DegeneracyPenalties returns the log-likelihood that each component gains from having collapsed onto a few rows or
// repeated values. It returns nil if no component has collapsed.
func DegeneracyPenalties(estimator Estimator, components Components, stats SufficientStats) []float64 {
	if detector, ok := estimator.(DegeneracyDetector); ok {
		return detector.DegeneracyPenalties(components, stats)
	}
	return nil
}

// Smoother is an Estimator that has a pseudocount.
type Smoother interface {
	WithPseudocount(pseudocount Pseudocount) Estimator
}

// WithPseudocount returns a copy of estimator with another pseudocount, or estimator itself if it has none.
func WithPseudocount(estimator Estimator, pseudocount Pseudocount) Estimator {
	if smoother, ok := estimator.(Smoother); ok {
		return smoother.WithPseudocount(pseudocount)
	}
	return estimator
}

// Diagnoser is an Estimator that reports problems with a fit.
type Diagnoser interface {
	Notes(components Components, data *dataset.Data, formatName func(k int) string) []string
}

// Notes returns the diagnostic messages for components that were fitted to data. formatName names component k in them.
// It is nil if the only component is the whole model.
func Notes(estimator Estimator, components Components, data *dataset.Data, formatName func(k int) string) []string {
	if diagnoser, ok := estimator.(Diagnoser); ok {
		return diagnoser.Notes(components, data, formatName)
	}
	return nil
}
