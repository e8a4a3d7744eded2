package mixture

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"latentd/internal/dataset"
	"latentd/internal/linalg"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

var newTestTrainer = WithDecoder(DefaultOptions(), NewTrainer)

// sampleClusters returns rows from count overlapping clusters with correlated columns.
func sampleClusters(random *rand.Rand, rowCount, dim, count int) *dataset.Data {
	columns := numeric.NewColumns(dim, rowCount)
	centers := make([]float64, count*dim)
	for i := range centers {
		centers[i] = 3 * random.NormFloat64()
	}
	for i := range rowCount {
		k, common := random.IntN(count), random.NormFloat64()
		for j := range dim {
			columns[j][i] = centers[k*dim+j] + random.NormFloat64() + float64(k-j%3)*common/2
		}
	}
	return &dataset.Data{Values: columns}
}

func fitGMM(t testing.TB, data *dataset.Data, init models.Model, options string, args ...any) (*GMM, *models.Report) {
	t.Helper()
	model, report := Fit(t.Context(), t, newTestTrainer, init, data, options, args...)
	return model.(*GMM), report
}

func forEachCovarianceType(t *testing.T, test func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand)) {
	for i, covarianceType := range family.CovarianceTypes {
		t.Run(string(covarianceType), func(t *testing.T) { test(t, covarianceType, numeric.NewRandom(7, uint64(i))) })
	}
}

func toMatrix(data *dataset.Data) *mat.Dense {
	return mat.DenseCopyOf(mat.NewDense(data.ColumnCount(), data.RowCount(), slices.Concat(data.Values...)).T())
}

// computeReferenceLogJoint returns log πₖN(x; μₖ, Σₖ) by gonum, one slice for each component.
func computeReferenceLogJoint(model *GMM, data *dataset.Data) [][]float64 {
	logJoint, rows := numeric.NewColumns(len(model.Weights), data.RowCount()), toMatrix(data)
	for k, distribution := range model.Gaussians.Distributions {
		normal, _ := distmv.NewNormal(distribution.Mean, mat.NewSymDense(distribution.Dim, distribution.Matrix()), nil)
		for i := range logJoint[k] {
			logJoint[k][i] = math.Log(model.Weights[k]) + normal.LogProb(rows.RawRowView(i))
		}
	}
	return logJoint
}

// normalizeLogJoint converts logJoint to responsibilities in place, and returns each row's log density.
func normalizeLogJoint(logJoint [][]float64) []float64 {
	logDensity := make([]float64, len(logJoint[0]))
	for i := range logDensity {
		total := 0.0
		for k := range logJoint {
			total += math.Exp(logJoint[k][i])
		}
		logDensity[i] = math.Log(total)
		for k := range logJoint {
			logJoint[k][i] = math.Exp(logJoint[k][i]) / total
		}
	}
	return logDensity
}

func TestEMStepMatchesReferenceUpdate(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		for _, dim := range []int{1, 3, 5, 11} {
			data := sampleClusters(random, 701, dim, 3)
			before, _ := fitGMM(t, data, nil, `{"components": 3, "covariance_type": %q, "max_iterations": 0}`, covarianceType)
			after, _ := fitGMM(t, data, before, `{"max_iterations": 1, "accelerate": false}`)
			responsibilities := computeReferenceLogJoint(before, data)
			normalizeLogJoint(responsibilities)
			pooled := make([]float64, dim*dim)
			for k, weights := range responsibilities {
				effectiveCount := stat.Mean(weights, nil) * float64(len(weights))
				AssertNear(t, "weight", after.Weights[k], effectiveCount/701, 1e-12)
				want, trace := make([]float64, dim*dim), 0.0
				for i, a := range data.Values {
					AssertNear(t, "mean", after.Gaussians.Distributions[k].Mean[i], stat.Mean(a, weights), 1e-11)
					for j, b := range data.Values {
						if i == j || !covarianceType.IsDiagonal() {
							want[i*dim+j] = stat.Covariance(a, b, weights) * (effectiveCount - 1) / effectiveCount
							pooled[i*dim+j] += want[i*dim+j] * effectiveCount / 701
						}
					}
					trace += want[i*dim+i]
				}
				for i := 0; i < dim && covarianceType == family.Spherical; i++ {
					want[i*dim+i] = trace / float64(dim)
				}
				if covarianceType != family.Tied {
					AssertAllNear(t, "covariance", after.Gaussians.Distributions[k].Matrix(), want, 1e-10)
				}
			}
			if covarianceType == family.Tied {
				AssertAllNear(t, "covariance", after.Gaussians.Distributions[2].Matrix(), pooled, 1e-10)
			}
		}
	})
}

