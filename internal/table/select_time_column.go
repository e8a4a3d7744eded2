package table

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/timestamp"
)

// timeColumn is the time column of a table.
type timeColumn struct {
	// columns holds the index of the column, or those of a date column and a time-of-day column. It is nil if the table
	// has no time column.
	columns []int
	// times holds the time of each row in input order, with timestamp.Missing for a row that has none. It is nil if
	// columns is, and if an inferred column cannot be parsed.
	times []int64
	// alternative, unless nil, holds the times in another date order that is as plausible.
	alternative []int64
	// order is the date order of times, or empty if they do not depend on one.
	order timestamp.DateOrder
	// format and timezone are the values for dataset.Schema.
	format, timezone string
	notes            []string
}

func (s *selector) findAndParseTimes(selection *Selection) (timeColumn, error) {
	columns, err := s.findTimeColumns(selection)
	if columns == nil || err != nil {
		return timeColumn{}, err
	}
	return s.parseTimeColumns(columns, &selection.time)
}

// findTimeColumns returns the value of timeColumn.columns. In order of precedence, they are those of "time_column", those
// of the model's schema, one that "types" declares, one of dates with clock times, one of epochs, and one of dates or of
// clock times alone.
func (s *selector) findTimeColumns(selection *Selection) ([]int, error) {
	if selection.time.columnNames != nil {
		columns, err := s.findNamedTimeColumns(selection.time.columnNames)
		return columns, apierror.InField("time_column", err)
	}
	if columns := s.findSchemaTimeColumns(selection); columns != nil {
		return columns, nil
	}
	if column := s.findDeclaredTimeColumn(selection); column != noIndex {
		return []int{column}, nil
	}
	dateTime, date, clock := noIndex, noIndex, noIndex
	for column := range slices.Backward(s.columns) { // so that the first of each kind remains
		hasDate, hasClock := s.columns[column].classifyTimes()
		switch {
		case !hasDate && !hasClock || s.isExcludedFromTime(column, selection):
		case hasDate && hasClock:
			// A constant, such as the start of a query's range, does not replace a time that varies.
			if dateTime == noIndex || !s.columns[column].isConstant() || s.columns[dateTime].isConstant() {
				dateTime = column
			}
		case hasDate:
			date = column
		default:
			clock = column
		}
	}
	if dateTime != noIndex {
		if clock != noIndex && s.columns[dateTime].isAlwaysMidnight() { // a spreadsheet's date cells
			return []int{dateTime, clock}, nil
		}
		return []int{dateTime}, nil
	}
	if date != noIndex && clock != noIndex {
		return []int{date, clock}, nil
	}
	for column := range s.columns {
		switch {
		case s.isEpochColumn(column, selection, date == noIndex && clock == noIndex):
			return []int{column}, nil
		case date == noIndex && s.isCompactDateColumn(column) && !s.isExcludedFromTime(column, selection):
			date = column
		}
	}
	if date == noIndex && clock == noIndex {
		return nil, nil
	}
	return slices.DeleteFunc([]int{date, clock}, func(column int) bool { return column == noIndex }), nil
}

// findNamedTimeColumns returns the columns that "time_column" names, the date first. One name that is not a column may
// be two names with a comma between them.
func (s *selector) findNamedTimeColumns(names []string) ([]int, error) {
	candidates := make([]int, len(s.columns))
	for i := range candidates {
		candidates[i] = i
	}
	columns, err := s.findColumns(`"time_column" names`, names, candidates)
	if err != nil && len(names) == 1 && strings.Count(names[0], ",") == 1 {
		columns, err = s.findColumns(`"time_column" names`, strings.Split(names[0], ","), candidates)
	}
	return s.putDateFirst(columns), err
}

