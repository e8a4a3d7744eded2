package hmm_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/catalog"
	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models/hmm"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// generateTwoStateSequence returns one sequence of a symmetric chain with unit-variance emissions at 0 and 6.
func generateTwoStateSequence(rowCount int, random *rand.Rand) *dataset.Data {
	column, mean := make([]float64, rowCount), 0.0
	for i := range column {
		column[i] = mean + random.NormFloat64()
		if random.Float64() < 0.05 {
			mean = 6 - mean
		}
	}
	return &dataset.Data{Values: [][]float64{column}}
}

func retrainModel(t *testing.T, initial, options string, data *dataset.Data) *catalog.Document {
	t.Helper()
	init := catalogtest.MustDecode(fmt.Sprintf(`{"kind": "hmm", "initial": %s, "transition": [[0.9, 0.1], [0.1, 0.9]], "emissions": [
		{"kind": "gaussian", "mean": [0], "variance": [1]}, {"kind": "gaussian", "mean": [6], "variance": [1]}]}`, initial))
	document, _, err := catalogtest.TryFit(t, "hmm", `"init": "m"`+options, init, data)
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func TestRetrainOnOneSequenceKeepsFalseAlarmRate(t *testing.T) {
	random := numeric.NewRandom(1, 0)
	document := retrainModel(t, "[0.5, 0.5]", "", generateTwoStateSequence(5000, random))
	singleRows := generateTwoStateSequence(5000, random)
	for row := range singleRows.RowCount() {
		singleRows.SequenceOffsets = append(singleRows.SequenceOffsets, row+1)
	}
	const nominalRate = 0.01
	alarmCount := 0
	for _, pValue := range catalogtest.Call(t, "score", document, "", singleRows).FindColumn("p_value") {
		if pValue <= nominalRate {
			alarmCount++
		}
	}
	if rate := float64(alarmCount) / float64(singleRows.RowCount()); rate > 2*nominalRate {
		t.Errorf("the false-alarm rate of one-row sequences is %v, want at most %v", rate, 2*nominalRate)
	}
}

func TestRetrainOnOneSequenceSetsInitial(t *testing.T) {
	data := generateTwoStateSequence(2000, numeric.NewRandom(2, 0))
	occupancy := stat.Mean(data.Values[0], nil) / 6
	for _, c := range []struct {
		name, initial, options string
		want                   float64 // the initial probability of state 1
	}{
		{"default", "[0.5, 0.5]", "", occupancy},
		{"estimated", "[0.5, 0.5]", `, "start": "estimated", "pseudocount": 0`, 0},
		{"fixed", "[0.9, 0.1]", `, "fixed": ["initial"]`, 0.1},
		{"structural zero", "[1, 0]", "", 0},
		{"explicit occupancy replaces a zero", "[1, 0]", `, "start": "occupancy"`, occupancy},
	} {
		t.Run(c.name, func(t *testing.T) {
			model := retrainModel(t, c.initial, c.options, data).Model.(*hmm.Model)
			modeltest.AssertNear(t, "initial[1]", model.Initial[1], c.want, 0.01)
		})
	}
}
