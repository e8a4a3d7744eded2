package detector

import (
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

// filterBurnInRows is the number of rows after which a hidden state's filter has forgotten its start.
const filterBurnInRows = 32

// An excerpt holds some target rows of a dataset, and the earlier rows that their results depend on.
type excerpt struct {
	data      *dataset.Data
	histories []models.StreamHistory
	// targets holds the index in data of each target row.
	targets []int
}

// extractContext returns the excerpt for scoring the window rows that end at each of rows, which must be increasing.
func (a *attribution) extractContext(rows []int, window int) *excerpt {
	leadRowCount := window - 1 + a.Lags
	if _, hasHiddenState := a.Model.(models.SequenceModel); hasHiddenState {
		leadRowCount += filterBurnInRows
	}
	result := &excerpt{targets: make([]int, len(rows))}
	var selected []int
	next := 0
	for i, row := range rows {
		for next = max(next, row-leadRowCount, a.data.SequenceSpan(a.data.FindSequence(row)).From); next <= row; next++ {
			selected = append(selected, next)
		}
		result.targets[i] = len(selected) - 1
	}
	result.data = a.data.Gather(selected, a.Input().Ordered)
	if a.histories == nil || !a.Input().Ordered {
		return result
	}
	result.histories = make([]models.StreamHistory, len(result.data.SequenceEnds()))
	for i := range result.histories {
		firstRow := selected[result.data.SequenceSpan(i).From]
		sequence := a.data.FindSequence(firstRow)
		if firstRow == a.data.SequenceSpan(sequence).From {
			result.histories[i] = a.histories[sequence]
		}
	}
	return result
}

// clampValues limits the magnitude of the values of e, so that their squares are finite. Otherwise a row with two huge
// values scores −Inf without either, and no column is a better cause than another. e must own its data.
func (e *excerpt) clampValues() {
	const maxMagnitude = 1e120
	for _, column := range e.data.Values {
		for row, value := range column {
			column[row] = max(-maxMagnitude, min(value, maxMagnitude))
		}
	}
}

// removeColumns returns a copy of e in which columns are missing, in the histories too.
func (e *excerpt) removeColumns(columns []int) *excerpt {
	data := *e.data
	data.Values = slices.Clone(data.Values)
	missing := slices.Repeat([]float64{math.NaN()}, data.RowCount())
	for _, column := range columns {
		data.Values[column] = missing
	}
	histories := slices.Clone(e.histories)
	for i := range histories {
		histories[i].Rows = slices.Clone(histories[i].Rows)
		for cell := range histories[i].Rows {
			if slices.Contains(columns, cell%data.ColumnCount()) {
				histories[i].Rows[cell] = math.NaN()
			}
		}
	}
	return &excerpt{&data, histories, e.targets}
}
