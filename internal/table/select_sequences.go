package table

import (
	"slices"

	"latentd/internal/apierror"
)

// groupSequences splits the data by the sequence column, in order of first appearance. Interleaved sequences are made
// contiguous by a stable counting sort.
func (s *selector) groupSequences() error {
	if s.sequenceColumn == noIndex {
		return nil
	}
	if s.sequenceEnds != nil {
		return apierror.InvalidField("sequence_column", "\"sequence_column\" does not apply to data that is already in sequences")
	}
	ids := dictionary{codes: make(map[string]int)}
	codes := make([]int32, s.rowCount)
	var lengths []int
	for row := range codes {
		code, err := ids.encodeCell(s, row, s.sequenceColumn)
		if code == noIndex && s.isSequenceInferred { // such as a row of missing values, which stays in the sequence above it
			code = int(codes[max(0, row-1)])
			if row == 0 {
				ids.texts = append(ids.texts, "")
			}
		}
		switch {
		case err != nil:
			return err
		case code == noIndex:
			return s.newCellError(row, s.sequenceColumn, "the sequence id is missing: supply it on every row")
		case code == len(lengths):
			lengths = append(lengths, 0)
		}
		codes[row] = int32(code)
		lengths[code]++
	}
	data := s.data
	data.SequenceIDs, data.SequenceOffsets = ids.texts, make([]int, len(lengths))
	nextRows, end := lengths, 0 // overwrites each length with the first row of its sequence
	for code, length := range lengths {
		nextRows[code], end = end, end+length
		data.SequenceOffsets[code] = end
	}
	if slices.IsSorted(codes) {
		return nil
	}
	order := make([]int, s.rowCount)
	for row, code := range codes {
		order[nextRows[code]] = row
		nextRows[code]++
	}
	s.reorderRows(order)
	return nil
}
