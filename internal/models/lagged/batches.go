package lagged

import (
	"context"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// streamStateField is the field with which a model returns Scores.LogFilterStates.
const streamStateField = "stream_state"

// inferInBatches calls infer on the rows of data concatenated with their lags. Several sequences, or gaps in time,
// need a copy for each lag, so the rows are split into batches of at most dataset.SmallCopyCells, or of one run, which
// needs no copy. isCausal is true if no result depends on later rows, so that a hidden state can be passed across a gap.
func (m *Model) inferInBatches[Result any](
	ctx context.Context, infer func(context.Context, *dataset.Data, models.InferenceOptions) (*Result, error),
	merge func(m *merger, merged, batch *Result), data *dataset.Data, options models.InferenceOptions, isCausal bool,
) (*Result, error) {
	inferBatch := func(batch *dataset.Data) (*Result, error) {
		embedded, err := embedLags(ctx, batch, options.Histories, m.lags)
		if err != nil {
			return nil, err
		}
		return infer(ctx, embedded, options)
	}
	maxRows := dataset.SmallCopyCells / m.windowSize()
	if data.RowCount() <= maxRows {
		return inferBatch(data)
	}
	runEnds, sequenceEnds := m.findRunEnds(data, isCausal), data.SequenceEnds()
	if len(runEnds) == 1 {
		return inferBatch(data)
	}
	merged, histories := new(Result), options.Histories
	batchMerger := merger{ctx: ctx, rowCount: data.RowCount(), keepsFilterStates: options.Fields.Has(streamStateField)}
	if m.chain != nil && isCausal && !batchMerger.keepsFilterStates {
		options.Fields = append(slices.Clip(options.Fields), streamStateField)
	}
	for first, end := 0, 0; first < len(runEnds); first = end {
		from := 0
		if first > 0 {
			from = runEnds[first-1]
		}
		end, _ = slices.BinarySearch(runEnds, from+maxRows+1)
		end = max(end, first+1)
		batch := data.Slice(dataset.Span{From: from, To: runEnds[end-1]})
		sequence, _ := slices.BinarySearch(sequenceEnds, from+1)
		startsAtGap := from > data.SequenceSpan(sequence).From
		if data.Locate != nil {
			batch.Locate = func(row, column int) apierror.Location { return data.Locate(from+row, column) }
		}
		options.Histories = make([]models.StreamHistory, len(batch.SequenceEnds()))
		if histories != nil {
			copy(options.Histories, histories[sequence:])
		}
		if startsAtGap {
			options.Histories[0] = models.StreamHistory{LogFilterState: batchMerger.lastFilterState}
		}
		result, err := inferBatch(batch)
		if err != nil {
			return nil, err
		}
		batchMerger.firstRow, batchMerger.startsAtGap = from, startsAtGap
		merge(&batchMerger, merged, result)
		if batchMerger.err != nil {
			return nil, batchMerger.err
		}
	}
	return merged, nil
}

// findRunEnds returns the rows at which a batch may end: the end of each sequence and, unless a hidden state carries
// information back across them, the gaps in time.
func (m *Model) findRunEnds(data *dataset.Data, isCausal bool) (ends []int) {
	if m.chain != nil && !isCausal || data.GapInterval() == 0 {
		return data.SequenceEnds()
	}
	for s := range data.SequenceEnds() {
		for run := range data.SplitAtGaps(data.SequenceSpan(s)) {
			ends = append(ends, run.To)
		}
	}
	return ends
}

// merger copies the result of a batch that starts at firstRow into the result for all rowCount rows.
type merger struct {
	ctx                context.Context
	firstRow, rowCount int
	startsAtGap        bool      // the first sequence of the batch continues the last of the previous batch
	keepsFilterStates  bool      // the caller requested Scores.LogFilterStates
	lastFilterState    []float64 // at the end of the previous batch
	err                error     // the first failed memory reservation
}

// mergeColumns returns merged, which it allocates if nil, with the rows of batch copied in.
func (m *merger) mergeColumns(merged, batch [][]float64) [][]float64 {
	if merged == nil && batch != nil && m.err == nil {
		m.err = models.ReserveResult(m.ctx, m.rowCount, len(batch), "send fewer rows, or choose among the results with \"fields\"")
		if m.err == nil {
			merged = numeric.NewColumns(len(batch), m.rowCount)
		}
	}
	for j := range min(len(merged), len(batch)) {
		copy(merged[j][m.firstRow:], batch[j])
	}
	return merged
}

// mergeColumn is mergeColumns for one column, whose memory the operation's estimate includes.
func (m *merger) mergeColumn(merged, batch []float64) []float64 {
	if batch == nil {
		return merged
	}
	if merged == nil {
		merged = make([]float64, m.rowCount)
	}
	copy(merged[m.firstRow:], batch)
	return merged
}

func (m *merger) mergeScores(merged, batch *models.Scores) {
	merged.LogDensities = m.mergeColumn(merged.LogDensities, batch.LogDensities)
	merged.Corrections = m.mergeColumn(merged.Corrections, batch.Corrections)
	if m.startsAtGap && len(batch.LogLikelihoods) > 0 {
		merged.LogLikelihoods[len(merged.LogLikelihoods)-1] += batch.LogLikelihoods[0]
		batch.LogLikelihoods = batch.LogLikelihoods[1:]
	}
	merged.LogLikelihoods = append(merged.LogLikelihoods, batch.LogLikelihoods...)
	if batch.LogFilterStates == nil {
		return
	}
	m.lastFilterState = batch.LogFilterStates[len(batch.LogFilterStates)-1]
	if m.keepsFilterStates {
		if m.startsAtGap {
			merged.LogFilterStates = merged.LogFilterStates[:len(merged.LogFilterStates)-1]
		}
		merged.LogFilterStates = append(merged.LogFilterStates, batch.LogFilterStates...)
	}
}

func (m *merger) mergePosterior(merged, batch *models.Posterior) {
	m.mergeScores(&merged.Scores, &batch.Scores)
	merged.Probabilities = m.mergeColumns(merged.Probabilities, batch.Probabilities)
	merged.Assignments = m.mergeColumn(merged.Assignments, batch.Assignments)
	merged.PathLogProbabilities = append(merged.PathLogProbabilities, batch.PathLogProbabilities...)
	merged.PathLogPosteriors = append(merged.PathLogPosteriors, batch.PathLogPosteriors...)
}

func (m *merger) mergeImputation(merged, batch *models.Imputation) {
	merged.Values, merged.SD = m.mergeColumns(merged.Values, batch.Values), m.mergeColumns(merged.SD, batch.SD)
}
