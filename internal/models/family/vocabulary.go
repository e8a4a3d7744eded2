package family

import (
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
)

// Vocabulary is a list of distinct symbols.
type Vocabulary struct {
	Symbols []string
	Named   bool // false if the symbols are the default 0, 1, …
	index   map[string]int
}

// NewVocabulary takes ownership of symbols. The JSON pointer of an error is relative to the list.
func NewVocabulary(symbols []string) (*Vocabulary, error) {
	if len(symbols) < 1 || len(symbols) > models.MaxSymbols {
		return nil, apierror.InvalidValue("there must be from 1 to %d symbols, not %d", models.MaxSymbols, len(symbols))
	}
	v := &Vocabulary{symbols, true, make(map[string]int, len(symbols))}
	for i, symbol := range symbols {
		if _, isDuplicate := v.index[symbol]; isDuplicate {
			return nil, apierror.InvalidItem(i, "the symbol %.40q is listed twice", symbol)
		}
		v.index[symbol] = i
	}
	for i, symbol := range symbols { // data is normalized, so a listed 1.0 must match 1
		if normalized := dataset.NormalizeSymbol(symbol, '.'); v.Find(normalized) < 0 {
			v.index[normalized] = i
		}
	}
	return v, nil
}

// Find returns a symbol's index, or −1.
func (v *Vocabulary) Find(symbol string) int {
	if i, ok := v.index[symbol]; ok {
		return i
	}
	return -1
}

// FindAll returns the index of each of symbols, or −1.
func (v *Vocabulary) FindAll(symbols []string) []int {
	indices := make([]int, len(symbols))
	for i, symbol := range symbols {
		indices[i] = v.Find(symbol)
	}
	return indices
}

// Union returns the vocabulary extended by those of symbols that it lacks.
func (v *Vocabulary) Union(symbols []string) (*Vocabulary, error) {
	newSymbols := slices.DeleteFunc(slices.Clone(symbols), func(symbol string) bool { return v.Find(symbol) >= 0 })
	if len(newSymbols) == 0 {
		return v, nil
	}
	return NewVocabulary(slices.Concat(v.Symbols, newSymbols))
}

// CheckKnown returns an error for the first row of data whose symbol is not in the vocabulary. indices is the result of
// FindAll(data.Symbols).
func (v *Vocabulary) CheckKnown(data *dataset.Data, indices []int) error {
	if !slices.Contains(indices, -1) {
		return nil
	}
	for row, index := range data.Values[0] {
		if !math.IsNaN(index) && indices[int(index)] < 0 {
			return data.InvalidCell(row, 0, "the symbol %.40q is not among the model's \"symbols\" (%.200s): add it there, or correct the data",
				data.Symbols[int(index)], apierror.JoinList(v.Symbols))
		}
	}
	return nil
}

// NewVocabularyOption returns the vocabulary of the option "symbols", or nil if symbols is nil.
func NewVocabularyOption(symbols []string) (vocabulary *Vocabulary, err error) {
	if symbols != nil {
		vocabulary, err = NewVocabulary(symbols)
	}
	return vocabulary, apierror.InField("symbols", err)
}
