package dataset

import (
	"iter"
	"time"

	"latentd/internal/timestamp"
)

// GapInterval returns the sampling interval that defines the gaps of d, or 0 if it has none. Symbols have none, because
// events are not sampled at an interval.
func (d *Data) GapInterval() time.Duration {
	if d.Times == nil || d.Schema == nil || d.Symbols != nil {
		return 0
	}
	return d.Schema.SamplingInterval
}

// SplitAtGaps yields the runs of rows between the gaps in time of span, which lies within one sequence.
func (d *Data) SplitAtGaps(span Span) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for from := span.From; from < span.To; {
			to := d.findNextGap(from, span.To)
			if !yield(Span{from, to}) {
				return
			}
			from = to
		}
	}
}

// findNextGap returns the first row after from that follows a gap, or end if there is none before it.
func (d *Data) findNextGap(from, end int) int {
	interval := d.GapInterval()
	for row := from + 1; row < end && interval > 0; row++ {
		if timestamp.IsGap(d.Times[row-1], d.Times[row], interval) {
			return row
		}
	}
	return end
}

// TrimToLastGap returns the rows of span that follow its last gap, or span if it has none.
func (d *Data) TrimToLastGap(span Span) Span {
	for run := range d.SplitAtGaps(span) {
		span = run
	}
	return span
}

// CountGaps returns the number of gaps within the sequences.
func (d *Data) CountGaps() (gapCount int) {
	for sequence := 0; d.GapInterval() > 0 && sequence < max(1, len(d.SequenceOffsets)); sequence++ {
		gapCount--
		for range d.SplitAtGaps(d.SequenceSpan(sequence)) {
			gapCount++
		}
	}
	return gapCount
}
