package hmm

import (
	"context"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/memory"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/parallel"
)

// Memory use, in float64s per row and state.
const (
	// messageOverhead is that of a scan, which stores one message per block and lane.
	messageOverhead = 1.0 / kernel.BlockSteps
	// smoothingOverhead is that of forward-backward: the emission likelihoods and two scans.
	smoothingOverhead = 1 + 2*messageOverhead
)

// SetMaxComponents limits automatic selection to maxCount states.
func (t *trainer) SetMaxComponents(maxCount int) { t.selection.MaxCount = maxCount }

// EstimateMemory returns the peak working memory and the model size of a fit on data, in float64s.
func (t *trainer) EstimateMemory(data *dataset.Data) (working, parameters float64) {
	t = t.forLabels(data)
	emissionSize := t.componentsPerState() * t.chooseFamily(data).ComponentSize(t.listEmissionOptions(data)[0], data)
	stateCount := t.selection.MaxComponentCount(family.MaxSupportedComponents(data, emissionSize))
	parameterCount := stateCount * (stateCount + emissionSize)
	// At the peak, two runs use all rows, or every thread uses a subsample.
	const subsampleRows = 1 << 15
	rowCount := max(2*data.RowCount(), parallel.ThreadCount()*min(data.RowCount(), subsampleRows))
	cacheSize := smoothingOverhead*float64(rowCount*stateCount) + float64(data.RowCount()*data.CurrentColumnCount())
	return cacheSize + search.EstimateMemory(t.options.Options, stateCount*t.componentsPerState(), parameterCount), float64(parameterCount)
}

// reserveMemory reserves the memory of an inference call. Per state, that is the copies of each sequence's stream state
// (decoded, computed and encoded), the panels of each thread, and perRow float64s for each row.
func (in *inferenceInput) reserveMemory(ctx context.Context, perRow float64) error {
	const perSequence, panelCount = 6, 8
	rowCount := in.rowCount()
	perState := perSequence*len(in.ends) + panelCount*min(rowCount, parallel.ThreadCount()*kernel.BlockRows) + int(perRow*float64(rowCount))
	return memory.Reserve(ctx, memory.Float64Bytes(in.model.StateCount()*perState))
}
