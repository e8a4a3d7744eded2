package hmm_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func TestPeriodicStreamStartsInAnyPhase(t *testing.T) {
	period := []float64{0, 0, 1, 0, 0, 0}
	rows := slices.Repeat(period, 60)
	model, _ := catalogtest.Fit(t, "hmm", "", &dataset.Data{Values: [][]float64{rows}})
	score := func(t *testing.T, state string, values ...float64) (pValues []float64, nextState string) {
		options := ""
		if state != "" {
			options = fmt.Sprintf(`"stream_state": %q`, state)
		}
		result := catalogtest.Call(t, "score", model, options, &dataset.Data{Values: [][]float64{values}})
		return modeltest.FindSeries(result.Series, "p_value")[0], result.StreamState
	}
	for phase := range period {
		t.Run(fmt.Sprint("phase ", phase), func(t *testing.T) {
			stream := rows[phase:][:30]
			whole, _ := score(t, "", stream...)
			if slices.Min(whole) <= 0.01 {
				t.Errorf("p-values = %v, want all above 0.01", whole)
			}
			// The warm-up must not depend on how the stream is divided into calls.
			var chunkedPValues []float64
			state := ""
			for chunk := range slices.Chunk(stream, 1+phase%3) {
				var pValues []float64
				pValues, state = score(t, state, chunk...)
				chunkedPValues = append(chunkedPValues, pValues...)
			}
			modeltest.AssertAllNear(t, "p-values", chunkedPValues, whole, 1e-9)
		})
	}
	if pValues, _ := score(t, "", 0, 1, 1); pValues[2] > 0.01 {
		t.Errorf("a repeated pulse during the warm-up has p-value %v, want at most 0.01", pValues[2])
	}
}

func TestFewSequencesDoNotFixTheStartState(t *testing.T) {
	const sequenceCount, length = 8, 200
	random, data := numeric.NewRandom(1, 0), &dataset.Data{Values: make([][]float64, 1)}
	for range sequenceCount {
		for row := range length {
			data.Values[0] = append(data.Values[0], 10*math.Floor(2*float64(row)/length)+random.NormFloat64())
		}
		data.SequenceOffsets = append(data.SequenceOffsets, data.RowCount())
	}
	model, _ := catalogtest.Fit(t, "hmm", "", data)
	result := catalogtest.Call(t, "score", model, "", &dataset.Data{Values: [][]float64{{10}}})
	if pValue := modeltest.FindSeries(result.Series, "p_value")[0][0]; pValue < 0.5 {
		t.Errorf("a stream that starts at the mean of the second state has p-value %v, want at least 0.5", pValue)
	}
}
