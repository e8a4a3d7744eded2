package mixture

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/family/product"
	"latentd/internal/models/family/studentt"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

var testFamilies = family.Registry{gaussian.Family{}, discrete.Poisson{}, discrete.Bernoulli{}, discrete.Categorical{}, studentt.Family{}, product.Family{}}

// genericDocuments holds a mixture of each family.
var genericDocuments = map[string]string{
	"student-t": `{"family": "student-t", "weights": [0.3, 0.7], "components": [
		{"mean": [0, 0], "scale": [[1, 0.5], [0.5, 1]], "degrees_of_freedom": 3}, {"mean": [9, 4], "scale": [[2, 0], [0, 1]], "degrees_of_freedom": 8}]}`,
	"poisson": `{"family": "poisson", "weights": [0.2, 0.3, 0.5], "components": [{"rates": [1, 20]}, {"rates": [8, 8]}, {"rates": [20, 2]}]}`,
	"bernoulli": `{"family": "bernoulli", "weights": [0.4, 0.6], "components": [
		{"p": [0.1, 0.1, 0.9, 0.9, 0.1]}, {"p": [0.8, 0.9, 0.1, 0.2, 0.9]}]}`,
	"categorical": `{"family": "categorical", "weights": [0.35, 0.65], "components": [
		{"categories": [{"column": 0, "symbols": ["a", "b", "c"], "probabilities": [0.8, 0.1, 0.1]}, {"column": 1, "symbols": ["x", "y"], "probabilities": [0.9, 0.1]},
			{"column": 2, "symbols": ["p", "q", "r"], "probabilities": [0.1, 0.8, 0.1]}, {"column": 3, "symbols": ["u", "v"], "probabilities": [0.1, 0.9]}]},
		{"categories": [{"column": 0, "symbols": ["a", "b", "c"], "probabilities": [0.1, 0.3, 0.6]}, {"column": 1, "symbols": ["x", "y"], "probabilities": [0.1, 0.9]},
			{"column": 2, "symbols": ["p", "q", "r"], "probabilities": [0.5, 0.1, 0.4]}, {"column": 3, "symbols": ["u", "v"], "probabilities": [0.9, 0.1]}]}]}`,
	"mixed": `{"family": "mixed", "weights": [0.25, 0.75], "components": [
		{"mean": [0, 5], "variance": [1, 4], "categories": [{"column": 1, "symbols": ["off", "on"], "probabilities": [0.9, 0.1], "unseen_probability": 1e-4}]},
		{"mean": [4, 1], "variance": [1, 1], "categories": [{"column": 1, "symbols": ["on", "off"], "probabilities": [0.8, 0.2], "unseen_probability": 1e-4}]}]}`,
}

func decodeGeneric(t *testing.T, document string) *Generic {
	t.Helper()
	set := Fields(t, "%s", document)
	model := NewGenericDecoder(testFamilies)(set)
	Must(0, set.Err())
	return model.(*Generic)
}

func sampleGeneric(t *testing.T, model *Generic, rowCount int) *dataset.Data {
	samples := Must(model.Sample(t.Context(), models.InferenceOptions{Count: rowCount, Seed: 1}))
	return &dataset.Data{Values: samples.Values, Categories: samples.Categories}
}

func fitGeneric(t *testing.T, init models.Model, data *dataset.Data, options string, args ...any) (*Generic, *models.Report) {
	t.Helper()
	model, report := Fit(t.Context(), t, WithDecoder(DefaultGenericOptions(testFamilies), NewGenericTrainer), init, data, options, args...)
	return decodeGeneric(t, string(Must(model.MarshalJSON()))), report
}

func scoreGeneric(t *testing.T, model *Generic, data *dataset.Data) *models.Scores {
	return Must(model.Score(t.Context(), data, models.InferenceOptions{}))
}

func TestGenericFitRecoversEachFamily(t *testing.T) {
	for name, document := range genericDocuments {
		for _, missingFraction := range []float64{0, 0.15} {
			t.Run(fmt.Sprintf("%s/missing=%v", name, missingFraction), func(t *testing.T) {
				truth, random := decodeGeneric(t, document), numeric.NewRandom(2, 0)
				data := sampleGeneric(t, truth, 3000)
				for _, column := range data.Values {
					for i := range column {
						if random.Float64() < missingFraction {
							column[i] = math.NaN()
						}
					}
				}
				model, report := fitGeneric(t, nil, data, `{"family": %q}`, name)
				AssertAllNear(t, "the weights", slices.Sorted(slices.Values(model.Weights)), truth.Weights, 0.03)
				got, want := scoreGeneric(t, model, data).LogLikelihood(), scoreGeneric(t, truth, data).LogLikelihood()
				AssertNear(t, "the reported log-likelihood", *report.LogLikelihood, got, 1e-6)
				if got < want {
					t.Errorf("the log-likelihood is %v, below the %v of the generating parameters", got, want)
				}
			})
		}
	}
}

