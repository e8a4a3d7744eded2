package mixture_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func TestGaussianFitNotesVarianceInflatedByOutlier(t *testing.T) {
	random, data := numeric.NewRandom(1, 0), &dataset.Data{Values: numeric.NewColumns(2, 500)}
	for row := range data.RowCount() {
		numeric.SetRow(data.Values, row, []float64{1e6 * random.NormFloat64(), random.NormFloat64()})
	}
	for value, want := range map[float64]bool{8: false, -9999: true} {
		data.Values[1][7] = value
		if _, report := catalogtest.Fit(t, "gaussian", "", data); strings.Contains(strings.Join(report.Notes, " "), "as wide in column 1") != want {
			t.Errorf("with a value of %v, the notes are %q", value, report.Notes)
		}
	}
}

// Exponentially decaying weights fall below the rounding error of their sum, and then their ratio to it underflows.
func TestNegligibleWeightRowHasPositiveProbability(t *testing.T) {
	for _, testCase := range []struct {
		kind          string
		budget, other float64
		symbols       []string
	}{{"bernoulli", 1, 0, nil}, {"bernoulli", 0, 1, nil}, {"poisson", 0, 1, nil}, {"categorical", 0, 1, []string{"a", "b"}}} {
		t.Run(testCase.kind, func(t *testing.T) {
			for _, weight := range []float64{1e-20, 1e-320} {
				data := &dataset.Data{Values: [][]float64{{testCase.budget, testCase.other}}, Symbols: testCase.symbols, Weights: []float64{1e6, weight}}
				_, report := catalogtest.Fit(t, testCase.kind, "", data)
				modeltest.AssertNear(t, fmt.Sprint(testCase, weight), *report.LogLikelihood, 0, 1e-9)
			}
		})
	}
}

// At a large rate λ, the count λ + z√λ has the normal density, times 1 + (z³ − 3z)/(6√λ) + O(1/λ) (Edgeworth).
func TestPoissonScoreIsAccurateAtLargeRates(t *testing.T) {
	for _, sd := range []float64{1e5, 1e6, 3e7} {
		model := catalogtest.MustDecode(fmt.Sprintf(`{"kind": "poisson", "rates": [%v, 2]}`, sd*sd))
		for _, z := range []float64{0, 1, -2} {
			want := -z*z/2 - math.Log(2*math.Pi*sd*sd)/2 + (z*z*z-3*z)/(6*sd)
			got := catalogtest.Call(t, "score", model, "", catalogtest.NewData([]float64{sd*sd + z*sd, 0}, []float64{sd*sd + z*sd, 3})).FindColumn("log_density")
			modeltest.AssertAllNear(t, "log density", got, []float64{want - 2, want - 2 + math.Log(8.0/6)}, 1e-9)
		}
	}
}

func TestScoreHandlesSubnormalParameters(t *testing.T) {
	for _, document := range []string{`{"kind": "bernoulli", "p": 5e-324}`, `{"kind": "poisson", "rates": [5e-324]}`} {
		modeltest.AssertNear(t, document, catalogtest.Call(t, "score", catalogtest.MustDecode(document), "", catalogtest.NewData([]float64{1})).Totals[0].Value, -1074*math.Ln2, 1e-12)
	}
}
