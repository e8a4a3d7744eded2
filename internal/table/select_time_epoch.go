package table

import (
	"math"
	"regexp"
	"slices"
	"time"

	"latentd/internal/timestamp"
)

// timeHeaderPattern matches a column name with a keyword that denotes a point in time: ts, event_time, createdAt.
var timeHeaderPattern = regexp.MustCompile(`(?i:(^|[^a-z])(t|ts|dt|time|date|day|clock|unix|utc|when|zeit|datum|fecha|hora)($|[^a-z])|` +
	`stamp|epoch|datetime|unixtime|_at$)|[a-z](Time|Date|At)($|[^a-z])`)

// readEpoch returns the number in row, or NaN. A long integer, or a quoted one, is stored as a token.
func (s *selector) readEpoch(column, row int) float64 {
	c := &s.columns[column]
	token := c.token(row)
	if len(token) == 0 || token[0]-'0' > 9 {
		return c.cells[row]
	}
	if value, ok := s.numberFormat.parseNumber(token); ok {
		return value
	}
	return math.NaN()
}

// findFirstEpoch returns the first number among the leading cells of column, or NaN.
func (s *selector) findFirstEpoch(column int) float64 {
	for row := range min(s.rowCount, timeSampleSize) {
		value := s.readEpoch(column, row)
		if !math.IsNaN(value) {
			return value
		}
	}
	return math.NaN()
}

// dateHeaderPattern matches the name of a column that cannot hold an elapsed time.
var dateHeaderPattern = regexp.MustCompile(`(?i)(^|[^a-z])(date|datum|fecha)($|[^a-z])|datetime|stamp`)

// inferEpochUnit returns the unit in which the first number of column is a recent time, or 0. A serial date has the
// magnitude of many measurements and elapsed times, so it needs the name of a date, or that of a time and a long fraction.
func (s *selector) inferEpochUnit(column int) time.Duration {
	const minSerialDate, maxSerialDate = 32_874, 55_153 // 1990 and 2051
	first, name := s.findFirstEpoch(column), s.columnName(column)
	if !(first >= minSerialDate && first < maxSerialDate) {
		return timestamp.InferEpochUnit(first)
	}
	// A clock in seconds rarely has over 4 fraction digits, and a fraction of a day nearly always has.
	hasLongFraction := slices.ContainsFunc(s.columns[column].cells[:min(s.rowCount, timeSampleSize)], func(value float64) bool {
		return math.Abs(1e4*value-math.Round(1e4*value)) > 1e-3
	})
	isInRange := !slices.ContainsFunc(s.columns[column].cells, func(value float64) bool { return value < minSerialDate || value >= maxSerialDate })
	if isInRange && (dateHeaderPattern.MatchString(name) || hasLongFraction && lookupRole(name) == timeRole) {
		return timestamp.SerialDateUnit
	}
	return 0
}

// convertEpochs returns the times of column as counts of unit, and the number of non-missing cells that are not.
func (s *selector) convertEpochs(column int, unit time.Duration) (times []int64, invalidCount int) {
	times = make([]int64, s.rowCount)
	for row := range times {
		value := s.readEpoch(column, row)
		times[row] = timestamp.FromEpoch(value, unit)
		if s.missing.matchesNumber(value) {
			times[row] = timestamp.Missing
		} else if times[row] == timestamp.Missing && (!math.IsNaN(value) || !s.missing.matchesToken(s.columns[column].token(row))) {
			invalidCount++
		}
	}
	return times, invalidCount
}

// isEpochColumn reports whether column counts time from 1970. Magnitude alone does not show that, since a byte count or a
// cumulative meter may have it too. The name must denote a time, or the values must be evenly spaced. If the table has
// no other time, it is enough that they never go back and lie in the years of recent logs.
func (s *selector) isEpochColumn(column int, selection *Selection, isOnlyCandidate bool) bool {
	const minRowCount = 5
	unit := s.inferEpochUnit(column)
	switch {
	case unit == 0 || s.input.Columns == nil && s.input.ColumnCount >= len(s.columns) || s.isExcludedFromTime(column, selection):
		return false
	case timeHeaderPattern.MatchString(s.columnName(column)):
		return !s.isCompactDateColumn(column)
	case s.rowCount < minRowCount:
		return false
	}
	times, invalidCount := s.convertEpochs(column, unit)
	return invalidCount == 0 && (timestamp.IsEvenlySpaced(times) || isOnlyCandidate && isRecentAndMonotonic(times))
}

func isRecentAndMonotonic(times []int64) bool {
	const firstYear, lastYear = 2015, 2035
	forwardCount, backwardCount := timestamp.CountSteps(times)
	return (forwardCount == 0) != (backwardCount == 0) && !slices.ContainsFunc(times, func(instant int64) bool {
		year := time.Unix(0, instant).UTC().Year()
		return instant != timestamp.Missing && (year < firstYear || year > lastYear)
	})
}

// isCompactDateColumn reports whether column is named as a time, and its first cells are numbers such as 20240305 or
// 20240305143000.
func (s *selector) isCompactDateColumn(column int) bool {
	const minCompactDate = 1900_01_01
	c := &s.columns[column]
	if !(s.findFirstEpoch(column) >= minCompactDate) || !timeHeaderPattern.MatchString(s.columnName(column)) {
		return false
	}
	for row := range min(s.rowCount, timeSampleSize) {
		text := c.appendRawText(nil, row, '.')
		hasDate, _ := timestamp.Classify(text)
		// An epoch of 2001 to 2029 starts with 10 to 18, which is not the century of a recent date.
		if len(text) > 0 && (!hasDate || string(text[:2]) < "19") {
			return false
		}
	}
	return true
}
