package validation

import (
	"cmp"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/timestamp"
)

// The rows are divided in time into blockCount blocks of equal size. Fold i trains on the first firstOrigin + i blocks
// and tests on the next horizon blocks. A regime that appears once is new to at most horizon folds, and two such
// regimes seldom to minFailedFolds, while drift is new to all of them.
const (
	blockCount     = 10
	firstOrigin    = 2
	horizon        = 3
	foldCount      = 6
	minFailedFolds = 5
)

// A large dataset is represented by runCount runs of consecutive rows, which bounds the cost of validation. A run has
// minRunLength rows, or runLengthPerHistoryRow for each row that a p-value depends on, so that most of its rows get one.
const (
	runCount               = 10 * blockCount
	minRunLength           = 50
	runLengthPerHistoryRow = 4
)

// assignBlocks returns the rows of each block, in increasing order. historyLength is lags + window.
func assignBlocks(data *dataset.Data, historyLength int) (blocks [blockCount][]int) {
	rows := sampleRows(data.RowCount(), max(minRunLength, runLengthPerHistoryRow*historyLength))
	positions := locateInTime(data, rows)
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(positions[a], positions[b]) })
	for rank, i := range order {
		block := rank * blockCount / len(order)
		blocks[block] = append(blocks[block], rows[i])
	}
	return blocks
}

// sampleRows returns all rows, or else one run from each of runCount equal strata. The offsets in the strata follow the
// golden-ratio sequence, because equal offsets would alias a season to a slow drift.
func sampleRows(rowCount, runLength int) (rows []int) {
	for stratum := range runCount {
		from, to := stratum*rowCount/runCount, (stratum+1)*rowCount/runCount
		if to-from > runLength {
			_, offset := math.Modf(float64(stratum) * math.Phi)
			from += int(offset * float64(to-from-runLength))
			to = from + runLength
		}
		for row := from; row < to; row++ {
			rows = append(rows, row)
		}
	}
	return rows
}

// locateInTime returns a number for each of rows that increases with its time. Without a time column, many sequences
// are taken as successive sessions, and a few as concurrent recordings of equal duration.
func locateInTime(data *dataset.Data, rows []int) []float64 {
	positions := make([]float64, len(rows))
	for i, row := range rows {
		switch {
		case data.Times != nil:
			positions[i] = float64(data.Times[row])
			if data.Times[row] == timestamp.Missing && i > 0 {
				positions[i] = positions[i-1] // as when the rows are sorted by time
			}
		case len(data.SequenceOffsets) >= models.MinCalibrationSequences:
			positions[i] = float64(row)
		default:
			span := data.SequenceSpan(data.FindSequence(row))
			positions[i] = float64(row-span.From) / float64(span.To-span.From)
		}
	}
	return positions
}

// gatherBlocks returns the rows of blocks as a dataset.
func gatherBlocks(data *dataset.Data, blocks [][]int, isOrdered bool) *dataset.Data {
	rows := slices.Concat(blocks...)
	slices.Sort(rows)
	return data.Gather(rows, isOrdered)
}
