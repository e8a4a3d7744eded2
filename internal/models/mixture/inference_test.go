package mixture

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	"latentd/internal/linalg"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	. "latentd/internal/models/modeltest"
)

func TestScoreAndPredictMatchGonum(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		data := sampleClusters(random, 531, 6, 3)
		fitted, report := fitGMM(t, data, nil, `{"components": 3, "covariance_type": %q}`, covarianceType)
		model := DecodeGMM(Fields(t, "%s", Must(fitted.MarshalJSON()))).(*GMM)
		want := computeReferenceLogJoint(model, data)
		scored, predicted := Must(model.Score(t.Context(), data, models.InferenceOptions{})), Must(model.Classify(t.Context(), data, models.InferenceOptions{}))
		AssertAllNear(t, "log density", scored.LogDensities, normalizeLogJoint(want), 1e-11)
		AssertNear(t, "log-likelihood", scored.LogLikelihood(), *report.LogLikelihood, 1e-8)
		for k := range want {
			AssertAllNear(t, "responsibilities", predicted.Probabilities[k], want[k], 1e-11)
		}
		for i, k := range predicted.Assignments {
			AssertNear(t, "component", k, float64(floats.MaxIdx([]float64{want[0][i], want[1][i], want[2][i]})), 0)
		}
	})
}

func TestClassifyReturnsPriorForZeroDensityRow(t *testing.T) {
	model := DecodeGMM(Fields(t, `{"weights": [0.3, 0.7], "means": [[0], [1]], "covariance_type": "spherical", "covariances": [1, 1]}`)).(*GMM)
	data := &dataset.Data{Values: [][]float64{{1e200}}}
	AssertNear(t, "log density", Must(model.Score(t.Context(), data, models.InferenceOptions{})).LogLikelihood(), math.Inf(-1), 0)
	AssertNear(t, "responsibility", Must(model.Classify(t.Context(), data, models.InferenceOptions{})).Probabilities[1][0], 0.7, 0)
}

func TestSampleMatchesModelMoments(t *testing.T) {
	model := DecodeGMM(Fields(t, `{"weights": [0.25, 0, 0.75], "means": [[0, 0], [9, 9], [4, -2]],
		"covariances": [[[1, 0], [0, 1]], [[1, 0], [0, 1]], [[4, -1.5], [-1.5, 1]]]}`)).(*GMM)
	samples := Must(model.Sample(t.Context(), models.InferenceOptions{Count: 100_000, Seed: 3}))
	columns, last := samples.Values, Map(samples.Components, func(k float64) float64 { return k / 2 })
	AssertNear(t, "weight", stat.Mean(last, nil), 0.75, 0.005)
	AssertNear(t, "mean", stat.Mean(columns[1], last), -2, 0.02)
	AssertNear(t, "variance", stat.Variance(columns[0], last), 4, 0.08)
	AssertNear(t, "covariance", stat.Covariance(columns[0], columns[1], last), -1.5, 0.04)
}

func TestDecodeGMMReportsErrorPointer(t *testing.T) {
	for document, pointer := range map[string]string{
		`{"weights": [0.5, 0.4], "means": [[0], [1]], "covariances": [[[1]], [[1]]]}`:                         "/weights",
		`{"weights": [1.5, -0.5], "means": [[0], [1]], "covariances": [[[1]], [[1]]]}`:                        "/weights/1",
		`{"weights": [], "means": [], "covariances": []}`:                                                     "/weights",
		`{"weights": [1], "means": [[]], "covariances": [[[1]]]}`:                                             "/means",
		`{"weights": [1], "means": [[null]], "covariances": [[[1]]]}`:                                         "/means/0/0",
		`{"weights": [0.5, 0.5], "means": [[0], [1, 2]], "covariances": [[[1]], [[1]]]}`:                      "/means/1",
		`{"weights": [1], "means": [[0]]}`:                                                                    "/covariances",
		`{"weights": [1], "means": [[0]], "covariances": [[1]]}`:                                              "/covariances",
		`{"weights": [1], "means": [[0, 0]], "covariances": [[[1, 0.5], [0, 1]]]}`:                            "/covariances/0/1/0",
		`{"weights": [1], "means": [[0, 0]], "covariances": [[1, 2], [2, 1]], "covariance_type": "tied"}`:     "/covariances",
		`{"weights": [1], "means": [[0, 0]], "covariances": [[1, 0]], "covariance_type": "diag"}`:             "/covariances/0/1",
		`{"weights": [0.5, 0.5], "means": [[0], [1]], "covariances": [1, 0], "covariance_type": "spherical"}`: "/covariances/1",
	} {
		t.Run(pointer, func(t *testing.T) {
			set := Fields(t, "%s", document)
			DecodeGMM(set)
			AssertErrorAt(t, set.Done(), pointer)
		})
	}
}

func ExampleNewGMM() {
	unitVariance := linalg.NewCovariance([]float64{1}, 1, true)
	model := NewGMM([]float64{0.5, 0.5}, family.Diag, []gaussian.Distribution{
		{Mean: []float64{-2}, Covariance: unitVariance}, {Mean: []float64{2}, Covariance: unitVariance},
	})
	data := &dataset.Data{Values: [][]float64{{-3, 1}}}
	fmt.Println(Must(model.Classify(context.Background(), data, models.InferenceOptions{})).Assignments)
	// Output: [0 1]
}
