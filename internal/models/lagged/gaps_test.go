package lagged_test

import (
	"math"
	"testing"
	"time"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
)

// totalReserver sums the reserved bytes.
type totalReserver struct{ byteCount int64 }

func (r *totalReserver) Reserve(byteCount int64) error {
	r.byteCount += byteCount
	return nil
}

func TestHMMScoresAcrossGapsWithoutCopyingLags(t *testing.T) {
	const runLength = 997
	data := sampleRepeatedSequences(t, 300)
	data.SequenceOffsets, data.Schema = nil, &dataset.Schema{SamplingInterval: time.Second}
	for row := range data.RowCount() {
		data.Values[0][row] = min(data.Values[0][row], 10) // removes the outliers, which would dominate the likelihood
		data.Times = append(data.Times, int64(row)*int64(time.Second)+int64(row/runLength)*int64(time.Hour))
	}
	model, reserver := catalogtest.MustDecode(switchingDocument).Model, new(totalReserver)
	scores := modeltest.Must(model.(models.Scorer).Score(memory.WithReserver(t.Context(), reserver), data, models.InferenceOptions{}))
	if reserver.byteCount >= memory.Float64Bytes(2*data.RowCount()) {
		t.Errorf("scoring reserved %d bytes, which is a copy of the rows and their lags", reserver.byteCount)
	}
	// Smoothing reads the sequence in one batch. At its last row, the smoothing and filtering distributions are equal.
	expected := modeltest.Must(model.(models.SequenceModel).Smooth(t.Context(), data, models.InferenceOptions{}))
	modeltest.AssertAllNear(t, "log likelihood", scores.LogLikelihoods, expected.LogLikelihoods, 1e-12*-expected.LogLikelihoods[0])
	if len(scores.LogFilterStates) != 1 {
		t.Fatalf("got %d filter states, expected 1", len(scores.LogFilterStates))
	}
	modeltest.AssertNear(t, "last state", math.Exp(scores.LogFilterStates[0][0]), expected.Probabilities[0][data.RowCount()-1], 1e-9)
}
