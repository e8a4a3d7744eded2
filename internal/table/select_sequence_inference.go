package table

import (
	"slices"
	"strings"

	"latentd/internal/dataset"
	"latentd/internal/numeric"
)

// inferSequenceColumn sets s.sequenceColumn if the request has none and a column names the source of each row. An ordered
// model would otherwise take one device's reading as the predecessor of another's.
func (s *selector) inferSequenceColumn(selection *Selection) error {
	if !s.input.Ordered || s.sequenceColumn != noIndex || s.sequenceEnds != nil || !s.input.IsTraining && s.input.Schema == nil {
		return nil
	}
	isAvailable := func(column int) bool {
		return !s.isUsed[column] && column != s.targetColumn && !slices.Contains(s.time.columns, column) && !s.isEmptyColumn(column) &&
			dataset.FindName(selection.columns, s.columnName(column)) < 0 && dataset.FindName(s.input.Columns, s.columnName(column)) < 0
	}
	column := s.findSchemaSequenceColumn()
	if column == noIndex && s.time.columns != nil && s.input.Type != dataset.Symbols && s.rowCount >= 4 {
		var err error
		if column, err = s.findSourceColumn(filterColumns(numeric.Range(len(s.columns)), isAvailable), selection.reserve); err != nil {
			return err
		}
		if column != noIndex {
			s.addNote("read one sequence for each value of %s: list it in \"ignore\" to read the rows as one sequence", s.formatName(column))
		}
	}
	if column == noIndex || !isAvailable(column) {
		return nil
	}
	s.sequenceColumn, s.isUsed[column], s.isSequenceInferred = column, true, true
	return selection.reserve(int64(s.rowCount) * int64(bytesPerSequenceRow+8*len(s.columns)))
}

// findSchemaSequenceColumn returns the column that held the sequence ids of the model's training data, or noIndex.
func (s *selector) findSchemaSequenceColumn() int {
	if s.input.Schema == nil {
		return noIndex
	}
	described := s.input.Schema.Columns
	index := slices.IndexFunc(described, func(c dataset.Column) bool { return c.Role == dataset.SequenceRole })
	switch {
	case index == noIndex:
	case s.isNamed:
		return slices.IndexFunc(s.columns, func(c column) bool { return strings.EqualFold(c.name, described[index].Name) })
	case s.format == formatCSV && s.assignedNames == nil && len(described) == len(s.columns): // the training table without its header
		return index
	}
	return noIndex
}

// findSourceColumn returns the first of candidates that separates several recurring series, or noIndex.
func (s *selector) findSourceColumn(candidates []int, reserve func(byteCount int64) error) (int, error) {
	const maxCandidates = 8 // each takes a pass over the rows
	holdsNames := func(column int) bool {
		role := s.detectRole(column)
		return role == idRole || role == rowNameRole && s.hasNames() || role == valueRole && (s.isCategory(column) || s.holdsSourceNumbers(column))
	}
	if !slices.ContainsFunc(numeric.Range(len(s.columns)), func(column int) bool {
		return s.detectRole(column) == valueRole && s.isNumeric(column) && !holdsNames(column)
	}) {
		return noIndex, nil // the text is the data
	}
	candidates = filterColumns(candidates, holdsNames)
	for _, column := range candidates[:min(len(candidates), maxCandidates)] {
		isSource, err := s.separatesSeries(column, reserve)
		if isSource || err != nil {
			return column, err
		}
	}
	return noIndex, nil
}

// separatesSeries reports whether column has several recurring values, each with at most one row in a scan. They must
// share their scans, which the states of one machine do not, unless the column is named as a device.
func (s *selector) separatesSeries(column int, reserve func(byteCount int64) error) (bool, error) {
	names, err := s.groupRows([]int{column}, reserve)
	if err != nil {
		return false, err
	}
	nameCount := len(names.firstRows)
	if slices.ContainsFunc(names.firstRows, func(row int32) bool { return s.columns[column].isEmpty(int(row)) }) {
		nameCount--
	}
	if nameCount < 2 || 2*nameCount > s.rowCount {
		return false, nil
	}
	scans, err := s.groupRows(s.time.columns, reserve)
	if err != nil {
		return false, err
	}
	isNamedAsSource := isSourceHeader(s.columnName(column))
	sharesScans := func() bool { return len(scans.firstRows) > 1 && 4*s.rowCount >= 5*len(scans.firstRows) }
	if !isNamedAsSource && !sharesScans() && s.time.times != nil {
		if err := reserve(estimateAlignmentBytes(scans)); err != nil {
			return false, err
		}
		aligner := keyAligner{keys: scans, times: make([]int64, len(scans.firstRows)), sequences: make([]int32, len(scans.firstRows))}
		for key, row := range scans.firstRows {
			aligner.times[key] = s.time.times[row]
		}
		scans, _ = aligner.joinScans(names, nil)
	}
	return (isNamedAsSource || sharesScans()) && countRepeatedRows(scans, names) <= len(scans.firstRows)/repeatedTimeDivisor, nil
}
