package search

import (
	"cmp"
	"context"

	"latentd/internal/models/em"
)

// A typical local optimum covers two clusters with one component, and another cluster with two. Split-merge EM (Ueda,
// Nakano, Ghahramani and Hinton, 2000) exchanges them. A move here splits every component, iterates, and merges back to
// the original count at the least loss, which tries all such exchanges at once.

// The limits on the moves of one split-merge search, for an ordinary and for an expensive E-step.
const maxMoves, maxExpensiveMoves = 20, 3

// improveBySplitMerge makes moves until they stop improving best. If a component is then redundant, its possible gain
// elsewhere may have been too small to detect, so it searches for one more improvement with a larger budget.
func (s *searcher[P]) improveBySplitMerge(ctx context.Context, best trial[P]) (trial[P], error) {
	if best.componentCount() == 1 || !s.optimizer.Accelerate || s.optimizer.MaxIterations == 0 {
		return best, nil
	}
	budget := s.full.Budget(best.componentCount())
	subsampler, err := s.newSubsampler(ctx, budget, &best.Parameters)
	if err == nil {
		best, err = s.runMoves(ctx, best, subsampler, budget, false)
	}
	if err != nil || budget.IsExpensive || !s.hasRedundantComponent(ctx, best, subsampler) {
		return best, cmp.Or(err, ctx.Err())
	}
	budget.SampleRows, budget.BurnInIterations, budget.MaxFailedMoves = 2*budget.SampleRows, 2*budget.BurnInIterations, max(2, budget.MaxFailedMoves-1)
	if subsampler, err = s.newSubsampler(ctx, budget, &best.Parameters); err != nil {
		return best, err
	}
	return s.runMoves(ctx, best, subsampler, budget, true)
}

// hasRedundantComponent reports whether some pair of components merges with almost no loss on a new subsample.
func (s *searcher[P]) hasRedundantComponent(ctx context.Context, t trial[P], subsampler Subsampler[P]) bool {
	const maxLossPerRow = 2 * significantGain
	t, err := s.evaluateOnSubsample(ctx, t, subsampler)
	if err != nil || s.optimizer.DeadlineExceeded() {
		return false
	}
	pairs, err := t.rankMergeCandidates(ctx, 1)
	return err == nil && len(pairs) > 0 && pairs[0].Loss < maxLossPerRow*t.problem.TotalWeight()
}

// runMoves makes moves until budget.MaxFailedMoves consecutive ones fail or, with stopOnSuccess, until one succeeds.
func (s *searcher[P]) runMoves(ctx context.Context, best trial[P], subsampler Subsampler[P], budget Budget, stopOnSuccess bool) (trial[P], error) {
	moveLimit := maxMoves
	if budget.IsExpensive {
		moveLimit = maxExpensiveMoves
	}
	// Terminates: move counts every iteration, up to moveLimit.
	for move, failureCount := 0, 0; move < moveLimit && failureCount < budget.MaxFailedMoves && !s.optimizer.DeadlineExceeded(); move++ {
		failureCount++
		proposal, err := s.resizeTrial(ctx, subsampler, best, best.componentCount(), budget.BurnInIterations)
		incumbent := best
		if err == nil {
			incumbent, err = s.evaluateOn(ctx, best, proposal.problem)
		}
		if err == nil {
			err = s.advanceUntilRanked(ctx, incumbent, proposal, 4*budget.BurnInIterations)
		}
		switch {
		case ctx.Err() != nil:
			return best, ctx.Err()
		case err != nil: // a move to a singular model counts as a failure
		case proposal.exceeds(incumbent, significantGain):
			if stopOnSuccess {
				return proposal, nil
			}
			best, failureCount = proposal, 0
		case proposal.exceeds(incumbent, em.SearchTolerance):
			best = proposal
		case best.problem != s.full:
			best = incumbent
		}
	}
	return best, nil
}

