package calibration

import (
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/parallel"
)

const (
	foldCount = 10
	// minHeldOutRows gives about ten scores below a p-value of 0.1%. More than maxHeldOutRows adds no useful precision.
	minHeldOutRows, maxHeldOutRows = 10_000, 100_000
	targetSequenceCount            = 5_000
)

// chooseFolds returns the spans to hold out, in order: all rows in foldCount folds or, for a large dataset, evenly spaced
// subsets. If there are at least models.MinCalibrationSequences sequences, it splits none.
func (c Calibrator) chooseFolds(data *dataset.Data, heldOut *models.HeldOut) []dataset.Span {
	if heldOut.Spans != nil {
		return slices.SortedFunc(slices.Values(heldOut.Spans), func(a, b dataset.Span) int { return a.From - b.From })
	}
	rowCount := data.RowCount()
	targetRows := min(rowCount/4, maxHeldOutRows)
	if heldOut.IsCheapFit {
		targetRows = min(rowCount/32, maxHeldOutRows)
	} else if len(data.SequenceOffsets) >= models.MinCalibrationSequences {
		targetRows = max(targetRows, min(rowCount/len(data.SequenceOffsets)*targetSequenceCount, 2*maxHeldOutRows))
	}
	// Each fold costs a factorization, and each row O(d²), which for a large dimension d would exceed a cheap fit.
	isHighDimensional, minRows, count := data.ColumnCount()*(1+c.Lags) > 32, minHeldOutRows, foldCount
	if isHighDimensional && heldOut.IsCheapFit && rowCount > minHeldOutRows/2 {
		minRows, count = minHeldOutRows/2, foldCount/2
	}
	targetRows = max(targetRows, minRows*min(c.Window, 2), 4*foldCount*c.Window) // overlapping windows are correlated
	itemCount, getFirstRow := rowCount, func(row int) int { return row }
	if len(data.SequenceOffsets) >= models.MinCalibrationSequences {
		itemCount, getFirstRow = len(data.SequenceOffsets), func(sequence int) int { return data.SequenceSpan(sequence).From }
	}
	fraction := min(1, float64(targetRows)/float64(rowCount))
	if fraction < 1 && !isHighDimensional {
		count = 2 * foldCount // more folds cover more regimes
	}
	count = min(count, itemCount)
	spans := make([]dataset.Span, count)
	for i := range spans {
		from, to := parallel.ChunkRange(itemCount, count, i)
		to = from + int(math.Ceil(fraction*float64(to-from)))
		if to < itemCount {
			spans[i] = dataset.Span{From: getFirstRow(from), To: getFirstRow(to)}
		} else {
			spans[i] = dataset.Span{From: getFirstRow(from), To: rowCount}
		}
	}
	return spans
}
