package incident

import (
	"math"

	"latentd/internal/dataset"
	"latentd/internal/fields"
)

// RunLengths is a model document's "run_lengths": how long each column repeated a value, or was missing, in the training
// data. A much longer run is a stuck or a missing sensor.
type RunLengths struct {
	RowCount int `json:"row_count"`
	// IdleValues holds the value of each column's longest run, and Idle its length. A sensor that rests at one value, as a
	// rain gauge does, is thereby tested separately at its other values.
	IdleValues []float64 `json:"idle_values"`
	Idle       []int     `json:"idle"`
	// Repeated holds the length of the longest run of another value, and Missing that of missing values.
	Repeated []int `json:"repeated"`
	Missing  []int `json:"missing"`
}

// MeasureRunLengths returns the RunLengths of data, or nil if it holds symbols.
func MeasureRunLengths(data *dataset.Data) *RunLengths {
	if data.Symbols != nil {
		return nil
	}
	count := data.ColumnCount()
	r := &RunLengths{data.RowCount(), make([]float64, count), make([]int, count), make([]int, count), make([]int, count)}
	for j, column := range data.Values {
		for from, to := 0, 1; from < len(column); from, to = to, to+1 {
			for to < len(column) && isSameValue(column[from], column[to]) {
				to++
			}
			if to-from > r.Repeated[j] || math.IsNaN(column[from]) {
				r.addRun(j, column[from], to-from)
			}
		}
		if data.GetStrings(j) != nil { // a category may stay the same indefinitely
			r.IdleValues[j], r.Idle[j], r.Repeated[j] = 0, r.RowCount, r.RowCount
		}
	}
	return r
}

func isSameValue(a, b float64) bool { return a == b || (math.IsNaN(a) && math.IsNaN(b)) }

func (r *RunLengths) addRun(column int, value float64, length int) {
	switch {
	case math.IsNaN(value):
		r.Missing[column] = max(r.Missing[column], length)
	case value == r.IdleValues[column]:
		r.Idle[column] = max(r.Idle[column], length)
	case length > r.Idle[column]:
		r.IdleValues[column], r.Idle[column], r.Repeated[column] = value, length, r.Idle[column]
	default:
		r.Repeated[column] = length
	}
}

// getLongest returns the length of the longest training run that is comparable to a run of value.
func (r *RunLengths) getLongest(column int, value float64) int {
	const constantFraction = 4 // a column that spent 1/4 of the training rows in one run may be constant at any value
	switch {
	case math.IsNaN(value):
		return r.Missing[column]
	case value == r.IdleValues[column] || r.Idle[column]*constantFraction >= r.RowCount:
		return r.Idle[column]
	}
	return r.Repeated[column]
}

// computeScore returns −log₁₀ of the probability per row that any column has a run of length, if the longest comparable
// run was longest. For geometric lengths the longest of n has probability about 1/n, so p = n^(−length/longest).
func (r *RunLengths) computeScore(length, longest int) float64 {
	const (
		margin          = 2   // the lengths of real runs have heavier tails than geometric
		maxRowCount     = 1e3 // for the same reason, more rows do not make the extrapolation steeper
		neverEndingRuns = 4   // a run of 1/4 of the training rows gives no evidence of a limit
	)
	if longest*neverEndingRuns >= r.RowCount {
		return 0
	}
	score := math.Log10(min(float64(r.RowCount), maxRowCount)) * float64(length) / float64(margin*(longest+1))
	return max(0, score-math.Log10(float64(len(r.Idle))))
}

// ReadRunLengths reads the "run_lengths" of a document whose model has columnCount columns. It returns nil if there is none.
func ReadRunLengths(document *fields.Set, columnCount int) (r *RunLengths) {
	document.Object("run_lengths", func(set *fields.Set) {
		set.Require("row_count", "idle_values", "idle", "repeated", "missing")
		r = &RunLengths{
			RowCount: set.Int("row_count", 1, 1, math.MaxInt32), IdleValues: set.Floats("idle_values"), Idle: set.Ints("idle", 0, math.MaxInt32),
			Repeated: set.Ints("repeated", 0, math.MaxInt32), Missing: set.Ints("missing", 0, math.MaxInt32),
		}
		if len(r.IdleValues) != columnCount || len(r.Idle) != columnCount || len(r.Repeated) != columnCount || len(r.Missing) != columnCount {
			set.Fail("idle", `each list must have an item for each of the model's %d columns: leave "run_lengths" as the fit wrote it, or remove it`, columnCount)
		}
	})
	return r
}
