package detector_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// addTimes gives data one row a minute, with a gap of a day before each of gapRows.
func addTimes(data *dataset.Data, gapRows ...int) *dataset.Data {
	timed, now := *data, time.Duration(0)
	timed.Schema = &dataset.Schema{SamplingInterval: time.Minute}
	for row := range data.RowCount() {
		now += time.Minute
		if slices.Contains(gapRows, row) {
			now += 24 * time.Hour
		}
		timed.Times = append(timed.Times, int64(now))
	}
	return &timed
}

// splitIntoSequences returns data with a sequence that starts at each of firstRows.
func splitIntoSequences(data *dataset.Data, firstRows ...int) *dataset.Data {
	return &dataset.Data{Values: data.Values, SequenceOffsets: append(slices.Clone(firstRows), data.RowCount())}
}

func TestGapActsAsStartOfSequence(t *testing.T) {
	process, random := generator{columnCount: 2, autocorrelation: 0.7, stayProbability: 0.95}, numeric.NewRandom(5, 0)
	training, gapRows := process.generateRows(900, random), []int{100, 102, 103, 400}
	for kind, options := range map[string]string{"gaussian": `"lags": 3, "window": 7`, "gmm": `"components": 2, "lags": 3`, "bayesian-gmm": `"window": 5`} {
		t.Run(kind, func(t *testing.T) {
			options += `, "calibration": "stationary"`
			model, _ := catalogtest.Fit(t, kind, options, addTimes(training, gapRows...))
			reference, _ := catalogtest.Fit(t, kind, options, splitIntoSequences(training, gapRows...))
			if got, want := modeltest.Must(model.Model.MarshalJSON()), modeltest.Must(reference.Model.MarshalJSON()); string(got) != string(want) {
				t.Errorf("got the parameters %s, want %s", got, want)
			}
			for _, rowCount := range []int{500, 140_000} { // the second is inferred in several batches
				data := process.generateRows(rowCount, numeric.NewRandom(5, 1))
				got := catalogtest.Call(t, "score", model, "", addTimes(data, gapRows...))
				want := catalogtest.Call(t, "score", model, "", splitIntoSequences(data, gapRows...))
				for _, name := range []string{"log_density", "p_value"} {
					modeltest.AssertAllNear(t, name, replaceNaN(modeltest.FindSeries(got.Series, name)[0]), replaceNaN(modeltest.FindSeries(want.Series, name)[0]), 1e-9)
				}
				modeltest.AssertNear(t, got.Totals[0].Name, got.Totals[0].Value, want.Totals[0].Value, 1e-9*math.Abs(want.Totals[0].Value))
				if !strings.Contains(strings.Join(got.Notes, "\n"), "4 gaps") {
					t.Errorf("got the notes %q, want one about 4 gaps", got.Notes)
				}
			}
		})
	}
}

func TestGapsAreIndependentOfStreamBatching(t *testing.T) {
	const rowCount = 120
	process := generator{columnCount: 2, autocorrelation: 0.7, stayProbability: 0.95}
	for kind, options := range map[string]string{"gaussian": `"lags": 3, "window": 4`, "hmm": `"states": 2, "lags": 2, "window": 3`} {
		random := numeric.NewRandom(6, 0)
		model, _ := catalogtest.Fit(t, kind, options+`, "calibration": "stationary"`, process.generateRows(600, random))
		data := addTimes(process.generateRows(rowCount, random), 30, 31, 59, 90)
		want := modeltest.FindSeries(catalogtest.Call(t, "score", model, "", data).Series, "p_value")[0]
		for _, batchSize := range []int{1, 2, 10, 30} {
			t.Run(fmt.Sprint(kind, batchSize), func(t *testing.T) {
				var got []float64
				for from, state := 0, ""; from < rowCount; from += batchSize {
					result := catalogtest.Call(t, "score", model, fmt.Sprintf(`"stream_state": %q`, state), data.Slice(dataset.Span{From: from, To: from + batchSize}))
					got, state = append(got, modeltest.FindSeries(result.Series, "p_value")[0]...), result.StreamState
				}
				modeltest.AssertAllNear(t, "p_value", replaceNaN(got), replaceNaN(want), 1e-9)
			})
		}
	}
}

func TestForecastIgnoresRowsBeforeGap(t *testing.T) {
	model := catalogtest.MustDecode(`{"kind": "gaussian", "lags": 2, "mean": [0, 0, 0], "covariance": [[1, 0.5, 0.6], [0.5, 1, 0.5], [0.6, 0.5, 1]]}`)
	result := catalogtest.Call(t, "forecast", model, `"horizon": 1`, addTimes(&dataset.Data{Values: [][]float64{{50, 50, 2}}}, 2))
	modeltest.AssertNear(t, "mean", modeltest.FindSeries(result.Series, "mean")[0][0], 0.5*2, 1e-12)
}
