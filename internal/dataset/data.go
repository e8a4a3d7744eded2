// Package dataset holds tabular data in the form that models read: float64 columns with names, weights and sequences.
package dataset

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
)

// Data is the input table of a model. It is immutable once built, so columns may be shared.
type Data struct {
	// Values holds one slice per column, all of one length, which is at least 1. A value is finite, or NaN where
	// it is missing. With Symbols there is one column, of indices into Symbols.
	Values [][]float64
	// Columns names the columns, or is nil.
	Columns []string
	// IsNamedByRequest is set if the input had no header and "columns" supplied Columns. It is not stored with a job.
	IsNamedByRequest bool
	// Symbols lists the distinct symbols, sorted, or is nil for numbers.
	Symbols []string
	// Categories is nil unless InputSpec.Type is Mixed or Categories. It then holds the sorted distinct values of each
	// category column, whose Values are indices into them, and nil for each numeric column.
	Categories [][]string
	// MissingTokens lists the client's additional tokens for a missing value, which a fitted model stores.
	MissingTokens []string
	// Weights holds a frequency weight for each row, none negative and not all 0, or is nil.
	Weights []float64
	// Labels is nil unless InputSpec.LabelColumn is set.
	Labels *Labels

	// SequenceOffsets holds the exclusive end row of each sequence, or is nil if the client sent no sequences. The rows
	// of a sequence are contiguous, and there is at least one.
	SequenceOffsets []int
	// SequenceIDs holds each sequence's value in the sequence column, or is nil if sequences are known by position.
	SequenceIDs []string
	// InputPositions holds each row's index in the input, or is nil if grouping and sorting did not reorder the rows.
	InputPositions []int
	// RowLabels holds the raw text of the first time or id column, in input order, or is nil.
	RowLabels []string

	// Times holds the time of each row, as in package timestamp, or is nil if there is no time column.
	Times []int64
	// Schema describes the table that the data was selected from, or is nil.
	Schema *Schema

	// LagView is zero unless a lagged model built the data.
	LagView

	// Notes holds the informational messages from parsing.
	Notes []string
	// Locate returns the location of a cell in the client's input. It is nil for derived data.
	Locate func(row, column int) apierror.Location
}

// RowCount returns the number of rows.
func (d *Data) RowCount() int {
	if d.RowIndices != nil {
		return len(d.RowIndices)
	}
	return len(d.Values[0])
}

// GetInputRow returns the index in the input of a row of d.
func (d *Data) GetInputRow(row int) int {
	if d.InputPositions == nil {
		return row
	}
	return d.InputPositions[row]
}

// ColumnCount returns the number of columns.
func (d *Data) ColumnCount() int { return len(d.Values) }

// SequenceEnds returns SequenceOffsets, treating data without sequences as one sequence.
func (d *Data) SequenceEnds() []int {
	if d.SequenceOffsets == nil {
		return []int{d.RowCount()}
	}
	return d.SequenceOffsets
}

// SequenceSpan returns the rows of a sequence, treating data without sequences as one sequence.
func (d *Data) SequenceSpan(sequence int) Span {
	switch {
	case d.SequenceOffsets == nil:
		return Span{0, d.RowCount()}
	case sequence == 0:
		return Span{0, d.SequenceOffsets[0]}
	}
	return Span{d.SequenceOffsets[sequence-1], d.SequenceOffsets[sequence]}
}

// ColumnName returns a column's name for use in a message.
func (d *Data) ColumnName(column int) string {
	lag := column / d.CurrentColumnCount()
	if lag > 0 {
		return fmt.Sprintf("%s at lag %d", d.ColumnName(column%d.CurrentColumnCount()), lag)
	}
	if d.Columns == nil {
		return "column " + strconv.Itoa(column)
	}
	return fmt.Sprintf("column %q", d.Columns[column])
}

// InvalidCell returns a validation error that is located at the given cell of the client's input.
func (d *Data) InvalidCell(row, column int, format string, args ...any) error {
	err := &apierror.Error{Code: apierror.Invalid, Detail: fmt.Sprintf(format, args...)}
	if d.Locate != nil {
		err.Location = d.Locate(row, column)
	}
	return err
}

// DropZeroWeightRows returns the values and weights of the rows whose weight is above 0, for a fit of independent rows.
func (d *Data) DropZeroWeightRows() *Data {
	if !slices.Contains(d.Weights, 0) {
		return d
	}
	filterRows := func(column []float64) []float64 {
		filtered := make([]float64, 0, len(column))
		for row, weight := range d.Weights {
			if weight > 0 {
				filtered = append(filtered, column[row])
			}
		}
		return filtered
	}
	result := &Data{Columns: d.Columns, Symbols: d.Symbols, Categories: d.Categories, Weights: filterRows(d.Weights), Lags: d.Lags}
	result.Labels = d.Labels.MapRows(filterRows)
	if !slices.ContainsFunc(result.Weights, func(weight float64) bool { return weight != 1 }) {
		result.Weights = nil
	}
	for _, column := range d.Values {
		result.Values = append(result.Values, filterRows(column))
	}
	return result
}

// TotalWeight returns the sum of the row weights, which default to 1.
func (d *Data) TotalWeight() float64 {
	if d.Weights == nil {
		return float64(d.RowCount())
	}
	return floats.Sum(d.Weights)
}
