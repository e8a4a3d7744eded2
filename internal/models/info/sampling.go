package info

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

var (
	// errOutsideSupport reports a sample to which the scoring model assigns probability 0.
	errOutsideSupport = errors.New("outcome outside the support")
	errOverflow       = apierror.InvalidField("p", "the samples of \"p\" diverge, so the expectation does not exist: "+
		"compare the models' \"perplexity\" on the same data")
	errNoEndToken = apierror.InvalidField("q", "\"p\" has an end-of-sequence token and \"q\" does not: "+
		"swap the two, or compare their \"perplexity\" on the same data")
)

// sampleTerms samples count rows from source, which is p or q, and returns −log q or, if isKL, log(p/q) at each step.
func (c *comparison) sampleTerms(ctx context.Context, source *Distribution, count, stream int) ([]float64, error) {
	if c.canSampleWindows() {
		return c.sampleWindowTerms(ctx, count, stream)
	}
	samples, err := source.Model.(models.Sampler).Sample(ctx, c.newSampleOptions(count, stream))
	if isValidationError(err) { // its message refers to "count", which this request does not have
		return nil, errOverflow
	}
	if err != nil {
		return nil, err
	}
	pSamples, qSamples, ends := *samples, *samples, findSequenceEnds(samples.Sequences)
	if !c.stableRange.containsAll(pSamples.Values) {
		return nil, errOverflow
	}
	if source == c.p {
		qSamples = reorderColumns(pSamples, c.columnOrder)
	} else {
		inverseOrder := make([]int, len(c.columnOrder))
		for j, column := range c.columnOrder {
			inverseOrder[column] = j
		}
		pSamples = reorderColumns(qSamples, inverseOrder)
	}
	return c.combineScores(
		func() ([]float64, error) { return c.scoreSamples(ctx, c.p, pSamples, ends) },
		func() ([]float64, error) { return c.scoreSamples(ctx, c.q, qSamples, ends) })
}

// reorderColumns returns samples with column order[j] at index j.
func reorderColumns(samples models.Samples, order []int) models.Samples {
	samples.Values = numeric.Gather(samples.Values, order)
	if samples.Categories != nil {
		samples.Categories = numeric.Gather(samples.Categories, order)
	}
	return samples
}

// combineScores returns −log q or, if isKL, log p − log q.
func (c *comparison) combineScores(scoreP, scoreQ func() ([]float64, error)) ([]float64, error) {
	terms, err := scoreQ()
	if err != nil {
		return nil, err
	}
	floats.Scale(-1, terms)
	if c.isKL {
		logP, err := scoreP()
		if err != nil {
			return nil, err
		}
		floats.Add(terms, logP)
	}
	if floats.HasNaN(terms) {
		return nil, errOverflow
	}
	return terms, nil
}

// newSampleOptions returns the options to sample count rows from the random stream with the given index.
func (c *comparison) newSampleOptions(count, stream int) models.InferenceOptions {
	return models.InferenceOptions{Fields: models.FieldMask{"data", "sequence"}, Count: count, Seed: numeric.NewRandom(c.Seed, uint64(stream)).Uint64()}
}

func isValidationError(err error) bool {
	clientError, ok := errors.AsType[*apierror.Error](err)
	return ok && clientError.Code == apierror.Invalid
}

// findSequenceEnds returns the exclusive end offset of each sequence, given each row's sequence index. It returns nil for nil.
func findSequenceEnds(sequences []float64) (ends []int) {
	for row, sequence := range sequences {
		if row+1 == len(sequences) || sequences[row+1] != sequence {
			ends = append(ends, row+1)
		}
	}
	return ends
}

// scoreSamples returns the log densities of samples, whose columns are in d's order. The end token of each sequence is
// also a step, except for the last sequence, which was truncated.
func (c *comparison) scoreSamples(ctx context.Context, d *Distribution, samples models.Samples, ends []int) ([]float64, error) {
	data := &dataset.Data{Values: samples.Values, Categories: samples.Categories}
	if d.Model.Input().Type == dataset.Symbols {
		data = toSymbolData(samples)
	} else if samples.Symbols != nil {
		data = toCountData(samples)
	}
	data.SequenceOffsets = ends
	scores, err := d.Model.(models.Scorer).Score(ctx, data, models.InferenceOptions{Fields: models.FieldMask{"log_density"}, Seed: c.Seed})
	switch {
	case isValidationError(err) && d.widestSupport() != continuousSupport:
		return nil, errOutsideSupport
	case err != nil:
		return nil, err
	}
	logProbabilities := scores.LogDensities
	if ends == nil {
		return logProbabilities, nil
	}
	if scores.EndLogProbabilities == nil {
		return nil, errNoEndToken
	}
	steps, from := make([]float64, 0, len(logProbabilities)+len(ends)), 0
	for sequence, end := range ends {
		steps, from = append(append(steps, logProbabilities[from:end]...), scores.EndLogProbabilities[sequence]), end
	}
	return steps[:len(steps)-1], nil
}

// toSymbolData returns one column of symbols or counts as data that lists only the symbols present.
func toSymbolData(samples models.Samples) *dataset.Data {
	values := samples.Values[0]
	codes, distinct := factorize(values)
	names := make([]string, len(distinct))
	for i, value := range distinct {
		if samples.Symbols != nil {
			names[i] = samples.Symbols[int(value)]
		} else {
			names[i] = strconv.Itoa(int(value))
		}
	}
	data := &dataset.Data{Values: numeric.NewColumns(1, len(values)), Symbols: slices.Sorted(slices.Values(names))}
	for i, name := range names {
		index, _ := slices.BinarySearch(data.Symbols, name)
		distinct[i] = float64(index)
	}
	for row, code := range codes {
		data.Values[0][row] = distinct[code]
	}
	return data
}

// toCountData parses symbols as numbers. A non-numeric symbol becomes −1, which is outside the support of any count model.
func toCountData(samples models.Samples) *dataset.Data {
	numbers := make([]float64, len(samples.Values[0]))
	for row, index := range samples.Values[0] {
		number, err := strconv.ParseFloat(samples.Symbols[int(index)], 64)
		numbers[row] = number
		if err != nil || !(number < math.Inf(1)) {
			numbers[row] = -1
		}
	}
	return &dataset.Data{Values: [][]float64{numbers}}
}

// factorize returns the distinct items in order of first appearance, and each item's index among them.
func factorize(items []float64) (codes []int, distinct []float64) {
	known := map[float64]int{}
	codes = make([]int, len(items))
	for i, item := range items {
		code, seen := known[item]
		if !seen {
			code = len(distinct)
			known[item], distinct = code, append(distinct, item)
		}
		codes[i] = code
	}
	return codes, distinct
}
