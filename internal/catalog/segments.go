package catalog

import (
	"context"
	"math"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/numeric"
	"latentd/internal/timestamp"
)

// visitRuns calls visit with the first and last row of each run of one state in path. No run spans two sequences.
func visitRuns(data *dataset.Data, path []float64, visit func(sequence, firstRow, lastRow int)) {
	firstRow := 0
	for sequence, end := range data.SequenceEnds() {
		for row := firstRow; row < end; row++ {
			if row+1 == end || path[row+1] != path[row] {
				visit(sequence, firstRow, row)
				firstRow = row + 1
			}
		}
	}
}

// findSegments returns the columns of a table that has a row for each run of one state in path. names may be nil.
func findSegments(ctx context.Context, data *dataset.Data, path []float64, names StateNames) ([]models.Series, error) {
	const bytesPerSegment = 200 // 9 numbers and 2 formatted times
	segmentCount := 0
	visitRuns(data, path, func(_, _, _ int) { segmentCount++ })
	if err := memory.Reserve(ctx, bytesPerSegment*int64(segmentCount)); err != nil {
		return nil, err
	}
	sequences, firstRows, lastRows := make([]float64, 0, segmentCount), make([]int, 0, segmentCount), make([]int, 0, segmentCount)
	visitRuns(data, path, func(sequence, firstRow, lastRow int) {
		sequences, firstRows, lastRows = append(sequences, float64(sequence)), append(firstRows, firstRow), append(lastRows, lastRow)
	})
	var columns []models.Series
	if data.SequenceOffsets != nil {
		columns = append(columns, models.Series{Name: "sequence", Values: [][]float64{sequences}, Symbols: data.SequenceIDs})
	}
	states := numeric.Gather(path, firstRows)
	columns = append(columns, models.NewSeries("state", states), newLabelSeries(names, states),
		newInputRowSeries("start_row", data, firstRows), newInputRowSeries("end_row", data, lastRows))
	if data.Times != nil {
		columns = append(columns, newTimeSeries("start_time", data, firstRows), newTimeSeries("end_time", data, lastRows))
	}
	for i := range columns {
		columns[i].Unaligned = true
	}
	return columns, nil
}

// newInputRowSeries returns the index in the input of each of rows.
func newInputRowSeries(name string, data *dataset.Data, rows []int) models.Series {
	values := make([]float64, len(rows))
	for i, row := range rows {
		values[i] = float64(data.GetInputRow(row))
	}
	return models.NewSeries(name, values)
}

// newTimeSeries returns the time of each of rows in RFC 3339, or null for a row that has none.
func newTimeSeries(name string, data *dataset.Data, rows []int) models.Series {
	indices, texts := make([]float64, len(rows)), make([]string, len(rows))
	for i, row := range rows {
		indices[i] = math.NaN()
		if data.Times[row] != timestamp.Missing {
			indices[i], texts[i] = float64(i), time.Unix(0, data.Times[row]).UTC().Format(time.RFC3339Nano)
		}
	}
	return models.Series{Name: name, Values: [][]float64{indices}, Symbols: texts}
}
