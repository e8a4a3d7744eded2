package language

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/neural"
	"latentd/internal/numeric"
)

// configuredModel is a model with the options of one operation.
type configuredModel struct {
	*Model
	complete    bool    // of a score
	temperature float64 // of a sample
}

// NewCallOptions implements models.CallConfigurer.
func (m *Model) NewCallOptions(operation string) models.CallOptions {
	switch operation {
	case "score", "perplexity":
		return &scoreOptions{Complete: true, model: m}
	case "sample":
		return &sampleOptions{Temperature: 1, model: m}
	}
	return nil
}

// scoreOptions holds the options of an operation that scores sequences.
type scoreOptions struct {
	// Complete includes the probability of each sequence's end token.
	Complete bool `option:"complete"`
	model    *Model
}

// Apply implements models.CallOptions.
func (o *scoreOptions) Apply() (models.Model, error) {
	return configuredModel{Model: o.model, complete: o.Complete}, nil
}

// sampleOptions holds the options of sample.
type sampleOptions struct {
	// Temperature divides the log probabilities.
	Temperature float64 `option:"temperature" min:"0"`
	model       *Model
}

// Apply implements models.CallOptions.
func (o *sampleOptions) Apply() (models.Model, error) {
	return configuredModel{Model: o.model, temperature: o.Temperature}, nil
}

// Score implements models.Scorer for sequences that are complete.
func (m *Model) Score(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	return configuredModel{Model: m, complete: true}.Score(ctx, data, options)
}

// Score implements models.Scorer.
func (m configuredModel) Score(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Scores, error) {
	tokens, indices, unknownCount := m.tokenizeStreams(data, options.Histories)
	logProbabilities, networkWeight := make([]float64, len(indices)), m.networkWeight()
	logNetworkWeight := math.Log(networkWeight)
	err := m.workers.ForEachBlock(ctx, m.newWorker, len(indices), neural.BlockSize, m.layout.ParameterCount(), func(w *worker, from, to int) {
		for i := range to - from {
			w.targetIndices[i] = indices[from+i]
			w.setContext(i, tokens, w.targetIndices[i], m.contextLength)
		}
		networkLogProbabilities, probabilities := w.computeSoftmax(m.parameters, tokens, w.targetIndices[:to-from])
		for i, index := range indices[from:to] {
			token := tokens[index]
			logProbabilities[from+i] = logNetworkWeight + networkLogProbabilities[i]
			if m.unigramWeights[token] > 0 {
				logProbabilities[from+i] = math.Log(networkWeight*probabilities.Column(int(token))[i] + m.unigramWeights[token])
			}
		}
	})
	// Remove the end tokens from logProbabilities, which leaves one value per row.
	result, totals, from := &models.Scores{Notes: describeUnknownSymbols(unknownCount)}, []float64{}, 0
	for sequence, end := range data.SequenceEnds() {
		copy(logProbabilities[from:end], logProbabilities[from+sequence:])
		totals = append(totals, kernel.SliceSum(logProbabilities[from:end]))
		if m.hasEndToken && m.complete {
			result.EndLogProbabilities = append(result.EndLogProbabilities, logProbabilities[end+sequence])
			totals[sequence] += logProbabilities[end+sequence]
		}
		from = end
	}
	result.LogLikelihoods, result.LogDensities = totals, logProbabilities[:data.RowCount()]
	return result, err
}

// tokenizeStreams is tokenize with the history of each sequence, if any, inserted before it. indices holds the index
// in tokens of each token of data. unknownCount includes the histories' symbols.
func (m *Model) tokenizeStreams(data *dataset.Data, histories []models.StreamHistory) (tokens, indices []int32, unknownCount int) {
	dataTokens, unknownCount := m.tokenize(data)
	tokens, indices = make([]int32, 0, len(dataTokens)), make([]int32, len(dataTokens))
	for i, token := range dataTokens {
		if len(histories) > 0 && (i == 0 || dataTokens[i-1] == m.endToken()) {
			for _, symbol := range histories[0].Symbols {
				previous := int32(m.vocabulary.Find(symbol))
				if previous < 0 {
					previous, unknownCount = m.unknownToken(), unknownCount+1
				}
				tokens = append(tokens, previous)
			}
			histories = histories[1:]
		}
		indices[i] = int32(len(tokens))
		tokens = append(tokens, token)
	}
	return tokens, indices, unknownCount
}

func describeUnknownSymbols(rowCount int) []string {
	if rowCount == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of the rows have a symbol outside the vocabulary, which is treated as the unknown symbol", rowCount)}
}

// Predict implements models.Predictor: the distribution of the token that follows each row.
func (m *Model) Predict(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Prediction, error) {
	if err := models.ReserveResult(ctx, data.RowCount(), m.network.OutputCount(), "send fewer rows: only the last \"context\" rows affect the next token"); err != nil {
		return nil, err
	}
	tokens, indices, unknownCount := m.tokenizeStreams(data, options.Histories)
	next, ends, networkWeight := numeric.NewColumns(m.network.OutputCount(), data.RowCount()), data.SequenceEnds(), m.networkWeight()
	err := m.workers.ForEachBlock(ctx, m.newWorker, data.RowCount(), neural.BlockSize, m.layout.ParameterCount(), func(w *worker, from, to int) {
		for i := range to - from {
			w.targetIndices[i] = indices[findTokenIndex(from+i, ends)] + 1
			w.setContext(i, tokens, w.targetIndices[i], m.contextLength)
		}
		_, probabilities := w.computeSoftmax(m.parameters, tokens, w.targetIndices[:to-from])
		for token, column := range next {
			floats.AddConst(m.unigramWeights[token], floats.ScaleTo(column[from:to], networkWeight, probabilities.Column(token)[:to-from]))
		}
	})
	columnNames := slices.Concat(m.vocabulary.Symbols, []string{"(end)", "(unknown)"})
	return &models.Prediction{
		Series: []models.Series{{Name: "next", Values: next, Nested: true, ColumnNames: columnNames}},
		Notes: append(describeUnknownSymbols(unknownCount),
			"a row of \"next\" has a probability for each of the model's \"symbols\", then for the end, then for an unknown symbol"),
	}, err
}