// The optimizer rejects a step that lowers the objective, so this test calls the E-step and M-step directly.
func TestObjectiveIsMonotonic(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		for trial := range 48 {
			data := sampleClusters(random, 12+random.IntN(200), 1+random.IntN(6), 3)
			for i := range data.RowCount() {
				if trial%3 == 1 { // rounded and collinear columns activate the variance floor
					data.Values[0][i] = math.Round(data.Values[0][i] / 3)
					data.Values[data.ColumnCount()-1][i] = 2 * data.Values[0][i]
				}
				data.Weights = append(data.Weights, 0.1+random.Float64())
			}
			prior := []*gaussian.PriorOptions{nil, {MeanPrecision: 3}, {}, {}}[trial%4]
			problem := Must((&baseTrainer{covarianceTypes: []family.CovarianceType{covarianceType}, VarianceFloor: 1e-6, prior: prior}).newProblems(t.Context(), data, 5))[0]
			problem.method = maximumLikelihood{estimator: problem.estimator, isMAP: problem.gaussianEstimator().Prior != nil, concentration: 1 + 1.5*float64(trial%2)}
			if trial%4 >= 2 {
				problem.gaussianEstimator().Variational = true
				problem.method = cavi{prior: problem.gaussianEstimator().Prior, weightPrior: weightPriors[trial/4%3], concentration: 3 * random.Float64()}
			}
			model, last := Must(problem.MStep(t.Context(), Must(problem.Initialize(t.Context(), 5, random)))), math.Inf(-1)
			for range 60 {
				current := Must(problem.EStep(t.Context(), model))
				if current.Objective < last-1e-9*(1+math.Abs(last)) {
					t.Fatalf("trial %d: the objective decreased from %v to %v", trial, last, current.Objective)
				}
				model, last = Must(problem.MStep(t.Context(), current.Statistics)), current.Objective
			}
		}
	})
}

func TestFitIsAffineEquivariant(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		for range 5 {
			data := sampleClusters(random, 400, 3, 3)
			data.Values[2] = Map(data.Values[2], math.Round)
			transformed, logJacobian, scale := &dataset.Data{}, 0.0, 0.0
			for j, column := range data.Values {
				if j == 0 || covarianceType != family.Spherical {
					scale = math.Pow(10, 24*random.Float64()-12)
				}
				offset := scale * 1e5 * random.NormFloat64()
				transformed.Values = append(transformed.Values, Map(column, func(x float64) float64 { return scale*x + offset }))
				logJacobian += 400 * math.Log(scale)
			}
			const options = `{"components": 3, "covariance_type": %q, "tolerance": 1e-11}`
			model, report := fitGMM(t, data, nil, options, covarianceType)
			transformedModel, transformedReport := fitGMM(t, transformed, nil, options, covarianceType)
			AssertNear(t, "log-likelihood", *transformedReport.LogLikelihood+logJacobian, *report.LogLikelihood, 1e-5)
			AssertAllNear(t, "weights", transformedModel.Weights, model.Weights, 1e-4)
		}
	})
}

