package info_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func TestPerplexityAgreesAcrossInputForms(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, columnCount := range []int{2, 50, 64, 1000} {
		logits, targets, logProbabilities := numeric.NewColumns(300, columnCount), make([]int, 300), make([]float64, 300)
		for i, row := range logits {
			for j := range row {
				row[j] = 1000 + 4*random.NormFloat64()
			}
			targets[i] = random.IntN(columnCount)
			logProbabilities[i] = row[targets[i]] - floats.LogSumExp(row)
		}
		const commonOptions = `, "base": 2, "characters": 900, "bytes": 1200}`
		sum := floats.Sum(logProbabilities)
		for _, totals := range []map[string]float64{
			runOperation(t, "perplexity", nil, `{"logits": %s, "targets": %s`+commonOptions, marshalJSON(logits), marshalJSON(targets)),
			runOperation(t, "perplexity", nil, `{"log_probabilities": %s`+commonOptions, marshalJSON(logProbabilities)),
			runOperation(t, "perplexity", nil, `{"probabilities": %s`+commonOptions, marshalJSON(Map(logProbabilities, math.Exp))),
		} {
			for name, want := range map[string]float64{
				"perplexity": math.Exp(-sum / 300), "cross_entropy": -sum / 300 / math.Ln2, "log_likelihood": sum / math.Ln2, "tokens": 300,
				"per_character.perplexity": math.Exp(-sum / 900), "per_byte.cross_entropy": -sum / 1200 / math.Ln2,
			} {
				assertRelativelyNear(t, name, totals[name], want, 1e-11)
			}
		}
	}
}

func TestLogitsErrorPointsAtInvalidRow(t *testing.T) {
	for _, invalidRow := range []string{`["-Infinity", "-Infinity"]`, `[1]`, `[1, "x"]`} {
		rows := slices.Repeat([]string{`[0, "-Infinity"]`}, 100)
		rows[70] = invalidRow
		_, err := tryOperation(t.Context(), t, "perplexity", nil, `{"logits": [%s], "targets": %s}`, strings.Join(rows, ","), marshalJSON(make([]int, len(rows))))
		if clientError, ok := errors.AsType[*apierror.Error](err); !ok || !strings.HasPrefix(clientError.Pointer, "/logits/70") {
			t.Errorf("%s: %#v", invalidRow, err)
		}
	}
}

func TestPerplexityAtTheExtremes(t *testing.T) {
	for request, want := range map[string]float64{
		`{"probabilities": [0.5, 0]}`:                               math.Inf(1),
		`{"log_probabilities": [-1, "-Infinity"]}`:                  math.Inf(1),
		`{"logits": [[0, "-Infinity"]], "targets": [1]}`:            math.Inf(1),
		`{"logits": [[1e300, "-Infinity", 1e300]], "targets": [0]}`: 2,
		`{"probabilities": [1.0000001]}`:                            1,
	} {
		t.Run(request, func(t *testing.T) {
			AssertNear(t, request, runOperation(t, "perplexity", nil, "%s", request)["perplexity"], want, 0)
		})
	}
}

func TestPerplexityBySequence(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{{0, 0, 1, 0, 1}}, Symbols: []string{"a", "b"}, SequenceOffsets: []int{3, 5}}
	totals := runOperation(t, "perplexity", data, `{"model": %s}`, formatChain(0.25))
	AssertNear(t, "whole", totals["perplexity"], math.Pow(0.75*0.25*0.25, -1.0/5), 1e-14)
	AssertNear(t, "second", totals["perplexity.1"], 2, 1e-14)
}

func TestRegressionPerplexityUsesTarget(t *testing.T) {
	data := catalogtest.NewData([]float64{0}, []float64{1}, []float64{2}, []float64{3})
	const target = `"target": [0.1, 0.8, 2.3, 2.9]`
	model, _ := catalogtest.Fit(t, "regression", target, data)
	totals := runOperation(t, "perplexity", data, `{"model": %s, %s}`, Must(model.MarshalJSON()), target)
	AssertNear(t, "the log-likelihood", totals["log_likelihood"], catalogtest.Call(t, "score", model, target, data).Totals[0].Value, 1e-12)
}

