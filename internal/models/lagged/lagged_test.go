package lagged_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/lagged"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

var missingValue = math.NaN()

// formatAR1Fields is the document of x = mean + slope·(before − mean) + noise, whose stationary variance is given.
func formatAR1Fields(mean, slope, variance float64) string {
	return fmt.Sprintf(`"kind": "gaussian", "mean": [%v, %[1]v], "covariance": [[%v, %v], [%[3]v, %[2]v]]`, mean, variance, slope*variance)
}

var (
	ar1Document       = `{"lags": 1, ` + formatAR1Fields(10, 0.8, 4) + `}`
	switchingDocument = `{"kind": "hmm", "lags": 1, "initial": [0.5, 0.5], "transition": [[0.97, 0.03], [0.05, 0.95]], "emissions": [{` +
		formatAR1Fields(0, 0.9, 3) + `}, {` + formatAR1Fields(0.5, -0.6, 1) + `}]}`
	mixtureDocument = `{"kind": "gmm", "lags": 1, "weights": [0.4, 0.6], "means": [[0, 0], [3, 2.5]],
		"covariances": [[[1, 0.7], [0.7, 1]], [[2, -0.5], [-0.5, 1]]]}`
)

func newColumnData(values ...float64) *dataset.Data {
	return &dataset.Data{Values: [][]float64{values}}
}

func sampleData(t *testing.T, document string, count int) *dataset.Data {
	return &dataset.Data{Values: modeltest.FindSeries(catalogtest.Call(t, "sample", catalogtest.MustDecode(document), fmt.Sprintf(`"count": %d`, count), nil).Series, "data")}
}

func TestAR1MatchesClosedForm(t *testing.T) {
	model, noise := catalogtest.MustDecode(ar1Document), 2*math.Sqrt(1-0.64)
	stationary := distuv.Normal{Mu: 10, Sigma: 2}
	modeltest.AssertAllNear(t, "log densities", catalogtest.Call(t, "score", model, "", newColumnData(12, 13, missingValue, 9)).FindColumn("log_density"),
		[]float64{stationary.LogProb(12), distuv.Normal{Mu: 11.6, Sigma: noise}.LogProb(13), 0, stationary.LogProb(9)}, 1e-12)
	modeltest.AssertAllNear(t, "imputed", catalogtest.Call(t, "impute", model, "", newColumnData(12, missingValue)).FindColumn("data"), []float64{12, 11.6}, 1e-12)

	forecast := catalogtest.Call(t, "forecast", model, `"horizon": 5`, newColumnData(3, 15))
	for step, mean := range forecast.FindColumn("mean") {
		decay := math.Pow(0.8, float64(step+1))
		modeltest.AssertNear(t, "mean", mean, 10+5*decay, 1e-12)
		modeltest.AssertNear(t, "sd", forecast.FindColumn("sd")[step], 2*math.Sqrt(1-decay*decay), 1e-12)
	}
	resumed := catalogtest.Call(t, "forecast", model, fmt.Sprintf(`"horizon": 5, "stream_state": %q`, forecast.StreamState), nil)
	modeltest.AssertAllNear(t, "from the state", resumed.FindColumn("mean"), forecast.FindColumn("mean"), 0)
	modeltest.AssertAllNear(t, "without history", catalogtest.Call(t, "forecast", model, `"horizon": 2`, nil).FindColumn("sd"), []float64{2, 2}, 1e-12)

	samples := sampleData(t, ar1Document, 50_000).Values[0]
	modeltest.AssertAllNear(t, "a sample's moments", []float64{stat.Mean(samples, nil), stat.StdDev(samples, nil), stat.Correlation(samples[1:], samples[:len(samples)-1], nil)},
		[]float64{10, 2, 0.8}, 0.08)
}

