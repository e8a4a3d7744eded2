package hmm

import (
	"encoding/json/jsontext"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/mixture"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

var testFamilies = family.Registry{gaussian.Family{}, mixture.GMMFamily{}, discrete.Poisson{}, discrete.Bernoulli{}, discrete.Categorical{}}

var newTestTrainer = WithDecoder(DefaultOptions(testFamilies), NewTrainer)

var decodeTestModel = Decoder(testFamilies, func(document jsontext.Value) (models.Model, error) {
	set := Must(fields.Parse(document))
	model := mixture.NewSingleDecoder(testFamilies.Find(set.String("kind", "")).Decode)(set)
	return model, set.Done()
})

func fitModel(t testing.TB, data *dataset.Data, init models.Model, options string, args ...any) (*Model, *models.Report) {
	t.Helper()
	model, report := Fit(t.Context(), t, newTestTrainer, init, data, options, args...)
	return decodeTestModel(Fields(t, "%s", Must(model.MarshalJSON()))).(*Model), report
}

func newTwoStateModel(t testing.TB, emissions string) *Model {
	return decodeTestModel(Fields(t, `{"initial": [0.3, 0.7], "transition": [[0.9, 0.1], [0.25, 0.75]], "emissions": [%s]}`, emissions)).(*Model)
}

var emissionsByKind = map[string]string{
	"gaussian":  `{"kind": "gaussian", "mean": [0, 1], "covariance": [[1, 0.5], [0.5, 1]]}, {"kind": "gaussian", "mean": [2, 0], "variance": [2, 0.5]}`,
	"poisson":   `{"kind": "poisson", "rates": [1, 6]}, {"kind": "poisson", "rates": [4, 3]}`,
	"bernoulli": `{"kind": "bernoulli", "p": [0.1, 0.7]}, {"kind": "bernoulli", "p": [0.8, 0.2]}`,
	"categorical": `{"kind": "categorical", "symbols": ["a", "b", "c"], "probabilities": [0.8, 0.15, 0.05]},
		{"kind": "categorical", "symbols": ["c", "b", "a"], "probabilities": [0.7, 0.2, 0.1]}`,
	"gmm": `{"kind": "gmm", "weights": [0.4, 0.6], "means": [[-4], [0]], "covariances": [[[1]], [[0.5]]]},
		{"kind": "gaussian", "mean": [3], "variance": [1]}`,
}

func TestFitRecoversGeneratingParameters(t *testing.T) {
	for kind, emissions := range emissionsByKind {
		t.Run(kind, func(t *testing.T) {
			groundTruth := newTwoStateModel(t, emissions)
			data := sampleSequences(t, groundTruth, 1, append(slices.Repeat([]int{3, 20}, 1000), 12_000)...)
			distance := func(model *Model) (maxError float64) {
				for k := range 2 {
					got, _ := model.Emissions.Moments(k)
					want, _ := groundTruth.Emissions.Moments(k)
					maxError = max(maxError, floats.Distance(got, want, math.Inf(1)), math.Abs(model.Initial[k]-groundTruth.Initial[k]),
						3*floats.Distance(model.Transition[k], groundTruth.Transition[k], math.Inf(1)))
				}
				return maxError
			}
			start, _ := fitModel(t, data, nil, `{"states": 2, "emission": %q, "max_iterations": 0}`, kind)
			model, report := fitModel(t, data, nil, `{"states": 2, "emission": %q}`, kind)
			if distance(model) > 0.06 || distance(start) < 0.1 {
				t.Errorf("distance from the ground truth: initialization %v, fit %v", distance(start), distance(model))
			}
			AssertNear(t, "log-likelihood", Must(model.Score(t.Context(), data, models.InferenceOptions{})).LogLikelihood(), *report.LogLikelihood, 1e-6)
		})
	}
}

func TestEMStepMatchesReferenceUpdate(t *testing.T) {
	for trial := range 2 * chainKindCount {
		model := newRandomModel(numeric.NewRandom(7, uint64(trial)), 3, trial%chainKindCount, 1)
		data := sampleSequences(t, model, 1, []int{50, 1500}[trial%2])
		x := data.Values[0]
		next, _ := fitModel(t, data, model, `{"max_iterations": 1, "accelerate": false, "pseudocount": 0, "variance_floor": 0, "start": "estimated"}`)
		alpha, beta := runReferenceRecursions(model, x, floats.LogSumExp)
		logLikelihood := floats.LogSumExp(alpha[len(x)-1])
		for i := range 3 {
			weights, expectedCounts := make([]float64, len(x)), make([]float64, 3)
			for row := range x {
				weights[row] = math.Exp(alpha[row][i] + beta[row][i] - logLikelihood)
				for j := 0; j < 3 && row > 0; j++ {
					expectedCounts[j] += model.Transition[i][j] * math.Exp(alpha[row-1][i]+computeLogEmission(model, j, x[row])+beta[row][j]-logLikelihood)
				}
			}
			mean, _ := next.Emissions.Moments(i)
			AssertNear(t, "initial", next.Initial[i], weights[0], 1e-9)
			AssertNear(t, "mean", mean[0], stat.Mean(x, weights), 1e-9)
			AssertAllNear(t, "transition", next.Transition[i], numeric.Normalize(expectedCounts), 1e-9)
		}
	}
}

// The optimizer rejects a step that decreases the objective, so this test calls EStep and MStep directly.
func TestEMObjectiveIsMonotonic(t *testing.T) {
	for kind, emissions := range emissionsByKind {
		for trial, pseudocount := range []float64{0, 0.01, 2, 0, 0.01, 2} {
			t.Run(fmt.Sprintf("%s/trial=%d", kind, trial), func(t *testing.T) {
				data := sampleSequences(t, newTwoStateModel(t, emissions), uint64(trial), 10+trial*60, 5)
				hmmTrainer := newTestTrainer(Fields(t, `{"emission": %q, "pseudocount": %v}`, kind, pseudocount), nil).(*trainer)
				problem := Must(hmmTrainer.newProblems(t.Context(), data))[0]
				model := Must(problem.MStep(t.Context(), Must(problem.Initialize(t.Context(), 3, numeric.NewRandom(1, uint64(trial))))))
				last := math.Inf(-1)
				for range 150 {
					current := Must(problem.EStep(t.Context(), model))
					if !(current.Objective >= last-1e-9*(1+math.Abs(last))) {
						t.Fatalf("the objective decreased from %v to %v", last, current.Objective)
					}
					model, last = Must(problem.MStep(t.Context(), current.Statistics)), current.Objective
				}
			})
		}
	}
}

func TestFitIsIndependentOfThreadCount(t *testing.T) {
	data := sampleSequences(t, newTwoStateModel(t, emissionsByKind["gaussian"]), 1, 300_000, 7)
	var results []string
	for _, threadCount := range []int{1, 2, 7} {
		model, report := Fit(parallel.WithThreads(t.Context(), threadCount), t, newTestTrainer, nil, data, `{"states": 3, "restarts": 2, "max_iterations": 5}`)
		results = append(results, fmt.Sprint(string(Must(model.MarshalJSON())), report.Trace))
	}
	if len(slices.Compact(results)) != 1 {
		t.Error("the results differ")
	}
}

func newColumnData(x ...float64) *dataset.Data { return &dataset.Data{Values: [][]float64{x}} }

func assertNotesContain(t *testing.T, report *models.Report, substring string) {
	t.Helper()
	if !strings.Contains(strings.Join(report.Notes, "\n"), substring) {
		t.Errorf("the notes %q do not contain %q", report.Notes, substring)
	}
}

const separatedEmissions = `{"kind": "gaussian", "mean": [0], "variance": [1]}, {"kind": "gaussian", "mean": [1000], "variance": [1]}`

func TestFitKeepsParametersOfUnvisitedState(t *testing.T) {
	model, report := fitModel(t, newColumnData(0.13, -0.4, 0.72, 0.3), newTwoStateModel(t, separatedEmissions), `{"pseudocount": 0}`)
	mean, variance := model.Emissions.Moments(1)
	AssertAllNear(t, "emission", append(mean, variance...), []float64{1000, 1}, 0)
	AssertAllNear(t, "transition", model.Transition[1], []float64{0.25, 0.75}, 1e-15)
	assertNotesContain(t, report, "no row visits state 1")
}

func TestFitKeepsTransitionsOfFinalOnlyState(t *testing.T) {
	model, report := fitModel(t, newColumnData(0.13, -0.4, 0.72, 1000), newTwoStateModel(t, separatedEmissions), `{"pseudocount": 0}`)
	AssertAllNear(t, "transition", model.Transition[1], []float64{0.25, 0.75}, 1e-15)
	assertNotesContain(t, report, "floor")
}

func TestFitFloorsVarianceOfConstantState(t *testing.T) {
	data := sampleSequences(t, newTwoStateModel(t, separatedEmissions), 1, 200)
	data.Values[0] = Map(data.Values[0], func(x float64) float64 { return min(x, 20) })
	model, report := fitModel(t, data, nil, `{"states": 2}`)
	mean, variance := model.Emissions.Moments(1)
	if mean[0] != 20 || variance[0] < 1e-7 {
		t.Errorf("mean %v, variance %v", mean, variance)
	}
	assertNotesContain(t, report, "state 1 is at its floor")
}

func TestFitOnOneSequenceSetsInitialToOccupancy(t *testing.T) {
	data := sampleSequences(t, newTwoStateModel(t, separatedEmissions), 1, 5000)
	model, report := fitModel(t, data, nil, `{"states": 2}`)
	AssertNear(t, "initial", model.Initial[1], stat.Mean(data.Values[0], nil)/1000, 1e-4)
	AssertNear(t, "log-likelihood", *report.LogLikelihood, Must(model.Score(t.Context(), data, models.InferenceOptions{})).LogLikelihood(), 1e-7)
	AssertNear(t, "AIC", *report.AIC, 2*(6-*report.LogLikelihood), 1e-7)
}

func TestFitPreservesZerosAndFixedParameters(t *testing.T) {
	groundTruth := newRandomModel(numeric.NewRandom(8, 1), 4, leftToRight, 2)
	data := sampleSequences(t, groundTruth, 1, slices.Repeat([]int{900}, 10)...)
	model, _ := fitModel(t, data, groundTruth, `{"pseudocount": 1}`)
	want := slices.Concat(append(groundTruth.Transition, groundTruth.Initial)...)
	for i, p := range slices.Concat(append(model.Transition, model.Initial)...) {
		if (p == 0) != (want[i] == 0) {
			t.Errorf("%v became %v", want[i], p)
		}
	}
	model, report := fitModel(t, data, groundTruth, `{"fixed": ["transition", "emissions"]}`)
	AssertAllNear(t, "transition", model.Transition[1], groundTruth.Transition[1], 0)
	AssertNear(t, "mean", model.computeFirstMean(2), 4, 0)
	AssertNear(t, "AIC", *report.AIC, 2*(float64(family.CountOutcomes(4, groundTruth.Initial)-1)-*report.LogLikelihood), 1e-7)
}

func TestUnseenSymbols(t *testing.T) {
	handwritten := newTwoStateModel(t, emissionsByKind["categorical"])
	fitted, _ := fitModel(t, sampleSequences(t, handwritten, 1, 500), nil, `{"states": 2}`)
	newData := &dataset.Data{Values: [][]float64{{0, 1, 1, 0, 1}}, Symbols: []string{"a", "fire"},
		Locate: func(row, _ int) apierror.Location { return apierror.Location{Pointer: apierror.IndexPointer(row)} }}
	_, err := handwritten.Score(t.Context(), newData, models.InferenceOptions{})
	AssertErrorAt(t, err, "/1")
	AssertNear(t, "log density", Must(fitted.Score(t.Context(), newData, models.InferenceOptions{})).LogDensities[1], math.Log(0.01/500), 1e-9)

	retrained, report := fitModel(t, newData, fitted, `{}`)
	assertNotesContain(t, report, "fire")
	logDensity := Must(retrained.Score(t.Context(), newData, models.InferenceOptions{})).LogDensities[1]
	if logDensity < -1 {
		t.Errorf("the new symbol has too low a log density: %v", logDensity)
	}
}

func TestDecoderReportsErrorPointer(t *testing.T) {
	const poisson = `{"kind": "poisson", "rates": [1]}`
	for emission, pointer := range map[string]string{
		poisson + "," + poisson:                                        "/emissions",
		`{"kind": "hmm"}`:                                              "/emissions/1",
		`{"kind": "poisson", "rates": [1, 2]}`:                         "/emissions/1",
		`{"kind": "poisson", "rates": [-1]}`:                           "/emissions/1/rates/0",
		`{"kind": "bernoulli", "p": 2}`:                                "/emissions/1/p",
		`{"kind": "gaussian", "mean": [0]}`:                            "/emissions/1/covariance",
		`{"kind": "categorical", "probabilities": [1]}`:                "/emissions/1",
		`{"kind": "categorical", "probabilities": [1], "symbols": []}`: "/emissions/1/symbols",
	} {
		t.Run(emission, func(t *testing.T) {
			set := Fields(t, `{"initial": [1, 0], "transition": [[1, 0], [0, 1]], "emissions": [%s, %s]}`, poisson, emission)
			decodeTestModel(set)
			AssertErrorAt(t, set.Done(), pointer)
		})
	}
}
