package em

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"latentd/internal/models"
)

// linearProblem has the objective −x² and the update x ← rate·x, so the remaining gain is exactly x².
type linearProblem struct{ rate float64 }

func (linearProblem) Objective() models.Objective               { return models.LogLikelihood }
func (linearProblem) TotalWeight() float64                      { return 1 }
func (linearProblem) InverseStandardErrors([]float64) []float64 { return []float64{0, 1} }

func (p linearProblem) EStep(_ context.Context, x float64) (Iterate[float64], error) {
	return Iterate[float64]{Parameters: x, Objective: -x * x, Statistics: []float64{1, p.rate * x}}, nil
}

func (linearProblem) MStep(_ context.Context, statistics []float64) (float64, error) {
	return statistics[1], nil
}

func optimizeLinear(t *testing.T, rate float64, options Options) *Run[float64] {
	t.Helper()
	run, err := Optimize(t.Context(), NewOptimizer(options, func(models.Progress) {}), linearProblem{rate}, 1)
	if err != nil || !slices.IsSorted(run.Trace) {
		t.Fatalf("got %v, and the trace %v", err, run.Trace)
	}
	return run
}

func ExampleOptimize() {
	optimizer := NewOptimizer(Options{MaxIterations: 2, TimeLimit: time.Minute}, func(models.Progress) {})
	run, _ := Optimize(context.Background(), optimizer, linearProblem{rate: 0.5}, 4)
	fmt.Println(run.Trace, run.Stop)
	// Output: [-16 -4 -1] max_iterations
}

func TestOptimizeStopsOnRemainingGain(t *testing.T) {
	for _, rate := range []float64{0.1, 0.9, 0.999} {
		t.Run(fmt.Sprint("rate ", rate), func(t *testing.T) {
			run := optimizeLinear(t, rate, Options{MaxIterations: 1e5, TimeLimit: time.Hour, Tolerance: 1e-4})
			remainingGain := -run.Objective
			if run.Stop != models.Converged || remainingGain > 1e-4 || remainingGain < 1e-4*math.Pow(rate, 8) {
				t.Errorf("stopped as %s with a remaining gain of %v", run.Stop, remainingGain)
			}
		})
	}
}

func TestSQUAREMReducesIterationCount(t *testing.T) {
	options := Options{MaxIterations: 1e5, TimeLimit: time.Hour, Tolerance: 1e-6}
	unaccelerated := optimizeLinear(t, 0.999, options)
	options.Accelerate = true
	accelerated := optimizeLinear(t, 0.999, options)
	if len(accelerated.Trace) > len(unaccelerated.Trace)/50 || -accelerated.Objective > 1e-6 {
		t.Errorf("%d iterations left a gain of %v; plain EM took %d", len(accelerated.Trace), -accelerated.Objective, len(unaccelerated.Trace))
	}
}

func TestOptimizeStopsAtLimits(t *testing.T) {
	for stop, c := range map[models.StopReason]struct {
		timeLimit time.Duration
		want      float64
	}{models.MaxIterationsReached: {time.Hour, 1.0 / 128}, models.TimeLimitReached: {-1, 1}} {
		t.Run(string(stop), func(t *testing.T) {
			run := optimizeLinear(t, 0.5, Options{MaxIterations: 7, TimeLimit: c.timeLimit})
			if run.Stop != stop || run.Parameters != c.want {
				t.Errorf("stopped as %s at %v, want %v", run.Stop, run.Parameters, c.want)
			}
		})
	}
}
