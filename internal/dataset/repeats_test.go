package dataset

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestHasClusterWeights(t *testing.T) {
	const rowCount = 400
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		name     string
		generate func(row int) (x, y, weight float64)
		expected bool
	}{
		{"continuous", func(int) (float64, float64, float64) { return random.NormFloat64(), 0, 5 }, true},
		{"finely rounded", func(int) (float64, float64, float64) {
			return math.Round(100 * random.NormFloat64()), math.Round(100 * random.NormFloat64()), 5
		}, true},
		{"frequency table", func(row int) (float64, float64, float64) { return float64(row / 20), float64(row%20) / 10, 5 }, false},
		{"counted zeros", func(row int) (float64, float64, float64) {
			if row == 0 {
				return 0, 0, 1000
			}
			return random.Float64(), random.Float64(), 1
		}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			data := &Data{Values: [][]float64{make([]float64, rowCount), make([]float64, rowCount)}, Weights: make([]float64, rowCount)}
			for row := range rowCount {
				data.Values[0][row], data.Values[1][row], data.Weights[row] = c.generate(row)
			}
			if got := data.HasClusterWeights(); got != c.expected {
				t.Errorf("HasClusterWeights() = %v, expected %v", got, c.expected)
			}
		})
	}
}
