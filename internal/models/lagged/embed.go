package lagged

import (
	"context"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// embedLags returns each row of data concatenated with its lags. A lag that is in neither its sequence nor histories,
// or that precedes a gap in time, is NaN.
func embedLags(ctx context.Context, data *dataset.Data, histories []models.StreamHistory, lags int) (*dataset.Data, error) {
	columnCount, sequenceCount, gapCount := data.ColumnCount(), len(data.SequenceEnds()), data.CountGaps()
	runCount, copiedCount := sequenceCount+gapCount, (data.RowCount()*(1+lags)+gapCount*lags)*columnCount
	if runCount > 1 && copiedCount > dataset.SmallCopyCells {
		if err := memory.Reserve(ctx, memory.Float64Bytes(copiedCount)); err != nil {
			return nil, err
		}
	}
	embedded := &dataset.Data{Values: make([][]float64, columnCount*(1+lags)), Columns: data.Columns, SequenceOffsets: data.SequenceOffsets, Lags: lags, Locate: data.Locate}
	// Each column is copied once, with lags rows of history before every sequence and after every gap.
	padded, paddedSpans := numeric.NewColumns(columnCount, data.RowCount()+runCount*lags), make([]dataset.Span, 0, runCount)
	for s := range sequenceCount {
		var history []float64
		if histories != nil {
			history = histories[s].Rows
		}
		for run := range data.SplitAtGaps(data.SequenceSpan(s)) {
			shift := (len(paddedSpans) + 1) * lags
			paddedSpans = append(paddedSpans, dataset.Span{From: run.From + shift, To: run.To + shift})
			for j, column := range padded {
				copy(column[run.From+shift:], data.Values[j][run.From:run.To])
				for lag := 1; lag <= lags; lag++ {
					column[run.From+shift-lag] = getLaggedValue(history, columnCount, lag, j)
				}
			}
			history = nil
		}
	}
	setLaggedColumns(embedded.Values, padded, paddedSpans)
	return embedded, nil
}

// getLaggedValue returns the value of column at lag rows before the end of history, or NaN if history is too short.
func getLaggedValue(history []float64, columnCount, lag, column int) float64 {
	if lag*columnCount > len(history) {
		return math.NaN()
	}
	return history[len(history)-lag*columnCount+column]
}

// setLaggedColumns sets destination to the spans of columns at lag 0, then at lag 1, and so on. One span is not copied.
func setLaggedColumns(destination, columns [][]float64, spans []dataset.Span) {
	rowCount := 0
	for _, span := range spans {
		rowCount += span.To - span.From
	}
	for i := range destination {
		column, lag := columns[i%len(columns)], i/len(columns)
		if len(spans) == 1 {
			destination[i] = column[spans[0].From-lag : spans[0].To-lag]
			continue
		}
		destination[i] = make([]float64, 0, rowCount)
		for _, span := range spans {
			destination[i] = append(destination[i], column[span.From-lag:span.To-lag]...)
		}
	}
}

func hasMissingValues(data *dataset.Data, histories []models.StreamHistory) bool {
	return data.HasMissing() || slices.ContainsFunc(histories, func(p models.StreamHistory) bool { return dataset.HasMissing(p.Rows) })
}
