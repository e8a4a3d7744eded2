package dataset

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Span is the half-open range of rows [From, To).
type Span struct{ From, To int }

// Slice returns a view of the rows in span, without their RowLabels and input locations. Sequences are truncated to span.
func (d *Data) Slice(span Span) *Data {
	view := &Data{Values: make([][]float64, d.ColumnCount()), Columns: d.Columns, Symbols: d.Symbols, Categories: d.Categories, MissingTokens: d.MissingTokens, Lags: d.Lags}
	if d.RowIndices != nil {
		view.Values, view.Labels, view.RowIndices = d.Values, d.Labels, d.RowIndices[span.From:span.To]
	} else {
		view.Labels = d.Labels.Slice(span)
		for j, column := range d.Values {
			view.Values[j] = column[span.From:span.To]
		}
	}
	if d.Times != nil {
		view.Times, view.Schema = d.Times[span.From:span.To], d.Schema
	}
	if d.Weights != nil {
		view.Weights = d.Weights[span.From:span.To]
	}
	firstSequence, _ := slices.BinarySearch(d.SequenceOffsets, span.From+1)
	for _, end := range d.SequenceOffsets[firstSequence:] {
		view.SequenceOffsets = append(view.SequenceOffsets, min(end, span.To)-span.From)
		if end >= span.To {
			break
		}
	}
	return view
}

// PositiveWeightSpan maps span to the row indices of d.DropZeroWeightRows().
func (d *Data) PositiveWeightSpan(span Span) Span {
	if d.Weights == nil {
		return span
	}
	isPositive := func(weight float64) bool { return weight > 0 }
	from := floats.Count(isPositive, d.Weights[:span.From])
	return Span{from, from + floats.Count(isPositive, d.Weights[span.From:span.To])}
}
