package detector_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

type rowSource func(rowCount int, random *rand.Rand) *dataset.Data

// newIndependentSource returns a source whose cells are independent samples of generate.
func newIndependentSource(columnCount int, generate func(*rand.Rand) float64) rowSource {
	return func(rowCount int, random *rand.Rand) *dataset.Data {
		data := &dataset.Data{Values: numeric.NewColumns(columnCount, rowCount)}
		for _, column := range data.Values {
			for row := range column {
				column[row] = generate(random)
			}
		}
		return data
	}
}

func computePValues(t *testing.T, model *catalog.Document, rows ...[]float64) []float64 {
	t.Helper()
	return catalogtest.Call(t, "score", model, "", catalogtest.NewData(rows...)).FindColumn("p_value")
}

// TestCalibrationGrid is a small version of the grid of `bench/run calibration`.
func TestCalibrationGrid(t *testing.T) {
	const fitCount = 20
	for name, source := range map[string]rowSource{
		"heavy tails": generator{columnCount: 2, degreesOfFreedom: 5}.generateRows,
		"rounding":    generator{columnCount: 2, roundingStep: 1}.generateRows,
		"missing":     generator{columnCount: 3, missingProbability: 0.1}.generateRows,
		"skew":        newIndependentSource(2, func(r *rand.Rand) float64 { return math.Exp(r.NormFloat64() / 2) }),
		"bounded":     newIndependentSource(2, (*rand.Rand).Float64),
		"zeros":       newIndependentSource(1, func(r *rand.Rand) float64 { return max(0, r.NormFloat64()-0.5) }),
	} {
		testData := source(3000, numeric.NewRandom(99, 0))
		mean, sd := stat.MeanStdDev(slices.DeleteFunc(slices.Clone(testData.Values[0]), math.IsNaN), nil)
		fault := make([]float64, testData.ColumnCount())
		fault[0] = mean + 10*sd
		for _, kind := range []string{"gaussian", "gmm", "bayesian-gmm"} {
			for _, rowCount := range []int{10, 100} {
				t.Run(fmt.Sprint(name, " ", kind, " ", rowCount), func(t *testing.T) {
					t.Parallel()
					var ratioAtPercent, ratioAtPermille float64
					for seed := range uint64(fitCount) {
						model, _ := catalogtest.Fit(t, kind, "", source(rowCount, numeric.NewRandom(seed, 2)))
						ratioAtPercent += measureAlarmRate(t, model, testData, 0.01) / 0.01 / fitCount
						ratioAtPermille += measureAlarmRate(t, model, testData, 0.001) / 0.001 / fitCount
						pValue := computePValues(t, model, fault)[0]
						if rowCount >= 100 && pValue > 0.01 {
							t.Errorf("seed %d: the p-value of a 10-sigma fault is %v, want at most 0.01", seed, pValue)
						}
					}
					if ratioAtPercent > 1.5 || ratioAtPermille > 2 {
						t.Errorf("false alarms are %.2f times the nominal 1%% and %.2f times 0.1%%", ratioAtPercent, ratioAtPermille)
					}
				})
			}
		}
	}
}

func TestScoreFlagsValuesThatWereRareInTraining(t *testing.T) {
	normal := newIndependentSource(1, (*rand.Rand).NormFloat64)
	for _, c := range []struct {
		name          string
		source        rowSource
		rareValue     float64
		rareRowPeriod int
	}{
		{"spike in a constant signal", newIndependentSource(1, func(*rand.Rand) float64 { return 0 }), 10, 600},
		{"error code", normal, -9999, 200},
	} {
		for _, kind := range []string{"gaussian", "gmm", "bayesian-gmm", "hmm"} {
			t.Run(c.name+" "+kind, func(t *testing.T) {
				data := c.source(600, numeric.NewRandom(1, 0))
				for row := 77; row < data.RowCount(); row += c.rareRowPeriod {
					data.Values[0][row] = c.rareValue
				}
				model, _ := catalogtest.Fit(t, kind, "", data)
				pValues := computePValues(t, model, []float64{0}, []float64{0}, []float64{c.rareValue})
				if pValues[1] < 0.05 || pValues[2] > 0.01 {
					t.Errorf("the p-values of a typical and of the rare value are %v", pValues[1:])
				}
			})
		}
	}
}