func TestRowWeightsMatchRepeatedRows(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		for _, rowCount := range []int{60, 900} {
			data, copies := sampleClusters(random, rowCount, 2, 2), &dataset.Data{Values: make([][]float64, 2)}
			for i := range rowCount {
				count := random.IntN(4)
				data.Weights = append(data.Weights, float64(count))
				for j := range copies.Values {
					copies.Values[j] = append(copies.Values[j], slices.Repeat(data.Values[j][i:i+1], count)...)
				}
			}
			const options = `{"components": 2, "covariance_type": %q, "variance_floor": 0.2, "tolerance": 1e-12}`
			model, report := fitGMM(t, data, nil, options, covarianceType)
			wantModel, want := fitGMM(t, copies, nil, options, covarianceType)
			AssertNear(t, "BIC", *report.BIC, *want.BIC, 1e-6)
			AssertAllNear(t, "covariance", model.Gaussians.Distributions[0].Values, wantModel.Gaussians.Distributions[0].Values, 1e-4)
		}
	})
}

func TestFitIsIndependentOfThreadCount(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		data := sampleClusters(random, 20_011, 7, 4)
		var results []string
		for _, threads := range []int{1, 2, 7} {
			model, report := Fit(parallel.WithThreads(t.Context(), threads), t, newTestTrainer, nil, data,
				`{"components": 4, "covariance_type": %q, "restarts": 2, "max_iterations": 12}`, covarianceType)
			results = append(results, fmt.Sprint(string(Must(model.MarshalJSON())), report.Trace))
		}
		if len(slices.Compact(results)) != 1 {
			t.Error("the results differ")
		}
	})
}

// At the mode, no small change of a parameter raises the log posterior.
func TestMAPConvergesToPosteriorMode(t *testing.T) {
	forEachCovarianceType(t, func(t *testing.T, covarianceType family.CovarianceType, random *rand.Rand) {
		data := sampleClusters(random, 40, 2, 2)
		const options = `{"components": 2, "covariance_type": %q, "tolerance": 1e-14, "prior": {"concentration": 4,
			"mean": [1, -1], "mean_precision": 2, "degrees_of_freedom": 5, "covariance": [[3, 1], [1, 2]]}}`
		model, report := fitGMM(t, data, nil, options, covarianceType)
		problem := Must(newTestTrainer(Fields(t, options, covarianceType), nil).(*trainer).newEMProblems(t.Context(), data))[0]
		maxObjective := report.Trace[report.Iterations]
		for _, change := range []float64{-1e-3, 1e-3} {
			for parameterGroup := range 3 {
				weights, distributions := slices.Clone(model.Weights), slices.Clone(model.Gaussians.Distributions)
				for k, distribution := range distributions {
					switch parameterGroup {
					case 0:
						weights[k] += change * float64(1-2*k)
					case 1:
						distributions[k].Mean = Map(distribution.Mean, func(x float64) float64 { return x + change })
					case 2:
						distributions[k].Covariance = linalg.NewCovariance(Map(distribution.Values, func(x float64) float64 { return x * (1 + change) }), 2, distribution.Diagonal)
					}
				}
				if value := Must(problem.EStep(t.Context(), estimate{Mixture: NewGMM(weights, covarianceType, distributions).Mixture})).Objective; value >= maxObjective {
					t.Errorf("parameter group %d changed by %v: %v is above %v", parameterGroup, change, value, maxObjective)
				}
			}
		}
	})
}

const twoComponentDocument = `{"weights": [0.5, 0.5], "means": [[2], [%v]], "covariances": [[[1]], [[1]]]}`

var sevenPoints = &dataset.Data{Values: [][]float64{{1, 2, 3, 4, 8, 9, 10}}}