// findSchemaTimeColumns returns the columns that have the names of the training data's time columns, or nil if one is
// absent.
func (s *selector) findSchemaTimeColumns(selection *Selection) (columns []int) {
	if s.input.Schema == nil || !s.isNamed {
		return nil
	}
	for _, described := range s.input.Schema.Columns {
		if described.Role != dataset.TimeRole || described.Type != dataset.TimestampColumn || len(columns) == 2 {
			continue
		}
		index := slices.IndexFunc(s.columns, func(c column) bool { return strings.EqualFold(c.name, described.Name) })
		if index < 0 || s.isExcludedFromTime(index, selection) {
			return nil
		}
		columns = append(columns, index)
	}
	return s.putDateFirst(columns)
}

// findDeclaredTimeColumn returns the first column with the declared type timestamp that is a complete time, or noIndex.
// A date or a clock time alone is left to inference, which pairs them.
func (s *selector) findDeclaredTimeColumn(selection *Selection) int {
	for column := range s.columns {
		if s.columns[column].declaredType != dataset.TimestampColumn || s.isExcludedFromTime(column, selection) {
			continue
		}
		hasDate, hasClock := s.columns[column].classifyTimes()
		if hasDate == hasClock {
			return column
		}
	}
	return noIndex
}

func (s *selector) putDateFirst(columns []int) []int {
	if len(columns) == 2 {
		hasDate, hasClock := s.columns[columns[0]].classifyTimes()
		if hasClock && !hasDate {
			slices.Reverse(columns)
		}
	}
	return columns
}

// isExcludedFromTime reports whether the request or the model gives column another purpose.
func (s *selector) isExcludedFromTime(column int, selection *Selection) bool {
	declaredType := s.columns[column].declaredType
	if declaredType != "" && declaredType != dataset.TimestampColumn {
		return true
	}
	name, pickedNames := s.columnName(column), selection.columns
	if !s.isNamed { // "columns" then names the columns instead of picking them
		pickedNames = nil
	}
	if !s.hasNames() {
		name = s.formatName(column)
	}
	for _, names := range [...][]string{selection.ignore, selection.sequenceColumn, selection.weightColumn, pickedNames, s.input.Columns} {
		if dataset.FindName(names, name) >= 0 {
			return true
		}
	}
	return len(s.columns) == 1 || name != "" && (strings.EqualFold(name, s.input.Target) || strings.EqualFold(name, s.input.LabelColumn))
}

// missingTimeToken is how pandas writes a missing time.
const missingTimeToken = "NaT"

// timeSampleSize is the number of leading non-missing cells from which the kind of a time column is inferred.
const timeSampleSize = 5

// classifyTimes reports whether most of the first non-missing cells are timestamps, and if so whether any has a date and
// any a clock time. A single date among numbers is an invalid cell.
func (c *column) classifyTimes() (hasDate, hasClock bool) {
	timeCount, otherCount := 0, 0
	for row := 0; row < len(c.cells) && len(c.text) > 0 && timeCount+otherCount < timeSampleSize; row++ {
		token := bytes.TrimSpace(c.token(row))
		if math.IsNaN(c.cells[row]) && (isDefaultMissingToken(token) || string(token) == missingTimeToken) {
			continue
		}
		isDate, isClock := timestamp.Classify(token)
		if !isDate && !isClock || !hasTimeSeparator(token) {
			otherCount++
			continue
		}
		timeCount, hasDate, hasClock = timeCount+1, hasDate || isDate, hasClock || isClock
	}
	return hasDate && timeCount > otherCount, hasClock && timeCount > otherCount
}

// hasTimeSeparator reports whether token has a character that a number with grouped digits, such as 1,10,20, cannot have.
func hasTimeSeparator(token []byte) bool {
	return len(bytes.Trim(token, "0123456789, _")) > 0
}

// containsTimes reports whether the column holds dates or clock times.
func (c *column) containsTimes() bool {
	hasDate, hasClock := c.classifyTimes()
	return hasDate || hasClock
}

// isAlwaysMidnight reports whether the clock time of every timestamp is midnight.
func (c *column) isAlwaysMidnight() bool {
	for row := range c.cells {
		if timestamp.HasTimeOfDay(c.token(row)) {
			return false
		}
	}
	return true
}
