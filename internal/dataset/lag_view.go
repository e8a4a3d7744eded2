package dataset

// SmallCopyCells is the number of cells up to which copying lagged rows is cheap enough to prefer to a LagView with
// RowIndices: 4 MB.
const SmallCopyCells = 1 << 19

// LagView describes Data that is a time-delay embedding: each row xₜ is concatenated with xₜ₋₁, …, xₜ₋ₚ. The columns of
// the lags can then be shifted slices of the original columns, and need no memory. The zero value describes plain data.
type LagView struct {
	// Lags is the number p of preceding rows in each row, most recent first.
	Lags int
	// RowIndices, unless nil, selects the rows of Data.Values whose lags all lie within one sequence. The other rows
	// are not part of the data, so read a column with Data.Column. Only a fit sets it, and never with Data.Weights.
	RowIndices RowIndices
}

// RowIndices maps each row to its index in the underlying columns, in increasing order. Nil is the identity.
type RowIndices []int32

// At returns the index of row in the underlying columns.
func (r RowIndices) At(row int) int {
	if r == nil {
		return row
	}
	return int(r[row])
}

// selectRows returns a copy of the values of column at v.RowIndices, or column itself if that is nil.
func (v LagView) selectRows(column []float64) []float64 {
	if v.RowIndices == nil {
		return column
	}
	values := make([]float64, len(v.RowIndices))
	for row, index := range v.RowIndices {
		values[row] = column[index]
	}
	return values
}

// Column returns the value of a column in each row. The result shares memory with d unless d has RowIndices.
func (d *Data) Column(column int) []float64 { return d.selectRows(d.Values[column]) }

// CurrentColumnCount returns the number of leading columns, which hold xₜ. The others hold its lags.
func (d *Data) CurrentColumnCount() int { return d.ColumnCount() / (1 + d.Lags) }
