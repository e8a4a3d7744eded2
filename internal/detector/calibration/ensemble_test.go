package calibration

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/numeric"
)

func TestEnsembleHoldsTheRateOfDependentViews(t *testing.T) {
	const heldOutCount, freshCount = 20_000, 100_000
	views := []View{{"a", 1}, {"b", 1}, {"c", 0.5}}
	for name, copyProbability := range map[string]float64{"independent": 0, "dependent": 0.7, "identical": 1} {
		t.Run(name, func(t *testing.T) {
			random := numeric.NewRandom(0, 0)
			generateStatistics := func(count int) [][]float64 {
				statistics := numeric.NewColumns(len(views), count)
				for i := range count {
					shared := random.ExpFloat64()
					for v := range views {
						statistics[v][i] = random.ExpFloat64()
						if random.Float64() < copyProbability {
							statistics[v][i] = shared
						}
						statistics[v][i] *= float64(1 + v)
					}
				}
				return statistics
			}
			heldOut := generateStatistics(heldOutCount)
			scores := FitEnsemble(views, heldOut).ComputeAnomalyScores(generateStatistics(freshCount))
			for _, expected := range []float64{0.1, 0.01} {
				actual := float64(floats.Count(func(score float64) bool { return score >= -math.Log10(expected) }, scores)) / freshCount
				if math.Abs(actual/expected-1) > 0.2 {
					t.Errorf("false-alarm rate = %v, expected %v ± 20%%", actual, expected)
				}
			}
			if validation := ValidateEnsemble(views, heldOut); !validation.Passed || math.Abs(validation.FalseAlarmRate-0.01) > 0.003 {
				t.Errorf("validation = %+v, expected a pass at about 1%%", validation)
			}
			floats.AddConst(10, heldOut[0][heldOutCount/2:])
			if validation := ValidateEnsemble(views, heldOut); validation.Passed {
				t.Errorf("validation = %+v after a shift, expected a failure", validation)
			}
		})
	}
}
