package series_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/detector/incident"
	"latentd/internal/detector/stream"
	"latentd/internal/models/modeltest"
)

// simulateFaults returns a model, and later rows with a spike, a shift, a stuck and a missing column, and a gap.
func simulateFaults(t testing.TB) (*catalog.Document, *dataset.Data) {
	const trainingRows, rowCount = 1000, 2500
	data := simulate(rowCount, addOffset(newTraffic(1), 1100, 1101, 30), addOffset(newNoise(2), 1400, rowCount, 6), newAutoregression(3, 1))
	copy(data.Values[2][1800:], slices.Repeat([]float64{data.Values[2][1800]}, 40))
	copy(data.Values[0][2000:], slices.Repeat([]float64{math.NaN()}, 40))
	for row := 2200; row < rowCount; row++ {
		data.Times[row] += rowsPerDay * int64(interval)
	}
	document, _ := catalogtest.Fit(t, "auto", "", sliceRows(data, 0, trainingRows))
	return document, sliceRows(data, trainingRows, rowCount)
}

// Each chunk is scored without the later rows, so this also shows that they change no earlier result.
func TestChunksScoreAsTheWhole(t *testing.T) {
	document, data := simulateFaults(t)
	whole := score(t, document, data, "")
	if len(whole.Incidents) < 4 {
		t.Fatalf("the faults gave only the incidents %+v", whole.Incidents)
	}
	for _, maxLength := range []int{1, 7, 400} {
		random, state := rand.New(rand.NewPCG(1, 1)), ""
		var scores, expected []float64
		incidents := make([]incident.Incident, len(whole.Incidents))
		for from, to := 0, 0; from < data.RowCount(); from = to {
			to = min(from+1+random.IntN(maxLength), data.RowCount())
			result := score(t, document, sliceRows(data, from, to), state)
			state, scores, expected = result.StreamState, append(scores, result.AnomalyScores...), append(expected, result.Band.Expected[0]...)
			for _, found := range result.Incidents {
				found.Start.Row, found.Opened.Row, found.End.Row = found.Start.Row+from, found.Opened.Row+from, found.End.Row+from
				incidents[found.Ordinal] = found
			}
		}
		if !floats.Same(scores, whole.AnomalyScores) || !floats.Same(expected, whole.Band.Expected[0]) || state != whole.StreamState {
			t.Errorf("chunks of up to %d rows change the scores, the band or the state", maxLength)
		}
		if got, want := fmt.Sprint(incidents), fmt.Sprint(whole.Incidents); got != want {
			t.Errorf("chunks of up to %d rows give the incidents\n%s, want\n%s", maxLength, got, want)
		}
	}
}

func TestScoringLeavesTheModelUnchanged(t *testing.T) {
	document, data := simulateFaults(t)
	before := string(modeltest.Must(document.MarshalJSON()))
	want := score(t, document, data, "").AnomalyScores
	if string(modeltest.Must(document.MarshalJSON())) != before || !floats.Same(score(t, catalogtest.MustDecode(before), data, "").AnomalyScores, want) {
		t.Error("scoring changed the model, or its document scores differently")
	}
}

func TestStateOfOneColumnIsWithin16KiB(t *testing.T) {
	const trainingRows, maxBytes = 21 * rowsPerDay, 16 << 10
	traffic := newTraffic(1)
	data := simulate(trainingRows+3000, addOffset(func(row int) float64 { return traffic(row) - 15*float64(row/rowsPerDay%7/5) }, trainingRows+1050, trainingRows+1150, 40))
	document, report := catalogtest.Fit(t, "auto", `"seasons": ["1d", "7d"]`, sliceRows(data, 0, trainingRows))
	state := ""
	for from := trainingRows; from < data.RowCount(); from += 10 {
		state = score(t, document, sliceRows(data, from, from+10), state).StreamState
		if len(state) > maxBytes {
			t.Fatalf("the state has %d bytes with the pipeline %+v", len(state), report.Pipeline)
		}
	}
}

func TestNewModelKeepsLevelAndOpenIncident(t *testing.T) {
	data := simulate(2600, addOffset(addOffset(newNoise(1), 1100, 2600, 20), 2000, 2040, 30))
	first, _ := catalogtest.Fit(t, "auto", "", sliceRows(data, 0, 900))
	second, _ := catalogtest.Fit(t, "auto", "", sliceRows(data, 0, 1000))
	before := score(t, first, sliceRows(data, 1000, 2020), "")
	after, open := score(t, second, sliceRows(data, 2020, 2600), before.StreamState), before.Incidents[len(before.Incidents)-1]
	if got := after.Incidents[0]; !open.IsOpen || got.Ordinal != open.Ordinal || got.IsOpen || got.End.Row > 20+30 || measureFlagRate(after, 60, 580) > 0.03 {
		t.Errorf("the incident %+v became %+v, and %.0f%% of the later rows are flagged", open, got, 100*measureFlagRate(after, 60, 580))
	}
}

func TestRebaselineAcceptsThePresentLevel(t *testing.T) {
	data := simulate(1200, addOffset(newNoise(1), 1000, 1200, 20))
	fitted, _ := catalogtest.Fit(t, "auto", "", sliceRows(data, 0, 1000))
	document, s := fitted.DetachState()
	modeltest.Must(document.ScoreStreams(t.Context(), sliceRows(data, 1000, 1050), []*stream.Stream{s}, defaultOptions))
	if !s.Tracker.HasOpenIncident() || document.Rebaseline(s) != nil {
		t.Fatal("there is no open incident, or Rebaseline failed")
	}
	result := modeltest.Must(document.ScoreStreams(t.Context(), sliceRows(data, 1050, 1200), []*stream.Stream{s}, defaultOptions))
	if rate := measureFlagRate(result, 0, 150); rate > 0.05 || len(result.Incidents) > 0 {
		t.Errorf("got %.0f%% flags and the incidents %+v", 100*rate, result.Incidents)
	}
}

// FuzzModelState overwrites part of a valid state. Scoring must return an error, or scores that are numbers.
func FuzzModelState(f *testing.F) {
	fitted, data := simulateFaults(f)
	document, initial := fitted.DetachState()
	valid := stream.EncodeState(initial.ModelState).Content
	for offset := 0; offset < len(valid); offset += 97 {
		f.Add(uint(offset), []byte{0xff, 0xff, 0x7f, 0xff, 0xff, 0xff, 0xef, 0x7f})
	}
	f.Fuzz(func(t *testing.T, offset uint, patch []byte) {
		content := slices.Clone(valid)
		copy(content[offset%uint(len(content)):], patch)
		streams := []*stream.Stream{{ModelState: &stream.EncodedState{Content: content}}}
		result, err := document.ScoreStreams(t.Context(), sliceRows(data, 0, 200), streams, defaultOptions)
		if err == nil && floats.HasNaN(result.AnomalyScores) {
			t.Error("a score is NaN")
		}
	})
}
