package mixture

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

var newTestBayesianTrainer = WithDecoder(DefaultBayesianOptions(), NewBayesianTrainer)

func fitBayesian(t testing.TB, data *dataset.Data, init models.Model, options string, args ...any) (*Bayesian, *models.Report) {
	t.Helper()
	model, report := Fit(t.Context(), t, newTestBayesianTrainer, init, data, options, args...)
	set := Fields(t, "%s", Must(model.MarshalJSON()))
	decoded := DecodeBayesian(set)
	if set.String("kind", "") != "bayesian-gmm" || set.Done() != nil {
		t.Fatal(set.Done())
	}
	return decoded.(*Bayesian), report
}

const knownPrior = `"mean": [1, -1], "mean_precision": 0.3, "degrees_of_freedom": 2.5, "covariance": 1.7`

// computeLogEvidence is log p(rows) under knownPrior and one Gaussian, as the product of each row's prediction from those before.
func computeLogEvidence(covarianceType family.CovarianceType, rows [][]float64) (sum float64) {
	mean, beta, nu := []float64{1, -1}, 0.3, 2.5
	psi := mat.NewSymDense(2, []float64{1.7, 0, 0, 1.7})
	for _, x := range rows {
		var scale mat.SymDense
		degreesOfFreedom, inflation := nu-1, (beta+1)/beta
		scale.ScaleSym(inflation/degreesOfFreedom, psi)
		if covarianceType == family.Spherical {
			degreesOfFreedom = 2 * nu
			variance := inflation * psi.Trace() / degreesOfFreedom
			scale = *mat.NewSymDense(2, []float64{variance, 0, 0, variance})
		}
		if joint, _ := distmv.NewStudentsT(mean, &scale, degreesOfFreedom, nil); covarianceType != family.Diag {
			sum += joint.LogProb(x)
		}
		for j := 0; j < 2 && covarianceType == family.Diag; j++ {
			sum += distuv.StudentsT{Mu: mean[j], Sigma: math.Sqrt(inflation * psi.At(j, j) / nu), Nu: nu}.LogProb(x[j])
		}
		deviation := floats.SubTo(make([]float64, 2), x, mean)
		psi.SymRankOne(psi, 1/inflation, mat.NewVecDense(2, deviation))
		floats.AddScaled(mean, 1/(beta+1), deviation)
		beta, nu = beta+1, nu+1
	}
	return sum
}

func listRows(data *dataset.Data) (rows [][]float64) {
	for i := range data.RowCount() {
		rows = append(rows, mat.Row(nil, i, toMatrix(data)))
	}
	return rows
}

func TestSingleComponentMatchesExactEvidenceAndPredictive(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		data, next := sampleClusters(random, 15, 2, 2), []float64{4, -7}
		for _, prior := range weightPriors {
			model, report := fitBayesian(t, data, nil, `{"components": 1, "covariance_type": %q, "weight_prior": %q, "prior": {%s}}`, covarianceType, prior, knownPrior)
			want := computeLogEvidence(covarianceType, listRows(data))
			AssertNear(t, "the ELBO", report.Trace[report.Iterations], want, 1e-9)
			score := Must(model.Score(t.Context(), &dataset.Data{Values: [][]float64{next[:1], next[1:]}}, models.InferenceOptions{}))
			AssertNear(t, "the prediction", score.LogLikelihood(), computeLogEvidence(covarianceType, append(listRows(data), next))-want, 1e-9)
		}
	})
}

