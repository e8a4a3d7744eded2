package table

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"latentd/internal/dataset"
)

func TestStoredDataKeepsLabels(t *testing.T) {
	for name, labels := range map[string]*dataset.Labels{
		"labeled":   {Names: []string{"busy", "idle"}, Indices: []float64{1, math.NaN(), 0}},
		"unlabeled": nil,
	} {
		t.Run(name, func(t *testing.T) {
			var stored bytes.Buffer
			if err := WriteData(&stored, &dataset.Data{Values: [][]float64{{1, 2, 3}}, Labels: labels}); err != nil {
				t.Fatal(err)
			}
			loaded, err := LoadData(&stored, int64(stored.Len()))
			if err != nil {
				t.Fatal(err)
			}
			if fmt.Sprint(loaded.Labels) != fmt.Sprint(labels) {
				t.Errorf("labels = %v, want %v", loaded.Labels, labels)
			}
		})
	}
}
