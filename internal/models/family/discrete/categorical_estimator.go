package discrete

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

type categoricalEstimator struct {
	countEstimator
	vocabulary        *family.Vocabulary
	support           [][]float64
	unseenProbability float64
	addedSymbols      []string // the symbols of the data that are not in Options.Init
}

// Categorical is the family of distributions over one column of symbols.
type Categorical struct{}

// Traits implements family.Family.
func (Categorical) Traits() family.Traits {
	return family.Traits{Kind: "categorical", Purpose: "One column of symbols.", ValueType: dataset.Symbols, HasFiniteSupport: true}
}

// CheckData implements family.Family.
func (Categorical) CheckData(options family.Options, data *dataset.Data) error {
	if options.Vocabulary == nil {
		return nil
	}
	return options.Vocabulary.CheckKnown(data, options.Vocabulary.FindAll(data.Symbols))
}

// ComponentSize implements family.Family.
func (Categorical) ComponentSize(options family.Options, data *dataset.Data) int {
	if options.Vocabulary != nil {
		return len(options.Vocabulary.Symbols)
	}
	return max(2, len(data.Symbols))
}

// newCategoricalLayout has the weight of each symbol.
func newCategoricalLayout(vocabulary *family.Vocabulary) family.CountLayout {
	return family.CountLayout{Length: len(vocabulary.Symbols), WeightTerms: len(vocabulary.Symbols)}
}

// Bind implements family.Family.
func (Categorical) Bind(_ context.Context, options family.Options, data *dataset.Data) (binding family.Binding, err error) {
	const unseenCount = 0.01 // an unseen symbol is a hundredth as probable as one that was observed once
	estimator := &categoricalEstimator{pseudocount: options.Pseudocount, vocabulary: options.Vocabulary, unseenProbability: unseenCount / max(1, data.TotalWeight())}
	if init, ok := options.Init.(*Categoricals); ok {
		if estimator.vocabulary, err = init.Union(data.Symbols); err != nil {
			return binding, err
		}
		estimator.addedSymbols, estimator.support = estimator.vocabulary.Symbols[len(init.Symbols):], init.gatherProbabilities(estimator.vocabulary.Symbols)
		for k := 0; k < len(estimator.support) && len(estimator.addedSymbols) > 0; k++ {
			estimator.support[k] = numeric.Normalize(estimator.support[k])
		}
		binding.Init = NewCategoricals(estimator.vocabulary, estimator.support, slices.Repeat([]float64{estimator.unseenProbability}, init.Count()))
	} else if estimator.vocabulary == nil {
		if estimator.vocabulary, err = family.NewVocabulary(data.Symbols); err != nil {
			return binding, err
		}
	}
	estimator.layout = newCategoricalLayout(estimator.vocabulary)
	binding.Estimator, binding.Columns = estimator, data.Values
	if !slices.Equal(estimator.vocabulary.Symbols, data.Symbols) {
		binding.Columns = [][]float64{reindexSymbols(data.Values[0], estimator.vocabulary.FindAll(data.Symbols))}
	}
	return binding, nil
}

// reindexSymbols returns a copy of column with each symbol index i replaced by newIndices[i].
func reindexSymbols(column []float64, newIndices []int) []float64 {
	result := slices.Clone(column)
	for row, index := range column {
		if !math.IsNaN(index) {
			result[row] = float64(newIndices[int(index)])
		}
	}
	return result
}

// Initialize gives each component the data's frequencies with random multiplicative noise, plus those of a short random
// segment of rows.
func (e *categoricalEstimator) Initialize(_ context.Context, blocks *family.Blocks, count int, random *rand.Rand) (family.SufficientStats, error) {
	const minFactor = 0.1        // no observed symbol starts near probability 0
	const segmentLengthCount = 6 // segments have 1, 2, 4, …, 32 rows
	var statistics []float64
	symbols, frequencies := blocks.Data.Column(0), make([]float64, len(e.vocabulary.Symbols))
	for row, symbol := range symbols {
		if !math.IsNaN(symbol) {
			frequencies[int(symbol)] += blocks.Weight(row) / blocks.TotalWeight
		}
	}
	family.KeepIfEmpty(frequencies, slices.Repeat([]float64{1}, len(frequencies))) // every row of a sample may be missing
	for range count {
		counts := slices.Clone(frequencies)
		for i := range counts {
			counts[i] *= minFactor + random.ExpFloat64()
		}
		segmentLength := min(len(symbols), 1<<random.IntN(segmentLengthCount))
		for _, symbol := range symbols[random.IntN(len(symbols)-segmentLength+1):][:segmentLength] {
			if !math.IsNaN(symbol) {
				counts[int(symbol)] += 1 / float64(segmentLength)
			}
		}
		floats.Scale(blocks.TotalWeight/float64(count)/floats.Sum(counts), counts)
		statistics = append(statistics, counts...)
	}
	return e.wrapStats(statistics), nil
}

func (e *categoricalEstimator) Estimate(_ context.Context, stats family.SufficientStats) (family.Components, error) {
	var probabilities [][]float64
	for counts := range slices.Chunk(stats.Values, len(e.vocabulary.Symbols)) {
		probabilities = append(probabilities, e.pseudocount.Proportions(counts, family.SupportRow(e.support, len(probabilities))))
	}
	return NewCategoricals(e.vocabulary, probabilities, slices.Repeat([]float64{e.unseenProbability}, len(probabilities))), nil
}

func (e *categoricalEstimator) LogPrior(components family.Components) (sum float64) {
	for k, probabilities := range components.(*Categoricals).Probabilities {
		sum += e.pseudocount.LogDensity(probabilities, family.SupportRow(e.support, k))
	}
	return sum
}

func (e *categoricalEstimator) ParameterCount(components family.Components) int {
	return family.CountOutcomes(components.Count()*len(e.vocabulary.Symbols), slices.Concat(e.support...)) - components.Count()
}

func (e *categoricalEstimator) Notes(family.Components, *dataset.Data, func(int) string) []string {
	if len(e.addedSymbols) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("symbols that are not in \"init\" were added: %.200s", apierror.JoinList(e.addedSymbols))}
}

func (e categoricalEstimator) WithPseudocount(pseudocount family.Pseudocount) family.Estimator {
	e.pseudocount = pseudocount
	return &e
}
