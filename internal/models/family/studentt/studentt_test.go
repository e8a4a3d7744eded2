package studentt

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// newDistributionPair returns the same distribution in this package and in gonum.
func newDistributionPair(t *testing.T, nu float64) (family.Components, *distmv.StudentsT) {
	distribution := Family{}.Decode(Fields(t, `{"mean": [1, -2, 30], "scale": [[2, 0.5, -1], [0.5, 1, 0.2], [-1, 0.2, 4]], "degrees_of_freedom": %v}`, nu))
	reference, _ := distmv.NewStudentsT([]float64{1, -2, 30}, mat.NewSymDense(3, []float64{2, 0.5, -1, 0.5, 1, 0.2, -1, 0.2, 4}), nu, numeric.NewRandom(1, 0))
	return distribution, reference
}

func TestLogDensitiesMatchGonum(t *testing.T) {
	for name, observed := range map[string][]int{"complete": {0, 1, 2}, "one missing": {0, 2}, "two missing": {1}} {
		t.Run(name, func(t *testing.T) {
			for _, nu := range []float64{0.5, 1, 4.5, 200} {
				distribution, reference := newDistributionPair(t, nu)
				marginal, _ := reference.MarginalStudentsT(observed, nil)
				data, want := &dataset.Data{Values: numeric.NewColumns(3, 300)}, make([]float64, 300)
				for i := range want {
					row := reference.Rand(nil)
					want[i] = marginal.LogProb(numeric.Gather(row, observed))
					for j := range row {
						if !slices.Contains(observed, j) {
							row[j] = math.NaN()
						}
					}
					numeric.SetRow(data.Values, i, row)
				}
				AssertAllNear(t, "the log densities", Must(family.Score(t.Context(), distribution, data, models.InferenceOptions{})).LogDensities, want, 1e-8)
			}
		})
	}
}

func TestOverflowingRowHasLowFiniteDensity(t *testing.T) {
	distribution, _ := newDistributionPair(t, 3)
	data := &dataset.Data{Values: [][]float64{{1e300, 1e100}, {-1e300, 0}, {0, 0}}}
	got := Must(family.Score(t.Context(), distribution, data, models.InferenceOptions{})).LogDensities
	if !numeric.IsFinite(got[0]) || got[0] >= got[1] {
		t.Errorf("the log densities are %v, want a finite first one below the second", got)
	}
}

func TestImputationMatchesConditionalDistribution(t *testing.T) {
	distribution, reference := newDistributionPair(t, 5)
	conditional, _ := reference.ConditionStudentsT([]int{1}, []float64{2}, numeric.NewRandom(2, 0))
	var covariance mat.SymDense
	conditional.CovarianceMatrix(&covariance)
	data := &dataset.Data{Values: [][]float64{{math.NaN()}, {2}, {math.NaN()}}}

	got := Must(family.Impute(t.Context(), distribution, data, nil))
	AssertAllNear(t, "the means", []float64{got.Values[0][0], got.Values[2][0]}, conditional.Mean(nil), 1e-9)
	AssertAllNear(t, "the standard deviations", []float64{got.SD[0][0], got.SD[2][0]}, Map([]float64{covariance.At(0, 0), covariance.At(1, 1)}, math.Sqrt), 1e-9)

	logDensities := Map(make([]float64, 50_000), func(float64) float64 { return conditional.LogProb(conditional.Rand(nil)) })
	AssertNear(t, "the correction", Must(family.MissingValueCorrections(t.Context(), distribution, data, nil))[0], stat.Mean(logDensities, nil), 0.03)
}

// TestEMStepsNeverDecreaseLikelihood takes the steps directly, because the EM driver discards one that decreases it.
func TestEMStepsNeverDecreaseLikelihood(t *testing.T) {
	for name, test := range map[string]struct {
		options         family.Options
		missingFraction float64
	}{
		"full":          {family.Options{CovarianceType: family.Full}, 0},
		"tied":          {family.Options{CovarianceType: family.Tied}, 0},
		"diag":          {family.Options{CovarianceType: family.Diag}, 0.2},
		"spherical":     {family.Options{CovarianceType: family.Spherical}, 0},
		"missing":       {family.Options{CovarianceType: family.Full}, 0.3},
		"active floors": {family.Options{CovarianceType: family.Full, VarianceFloor: 0.6}, 0.1},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, random := t.Context(), numeric.NewRandom(3, 0)
			_, source := newDistributionPair(t, 2.5)
			data := &dataset.Data{Values: numeric.NewColumns(3, 500), Weights: Map(make([]float64, 500), func(float64) float64 { return random.ExpFloat64() })}
			for i := range data.Weights {
				numeric.SetRow(data.Values, i, Map(source.Rand(nil), func(x float64) float64 {
					if random.Float64() < test.missingFraction {
						return math.NaN()
					}
					return x + float64(4*(i%2))
				}))
			}
			test.options.VarianceFloor += family.DefaultVarianceFloor
			estimator, blocks := Must(Family{}.Bind(ctx, test.options, data)).Estimator, Must(family.NewBlocks(ctx, data))
			stats, previous := Must(estimator.Initialize(ctx, blocks, 3, random)), math.Inf(-1)
			for iteration := range 200 {
				weighted := family.WithLogWeights(Must(estimator.Estimate(ctx, stats)), numeric.Logs(numeric.Normalize(stats.Weights())))
				logLikelihood, next, err := family.EStep(ctx, blocks, weighted)
				if err != nil || !(logLikelihood >= previous-1e-8) {
					t.Fatalf("iteration %d went from %v to %v, with the error %v", iteration, previous, logLikelihood, err)
				}
				stats, previous = next, logLikelihood
			}
		})
	}
}

func TestSolveDegreesOfFreedomInvertsLogGap(t *testing.T) {
	for nu, want := range map[float64]float64{0.2: minDegreesOfFreedom, 1.01: 1.01, 4: 4, 150: 150, 1e4: maxDegreesOfFreedom} {
		AssertNear(t, "ν", solveDegreesOfFreedom(computeLogGap(nu)), want, 1e-9*want)
	}
}
