package language

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/modeltest"
	"latentd/internal/models/neural"
	"latentd/internal/models/neural/neuraltest"
	"latentd/internal/numeric"
)

var kind = neuraltest.Kind{NewTrainer: modeltest.WithDecoder(DefaultOptions(), NewTrainer), Decode: Decode}

var bracketPairs = []string{"()", "[]"}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	data := neuraltest.NewTextData(neuraltest.GenerateBracketLines(5)...)
	for _, hasEndToken := range []bool{true, false} {
		t.Run(fmt.Sprint("hasEndToken=", hasEndToken), func(t *testing.T) {
			m := newModel(modeltest.Must(family.NewVocabulary(data.Symbols)), 3, 2, []int{5, 4}, hasEndToken)
			tokens, _ := m.tokenize(data)
			var indices []int32
			for index, token := range tokens {
				if hasEndToken || token != m.endToken() {
					indices = append(indices, int32(index))
				}
			}
			neuraltest.CheckGradient(t, m.newObjectiveFunc(tokens, 0.3), m.layout.NewParameters(), indices)
		})
	}
}

func TestPerplexityMatchesMarkovChain(t *testing.T) {
	random := numeric.NewRandom(0, 0)
	var transitions [5][5][5]float64 // of a letter, given the two before; many are 0
	for pair := range 25 {
		row := transitions[pair/5][pair%5][:]
		for range 4 {
			row[random.IntN(5)] += random.ExpFloat64()
		}
		floats.Scale(1/floats.Sum(row), row)
	}
	sampleChain := func(length int) (data *dataset.Data, logLikelihood float64) {
		letters, a, b := make([]byte, length), 0, 0
		for i := range letters {
			c := numeric.NewCategoricalSampler(transitions[a][b][:]).Sample(random)
			logLikelihood += math.Log(transitions[a][b][c])
			letters[i], a, b = byte('a'+c), b, c
		}
		return neuraltest.NewTextData(string(letters)), logLikelihood
	}
	training, _ := sampleChain(20_000)
	model, _ := kind.Fit(t, training, `{"epochs": 25}`)
	if contextLength := model.Input().HistoryLength; contextLength != 2 && contextLength != 4 {
		t.Errorf("the context is %d, for a chain that needs 2", contextLength)
	}
	testData, exactLogLikelihood := sampleChain(20_000)
	if ratio := math.Exp((exactLogLikelihood - floats.Sum(neuraltest.Score(t, model, testData))) / 20_000); ratio < 1 || ratio > 1.02 {
		t.Errorf("the perplexity is %v times the chain's", ratio)
	}
}

func TestLongRangeDependency(t *testing.T) {
	fitted, _ := kind.Fit(t, neuraltest.NewTextData(neuraltest.GenerateBracketLines(1000)...), `{"epochs": 40}`)
	model := fitted.(*Model)
	t.Run("anomalies score low at their index", func(t *testing.T) {
		result := modeltest.Must(model.Score(t.Context(), neuraltest.NewTextData("(abcab)", "(abcab]", "[abzab]", "[ab"), models.InferenceOptions{}))
		scores := result.LogDensities
		modeltest.AssertAllNear(t, "a normal line", scores[:7], modeltest.Map([]float64{0.5, 1. / 3, 1. / 3, 1. / 3, 1. / 3, 1. / 3, 1}, math.Log), 0.4)
		for anomaly, score := range map[string]float64{"wrong bracket": scores[13], "unknown symbol": scores[17], "early end": result.EndLogProbabilities[3]} {
			if score > -5 || math.IsInf(score, 0) {
				t.Errorf("%s: %v", anomaly, score)
			}
		}
		modeltest.AssertNear(t, "total", result.LogLikelihood(), floats.Sum(scores)+floats.Sum(result.EndLogProbabilities), 1e-9)
	})
	t.Run("an open sequence has no end", func(t *testing.T) {
		prefixScorer := modeltest.WithCallOptions(t, model, "score", `{"complete": false}`).(models.Scorer)
		result := modeltest.Must(prefixScorer.Score(t.Context(), neuraltest.NewTextData("[ab"), models.InferenceOptions{}))
		modeltest.AssertNear(t, "total", result.LogLikelihood(), floats.Sum(result.LogDensities), 1e-12)
	})
	t.Run("predict gives the next row's score", func(t *testing.T) {
		data := neuraltest.NewTextData(neuraltest.GenerateBracketLines(12)...)
		result := modeltest.Must(model.Score(t.Context(), data, models.InferenceOptions{}))
		next := modeltest.FindSeries(modeltest.Must(model.Predict(t.Context(), data, models.InferenceOptions{})).Series, "next")
		for row := range data.RowCount() {
			token, want, total := int(model.endToken()), result.EndLogProbabilities[row/7], 0.0
			if row%7 < 6 {
				token, want = int(data.Values[0][row+1]), result.LogDensities[row+1]
			}
			for _, column := range next {
				total += column[row]
			}
			modeltest.AssertAllNear(t, "log probability and total", []float64{math.Log(next[token][row]), total}, []float64{want, 1}, 1e-12)
		}
	})
	t.Run("temperature", func(t *testing.T) {
		countWellFormed := func(temperature float64) (count, distinct int) {
			sampler := modeltest.WithCallOptions(t, model, "sample", `{"temperature": %v}`, temperature).(models.Sampler)
			result, lines := modeltest.Must(sampler.Sample(t.Context(), models.InferenceOptions{Count: 700})), make([]string, 700)
			for i, sequence := range result.Sequences {
				lines[int(sequence)] += model.vocabulary.Symbols[int(result.Values[0][i])]
			}
			lines = slices.DeleteFunc(lines, func(line string) bool { return len(line) != 7 || !slices.Contains(bracketPairs, line[:1]+line[6:]) })
			return len(lines), len(slices.Compact(slices.Sorted(slices.Values(lines))))
		}
		if count, distinct := countWellFormed(0); count != 100 || distinct != 1 {
			t.Errorf("at 0, %d lines are well formed, of %d kinds", count, distinct)
		}
		if count, distinct := countWellFormed(1); count < 90 || distinct < 60 {
			t.Errorf("at 1, %d lines are well formed, of %d kinds", count, distinct)
		}
		if count, _ := countWellFormed(20); count > 10 {
			t.Errorf("at 20, %d lines are well formed", count)
		}
	})
}

func TestUnknownSymbolScoresLikeValidationOnlySymbol(t *testing.T) {
	lines := slices.Repeat([]string{"abc"}, 300)
	lines[neural.ChooseValidationSpans(len(lines), 1)[0].From] = "abx"
	model, _ := kind.Fit(t, neuraltest.NewTextData(lines...), `{"context": 2, "hidden": [8], "epochs": 100}`)
	scores := neuraltest.Score(t, model, neuraltest.NewTextData("abx", "aby"))
	modeltest.AssertNear(t, "the unknown symbol's score", scores[5], scores[2], 1e-6)
}

func TestFitOnMinimalCorpora(t *testing.T) {
	for _, data := range []*dataset.Data{neuraltest.NewTextData("a"), neuraltest.NewTextData("a", "a"), neuraltest.NewTextData(strings.Repeat("ab", 10)), neuraltest.NewTextData(slices.Repeat([]string{"a"}, 20)...)} {
		model, _ := kind.Fit(t, data, `{"epochs": 100}`)
		if total := floats.Sum(neuraltest.Score(t, model, data)); !(total > -0.3*float64(data.RowCount()) && total <= 0) {
			t.Errorf("%v scores %v", data.Values, total)
		}
	}
}
