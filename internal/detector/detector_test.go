package detector_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

var nan = math.NaN()

// replaceNaN replaces NaN by −1, which makes it comparable.
func replaceNaN(values []float64) []float64 {
	return modeltest.Map(values, func(x float64) float64 {
		if math.IsNaN(x) {
			return -1
		}
		return x
	})
}

func TestScoreIsIndependentOfStreamBatching(t *testing.T) {
	const rows = 300
	const hmmOptions = `"states": 2, "lags": 2, "window": 4`
	for seed, c := range []struct {
		kind, options      string
		missingProbability float64
	}{
		{"gaussian", `"lags": 3, "window": 7`, 0.1}, {"gmm", `"components": 2, "lags": 1`, 0.1}, {"bayesian-gmm", `"components": 2, "window": 5`, 0.1},
		{"hmm", hmmOptions, 0.1}, {"hmm", hmmOptions, 0.01}, {"hmm", hmmOptions, 0.01}, // most short batches are then complete
	} {
		kind, options, random := c.kind, c.options, numeric.NewRandom(uint64(seed), 0)
		process := generator{columnCount: 2, autocorrelation: 0.7, stayProbability: 0.95, missingProbability: c.missingProbability}
		model, _ := catalogtest.Fit(t, kind, options, process.generateRows(600, random))
		machines := []*dataset.Data{process.generateRows(rows, random), process.generateRows(rows, random), process.generateRows(rows, random)}
		sent, state, got := make([]int, len(machines)), "", make([]map[string][]float64, len(machines))
		for slices.Min(sent) < rows {
			batch, machineIndices := &dataset.Data{Values: make([][]float64, 2)}, []int{}
			for _, m := range random.Perm(len(machines)) {
				if to := min(rows, sent[m]+random.IntN(1<<random.IntN(8))); to > sent[m] {
					for j, column := range machines[m].Values {
						batch.Values[j] = append(batch.Values[j], column[sent[m]:to]...)
					}
					batch.SequenceOffsets, batch.SequenceIDs, machineIndices, sent[m] = append(batch.SequenceOffsets, batch.RowCount()), append(batch.SequenceIDs, fmt.Sprint("m", m)), append(machineIndices, m), to
				}
			}
			if len(machineIndices) == 0 {
				continue
			}
			result := catalogtest.Call(t, "score", model, fmt.Sprintf(`"stream_state": %q`, state), batch)
			state = result.StreamState
			for s, m := range machineIndices {
				if got[m] == nil {
					got[m] = map[string][]float64{}
				}
				for _, series := range result.Series {
					got[m][series.Name] = append(got[m][series.Name], series.Values[0][batch.SequenceSpan(s).From:batch.SequenceOffsets[s]]...)
				}
			}
		}
		tolerance := map[string]float64{"hmm": 1e-11}[kind] // short batches are filtered in log space, and long ones with scaling
		for m, machine := range machines {
			for _, series := range catalogtest.Call(t, "score", model, "", machine).Series {
				modeltest.AssertAllNear(t, kind+"'s "+series.Name, replaceNaN(got[m][series.Name]), replaceNaN(series.Values[0]), tolerance)
			}
		}
	}
}

func TestWindowAveragesNonMissingScores(t *testing.T) {
	model := decodeAndCalibrate(t, `{"kind": "gaussian", "mean": [0], "variance": [1], "window": 3}`)
	result := catalogtest.Call(t, "score", model, "", &dataset.Data{Values: [][]float64{{1, 2, nan, 0.5, 1e150, 0, 1, -1}}})
	logs := result.FindColumn("log_density")
	p := func(rows ...int) float64 {
		mean := []float64{stat.Mean(numeric.Gather(logs, rows), nil)}
		model.Calibration.Rows.ConvertToPValues(mean)
		return mean[0]
	}
	modeltest.AssertAllNear(t, "p-values", replaceNaN(result.FindColumn("p_value")), []float64{-1, -1, -1, p(0, 1, 3), p(1, 3, 4), p(3, 4, 5), p(4, 5, 6), p(5, 6, 7)}, 1e-12)
	modeltest.AssertAllNear(t, "anomaly flags", replaceNaN(result.FindColumn("anomaly")), []float64{-1, -1, -1, 0, 1, 1, 1, 0}, 0)
}