func TestGaussianFitMatchesLeastSquares(t *testing.T) {
	const rowCount, lags, columnCount = 300, 3, 2
	random, data := numeric.NewRandom(1, 0), &dataset.Data{Values: numeric.NewColumns(columnCount, rowCount), SequenceOffsets: []int{2, 120, rowCount}}
	for i := 2; i < rowCount; i++ {
		x, y := data.Values[0], data.Values[1]
		x[i], y[i] = 5+0.5*x[i-1]-0.3*y[i-2]+random.NormFloat64(), 0.4*x[i-1]+0.2*y[i-1]+random.NormFloat64()
	}
	regressors := func(row int) []float64 {
		x := []float64{1}
		for lag := 1; lag <= lags; lag++ {
			x = append(x, data.Values[0][row-lag], data.Values[1][row-lag])
		}
		return x
	}
	var design, targets []float64
	for row := 2 + lags; row < rowCount; row++ {
		if row < 120 || row >= 120+lags {
			design, targets = append(design, regressors(row)...), append(targets, data.Values[0][row], data.Values[1][row])
		}
	}
	n := len(targets) / columnCount
	x, y := mat.NewDense(n, 1+lags*columnCount, design), mat.NewDense(n, columnCount, targets)
	var coefficients, residuals, covariance, next mat.Dense
	if err := coefficients.Solve(x, y); err != nil {
		t.Fatal(err)
	}
	residuals.Mul(x, &coefficients)
	residuals.Sub(y, &residuals)
	covariance.Mul(residuals.T(), &residuals)
	covariance.Scale(1/float64(n), &covariance)
	next.Mul(mat.NewDense(1, 1+lags*columnCount, regressors(rowCount)), &coefficients)

	model, report := catalogtest.Fit(t, "gaussian", `"lags": 3`, data)
	forecast := modeltest.FindSeries(catalogtest.Call(t, "forecast", model, "", data).Series, "mean")
	modeltest.AssertAllNear(t, "forecast", []float64{forecast[0][2], forecast[1][2]}, next.RawRowView(0), 1e-9)
	modeltest.AssertNear(t, "log-likelihood", *report.LogLikelihood, -float64(n)/2*(columnCount*(1+math.Log(2*math.Pi))+math.Log(mat.Det(&covariance))), 1e-7)
	modeltest.AssertNear(t, "bic", *report.BIC, -2**report.LogLikelihood+(columnCount*(1+lags*columnCount)+3)*math.Log(float64(n)), 1e-7)
}

func TestFitReachesLikelihoodOfGenerator(t *testing.T) {
	for _, c := range []struct{ kind, options, truth string }{
		{"hmm", "", switchingDocument}, {"hmm", `, "states": 2, "emission": "gmm"`, ar1Document}, {"gmm", "", mixtureDocument},
	} {
		for _, missing := range []float64{0, 0.05} {
			data := catalogtest.WithMissingValues(sampleData(t, c.truth, 3000), missing, numeric.NewRandom(2, 0))
			model, report := catalogtest.Fit(t, c.kind, `"lags": 1`+c.options, data)
			scores := catalogtest.Call(t, "score", model, "", data)
			modeltest.AssertNear(t, c.kind+"'s gain over the generator", scores.Totals[0].Value-catalogtest.Call(t, "score", catalogtest.MustDecode(c.truth), "", data).Totals[0].Value, 0, 40)
			modeltest.AssertNear(t, c.kind+"'s log-likelihood", *report.LogLikelihood, scores.Totals[0].Value-scores.FindColumn("log_density")[0], 2)

			refitted, _, err := catalogtest.TryFit(t, c.kind, `"init": "m"`, model, data)
			if err != nil || refitted.Lags != 1 {
				t.Fatalf("a fit from %s: %v", c.kind, err)
			}
		}
	}
}

