package family

import (
	"context"
	"math"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/linalg"
	"latentd/internal/numeric"
)

// A missing value is NaN. A complete block runs directly on the SIMD kernels. In an incomplete block, each component
// substitutes its conditional means for the missing values, and the same kernels run on the result.

// HasMissing reports whether a panel may have a missing value.
func HasMissing(x kernel.Panel) bool {
	for j := range x.Columns {
		if math.IsNaN(kernel.Dot(x.Column(j), kernel.Ones)) {
			return true
		}
	}
	return false
}

// MissingCostFactor returns the approximate factor by which missing values slow a pass over data.
func MissingCostFactor(data *dataset.Data) float64 {
	const costPerMissingValue = 5 // in complete rows
	return 1 + costPerMissingValue*float64(data.CountMissing())/float64(data.RowCount())
}

// MissingCells indexes the missing values of a block.
type MissingCells struct {
	Rows []IncompleteRow
	// Filled is a copy of the block with 0 in each missing cell. Callers may overwrite those cells.
	Filled      kernel.Panel
	Conditional linalg.Conditional

	// ctx is the context of the pass that uses the workspace.
	ctx context.Context

	buffer         kernel.Buffer
	values         []float64
	missingColumns []int
}

// IncompleteRow is row Index of a block. Missing lists its missing columns in increasing order.
type IncompleteRow struct {
	Index   int
	Values  []float64
	Missing []int
}

// FindMissing returns the missing cells of x, or nil if there are none. The result is valid until the next call.
func (space *Workspace) FindMissing(x kernel.Panel) *MissingCells {
	if !HasMissing(x) {
		return nil
	}
	missing, d := &space.missing, x.Columns
	missing.values = numeric.Resize(missing.values, x.Rows*d)
	if len(missing.missingColumns) < len(missing.values) {
		missing.missingColumns = make([]int, len(missing.values))
	}
	missing.Rows, missing.Filled = missing.Rows[:0], missing.buffer.Panel(x.Rows, d)
	missing.Filled.CopyFrom(x)
	var counts [kernel.BlockRows]int
	for j := range d {
		for i, value := range x.Column(j) {
			missing.values[i*d+j] = value
			if math.IsNaN(value) {
				missing.missingColumns[i*d+counts[i]] = j
				counts[i]++
				missing.Filled.Values[j*missing.Filled.Stride+i] = 0
			}
		}
	}
	for i, count := range counts[:x.Rows] {
		if count > 0 {
			missing.Rows = append(missing.Rows, IncompleteRow{i, missing.values[i*d:][:d], missing.missingColumns[i*d:][:count]})
		}
	}
	return missing
}

// All iterates over Rows. It stops early on cancellation, because a block with hundreds of missing values per row can
// take minutes.
func (m *MissingCells) All(yield func(*IncompleteRow) bool) {
	const minMissingToPoll = 32 // a row with fewer missing values is too cheap to poll ctx for
	for i := range m.Rows {
		row := &m.Rows[i]
		if (len(row.Missing) > minMissingToPoll && m.ctx.Err() != nil) || !yield(row) {
			return
		}
	}
}

// ForEach calls visit for every missing cell. m may be nil.
func (m *MissingCells) ForEach(visit func(row, column int)) {
	for i := 0; m != nil && i < len(m.Rows); i++ {
		for _, j := range m.Rows[i].Missing {
			visit(m.Rows[i].Index, j)
		}
	}
}

// ZeroMissing returns x with 0 for each missing value, and the result of FindMissing. It does not modify x.
func (space *Workspace) ZeroMissing(x kernel.Panel) (kernel.Panel, *MissingCells) {
	missing := space.FindMissing(x)
	if missing != nil {
		return missing.Filled, missing
	}
	return x, nil
}
