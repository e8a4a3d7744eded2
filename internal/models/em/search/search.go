package search

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// significantGain is the gain in the objective per row that distinguishes two local optima. On a subsample, a smaller
// gain may be the same optimum reached by another path.
const significantGain = 10 * em.SearchTolerance

// searcher is the state of a search for the best optimum of one problem.
type searcher[P any] struct {
	optimizer *em.Optimizer
	full      Searchable[P] // on all rows
	random    *rand.Rand
}

// trial is an EM run on the full problem or on a subsample.
type trial[P any] struct {
	*em.Run[P]
	problem Searchable[P]
}

func newSearcher[P any](optimizer *em.Optimizer, problem Searchable[P]) *searcher[P] {
	return &searcher[P]{optimizer, problem, numeric.NewRandom(optimizer.Seed, 0)}
}

// FindBestRun returns the best run that it finds with componentCount components. It runs restarts on a subsample,
// improves the best by split-merge moves if acceleration is enabled, and converges on all rows.
func FindBestRun[P any](ctx context.Context, optimizer *em.Optimizer, problem Searchable[P], componentCount int) (*em.Run[P], error) {
	best, err := newSearcher(optimizer, problem).findBest(ctx, componentCount)
	return best.Run, err
}

func (s *searcher[P]) findBest(ctx context.Context, componentCount int) (trial[P], error) {
	best, err := s.runSuccessiveHalving(ctx, componentCount, s.restartCount(componentCount))
	if err != nil {
		return best, err
	}
	return s.improveAndFinish(ctx, best)
}

// improveAndFinish applies split-merge moves to t, and converges on all rows.
func (s *searcher[P]) improveAndFinish(ctx context.Context, t trial[P]) (trial[P], error) {
	t, err := s.improveBySplitMerge(ctx, t)
	if err != nil {
		return t, err
	}
	return s.finishTrial(ctx, t)
}

func (s *searcher[P]) restartCount(componentCount int) int {
	return cmp.Or(s.optimizer.Restarts, s.full.Budget(componentCount).RestartCount)
}

func (t trial[P]) componentCount() int { return t.problem.ComponentCount(t.Parameters) }

// degeneracyPenalty returns the log-likelihood that t gains from collapsed components.
func (t trial[P]) degeneracyPenalty() float64 {
	return floats.Sum(t.problem.DegeneracyPenalties(t.Iterate))
}

func (t trial[P]) penalizedObjective() float64 { return t.Objective - t.degeneracyPenalty() }

// exceeds reports whether the penalized objective of t exceeds that of other by more than gainPerRow for each row.
func (t trial[P]) exceeds(other trial[P], gainPerRow float64) bool {
	return t.penalizedObjective() > other.penalizedObjective()+gainPerRow*t.problem.TotalWeight()
}

// newSubsampler returns the source of problems to search on, which is the full problem if budget has no subsample.
func (s *searcher[P]) newSubsampler(ctx context.Context, budget Budget, guide *P) (Subsampler[P], error) {
	if budget.SampleRows > 0 && s.optimizer.Accelerate {
		return s.full.NewSubsampler(ctx, budget.SampleRows, guide)
	}
	return func(*rand.Rand) (Searchable[P], error) { return s.full, nil }, nil
}

// startTrial runs the M-step on statistics, and then up to iterationCount iterations.
func (s *searcher[P]) startTrial(ctx context.Context, problem Searchable[P], statistics []float64, iterationCount int) (trial[P], error) {
	parameters, err := problem.MStep(ctx, statistics)
	if err != nil {
		return trial[P]{}, err
	}
	run, err := em.NewRun(ctx, s.optimizer, problem, parameters, true)
	if err != nil {
		return trial[P]{}, err
	}
	return trial[P]{run, problem}, s.advanceTrial(ctx, trial[P]{run, problem}, iterationCount)
}

func (s *searcher[P]) advanceTrial(ctx context.Context, t trial[P], iterationCount int) error {
	return t.Advance(ctx, iterationCount, max(em.SearchTolerance, s.optimizer.Tolerance))
}

