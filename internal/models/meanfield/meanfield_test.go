package meanfield_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/catalog"
	"latentd/internal/models"
	"latentd/internal/models/meanfield"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

type fitResult struct {
	*models.Report
	Mean, Variance []float64
	Columns        []string
}

func runFit(t *testing.T, fit *catalog.Fit, threads int) (r fitResult) {
	t.Helper()
	document, report, err := fit.Run(parallel.WithThreads(t.Context(), threads), nil, func(models.Progress) {})
	if err != nil {
		t.Fatal(err)
	}
	Must(0, json.Unmarshal(Must(document.MarshalJSON()), &r))
	r.Report = report
	if !slices.IsSorted(r.Trace) {
		t.Errorf("the trace decreases: %v", r.Trace)
	}
	return r
}

func fitWithOptions(t *testing.T, options string, args ...any) fitResult {
	t.Helper()
	set := Fields(t, options, args...)
	prepared := Must(catalog.PrepareFit(meanfield.Kind, set, nil))
	if err := set.Done(); err != nil {
		t.Fatal(err)
	}
	return runFit(t, prepared, 2)
}

const correlatedGaussian = `{"kind": "gaussian", "columns": ["a", "b"], "mean": [1, -2], "covariance": [[4, 1.8], [1.8, 1]]}`

func TestGaussianTargetVariances(t *testing.T) {
	for direction, variance := range map[string][]float64{"reverse": {4 * 0.19, 0.19}, "forward": {4, 1}} {
		r := fitWithOptions(t, `{"distribution": %s, "direction": %q}`, correlatedGaussian, direction)
		AssertAllNear(t, "mean", r.Mean, []float64{1, -2}, 1e-12)
		AssertAllNear(t, "variance", r.Variance, variance, 1e-12)
		AssertNear(t, "kl", *r.KL, -math.Log(0.19)/2, 1e-12)
		if r.StandardError != nil || !slices.Equal(r.Columns, []string{"a", "b"}) {
			t.Errorf("%+v", r)
		}
	}
}

func TestUnacceleratedUpdatesMatchCAVI(t *testing.T) {
	const init = `{"kind": "gaussian", "columns": ["b", "a"], "mean": [3, 0], "variance": [1, 7]}`
	a, b := 0.0, 3.0
	for iterations := 1; iterations <= 4; iterations++ {
		a = 1 + 1.8*(b+2)
		b = -2 + 1.8/4*(a-1)
		r := fitWithOptions(t, `{"distribution": %s, "init": %s, "accelerate": false, "tolerance": 0, "max_iterations": %d}`, correlatedGaussian, init, iterations)
		AssertAllNear(t, "mean", r.Mean, []float64{a, b}, 1e-12)
		AssertNear(t, "final objective", r.Trace[iterations], -*r.KL, 0)
	}
	AssertAllNear(t, "fixed mean", fitWithOptions(t, `{"distribution": %s, "init": %s, "fixed": ["mean"]}`, correlatedGaussian, init).Mean, []float64{0, 3}, 0)
	AssertAllNear(t, "fixed variance", fitWithOptions(t, `{"distribution": %s, "init": %s, "fixed": ["variance"]}`, correlatedGaussian, init).Variance, []float64{7, 1}, 0)
}

// bimodalDocument returns a dim-dimensional mixture with standard deviation scale, and with the weights 0.4 at
// offset − a·scale and 0.6 at offset + a·scale in its first column.
func bimodalDocument(a float64, dim int, offset, scale float64) string {
	means := numeric.NewColumns(2, dim)
	means[0][0], means[1][0] = offset-a*scale, offset+a*scale
	return fmt.Sprintf(`{"kind": "gmm", "covariance_type": "spherical", "weights": [0.4, 0.6], "means": %s, "covariances": [%v, %[2]v]}`,
		Must(json.Marshal(means)), scale*scale)
}

func bimodalLogDensity(a, x float64) float64 {
	return math.Log(0.4*distuv.UnitNormal.Prob(x+a) + 0.6*distuv.UnitNormal.Prob(x-a))
}

// minimizeReferenceKL minimizes the one-dimensional reverse KL by Gauss–Legendre quadrature and Nelder–Mead.
func minimizeReferenceKL(a float64) (best *optimize.Result) {
	kl := func(x []float64) float64 {
		q := distuv.Normal{Mu: x[0], Sigma: math.Exp(x[1])}
		term := func(x float64) float64 { return q.Prob(x) * (q.LogProb(x) - bimodalLogDensity(a, x)) }
		return quad.Fixed(term, q.Mu-8*q.Sigma, q.Mu+8*q.Sigma, 200, nil, 0)
	}
	for _, start := range [][]float64{{-a, 0}, {a, 0}, {0, math.Log(a)}} {
		candidate := Must(optimize.Minimize(optimize.Problem{Func: kl}, start, nil, &optimize.NelderMead{}))
		if best == nil || candidate.F < best.F {
			best = candidate
		}
	}
	return best
}

