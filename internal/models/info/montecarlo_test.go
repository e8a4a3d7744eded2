package info_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	. "latentd/internal/models/modeltest"
	"latentd/internal/parallel"
)

func integrateKL(p, q func(float64) float64) float64 {
	return quad.Fixed(func(x float64) float64 { return p(x) * math.Log(p(x)/q(x)) }, -18, 18, 1000, nil, 0)
}

func TestMixturesMatchQuadrature(t *testing.T) {
	p := newBimodalDensity(0.3, 2)
	assertEstimate(t, runOperation(t, "entropy", nil, `{"p": %s}`, formatBimodalGMM(0.3, 2)), "entropy", -integrateKL(p, func(float64) float64 { return 1 }), 0.003)
	for _, a := range []float64{0, 5, 2.1, 2.0001} { // the relative error is bounded for any KL
		want := integrateKL(p, newBimodalDensity(0.3, a))
		assertEstimate(t, runComparison(t, "kl", formatBimodalGMM(0.3, 2), formatBimodalGMM(0.3, a)), "kl", want, want/100)
	}
	AssertNear(t, "from itself", runComparison(t, "kl", formatBimodalGMM(0.3, 2), formatBimodalGMM(0.3, 2))["kl"], 0, 0)
}

func TestKLIncludesMassOnlyInQ(t *testing.T) {
	assertEstimate(t, runComparison(t, "kl", formatGaussian(50, 1), formatBimodalGMM(0.1, 50)), "kl", -math.Log(0.9), 0.002)
}

func TestSamplesAreAlignedByColumnName(t *testing.T) {
	const document = `{"kind": "gmm", "covariance_type": "diag", "weights": [0.5, 0.5], "columns": %s, "means": [%[2]s, %[2]s], "covariances": [%[3]s, %[3]s]}`
	p, q := fmt.Sprintf(document, `["a", "b", "c"]`, "[0, 10, 20]", "[1, 2, 4]"), fmt.Sprintf(document, `["B", " c", "a"]`, "[10, 22, 0]", "[2, 4, 1]")
	assertEstimate(t, runComparison(t, "kl", p, q), "kl", 0.5, 0.005)
}

// formatChain returns a fully observed two-state Markov chain that changes state with switchProbability.
func formatChain(switchProbability float64) string {
	return fmt.Sprintf(`{"kind": "hmm", "initial": [1, 0], "transition": [[%[1]v, %[2]v], [%[2]v, %[1]v]], "emissions": [
		{"kind": "categorical", "symbols": ["a", "b"], "probabilities": [1, 0]},
		{"kind": "categorical", "symbols": ["a", "b"], "probabilities": [0, 1]}]}`, 1-switchProbability, switchProbability)
}

func TestChainsAreMeasuredPerStep(t *testing.T) {
	p := []float64{0.1, 0.9}
	assertEstimate(t, runOperation(t, "entropy", nil, `{"p": %s}`, formatChain(0.1)), "entropy", stat.Entropy(p), 0.004)
	assertEstimate(t, runComparison(t, "kl", formatChain(0.1), formatChain(0.3)), "kl", stat.KullbackLeibler(p, []float64{0.3, 0.7}), 0.003)
	assertEstimate(t, runComparison(t, "kl", formatChain(0.1), "[0.5, 0.5]"), "kl", math.Ln2-stat.Entropy(p), 0.004)
	uniformStart := strings.Replace(formatChain(0.1), "[1, 0]", "[0.5, 0.5]", 1)
	assertEstimate(t, runComparison(t, "kl", "[0.5, 0.5]", uniformStart), "kl", stat.KullbackLeibler([]float64{0.5, 0.5}, p), 0.006)
	AssertNear(t, "a transition that q forbids", runComparison(t, "kl", formatChain(0.1), formatChain(0))["kl"], math.Inf(1), 0)
}

func TestEntropyOfPoissonAndBernoulliEmissions(t *testing.T) {
	const p = `{"kind": "hmm", "initial": [0.5, 0.5], "transition": [[0.5, 0.5], [0.5, 0.5]],
		"emissions": [{"kind": "bernoulli", "p": 0.25}, {"kind": "poisson", "rates": [4]}]}`
	probabilities := make([]float64, 50)
	for n := range probabilities {
		probabilities[n] = (distuv.Bernoulli{P: 0.25}.Prob(float64(n)) + distuv.Poisson{Lambda: 4}.Prob(float64(n))) / 2
	}
	assertEstimate(t, runOperation(t, "entropy", nil, `{"p": %s}`, p), "entropy", stat.Entropy(probabilities), 0.01)
}

func TestStandardErrorMatchesVariationAcrossSeeds(t *testing.T) {
	for _, pair := range [][2]string{{formatBimodalGMM(0.3, 2), formatBimodalGMM(0.5, 1)}, {formatChain(0.02), formatChain(0.3)}} {
		var values, standardErrors []float64
		for seed := range 60 {
			totals := runOperation(t, "kl", nil, `{"p": %s, "q": %s, "samples": 5000, "seed": %d}`, pair[0], pair[1], seed)
			values, standardErrors = append(values, totals["kl"]), append(standardErrors, totals["standard_error"])
		}
		assertRelativelyNear(t, "spread over seeds", stat.StdDev(values, nil), stat.Mean(standardErrors, nil), 0.3)
	}
}

