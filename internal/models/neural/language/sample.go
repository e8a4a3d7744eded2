package language

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models"
	"latentd/internal/numeric"
)

// Sample implements models.Sampler at a temperature of 1.
func (m *Model) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	return configuredModel{Model: m, temperature: 1}.Sample(ctx, options)
}

// Sample implements models.Sampler. It samples consecutive sequences, and truncates the last at options.Count symbols.
// For a given seed, a smaller sample is a prefix of a larger one.
func (m configuredModel) Sample(ctx context.Context, options models.InferenceOptions) (*models.Samples, error) {
	w, symbols, sequences := m.newWorker(), make([]float64, 0, options.Count), make([]float64, 0, options.Count)
	random, weights := numeric.NewRandom(options.Seed, 0), make([]float64, m.endToken()+1)
	var history []int32
	for sequence := 0.0; len(symbols) < options.Count; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		w.setContext(0, history, int32(len(history)), m.contextLength)
		logits := w.computeLogits(m.parameters, 1)
		for token := range weights {
			weights[token] = logits.Column(token)[0]
		}
		allowed := weights
		if len(history) == 0 { // no sequence is empty
			allowed = weights[:m.endToken()]
		}
		if token := sampleToken(allowed, m.temperature, random); token == m.endToken() {
			history, sequence = history[:0], sequence+1
		} else {
			history = append(history[max(len(history)-m.contextLength, 0):], token)
			symbols, sequences = append(symbols, float64(token)), append(sequences, sequence)
		}
	}
	samples := &models.Samples{Values: [][]float64{symbols}, Symbols: m.vocabulary.Symbols}
	if m.hasEndToken {
		samples.Sequences = sequences
	}
	return samples, nil
}

// sampleToken samples from softmax(logits/temperature), or returns the argmax if temperature is 0. It overwrites
// logits.
func sampleToken(logits []float64, temperature float64, random *rand.Rand) int32 {
	argmax := floats.MaxIdx(logits)
	if temperature == 0 {
		return int32(argmax)
	}
	maxLogit := logits[argmax]
	for token, logit := range logits {
		logits[token] = math.Exp((logit - maxLogit) / temperature)
	}
	return int32(numeric.CategoricalSampler(floats.CumSum(logits, logits)).Sample(random))
}
