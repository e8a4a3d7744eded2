// Package models defines the contract between the model kinds and the service: a small interface for each capability,
// the option and result types, and the request limits.
package models

import (
	"context"
	"slices"

	"latentd/internal/dataset"
)

// A Model is a valid, immutable set of parameters, safe for concurrent use.
type Model interface {
	// Input describes the data that the model reads.
	Input() dataset.InputSpec
	// MarshalJSON returns a JSON object with the model's kind and parameters.
	MarshalJSON() ([]byte, error)
}

// A Scorer computes each row's log density.
type Scorer interface {
	Score(ctx context.Context, data *dataset.Data, options InferenceOptions) (*Scores, error)
}

// A Classifier computes the posterior over mixture components for each row.
type Classifier interface {
	Classify(ctx context.Context, data *dataset.Data, options InferenceOptions) (*Posterior, error)
}

// A Predictor computes model-specific outputs for each row.
type Predictor interface {
	Predict(ctx context.Context, data *dataset.Data, options InferenceOptions) (*Prediction, error)
}

// A Sampler samples options.Count rows.
type Sampler interface {
	Sample(ctx context.Context, options InferenceOptions) (*Samples, error)
}

// A StateCounter has components or hidden states, which its document can name. It is a Classifier or a SequenceModel.
type StateCounter interface {
	StateCount() int
}

// A SequenceModel has a hidden Markov state, and computes its filtering and smoothing distributions and Viterbi path.
type SequenceModel interface {
	Forward(ctx context.Context, data *dataset.Data, options InferenceOptions) (*Posterior, error)
	Smooth(ctx context.Context, data *dataset.Data, options InferenceOptions) (*Posterior, error)
	Viterbi(ctx context.Context, data *dataset.Data, options InferenceOptions) (*Posterior, error)
}

// A Forecaster predicts the options.Horizon rows after each sequence of data or, if data is nil, of options.Histories.
type Forecaster interface {
	Forecast(ctx context.Context, data *dataset.Data, options InferenceOptions) (*Forecast, error)
}

// An Imputer fills in missing values.
type Imputer interface {
	Impute(ctx context.Context, data *dataset.Data, options InferenceOptions) (*Imputation, error)
}

// An Explainer computes the Expectation of the given rows of data. rowIndices is sorted.
type Explainer interface {
	Explain(ctx context.Context, data *dataset.Data, options InferenceOptions, rowIndices []int) (*Expectation, error)
}

// A SymbolRanker returns the options.Count most probable symbols at each of steps, given the earlier rows.
type SymbolRanker interface {
	RankSymbols(ctx context.Context, data *dataset.Data, options InferenceOptions, steps []Step) ([][]SymbolProbability, error)
}

// A Vocabulary is a model of symbols that gives a probability to symbols that it was not trained on.
type Vocabulary interface {
	// HasSymbol reports whether symbol occurred in the training data.
	HasSymbol(symbol string) bool
}

// Step is a row of a sequence or, if Row is the row after its last, the sequence's end.
type Step struct{ Sequence, Row int }

// EndSymbol represents the end of a sequence in a result.
const EndSymbol = "<end>"

// SymbolProbability is a symbol, or EndSymbol, with its probability.
type SymbolProbability struct {
	Symbol      string  `json:"symbol"`
	Probability float64 `json:"probability"`
}

// Expectation holds the conditional distribution of each cell of some rows, given the row's other cells and the history.
type Expectation struct {
	// Mean and SD hold one slice per column. It is nil for a column that the model only conditions on.
	Mean, SD [][]float64
	// TargetValues holds a regression's target for every row if it was sent separately from the data, or is nil.
	TargetValues []float64
	// Modes holds the most probable symbols, and replaces Mean and SD for symbolic data.
	Modes []string
	// Categories holds one slice per column, which replaces Mean and SD for a category column and is otherwise nil.
	Categories [][]CategoryExpectation
}

// CategoryExpectation summarizes the conditional distribution of a cell in a category column.
type CategoryExpectation struct {
	// Mode is the most probable category.
	Mode string
	// Probability is that of the observed category, or NaN if the cell is missing.
	Probability float64
}

// InferenceOptions holds the options of a stateless operation.
type InferenceOptions struct {
	Fields  FieldMask
	Count   int
	Horizon int
	Seed    uint64
	// Histories holds the history of each sequence, or is nil if all of them start new streams.
	Histories []StreamHistory
	// CorrectScores requests Scores.Corrections.
	CorrectScores bool
}

// FieldMask lists the requested result fields. Nil selects all fields.
type FieldMask []string

// Has reports whether the mask selects field.
func (m FieldMask) Has(field string) bool { return m == nil || slices.Contains(m, field) }

// With returns a mask that also selects fields.
func (m FieldMask) With(fields ...string) FieldMask {
	if m == nil {
		return nil
	}
	return slices.Concat(m, fields)
}
