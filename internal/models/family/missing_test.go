package family_test

import (
	"encoding/json/v2"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

var missingValue = math.NaN()

func mustMarshal[Value any](value Value) []byte { return modeltest.Must(json.Marshal(value)) }

// newRandomNormal returns a Gaussian whose columns have very different scales, and the rows of its covariance.
func newRandomNormal(columnCount int, diagonal bool, random *rand.Rand) (*distmv.Normal, [][]float64) {
	factor, mean := mat.NewDense(columnCount, columnCount+2, nil), make([]float64, columnCount)
	for i := range columnCount {
		scale := math.Pow(10, float64(i%5-2))
		mean[i] = scale * random.NormFloat64()
		for j := range columnCount + 2 {
			if !diagonal || i == j {
				factor.Set(i, j, scale*(0.3+random.NormFloat64()))
			}
		}
	}
	var covariance mat.SymDense
	covariance.SymOuterK(1, factor)
	rows := make([][]float64, columnCount)
	for i := range rows {
		rows[i] = mat.Row(nil, i, &covariance)
	}
	normal, _ := distmv.NewNormal(mean, &covariance, random)
	return normal, rows
}

func partitionColumns(row []float64) (observed, unknown []int) {
	for j, x := range row {
		if math.IsNaN(x) {
			unknown = append(unknown, j)
		} else {
			observed = append(observed, j)
		}
	}
	return observed, unknown
}

func getRow(columns [][]float64, i int) []float64 {
	return slices.Concat(numeric.GatherRows(columns, []int{i})...)
}

func TestMixtureWithMissingValuesMatchesGonum(t *testing.T) {
	for _, c := range []struct {
		columnCount int
		diagonal    bool
	}{{2, false}, {3, true}, {7, false}, {13, false}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			random, weights := numeric.NewRandom(1, uint64(c.columnCount)), []float64{0.3, 0.7}
			a, aRows := newRandomNormal(c.columnCount, c.diagonal, random)
			b, bRows := newRandomNormal(c.columnCount, c.diagonal, random)
			covariances := fmt.Sprintf(`"covariances": [%s, %s]`, mustMarshal(aRows), mustMarshal(bRows))
			if c.diagonal {
				diagonal := func(rows [][]float64) []byte { return mustMarshal([]float64{rows[0][0], rows[1][1], rows[2][2]}) }
				covariances = fmt.Sprintf(`"covariance_type": "diag", "covariances": [%s, %s]`, diagonal(aRows), diagonal(bRows))
			}
			model := catalogtest.MustDecode(fmt.Sprintf(`{"kind": "gmm", "weights": [0.3, 0.7], "means": [%s, %s], %s}`, mustMarshal(a.Mean(nil)), mustMarshal(b.Mean(nil)), covariances))
			var rows [][]float64
			for range 150 {
				rows = append(rows, a.Rand(nil), b.Rand(nil))
			}
			data := catalogtest.WithMissingValues(catalogtest.NewData(rows...), 0.3, random)
			for j, column := range data.Values { // row 0 has only trailing missing values, and row 1 is empty
				column[0], column[1] = rows[0][j], missingValue
				if j > 0 {
					column[0] = missingValue
				}
			}
			scored := modeltest.Must(model.Model.(models.Scorer).Score(t.Context(), data, models.InferenceOptions{CorrectScores: true}))
			imputed := catalogtest.Call(t, "impute", model, "", data)
			for i := range rows {
				row := getRow(data.Values, i)
				observed, unknown := partitionColumns(row)
				if observed == nil {
					if scored.LogDensities[i] != 0 || !math.IsNaN(scored.Corrections[i]) {
						t.Fatalf("an empty row scores %v, with a correction of %v", scored.LogDensities[i], scored.Corrections[i])
					}
					continue
				}
				logDensities := numeric.Logs(weights)
				for k, normal := range []*distmv.Normal{a, b} {
					marginal, _ := normal.MarginalNormal(observed, nil)
					logDensities[k] += marginal.LogProb(numeric.Gather(row, observed))
				}
				total := floats.LogSumExp(logDensities)
				modeltest.AssertNear(t, "log density", scored.LogDensities[i], total, 1e-8)
				mean, square, correction := make([]float64, len(unknown)), make([]float64, len(unknown)), 0.0
				for k, normal := range []*distmv.Normal{a, b} {
					if unknown != nil {
						conditional, _ := normal.ConditionNormal(observed, numeric.Gather(row, observed), nil)
						responsibility, covariance := math.Exp(logDensities[k]-total), mat.SymDense{}
						conditional.CovarianceMatrix(&covariance)
						for u, m := range conditional.Mean(nil) {
							mean[u], square[u] = mean[u]+responsibility*m, square[u]+responsibility*(m*m+covariance.At(u, u))
						}
						correction -= responsibility * conditional.Entropy()
					}
				}
				modeltest.AssertNear(t, "correction", scored.Corrections[i], correction, 1e-7)
				for u, j := range unknown {
					sd := math.Sqrt(square[u] - mean[u]*mean[u])
					modeltest.AssertNear(t, "mean", modeltest.FindSeries(imputed.Series, "data")[j][i], mean[u], 1e-7*sd)
					modeltest.AssertNear(t, "sd", modeltest.FindSeries(imputed.Series, "sd")[j][i], sd, 1e-6*sd)
				}
				modeltest.AssertAllNear(t, "observed values", numeric.Gather(getRow(modeltest.FindSeries(imputed.Series, "data"), i), observed), numeric.Gather(row, observed), 0)
			}
		})
	}
}

