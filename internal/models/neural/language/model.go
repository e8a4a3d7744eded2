// Package language implements a neural n-gram language model (Bengio et al., 2003): a softmax over an MLP of the
// embeddings of the preceding tokens.
package language

import (
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/models/neural"
)

// The limits on a model's shape.
const (
	maxSymbols      = 10_000
	maxContext      = 256
	maxEmbeddingDim = 256 // dimensions per token
)

// Model is a language model. Its tokens are the vocabulary's symbols, the end token and the unknown token. The end
// token also pads a context before the start of a sequence.
type Model struct {
	vocabulary    *family.Vocabulary
	contextLength int
	// hasEndToken is false for a model of one unbounded stream, in which the end token has probability 0.
	hasEndToken bool
	layout      neural.Layout
	embedding   neural.Embedding
	network     neural.MLP // reads the embeddings of the context, newest first, and gives each token's logit
	// endWeights holds, for each lag and token, a term of the end token's logit. These direct connections can learn a very
	// low probability of an early end, which the MLP's shared weights do not.
	endWeights neural.Matrix
	parameters []float64
	// unigramWeights holds the context-independent probability of each token (0 for the end token), which is interpolated
	// with the MLP's distribution. The MLP alone gives transposed events too low a probability.
	unigramWeights []float64

	workers neural.WorkerPool[worker]
}

// newModel returns a model that has no parameters yet.
func newModel(vocabulary *family.Vocabulary, contextLength, embeddingDim int, hiddenSizes []int, hasEndToken bool) *Model {
	m, tokenCount := &Model{vocabulary: vocabulary, contextLength: contextLength, hasEndToken: hasEndToken}, len(vocabulary.Symbols)+2
	m.embedding = neural.Embedding{Matrix: m.layout.AddMatrix(tokenCount, embeddingDim)}
	m.network = m.layout.AddMLP(contextLength*embeddingDim, hiddenSizes, tokenCount)
	m.endWeights = m.layout.AddMatrix(contextLength, tokenCount)
	return m
}

func (m *Model) endToken() int32     { return int32(len(m.vocabulary.Symbols)) }
func (m *Model) unknownToken() int32 { return m.endToken() + 1 }

// networkWeight returns the interpolation weight of the MLP: 1 − Σ unigramWeights.
func (m *Model) networkWeight() float64 { return 1 - kernel.SliceSum(m.unigramWeights) }

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec {
	return dataset.InputSpec{Type: dataset.Symbols, ColumnCount: 1, Ordered: true, HistoryLength: m.contextLength}
}

// HasSymbol implements models.Vocabulary.
func (m *Model) HasSymbol(symbol string) bool { return m.vocabulary.Find(symbol) >= 0 }
