package detector_test

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// measureAlarmRate returns the fraction of rows whose p-value is at most threshold.
func measureAlarmRate(t *testing.T, model *catalog.Document, data *dataset.Data, threshold float64) float64 {
	t.Helper()
	pValues := catalogtest.Call(t, "score", model, `"fields": ["p_value"]`, data).FindColumn("p_value")
	return float64(floats.Count(func(p float64) bool { return p <= threshold }, pValues)) / float64(len(pValues))
}

func TestCalibrationAllowsForDrift(t *testing.T) {
	const fitCount, trainingRowCount, testRowCount, nominalRate = 100, 400, 100, 0.01
	meanRate := 0.0
	for seed := range uint64(fitCount) {
		data := generator{columnCount: 4, autocorrelation: 0.998}.generateRows(trainingRowCount+testRowCount, numeric.NewRandom(seed, 0))
		model, _ := catalogtest.Fit(t, "gaussian", "", data.Slice(dataset.Span{To: trainingRowCount}))
		meanRate += measureAlarmRate(t, model, data.Slice(dataset.Span{From: trainingRowCount, To: data.RowCount()}), nominalRate) / fitCount
	}
	// New rows of a drifting source lie beyond all training rows, so the nominal rate is out of reach. Calibration on
	// folds whose neighbouring rows stay in the training set gives about 15%.
	const maxRate = 0.05
	if meanRate > maxRate {
		t.Errorf("the mean false-alarm rate is %v, want at most %v", meanRate, maxRate)
	}
}

func TestCalibrationDetectsAnomaliesWhenRowsAreSortedByRegime(t *testing.T) {
	// The second regime fills the last of the ten folds exactly, so no other fold has any of its rows.
	const rowCount, regimeStart = 1000, 900
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, data := numeric.NewRandom(seed, 0), &dataset.Data{Values: numeric.NewColumns(2, rowCount)}
			for _, column := range data.Values {
				for row := range column {
					column[row] = random.NormFloat64()
				}
				floats.AddConst(30, column[regimeStart:])
			}
			model, _ := catalogtest.Fit(t, "gmm", `"components": 2`, data)
			// Six standard deviations from the first regime: the true p-value is below 1e-7.
			pValue := catalogtest.Call(t, "score", model, "", catalogtest.NewData([]float64{-6, 0})).FindColumn("p_value")[0]
			if pValue > 0.001 {
				t.Errorf("the p-value of an outlier is %v, want at most 0.001", pValue)
			}
		})
	}
}

func TestCalibrationFollowsRowWeights(t *testing.T) {
	// Rows from N(0, 4) with importance weights represent N(0, 1). Unweighted, their tail is far too heavy.
	const rowCount, nominalRate = 4000, 0.01
	random := numeric.NewRandom(1, 0)
	data := &dataset.Data{Values: numeric.NewColumns(1, rowCount), Weights: make([]float64, rowCount)}
	for row := range rowCount {
		value := 2 * random.NormFloat64()
		data.Values[0][row], data.Weights[row] = value, 2*math.Exp(-3*value*value/8)
	}
	testData := &dataset.Data{Values: numeric.NewColumns(1, 50_000)}
	for row := range testData.RowCount() {
		testData.Values[0][row] = random.NormFloat64()
	}
	for kind, options := range map[string]string{"gaussian": "", "gmm": `"components": 2`, "bayesian-gmm": `"components": 2`} {
		t.Run(kind, func(t *testing.T) {
			model, _ := catalogtest.Fit(t, kind, options, data)
			modeltest.AssertNear(t, "false-alarm rate", measureAlarmRate(t, model, testData, nominalRate), nominalRate, 0.3*nominalRate)
		})
	}
}

func TestCalibrationHoldsOutWholeClusters(t *testing.T) {
	const fitCount, rowCount, maxWeight, nominalRate = 10, 60, 10, 0.01
	source := generator{columnCount: 4}
	testData := source.generateRows(2000, numeric.NewRandom(99, 0))
	for kind, options := range map[string]string{"gaussian": "", "gmm": `"components": 4`, "kde": "", "regression": `"target": "0"`} {
		t.Run(kind, func(t *testing.T) {
			meanRate := 0.0
			for seed := range uint64(fitCount) {
				random := numeric.NewRandom(seed, 0)
				data := source.generateRows(rowCount, random)
				for range rowCount {
					data.Weights = append(data.Weights, float64(1+random.IntN(maxWeight)))
				}
				model, _ := catalogtest.Fit(t, kind, options, data)
				meanRate += measureAlarmRate(t, model, testData, nominalRate) / fitCount
			}
			if meanRate > 1.5*nominalRate {
				t.Errorf("the mean false-alarm rate is %v, expected at most %v", meanRate, 1.5*nominalRate)
			}
		})
	}
}

func TestCalibrationExtrapolatesHeavyTails(t *testing.T) {
	const fitCount, nominalRate = 300, 0.001
	source := generator{columnCount: 2, degreesOfFreedom: 4}
	meanRatio := 0.0
	for seed := range uint64(fitCount) {
		c := calibrationCase{kind: "gaussian", options: `"window": 10, "calibration": "stationary"`, rows: 400, generator: source}
		meanRatio += c.measureAlarmRatios(t, seed, source.generateRows(5000, numeric.NewRandom(seed, 99)), nominalRate)[0] / fitCount
	}
	if meanRatio > 2 {
		t.Errorf("false alarms are %.2f times the nominal rate, expected at most 2", meanRatio)
	}
}
