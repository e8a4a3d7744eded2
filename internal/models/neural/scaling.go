package neural

import (
	"math"

	"latentd/internal/kernel"
)

// Scaling standardizes each column as (x − center)/scale.
type Scaling struct {
	Centers []float64 `json:"centres"`
	Scales  []float64 `json:"scales"`
}

// ColumnCount returns the number of columns.
func (s Scaling) ColumnCount() int { return len(s.Centers) }

// LogJacobian returns −Σ log scale, which converts the log density of a standardized row to the original units.
func (s Scaling) LogJacobian() (sum float64) {
	for _, scale := range s.Scales {
		sum -= math.Log(scale)
	}
	return sum
}

func (s Scaling) standardize(j int, x float64) float64 {
	return ClampInput((x - s.Centers[j]) / s.Scales[j])
}

// Standardize writes the standardized rows [from, to) of columns to x.
func (s Scaling) Standardize(x kernel.Panel, columns [][]float64, from, to int) {
	for j, column := range columns {
		destination := x.Column(j)
		for i, value := range column[from:to] {
			destination[i] = s.standardize(j, value)
		}
	}
}

// Unstandardize converts the first rows of x to the original units, and writes them to the rows [from, to) of columns.
func (s Scaling) Unstandardize(columns [][]float64, x kernel.Panel, from, to int) {
	for j, column := range columns {
		for i, value := range x.Column(j)[:to-from] {
			column[from+i] = s.Centers[j] + s.Scales[j]*value
		}
	}
}