// If every responsibility is 0 or 1, the ELBO equals the joint evidence of the rows and their assignments.
func TestELBOMatchesJointEvidenceOfSeparatedClusters(t *testing.T) {
	const alpha = 0.4
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		if covarianceType == family.Tied {
			return // its groups share a covariance, so their evidences do not multiply
		}
		data := sampleClusters(random, 100, 2, 1)
		floats.AddConst(200, data.Values[0][:30])
		rows := listRows(data)
		for prior, labels := range map[WeightPrior]float64{
			dirichlet:        mathext.Lbeta(alpha+30, alpha+70) - mathext.Lbeta(alpha, alpha),
			dirichletProcess: mathext.Lbeta(1+70, alpha+30) - mathext.Lbeta(1, alpha),
		} {
			_, report := fitBayesian(t, data, nil, `{"components": 2, "covariance_type": %q, "weight_prior": %q, "prior": {"concentration": %v, %s}}`,
				covarianceType, prior, alpha, knownPrior)
			AssertNear(t, string(prior), report.Trace[report.Iterations], labels+computeLogEvidence(covarianceType, rows[:30])+computeLogEvidence(covarianceType, rows[30:]), 1e-6)
		}
	})
}

func TestPredictiveDensityMatchesSamples(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		model, _ := fitBayesian(t, sampleClusters(random, 14, 2, 2), nil, `{"components": 2, "prune": false, "covariance_type": %q}`, covarianceType)
		// The midpoint rule after x = 4·tan(u), which maps the tails to a finite interval. The middle half of u is the box |x| < 4.
		const n = 400
		grid, areas := numeric.NewColumns(2, n*n), slices.Repeat([]float64{1}, n*n)
		for i := range areas {
			for j, step := range []int{i / n, i % n} {
				tan := math.Tan(math.Pi * ((float64(step)+0.5)/n - 0.5))
				grid[j][i], areas[i] = 4*tan, areas[i]*4*(1+tan*tan)*math.Pi/n
			}
		}
		inBox := func(x [][]float64, i int) bool { return max(math.Abs(x[0][i]), math.Abs(x[1][i])) < 4 }
		var total, box, sampleFractionInBox float64
		for i, logDensity := range Must(model.Score(t.Context(), &dataset.Data{Values: grid}, models.InferenceOptions{})).LogDensities {
			total += areas[i] * math.Exp(logDensity)
			if inBox(grid, i) {
				box += areas[i] * math.Exp(logDensity)
			}
		}
		sample := Must(model.Sample(t.Context(), models.InferenceOptions{Count: 100_000})).Values
		for i := range sample[0] {
			if inBox(sample, i) {
				sampleFractionInBox += 1e-5
			}
		}
		AssertNear(t, "the integral", total, 1, 1e-4)
		AssertNear(t, "the fraction of samples in the box", sampleFractionInBox, box, 0.006)
	})
}

func TestCAVIPrunesRedundantComponents(t *testing.T) {
	for count := 1; count <= 8; count++ {
		for i, options := range []string{
			``, `"weight_prior": "dirichlet-process"`, `"weight_prior": "none"`, `"weight_prior": "none", "components": "grow"`,
		} {
			random := numeric.NewRandom(uint64(count), uint64(i))
			data, _ := sampleSeparatedClusters(random, 120*count, 1+random.IntN(5), count)
			if model, _ := fitBayesian(t, data, nil, `{%s}`, options); len(model.Expected.Weights) != count {
				t.Errorf("{%s} on %d columns: %d components, want %d", options, data.ColumnCount(), len(model.Expected.Weights), count)
			}
		}
	}
}

func TestCAVIRecoversVarianceOfSeparatedClusters(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		data := &dataset.Data{Values: numeric.NewColumns(2, 800)}
		for i := range data.RowCount() {
			numeric.SetRow(data.Values, i, []float64{float64(i%4*10+i/4%2*500) + random.NormFloat64(), random.NormFloat64()})
		}
		for _, components := range []string{`20`, `"grow"`} {
			model, _ := fitBayesian(t, data, nil, `{"covariance_type": %q, "components": %s}`, covarianceType, components)
			AssertNear(t, "the components", float64(len(model.Expected.Weights)), 8, 0)
			for _, distribution := range model.Expected.Gaussians.Distributions {
				AssertNear(t, "a variance", distribution.Variance(0), 1, 0.5)
			}
		}
	})
}

