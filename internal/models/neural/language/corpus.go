package language

import (
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/neural"
)

// corpus is tokenized data with a training and validation split. An example is a token index.
type corpus struct {
	neural.Examples
	data         *dataset.Data
	tokens       []int32
	unknownCount int     // rows whose symbol is not in the vocabulary
	targetCount  float64 // tokens that are predicted
	// splitsBySequence is true if the validation set consists of complete sequences, and false for spans of rows.
	splitsBySequence bool
	validationSpans  []dataset.Span // of rows, or nil
}

func newCorpus(m *Model, data *dataset.Data, window int) *corpus {
	c := &corpus{data: data, targetCount: float64(data.RowCount()), splitsBySequence: len(data.SequenceOffsets) >= models.MinCalibrationSequences}
	c.tokens, c.unknownCount = m.tokenize(data)
	if m.hasEndToken {
		c.targetCount = float64(len(c.tokens))
	}
	if c.splitsBySequence {
		starts := slices.Concat([]int{0}, data.SequenceOffsets)
		for _, span := range neural.ChooseValidationSpans(len(data.SequenceOffsets), 1) {
			c.validationSpans = append(c.validationSpans, dataset.Span{From: starts[span.From], To: starts[span.To]})
		}
	} else {
		c.validationSpans = neural.ChooseValidationSpans(data.RowCount(), 8*max(m.contextLength, window))
	}
	return c.withValidationSpans(m, c.validationSpans)
}

// withValidationSpans returns a copy of c whose validation set is spans, which are sorted spans of rows.
func (c corpus) withValidationSpans(m *Model, spans []dataset.Span) *corpus {
	data := c.data
	c.validationSpans = spans
	var tokenSpans []dataset.Span
	for _, rowSpan := range spans {
		tokenSpans = append(tokenSpans, dataset.Span{From: findTokenIndex(rowSpan.From, data.SequenceEnds()), To: findTokenIndex(rowSpan.To, data.SequenceEnds())})
	}
	var isSplit bool
	c.Examples, isSplit = neural.SplitExamples(len(c.tokens), tokenSpans, func(index int) bool { return m.hasEndToken || c.tokens[index] != m.endToken() })
	if !isSplit {
		c.validationSpans = nil
	}
	return &c
}

// tokenize concatenates the sequences of data, each followed by the end token. unknownCount is the number of rows whose
// symbol is not in the vocabulary.
func (m *Model) tokenize(data *dataset.Data) (tokens []int32, unknownCount int) {
	symbolTokens := make([]int32, len(data.Symbols))
	for i, symbol := range data.Symbols {
		symbolTokens[i] = int32(m.vocabulary.Find(symbol))
		if symbolTokens[i] < 0 {
			symbolTokens[i] = m.unknownToken()
		}
	}
	ends, from := data.SequenceEnds(), 0
	tokens = slices.Grow(tokens, data.RowCount()+len(ends))
	for _, end := range ends {
		for _, index := range data.Values[0][from:end] {
			tokens = append(tokens, symbolTokens[int(index)])
			if symbolTokens[int(index)] == m.unknownToken() {
				unknownCount++
			}
		}
		tokens, from = append(tokens, m.endToken()), end
	}
	return tokens, unknownCount
}

// findTokenIndex returns the token index of row, which is offset by one end token per earlier sequence.
func findTokenIndex(row int, ends []int) int {
	sequenceIndex, _ := slices.BinarySearch(ends, row+1)
	return row + sequenceIndex
}
