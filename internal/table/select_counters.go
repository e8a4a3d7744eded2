package table

import (
	"iter"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"latentd/internal/dataset"
	"latentd/internal/floattext"
	"latentd/internal/timestamp"
)

// Keywords in the name of a column, in lower case.
var (
	counterKeywords = []string{"record", "rec", "recno", "row", "line", "sample", "scan", "seq", "sequence", "index", "idx", "no", "nr", "number"}
	meterKeywords   = []string{"meter", "total", "totalizer", "cumulative", "energy", "wh", "kwh", "mwh", "volume", "bytes", "odometer", "setpoint"}
	timeKeywords    = []string{"time", "elapsed", "timestamp", "uptime", "zeit", "temps", "tiempo", "tempo", "tijd", "时间", "時間"}
	// timeUnitKeywords are the units and abbreviations that may accompany a time keyword, or replace it.
	timeUnitKeywords = []string{
		"t", "ts", "s", "sec", "secs", "second", "seconds", "ms", "msec", "millis", "milliseconds", "us", "µs", "micros", "ns",
		"min", "mins", "minute", "minutes", "h", "hr", "hrs", "hour", "hours", "d", "day", "days",
	}
)

// tokenizeName returns the tokens of name in lower case. It splits at other characters than letters, and in camelCase.
func tokenizeName(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

func countKeywords(tokens, keywords []string) (count int) {
	for _, token := range tokens {
		if slices.Contains(keywords, token) {
			count++
		}
	}
	return count
}

// iterateSteps yields the difference between each number in column and the previous one of its sequence.
func (s *selector) iterateSteps(column int) iter.Seq[float64] {
	return func(yield func(float64) bool) {
		ids, sequence := dictionary{codes: make(map[string]int)}, 0
		var previousValues []float64
		for row, value := range s.columns[column].cells {
			if s.sequenceColumn != noIndex {
				sequence, _ = ids.encodeCell(s, row, s.sequenceColumn) // groupSequences reports an invalid id
			} else if s.sequenceEnds != nil && row == s.sequenceEnds[sequence] {
				sequence++
			}
			if math.IsNaN(value) && len(s.columns[column].text) > 0 {
				value = s.parseToken(column, row)
			}
			if sequence == noIndex || math.IsNaN(value) {
				continue
			}
			for len(previousValues) <= sequence {
				previousValues = append(previousValues, math.NaN())
			}
			step := value - previousValues[sequence]
			previousValues[sequence] = value
			if !math.IsNaN(step) && !yield(step) {
				return
			}
		}
	}
}

// parseToken returns the number in a token cell, disregarding any unit, or NaN.
func (s *selector) parseToken(column, row int) float64 {
	token := s.columns[column].token(row)
	if q, ok := splitQuantity(token); ok {
		token = q.number
	}
	if value, ok := s.numberFormat.parseNumber(token); ok {
		return value
	}
	return math.NaN()
}

// isRecordNumber reports whether column numbers the rows: its values are equally spaced integers in any order, or it
// changes by one increment in nearly every row of a sequence. Only a column that is named as a counter may restart, so
// that a periodic input such as the hour of the day is kept.
func (s *selector) isRecordNumber(column int) bool {
	const maxIrregularFraction = 0.1 // allows for dropped records
	c := &s.columns[column]
	if s.rowCount < minInferenceRows || c.declaredType != "" || !s.isNumeric(column) ||
		s.profileColumn(column).unit != "" || c.hasFractions() {
		return false
	}
	name := s.columnName(column)
	tokens := tokenizeName(name)
	// A meter under a steady load has equal steps too.
	isMeter := countKeywords(tokens, meterKeywords) > 0 || unitPattern.MatchString(c.unit) || strings.ContainsAny(name, "([")
	if increment := findRangeIncrement(c.cells); increment > 0 {
		return increment == 1 || !isMeter
	}
	increment := s.estimateIncrement(column)
	if increment == 0 || isMeter && increment != 1 {
		return false
	}
	mayRestart := name == "#" || countKeywords(tokens, counterKeywords) > 0
	var stepCount, irregularCount int
	for step := range s.iterateSteps(column) {
		stepCount++
		if step == increment {
			continue
		}
		irregularCount++
		recordCount := step / increment // a meter's steps are not multiples of one another
		if recordCount <= 0 && !mayRestart || recordCount != math.Trunc(recordCount) || float64(irregularCount) > maxIrregularFraction*float64(s.rowCount) {
			return false
		}
	}
	return stepCount >= minInferenceRows-1 && float64(irregularCount) <= maxIrregularFraction*float64(stepCount)
}

// estimateIncrement returns the median of the first steps of column, or 0 if it has none.
func (s *selector) estimateIncrement(column int) float64 {
	var steps []float64
	for step := range s.iterateSteps(column) {
		steps = append(steps, step)
		if len(steps) == minInferenceRows {
			break
		}
	}
	if steps == nil {
		return 0
	}
	slices.Sort(steps)
	return steps[len(steps)/2]
}

// findRangeIncrement returns the spacing of values if, apart from NaN, they are at least minInferenceRows equally spaced
// integers in any order, and otherwise 0.
func findRangeIncrement(values []float64) float64 {
	lowest, highest, count := math.Inf(1), math.Inf(-1), 0
	var previous float64
	for _, value := range values {
		if math.IsNaN(value) {
			continue
		}
		if value != math.Trunc(value) || math.Abs(value) >= floattext.ExactIntegers || count > 0 && value == previous {
			return 0
		}
		lowest, highest, previous = min(lowest, value), max(highest, value), value
		count++
	}
	increment := (highest - lowest) / float64(count-1)
	if count < minInferenceRows || increment != math.Trunc(increment) {
		return 0
	}
	isSeen := make([]bool, count)
	for _, value := range values {
		if math.IsNaN(value) {
			continue
		}
		index := (value - lowest) / increment
		if index != math.Trunc(index) || isSeen[int(index)] {
			return 0
		}
		isSeen[int(index)] = true
	}
	return increment
}

// isElapsedTime reports whether column is named as a time and rises within each sequence, or is shuffled. A name such as "Time (s)"
// needs only two rows. One that may also name a measurement, such as "response_time" or "t", needs minInferenceRows.
func (s *selector) isElapsedTime(column int) bool {
	if s.columnName(column) == "" || s.columns[column].declaredType != "" || !s.isNumeric(column) {
		return false
	}
	tokens := tokenizeName(s.columnName(column))
	timeKeywordCount, unitKeywordCount := countKeywords(tokens, timeKeywords), countKeywords(tokens, timeUnitKeywords)
	hasOtherTokens := timeKeywordCount+unitKeywordCount < len(tokens)
	isAbscissa := slices.Equal(tokens, []string{"x", "value"}) // the time axis of a waveform export
	if timeKeywordCount == 0 && (hasOtherTokens || unitKeywordCount == 0) && !isAbscissa {
		return false
	}
	var stepCount, increaseCount, decreaseCount int
	for step := range s.iterateSteps(column) {
		stepCount++
		if step > 0 {
			increaseCount++
		} else if step < 0 {
			decreaseCount++
		}
		if increaseCount > 0 && decreaseCount > 0 { // shuffled times are still those of a sampling clock, and durations are not
			return timeKeywordCount > 0 && !hasOtherTokens && s.isSamplingClock(column)
		}
	}
	if timeKeywordCount > 0 && !hasOtherTokens {
		return increaseCount > 0 || decreaseCount >= minInferenceRows-1 // the rows may be newest first
	}
	return stepCount >= minInferenceRows-1 && 2*increaseCount > stepCount
}

func (s *selector) isSamplingClock(column int) bool {
	times, _ := s.convertEpochs(column, time.Second)
	return s.rowCount >= minInferenceRows && timestamp.IsEvenlySpaced(times)
}

// calendarPartNames lists the headers of the year, month, day, hour, minute and second.
var calendarPartNames = [][]string{{"year", "yr", "yyyy"}, {"month", "mo"}, {"day", "dy"}, {"hour", "hr"}, {"minute", "min"}, {"second", "sec"}}

// calendarPatternNames is calendarPartNames in the notation of a date pattern, where mm is the month or the minute. They count
// only in a table that has dd, because mm is also a unit.
var calendarPatternNames = []string{"yy", "mm", "dd", "hh", "mi", "ss"}

// isMillisecondPart reports whether column holds the milliseconds of the times in the time column.
func (s *selector) isMillisecondPart(column int) bool {
	c := &s.columns[column]
	return findKeyword([]string{"millisecond", "millitm"}, s.columnName(column)) >= 0 && c.declaredType == "" && !c.hasFractions() &&
		!slices.ContainsFunc(c.cells, func(cell float64) bool { return cell < 0 || cell >= 1000 })
}

// findCalendarPart returns the index in calendarPartNames of the name of column, or noIndex. The column must hold
// integers and have no declared type.
func (s *selector) findCalendarPart(column int) int {
	part := slices.IndexFunc(calendarPartNames, func(headers []string) bool { return findKeyword(headers, s.columnName(column)) >= 0 })
	patternPart := findKeyword(calendarPatternNames, s.columnName(column))
	if patternPart >= 0 && s.hasColumn("dd") {
		part = patternPart
	}
	if part == noIndex || s.columns[column].declaredType != "" || s.columns[column].hasFractions() {
		return noIndex
	}
	return part
}

// hasCalendarColumns reports whether the table has columns for the year, the month and the day.
func (s *selector) hasCalendarColumns() bool {
	var hasPart [3]bool
	for column := range s.columns {
		part := s.findCalendarPart(column)
		if part != noIndex && part < len(hasPart) {
			hasPart[part] = true
		}
	}
	return !slices.Contains(hasPart[:], false)
}

func (c *column) hasFractions() bool {
	return slices.ContainsFunc(c.cells, func(cell float64) bool { return cell-math.Floor(cell) > 0 })
}

// detectColumnType returns the type of a column that the model does not read.
func (s *selector) detectColumnType(column int) dataset.ColumnType {
	if declaredType := s.columns[column].declaredType; declaredType != "" {
		return declaredType
	}
	switch role := s.detectRole(column); {
	case role == timeRole || s.isElapsedTime(column):
		return dataset.TimestampColumn
	case role >= rowNameRole && !s.isEmptyColumn(column) || s.profileColumn(column).hasUniqueText || s.isRecordNumber(column) || s.isMetadata(column):
		return dataset.IdentifierColumn
	}
	return s.getValueType(column)
}
