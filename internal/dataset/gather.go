package dataset

import (
	"slices"

	"latentd/internal/numeric"
)

// FindSequence returns the index of the sequence that contains row.
func (d *Data) FindSequence(row int) int {
	sequence, _ := slices.BinarySearch(d.SequenceOffsets, row+1)
	return sequence
}

// Gather returns a copy of rows, which must be increasing, without their input locations. If isOrdered is set, each run
// of consecutive rows of one sequence becomes a sequence.
func (d *Data) Gather(rows []int, isOrdered bool) *Data {
	gathered := &Data{
		Values: numeric.GatherRows(d.Values, rows), Columns: d.Columns, Symbols: d.Symbols, Categories: d.Categories,
		MissingTokens: d.MissingTokens, Schema: d.Schema,
		Labels: d.Labels.MapRows(func(column []float64) []float64 { return numeric.Gather(column, rows) }),
	}
	if d.Weights != nil {
		gathered.Weights = numeric.Gather(d.Weights, rows)
	}
	if d.Times != nil {
		gathered.Times = numeric.Gather(d.Times, rows)
	}
	if !isOrdered {
		return gathered
	}
	for i := 1; i < len(rows); i++ {
		if rows[i] != rows[i-1]+1 || d.FindSequence(rows[i]) != d.FindSequence(rows[i-1]) {
			gathered.SequenceOffsets = append(gathered.SequenceOffsets, i)
		}
	}
	if gathered.SequenceOffsets != nil || d.SequenceOffsets != nil {
		gathered.SequenceOffsets = append(gathered.SequenceOffsets, len(rows))
	}
	return gathered
}
