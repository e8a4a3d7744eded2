package hmm

import (
	"math"
	"slices"
	"testing"

	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// newRingModel returns a sticky chain whose means lie on a circle, separation standard deviations apart.
func newRingModel(stateCount int, separation float64) *Model {
	radius := separation / 2 / math.Sin(math.Pi/float64(stateCount))
	var components []gaussian.Distribution
	transition := numeric.NewColumns(stateCount, stateCount)
	for k := range stateCount {
		sin, cos := math.Sincos(2 * math.Pi * float64(k) / float64(stateCount))
		components = append(components, gaussian.Distribution{Mean: []float64{radius * cos, radius * sin}, Covariance: linalg.NewCovariance([]float64{1, 0, 0, 1}, 2, false)})
		exitProbability := 0.03 + 0.3*float64(k%3)/2
		transition[k][k] = 1 - exitProbability
		transition[k][(k+1)%stateCount] += exitProbability * 0.7
		transition[k][(k+stateCount/2)%stateCount] += exitProbability * 0.3
	}
	return New(numeric.Normalize(slices.Repeat([]float64{1}, stateCount)), transition, gaussian.NewComponents(components, nil), family.Full)
}

func TestSearchReachesGroundTruthOptimum(t *testing.T) {
	for seed, rowCount := range []int{3000, 3000, 40_000} {
		groundTruth := newRingModel(7+2*seed, 3)
		data := sampleSequences(t, groundTruth, uint64(seed), rowCount)
		_, want := fitModel(t, data, groundTruth, `{"start": "occupancy"}`)
		_, got := fitModel(t, data, nil, `{"states": %d, "restarts": 1}`, groundTruth.StateCount())
		if *got.LogLikelihood < *want.LogLikelihood-0.005*float64(rowCount) {
			t.Errorf("%d states: reached %v, want %v", groundTruth.StateCount(), *got.LogLikelihood, *want.LogLikelihood)
		}
	}
}

func TestCriteriaSelectStateCount(t *testing.T) {
	data := sampleSequences(t, newRingModel(5, 5), 1, 3000)
	for _, options := range []string{``, `"states": [2, 5, 6]`, `"criterion": "holdout", "states": [3, 4, 5]`} {
		t.Run(options, func(t *testing.T) {
			model, report := fitModel(t, data, nil, `{%s}`, options)
			if model.StateCount() != 5 {
				t.Errorf("{%s}: %d states, among %+v", options, model.StateCount(), report.Candidates)
			}
		})
	}
}

func TestSubsamplingPreservesRareState(t *testing.T) {
	data := sampleSequences(t, newRingModel(3, 6), 2, 120_000)
	random := numeric.NewRandom(3, 0)
	for _, from := range []int{20_000, 71_000, 99_000} {
		for row := from; row < from+12; row++ {
			data.Values[0][row], data.Values[1][row] = 15+random.NormFloat64(), random.NormFloat64()
		}
	}
	model, _ := fitModel(t, data, nil, `{"states": 4}`)
	mean, _ := model.Emissions.Moments(3)
	if math.Abs(mean[0]-15) > 1 {
		t.Errorf("the last state's mean is %v, want about [15 0]", mean)
	}
}