// The forecast's moments, by recursion or simulation, are compared with quadrature of the density over the next two rows.
func TestForecastMatchesQuadrature(t *testing.T) {
	const cells, step = 161, 0.2
	for document, tolerance := range map[string]float64{switchingDocument: 1e-6, mixtureDocument: 0.04} {
		model, trajectories := catalogtest.MustDecode(document), newColumnData()
		for cell := range cells * cells {
			trajectories.Values[0] = append(trajectories.Values[0], 0.3, 1.5, step*float64(cell/cells-cells/2), step*float64(cell%cells-cells/2))
			trajectories.SequenceOffsets = append(trajectories.SequenceOffsets, trajectories.RowCount())
		}
		weights := modeltest.Map(catalogtest.Call(t, "score", model, "", trajectories).Totals[0].BySequence, math.Exp)
		forecast := catalogtest.Call(t, "forecast", model, `"horizon": 2`, newColumnData(0.3, 1.5))
		for stepIndex, stepTolerance := range []float64{1e-6, tolerance} {
			var values []float64
			for path := range slices.Chunk(trajectories.Values[0], 4) {
				values = append(values, path[2+stepIndex])
			}
			mean, sd := stat.PopMeanStdDev(values, weights)
			modeltest.AssertAllNear(t, "moments", []float64{forecast.FindColumn("mean")[stepIndex], forecast.FindColumn("sd")[stepIndex]}, []float64{mean, sd}, stepTolerance)
		}
	}
}

func TestFitSuggestsLagsForAutocorrelatedData(t *testing.T) {
	levels := `{"kind": "hmm", "initial": [1, 0], "transition": [[0.98, 0.02], [0.02, 0.98]], "emissions": [
		{"kind": "gaussian", "mean": [0], "variance": [1]}, {"kind": "gaussian", "mean": [9], "variance": [1]}]}`
	for _, c := range []struct {
		kind, options, source string
		want                  bool
	}{
		{"gaussian", "", ar1Document, true}, {"gmm", "", ar1Document, true}, {"hmm", `"states": 2`, ar1Document, true},
		{"gaussian", `"lags": 1`, ar1Document, false}, {"hmm", `"states": 2`, levels, false},
		{"gaussian", "", `{"kind": "gaussian", "mean": [0], "variance": [1]}`, false},
	} {
		t.Run(c.kind+" "+c.options, func(t *testing.T) {
			_, report := catalogtest.Fit(t, c.kind, c.options, sampleData(t, c.source, 600))
			if strings.Contains(strings.Join(report.Notes, " "), `"lags"`) != c.want {
				t.Errorf("%s {%s} on %.30s notes %q", c.kind, c.options, c.source, report.Notes)
			}
		})
	}
}

func TestInvalidLagsAreRejected(t *testing.T) {
	data := sampleData(t, ar1Document, 50)
	for _, c := range []struct{ kind, options, pointer string }{
		{"poisson", `"lags": 1`, "/lags"}, {"bayesian-gmm", `"lags": 1`, "/lags"}, {"hmm", `"lags": 1, "emission": "poisson"`, "/lags"},
		{"gaussian", `"lags": 25`, "/lags"}, {"gaussian", `"lags": 1, "covariance_type": "diag"`, "/covariance_type"},
		{"gmm", `"lags": 2, "init": "m"`, "/lags"},
	} {
		t.Run(c.kind+" "+c.options, func(t *testing.T) {
			_, _, err := catalogtest.TryFit(t, c.kind, c.options, catalogtest.MustDecode(mixtureDocument), data)
			modeltest.AssertErrorAt(t, err, c.pointer)
		})
	}
	for document, pointer := range map[string]string{
		`{"lags": 2, ` + formatAR1Fields(0, 0.5, 1) + `}`:                                          "/init/lags",
		`{"lags": 1, "kind": "poisson", "rates": [1, 2]}`:                                          "/init/lags",
		`{"kind": "hmm", "initial": [1], "transition": [[1]], "emissions": [` + ar1Document + `]}`: "/init/emissions/0/lags",
	} {
		_, _, err := catalogtest.TryFit(t, "hmm", `"init": `+document, nil, data)
		modeltest.AssertErrorAt(t, err, pointer)
	}
	explosive := catalogtest.MustDecode(`{"kind": "gaussian", "lags": 1, "mean": [0, 0], "covariance": [[5, 2], [2, 1]]}`)
	_, err := catalogtest.TryCall(t, "sample", explosive, `"count": 5000`, nil)
	modeltest.AssertErrorAt(t, err, "/count")
	_, err = catalogtest.TryCall(t, "forecast", explosive, `"horizon": 5000`, nil)
	modeltest.AssertErrorAt(t, err, "/horizon")
}