func TestGenericFitTreatsWeightsAsCopies(t *testing.T) {
	for name, document := range genericDocuments {
		t.Run(name, func(t *testing.T) {
			init := decodeGeneric(t, document)
			weighted := sampleGeneric(t, init, 300)
			copied := &dataset.Data{Categories: weighted.Categories}
			for _, column := range weighted.Values {
				copied.Values = append(copied.Values, slices.Concat(column[:200], column[:100]))
			}
			weighted.Weights = slices.Concat(slices.Repeat([]float64{2}, 100), slices.Repeat([]float64{1}, 100), make([]float64, 100))
			got, _ := fitGeneric(t, init, weighted, `{"max_iterations": 5, "accelerate": false}`)
			want, _ := fitGeneric(t, init, copied, `{"max_iterations": 5, "accelerate": false}`)
			AssertAllNear(t, "the log densities", scoreGeneric(t, got, copied).LogDensities, scoreGeneric(t, want, copied).LogDensities, 1e-8)
		})
	}
}

func TestGenericFitKeepsFixedParameters(t *testing.T) {
	init := decodeGeneric(t, genericDocuments["poisson"])
	data := sampleGeneric(t, init, 200)
	for fixed, want := range map[string][2]bool{"weights": {true, false}, "components": {false, true}} {
		t.Run(fixed, func(t *testing.T) {
			model, _ := fitGeneric(t, init, data, `{"fixed": [%q]}`, fixed)
			got := [2]bool{slices.Equal(model.Weights, init.Weights), slices.Equal(Must(model.Components.MarshalComponent(1)), Must(init.Components.MarshalComponent(1)))}
			if got != want {
				t.Errorf("the weights and the components are unchanged: %v, want %v", got, want)
			}
		})
	}
}

func TestStudentTEstimatesDegreesOfFreedom(t *testing.T) {
	model, _ := fitGeneric(t, nil, sampleGeneric(t, decodeGeneric(t, genericDocuments["student-t"]), 30_000), `{"family": "student-t", "components": 2}`)
	AssertAllNear(t, "log ν", numeric.Logs(model.Components.(*studentt.Components).DegreesOfFreedom), numeric.Logs([]float64{3, 8}), 0.15)
}

func TestStudentTRecoversMeansDespiteOutliers(t *testing.T) {
	const rowCount, outlierCount = 2000, 100
	planted := [][]float64{{0, 0}, {8, 8}, {16, 0}}
	for seed, outlierRange := range []float64{100, 300, 1000, 10_000} {
		t.Run(fmt.Sprint(outlierRange), func(t *testing.T) {
			random, data := numeric.NewRandom(uint64(seed), 0), &dataset.Data{Values: numeric.NewColumns(2, rowCount)}
			for i := range rowCount {
				numeric.SetRow(data.Values, i, Map(planted[i%len(planted)], func(mean float64) float64 {
					if i < outlierCount {
						return outlierRange * (random.Float64() - 0.3)
					}
					return mean + random.NormFloat64()
				}))
			}
			measureError := func(familyName string) (maxDistance float64) {
				model, report := fitGeneric(t, nil, data, `{"family": %q, "components": 3}`, familyName)
				t.Log(string(Must(model.MarshalJSON())), report.Iterations, *report.LogLikelihood)
				for k, want := range planted {
					mean, _ := model.Components.Moments(k)
					maxDistance = max(maxDistance, floats.Distance(mean, want, 2))
				}
				return maxDistance
			}
			if robust, plain := measureError("student-t"), measureError("gaussian"); robust > 0.2 || plain < 2 {
				t.Errorf("the largest error of a mean is %v for Student-t and %v for the Gaussian, want below 0.2 and above 2", robust, plain)
			}
		})
	}
}

