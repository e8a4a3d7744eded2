package language

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/neural"
)

// RankSymbols implements models.SymbolRanker. It never lists the unknown symbol.
func (m *Model) RankSymbols(ctx context.Context, data *dataset.Data, options models.InferenceOptions, steps []models.Step) ([][]models.SymbolProbability, error) {
	tokens, indices, _ := m.tokenizeStreams(data, options.Histories)
	ranked, networkWeight := make([][]models.SymbolProbability, len(steps)), m.networkWeight()
	return ranked, m.workers.ForEachBlock(ctx, m.newWorker, len(steps), neural.BlockSize, m.layout.ParameterCount(), func(w *worker, from, to int) {
		for i, step := range steps[from:to] {
			w.targetIndices[i] = indices[step.Row+step.Sequence] // each earlier sequence adds an end token
			w.setContext(i, tokens, w.targetIndices[i], m.contextLength)
		}
		_, networkProbabilities := w.computeSoftmax(m.parameters, tokens, w.targetIndices[:to-from])
		probabilities := make([]float64, m.endToken()+1)
		for i := range to - from {
			for token := range probabilities {
				probabilities[token] = networkWeight*networkProbabilities.Column(token)[i] + m.unigramWeights[token]
			}
			ranked[from+i] = m.extractMostProbable(probabilities, options.Count)
		}
	})
}

// extractMostProbable returns at most count tokens of positive probability, and sets their probabilities to 0.
func (m *Model) extractMostProbable(probabilities []float64, count int) (ranked []models.SymbolProbability) {
	for range count {
		token, symbol := floats.MaxIdx(probabilities), models.EndSymbol
		if len(ranked) > 0 && probabilities[token] == 0 {
			break
		}
		if token < len(m.vocabulary.Symbols) {
			symbol = m.vocabulary.Symbols[token]
		}
		ranked = append(ranked, models.SymbolProbability{Symbol: symbol, Probability: probabilities[token]})
		probabilities[token] = 0
	}
	return ranked
}

// Explain implements models.Explainer: the most probable symbol at each of rows.
func (m *Model) Explain(ctx context.Context, data *dataset.Data, options models.InferenceOptions, rows []int) (*models.Expectation, error) {
	steps := make([]models.Step, len(rows))
	for i, row := range rows {
		steps[i] = models.Step{Sequence: data.FindSequence(row), Row: row}
	}
	options.Count = 1
	ranked, err := m.RankSymbols(ctx, data, options, steps)
	if err != nil {
		return nil, err
	}
	expected := &models.Expectation{Modes: make([]string, len(rows))}
	for i := range ranked {
		expected.Modes[i] = ranked[i][0].Symbol
	}
	return expected, nil
}
