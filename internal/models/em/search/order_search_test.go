package search

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"latentd/internal/models"
	"latentd/internal/models/em"
)

// unboundedProblem is the worst case for a search: every E-step returns a much higher objective than all earlier ones,
// so every new candidate replaces the best. Its only parameter and statistic is the number of components.
// The embedded interface is nil, as a search without subsampling or holdout calls none of the remaining methods.
type unboundedProblem struct {
	Selectable[int]
	stepCount atomic.Int64
}

func (*unboundedProblem) Objective() models.Objective                   { return models.ELBO }
func (*unboundedProblem) TotalWeight() float64                          { return 100 }
func (*unboundedProblem) InverseStandardErrors([]float64) []float64     { return []float64{1} }
func (*unboundedProblem) ComponentCount(componentCount int) int         { return componentCount }
func (*unboundedProblem) DegeneracyPenalties(em.Iterate[int]) []float64 { return nil }
func (*unboundedProblem) Budget(int) Budget {
	return Budget{RestartCount: 1, MaxFailedMoves: 2, BurnInIterations: 2}
}

func (p *unboundedProblem) EStep(ctx context.Context, componentCount int) (em.Iterate[int], error) {
	objective := 1000 * float64(p.stepCount.Add(1))
	return em.Iterate[int]{Parameters: componentCount, Objective: objective, LogLikelihood: objective, Statistics: []float64{float64(componentCount)}}, ctx.Err()
}

func (*unboundedProblem) MStep(_ context.Context, statistics []float64) (int, error) {
	return int(statistics[0]), nil
}

func (*unboundedProblem) Initialize(_ context.Context, componentCount int, _ *rand.Rand) ([]float64, error) {
	return []float64{float64(componentCount)}, nil
}

func (*unboundedProblem) Grow(_ context.Context, iterate em.Iterate[int], _ *rand.Rand) ([]float64, error) {
	return []float64{float64(2 * iterate.Parameters)}, nil
}

func (*unboundedProblem) MergeCandidates(context.Context, em.Iterate[int], int) ([]MergeCandidate, error) {
	return []MergeCandidate{{A: 0, B: 1}}, nil
}

func (*unboundedProblem) Merge(iterate em.Iterate[int], pairs []MergeCandidate) []float64 {
	return []float64{float64(iterate.Parameters - len(pairs))}
}

func (p *unboundedProblem) Describe(_ context.Context, iterate em.Iterate[int]) (models.Candidate, error) {
	return models.NewCandidate(iterate.LogLikelihood, iterate.Parameters, p.TotalWeight()), nil
}

func TestSearchTerminatesWhenEveryCandidateImproves(t *testing.T) {
	const maxComponents, maxIterations = 4, 10_000
	for name, runSearch := range map[string]func(context.Context, *em.Optimizer) error{
		"SelectModel": func(ctx context.Context, optimizer *em.Optimizer) error {
			_, err := SelectModel[int](ctx, optimizer, SelectionOptions{Criterion: BIC}, maxComponents, &unboundedProblem{})
			return err
		},
		"FindBestRun": func(ctx context.Context, optimizer *em.Optimizer) error {
			_, err := FindBestRun[int](ctx, optimizer, &unboundedProblem{}, maxComponents)
			return err
		},
		"FindBestPrunedRun": func(ctx context.Context, optimizer *em.Optimizer) error {
			_, err := FindBestPrunedRun[int](ctx, optimizer, &unboundedProblem{}, maxComponents)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, iterationCount := WithIterationLimit(t, maxIterations)
			options := em.Options{MaxIterations: 20, TimeLimit: time.Hour, Accelerate: true}
			if err := runSearch(ctx, em.NewOptimizer(options, func(models.Progress) {})); err != nil || iterationCount.Load() > maxIterations {
				t.Errorf("got %v after %d iterations, want no error within %d", err, iterationCount.Load(), maxIterations)
			}
		})
	}
}
