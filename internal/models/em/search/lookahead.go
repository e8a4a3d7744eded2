package search

import (
	"context"
	"math"
	"math/rand/v2"

	"latentd/internal/numeric"
)

// The criterion can have a plateau: n evenly spaced clusters look uniform to a model with far fewer than n components,
// so each added component gains less than its penalty until nearly all are resolved. Greedy growth stops there. The
// lookahead is a heuristic branch and bound over the larger counts. The log-likelihood rises with the count and so does
// the penalty, so no count in (a, b] costs less than the log-likelihood at b with the penalty at a.

// probeIterations is the number of iterations of a probe. Clusters that are distinct enough to end a plateau are already
// separated by the initialization.
const probeIterations = 2

// lookAhead probes counts that double from the largest so far up to maxComponents, and searches each interval whose
// bound is below the best cost. It skips data that is large enough to be subsampled, where the gain of a component,
// which is proportional to the row count, exceeds its penalty even on a plateau.
func (s *orderSearch[P]) lookAhead(ctx context.Context, maxComponents int) {
	lower := s.candidates[len(s.candidates)-1]
	if s.full.Budget(lower.componentCount()).SampleRows > 0 {
		return
	}
	// A separate random stream leaves the rest of the search unchanged if no probe succeeds.
	defer func(random *rand.Rand) { s.random = random }(s.random)
	s.random = numeric.NewRandom(s.optimizer.Seed, 1)
	// Terminates: the count of lower rises in each iteration, up to maxComponents.
	for lower.componentCount() < maxComponents && !s.optimizer.DeadlineExceeded() {
		count := min(2*lower.componentCount(), maxComponents)
		if s.full.Budget(count).IsExpensive {
			return
		}
		upper, err := s.probeCount(ctx, count)
		if err != nil {
			return // a count that cannot be fitted is not a candidate
		}
		addedPenalty := float64(upper.ParameterCount-lower.ParameterCount) * s.getParameterPenalty()
		best := s.bestCandidate()
		if upper.cost-addedPenalty < best.cost && upper.unpenalizedCost()-addedPenalty < best.unpenalizedCost() {
			s.searchDownward(ctx, upper, lower.componentCount())
		}
		lower = upper
	}
}

// probeCount returns a rough fit of componentCount components from one initialization.
func (s *orderSearch[P]) probeCount(ctx context.Context, componentCount int) (*candidate[P], error) {
	statistics, err := s.full.Initialize(ctx, componentCount, s.random)
	if err != nil {
		return nil, err
	}
	t, err := s.startTrial(ctx, s.full, statistics, probeIterations)
	if err != nil {
		return nil, err
	}
	return s.evaluateCriterion(ctx, t)
}

// searchDownward merges the components of probe while that lowers the cost and more than lowerCount remain. It adds the
// result as a candidate if that improves on the best.
func (s *orderSearch[P]) searchDownward(ctx context.Context, probe *candidate[P], lowerCount int) {
	// Each step removes 1/strideDivisor of the components, and half as many after a failure.
	const strideDivisor = 8
	subsampler, maxStride := func(*rand.Rand) (Searchable[P], error) { return s.full, nil }, math.MaxInt
	// Terminates: each iteration lowers the count of probe or maxStride.
	for maxStride > 0 && probe.componentCount() > lowerCount+1 && !s.optimizer.DeadlineExceeded() {
		stride := min(maxStride, max(1, probe.componentCount()/strideDivisor))
		t, err := s.resizeTrial(ctx, subsampler, probe.trial, probe.componentCount()-stride, 0)
		if err != nil || s.advanceTrial(ctx, t, probeIterations) != nil {
			break
		}
		merged, err := s.evaluateCriterion(ctx, t)
		if err == nil && merged.cost < probe.cost {
			probe = merged
		} else {
			maxStride = stride / 2
		}
	}
	if probe.improvesOn(s.bestCandidate()) {
		_ = s.addCandidate(ctx, probe.trial, false) // its criterion has already been evaluated without error
	}
}