// If only y has missing values, the estimate has a closed form (Anderson, 1957): the moments of x, and the regression on
// the complete rows.
func TestGaussianFitWithMissingValuesMatchesClosedForm(t *testing.T) {
	random := numeric.NewRandom(2, 0)
	var x, y, completeX, completeY []float64
	for i := range 700 {
		x = append(x, 50+3*random.NormFloat64())
		y = append(y, 2*x[i]+random.NormFloat64())
		if x[i] > 51 {
			y[i] = missingValue
		} else {
			completeX, completeY = append(completeX, x[i]), append(completeY, y[i])
		}
	}
	model, report := catalogtest.Fit(t, "gaussian", "", &dataset.Data{Values: [][]float64{append(x, missingValue), append(y, missingValue)}})
	intercept, slope := stat.LinearRegression(completeX, completeY, nil, false)
	mean, variance := stat.PopMeanVariance(x, nil)
	noise := stat.PopVariance(completeY, nil) - slope*slope*stat.PopVariance(completeX, nil)
	fitted := getGaussian(model)
	modeltest.AssertAllNear(t, "mean", fitted.Mean, []float64{mean, intercept + slope*mean}, 1e-5)
	modeltest.AssertAllNear(t, "covariance", fitted.Values, []float64{variance, slope * variance, slope * variance, noise + slope*slope*variance}, 1e-4)
	modeltest.AssertNear(t, "bic", *report.BIC, -2**report.LogLikelihood+5*math.Log(700), 1e-9)
}

func getGaussian(model *catalog.Document) gaussian.Distribution {
	return model.Model.(family.Components).Select([]int{0}).(*gaussian.Components).Distributions[0]
}

func TestMixtureFitRecoversMeansWithMissingValues(t *testing.T) {
	trueModel := catalogtest.MustDecode(`{"kind": "gmm", "covariance_type": "spherical", "weights": [0.5, 0.3, 0.2],
		"means": [[1000, 0, 0, 5], [1006, 6, 0, 5], [1012, 0, 6, -3]], "covariances": [1, 1, 1]}`)
	for _, c := range []struct {
		kind, options string
		rowCount      int
	}{{"gmm", "", 900}, {"gmm", `"covariance_type": "diag"`, 900}, {"gmm", `"components": 3`, 9000}, {"bayesian-gmm", `"components": 8`, 900}} {
		t.Run(c.kind+" "+c.options, func(t *testing.T) {
			sampled := catalogtest.Call(t, "sample", trueModel, fmt.Sprintf(`"count": %d`, c.rowCount), nil)
			data := catalogtest.WithMissingValues(&dataset.Data{Values: modeltest.FindSeries(sampled.Series, "data")}, 0.25, numeric.NewRandom(3, 0))
			model, report := catalogtest.Fit(t, c.kind, c.options, data)
			var fitted struct {
				Means [][]float64 `json:"means"`
			}
			if err := json.Unmarshal(modeltest.Must(model.MarshalJSON()), &fitted); err != nil {
				t.Fatal(err)
			}
			modeltest.AssertAllNear(t, c.kind+c.options, slices.Concat(fitted.Means...), []float64{1000, 0, 0, 5, 1006, 6, 0, 5, 1012, 0, 6, -3}, 0.3)
			modeltest.AssertNear(t, "log-likelihood", *report.LogLikelihood, catalogtest.Call(t, "score", model, "", data).Totals[0].Value, 1e-6)
		})
	}
}

func TestBayesianMixtureMarginalMatchesNumericalIntegral(t *testing.T) {
	for _, covariances := range []string{
		`"covariances": [[[1, 0.6], [0.6, 2]], [[0.5, -0.2], [-0.2, 1]]]`,
		`"covariance_type": "diag", "covariances": [[1, 2], [0.5, 1]]`, `"covariance_type": "spherical", "covariances": [1, 2]`,
	} {
		t.Run(covariances, func(t *testing.T) {
			model := catalogtest.MustDecode(`{"kind": "bayesian-gmm", "weights": [0.4, 0.6], "means": [[0, 0], [2, 3]],
			"mean_precision": [3, 5], "degrees_of_freedom": [7, 9], ` + covariances + `}`)
			const step = 0.02
			ys := floats.Span(make([]float64, 20_001), -200, 200)
			line := &dataset.Data{Values: [][]float64{slices.Repeat([]float64{1.3}, len(ys)), ys}}
			densities := modeltest.Map(catalogtest.Call(t, "score", model, "", line).FindColumn("log_density"), math.Exp)
			row := catalogtest.NewData([]float64{1.3, missingValue})
			modeltest.AssertNear(t, "marginal", catalogtest.Call(t, "score", model, "", row).Totals[0].Value, math.Log(step*floats.Sum(densities)), 1e-8)
			mean, sd := stat.PopMeanStdDev(ys, densities)
			imputed := catalogtest.Call(t, "impute", model, "", row)
			modeltest.AssertAllNear(t, "moments", []float64{modeltest.FindSeries(imputed.Series, "data")[1][0], modeltest.FindSeries(imputed.Series, "sd")[1][0]}, []float64{mean, sd}, 1e-5)
		})
	}
}