func TestEstimatesDoNotDependOnThreads(t *testing.T) {
	for _, pair := range [][2]string{{formatBimodalGMM(0.3, 2), formatBimodalGMM(0.5, 1)}, {formatChain(0.1), formatChain(0.3)}} {
		runWithThreads := func(threads int) map[string]float64 {
			return Must(tryOperation(parallel.WithThreads(t.Context(), threads), t, "kl", nil, `{"p": %s, "q": %s}`, pair[0], pair[1]))
		}
		if serial, concurrent := runWithThreads(1), runWithThreads(5); !maps.Equal(serial, concurrent) {
			t.Errorf("%v on one thread, %v on five", serial, concurrent)
		}
	}
}

func TestEstimateStopsOnCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := tryOperation(ctx, t, "entropy", nil, `{"p": %s, "samples": 1e8}`, formatBimodalGMM(0.3, 2)); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

// formatUnigramModel returns a language model that ends with probability 0.2, and otherwise emits "a" with probability.
func formatUnigramModel(probability float64) string {
	return fmt.Sprintf(`{"kind": "language-model", "symbols": ["a", "b"], "context": 1, "embedding_size": 1, "embeddings": [[0], [0], [0], [0]],
		"layers": [{"weights": [[0], [0], [0], [0]], "biases": [%v, %v, %v, -50]}]}`, math.Log(0.8*probability), math.Log(0.8*(1-probability)), math.Log(0.2))
}

func TestEndTokenCountsAsStep(t *testing.T) {
	symbolKL := stat.KullbackLeibler([]float64{0.9, 0.1}, []float64{0.4, 0.6})
	assertEstimate(t, runComparison(t, "kl", formatUnigramModel(0.9), formatUnigramModel(0.4)), "kl", symbolKL*5/6, 0.003) // five symbols to each end
	_, err := tryOperation(t.Context(), t, "kl", nil, `{"p": %s, "q": %s}`, formatUnigramModel(0.9), formatChain(0.5))
	AssertErrorAt(t, err, "/q")
}

// formatAR1 is x = a·(the row before) + noise, of variance 1 in all.
func formatAR1(a float64) string {
	return fmt.Sprintf(`{"kind": "gaussian", "lags": 1, "mean": [0, 0], "covariance": [[1, %[1]v], [%[1]v, 1]]}`, a)
}

func TestLaggedModelsAreMeasuredByTheirConditionalDensity(t *testing.T) {
	const a, b = 0.9, 0.5
	want := (math.Log((1-b*b)/(1-a*a)) + (1-a*a+(a-b)*(a-b))/(1-b*b) - 1) / 2
	assertEstimate(t, runComparison(t, "kl", formatAR1(a), formatAR1(b)), "kl", want, 0.003)
	assertEstimate(t, runComparison(t, "kl", formatAR1(a), formatGaussian(0, 1)), "kl", -math.Log(1-a*a)/2, 0.01)
	assertEstimate(t, runOperation(t, "entropy", nil, `{"p": %s}`, formatAR1(a)), "entropy", math.Log(2*math.Pi*math.E*(1-a*a))/2, 0.003)

	// The same process with a redundant second lag, which only a run of p can supply.
	const longer = `{"kind": "gaussian", "lags": 2, "mean": [0, 0, 0], "covariance": [[1, 0.5, 0.25], [0.5, 1, 0.5], [0.25, 0.5, 1]]}`
	assertEstimate(t, runComparison(t, "kl", formatAR1(a), longer), "kl", want, 0.003)
	AssertNear(t, "from fewer lags", runComparison(t, "kl", longer, formatAR1(b))["kl"], 0, 1e-14)

	const tripling = `{"kind": "gaussian", "lags": 1, "mean": [0, 0], "covariance": [[10, 3], [3, 1]]}`
	_, err := tryOperation(t.Context(), t, "kl", nil, `{"p": %s, "q": %s}`, tripling, longer)
	AssertErrorAt(t, err, "/p")
}

func TestLagsAreAlignedByColumn(t *testing.T) {
	const p = `{"kind": "gaussian", "lags": 1, "columns": ["a", "b"], "mean": [0, 5, 0, 5],
		"covariance": [[1, 0, 0.9, 0], [0, 4, 0, 0], [0.9, 0, 1, 0], [0, 0, 0, 4]]}`
	const q = `{"kind": "gaussian", "lags": 1, "columns": ["b", "a"], "mean": [5, 0, 5, 0],
		"covariance": [[4, 0, 0, 0], [0, 1, 0, 0.9], [0, 0, 4, 0], [0, 0.9, 0, 1]]}`
	AssertNear(t, "kl", runComparison(t, "kl", p, q)["kl"], 0, 1e-14)
}

// Near 0 the model is an autoregression. Its rare, wide component takes over further out, and there doubles each row.
func TestKLOfUnstableMixtureExcludesDivergedRuns(t *testing.T) {
	const p = `{"kind": "gmm", "lags": 1, "weights": [0.9999, 0.0001], "means": [[0, 0], [0, 0]],
		"covariances": [[[1, 0.5], [0.5, 1]], [[17, 8], [8, 4]]]}`
	for _, q := range []string{formatGaussian(0, 1), `{"kind": "gaussian", "lags": 2, "mean": [0, 0, 0], "variance": [1, 1, 1]}`} {
		AssertNear(t, "kl", runComparison(t, "kl", p, q)["kl"], -math.Log(0.75)/2, 0.012)
	}
}