func TestStreamStateFromOtherModelKeepsOnlyHistoryRows(t *testing.T) {
	process, random := generator{columnCount: 2, autocorrelation: 0.7}, numeric.NewRandom(4, 0)
	old, _ := catalogtest.Fit(t, "gaussian", `"lags": 2, "window": 3`, process.generateRows(300, random))
	next, _ := catalogtest.Fit(t, "gaussian", `"lags": 2, "window": 3`, process.generateRows(300, random))
	data := process.generateRows(20, random)
	state := catalogtest.Call(t, "score", old, "", data.Slice(dataset.Span{To: 10})).StreamState
	result, unbatched := catalogtest.Call(t, "score", next, fmt.Sprintf(`"stream_state": %q`, state), data.Slice(dataset.Span{From: 10, To: 20})), catalogtest.Call(t, "score", next, "", data)
	modeltest.AssertAllNear(t, "log densities", result.FindColumn("log_density"), unbatched.FindColumn("log_density")[10:], 0)
	modeltest.AssertAllNear(t, "p-values", replaceNaN(result.FindColumn("p_value")), append([]float64{-1, -1}, unbatched.FindColumn("p_value")[12:]...), 1e-12)
	if !strings.Contains(result.Notes[0], "another model or version") {
		t.Errorf("the notes are %q", result.Notes)
	}
	_, err := catalogtest.TryCall(t, "score", next, fmt.Sprintf(`"stream_state": %q`, state[:len(state)-4]), data)
	modeltest.AssertErrorAt(t, err, "/stream_state")
}

func TestExplanationConditionsOnOtherColumnsAndHistory(t *testing.T) {
	const states = `{"kind": "hmm", "initial": [0.5, 0.5], "transition": [[1, 0], [0, 1]], "emissions": [
		{"kind": "gaussian", "mean": [0], "variance": [1]}, {"kind": "gaussian", "mean": [20], "variance": [4]}]}`
	for _, c := range []struct {
		document string
		data     *dataset.Data
		want     []detector.Deviation // of the last row
	}{
		{`{"kind": "gaussian", "mean": [0, 0, 0], "covariance": [[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]]}`, catalogtest.NewData([]float64{0, 0, 0}, []float64{1, -2, nan}),
			[]detector.Deviation{{Column: 1, Expected: 0.8, Z: -2.8 / 0.6}, {Column: 0, Expected: 0, Z: 1}}},
		{`{"kind": "gaussian", "lags": 1, "mean": [0, 0], "covariance": [[1, 0.8], [0.8, 1]]}`, catalogtest.NewData([]float64{2}, []float64{-2}),
			[]detector.Deviation{{Expected: 1.6, Z: -6}}},
		{`{"kind": "gmm", "covariance_type": "spherical", "weights": [0.5, 0.5], "means": [[0, 0, 0], [20, 20, 20]], "covariances": [1, 1]}`,
			catalogtest.NewData([]float64{20, 25, 21}), []detector.Deviation{{Column: 1, Expected: 20, Z: 5}, {Column: 2, Expected: 20, Z: 1}, {Expected: 20}}},
		{states, catalogtest.NewData([]float64{20}, []float64{8}), []detector.Deviation{{Expected: 20, Z: -6}}},
		{`{"kind": "poisson", "rates": [4]}`, catalogtest.NewData([]float64{20}), []detector.Deviation{{Expected: 4, Z: 8}}},
	} {
		explanations := catalogtest.Call(t, "score", decodeAndCalibrate(t, c.document), `"explain": true`, c.data).Explanations
		if len(explanations) != 1 || explanations[0].Row != c.data.RowCount()-1 || !slices.EqualFunc(explanations[0].Columns, c.want, func(a, b detector.Deviation) bool {
			return a.Column == b.Column && math.Abs(a.Expected-b.Expected)+math.Abs(a.Z-b.Z) < 1e-9
		}) {
			t.Errorf("%.60s explains %v, want %v", c.document, explanations, c.want)
		}
	}
}