func TestFitKeepsFixedParameters(t *testing.T) {
	init := DecodeGMM(Fields(t, twoComponentDocument, 7)).(*GMM)
	model, report := fitGMM(t, sevenPoints, init, `{"fixed": ["means", "weights"], "tolerance": 1e-14}`)
	AssertAllNear(t, "weights", model.Weights, init.Weights, 0)
	AssertAllNear(t, "mean", model.Gaussians.Distributions[1].Mean, []float64{7}, 0)
	responsibilities := computeReferenceLogJoint(model, sevenPoints)
	normalizeLogJoint(responsibilities)
	AssertNear(t, "variance about the fixed mean", model.Gaussians.Distributions[1].Values[0],
		stat.MomentAbout(2, sevenPoints.Values[0], 7, responsibilities[1]), 1e-5)
	AssertNear(t, "AIC", *report.AIC, -2**report.LogLikelihood+2*2, 1e-12)

	model, _ = fitGMM(t, sevenPoints, init, `{"fixed": ["covariances"]}`)
	AssertAllNear(t, "variance", model.Gaussians.Distributions[0].Values, []float64{1}, 0)
	AssertAllNear(t, "mean", model.Gaussians.Distributions[1].Mean, []float64{9}, 1e-3)
}

func TestFitDropsEmptyComponent(t *testing.T) {
	model, report := fitGMM(t, sevenPoints, DecodeGMM(Fields(t, twoComponentDocument, 1e4)), `{}`)
	if len(model.Weights) != 1 || !strings.Contains(strings.Join(report.Notes, ""), "dropped") {
		t.Errorf("weights %v, notes %q", model.Weights, report.Notes)
	}
}

func TestFitConvergesFromDistantInit(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{{1.7e9 + 0.13, 1.7e9 - 0.291, 1.7e9 + 0.5773, 1.7e9 - 1.0101}}}
	model, _ := fitGMM(t, data, DecodeGMM(Fields(t, `{"weights": [1], "means": [[0]], "covariances": [[[1]]]}`)), `{}`)
	AssertNear(t, "variance", model.Gaussians.Distributions[0].Values[0], stat.PopVariance(data.Values[0], nil), 1e-6)
}

func TestOutlierDoesNotAffectOtherComponents(t *testing.T) {
	for _, outlier := range []float64{1e6, 9.9e37} {
		data := sampleClusters(numeric.NewRandom(1, 1), 300, 3, 1)
		clean, _ := fitGMM(t, data, nil, `{"components": 1}`)
		for j := range data.Values {
			data.Values[j] = append(data.Values[j], outlier)
		}
		fitGMM(t, data, nil, `{"components": 1}`)
		model, _ := fitGMM(t, data, nil, `{"components": 2}`)
		AssertAllNear(t, "covariance", model.Gaussians.Distributions[0].Values, clean.Gaussians.Distributions[0].Values, 1e-9)
	}
}

func TestFitStopsOnCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := newTestTrainer(Fields(t, `{"components": 3, "tolerance": 0, "max_iterations": 1000000}`), nil)
	if _, _, err := p.Fit(ctx, sampleClusters(numeric.NewRandom(1, 1), 5000, 2, 3), func(models.Progress) { cancel() }); err == nil {
		t.Error("Fit returned no error after cancellation")
	}
}

func BenchmarkIteration(b *testing.B) {
	for _, s := range []struct {
		rows, dim, count int
		covarianceType   family.CovarianceType
	}{
		{20_000, 2, 2, family.Full}, {200_000, 16, 16, family.Full}, {20_000, 64, 2, family.Full}, {20_000, 64, 32, family.Full},
		{200_000, 16, 16, family.Diag}, {70_001, 29, 11, family.Diag}, {100_000, 64, 2, family.Diag}, {50_000, 64, 64, family.Diag},
	} {
		b.Run(fmt.Sprint(s), func(b *testing.B) {
			data, random := &dataset.Data{Values: numeric.NewColumns(s.dim, s.rows)}, numeric.NewRandom(1, 1)
			for j, column := range data.Values { // one cluster, so that no responsibility is 0
				data.Values[j] = Map(column, func(float64) float64 { return random.NormFloat64() })
			}
			problem := Must(newTestTrainer(Fields(b, `{"covariance_type": %q}`, s.covarianceType), nil).(*trainer).newEMProblems(b.Context(), data))[0]
			model := Must(problem.MStep(b.Context(), Must(problem.Initialize(b.Context(), s.count, random))))
			for b.Loop() {
				Must(problem.MStep(b.Context(), Must(problem.EStep(b.Context(), model)).Statistics))
			}
		})
	}
}
