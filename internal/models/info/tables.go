package info

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"latentd/internal/apierror"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/mixture"
	"latentd/internal/numeric"
)

// probabilityTable is a distribution whose outcomes can be listed.
type probabilityTable struct {
	*List
	// symbols is nil if the outcomes are known only by their positions.
	symbols []string
	// unseenProbability is the probability of any other symbol.
	unseenProbability float64
}

func (c *comparison) compareTables(ctx context.Context, p, q *probabilityTable) (float64, error) {
	if exact := c.compareBernoullis(); exact != nil { // avoids rounding 1 − p
		return exact.Value, nil
	}
	if p.symbols == nil && q.symbols == nil && len(p.weights) != len(q.weights) {
		return 0, newLengthMismatchError(len(p.weights), len(q.weights))
	}
	first, second := p.List, q.List
	if !slices.Equal(p.symbols, q.symbols) {
		if err := c.nameOutcomes(p, "p", q.symbols); err != nil {
			return 0, err
		}
		if err := c.nameOutcomes(q, "q", p.symbols); err != nil {
			return 0, err
		}
		first, second = c.alignSymbols(p, q)
	}
	if c.isKL {
		return first.klDivergence(ctx, second)
	}
	return first.crossEntropy(ctx, second)
}

func newLengthMismatchError(p, q int) error {
	return apierror.InvalidField("q", "\"p\" has %d outcomes and \"q\" has %d: give both the same number, "+
		"or give categorical documents, whose \"symbols\" are matched by name", p, q)
}

// nameOutcomes sets the symbols of t if it has none: to "0", "1", … if those match otherSymbols, or else by position.
func (c *comparison) nameOutcomes(t *probabilityTable, field string, otherSymbols []string) error {
	if t.symbols != nil {
		return nil
	}
	n, sharedCount := len(t.weights), 0
	for _, symbol := range otherSymbols {
		if i, err := strconv.Atoi(symbol); err == nil && i >= 0 && i < n && strconv.Itoa(i) == symbol {
			sharedCount++
		}
	}
	switch {
	case sharedCount == min(n, len(otherSymbols)):
		for i := range n {
			t.symbols = append(t.symbols, strconv.Itoa(i))
		}
	case n == len(otherSymbols):
		t.symbols = otherSymbols
		c.notes = append(c.notes, fmt.Sprintf("%q has no symbols, so it was matched by position, starting with %.40q", field, otherSymbols[0]))
	case field == "p":
		return newLengthMismatchError(n, len(otherSymbols))
	default:
		return newLengthMismatchError(len(otherSymbols), n)
	}
	return nil
}

// alignSymbols returns both tables over all their symbols.
func (c *comparison) alignSymbols(p, q *probabilityTable) (first, second *List) {
	indexBySymbol := make(map[string]int, len(q.symbols))
	for i, symbol := range q.symbols {
		indexBySymbol[symbol] = i
	}
	pWeights, qWeights := make([]float64, len(q.weights)), slices.Clone(q.weights)
	var missingSymbols []string
	for i, symbol := range p.symbols {
		if index, known := indexBySymbol[symbol]; known {
			pWeights[index] = p.weights[i]
		} else if p.weights[i] > 0 {
			pWeights, qWeights, missingSymbols = append(pWeights, p.weights[i]), append(qWeights, q.unseenProbability), append(missingSymbols, symbol)
		}
	}
	if missingSymbols != nil {
		c.notes = append(c.notes, fmt.Sprintf("\"q\" lacks %d of the symbols of \"p\", such as %.40q, and gives each a probability of %.3g",
			len(missingSymbols), missingSymbols[0], q.unseenProbability))
	}
	return newUncheckedList(pWeights), newUncheckedList(qWeights)
}

// toModel returns a named table as a categorical model.
func (t *probabilityTable) toModel() (models.Model, error) {
	vocabulary, err := family.NewVocabulary(t.symbols)
	if err != nil {
		return nil, err
	}
	return mixture.Single{Components: discrete.NewCategoricals(vocabulary, [][]float64{numeric.Normalize(t.weights)}, []float64{t.unseenProbability})}, nil
}

// sumOverOutcomes computes the exact measure for a q of independent rows, by scoring each outcome of p once.
func (c *comparison) sumOverOutcomes(ctx context.Context, p *probabilityTable) (float64, error) {
	var outcomes []float64
	for i, weight := range p.weights {
		if weight > 0 {
			outcomes = append(outcomes, float64(i))
		}
	}
	logQ, err := c.scoreSamples(ctx, c.q, models.Samples{Values: [][]float64{outcomes}, Symbols: p.symbols}, nil)
	sum := 0.0
	for i, logProbability := range logQ {
		probability := p.weights[int(outcomes[i])] / p.total
		if c.isKL {
			logProbability -= math.Log(probability)
		}
		sum -= probability * logProbability
	}
	return max(0, sum), err
}
