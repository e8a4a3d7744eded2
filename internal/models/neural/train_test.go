package neural

import (
	"math/rand/v2"
	"testing"

	"latentd/internal/models"
	"latentd/internal/models/modeltest"
)

func TestTrainReportsBestEpoch(t *testing.T) {
	// The objective increases with every step, so the last epoch is the best.
	computeObjective := func(parameters, gradient []float64, examples []int32, _ *rand.Rand) float64 {
		if gradient != nil {
			gradient[0] += float64(len(examples))
		}
		return parameters[0] * float64(len(examples))
	}
	for _, c := range []struct {
		name                      string
		epochLimit, expectedEpoch int
	}{{"all epochs", 0, 5}, {"epoch limit", 2, 2}} {
		t.Run(c.name, func(t *testing.T) {
			options := DefaultOptions()
			options.Epochs, options.BatchSize, options.Tolerance = 5, 2, 1e-12
			result := modeltest.Must(options.StartRun(func(models.Progress) {}).Train(t.Context(), &Task{
				Examples:          Examples{Training: []int32{0, 1, 2, 3}, Validation: []int32{4}},
				InitialParameters: []float64{0}, ParameterCount: 1, TotalWeight: 1, EpochLimit: c.epochLimit,
				NewObjectiveFunc: func() ObjectiveFunc { return computeObjective },
			}))
			if result.BestEpoch != c.expectedEpoch {
				t.Errorf("BestEpoch = %d, expected %d", result.BestEpoch, c.expectedEpoch)
			}
		})
	}
}
