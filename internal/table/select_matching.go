package table

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

// checkColumnOrder rejects named columns for a model that has no column names. They could be matched only by position,
// and the key order of a record is arbitrary. A target is matched by name, so it does not count.
func (s *selector) checkColumnOrder(selected []int) error {
	positionalCount := s.input.ColumnCount
	if s.targetColumn != noIndex {
		positionalCount--
	}
	if !s.isNamed || positionalCount <= 1 {
		return nil
	}
	return apierror.InvalidField("columns", "the data has named columns (%s), but the model has no column names, so their order "+
		"is ambiguous: list them in the model's order in \"columns\", or add \"columns\" to the model document", s.formatNames(selected))
}

// checkMisspelledColumns rejects a value that would be read as missing because its key is a near miss of a selected
// column. If the selection is the default one, a misspelled key of a record is itself selected, so the selected columns
// are compared with each other too.
func (s *selector) checkMisspelledColumns(selected []int, isDefaultSelection bool) error {
	comparesSelected := isDefaultSelection && (s.format == formatRecords || s.format == formatNDJSON)
	if !s.isNamed || len(selected) == len(s.columns) && !comparesSelected {
		return nil
	}
	var others []normalizedName
	for _, column := range selected {
		if !s.hasMissingCell(column) {
			continue
		}
		if others == nil {
			others = s.listPossibleMisspellings(selected, comparesSelected)
		}
		expected := normalizeName(column, s.columnName(column))
		for _, other := range others {
			if other.column == column || !isNearMiss(other, expected) {
				continue
			}
			row := s.findMisspelledRow(other.column, column)
			if row == noIndex || slices.Contains(selected, other.column) && s.countValues(other.column) > s.countValues(column) {
				continue // of two selected columns, the less frequent is the misspelling
			}
			return newLocatedError(apierror.Invalid, s.locateCell(row, other.column), "this row has %s but no value for the model's column %s: "+
				"use the same column name in every row, or list it in \"ignore\" if it is a different column", s.formatName(other.column), s.formatName(column))
		}
	}
	return nil
}

// listPossibleMisspellings returns the names, never nil, of the columns that have no purpose in the request and were
// not in the training table.
func (s *selector) listPossibleMisspellings(selected []int, includesSelected bool) []normalizedName {
	isUsed := slices.Clone(s.isUsed)
	for _, column := range selected {
		isUsed[column] = !includesSelected
	}
	isTrainedName := make(map[string]bool)
	if s.input.Schema != nil {
		for _, column := range s.input.Schema.Columns {
			isTrainedName[column.Name] = column.Role != dataset.FeatureRole
		}
	}
	names := []normalizedName{}
	for column := range s.columns {
		if !isUsed[column] && !isTrainedName[s.columnName(column)] {
			names = append(names, normalizeName(column, s.columnName(column)))
		}
	}
	return names
}

func (s *selector) isMissingCell(row, column int) bool {
	c := &s.columns[column]
	return math.IsNaN(c.cells[row]) && s.missing.matchesToken(c.token(row))
}

func (s *selector) hasMissingCell(column int) bool {
	for row, cell := range s.columns[column].cells {
		if math.IsNaN(cell) && s.isMissingCell(row, column) {
			return true
		}
	}
	return false
}

func (s *selector) countValues(column int) (count int) {
	for row := range s.rowCount {
		if !s.isMissingCell(row, column) {
			count++
		}
	}
	return count
}

// findMisspelledRow returns the first row that has a value in other but not in expected, or noIndex. A row with two
// different values shows that the columns are distinct, unless their names differ only in letter case.
func (s *selector) findMisspelledRow(other, expected int) int {
	firstRow, isSameName := noIndex, strings.EqualFold(s.columnName(other), s.columnName(expected))
	for row := range s.rowCount {
		switch {
		case s.isMissingCell(row, other):
		case !s.isMissingCell(row, expected):
			if !isSameName && !isSameCell(&s.columns[other], &s.columns[expected], row) {
				return noIndex
			}
		case firstRow == noIndex:
			firstRow = row
		}
	}
	return firstRow
}

// isSameCell reports whether two columns have the same value in row, where neither is empty.
func isSameCell(a, b *column, row int) bool {
	return a.cells[row] == b.cells[row] || a.token(row) != nil && bytes.Equal(a.token(row), b.token(row))
}

// normalizedName is a column's name in lower case, without separators.
type normalizedName struct {
	column     int
	characters []rune
	// subscript holds the digits and one-letter keywords, which distinguish related columns: sensor2, accel_x.
	subscript string
}

func normalizeName(column int, name string) normalizedName {
	keywords := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	var characters, subscript []rune
	for _, keyword := range keywords {
		runes := []rune(keyword)
		characters = append(characters, runes...)
		for _, r := range runes {
			if len(runes) == 1 || unicode.IsDigit(r) {
				subscript = append(subscript, r)
			}
		}
	}
	return normalizedName{column: column, characters: characters, subscript: string(subscript)}
}

// isNearMiss reports whether name is probably a misspelling of expected.
func isNearMiss(name, expected normalizedName) bool {
	// Unrelated short names are few edits apart, so the allowed distance grows with the length.
	const minLengthForOneEdit, minLengthForTwoEdits = 3, 8
	maxEdits := 0
	switch length := len(expected.characters); {
	case name.subscript != expected.subscript && name.subscript != "" && expected.subscript != "":
	case length >= minLengthForTwoEdits:
		maxEdits = 2
	case length >= minLengthForOneEdit:
		maxEdits = 1
	}
	return isWithinEditDistance(name.characters, expected.characters, maxEdits)
}

// isWithinEditDistance reports whether at most maxEdits insertions, deletions, substitutions and adjacent transpositions
// turn a into b (the optimal string alignment distance). For a fixed maxEdits its time is linear in the length.
func isWithinEditDistance(a, b []rune, maxEdits int) bool {
	if max(len(a)-len(b), len(b)-len(a)) > maxEdits {
		return false
	}
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if len(a) == 0 || len(b) == 0 {
		return true
	}
	if maxEdits == 0 {
		return false
	}
	isTransposed := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return isTransposed && isWithinEditDistance(a[2:], b[2:], maxEdits-1) || isWithinEditDistance(a[1:], b[1:], maxEdits-1) ||
		isWithinEditDistance(a[1:], b, maxEdits-1) || isWithinEditDistance(a, b[1:], maxEdits-1)
}
