package search

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"latentd/internal/models"
	"latentd/internal/models/em"
)

const (
	defaultSampleRowCount = 1000
	// The objectives of the two optima of a twoOptimaProblem.
	localOptimum, globalOptimum = -200.0, -100.0
)

// optimum is the parameters of a twoOptimaProblem, and is its own statistics.
type optimum struct{ componentCount, objective float64 }

// twoOptimaProblem starts at localOptimum. Splitting reaches globalOptimum only on a subsample of more than
// defaultSampleRowCount rows, as with overlapping clusters whose separation a small subsample does not show.
type twoOptimaProblem struct {
	sampleRowCount int     // 0 for all rows
	mergeLoss      float64 // the objective lost by merging the closest two components
}

func (twoOptimaProblem) Objective() models.Objective                       { return models.LogLikelihood }
func (twoOptimaProblem) TotalWeight() float64                              { return 10_000 }
func (twoOptimaProblem) InverseStandardErrors([]float64) []float64         { return []float64{1, 1} }
func (twoOptimaProblem) ComponentCount(parameters optimum) int             { return int(parameters.componentCount) }
func (twoOptimaProblem) DegeneracyPenalties(em.Iterate[optimum]) []float64 { return nil }

func (twoOptimaProblem) Budget(int) Budget {
	return Budget{SampleRows: defaultSampleRowCount, RestartCount: 1, MaxFailedMoves: 2, BurnInIterations: 2}
}

func (twoOptimaProblem) EStep(_ context.Context, parameters optimum) (em.Iterate[optimum], error) {
	return em.Iterate[optimum]{Parameters: parameters, Objective: parameters.objective, Statistics: []float64{parameters.componentCount, parameters.objective}}, nil
}

func (twoOptimaProblem) MStep(_ context.Context, statistics []float64) (optimum, error) {
	return optimum{statistics[0], statistics[1]}, nil
}

func (twoOptimaProblem) Initialize(_ context.Context, componentCount int, _ *rand.Rand) ([]float64, error) {
	return []float64{float64(componentCount), localOptimum}, nil
}

func (p twoOptimaProblem) Grow(_ context.Context, iterate em.Iterate[optimum], _ *rand.Rand) ([]float64, error) {
	if p.sampleRowCount > defaultSampleRowCount {
		return []float64{2 * iterate.Parameters.componentCount, globalOptimum}, nil
	}
	return []float64{2 * iterate.Parameters.componentCount, iterate.Objective}, nil
}

func (p twoOptimaProblem) MergeCandidates(context.Context, em.Iterate[optimum], int) ([]MergeCandidate, error) {
	return []MergeCandidate{{A: 0, B: 1, Loss: p.mergeLoss}}, nil
}

func (twoOptimaProblem) Merge(iterate em.Iterate[optimum], pairs []MergeCandidate) []float64 {
	return []float64{iterate.Parameters.componentCount - float64(len(pairs)), iterate.Objective}
}

func (p twoOptimaProblem) NewSubsampler(_ context.Context, rowCount int, _ *optimum) (Subsampler[optimum], error) {
	p.sampleRowCount = rowCount
	return func(*rand.Rand) (Searchable[optimum], error) { return p, nil }, nil
}

func TestSearchEnlargesSubsampleOnlyForRedundantComponent(t *testing.T) {
	for _, c := range []struct {
		name            string
		mergeLoss, want float64
	}{
		{"a redundant component", 1, globalOptimum},
		{"no redundant component", 1000, localOptimum},
	} {
		t.Run(c.name, func(t *testing.T) {
			optimizer := em.NewOptimizer(em.Options{MaxIterations: 20, TimeLimit: time.Hour, Accelerate: true}, func(models.Progress) {})
			result, err := FindBestRun[optimum](t.Context(), optimizer, twoOptimaProblem{mergeLoss: c.mergeLoss}, 3)
			if err != nil {
				t.Fatal(err)
			}
			if result.Objective != c.want {
				t.Errorf("the objective is %v, want %v", result.Objective, c.want)
			}
		})
	}
}
