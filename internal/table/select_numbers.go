package table

import (
	"bytes"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/numeric"
)

// readNumbers returns column as finite numbers, with NaN for a missing value. description holds the type and unit that
// its tokens may have. It copies the cells only if a value changes.
func (s *selector) readNumbers(column int, description dataset.Column, allowsMissing bool) ([]float64, error) {
	c := &s.columns[column]
	if c.unit != "" && description.Unit != "" && !isSameUnit(c.unit, description.Unit) {
		return nil, s.newCellError(0, column, "the row of units gives %.40q, but the model was fitted to %.40q: convert the values", c.unit, description.Unit)
	}
	cells := slices.Clip(c.cells)
	values, hasSentinels := cells, len(s.missing.sentinels) > 0
	if !hasSentinels && c.declaredType != dataset.BooleanColumn && numeric.IsFinite(floats.Sum(cells)) {
		return cells, nil // only finite numbers have a finite sum
	}
	if len(c.text) > 0 && !c.hasNumbers() && s.startsWithBoolean(column) {
		description.Type = dataset.BooleanColumn
	}
	for row, cell := range cells {
		if numeric.IsFinite(cell) && (!hasSentinels || !s.missing.matchesNumber(cell)) {
			if c.declaredType == dataset.BooleanColumn && cell != 0 && cell != 1 {
				return nil, s.newCellError(row, column, "%v is not a boolean: correct it, list it in \"missing\", or change \"types\"", cell)
			}
			continue
		}
		value, err := s.convertCell(row, column, &description)
		switch {
		case err != nil:
			return nil, err
		case math.IsNaN(value) && !allowsMissing:
			return nil, s.newMissingValueError(row, column)
		case math.IsNaN(value) && math.IsNaN(cell):
			continue
		case &values[0] == &cells[0]:
			values = slices.Clone(cells)
		}
		values[row] = value
	}
	return values, nil
}

// startsWithBoolean reports whether the first token in column that is not missing is a boolean.
func (s *selector) startsWithBoolean(column int) bool {
	for row := range s.rowCount {
		token := bytes.TrimSpace(s.columns[column].token(row))
		if !s.missing.matchesToken(token) && !isStatusText(token) {
			_, isBoolean := parseBoolean(token)
			return isBoolean
		}
	}
	return false
}

// convertCell returns the value of a cell that is a token, empty, infinite or a sentinel. A missing value is NaN.
func (s *selector) convertCell(row, column int, description *dataset.Column) (value float64, err error) {
	value = s.columns[column].cells[row]
	if math.IsNaN(value) {
		token := bytes.TrimSpace(s.columns[column].token(row))
		if s.missing.matchesToken(token) || s.readsStatusTexts() && isStatusText(token) {
			return math.NaN(), nil
		}
		if description.Type == dataset.BooleanColumn {
			if boolean, ok := parseDeclaredBoolean(token); ok {
				return boolean, nil
			}
		}
		if value, err = s.convertToken(row, column, token, description.Unit); err != nil {
			return 0, err
		}
	}
	switch {
	case s.missing.matchesNumber(value):
		return math.NaN(), nil
	case math.IsInf(value, 0):
		return 0, s.newCellError(row, column, "the value is infinite, or too large for float64: correct it, or list it in \"missing\"")
	}
	return value, nil
}

// readsStatusTexts reports whether a status among numbers is a missing value, as it is in a time series.
func (s *selector) readsStatusTexts() bool { return s.time.columns != nil }

// noteStatusTexts adds a note if a status was read as missing in any of the selected columns.
func (s *selector) noteStatusTexts(selected []int) {
	var columns []int
	for i := 0; i < len(selected) && s.readsStatusTexts(); i++ {
		if s.data.GetStrings(i) == nil && s.hasUnlistedStatus(selected[i]) {
			columns = append(columns, selected[i])
		}
	}
	if columns != nil {
		s.addNote("read the statuses among the numbers of %s, such as \"I/O Timeout\", as missing values", s.formatNames(columns))
	}
}

// convertToken returns the number in token, which may have the given unit.
func (s *selector) convertToken(row, column int, token []byte, unit string) (float64, error) {
	q, isQuantity := splitQuantity(token)
	switch {
	case !isQuantity:
		if value, ok := s.numberFormat.parseNumber(token); ok {
			return value, nil
		}
	case string(q.unit) == unit || unit != "" && isSameUnit(string(q.unit), unit):
		if value, ok := s.numberFormat.parseQuantity(q); ok {
			return value, nil
		}
		token = q.number
	case unit != "":
		return 0, s.newCellError(row, column, "%.40q has the unit %q, but the column's unit is %.40q: convert the value", token, q.unit, unit)
	case q.isDistinctive:
		return 0, s.newCellError(row, column, "%.40q is not a number: it has the unit %q, but the column has none; write it without units, "+
			"or list the value in \"missing\"", token, q.unit)
	}
	return 0, s.newNonNumericError(row, column, token)
}

// newNonNumericError returns the error for a token in a numeric column, with a hint for its most probable cause.
func (s *selector) newNonNumericError(row, column int, token []byte) error {
	isValidWithPoint, isValidWithComma := tryDecimalSeparators(token)
	isCSV := s.format == formatCSV
	detail := "is not a number: correct it, list it in \"missing\", or drop the column with \"ignore\""
	switch {
	case isCSV && isValidWithPoint && isValidWithComma:
		detail = "may have a decimal separator or a thousands separator: set decimal=point or decimal=comma"
	case isCSV && (isValidWithPoint || isValidWithComma):
		detail = "has a different decimal separator from the other numbers: use the same one throughout, or set decimal=point or decimal=comma"
	case isCSV && len(s.columns) == 1 && bytes.ContainsRune(token, ' '):
		detail = "is not a number: if spaces separate the columns, set delimiter=space; otherwise correct it, or list it in \"missing\""
	case looksLikeNumber(token):
		detail = "has an unsupported number format: write it as in -1234.5, without units, brackets or separators"
	case isCSV && row == 0 && s.isNamed:
		detail += "; if the line contains units or a second header, remove it"
	case isCSV && row == 0:
		detail += "; if the line is a header, set header=true"
	}
	return s.newCellError(row, column, "%.40q %s", token, detail)
}

func (s *selector) newMissingValueError(row, column int) error {
	return s.newCellError(row, column, "a value is missing, but one is required here: supply it, or remove the row%s", s.missingValueHint)
}