func TestReverseKLFindsGlobalOptimum(t *testing.T) {
	for _, a := range []float64{1, 2.2, 2.7, 5} { // from mass-covering to mode-seeking optima
		want := minimizeReferenceKL(a)
		for dim, tolerance := range map[int]float64{1: 1e-5, 3: 1e-5, 6: 0.01} {
			r := fitWithOptions(t, `{"distribution": %s}`, bimodalDocument(a, dim, 0, 1))
			AssertNear(t, fmt.Sprint("kl at ", a, " in ", dim), *r.KL, want.F, tolerance)
			AssertAllNear(t, "mean and log sd", []float64{r.Mean[0], math.Log(r.Variance[0]) / 2}, want.X, math.Sqrt(tolerance))
			if (r.StandardError != nil) != (dim > 3) {
				t.Errorf("%d columns have the standard error %v", dim, r.StandardError)
			}
		}
	}
}

func TestReverseKLSelectsLessCorrelatedMode(t *testing.T) {
	r := fitWithOptions(t, `{"distribution": {"kind": "gmm", "weights": [0.7, 0.3], "means": [[-20, 0], [20, 0]],
		"covariances": [[[1, 0.99], [0.99, 1]], [[1, 0.6], [0.6, 1]]]}}`)
	AssertAllNear(t, "mean", r.Mean, []float64{20, 0}, 1e-6)
	AssertAllNear(t, "variance", r.Variance, []float64{0.64, 0.64}, 1e-6)
	AssertNear(t, "kl", *r.KL, -math.Log(0.3*0.8), 1e-8)
}

func TestForwardKLMatchesMoments(t *testing.T) {
	q := distuv.Normal{Mu: 0.4, Sigma: math.Sqrt(1 + 4 - 0.16)}
	want := quad.Fixed(func(x float64) float64 {
		return math.Exp(bimodalLogDensity(2, x)) * (bimodalLogDensity(2, x) - q.LogProb(x))
	}, -12, 12, 400, nil, 0)
	for dim, tolerance := range map[int]float64{1: 1e-9, 2: 1e-9, 5: 0.003} {
		r := fitWithOptions(t, `{"distribution": %s, "direction": "forward"}`, bimodalDocument(2, dim, 0, 1))
		AssertAllNear(t, "moments", []float64{r.Mean[0], r.Variance[0]}, []float64{q.Mu, q.Variance()}, 1e-12)
		AssertNear(t, "kl", *r.KL, want, tolerance)
	}
}

func TestFitIsAffineEquivariant(t *testing.T) {
	want := fitWithOptions(t, `{"distribution": %s}`, bimodalDocument(1.5, 2, 0, 1))
	for _, c := range [][2]float64{{1e9, 1}, {0, 1e-80}, {1e80, 1e80}} {
		r := fitWithOptions(t, `{"distribution": %s}`, bimodalDocument(1.5, 2, c[0], c[1]))
		AssertNear(t, "kl", *r.KL, *want.KL, 1e-6)
		AssertNear(t, "mean", (r.Mean[0]-c[0])/c[1], want.Mean[0], 1e-3)
	}
}

func TestRestoredFitReproducesResult(t *testing.T) {
	lookup := func(string) (*catalog.Document, string, error) {
		return Must(catalog.Decode([]byte(bimodalDocument(2, 5, 0, 1)))), "pump@3", nil
	}
	submitted := Must(catalog.PrepareFit(meanfield.Kind, Fields(t, `{"distribution": "pump", "seed": 7}`), lookup))
	if !slices.Equal(submitted.UsedModels, []catalog.UsedModel{{Field: "distribution", Version: "pump@3"}}) {
		t.Error(submitted.UsedModels)
	}
	firstMoment, restored := runFit(t, submitted, 1), runFit(t, Must(catalog.RestoreFit(meanfield.Kind, submitted.Options)), 4)
	AssertAllNear(t, "trace", restored.Trace, firstMoment.Trace, 0)
	AssertAllNear(t, "mean", restored.Mean, firstMoment.Mean, 0)
}

func TestValidationErrorPointers(t *testing.T) {
	const target = `{"distribution": ` + correlatedGaussian
	for options, pointer := range map[string]string{
		`{}`: "/distribution",
		`{"distribution": {"kind": "poisson", "rates": [1]}}`:                    "/distribution",
		`{"distribution": ` + bimodalDocument(1e200, 1, 0, 1) + `}`:              "/distribution",
		target + `, "direction": "both"}`:                                        "/direction",
		target + `, "fixed": ["mean"]}`:                                          "/fixed",
		target + `, "init": ` + bimodalDocument(1, 2, 0, 1) + `}`:                "/init",
		target + `, "init": {"kind": "gaussian", "mean": [0], "variance": [1]}}`: "/init",
		target + `, "direction": "forward", "init": ` + correlatedGaussian + `}`: "/init",
	} {
		t.Run(pointer[1:], func(t *testing.T) {
			_, err := catalog.PrepareFit(meanfield.Kind, Fields(t, "%s", options), nil)
			AssertErrorAt(t, err, pointer)
		})
	}
}
