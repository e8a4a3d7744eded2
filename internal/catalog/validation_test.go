package catalog_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/modeltest"
	"latentd/internal/timestamp"
)

// A source returns the mean of the three columns of each successive row.
type source func(random *rand.Rand, row, rowCount int) [3]float64

// simulateSeries returns timestamped rows of a source plus AR(1) noise of unit variance.
func simulateSeries(seed uint64, rowCount int, autocorrelation float64, getMean source) *dataset.Data {
	random := rand.New(rand.NewPCG(seed, 17))
	data := &dataset.Data{Columns: []string{"flow", "pressure", "temperature"}, Values: make([][]float64, 3)}
	noise := [3]float64{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}
	for row := range rowCount {
		for j, mean := range getMean(random, row, rowCount) {
			noise[j] = autocorrelation*noise[j] + math.Sqrt(1-autocorrelation*autocorrelation)*random.NormFloat64()
			data.Values[j] = append(data.Values[j], mean+noise[j])
		}
		data.Times = append(data.Times, int64(row)*1e9)
	}
	return data
}

func getConstantMean(*rand.Rand, int, int) (mean [3]float64) { return mean }

func newRegimeSource(switchProbability float64) source {
	regime := 0
	return func(random *rand.Rand, _, _ int) (mean [3]float64) {
		if random.Float64() < switchProbability {
			regime = (regime + 1 + random.IntN(2)) % 3
		}
		mean[regime] = 6
		return mean
	}
}

func getRisingMean(_ *rand.Rand, row, rowCount int) [3]float64 {
	const totalRise = 30
	return [3]float64{2: totalRise * float64(row) / float64(rowCount)}
}

func newRandomWalkSource() source {
	level := 0.0
	return func(random *rand.Rand, _, _ int) [3]float64 {
		level += 10 * random.NormFloat64()
		return [3]float64{level}
	}
}

func TestForwardValidationPassesSourcesThatHoldTheRate(t *testing.T) {
	for _, c := range []struct {
		name, kind, options string
		rowCount, fitCount  int
		autocorrelation     float64
		source              source
	}{
		{"independent", "gaussian", "", 200, 100, 0, getConstantMean},
		{"autocorrelated", "gaussian", "", 1000, 100, 0.9, getConstantMean},
		{"few correlation times", "gaussian", `"lags": 1`, 400, 100, 0.98, getConstantMean},
		{"lags and window", "gaussian", `"lags": 2, "window": 10`, 600, 100, 0.9, getConstantMean},
		{"regimes under a gaussian", "gaussian", "", 2000, 100, 0, newRegimeSource(0.01)},
		{"regimes under an hmm", "hmm", `"states": 3, "restarts": 1`, 1000, 34, 0, newRegimeSource(0.02)},
		{"one new regime", "gaussian", "", 1000, 100, 0, func(_ *rand.Rand, row, rowCount int) [3]float64 {
			return [3]float64{20 * float64(row*2/rowCount)}
		}},
		{"season in a large dataset", "gaussian", "", 100_000, 3, 0, func(_ *rand.Rand, row, _ int) [3]float64 {
			return [3]float64{50 * math.Sin(2*math.Pi*float64(row)/1003)}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			failureCount := 0
			for seed := range uint64(c.fitCount) {
				document, report := catalogtest.Fit(t, c.kind, c.options, simulateSeries(seed, c.rowCount, c.autocorrelation, c.source))
				if !report.Validation.Passed || document.Calibration == nil {
					failureCount++
				}
			}
			if 100*failureCount > 3*c.fitCount {
				t.Errorf("%d of %d fits failed validation, expected at most 3%%", failureCount, c.fitCount)
			}
		})
	}
}

func TestForwardValidationFailsOnTrend(t *testing.T) {
	for _, c := range []struct {
		kind, options string
		rowCount      int
	}{
		{"gaussian", "", 1000}, {"gaussian", "", 50_000}, {"gaussian", `"lags": 1`, 1000}, {"gaussian", `"window": 10`, 1000},
		{"gmm", `"components": 3`, 1000}, {"hmm", `"states": 3`, 1000},
	} {
		t.Run(fmt.Sprint(c.kind, c.options, c.rowCount), func(t *testing.T) {
			data := simulateSeries(1, c.rowCount, 0, getRisingMean)
			document, report := catalogtest.Fit(t, c.kind, c.options, data)
			if report.Validation.Passed || !slices.Equal(report.Validation.DriftingColumns, []string{"temperature"}) {
				t.Fatalf("validation is %+v, expected a failure with the drifting column temperature", report.Validation)
			}
			stored := modeltest.Must(catalogtest.MustDecode(string(modeltest.Must(document.MarshalJSON()))).Calibrate(t.Context()))
			if result := catalogtest.Call(t, "score", stored, "", data); result.FindColumn("p_value") != nil || result.FindColumn("log_density") == nil {
				t.Error("the stored model must return log densities and no p-values")
			}
			_, err := catalogtest.TryCall(t, "score", stored, `"false_alarm_rate": 0.01`, data)
			if err == nil || !strings.Contains(err.Error(), `"temperature"`) || !strings.Contains(err.Error(), "calibration=stationary") {
				t.Errorf("the error is %v, expected it to name the column and the option", err)
			}
		})
	}
}