func TestScoreFlagsRareComponentWithinRangeOfData(t *testing.T) {
	// Three rows of 600 have an error code that lies between two modes, so no cell of them is extreme.
	data := newIndependentSource(1, func(r *rand.Rand) float64 { return r.NormFloat64() + 100*float64(r.IntN(2)) })(600, numeric.NewRandom(1, 0))
	data.Values[0][77], data.Values[0][277], data.Values[0][477] = 50, 50, 50
	for kind, options := range map[string]string{"gmm": `"components": 3`, "hmm": `"states": 3`} {
		t.Run(kind, func(t *testing.T) {
			fitted, _ := catalogtest.Fit(t, kind, options, data)
			model := catalogtest.MustDecode(string(modeltest.Must(fitted.MarshalJSON())))
			pValues := computePValues(t, model, []float64{0}, []float64{50})
			if pValues[0] < 0.05 || pValues[1] > 0.01 {
				t.Errorf("the p-values of a typical value and of the error code are %v", pValues)
			}
		})
	}
}

func TestScoreFlagsExtremeCellDespiteOutliersInTraining(t *testing.T) {
	for name, corrupt := range map[string]func(column []float64){
		"sentinel": func(column []float64) { column[123] = -9999 },
		"start-up transient": func(column []float64) {
			floats.Add(column[:40], floats.Span(make([]float64, 40), 100, 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			data := newIndependentSource(3, (*rand.Rand).NormFloat64)(400, numeric.NewRandom(1, 0))
			corrupt(data.Values[0])
			model, _ := catalogtest.Fit(t, "gaussian", "", data)
			faults := [][]float64{{0, 16, 0}}
			if name == "sentinel" { // it inflates the variance of its column
				faults = append(faults, []float64{16, 0, 0})
			}
			pValues := computePValues(t, model, faults...)
			if floats.Max(pValues) > 0.01 {
				t.Errorf("the p-values of 16-sigma cells are %v, want at most 0.01", pValues)
			}
		})
	}
}

func TestScoreFlagsExtremeCellDespiteManyErrorCodes(t *testing.T) {
	data := newIndependentSource(3, (*rand.Rand).NormFloat64)(20_000, numeric.NewRandom(1, 0))
	for row := 50; row < data.RowCount(); row += 200 {
		data.Values[0][row] = -9999
	}
	model, _ := catalogtest.Fit(t, "gaussian", "", data)
	if pValue := computePValues(t, model, []float64{10, 0, 0})[0]; pValue > 0.01 {
		t.Errorf("the p-value of a 10-sigma cell is %v, expected at most 0.01", pValue)
	}
}

func TestFitNotesThatTooFewRowsFlagNothing(t *testing.T) {
	for rowCount, wantFlag := range map[int]bool{5: false, 12: true} {
		model, report := catalogtest.Fit(t, "gaussian", "", generator{columnCount: 1}.generateRows(rowCount, numeric.NewRandom(1, 0)))
		hasNote := strings.Contains(strings.Join(report.Notes, " "), "fit more rows")
		pValue := computePValues(t, model, []float64{1e4})[0]
		if (pValue <= 0.01) != wantFlag || hasNote == wantFlag {
			t.Errorf("with %d rows, an outlier's p-value is %v and the notes are %q", rowCount, pValue, report.Notes)
		}
	}
}

func TestLanguageModelOfFewSequencesFlagsRunOfUnseenSymbols(t *testing.T) {
	const sequenceCount, length = 53, 30
	random := numeric.NewRandom(1, 0)
	data := &dataset.Data{Values: numeric.NewColumns(1, sequenceCount*length), Symbols: []string{"a", "b", "c"}}
	for row := range data.Values[0] {
		data.Values[0][row] = float64(random.IntN(1 + row%3))
	}
	for sequence := range sequenceCount {
		data.SequenceOffsets = append(data.SequenceOffsets, (sequence+1)*length)
	}
	model, _, err := catalogtest.TryFit(t, "language-model", `"context": 2, "hidden": [8], "calibration": "stationary"`, nil, data)
	if err != nil {
		t.Fatal(err)
	}
	testData := &dataset.Data{
		Values:  [][]float64{slices.Concat(data.Values[0][:length], slices.Repeat([]float64{3}, 1000))},
		Symbols: []string{"a", "b", "c", "unseen"}, SequenceOffsets: []int{length, length + 1000},
	}
	flags := catalogtest.Call(t, "score", model, `"false_alarm_rate": 0.001`, testData).BySequence[1].Values[0]
	modeltest.AssertAllNear(t, "anomaly flags", flags, []float64{0, 1}, 0)
	if count := model.Calibration.Sequences.Count; count != sequenceCount {
		t.Errorf("%d sequences were held out, expected all %d", count, sequenceCount)
	}
}
