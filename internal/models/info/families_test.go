package info_test

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	. "latentd/internal/models/modeltest"
)

func TestEntropyOfCauchyDistribution(t *testing.T) {
	const cauchy = `{"kind": "mixture", "family": "student-t", "weights": [1], "components": [{"mean": [3], "scale": [4], "degrees_of_freedom": 1}]}`
	assertEstimate(t, runOperation(t, "entropy", nil, `{"p": %s}`, cauchy), "entropy", math.Log(8*math.Pi), 0.01)
}

func TestKLOfPoissonMixtureFromPoisson(t *testing.T) {
	const p = `{"kind": "mixture", "family": "poisson", "weights": [0.5, 0.5], "components": [{"rates": [2]}, {"rates": [2]}]}`
	assertEstimate(t, runComparison(t, "kl", p, `{"kind": "poisson", "rates": [3]}`), "kl", 2*math.Log(2.0/3)+1, 0.005)
}

func TestKLOfMixedModelsAlignsColumnsAndCategories(t *testing.T) {
	const document = `{"kind": "mixture", "family": "mixed", "columns": %s, "weights": [1], "components": [
		{"mean": [%v], "variance": [1], "categories": [{"column": %d, "symbols": %s, "probabilities": [0.2, 0.8]}]}]}`
	p := fmt.Sprintf(document, `["flow", "valve"]`, 0, 1, `["open", "closed"]`)
	want := 0.5 + stat.KullbackLeibler([]float64{0.2, 0.8}, []float64{0.8, 0.2})
	assertEstimate(t, runComparison(t, "kl", p, fmt.Sprintf(document, `["valve", "flow"]`, 1, 0, `["closed", "open"]`)), "kl", want, 0.01)

	_, err := tryOperation(t.Context(), t, "kl", nil, `{"p": %s, "q": %s}`, p, fmt.Sprintf(document, `["flow", "valve"]`, 0, 0, `["open", "closed"]`))
	AssertErrorAt(t, err, "/q")
}

func TestELBOOfLatentClassModel(t *testing.T) {
	const model = `{"kind": "mixture", "family": "categorical", "weights": [0.25, 0.75], "components": [
		{"categories": [{"column": 0, "symbols": ["a", "b"], "probabilities": [0.2, 0.8]}]},
		{"categories": [{"column": 0, "symbols": ["a", "b"], "probabilities": [0.6, 0.4]}]}]}`
	data := &dataset.Data{Values: [][]float64{{0}}, Categories: [][]string{{"b"}}}
	totals := runOperation(t, "elbo", data, `{"model": %s, "responsibilities": [[1, 0]]}`, model)
	AssertNear(t, "the ELBO", totals["elbo"], math.Log(0.25*0.8), 1e-12)
	AssertNear(t, "the log-likelihood", totals["log_likelihood"], math.Log(0.25*0.8+0.75*0.4), 1e-12)
}
