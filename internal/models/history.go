package models

import (
	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

// StreamHistory is what a model needs to continue a stream. The zero value is the start of a stream.
type StreamHistory struct {
	// Rows holds at most InputSpec.HistoryLength previous rows in row-major order, oldest first.
	Rows []float64
	// Symbols replaces Rows if the model reads symbols.
	Symbols []string
	// LogFilterState is the stream's element of the previous Scores.LogFilterStates, or nil.
	LogFilterState []float64
}

// ErrCorruptState rejects a "stream_state" that no call returned.
var ErrCorruptState = apierror.InvalidAt("/stream_state",
	"\"stream_state\" is corrupt: send it back unchanged, or omit it to restart the streams")

// AppendHistory returns the last maxRows rows of history followed by the given rows of data, as in StreamHistory.Rows.
// It omits the rows that precede a gap in data.
func AppendHistory(history []float64, data *dataset.Data, rows dataset.Span, maxRows int) []float64 {
	lastRun := data.TrimToLastGap(dataset.Span{From: max(rows.From, rows.To-maxRows), To: rows.To})
	firstRow := lastRun.From
	if firstRow > rows.From {
		history = nil
	}
	updated := append(make([]float64, 0, maxRows*data.ColumnCount()), TakeLast(history, (maxRows-rows.To+firstRow)*data.ColumnCount())...)
	for row := firstRow; row < rows.To; row++ {
		for _, column := range data.Values {
			updated = append(updated, column[row])
		}
	}
	return updated
}

// TakeLast returns the last count items, or all of them if there are fewer.
func TakeLast[Item any](items []Item, count int) []Item { return items[max(0, len(items)-count):] }
