package diffusion

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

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
	m := newModel(2, newLogSNRSchedule(5), []int{5, 4})
	m.setAxes(fitPCA(trainingSet))
	neuraltest.CheckGradient(t, m.newObjectiveFunc(trainingSet), m.layout.NewParameters(), trainingSet.Training[:37])
}

func sampleGaussian(rowCount int) (*distmv.Normal, *dataset.Data) {
	groundTruth, _ := distmv.NewNormal([]float64{50, -2}, mat.NewSymDense(2, []float64{400, 8, 8, 0.25}), numeric.NewRandom(0, 0))
	data := &dataset.Data{Values: numeric.NewColumns(2, rowCount)}
	for i := range rowCount {
		numeric.SetRow(data.Values, i, groundTruth.Rand(nil))
	}
	return groundTruth, data
}

func predictAtStep(t *testing.T, m *Model, step int, data *dataset.Data) (noise, gradient [][]float64) {
	result := modeltest.Must(modeltest.WithCallOptions(t, m, "predict", `{"step": %d}`, step).(models.Predictor).Predict(t.Context(), data, models.InferenceOptions{}))
	return modeltest.FindSeries(result.Series, "noise"), modeltest.FindSeries(result.Series, "gradient")
}

func runForwardProcess(t *testing.T, m *Model, data *dataset.Data, options string, args ...any) *Diffused {
	forward := modeltest.Must(NewForward(modeltest.DecodeOptions(t, ForwardOptions{}, fmt.Sprintf(options, args...)), m))
	return modeltest.Must(forward.Diffuse(t.Context(), data, nil))
}

// After some steps a Gaussian has the covariance ᾱΣ + (1−ᾱ)·scales², and the best estimate of the noise is −sd times its gradient.
func TestNoiseAndGradientMatchGaussianScore(t *testing.T) {
	groundTruth, data := sampleGaussian(8000)
	model, _ := kind.Fit(t, data, `{"hidden": [16], "epochs": 60}`)
	m, subset := model.(*Model), data.Slice(dataset.Span{To: 500})
	for _, step := range []int{1, 30, 60, 96} {
		result := runForwardProcess(t, m, subset, `{"step": %d}`, step)
		alphaBar, noisy := result.AlphaBar, result.Samples
		var covariance mat.SymDense
		groundTruth.CovarianceMatrix(&covariance)
		covariance.ScaleSym(alphaBar, &covariance)
		mean := groundTruth.Mean(nil)
		for j, scale := range m.scaling.Scales {
			covariance.SetSym(j, j, covariance.At(j, j)+(1-alphaBar)*scale*scale)
			mean[j] = m.scaling.Centers[j] + math.Sqrt(alphaBar)*(mean[j]-m.scaling.Centers[j])
		}
		marginal, _ := distmv.NewNormal(mean, &covariance, nil)
		noise, gradient := predictAtStep(t, m, step, &dataset.Data{Values: noisy})
		for j, scale := range m.scaling.Scales {
			var norm, gradientError, noiseError float64
			for i := range subset.RowCount() {
				want := marginal.ScoreInput(nil, []float64{noisy[0][i], noisy[1][i]})[j]
				norm, gradientError = math.Hypot(norm, want), math.Hypot(gradientError, gradient[j][i]-want)
				noiseError = math.Hypot(noiseError, noise[j][i]/(math.Sqrt(1-alphaBar)*scale)+want)
			}
			if max(gradientError, noiseError) > 0.08*norm {
				t.Errorf("step %d, column %d: the gradient errs by %.3f and the noise by %.3f of their size", step, j, gradientError/norm, noiseError/norm)
			}
		}
	}
	exactLogLikelihood := 0.0
	for i := range subset.RowCount() {
		exactLogLikelihood += groundTruth.LogProb([]float64{subset.Values[0][i], subset.Values[1][i]}) / float64(subset.RowCount())
	}
	modeltest.AssertNear(t, "bound", stat.Mean(neuraltest.Score(t, m, subset), nil), exactLogLikelihood, 0.03)
	samples := neuraltest.Sample(t, m, 4000)
	modeltest.AssertNear(t, "variance", stat.Variance(samples[0], nil), 400, 40)
	modeltest.AssertNear(t, "correlation", stat.Correlation(samples[0], samples[1], nil), 0.8, 0.03)
}

// Training samples one timestep per row and scoring sums over all, so the two share little code.
func TestTrainingAndScoringEstimateSameBound(t *testing.T) {
	data := neuraltest.NewRingData(64, 0.1)
	model, _ := kind.Fit(t, neuraltest.NewRingData(1000, 0.1), `{"hidden": [16, 16], "epochs": 100}`)
	m := model.(*Model)
	trainingSet := modeltest.Must(neural.NewTrainingSet(t.Context(), data, neural.ContinuousOptions{}, &m.scaling))
	objective, random, mean := m.newObjectiveFunc(trainingSet), numeric.NewRandom(0, 0), m.scaling.LogJacobian()
	examples := slices.Concat(trainingSet.Training, trainingSet.Validation)
	const roundCount = 4000
	for range roundCount {
		random.Shuffle(len(examples), func(i, j int) { examples[i], examples[j] = examples[j], examples[i] })
		mean += objective(m.parameters, nil, examples, random) / roundCount / 64
	}
	modeltest.AssertNear(t, "bound", stat.Mean(neuraltest.Score(t, m, data), nil), mean, 0.08)
}

func TestForwardProcessInClosedForm(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{modeltest.Map(make([]float64, 20_000), func(float64) float64 { return 3 })}}
	for options, alphaBar := range map[string]float64{
		`{"beta": 0.02, "step": 200}`: math.Pow(0.98, 200), `{"beta": [0.1, 0.2, 0.5], "step": 2}`: 0.72, `{"beta": 0.5, "step": 0}`: 1,
	} {
		t.Run(options, func(t *testing.T) {
			result := runForwardProcess(t, nil, data, "%s", options)
			modeltest.AssertNear(t, "alpha_bar", result.AlphaBar, alphaBar, 1e-14)
			modeltest.AssertNear(t, "variance", result.Variance, 1-alphaBar, 1e-14)
			modeltest.AssertNear(t, "mean", result.Means[0][0], 3*math.Sqrt(alphaBar), 1e-14)
			mean, variance := stat.MeanVariance(result.Samples[0], nil)
			modeltest.AssertAllNear(t, "moments of the samples", []float64{mean, variance}, []float64{3 * math.Sqrt(alphaBar), 1 - alphaBar}, 0.04)
		})
	}
}

func TestInvalidScheduleIsRejected(t *testing.T) {
	for options, pointer := range map[string]string{
		`{"step": 1}`: "/beta", `{"beta": 0.1}`: "/step", `{"beta": 1, "step": 1}`: "/beta",
		`{"beta": [0.1, -1], "step": 1}`: "/beta/1", `{"beta": [0.1], "step": 2}`: "/step", `{"beta": [], "step": 0}`: "/beta",
	} {
		t.Run(options, func(t *testing.T) {
			_, err := NewForward(modeltest.DecodeOptions(t, ForwardOptions{}, options), nil)
			modeltest.AssertErrorAt(t, err, pointer)
		})
	}
	_, _, err := kind.TryFit(t.Context(), t, nil, neuraltest.NewRingData(5, 0), `{"beta": [0.1, 0.2], "steps": 3}`)
	modeltest.AssertErrorAt(t, err, "/steps")
}
