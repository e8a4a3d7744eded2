package numeric

// NewColumns returns columnCount columns of rowCount zeros, in one allocation.
func NewColumns(columnCount, rowCount int) [][]float64 {
	values := make([]float64, columnCount*rowCount)
	columns := make([][]float64, columnCount)
	for j := range columns {
		columns[j] = values[j*rowCount : (j+1)*rowCount : (j+1)*rowCount]
	}
	return columns
}

// SetRow copies row to index i of columns.
func SetRow(columns [][]float64, i int, row []float64) {
	for j, value := range row {
		columns[j][i] = value
	}
}

// GatherRows returns a copy of columns with only the rows at rowIndices.
func GatherRows(columns [][]float64, rowIndices []int) [][]float64 {
	gathered := make([][]float64, len(columns))
	for j, column := range columns {
		gathered[j] = Gather(column, rowIndices)
	}
	return gathered
}
