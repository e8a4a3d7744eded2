package hmm

import (
	"context"

	"gonum.org/v1/gonum/stat"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
)

// A stream that may start in any state has a warm-up period, in which its rows have a lower density than later ones only
// because the filter has not yet identified the state. In a cycle, the row that reveals the phase loses the entropy of
// the previous filtering distribution, up to log K. Anomaly scores add that entropy back during the warm-up.
//
// During the warm-up, a stream's LogFilterState has one more element: the number of warm-up rows that remain.

// warmupRowsPerState sets the length of the warm-up. K rows identify the phase of any cycle, and in K more the filter
// converges to its steady state.
const warmupRowsPerState = 2

// countWarmupRows returns the number of warm-up rows that remain for a sequence that continues histories.
func (m *Model) countWarmupRows(histories []models.StreamHistory, sequence int) int {
	switch {
	case !m.StartsAnywhere:
		return 0
	case histories == nil || histories[sequence].LogFilterState == nil:
		return warmupRowsPerState * m.StateCount()
	case len(histories[sequence].LogFilterState) > m.StateCount():
		return int(histories[sequence].LogFilterState[m.StateCount()])
	}
	return 0
}

// trimWarmupCount returns the log filtering distribution in a LogFilterState. It leaves an invalid count in place.
func (m *Model) trimWarmupCount(state []float64) []float64 {
	stateCount := m.StateCount()
	if len(state) == stateCount+1 && state[stateCount] >= 1 && state[stateCount] < float64(warmupRowsPerState*stateCount) {
		return state[:stateCount]
	}
	return state
}

// appendWarmupCounts extends each of logFilterStates whose sequence ends during its warm-up.
func (in *inferenceInput) appendWarmupCounts(logFilterStates [][]float64, histories []models.StreamHistory) {
	for sequence, state := range logFilterStates {
		remainingRows := in.model.countWarmupRows(histories, sequence) - (in.ends[sequence] - in.startRow(sequence))
		if remainingRows > 0 {
			logFilterStates[sequence] = append(state[:len(state):len(state)], float64(remainingRows))
		}
	}
}

// addWarmupCorrections adds the entropy of the previous filtering distribution, or else of the initial one, to the
// correction of each warm-up row. It allocates corrections if that is nil and there is such a row.
func (in *inferenceInput) addWarmupCorrections(ctx context.Context, corrections []float64, histories []models.StreamHistory) ([]float64, error) {
	var previous stateDistribution
	for sequence, end := range in.ends {
		start, warmupRows := in.startRow(sequence), in.model.countWarmupRows(histories, sequence)
		if warmupRows == 0 {
			continue
		}
		if corrections == nil {
			corrections = make([]float64, in.rowCount())
		}
		if previous.probabilities == nil {
			previous = newStateDistribution(in.model.StateCount())
		}
		if in.hasStreamPrior(sequence) {
			previous.setLogProbabilities(in.model.trimWarmupCount(histories[sequence].LogFilterState))
		} else {
			previous.setLogProbabilities(in.model.logInitial)
		}
		corrections[start] += stat.Entropy(previous.probabilities)
		rows := dataset.Span{From: start, To: min(end, start+warmupRows) - 1}
		if rows.From == rows.To {
			continue
		}
		err := family.ForEachItem(ctx, 1, 1, func(_, _ int, space *family.Workspace) {
			in.filterLogSpace(ctx, rows, previous, space, func(_, row int, _ float64) {
				corrections[row+1] += stat.Entropy(previous.probabilities)
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return corrections, ctx.Err()
}
