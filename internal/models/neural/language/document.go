package language

import (
	"encoding/json/v2"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/neural"
)

// Decode reads a "language-model" document's parameters.
func Decode(document *fields.Set) models.Model {
	document.Require("symbols", "context", "embedding_size")
	symbols := document.Strings("symbols")
	if len(symbols) > maxSymbols {
		document.Fail("symbols", "a language model has up to %d symbols, not %d", maxSymbols, len(symbols))
	}
	vocabulary, err := family.NewVocabulary(symbols)
	document.Check("symbols", err)
	contextLength, embeddingDim, hasEndToken := document.Int("context", 1, 1, maxContext), document.Int("embedding_size", 1, 1, maxEmbeddingDim), document.Bool("ends", true)
	embeddings := neural.ReadMatrix(document, "embeddings", len(symbols)+2, embeddingDim, neural.MaxWeight)
	layers := neural.ReadLayers(document, "layers", contextLength*embeddingDim, len(symbols)+2)
	var endWeights [][]float64
	if document.Has("end_weights") {
		endWeights = neural.ReadMatrix(document, "end_weights", contextLength, len(symbols)+2, neural.MaxWeight)
	}
	unigramWeights := readUnigramWeights(document, len(symbols))
	if document.Err() != nil {
		return nil
	}
	m := newModel(vocabulary, contextLength, embeddingDim, layers.HiddenSizes(), hasEndToken)
	document.Check("layers", m.layout.CheckSize("use smaller layers"))
	if document.Err() != nil {
		return nil
	}
	m.parameters, m.unigramWeights = m.layout.NewParameters(), unigramWeights
	m.embedding.Import(m.parameters, embeddings)
	m.network.Import(m.parameters, layers)
	m.endWeights.Import(m.parameters, endWeights)
	return m
}

func readUnigramWeights(document *fields.Set, symbolCount int) []float64 {
	unigramWeights := make([]float64, symbolCount+2)
	if document.Has("strays") {
		copy(unigramWeights[:symbolCount], neural.ReadVector(document, "strays", symbolCount, 0, 1))
	}
	unigramWeights[symbolCount+1] = document.Float("unknown_stray", 0, 0, 1)
	if sum := floats.Sum(unigramWeights); sum >= 1 {
		document.Fail("strays", "\"strays\" and \"unknown_stray\" must sum to less than 1, to leave some probability to the network, not to %v", sum)
	}
	return unigramWeights
}

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Kind           string        `json:"kind"`
		Symbols        []string      `json:"symbols"`
		Context        int           `json:"context"`
		Ends           bool          `json:"ends"`
		EmbeddingDim   int           `json:"embedding_size"`
		Embeddings     [][]float64   `json:"embeddings"`
		Layers         neural.Layers `json:"layers"`
		UnigramWeights []float64     `json:"strays"`
		UnknownWeight  float64       `json:"unknown_stray"`
		EndWeights     [][]float64   `json:"end_weights"`
	}{
		"language-model", m.vocabulary.Symbols, m.contextLength, m.hasEndToken,
		m.embedding.ColumnCount, m.embedding.Export(m.parameters), m.network.Export(m.parameters),
		m.unigramWeights[:m.endToken()], m.unigramWeights[m.unknownToken()], m.endWeights.Export(m.parameters),
	})
}
