package catalog

import (
	"strconv"

	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/models/em/search"
	"latentd/internal/parallel"
)

// The estimates in this file are upper bounds on peak memory that are proportional to the size of the data. A trainer
// that needs more implements models.MemoryEstimator, and an operation that needs more calls memory.Reserve.
const (
	// floatsPerRow covers the slices with one element per row: densities, assignments and permutations.
	floatsPerRow = 8
	// floatsPerParameter covers a model's JSON, about 20 bytes per number, while it is encoded, validated and stored.
	floatsPerParameter = 24
	// floatsPerStream covers the state of one sequence, including its encoding in "stream_state".
	floatsPerStream = 64
)

// EstimateMemory returns the fit's peak memory in bytes, including data, which is nil or has passed Check.
func (f *Fit) EstimateMemory(data *dataset.Data) int64 {
	var floatCount float64
	if data != nil {
		floatCount = float64(data.RowCount())*float64(3*data.ColumnCount()+floatsPerRow) + float64(floatsPerStream*len(data.SequenceOffsets)) + estimateCalibrationFloats(f.lags, f.window, data.ColumnCount())
	}
	if estimator, ok := f.trainer.(models.MemoryEstimator); ok {
		workspaceSize, parameterCount := estimator.EstimateMemory(data)
		floatCount += workspaceSize + floatsPerParameter*parameterCount
	}
	return memory.Float64Bytes(floatCount) + int64(2*len(f.Options))
}

// estimateCalibrationFloats returns the float64 count for calibration on samples: each thread simulates two windows with their lags,
// and at least 1000 rows.
func estimateCalibrationFloats(lags, window, columnCount int) float64 {
	return float64(parallel.ThreadCount()) * float64(max(1000, 2*(lags+window))) * float64(columnCount+floatsPerRow)
}

// EstimateStoreMemory returns the peak memory in bytes to calibrate and encode a document of textLength bytes.
func (d *Document) EstimateStoreMemory(textLength int) int64 {
	const textCopyCount = 6 // the encoder's growing buffer, the concatenated document and the database driver's copies
	byteCount := textCopyCount * int64(textLength)
	if !d.IsCalibrated() {
		byteCount += memory.Float64Bytes(estimateCalibrationFloats(d.Lags, d.Window, d.Input().ColumnCount))
	}
	return byteCount
}

// EstimateCheckMemory returns the peak memory of Check in bytes. It copies weighted or sequential rows, with their lags.
func (f *Fit) EstimateCheckMemory(data *dataset.Data) int64 {
	if data.SequenceOffsets == nil && data.Weights == nil {
		return 0
	}
	return memory.Float64Bytes(float64(data.RowCount()) * float64(min(data.ColumnCount()*(1+f.Input().HistoryLength), models.MaxColumns)))
}

// EstimateMemory returns the bytes that Run may need beyond its data, which is nil if there is none.
func (p *PreparedOperation) EstimateMemory(data *dataset.Data) int64 {
	if data == nil {
		return 0
	}
	return EstimateInferenceMemory(data, p.Input.HistoryLength)
}

// EstimateInferenceMemory returns the bytes that inference may need beyond data, for a model with the given historyLength.
func EstimateInferenceMemory(data *dataset.Data, historyLength int) int64 {
	const resultFloatsPerRow = 5 // float64 values per row in the result of score
	rowCount, columnCount, streamCount := float64(data.RowCount()), float64(data.ColumnCount()), float64(len(data.SequenceEnds()))
	floatCount := rowCount*resultFloatsPerRow + streamCount*floatsPerStream
	if historyLength > 0 { // the rows may be copied and appended to their history
		floatCount += 2*rowCount*(columnCount+1) + 5*streamCount*columnCount*float64(historyLength)
	}
	return memory.Float64Bytes(floatCount)
}

// sizeCapField is the saved option that holds the limit set by LimitToMemory. A request cannot set it.
const sizeCapField = "size_cap"

// LimitToMemory limits automatic model selection to the component counts whose estimated memory is at most maxBytes,
// and saves the limit in Options. The limit is at least 2, so EstimateMemory may still exceed maxBytes.
func (f *Fit) LimitToMemory(maxBytes int64, data *dataset.Data) error {
	limiter, ok := f.trainer.(models.OrderLimiter)
	if !ok || f.EstimateMemory(data) <= maxBytes {
		return nil
	}
	const optionBytes = 256 // EstimateMemory counts Options, to which sizeCapField is about to be added
	maxComponents := search.MaxAutoComponents - 1
	for ; ; maxComponents-- {
		limiter.SetMaxComponents(maxComponents)
		if maxComponents <= 2 || f.EstimateMemory(data)+optionBytes <= maxBytes {
			break
		}
	}
	return f.addOption(sizeCapField, strconv.Itoa(maxComponents))
}
