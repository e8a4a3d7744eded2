package calibration

import (
	"encoding/json/v2"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/fields"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func computePValue(cdf *ScoreCDF, score float64) float64 {
	scores := []float64{score}
	cdf.ConvertToPValues(scores)
	return scores[0]
}

func generateScores(count int, generate func() float64) scoreSample {
	scores := make([]float64, count)
	for i := range scores {
		scores[i] = generate()
	}
	return scoreSample{scores: scores}
}

func validateCalibration(text string) error {
	set := modeltest.Must(fields.Parse([]byte(`{"calibration": ` + text + `}`)))
	Read(set)
	return set.Done()
}

func TestFitCDFHoldsMeanFalseAlarmRate(t *testing.T) {
	const fitCount = 200
	// A score is the negative of a sample, so that the exact false-alarm rate of a threshold is a survival probability.
	for name, distribution := range map[string]interface {
		Quantile(p float64) float64
		Survival(x float64) float64
	}{
		"exponential": distuv.Exponential{Rate: 1}, "uniform": distuv.UnitUniform,
		"Weibull": distuv.Weibull{K: 0.7, Lambda: 1}, "log-normal": distuv.LogNormal{Sigma: 1},
	} {
		for _, scoreCount := range []int{10, 100, 3000} {
			t.Run(fmt.Sprint(name, " ", scoreCount), func(t *testing.T) {
				random, meanRatios := numeric.NewRandom(1, uint64(scoreCount)), map[float64]float64{0.01: 0, 0.001: 0}
				for range fitCount {
					cdf := generateScores(scoreCount, func() float64 { return -distribution.Quantile(random.Float64()) }).fitCDF(outlierWeight)
					for rate := range meanRatios {
						meanRatios[rate] += distribution.Survival(-cdf.computeQuantile(rate)) / rate / fitCount
					}
				}
				// Where the threshold depends on the fitted tail, it may be conservative.
				if meanRatios[0.01] > 1.5 || meanRatios[0.001] > 2 || (scoreCount == 3000 && meanRatios[0.01] < 0.8) {
					t.Errorf("mean false-alarm rates as multiples of the nominal ones are %v", meanRatios)
				}
			})
		}
	}
}

func TestFitCDFGivesTiesTheirConformalPValues(t *testing.T) {
	cdf := scoreSample{scores: slices.Concat([]float64{-1e8}, slices.Repeat([]float64{-5}, 49), make([]float64, 449))}.fitCDF(outlierWeight)
	for score, want := range map[float64]float64{0: 1, -1e-12: 1, -0.01: 51.0 / 500, -5: 51.0 / 500, -5.01: 2.0 / 500} {
		modeltest.AssertNear(t, fmt.Sprint("p-value of ", score), computePValue(cdf, score), want, 1e-5)
	}
}

func TestFitCDFLimitsInfluenceOfOutliers(t *testing.T) {
	random := numeric.NewRandom(2, 0)
	sample := generateScores(1000, func() float64 { return -random.ExpFloat64() })
	sample.scores[100], sample.scores[700] = -1e6, -1e100
	// Only the two outliers score lower, each with outlierWeight.
	modeltest.AssertNear(t, "p-value", computePValue(sample.fitCDF(outlierWeight), -50), 0.001, 1e-4)
}

// generateIrregularSample mixes ties, near ties, runs and outliers at random scales, with random weights or none.
func generateIrregularSample(random *rand.Rand) scoreSample {
	generateMagnitude := func() float64 { return math.Pow(10, 40*random.Float64()-20) }
	offsets, noise, repeatProbability, score := []float64{0, 1, -generateMagnitude(), -1e299}[:1+random.IntN(4)], generateMagnitude(), random.Float64(), 0.0
	sample := generateScores(minScoreCount+int(math.Pow(3000, random.Float64())), func() float64 {
		if random.Float64() > repeatProbability {
			score = offsets[random.IntN(1+random.IntN(len(offsets)))]
		}
		return score - noise*random.ExpFloat64()
	})
	if random.IntN(3) == 0 {
		sample.weights = generateScores(len(sample.scores), generateMagnitude).scores
	}
	return sample
}

func TestFitCDFWritesValidDocuments(t *testing.T) {
	for seed := range uint64(2000) {
		cdf := generateIrregularSample(numeric.NewRandom(seed, 0)).fitCDF(outlierWeight)
		text, err := json.Marshal(Calibration{Source: sourceHeldOut, Rows: cdf})
		if err == nil {
			err = validateCalibration(string(text))
		}
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestComputeQuantileInvertsCDF(t *testing.T) {
	for _, shape := range []float64{0, 0.5} {
		cdf := &ScoreCDF{Scores: []float64{-4, -1, 0}, PValues: []float64{0.01, 0.4, 1}, TailScale: 2, TailShape: shape}
		for _, p := range []float64{1e-9, 0.01, 0.2, 0.9} {
			modeltest.AssertNear(t, fmt.Sprint("p-value over ", p), computePValue(cdf, cdf.computeQuantile(p))/p, 1, 1e-9)
		}
	}
}

func TestReadRejectsInconsistentLists(t *testing.T) {
	const cdf = `{"scores": [0], "p_values": [0.1], "tail_scale": 1}`
	for name, member := range map[string]string{
		"rare components": `"rare_components": {"indices": [0, 1], "max_scores": [0]}`,
		"marginal scales": `"marginal": {"centers": [0], "scales": [1, 1], "cdf": ` + cdf + `}`,
		"marginal CDF":    `"marginal": {"centers": [0], "scales": [1]}`,
	} {
		t.Run(name, func(t *testing.T) {
			if err := validateCalibration(`{"rows": ` + cdf + `, ` + member + `}`); err == nil {
				t.Error("the calibration was accepted")
			}
		})
	}
}

func TestExtendSequence(t *testing.T) {
	scores := []float64{-1, -5, math.NaN(), -4, -1, -6, 0, 0, 0, 0, -7}
	for name, c := range map[string]struct {
		reference *float64
		want      float64
	}{"without a reference, the minimum": {nil, -7}, "with a reference, the lowest run": {new(-2.0), -2 - 3 - 2 + 1 - 4}} {
		t.Run(name, func(t *testing.T) {
			calibration := &Calibration{SequenceReference: c.reference}
			for split := range scores {
				got := calibration.ExtendSequence(calibration.ExtendSequence(nil, scores[:split]...), scores[split:]...).Value()
				modeltest.AssertNear(t, fmt.Sprint("score in two parts at ", split), got, c.want, 0)
			}
		})
	}
}
