package detector

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

// expectedSymbolCount is the length of WorstStep.Expected.
const expectedSymbolCount = 3

// WorstStep is the least probable step of a sequence of symbols.
type WorstStep struct {
	// Index counts from the sequence's first row in this call. It is the sequence's length if the step is its end.
	Index int `json:"index"`
	// Observed is the symbol, or models.EndSymbol.
	Observed    string  `json:"observed"`
	Probability float64 `json:"probability"`
	// Expected lists the most probable symbols at that step, most probable first.
	Expected []models.SymbolProbability `json:"expected"`
}

// findWorstSteps returns the WorstStep of each sequence of data.
func findWorstSteps(ctx context.Context, model models.SymbolRanker, data *dataset.Data, histories []models.StreamHistory, scores *models.Scores) ([]WorstStep, error) {
	if err := models.ReserveResult(ctx, len(data.SequenceOffsets), 8*expectedSymbolCount, `send fewer sequences, or omit "sequences" from "fields"`); err != nil {
		return nil, err
	}
	worstSteps, steps := make([]WorstStep, len(data.SequenceOffsets)), make([]models.Step, len(data.SequenceOffsets))
	for i := range worstSteps {
		rows := data.SequenceSpan(i)
		row := rows.From + floats.MinIdx(scores.LogDensities[rows.From:rows.To])
		observed, logProbability := data.Symbols[int(data.Values[0][row])], scores.LogDensities[row]
		if scores.EndLogProbabilities != nil && scores.EndLogProbabilities[i] < logProbability {
			row, observed, logProbability = rows.To, models.EndSymbol, scores.EndLogProbabilities[i]
		}
		steps[i] = models.Step{Sequence: i, Row: row}
		worstSteps[i] = WorstStep{Index: row - rows.From, Observed: observed, Probability: math.Exp(logProbability)}
	}
	expected, err := model.RankSymbols(ctx, data, models.InferenceOptions{Histories: histories, Count: expectedSymbolCount}, steps)
	if err != nil {
		return nil, err
	}
	for i := range worstSteps {
		worstSteps[i].Expected = expected[i]
	}
	return worstSteps, nil
}