// A rise of three standard deviations leaves most test values of every fold within the training range.
func TestForwardValidationFailsOnTrendWithinRange(t *testing.T) {
	_, report := catalogtest.Fit(t, "gaussian", "", simulateSeries(1, 1000, 0, func(_ *rand.Rand, row, rowCount int) [3]float64 {
		return [3]float64{2: 3 * float64(row) / float64(rowCount)}
	}))
	if report.Validation.Passed || !slices.Equal(report.Validation.DriftingColumns, []string{"temperature"}) {
		t.Errorf("validation is %+v, expected a failure with the drifting column temperature", report.Validation)
	}
}

func TestForwardValidationOfRegressionOnInputWithTrend(t *testing.T) {
	for _, c := range []struct {
		name         string
		rowCount     int
		slope        float64
		expectedPass bool
	}{{"target without the trend", 300, 0, false}, {"target with the trend", 300, 2, true}, {"many rows", 5000, 0, true}} {
		t.Run(c.name, func(t *testing.T) {
			data := simulateSeries(1, c.rowCount, 0, getRisingMean)
			floats.AddScaled(data.Values[0], c.slope, data.Values[2])
			document, report := catalogtest.Fit(t, "regression", `"target": "flow"`, data)
			if report.Validation.Passed != c.expectedPass || report.Validation.ExtrapolatesInputs == c.expectedPass {
				t.Fatalf("validation is %+v, expected passed = %v", report.Validation, c.expectedPass)
			}
			_, err := catalogtest.TryCall(t, "score", document, `"false_alarm_rate": 0.01`, data)
			if !c.expectedPass && (err == nil || !strings.Contains(err.Error(), `errors are unknown (drifting columns: "temperature")`)) {
				t.Errorf("the error is %v, expected it to name the input", err)
			}
		})
	}
}

func TestForwardValidationNamesDriftInIncompleteData(t *testing.T) {
	for _, c := range []struct {
		name, options string
		modifyRow     func(data *dataset.Data, row int)
	}{
		{"time limit reached", `"time_limit": 1e-9`, func(*dataset.Data, int) {}},
		{"rows without a time", "", func(data *dataset.Data, row int) {
			if row%3 == 1 {
				data.Times[row] = timestamp.Missing
			}
		}},
		{"drifting column starts late", "", func(data *dataset.Data, row int) {
			if row < 450 {
				data.Values[2][row] = math.NaN()
			}
		}},
		{"drifting column starts in the second half", "", func(data *dataset.Data, row int) {
			if row < 750 {
				data.Values[2][row] = math.NaN()
			}
		}},
		{"another column starts after the last origin", "", func(data *dataset.Data, row int) {
			if row < 750 {
				data.Values[0][row] = math.NaN()
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			data := simulateSeries(1, 1000, 0, getRisingMean)
			for row := range data.RowCount() {
				c.modifyRow(data, row)
			}
			document, report := catalogtest.Fit(t, "gaussian", c.options, data)
			if document.Calibration != nil || report.Validation == nil || !slices.Equal(report.Validation.DriftingColumns, []string{"temperature"}) {
				t.Errorf("validation is %+v, expected a failure with the drifting column temperature", report.Validation)
			}
		})
	}
}

func TestForwardValidationNamesColumnWithNewCategories(t *testing.T) {
	data := simulateSeries(1, 1000, 0, getConstantMean)
	data.Categories = make([][]string, data.ColumnCount())
	for batch := range 20 {
		data.Categories[1] = append(data.Categories[1], fmt.Sprintf("batch %02d", batch))
	}
	for row := range data.RowCount() {
		data.Values[1][row] = float64(row / 50)
	}
	for row := 1; row < data.RowCount(); row += 2 {
		data.Values[1][row] = 0
	}
	_, report := catalogtest.Fit(t, "mixed", "", data)
	if report.Validation.Passed || !slices.Equal(report.Validation.DriftingColumns, []string{"pressure"}) {
		t.Errorf("validation is %+v, expected a failure with the drifting column pressure", report.Validation)
	}
}

// With a lag, a random walk's innovations are stationary although its level is not.
func TestForwardValidationAcceptsDriftThatLagsAbsorb(t *testing.T) {
	const fitCount = 50
	var passCounts [2]int
	for seed := range uint64(fitCount) {
		for lags := range passCounts {
			_, report := catalogtest.Fit(t, "gaussian", fmt.Sprintf(`"lags": %d`, lags), simulateSeries(seed, 3000, 0, newRandomWalkSource()))
			if report.Validation.Passed {
				passCounts[lags]++
			}
		}
	}
	if passCounts[1] < fitCount*9/10 || passCounts[0] >= passCounts[1] {
		t.Errorf("%v of %d fits passed without and with a lag, expected 90%% with it and fewer without", passCounts, fitCount)
	}
}

func TestForwardValidationIsSkipped(t *testing.T) {
	unordered := simulateSeries(1, 1000, 0, getRisingMean)
	unordered.Times = nil
	for _, c := range []struct {
		name, options string
		data          *dataset.Data
	}{
		{"calibration=stationary", `"calibration": "stationary"`, simulateSeries(1, 1000, 0, getRisingMean)},
		{"unordered rows", "", unordered},
		{"too few rows", "", simulateSeries(1, 99, 0, getRisingMean)},
	} {
		t.Run(c.name, func(t *testing.T) {
			document, report := catalogtest.Fit(t, "gaussian", c.options, c.data)
			if report.Validation != nil || document.Calibration == nil {
				t.Errorf("validation is %+v and calibration is %v, expected only a calibration", report.Validation, document.Calibration)
			}
		})
	}
}