func TestELBOAndKLMatchDefinitions(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	x, q := make([]float64, 700), make([][]float64, 700)
	var expected, entropy, logLikelihood float64
	for i := range x {
		probability := max(0, random.Float64()-0.1)
		x[i], q[i] = 3*random.NormFloat64(), []float64{probability, 1 - probability}
		joint := []float64{0.3 * newBimodalDensity(1, 2)(x[i]), 0.7 * newBimodalDensity(0, 2)(x[i])}
		logLikelihood += math.Log(floats.Sum(joint))
		for k, responsibility := range q[i] {
			if responsibility > 0 {
				expected, entropy = expected+responsibility*math.Log(joint[k]), entropy-responsibility*math.Log(responsibility)
			}
		}
	}
	data := &dataset.Data{Values: [][]float64{x}}
	totals := runOperation(t, "elbo", data, `{"model": %s, "responsibilities": %s}`, formatBimodalGMM(0.3, 2), marshalJSON(q))
	for name, want := range map[string]float64{
		"elbo": expected + entropy, "kl": logLikelihood - expected - entropy, "log_likelihood": logLikelihood, "expected_log_joint": expected,
	} {
		assertRelativelyNear(t, name, totals[name], want, 1e-12)
	}
	tight := runOperation(t, "elbo", data, `{"model": %s}`, formatBimodalGMM(0.3, 2))
	assertRelativelyNear(t, "the bound of the posterior", tight["elbo"], logLikelihood, 1e-12)
	AssertNear(t, "its gap", tight["kl"], 0, 0)

	_, err := tryOperation(t.Context(), t, "elbo", data, `{"model": %s, "responsibilities": [[1, 0]]}`, formatBimodalGMM(0.3, 2))
	AssertErrorAt(t, err, "/responsibilities")
}

func TestELBOKLIsFiniteWhenPosteriorUnderflows(t *testing.T) {
	totals := runOperation(t, "elbo", &dataset.Data{Values: [][]float64{{100}}}, `{"model": %s, "responsibilities": [[1, 0]]}`, formatBimodalGMM(0.5, 100))
	assertRelativelyNear(t, "gap", totals["kl"], 200*200/2, 1e-12)
}

func TestResponsibilitiesAreInInputOrder(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{{-9, -9, 9}}, SequenceOffsets: []int{2, 3}, InputPositions: []int{0, 2, 1}}
	totals := runOperation(t, "elbo", data, `{"model": %s, "responsibilities": [[1, 0], [0, 1], [1, 0]]}`, formatBimodalGMM(0.5, 9))
	AssertNear(t, "gap", totals["kl"], 0, 1e-12)
}

func TestELBOOfBayesianGMMUsesPredictiveDensity(t *testing.T) {
	const model = `{"model": {"kind": "bayesian-gmm", "weights": [0.5, 0.5], "means": [[-1], [1]], "covariances": [[[1]], [[1]]],
		"mean_precision": 3, "degrees_of_freedom": 4}}`
	data := &dataset.Data{Values: [][]float64{{-7, 0.5, 2}}}
	assertRelativelyNear(t, "bound", runOperation(t, "elbo", data, model)["elbo"], runOperation(t, "score", data, model)["log_likelihood"], 1e-13)
}

func TestMissingValuesAreMarginalizedAndNotCounted(t *testing.T) {
	data := &dataset.Data{Values: [][]float64{{math.NaN(), 1}}}
	want := math.Log(newBimodalDensity(0.3, 2)(1))
	AssertNear(t, "bound", runOperation(t, "elbo", data, `{"model": %s}`, formatBimodalGMM(0.3, 2))["elbo"], want, 1e-13)
	AssertNear(t, "cross-entropy", runOperation(t, "perplexity", data, `{"model": %s}`, formatBimodalGMM(0.3, 2))["cross_entropy"], -want, 1e-13)
}