func TestCAVIPrunesTiedComponentsOfOneCluster(t *testing.T) {
	for seed := range uint64(40) {
		data, _ := sampleSeparatedClusters(numeric.NewRandom(seed, 0), 100, 1, 1)
		if model, _ := fitBayesian(t, data, nil, `{"covariance_type": "tied", "weight_prior": "none"}`); len(model.Expected.Weights) > 1 {
			t.Errorf("seed %d: weights %v", seed, model.Expected.Weights)
		}
	}
}

func TestCAVIIsAffineEquivariant(t *testing.T) {
	data, _ := sampleSeparatedClusters(numeric.NewRandom(3, 0), 300, 2, 3)
	transformed := &dataset.Data{Values: [][]float64{Map(data.Values[0], func(x float64) float64 { return 1e6*x + 1e9 }), data.Values[1]}}
	_, report := fitBayesian(t, data, nil, `{}`)
	_, after := fitBayesian(t, transformed, nil, `{}`)
	AssertNear(t, "the ELBO", after.Trace[after.Iterations]+300*math.Log(1e6), report.Trace[report.Iterations], 1e-3)
}

func TestCAVIRejectsInvalidPrior(t *testing.T) {
	for options, pointer := range map[string]string{
		`"degrees_of_freedom": 0.5`: "/prior/degrees_of_freedom", `"concentration": 0`: "/prior/concentration",
		`"mean_precision": -1`: "/prior/mean_precision", `"covariance": [[1, 2], [2, 1]]`: "/prior/covariance", `"mean": [1]`: "/prior/mean",
		`"degrees_of_freedom": 1e25`: "/prior/degrees_of_freedom", `"mean_precision": 1e-300`: "/prior/mean_precision", `"mean": [1e300, 0]`: "/prior/mean",
	} {
		t.Run(options, func(t *testing.T) {
			set := Fields(t, `{"prior": {%s}}`, options)
			trainer := newTestBayesianTrainer(set, nil)
			err := set.Done()
			if err == nil {
				err = trainer.Check(sampleClusters(numeric.NewRandom(0, 0), 10, 2, 1))
			}
			AssertErrorAt(t, err, pointer)
		})
	}
}

func TestCAVIWarmStartPreservesELBO(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{{1, 1.2, 0.7, 1.1, 8, 8.3, 7.6, 8.1}, {2, math.NaN(), 2.2, 1.7, 5, 5.4, math.NaN(), 4.8}}}
	const options = `{"components": 2, "prune": false, "tolerance": 1e-12}`
	first, before := fitBayesian(t, data, nil, options)
	_, after := fitBayesian(t, data, first, options)
	AssertNear(t, "the ELBO", after.Trace[after.Iterations], before.Trace[before.Iterations], 1e-6)
}

func TestOutlierDoesNotInflateTiedCovariance(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{append(numeric.Logs(floats.Span(make([]float64, 200), 1, 5)), 1e12)}}
	model, _ := fitBayesian(t, data, nil, `{"covariance_type": "tied"}`)
	if variance := model.Expected.Gaussians.Distributions[0].Variance(0); variance > 1 {
		t.Errorf("the variance is %v", variance)
	}
}

func TestGrowRecoversCollinearTiedClusters(t *testing.T) {
	for seed := range uint64(12) {
		random, values, center := numeric.NewRandom(seed, 0), []float64{}, 0.0
		for range 8 {
			center += 12 * (1 + random.Float64())
			for range 40 + random.IntN(80) {
				values = append(values, center+random.NormFloat64())
			}
		}
		model, _ := fitBayesian(t, &dataset.Data{Values: [][]float64{values}}, nil, `{"covariance_type": "tied", "weight_prior": "none", "components": "grow"}`)
		AssertNear(t, "the components", float64(len(model.Expected.Weights)), 8, 0)
	}
}