func TestCountHMMHandlesMissingValues(t *testing.T) {
	for kind, c := range map[string]struct {
		emissions string
		first     []float64 // each state's probability of a 1 in the first column
		second    []float64 // and its mean in the second
	}{
		"poisson":   {`{"kind": "poisson", "rates": [1, 9]}, {"kind": "poisson", "rates": [6, 2]}`, []float64{distuv.Poisson{Lambda: 1}.Prob(1), distuv.Poisson{Lambda: 6}.Prob(1)}, []float64{9, 2}},
		"bernoulli": {`{"kind": "bernoulli", "p": [0.1, 0.9]}, {"kind": "bernoulli", "p": [0.8, 0.2]}`, []float64{0.1, 0.8}, []float64{0.9, 0.2}},
	} {
		t.Run(kind, func(t *testing.T) {
			trueModel := catalogtest.MustDecode(`{"kind": "hmm", "initial": [0.5, 0.5], "transition": [[0.95, 0.05], [0.05, 0.95]], "emissions": [` + c.emissions + `]}`)
			row := catalogtest.NewData([]float64{1, missingValue})
			modeltest.AssertNear(t, kind, catalogtest.Call(t, "score", trueModel, "", row).Totals[0].Value, math.Log(floats.Sum(c.first)/2), 1e-12)
			modeltest.AssertNear(t, kind, modeltest.FindSeries(catalogtest.Call(t, "impute", trueModel, "", row).Series, "data")[1][0], stat.Mean(c.second, c.first), 1e-12)

			data := catalogtest.WithMissingValues(&dataset.Data{Values: modeltest.FindSeries(catalogtest.Call(t, "sample", trueModel, `"count": 4000`, nil).Series, "data")}, 0.3, numeric.NewRandom(4, 0))
			_, report := catalogtest.Fit(t, "hmm", fmt.Sprintf(`"states": 2, "emission": %q`, kind), data)
			modeltest.AssertNear(t, kind+" log-likelihood gain over the true model", *report.LogLikelihood-catalogtest.Call(t, "score", trueModel, "", data).Totals[0].Value, 6, 7)
		})
	}
}

func TestCategoricalHMMHandlesMissingValues(t *testing.T) {
	trueModel := catalogtest.MustDecode(`{"kind": "hmm", "initial": [0.5, 0.5], "transition": [[0.95, 0.05], [0.05, 0.95]], "emissions": [
		{"kind": "categorical", "symbols": ["a", "b"], "probabilities": [0.9, 0.1]},
		{"kind": "categorical", "symbols": ["a", "b"], "probabilities": [0.2, 0.8]}]}`)
	complete := &dataset.Data{Values: modeltest.FindSeries(catalogtest.Call(t, "sample", trueModel, `"count": 3000`, nil).Series, "data"), Symbols: []string{"a", "b"}}
	data := catalogtest.WithMissingValues(complete, 0.3, numeric.NewRandom(5, 0))
	_, report := catalogtest.Fit(t, "hmm", `"states": 2`, data)
	modeltest.AssertNear(t, "log-likelihood gain over the true model", *report.LogLikelihood-catalogtest.Call(t, "score", trueModel, "", data).Totals[0].Value, 5, 6)

	filled := catalogtest.Call(t, "impute", trueModel, "", &dataset.Data{Values: [][]float64{{missingValue, 0, 0, 0}}, Symbols: []string{"b"}}).Series[0]
	if got := filled.Symbols[int(filled.Values[0][0])]; got != "b" {
		t.Errorf("the symbol before a run of b is imputed as %q", got)
	}
}

func TestFitRejectsEntirelyMissingColumn(t *testing.T) {
	for _, kind := range []string{"gaussian", "gmm", "bayesian-gmm", "hmm"} {
		t.Run(kind, func(t *testing.T) {
			for _, data := range []*dataset.Data{catalogtest.NewData([]float64{1, missingValue}, []float64{2, missingValue}), catalogtest.NewData([]float64{missingValue}, []float64{missingValue})} {
				_, _, err := catalogtest.TryFit(t, kind, "", nil, data)
				modeltest.AssertErrorAt(t, err, "")
			}
		})
	}
}

func TestImputeRejectsOverflow(t *testing.T) {
	model := catalogtest.MustDecode(`{"kind": "gaussian", "mean": [0, 0, 0], "covariance": [[0.01, 0.005, 0.005], [0.005, 0.01, 0.005], [0.005, 0.005, 0.01]]}`)
	_, err := catalogtest.TryCall(t, "impute", model, "", catalogtest.NewData([]float64{1e308, -1e308, missingValue}))
	modeltest.AssertErrorAt(t, err, "")
}
