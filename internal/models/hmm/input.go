package hmm

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/parallel"
)

// inferenceInput binds a model to the sequences that it evaluates.
type inferenceInput struct {
	sequences
	model       *Model
	emissions   family.Components // the model's emissions, prepared for these rows
	symbolCount int               // the vocabulary size, or 0 for numeric data
	// logPriors holds, for a sequence that continues a stream, the log probabilities of its first state. It may be nil.
	logPriors [][]float64
}

func (m *Model) newInput(data *dataset.Data) (*inferenceInput, error) {
	emissions, err := m.Emissions.Prepare(data)
	return &inferenceInput{columns: data.Values, ends: data.SequenceEnds(), model: m, emissions: emissions, symbolCount: len(data.Symbols)}, err
}

func (in *inferenceInput) hasStreamPrior(sequence int) bool {
	return in.logPriors != nil && in.logPriors[sequence] != nil
}

func (in *inferenceInput) logPrior(sequence int) []float64 {
	if in.hasStreamPrior(sequence) {
		return in.logPriors[sequence]
	}
	return in.model.logInitial
}

// isShort reports whether there are too few rows to fill the SIMD lanes.
func (in *inferenceInput) isShort() bool { return in.rowCount() < 2*kernel.Lanes }

// cyclesPerRow estimates the CPU cycles per row of one lane-parallel pass.
func (in *inferenceInput) cyclesPerRow() float64 {
	stateCount := float64(in.model.StateCount())
	return in.emissions.Cost() + 4 + stateCount*(1+stateCount/8)
}

// countLogSpaceChunks returns the number of concurrent chunks for a log-space recursion, at most maxCount.
func (in *inferenceInput) countLogSpaceChunks(maxCount int) int {
	const logSpaceSlowdown = 30 // relative to the lane-parallel recursion
	return parallel.ChunkCount(logSpaceSlowdown*in.cyclesPerRow()*float64(in.rowCount()), min(maxCount, len(in.ends)))
}

// computeLogPriors returns the log distribution of the next state for each of histories, or nil for a new stream.
func (m *Model) computeLogPriors(histories []models.StreamHistory) (logPriors [][]float64, err error) {
	if histories == nil {
		return nil, nil
	}
	logPriors, b := make([][]float64, len(histories)), newStateDistribution(m.StateCount())
	for s, history := range histories {
		if history.LogFilterState == nil {
			continue
		}
		logFiltered := m.trimWarmupCount(history.LogFilterState)
		if len(logFiltered) != m.StateCount() || !(math.Abs(floats.LogSumExp(logFiltered)) < 1e-3) {
			return nil, models.ErrCorruptState
		}
		logPriors[s] = make([]float64, m.StateCount())
		b.setLogProbabilities(logFiltered)
		m.predictLogState(logPriors[s], b)
	}
	return logPriors, nil
}

// filterStreams runs the forward recursion on data, starting from options.Histories, and fills out.
func (m *Model) filterStreams(ctx context.Context, data *dataset.Data, options models.InferenceOptions, out *filterResult) (*inferenceInput, error) {
	in, err := m.newInput(data)
	if err != nil {
		return nil, err
	}
	if err := in.reserveMemory(ctx, messageOverhead); err != nil {
		return nil, err
	}
	if in.logPriors, err = m.computeLogPriors(options.Histories); err != nil {
		return nil, err
	}
	err = in.runFilter(ctx, out)
	in.appendWarmupCounts(out.logFilterStates, options.Histories)
	return in, err
}