// Its wide component doubles a row, and takes over for good once a row is large.
const unstableDocument = `{"kind": "gmm", "lags": 1, "weights": [0.995, 0.005], "means": [[0, 0], [0, 0]],
	"covariances": [[[1, 0.5], [0.5, 1]], [[17, 8], [8, 4]]]}`

func TestUnstableProcessIsNotedAndDetectsAnomalies(t *testing.T) {
	for document, want := range map[string]bool{unstableDocument: true, ar1Document: false, switchingDocument: false, mixtureDocument: false} {
		model := catalogtest.MustDecode(document)
		sample, forecast := catalogtest.Call(t, "sample", model, `"count": 900, "seed": 1`, nil), catalogtest.Call(t, "forecast", model, `"horizon": 30`, newColumnData(4))
		for operation, notes := range map[string][]string{"sample": sample.Notes, "forecast": forecast.Notes} {
			if strings.Contains(strings.Join(notes, " "), "unstable") != want {
				t.Errorf("the %s of %.40s notes %q", operation, document, notes)
			}
		}
	}
	stored := modeltest.Must(catalogtest.MustDecode(unstableDocument).Calibrate(t.Context()))
	modeltest.AssertAllNear(t, "anomaly flags", catalogtest.Call(t, "score", stored, "", newColumnData(0, 0.5, 6)).FindColumn("anomaly")[1:], []float64{0, 1}, 0)
}

func TestFitWithoutCopyingEmbedding(t *testing.T) {
	const rowCount, lags = 270_000, 7
	data := sampleData(t, ar1Document, rowCount)
	for kind, options := range map[string]string{"gaussian": `"lags": 7`, "hmm": `"lags": 7, "states": 1`} {
		model, report := catalogtest.Fit(t, kind, options, data)
		scores := catalogtest.Call(t, "score", model, `"fields": ["log_density"]`, data).FindColumn("log_density")
		modeltest.AssertNear(t, kind+"'s log-likelihood", *report.LogLikelihood, floats.Sum(scores[lags:]), 1e-4)
		modeltest.AssertNear(t, kind+"'s forecast", catalogtest.Call(t, "forecast", model, "", newColumnData(10, 10, 10, 10, 10, 10, 15)).FindColumn("mean")[0], 14, 0.05)
	}
}

// sampleRepeatedSequences returns copyCount copies of six sequences of a switching process. Two are too short for 3 lags.
func sampleRepeatedSequences(t *testing.T, copyCount int) *dataset.Data {
	values, data := sampleData(t, switchingDocument, 1000).Values[0], newColumnData()
	values[41] = 1e6
	for range copyCount {
		for _, end := range []int{1, 40, 43, 48, 700, 1000} {
			data.SequenceOffsets = append(data.SequenceOffsets, data.RowCount()+end)
		}
		data.Values[0] = append(data.Values[0], values...)
	}
	return data
}

// Repeating the sequences does not change an EM step, but makes the embedding too large to copy.
func TestFitIsInvariantToRepeatedSequences(t *testing.T) {
	const copyCount = 400
	for kind, sizeOption := range map[string]string{"gaussian": "", "gmm": `, "components": 2`, "hmm": `, "states": 2`} {
		start, _ := catalogtest.Fit(t, kind, `"lags": 3`+sizeOption, sampleData(t, switchingDocument, 500))
		options := map[string]string{
			"gaussian": `"lags": 3`, "gmm": `"init": "m", "max_iterations": 2, "accelerate": false`,
			"hmm": `"init": "m", "max_iterations": 2, "accelerate": false, "pseudocount": 0`,
		}[kind]
		var logLikelihoods []float64
		for _, n := range []int{1, copyCount} {
			model, report, err := catalogtest.TryFit(t, kind, options, start, sampleRepeatedSequences(t, n))
			if err != nil {
				t.Fatal(err)
			}
			logLikelihoods = append(logLikelihoods, *report.LogLikelihood/float64(n))
			if model.Calibration == nil {
				t.Errorf("%s is not calibrated", kind)
			}
		}
		modeltest.AssertNear(t, kind+"'s log-likelihood", logLikelihoods[1], logLikelihoods[0], 1e-6)
	}
}

