package catalog

import (
	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/incident"
	"latentd/internal/models"
)

// Result is the result of an operation as named totals and series, from which every response format is encoded.
// A number in it may be infinite, and is NaN only where it is sent as null.
type Result struct {
	Totals []Total
	Series []models.Series
	// Unit is the unit of information of the logarithmic totals, or is empty.
	Unit string
	// BySequence holds series that have one element per sequence.
	BySequence []models.Series
	// Records holds series that have one element per item of the list called RecordsName, such as a run of a Viterbi path, or is nil.
	Records     []models.Series
	RecordsName string
	// Explanations is nil unless they were requested. Columns holds the names of the columns they index, or is nil.
	Explanations []detector.Explanation
	Columns      []string
	// WorstSteps has one element per sequence, or is nil.
	WorstSteps []detector.WorstStep
	// Incidents is nil unless they were requested.
	Incidents []incident.Incident
	// Scored is what the metrics record, or nil.
	Scored *ScoreMetrics
	// StreamState continues the streams in a later call, or is empty.
	StreamState string
	// IsStateOptional is set if the client has shown no use for StreamState, and its model always has a long one.
	IsStateOptional bool
	Notes           []string
}

// ScoreMetrics describes a score operation to the metrics.
type ScoreMetrics struct {
	// Model is the stored model's name without a version, or empty.
	Model    string
	RowCount int
	// PValues is nil if none were computed, and NaN for a row that has none.
	PValues []float64
	// SequencePValues is detector.Result.NewSequencePValues.
	SequencePValues []float64
	FalseAlarmRate  float64
	// Window is the number of consecutive row scores that one p-value averages. 0 means 1.
	Window int
}

// Total is a named number.
type Total struct {
	Name  string
	Value float64
	// BySequence holds the same total for each of the data's sequences, or is nil.
	BySequence []float64
	// Parts, unless nil, makes the total an object of these numbers, in place of Value.
	Parts []Total
}

// FindColumn returns the first column of the named series, or nil.
func (r *Result) FindColumn(name string) []float64 {
	for _, series := range r.Series {
		if series.Name == name {
			return series.Values[0]
		}
	}
	return nil
}

// newTotal returns the sum of bySequence, which has one element per sequence of data.
func newTotal(data *dataset.Data, name string, bySequence []float64) Total {
	total := Total{Name: name, Value: floats.Sum(bySequence)}
	if data.SequenceOffsets != nil {
		total.BySequence = bySequence
	}
	return total
}

// appendColumns appends a nested series to the result, unless columns is nil.
func (r *Result) appendColumns(name string, columns [][]float64, columnNames []string) {
	if columns != nil {
		r.Series = append(r.Series, models.Series{Name: name, Values: columns, Nested: true, ColumnNames: columnNames})
	}
}

// appendValues appends a series of single values to the result, unless values is nil.
func (r *Result) appendValues(name string, values []float64) {
	if values != nil {
		r.Series = append(r.Series, models.NewSeries(name, values))
	}
}