// TestMixedInferenceMatchesBayesRule uses data whose categories are indexed unlike the model's, and include an unseen one.
func TestMixedInferenceMatchesBayesRule(t *testing.T) {
	ctx, model, nan := t.Context(), decodeGeneric(t, genericDocuments["mixed"]), math.NaN()
	data := &dataset.Data{Values: [][]float64{{1, 1, 1, 1}, {1, 0, nan, 1}, {3, 3, 3, nan}}, Categories: [][]string{nil, {"jammed", "on"}, nil}}
	computeNormal := func(x, mean, variance float64) float64 {
		return math.Exp(-(x-mean)*(x-mean)/variance/2) / math.Sqrt(2*math.Pi*variance)
	}
	firstColumn := []float64{0.25 * computeNormal(1, 0, 1), 0.75 * computeNormal(1, 4, 1)}
	numbers := []float64{firstColumn[0] * computeNormal(3, 5, 4), firstColumn[1] * computeNormal(3, 1, 1)}
	on := []float64{0.1, 0.8}

	AssertAllNear(t, "the log densities", scoreGeneric(t, model, data).LogDensities,
		numeric.Logs([]float64{floats.Dot(numbers, on), 1e-4 * floats.Sum(numbers), floats.Sum(numbers), floats.Dot(firstColumn, on)}), 1e-12)
	AssertNear(t, "the responsibility", Must(model.Classify(ctx, data, models.InferenceOptions{})).Probabilities[0][0], numbers[0]*on[0]/floats.Dot(numbers, on), 1e-12)

	imputed := Must(model.Impute(ctx, data, models.InferenceOptions{}))
	AssertNear(t, "the imputed number", imputed.Values[2][3], (5*firstColumn[0]*on[0]+firstColumn[1]*on[1])/floats.Dot(firstColumn, on), 1e-12)
	for row, want := range []string{"on", "jammed", "off", "on"} {
		if got := imputed.Categories[1][int(imputed.Values[1][row])]; got != want {
			t.Errorf("row %d has the category %q, want %q", row, got, want)
		}
	}

	expected := Must(model.Explain(ctx, data, models.InferenceOptions{}, []int{0, 1}))
	AssertNear(t, "the expected number", expected.Mean[2][0], imputed.Values[2][3], 1e-12)
	for i, probability := range []float64{floats.Dot(numbers, on) / floats.Sum(numbers), 1e-4} {
		got := expected.Categories[1][i]
		AssertNear(t, "the category's probability", got.Probability, probability, 1e-12)
		if got.Mode != "off" {
			t.Errorf("row %d has the mode %q, want \"off\"", i, got.Mode)
		}
	}
}

func TestGenericDecoderRejectsInvalidDocuments(t *testing.T) {
	const category = `{"column": %d, "symbols": ["a"], "probabilities": [1]}`
	newMixed := func(column int) string {
		return fmt.Sprintf(`{"mean": [0], "variance": [1], "categories": [`+category+`]}`, column)
	}
	for name, test := range map[string]struct{ family, second, pointer string }{
		"other column types":      {"mixed", newMixed(1), "/components/1"},
		"column out of range":     {"mixed", newMixed(2), "/components/1/categories/0/column"},
		"other kind":              {"mixed", `{"kind": "poisson", "rates": [1, 2]}`, "/components/1/kind"},
		"no columns":              {"mixed", `{}`, "/components/1/mean"},
		"numbers in categorical":  {"categorical", newMixed(0), "/components"},
		"repeated category index": {"mixed", fmt.Sprintf(`{"categories": [`+category+`, `+category+`]}`, 0, 0), "/components/1/categories/1/column"},
	} {
		t.Run(name, func(t *testing.T) {
			set := Fields(t, `{"family": %q, "weights": [0.5, 0.5], "components": [%s, %s]}`, test.family, newMixed(0), test.second)
			NewGenericDecoder(testFamilies)(set)
			AssertErrorAt(t, set.Err(), test.pointer)
		})
	}
}

func TestGenericOptionsRejectInapplicableFields(t *testing.T) {
	for _, test := range []struct {
		options, pointer string
		init             models.Model
	}{
		{`{"family": "poisson", "covariance_type": "diag"}`, "/covariance_type", nil},
		{`{"family": "student-t", "pseudocount": 1}`, "/pseudocount", nil},
		{`{"family": "bernoulli"}`, "/family", decodeGeneric(t, genericDocuments["poisson"])},
		{`{}`, "/init", Single{}},
	} {
		t.Run(test.pointer, func(t *testing.T) {
			AssertErrorAt(t, DecodeOptions(t, DefaultGenericOptions(testFamilies), test.options).Validate(test.init), test.pointer)
		})
	}
}
