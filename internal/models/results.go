package models

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
)

// Scores holds the log densities of a dataset under a model.
type Scores struct {
	// LogDensities has one element per row. It may be nil if the field mask excludes "log_density".
	LogDensities []float64
	// LogLikelihoods has one element per sequence, and includes EndLogProbabilities. A plain table is one sequence.
	LogLikelihoods []float64
	// EndLogProbabilities holds the log probability of each sequence's end token, or is nil if the model has none.
	EndLogProbabilities []float64
	// Corrections holds the expected log density of each row's missing values, or NaN for an empty row.
	// An HMM adds the entropy of its unobserved state for the first rows of a stream. It is nil unless
	// InferenceOptions.CorrectScores is set and a row needs a correction.
	Corrections []float64
	// LogFilterStates holds the log filtering distribution at the end of each sequence. It is nil unless the model has
	// a hidden state and the field mask includes "stream_state".
	LogFilterStates [][]float64
	Notes           []string
}

// NewScores returns the scores of data whose sequences' log-likelihoods are the sums of logDensities.
func NewScores(data *dataset.Data, logDensities []float64) *Scores {
	return &Scores{LogDensities: logDensities, LogLikelihoods: SumSequences(data, logDensities)}
}

// LogLikelihood returns the log-likelihood of the whole dataset.
func (s *Scores) LogLikelihood() float64 { return floats.Sum(s.LogLikelihoods) }

// SumSequences returns the sum of rowValues over each sequence of data. A plain table is one sequence.
func SumSequences(data *dataset.Data, rowValues []float64) []float64 {
	sums := make([]float64, max(1, len(data.SequenceOffsets)))
	for i := range sums {
		rows := data.SequenceSpan(i)
		sums[i] = floats.Sum(rowValues[rows.From:rows.To])
	}
	return sums
}

// CorrectedLogDensities returns a copy of LogDensities with Corrections added.
func (s *Scores) CorrectedLogDensities() []float64 {
	corrected := slices.Clone(s.LogDensities)
	if s.Corrections != nil {
		floats.Add(corrected, s.Corrections)
	}
	return corrected
}

// Posterior is the distribution of a discrete latent variable: a mixture's component or an HMM's state.
// A field that the method does not compute, or that the field mask excludes, may be nil.
type Posterior struct {
	Scores
	// Probabilities has one column per component or state.
	Probabilities [][]float64
	// Assignments holds each row's most probable component, or its state on the Viterbi path.
	Assignments []float64
	// PathLogProbabilities holds log p(path, rows), and PathLogPosteriors log p(path | rows), for each sequence.
	PathLogProbabilities, PathLogPosteriors []float64
}

// Forecast holds predictive distributions by column, with InferenceOptions.Horizon consecutive rows per sequence.
type Forecast struct {
	// StateProbabilities is nil if the model has no hidden state.
	StateProbabilities [][]float64
	// Mean and SD describe numeric columns. For symbols, SymbolProbabilities has a column for each of Symbols instead.
	Mean, SD, SymbolProbabilities [][]float64
	Symbols                       []string
	// Categories is as in Samples. In a category column, Mean holds the mode and SD is NaN.
	Categories [][]string
	// LogFilterStates is as in Scores.
	LogFilterStates [][]float64
	Notes           []string
}

// Samples holds rows that were sampled from a model.
type Samples struct {
	// Values holds one slice per column. Its elements are indices into Symbols, unless that is nil.
	Values  [][]float64
	Symbols []string
	// Categories is as in dataset.Data, but need not be sorted.
	Categories [][]string
	// Components, States and Sequences hold each row's mixture component, HMM state and sequence index, or are nil.
	Components, States, Sequences []float64
	Notes                         []string
}

// Imputation holds a dataset whose missing values are replaced by their conditional means or, for symbols, modes.
type Imputation struct {
	// Values and SD hold one slice per column. If Values are indices into Symbols, SD is nil.
	Values, SD [][]float64
	Symbols    []string
	// Categories is as in Samples. The SD of a category column is 0.
	Categories [][]string
}

// Prediction holds the outputs of Predictor.Predict, whose names depend on the model.
type Prediction struct {
	Series []Series
	Notes  []string
}

// Series is a named list of values, or of rows of values.
type Series struct {
	Name string
	// Values holds one slice per column.
	Values [][]float64
	// Symbols, unless nil, is what the values are indices into.
	Symbols []string
	// Categories, unless nil, holds what each column's values are indices into, or nil for a numeric column.
	Categories [][]string
	// ColumnNames names the columns of a nested series, or is nil.
	ColumnNames []string
	// Nested makes each item a row, even of one column. Otherwise there is one column, and an item is a value.
	Nested bool
	// IsBoolean encodes 1 as true and 0 as false.
	IsBoolean bool
	// Unaligned is set if the items do not correspond to the input rows, as in a forecast.
	Unaligned bool
}

// GetStrings returns what the values of a column are indices into, or nil if they are numbers.
func (s *Series) GetStrings(column int) []string {
	if s.Categories != nil {
		return s.Categories[column]
	}
	return s.Symbols
}

// HasStrings reports whether any column holds indices of strings.
func (s *Series) HasStrings() bool {
	return s.Symbols != nil || slices.ContainsFunc(s.Categories, func(categories []string) bool { return categories != nil })
}

// NewSeries returns a series of single values.
func NewSeries(name string, values []float64) Series {
	return Series{Name: name, Values: [][]float64{values}}
}

// NewNestedSeries returns a series of rows.
func NewNestedSeries(name string, columns [][]float64) Series {
	return Series{Name: name, Values: columns, Nested: true}
}
