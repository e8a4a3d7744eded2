package discrete

import (
	"encoding/json/v2"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Categoricals implements family.Components over one column of symbols.
type Categoricals struct {
	*family.Vocabulary
	// Probabilities holds one distribution for each component, in the order of the vocabulary.
	Probabilities [][]float64
	// Unseen holds each component's probability of any symbol outside the vocabulary. If all are 0, Prepare rejects such symbols.
	Unseen []float64

	logProbabilities [][]float64 // indexed by the data's symbols after Prepare
	samplers         func() []numeric.CategoricalSampler
}

// NewCategoricals takes ownership of its arguments.
func NewCategoricals(vocabulary *family.Vocabulary, probabilities [][]float64, unseen []float64) *Categoricals {
	c := &Categoricals{Vocabulary: vocabulary, Probabilities: probabilities, Unseen: unseen}
	for _, row := range probabilities {
		c.logProbabilities = append(c.logProbabilities, numeric.Logs(row))
	}
	c.samplers = sync.OnceValue(func() []numeric.CategoricalSampler { return numeric.NewCategoricalSamplers(probabilities) })
	return c
}

// MarshalComponent implements family.Components.
func (c *Categoricals) MarshalComponent(k int) ([]byte, error) {
	return json.Marshal(struct {
		Kind          string    `json:"kind"`
		Symbols       []string  `json:"symbols,omitzero"`
		Probabilities []float64 `json:"probabilities"`
		Unseen        float64   `json:"unseen_probability,omitzero"`
	}{"categorical", family.SymbolNames(c), c.Probabilities[k], c.Unseen[k]})
}

// Join implements family.Family. It aligns symbols by name. A symbol that a component lacks gets its Unseen probability.
func (Categorical) Join(distributions []family.Components) (family.Components, error) {
	vocabulary := distributions[0].(*Categoricals).Vocabulary
	for _, distribution := range distributions {
		var err error
		if vocabulary, err = vocabulary.Union(distribution.(*Categoricals).Symbols); err != nil {
			return nil, err
		}
	}
	if len(distributions)*len(vocabulary.Symbols) > models.MaxParameters {
		return nil, apierror.InvalidValue("%d distributions of %d symbols exceed the limit of %d parameters", len(distributions), len(vocabulary.Symbols), models.MaxParameters)
	}
	probabilities := family.CollectFirst(distributions, func(c *Categoricals) [][]float64 { return c.gatherProbabilities(vocabulary.Symbols) })
	return NewCategoricals(vocabulary, probabilities, family.CollectFirst(distributions, func(c *Categoricals) []float64 { return c.Unseen })), nil
}

// gatherProbabilities returns each component's probabilities of symbols.
func (c *Categoricals) gatherProbabilities(symbols []string) [][]float64 {
	return gatherWithDefault(c.FindAll(symbols), c.Probabilities, c.Unseen)
}

// gatherWithDefault returns table[k][i] = values[k][indices[i]], or defaults[k] for a negative index.
func gatherWithDefault(indices []int, values [][]float64, defaults []float64) [][]float64 {
	table := numeric.NewColumns(len(values), len(indices))
	for k, row := range table {
		for i, index := range indices {
			row[i] = defaults[k]
			if index >= 0 {
				row[i] = values[k][index]
			}
		}
	}
	return table
}

// Count implements family.Components.
func (c *Categoricals) Count() int { return len(c.Probabilities) }

// Input implements family.Components.
func (c *Categoricals) Input() dataset.InputSpec {
	return dataset.InputSpec{Type: dataset.Symbols, ColumnCount: 1}
}

// Cost implements family.Components.
func (c *Categoricals) Cost() float64 { return float64(4 * c.Count()) }

// Prepare implements family.Components.
func (c *Categoricals) Prepare(data *dataset.Data) (family.Components, error) {
	indices := c.FindAll(data.Symbols)
	if slices.Max(c.Unseen) == 0 {
		if err := c.CheckKnown(data, indices); err != nil {
			return nil, err
		}
	}
	prepared := *c
	prepared.logProbabilities = gatherWithDefault(indices, c.logProbabilities, numeric.Logs(c.Unseen))
	return &prepared, nil
}

// convertSymbols converts the symbols of x to integers in buffer. A missing value becomes an out-of-range index.
func convertSymbols(x kernel.Panel, buffer *[kernel.BlockRows]uint32) []uint32 {
	for i, index := range x.Column(0) {
		buffer[i] = uint32(int32(index))
		if math.IsNaN(index) {
			buffer[i] = math.MaxUint32
		}
	}
	return buffer[:x.Rows]
}

// LogDensities implements family.Components.
func (c *Categoricals) LogDensities(out, x kernel.Panel, _ *family.Workspace) {
	for k := range c.logProbabilities {
		clear(out.Column(k))
	}
	c.AddLogDensities(out, x)
}

// AddLogDensities adds the result of LogDensities to out.
func (c *Categoricals) AddLogDensities(out, x kernel.Panel) {
	symbols := convertSymbols(x, new([kernel.BlockRows]uint32))
	for k, logProbabilities := range c.logProbabilities {
		column := out.Column(k)[:len(symbols)]
		for i, symbol := range symbols {
			if uint(symbol) < uint(len(logProbabilities)) {
				column[i] += logProbabilities[symbol]
			}
		}
	}
}

// AddImputedMoments implements family.Components. It does nothing, because symbols have no moments.
func (c *Categoricals) AddImputedMoments(*family.ImputedMoments, kernel.Panel, kernel.Panel, *family.Workspace) {
}

// SumsSize implements family.Components.
func (c *Categoricals) SumsSize() int { return c.Count() * len(c.Symbols) }

// Accumulate implements family.Components.
func (c *Categoricals) Accumulate(sums []float64, x, weights kernel.Panel, _ *family.Workspace) {
	symbols := convertSymbols(x, new([kernel.BlockRows]uint32))
	for k := range c.logProbabilities {
		counts, column := sums[k*len(c.Symbols):], weights.Column(k)[:len(symbols)]
		for i, symbol := range symbols {
			if uint(symbol) < uint(len(counts)) {
				counts[symbol] += column[i]
			}
		}
	}
}

// Statistics implements family.Components with each component's weighted count of each symbol.
func (c *Categoricals) Statistics(sums []float64) family.SufficientStats {
	for k, probabilities := range c.Probabilities {
		family.KeepIfEmpty(sums[k*len(c.Symbols):][:len(c.Symbols)], probabilities)
	}
	return family.SufficientStats{Layout: newCategoricalLayout(c.Vocabulary), Values: sums[:c.SumsSize()]}
}

// SampleRow implements family.Components.
func (c *Categoricals) SampleRow(k int, random *rand.Rand, row []float64) {
	row[0] = float64(c.samplers()[k].Sample(random))
}

// Moments implements family.Components.
func (c *Categoricals) Moments(k int) (probabilities, _ []float64) { return c.Probabilities[k], nil }

// Select implements family.Components.
func (c *Categoricals) Select(indices []int) family.Components {
	return NewCategoricals(c.Vocabulary, numeric.Gather(c.Probabilities, indices), numeric.Gather(c.Unseen, indices))
}

// Family implements family.Components.
func (*Categoricals) Family() family.Family { return Categorical{} }

// SymbolVocabulary implements family.Symbolic.
func (c *Categoricals) SymbolVocabulary() *family.Vocabulary { return c.Vocabulary }

// UnseenProbabilities implements family.Symbolic.
func (c *Categoricals) UnseenProbabilities() []float64 { return c.Unseen }