// insertSequence returns the data with one more sequence after its first.
func insertSequence(data *dataset.Data, values ...float64) *dataset.Data {
	extended := newColumnData(slices.Insert(slices.Clone(data.Values[0]), data.SequenceOffsets[0], values...)...)
	extended.SequenceOffsets = []int{data.SequenceOffsets[0]}
	for _, end := range data.SequenceOffsets {
		extended.SequenceOffsets = append(extended.SequenceOffsets, end+len(values))
	}
	return extended
}

// The short sequence has an outlier, a non-integer and a missing value, and lies between training rows.
func TestFitIgnoresSequenceShorterThanLags(t *testing.T) {
	data := newColumnData(modeltest.Map(sampleData(t, switchingDocument, 100_000).Values[0], math.Round)...)
	for end := 50; end <= data.RowCount(); end += 50 {
		data.SequenceOffsets = append(data.SequenceOffsets, end)
	}
	for kind, sizeOption := range map[string]string{"gaussian": "", "gmm": `, "components": 2`, "hmm": `, "states": 2`} {
		_, want := catalogtest.Fit(t, kind, `"lags": 7`+sizeOption, data)
		_, got := catalogtest.Fit(t, kind, `"lags": 7`+sizeOption, insertSequence(data, 1e60, 0.3712, missingValue))
		modeltest.AssertAllNear(t, kind+"'s trace", got.Trace, want.Trace, 0)
		modeltest.AssertNear(t, kind+"'s log-likelihood", *got.LogLikelihood, *want.LogLikelihood, 0)
	}
}

func TestBatchedInferenceMatchesSingleBatch(t *testing.T) {
	const copyCount = 1100
	model, small, large := catalogtest.MustDecode(switchingDocument), sampleRepeatedSequences(t, 1), sampleRepeatedSequences(t, copyCount)
	for row := 500; row < large.RowCount(); row += small.RowCount() {
		small.Values[0][500], large.Values[0][row] = missingValue, missingValue
	}
	model = modeltest.Must(model.Calibrate(t.Context()))
	for _, operation := range []string{"score", "forward", "viterbi", "impute"} {
		want, got := catalogtest.Call(t, operation, model, "", small), catalogtest.Call(t, operation, model, "", large)
		for i, series := range want.Series {
			for j, column := range series.Values {
				zeroIfMissing := func(x float64) float64 { return map[bool]float64{false: x}[math.IsNaN(x)] }
				modeltest.AssertAllNear(t, operation+"'s "+series.Name, modeltest.Map(got.Series[i].Values[j][large.RowCount()-len(column):], zeroIfMissing), modeltest.Map(column, zeroIfMissing), 1e-3)
			}
		}
		for i, total := range want.Totals {
			wantTotal := map[bool]float64{false: copyCount * total.Value, true: math.Pow(total.Value, copyCount)}[total.Name == "posterior_probability"]
			modeltest.AssertNear(t, operation+"'s "+total.Name, got.Totals[i].Value, wantTotal, 1e-9*math.Abs(wantTotal))
			modeltest.AssertAllNear(t, operation+"'s sequences", got.Totals[i].BySequence, slices.Repeat(total.BySequence, copyCount), 1e-3)
		}
	}
}

func ExampleNew() {
	// The joint Gaussian of (xₜ, xₜ₋₁) for the AR(1) process xₜ = 0.8·xₜ₋₁ + noise.
	joint := catalogtest.MustDecode(`{"kind": "gaussian", "mean": [0, 0], "covariance": [[1, 0.8], [0.8, 1]]}`).Model
	model := modeltest.Must(lagged.New(joint, 1)).(models.Forecaster)
	forecast := modeltest.Must(model.Forecast(context.Background(), newColumnData(10), models.InferenceOptions{Horizon: 2}))
	fmt.Printf("%.1f\n", forecast.Mean[0])
	// Output: [8.0 6.4]
}
