package detector_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models"
)

// simulatePlant returns five sensors of one AR(1) process, each with its own noise of standard deviation 0.3.
func simulatePlant(seed uint64, rowCount int) *dataset.Data {
	random, level := rand.New(rand.NewPCG(seed, 3)), 0.0
	data := &dataset.Data{Values: make([][]float64, 5)}
	for range rowCount {
		level = 0.95*level + 0.3*random.NormFloat64()
		for j := range data.Values {
			data.Values[j] = append(data.Values[j], level+0.3*random.NormFloat64())
		}
	}
	return data
}

func TestExplainBlamesOnlyFaultyColumns(t *testing.T) {
	const faultStart, rowCount = 50, 100
	for _, c := range []struct {
		name, kind, options string
		faultyColumns       []int
	}{
		{"independent rows", "gaussian", "", []int{3}},
		{"two faults", "gaussian", "", []int{1, 3}},
		{"mixture", "gmm", `"components": 2`, []int{3}},
		{"lags", "gaussian", `"lags": 3`, []int{3}},
		{"lags and two faults", "gaussian", `"lags": 2`, []int{0, 4}},
		{"lags and window", "gaussian", `"lags": 3, "window": 10`, []int{3}},
		{"hidden states", "hmm", `"states": 3`, []int{3}},
	} {
		t.Run(c.name, func(t *testing.T) {
			document, _ := catalogtest.Fit(t, c.kind, c.options, simulatePlant(1, 1000))
			healthy, faulty := simulatePlant(2, rowCount), simulatePlant(2, rowCount)
			for i, column := range c.faultyColumns {
				for row := faultStart; row < rowCount; row++ {
					faulty.Values[column][row] += 50 / float64(1+i)
				}
			}
			explainedCount := 0
			for _, explanation := range catalogtest.Call(t, "score", document, `"explain": true`, faulty).Explanations {
				if explanation.Row < faultStart {
					continue
				}
				explainedCount++
				for rank, deviation := range explanation.Columns {
					if slices.Contains(c.faultyColumns, deviation.Column) != (rank < len(c.faultyColumns)) {
						t.Fatalf("row %d ranks column %d at %d, and the faulty columns are %v", explanation.Row, deviation.Column, rank, c.faultyColumns)
					}
					if healthyValue := healthy.Values[deviation.Column][explanation.Row]; math.Abs(deviation.Expected-healthyValue) > 2 {
						t.Fatalf("row %d expects %v in column %d, whose healthy value is %v", explanation.Row, deviation.Expected, deviation.Column, healthyValue)
					}
				}
			}
			if explainedCount != rowCount-faultStart {
				t.Errorf("%d faulty rows were explained, expected %d", explainedCount, rowCount-faultStart)
			}
		})
	}
}

func TestExplainAttributesWindowToEarlierSpike(t *testing.T) {
	const spikeRow, window = 30, 10
	document, _ := catalogtest.Fit(t, "gaussian", `"window": 10`, simulatePlant(1, 1000))
	data := simulatePlant(2, spikeRow+window)
	data.Values[2][spikeRow] = 1e6
	explanations := catalogtest.Call(t, "score", document, `"explain": true`, data).Explanations
	for _, explanation := range models.TakeLast(explanations, window) {
		if explanation.Row < spikeRow || explanation.Columns[0].Column != 2 {
			t.Errorf("row %d blames column %d, expected column 2 in the window after row %d", explanation.Row, explanation.Columns[0].Column, spikeRow)
		}
	}
	if len(explanations) < window {
		t.Errorf("%d rows were explained, expected at least %d", len(explanations), window)
	}
}

func TestExplainExpectsPlausibleValuesAfterSpike(t *testing.T) {
	const spikeRow, lags = 30, 2
	document, _ := catalogtest.Fit(t, "gaussian", `"lags": 2`, simulatePlant(1, 1000))
	data := simulatePlant(2, spikeRow+1+lags)
	data.Values[2][spikeRow] = 1e4
	explanations := catalogtest.Call(t, "score", document, `"explain": true`, data).Explanations
	for i, explanation := range models.TakeLast(explanations, 1+lags) {
		if cause := explanation.Columns[0]; explanation.Row != spikeRow+i || cause.Column != 2 || math.Abs(cause.Expected) > 4 {
			t.Errorf("the cause in row %d is %+v, expected column 2 with a mean in its normal range", explanation.Row, cause)
		}
	}
}

func TestExplainBlamesColumnsWhoseSquaresOverflow(t *testing.T) {
	for _, c := range []struct{ kind, options string }{{"gaussian", ""}, {"gmm", `"components": 2`}, {"hmm", `"states": 2`}} {
		t.Run(c.kind, func(t *testing.T) {
			document, _ := catalogtest.Fit(t, c.kind, c.options, simulatePlant(1, 1000))
			data := simulatePlant(2, 1)
			data.Values[2][0], data.Values[4][0] = math.MaxFloat64, -1e300
			deviations := catalogtest.Call(t, "score", document, `"explain": true`, data).Explanations[0].Columns
			if causes := []int{deviations[0].Column, deviations[1].Column}; !slices.Contains(causes, 2) || !slices.Contains(causes, 4) {
				t.Errorf("the causes are %v, expected columns 2 and 4", causes)
			}
		})
	}
}

func newSequences(sequences ...[]float64) *dataset.Data {
	data := &dataset.Data{Values: [][]float64{slices.Concat(sequences...)}, Symbols: []string{"close", "open", "read"}}
	end := 0
	for _, sequence := range sequences {
		end += len(sequence)
		data.SequenceOffsets = append(data.SequenceOffsets, end)
	}
	return data
}

func TestLanguageModelReportsWorstStep(t *testing.T) {
	const closeFile, openFile, readFile = 0, 1, 2
	document, _ := catalogtest.Fit(t, "language-model", `"max_iterations": 12`, newSequences(slices.Repeat([][]float64{{openFile, readFile, closeFile}}, 200)...))
	result := catalogtest.Call(t, "score", document, `"explain": true`, newSequences([]float64{openFile, readFile}, []float64{readFile, readFile, closeFile}))
	truncated, misordered := result.WorstSteps[0], result.WorstSteps[1]
	if truncated.Index != 2 || truncated.Observed != models.EndSymbol || truncated.Expected[0].Symbol != "close" || truncated.Expected[0].Probability < 0.9 {
		t.Errorf("the worst step of a truncated sequence is %+v, expected its end in place of close", truncated)
	}
	if misordered.Observed != "read" || misordered.Probability > 0.1 || misordered.Expected[0].Symbol == "read" {
		t.Errorf("the worst step of a misordered sequence is %+v, expected an improbable read", misordered)
	}
	if len(result.Explanations) == 0 || result.Explanations[0].Row != 2 || result.Explanations[0].Columns[0].Mode != "open" {
		t.Errorf("the explanations are %+v, expected open at row 2 first", result.Explanations)
	}
}
