// Package timestamp parses columns of dates and times as loggers, historians and spreadsheets write them, and finds
// their sampling interval. A time is an int64 of nanoseconds since 1970-01-01 UTC.
package timestamp

import (
	"math"
	"regexp"
	"strings"
	"time"
)

// Missing is the time of an empty cell.
const Missing = math.MinInt64

const (
	day = 24 * time.Hour
	// minYear and maxYear keep a time, and the difference of two times, within int64.
	minYear, maxYear = 1850, 2140
)

// DateOrder is the order of the fields of a numeric date.
type DateOrder string

// The date orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd"
)

var dateOrders = []DateOrder{DayFirst, MonthFirst, YearFirst}

// Format is the value of "time_format". The zero value infers everything from the column.
type Format struct {
	Order DateOrder
	// EpochUnit, unless 0, is the unit of numbers that count from 1970.
	EpochUnit time.Duration
}

var epochUnits = map[string]time.Duration{"unix": time.Second, "unix_ms": time.Millisecond, "unix_us": time.Microsecond, "unix_ns": time.Nanosecond, "excel": SerialDateUnit}

// SerialDateUnit is the EpochUnit of a spreadsheet's serial dates, which count days from 1899-12-30 instead of 1970.
const SerialDateUnit = day

// datePatterns match the year, month and day in a strftime pattern, a pattern such as DD/MM/YYYY, or a Go layout.
var datePatterns = [3]*regexp.Regexp{
	regexp.MustCompile(`%[YyF]|(?i)(^|[^%])y|06`), regexp.MustCompile(`%-?[mbBD]|(^|[^%:])[Mm]|01|Jan`), regexp.MustCompile(`%-?[de]|(?i)(^|[^%])d|02`),
}

// ParseFormat reads "dmy", "mdy", "ymd", "iso8601", "unix", "unix_ms", "unix_us", "unix_ns" or "excel", or a pattern such as
// %d/%m/%Y or DD/MM/YYYY. Only the order of the date fields is taken from a pattern, as the rest is unambiguous.
func ParseFormat(text string) (Format, bool) {
	if unit, found := epochUnits[text]; found || text == "" {
		return Format{EpochUnit: unit}, true
	}
	if strings.EqualFold(text, "iso8601") || strings.EqualFold(text, "rfc3339") || strings.HasPrefix(text, "%F") {
		return Format{Order: YearFirst}, true
	}
	var positions [3]int
	for i, pattern := range datePatterns {
		match := pattern.FindStringIndex(text)
		if match == nil {
			return Format{}, false
		}
		positions[i] = match[1]
	}
	switch year, month, dayOfMonth := positions[0], positions[1], positions[2]; {
	case year < month && month < dayOfMonth:
		return Format{Order: YearFirst}, true
	case dayOfMonth < month && month < year:
		return Format{Order: DayFirst}, true
	default:
		return Format{Order: MonthFirst}, month < dayOfMonth && dayOfMonth < year
	}
}

// String returns text that ParseFormat reads as f.
func (f Format) String() string {
	for name, unit := range epochUnits {
		if unit == f.EpochUnit {
			return name
		}
	}
	return string(f.Order)
}

// InferEpochUnit returns the unit in which value is a time from 1990 to 2100, or 0 if there is none.
func InferEpochUnit(value float64) time.Duration {
	const minSeconds, maxSeconds = 631_152_000, 4_102_444_800
	for unit := time.Second; unit > 0; unit /= 1000 {
		seconds := value * unit.Seconds()
		if seconds >= minSeconds && seconds < maxSeconds {
			return unit
		}
	}
	return 0
}

// FromEpoch converts a count of units to a time. It returns Missing for NaN, and for a count outside the supported years.
func FromEpoch(value float64, unit time.Duration) int64 {
	const secondsPerYear, serialDateOf1970 = 365.25 * 86_400, 25_569
	resolution := time.Microsecond // that of a float64 of seconds since 1970
	if unit == SerialDateUnit {
		value, resolution = value-serialDateOf1970, time.Millisecond
	}
	year := 1970 + value*unit.Seconds()/secondsPerYear
	if !(year >= minYear && year <= maxYear) {
		return Missing
	}
	// Converting the integer part alone is exact.
	integer, fraction := math.Modf(value)
	return int64(integer)*int64(unit) + int64(time.Duration(fraction*float64(unit)).Round(resolution))
}
