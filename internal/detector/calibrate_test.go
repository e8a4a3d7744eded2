package detector_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func TestCalibrationMatchesFalseAlarmRate(t *testing.T) {
	const fitCount = 12
	for _, c := range []calibrationCase{
		{"few rows", "gaussian", "", 400, generator{columnCount: 20}},
		{"heavy tails", "gaussian", "", 2000, generator{columnCount: 3, degreesOfFreedom: 3}},
		{"autocorrelation", "gaussian", "", 2000, generator{columnCount: 5, autocorrelation: 0.9}},
		{"lags and a window", "gaussian", `"lags": 2, "window": 10`, 3000, generator{columnCount: 4, autocorrelation: 0.9}},
		{"missing values", "gaussian", "", 1000, generator{columnCount: 5, missingProbability: 0.2}},
		{"missing values in lags", "gaussian", `"lags": 1, "window": 5`, 2000, generator{columnCount: 3, autocorrelation: 0.9, missingProbability: 0.1}},
		{"rounding", "gaussian", "", 2000, generator{columnCount: 2, roundingStep: 1}},
		{"many rows", "gaussian", "", 50_000, generator{columnCount: 2, degreesOfFreedom: 5}},
		{"a mixture", "gmm", `"components": 2`, 400, generator{columnCount: 10, stayProbability: 0.5}},
		{"too many components", "gmm", `"components": 6`, 500, generator{columnCount: 4, stayProbability: 0.5}},
		{"a Bayesian mixture", "bayesian-gmm", `"components": 3`, 400, generator{columnCount: 5, stayProbability: 0.5}},
		{"states", "hmm", `"states": 2`, 2000, generator{columnCount: 3, stayProbability: 0.98}},
	} {
		t.Run(c.name, func(t *testing.T) {
			testData, total := c.generateRows(50_000, numeric.NewRandom(99, 0)), make([]float64, 2)
			for seed := range uint64(fitCount) {
				floats.AddScaled(total, 1.0/fitCount, c.measureAlarmRatios(t, seed, testData, 0.01, 0.001))
			}
			if floats.Min(total) < 0.5 || floats.Max(total) > 2 {
				t.Errorf("%s: false alarms are %.2f times the nominal 1%% and 0.1%%", c.name, total)
			}
		})
	}
}

func decodeAndCalibrate(t *testing.T, document string) *catalog.Document {
	return modeltest.Must(catalogtest.MustDecode(document).Calibrate(t.Context()))
}

func TestCalibrateOnSamplesMatchesChiSquaredTail(t *testing.T) {
	model := decodeAndCalibrate(t, `{"kind": "gaussian", "mean": [0, 0, 5], "variance": [1, 1, 4]}`)
	for _, want := range []float64{0.9, 0.3, 0.01, 1e-3, 1e-4} {
		distance := math.Sqrt(distuv.ChiSquared{K: 3}.Quantile(1 - want))
		got := catalogtest.Call(t, "score", model, "", catalogtest.NewData([]float64{distance, 0, 5})).FindColumn("p_value")[0]
		modeltest.AssertNear(t, fmt.Sprint("the p-value over ", want), got/want, 1, 0.3)
	}
}

func TestPValuesAreMonotonicAndRoundTrip(t *testing.T) {
	model, _ := catalogtest.Fit(t, "gaussian", "", generator{columnCount: 1}.generateRows(300, numeric.NewRandom(1, 0)))
	increasing := &dataset.Data{Values: [][]float64{floats.LogSpan(make([]float64, 2000), 1, 1e200)}}
	pValues := catalogtest.Call(t, "score", model, "", increasing).FindColumn("p_value")
	copied := catalogtest.MustDecode(string(modeltest.Must(model.MarshalJSON())))
	modeltest.AssertAllNear(t, "p-values after export", catalogtest.Call(t, "score", copied, "", increasing).FindColumn("p_value"), pValues, 0)
	slices.Reverse(pValues)
	if !slices.IsSorted(pValues) || pValues[0] != 0 || pValues[1999] < 0.2 {
		t.Errorf("p-values do not decrease from at least 0.2 to 0: %v", pValues)
	}
}

func TestPValuesWithMissingValuesAreScaleInvariant(t *testing.T) {
	random := numeric.NewRandom(2, 0)
	noisy := generator{columnCount: 3, autocorrelation: 0.5, missingProbability: 0.1}
	data, testData := noisy.generateRows(500, random), noisy.generateRows(200, random)
	var pValues [][]float64
	for range 2 {
		model, _ := catalogtest.Fit(t, "gaussian", `"lags": 1, "window": 3`, data)
		pValues = append(pValues, slices.DeleteFunc(catalogtest.Call(t, "score", model, "", testData).FindColumn("p_value"), math.IsNaN))
		floats.Scale(1e6, data.Values[1])
		floats.Scale(1e6, testData.Values[1])
	}
	modeltest.AssertAllNear(t, "p-values in other units", pValues[1], pValues[0], 1e-4)
}

func TestScoreFlagsAnomalousSequences(t *testing.T) {
	const length = 10
	generateSequences := func(count int, seed uint64) *dataset.Data {
		data := generator{columnCount: 2}.generateRows(count*length, numeric.NewRandom(seed, 0))
		for run := range count {
			data.SequenceOffsets = append(data.SequenceOffsets, (run+1)*length)
		}
		return data
	}
	model, _ := catalogtest.Fit(t, "hmm", `"states": 1`, generateSequences(1000, 1))
	testData := generateSequences(10_000, 2)
	testData.Values[0][3] = 12
	flags := catalogtest.Call(t, "score", model, "", testData).BySequence[1].Values[0]
	if rate := stat.Mean(flags, nil); flags[0] != 1 || rate < 0.005 || rate > 0.02 {
		t.Errorf("the faulty sequence's flag is %v, and %v of all are flagged", flags[0], rate)
	}
}

func TestUnseenSymbolPValueMatchesMissingMass(t *testing.T) {
	for _, c := range []struct{ kind, options string }{{"categorical", ""}, {"hmm", `"states": 2`}} {
		for _, singletonCount := range []int{0, 40} {
			data := &dataset.Data{Values: numeric.NewColumns(1, 1000), Symbols: []string{"a", "b"}}
			for row := range 1000 {
				data.Values[0][row] = float64(row / 7 % 2)
				if singletonCount > 0 && row%(1000/singletonCount) == 0 {
					data.Values[0][row], data.Symbols = float64(len(data.Symbols)), append(data.Symbols, fmt.Sprintf("c%03d", row))
				}
			}
			model, report := catalogtest.Fit(t, c.kind, c.options, data)
			if strings.Contains(strings.Join(report.Notes, " "), "4% of the rows") != (singletonCount > 0) {
				t.Errorf("with %d symbols that occur once, the notes are %q", singletonCount, report.Notes)
			}
			got := catalogtest.Call(t, "score", model, "", &dataset.Data{Values: [][]float64{{0, 1}}, Symbols: []string{"a", "new"}}).FindColumn("p_value")[1]
			modeltest.AssertNear(t, c.kind+"'s p-value of a new symbol", got, float64(singletonCount)/1000, 0.002)
		}
	}
}
