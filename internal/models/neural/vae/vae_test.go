package vae

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
	"latentd/internal/models/neural"
	"latentd/internal/models/neural/neuraltest"
	"latentd/internal/numeric"
)

var kind = neuraltest.Kind{NewTrainer: modeltest.WithDecoder(DefaultOptions(), NewTrainer), Decode: Decode}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	trainingSet := modeltest.Must(neural.NewTrainingSet(t.Context(), neuraltest.NewRingData(50, 0.1), neural.ContinuousOptions{VarianceFloor: 1e-3}, nil))
	m := newModel(2, 3, []int{5, 4}, []int{6})
	neuraltest.CheckGradient(t, m.newObjectiveFunc(trainingSet), m.layout.NewParameters(), trainingSet.Training[:37])
}

func TestIWAEBoundIsTightForLinearGaussian(t *testing.T) {
	loadings, noise := mat.NewDense(4, 2, []float64{3, 0, 200, 100, -1, 2, 0.01, -0.03}), []float64{0.8, 50, 0.5, 0.01}
	var covariance mat.SymDense
	covariance.SymOuterK(1, loadings)
	for j, sd := range noise {
		covariance.SetSym(j, j, covariance.At(j, j)+sd*sd)
	}
	groundTruth, _ := distmv.NewNormal([]float64{5, -1000, 0, 1}, &covariance, numeric.NewRandom(0, 0))
	sampleData := func(rowCount int) (data *dataset.Data, exactLogLikelihood float64) {
		data = &dataset.Data{Values: numeric.NewColumns(4, rowCount)}
		for i := range rowCount {
			row := groundTruth.Rand(nil)
			numeric.SetRow(data.Values, i, row)
			exactLogLikelihood += groundTruth.LogProb(row) / float64(rowCount)
		}
		return data, exactLogLikelihood
	}
	training, _ := sampleData(5000)
	model, _ := kind.Fit(t, training, `{"hidden": [16], "epochs": 150}`)
	testData, exactLogLikelihood := sampleData(10_000)
	if difference := exactLogLikelihood - stat.Mean(neuraltest.Score(t, model, testData), nil); difference <= 0 || difference > 0.03 {
		t.Errorf("the bound is %v a row below the exact likelihood", difference)
	}
	for j, column := range neuraltest.Sample(t, model, 10_000) {
		modeltest.AssertNear(t, "ratio to the true variance", stat.Variance(column, nil)/covariance.At(j, j), 1, 0.12)
	}
}

// Here z ~ N(0, 1) and (x − 10)/5 ~ N(2z, 1), whose posterior is N(0.4·(x − 10)/5, 0.2).
func TestExactPosteriorGivesTheExactLikelihood(t *testing.T) {
	model := modeltest.Must(kind.ReadDocument(t, `{"latent": 1, "centres": [10], "scales": [5], "log_noise": [0],
		"encoder": [{"weights": [[0.4], [0]], "biases": [0, -0.8047189562170501]}], "decoder": [{"weights": [[2]], "biases": [0]}]}`))
	data := &dataset.Data{Values: [][]float64{{10, 20, -35}}}
	groundTruth := distuv.Normal{Mu: 10, Sigma: 5 * math.Sqrt(5)}
	modeltest.AssertAllNear(t, "scores", neuraltest.Score(t, model, data), modeltest.Map(data.Values[0], groundTruth.LogProb), 1e-12)
	result := modeltest.Must(model.(*Model).Predict(t.Context(), data, models.InferenceOptions{}))
	modeltest.AssertAllNear(t, "latent", modeltest.FindSeries(result.Series, "latent")[0], []float64{0, 0.8, -3.6}, 1e-12)
	modeltest.AssertAllNear(t, "reconstruction", modeltest.FindSeries(result.Series, "reconstruction")[0], []float64{10, 18, -26}, 1e-12)
}