// advanceUntilRanked iterates two trials on the same rows, up to maxIterations each, until the remaining gain of the
// worse one cannot change their order.
func (s *searcher[P]) advanceUntilRanked(ctx context.Context, a, b trial[P], maxIterations int) error {
	const iterationsPerCheck, safetyFactor = 3, 4 // one SQUAREM cycle; the remaining gain is only an estimate
	for range maxIterations / iterationsPerCheck {
		if a.penalizedObjective() < b.penalizedObjective() {
			a, b = b, a
		}
		if b.IsRemainingGainBelow((a.penalizedObjective()-b.penalizedObjective())/safetyFactor) || b.IsRemainingGainBelow(em.SearchTolerance*b.problem.TotalWeight()) {
			break
		}
		if err := cmp.Or(s.advanceTrial(ctx, a, iterationsPerCheck), s.advanceTrial(ctx, b, iterationsPerCheck)); err != nil {
			return err
		}
	}
	return nil
}

// resizeTrial derives a trial with componentCount components from t. Unless t has more than that already, it first splits
// them and runs burnInIterations. It then merges, evaluating the merges on another subsample, where a split that fitted
// only the noise of the first has no value.
func (s *searcher[P]) resizeTrial(ctx context.Context, subsampler Subsampler[P], t trial[P], componentCount, burnInIterations int) (trial[P], error) {
	mustGrow := componentCount >= t.componentCount()
	t, err := s.evaluateOnSubsample(ctx, t, subsampler)
	// Terminates: Grow adds at least one component.
	for ; err == nil && mustGrow; mustGrow = err == nil && t.componentCount() < componentCount {
		var statistics []float64
		if statistics, err = t.problem.Grow(ctx, t.Iterate, s.random); err != nil {
			break
		}
		if t, err = s.startTrial(ctx, t.problem, statistics, burnInIterations); err == nil {
			t, err = s.evaluateOnSubsample(ctx, t, subsampler)
		}
	}
	// Terminates: each iteration merges at least one pair of components.
	for err == nil && t.componentCount() > componentCount {
		surplus := t.componentCount() - componentCount
		var pairs []MergeCandidate
		if pairs, err = t.rankMergeCandidates(ctx, surplus); err == nil {
			pairs = selectDisjoint(pairs[:min(len(pairs), max(1, surplus-1))])
			t, err = s.startTrial(ctx, t.problem, t.problem.Merge(t.Iterate, pairs), min(1, burnInIterations/8))
		}
	}
	return t, err
}

// rankMergeCandidates returns the merge candidates of t by increasing loss, which excludes degeneracy penalties.
func (t trial[P]) rankMergeCandidates(ctx context.Context, surplus int) ([]MergeCandidate, error) {
	pairs, err := t.problem.MergeCandidates(ctx, t.Iterate, surplus)
	penalties := t.problem.DegeneracyPenalties(t.Iterate)
	for i := 0; i < len(pairs) && penalties != nil; i++ {
		pairs[i].Loss -= estimateRemovedPenalty(pairs[i].Loss, penalties[pairs[i].A], penalties[pairs[i].B])
	}
	SortByLoss(pairs)
	return pairs, err
}

// estimateRemovedPenalty returns the part of the degeneracy penalties a and b that a merge with the given loss removes.
// Two components that collapsed onto the same values merge into a collapsed one. Ending a collapse loses about its
// penalty in log-likelihood, so a loss under half of a penalty shows that it remains.
func estimateRemovedPenalty(loss, a, b float64) float64 {
	smaller := min(a, b)
	switch {
	case smaller == 0 || loss > (a+b)/2:
		return a + b
	case loss > smaller/2:
		return smaller
	}
	return 0
}

// selectDisjoint returns each of pairs that shares no component with an earlier selected pair.
func selectDisjoint(pairs []MergeCandidate) (selected []MergeCandidate) {
	isUsed := map[int]bool{}
	for _, pair := range pairs {
		if !isUsed[pair.A] && !isUsed[pair.B] {
			selected, isUsed[pair.A], isUsed[pair.B] = append(selected, pair), true, true
		}
	}
	return selected
}
