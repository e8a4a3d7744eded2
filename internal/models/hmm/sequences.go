package hmm

import (
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/parallel"
)

// sequences holds concatenated sequences. ends has the exclusive end row of each.
type sequences struct {
	columns [][]float64
	ends    []int
	// rowIndices maps each row to its index in columns. Nil means the identity.
	rowIndices dataset.RowIndices
	// labelNames is nil, or else the last of columns holds the labels of a fit, as in dataset.Labels.
	labelNames []string
}

// newTrainingSequences returns the sequences and labels of data, with columns in place of its values.
func newTrainingSequences(columns [][]float64, data *dataset.Data) sequences {
	s := sequences{columns: columns, ends: data.SequenceEnds(), rowIndices: data.RowIndices}
	if data.Labels != nil {
		s.columns, s.labelNames = append(slices.Clip(columns), data.Labels.Indices), data.Labels.Names
	}
	return s
}

// valueColumnCount returns the number of columns without that of the labels.
func (s *sequences) valueColumnCount() int { return len(s.columns) - min(1, len(s.labelNames)) }

func (s *sequences) rowCount() int { return s.ends[len(s.ends)-1] }

func (s *sequences) findSequence(row int) int {
	sequence, _ := slices.BinarySearch(s.ends, row+1)
	return sequence
}

// startRow returns the first row of sequence.
func (s *sequences) startRow(sequence int) int {
	if sequence == 0 {
		return 0
	}
	return s.ends[sequence-1]
}

// chunkSpan returns the rows of one of chunkCount chunks. No chunk splits a sequence.
func (s *sequences) chunkSpan(chunkCount, chunk int) dataset.Span {
	first, end := parallel.ChunkRange(len(s.ends), chunkCount, chunk)
	return dataset.Span{From: s.startRow(first), To: s.startRow(end)}
}

// loadPanel returns rows [from, to) in a panel that space owns. Padding repeats the last row, which is a valid input.
func (s *sequences) loadPanel(from, to int, space *family.Workspace) kernel.Panel {
	x := space.Rows.Panel(kernel.PaddedRows(to-from), len(s.columns))
	for j := range s.columns {
		column := x.Column(j)
		for i := range column {
			column[i] = s.columns[j][s.rowIndices.At(min(from+i, to-1))]
		}
	}
	return x
}

// selectSpans returns a view of spans, which must be sorted. Adjacent spans of one sequence remain one sequence.
func (s *sequences) selectSpans(spans ...dataset.Span) sequences {
	subset := sequences{columns: s.columns, labelNames: s.labelNames}
	for i, span := range spans {
		offset, sequence := len(subset.rowIndices), s.findSequence(span.From)
		for row := span.From; row < span.To; row++ {
			subset.rowIndices = append(subset.rowIndices, int32(s.rowIndices.At(row)))
		}
		for ; sequence < len(s.ends) && s.ends[sequence] <= span.To; sequence++ {
			subset.ends = append(subset.ends, offset+s.ends[sequence]-span.From)
		}
		if s.startRow(sequence) < span.To && (i+1 == len(spans) || spans[i+1].From != span.To) {
			subset.ends = append(subset.ends, len(subset.rowIndices))
		}
	}
	return subset
}

// toData returns the rows without sequence boundaries. Columns after the first currentColumnCount are lags.
func (s *sequences) toData(currentColumnCount int) *dataset.Data {
	columnCount := s.valueColumnCount()
	data := &dataset.Data{Values: s.columns[:columnCount], RowIndices: s.rowIndices, Lags: columnCount/currentColumnCount - 1}
	if s.labelNames != nil {
		data.Labels = &dataset.Labels{Names: s.labelNames, Indices: s.columns[columnCount]}
	}
	return data
}

// splitSegments splits each sequence evenly into segments of at most maxRows rows.
func (s *sequences) splitSegments(maxRows int) (spans []dataset.Span) {
	for sequence, end := range s.ends {
		start := s.startRow(sequence)
		chunkCount := (end - start + maxRows - 1) / maxRows
		for chunk := range chunkCount {
			from, to := parallel.ChunkRange(end-start, chunkCount, chunk)
			spans = append(spans, dataset.Span{From: start + from, To: start + to})
		}
	}
	return spans
}