// evaluateOn returns a trial of the parameters of t on the rows of problem.
func (s *searcher[P]) evaluateOn(ctx context.Context, t trial[P], problem Searchable[P]) (trial[P], error) {
	if t.problem == problem {
		return t, nil
	}
	if problem == s.full {
		s.optimizer.ResetProgress()
	}
	run, err := em.NewRun(ctx, s.optimizer, problem, t.Parameters, problem != s.full)
	return trial[P]{run, problem}, err
}

// evaluateOnSubsample is evaluateOn for a new subsample.
func (s *searcher[P]) evaluateOnSubsample(ctx context.Context, t trial[P], subsampler Subsampler[P]) (trial[P], error) {
	subsample, err := subsampler(s.random)
	if err != nil {
		return t, err
	}
	return s.evaluateOn(ctx, t, subsample)
}

// finishTrial iterates the parameters of t to convergence on all rows.
func (s *searcher[P]) finishTrial(ctx context.Context, t trial[P]) (trial[P], error) {
	wasTruncated := s.optimizer.DeadlineExceeded()
	t, err := s.evaluateOn(ctx, t, s.full)
	if err != nil {
		return t, err
	}
	err = t.Finish(ctx)
	if wasTruncated {
		t.Stop = models.TimeLimitReached
	}
	return t, err
}

// runSuccessiveHalving runs EM from restartCount initializations with componentCount components, discards the worse
// half after each round, and returns the best trial (Jamieson and Talwalkar, 2016).
func (s *searcher[P]) runSuccessiveHalving(ctx context.Context, componentCount, restartCount int) (trial[P], error) {
	budget := s.full.Budget(componentCount)
	subsampler, err := s.newSubsampler(ctx, budget, nil)
	if err != nil {
		return trial[P]{}, err
	}
	problem, err := subsampler(s.random)
	if err != nil {
		return trial[P]{}, err
	}
	if componentCount == 1 && s.optimizer.Restarts == 0 {
		restartCount = 1
	}
	s.optimizer.ResetProgress()
	seed, iterationCount, roundCtx := s.random.Uint64(), budget.BurnInIterations, ctx
	if budget.IsExpensive || !s.optimizer.Accelerate {
		roundCtx = parallel.WithThreads(ctx, 1)
	}
	trials, err := runRound(roundCtx, restartCount, func(i int) (t trial[P], err error) {
		if i > 0 && s.optimizer.DeadlineExceeded() {
			return t, nil
		}
		statistics, err := problem.Initialize(ctx, componentCount, numeric.NewRandom(seed, uint64(i)))
		if err == nil {
			t, err = s.startTrial(ctx, problem, statistics, 0)
		}
		if err != nil {
			return t, err
		}
		t.Silent = false
		return t, s.advanceTrial(ctx, t, iterationCount/2)
	})
	// Terminates: each round halves the number of trials, rounding up.
	for ; err == nil && len(trials) > 1; iterationCount += iterationCount / 2 {
		survivors := trials[:(len(trials)+1)/2]
		trials, err = runRound(roundCtx, len(survivors), func(i int) (trial[P], error) {
			return survivors[i], s.advanceTrial(ctx, survivors[i], iterationCount)
		})
	}
	if err != nil {
		return trial[P]{}, err
	}
	return trials[0], nil
}

// runRound calls runTrial concurrently for each index under trialCount, and returns the successful trials, best first.
// It fails only if all of them fail.
func runRound[P any](ctx context.Context, trialCount int, runTrial func(i int) (trial[P], error)) ([]trial[P], error) {
	trials, trialErrors, objectives := make([]trial[P], trialCount), make([]error, trialCount), make([]float64, trialCount)
	hasFailed := func(i int) bool { return trialErrors[i] != nil || trials[i].Run == nil }
	err := parallel.For(ctx, trialCount, func(i int) error {
		trials[i], trialErrors[i] = runTrial(i)
		if !hasFailed(i) {
			objectives[i] = trials[i].penalizedObjective()
		}
		return ctx.Err()
	})
	ranking := slices.DeleteFunc(numeric.Range(trialCount), hasFailed)
	if err != nil || len(ranking) == 0 {
		return nil, cmp.Or(err, trialErrors[0])
	}
	slices.SortStableFunc(ranking, func(a, b int) int { return cmp.Compare(objectives[b], objectives[a]) })
	return numeric.Gather(trials, ranking), nil
}
