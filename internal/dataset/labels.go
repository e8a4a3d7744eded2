package dataset

import "math"

// Labels assigns some of the rows of a fit to named components or states.
type Labels struct {
	// Names holds the name of each leading component or state. That of an unnamed one is empty.
	Names []string
	// Indices holds an index into Names, or NaN for an unlabeled row. It is aligned with the columns of Data.Values.
	Indices []float64
}

// Count returns the number of names. l may be nil.
func (l *Labels) Count() int {
	if l == nil {
		return 0
	}
	return len(l.Names)
}

// Slice returns a view of the labels in span. l may be nil.
func (l *Labels) Slice(span Span) *Labels {
	return l.MapRows(func(indices []float64) []float64 { return indices[span.From:span.To] })
}

// MapRows returns the labels after a selection or reordering of the rows, which selectRows applies to one column. l may
// be nil.
func (l *Labels) MapRows(selectRows func(column []float64) []float64) *Labels {
	if l == nil {
		return nil
	}
	return &Labels{l.Names, selectRows(l.Indices)}
}

// GetLabel returns the index of a row's label, and whether it has one. d.Labels must not be nil.
func (d *Data) GetLabel(row int) (index int, isLabeled bool) {
	value := d.Labels.Indices[d.RowIndices.At(row)]
	if math.IsNaN(value) {
		return 0, false
	}
	return int(value), true
}
