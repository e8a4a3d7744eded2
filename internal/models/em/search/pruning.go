package search

import (
	"context"
	"slices"

	"latentd/internal/models"
	"latentd/internal/models/em"
)

// Pruning is for an objective, such as the ELBO, that itself penalizes each component.

// maxRefinementRounds bounds the split-and-prune rounds of one fit. A round can double the number of components, so
// this leaves several attempts for each doubling up to models.MaxComponents.
const maxRefinementRounds = 40

// FindBestPrunedRun initializes maxComponents components, prunes them, and applies RefineWithPruning.
func FindBestPrunedRun[P any](ctx context.Context, optimizer *em.Optimizer, problem Searchable[P], maxComponents int) (*em.Run[P], error) {
	const restartDivisor = 4 // surplus components make the result less dependent on the initialization
	s := newSearcher(optimizer, problem)
	restartCount := s.restartCount(maxComponents)
	if optimizer.Restarts == 0 {
		restartCount = max(1, restartCount/restartDivisor)
	}
	best, err := s.runSuccessiveHalving(ctx, maxComponents, restartCount)
	if err == nil {
		best, err = s.pruneOnFull(ctx, best)
	}
	if err != nil {
		return nil, err
	}
	return s.refineWithPruning(ctx, best, maxComponents)
}

// RefineWithPruning returns run, or a better run from halving or splitting its components and pruning again.
func RefineWithPruning[P any](ctx context.Context, optimizer *em.Optimizer, problem Searchable[P], run *em.Run[P], maxComponents int) (*em.Run[P], error) {
	return newSearcher(optimizer, problem).refineWithPruning(ctx, trial[P]{run, problem}, maxComponents)
}

func (s *searcher[P]) refineWithPruning(ctx context.Context, best trial[P], maxComponents int) (*em.Run[P], error) {
	// A chain of adjacent clusters may pay off only when divided finely, so each failure tries this many more components.
	const componentsPerFailure = 8
	// Terminates: round counts every iteration, whereas each improvement resets failureCount.
	for round, failureCount := 0, 0; round < maxRefinementRounds && s.optimizer.Accelerate && maxComponents > 1; round++ {
		if failureCount >= s.full.Budget(best.componentCount()).MaxFailedMoves || s.optimizer.DeadlineExceeded() {
			break
		}
		counts := []int{min(maxComponents, max(2*best.componentCount()+1, componentsPerFailure*failureCount))}
		// Components that share a cluster and a covariance may only be removable together, so the first try halves them.
		if failureCount == 0 && best.componentCount() > 1 {
			counts = []int{best.componentCount() / 2, counts[0]}
		}
		failureCount++
		for _, count := range counts {
			proposal, err := s.resizeAndPrune(ctx, best, count)
			if err == nil && proposal.Objective > best.Objective+significantGain*s.full.TotalWeight() {
				best, failureCount = proposal, 0
				break
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return best.Run, s.finishPruning(ctx, best)
}

func (s *searcher[P]) resizeAndPrune(ctx context.Context, t trial[P], componentCount int) (trial[P], error) {
	budget := s.full.Budget(componentCount)
	subsampler, err := s.newSubsampler(ctx, budget, &t.Parameters)
	if err == nil {
		t, err = s.resizeTrial(ctx, subsampler, t, componentCount, budget.BurnInIterations)
	}
	if err != nil {
		return t, err
	}
	return s.pruneOnFull(ctx, t)
}

// OptimizeWithPruning is em.Optimize that also removes a component whenever that raises the objective.
func OptimizeWithPruning[P any](ctx context.Context, optimizer *em.Optimizer, problem Searchable[P], initial P) (*em.Run[P], error) {
	run, err := em.NewRun(ctx, optimizer, problem, initial, false)
	if err != nil {
		return nil, err
	}
	s := newSearcher(optimizer, problem)
	t, err := s.pruneOnFull(ctx, trial[P]{run, problem})
	if err != nil {
		return nil, err
	}
	return run, s.finishPruning(ctx, t)
}

// finishPruning iterates t to an optimum from which no component can be removed.
func (s *searcher[P]) finishPruning(ctx context.Context, t trial[P]) error {
	// Terminates: it repeats only after a component has been removed.
	for {
		if err := t.Finish(ctx); err != nil || t.Stop != models.Converged {
			return err
		}
		if removed, err := s.removeComponents(ctx, t); err != nil || !removed {
			return err
		}
	}
}

// pruneOnFull alternates a few iterations on all rows with removing components, until none can be removed.
func (s *searcher[P]) pruneOnFull(ctx context.Context, t trial[P]) (trial[P], error) {
	const iterationsBetweenRemovals = 2
	t, err := s.evaluateOn(ctx, t, s.full)
	if err != nil {
		return t, err
	}
	// Terminates: it repeats only after a component has been removed.
	for iterationCount := s.full.Budget(t.componentCount()).BurnInIterations / 2; ; iterationCount = iterationsBetweenRemovals {
		if err := s.advanceTrial(ctx, t, iterationCount); err != nil {
			return t, err
		}
		if removed, err := s.removeComponents(ctx, t); err != nil || !removed {
			return t, err
		}
	}
}

// removeComponents makes one iteration of t that merges components without lowering the objective, if it finds one. It
// tries all pairs with a negative loss at once, and then the best pairs singly.
func (s *searcher[P]) removeComponents(ctx context.Context, t trial[P]) (removed bool, err error) {
	// An empty component costs nothing under some priors, and rounding error must not keep it.
	const maxSinglePairs, roundingErrorPerRow = 2, 1e-12
	if t.componentCount() == 1 || len(t.Trace) > s.optimizer.MaxIterations || s.optimizer.DeadlineExceeded() {
		return false, nil
	}
	pairs, err := t.rankMergeCandidates(ctx, t.componentCount()-1)
	if err != nil {
		return false, err
	}
	attempts := slices.Collect(slices.Chunk(pairs[:min(maxSinglePairs, len(pairs))], 1))
	profitable := selectDisjoint(slices.DeleteFunc(slices.Clone(pairs), func(pair MergeCandidate) bool { return pair.Loss > 0 }))
	if len(profitable) > 1 {
		attempts = slices.Insert(attempts, 0, profitable)
	}
	for _, attempt := range attempts {
		merged, err := s.startTrial(ctx, t.problem, t.problem.Merge(t.Iterate, attempt), 0)
		if err == nil && merged.Objective < t.Objective {
			err = s.advanceUntilRanked(ctx, t, merged, s.full.Budget(t.componentCount()).BurnInIterations)
		}
		if err == nil && merged.Objective >= t.Objective-roundingErrorPerRow*t.problem.TotalWeight() && len(t.Trace) <= s.optimizer.MaxIterations {
			merged.Objective = max(merged.Objective, t.Objective)
			t.JumpTo(merged.Iterate)
			return true, nil
		}
	}
	return false, ctx.Err()
}
