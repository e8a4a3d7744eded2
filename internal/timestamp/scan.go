package timestamp

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// dateField is one of the three numbers of a date, before it is known which is the day.
type dateField struct {
	value, digitCount int
	isMonthName       bool
}

// parts is a scanned timestamp.
type parts struct {
	date       [3]dateField
	fieldCount int
	clock      time.Duration // since midnight
	offset     time.Duration // east of UTC

	// minuteTail and fractionTail are the numbers of bytes from the minutes, and from the fraction of a second, to the end
	// of the text. Each is 0 if the clock has no such field.
	minuteTail, fractionTail int

	hasClock, hasOffset, lacksYear bool
}

// zoneOffsets holds the abbreviations that have one meaning in practice, in hours east of UTC. Others, such as IST,
// are read as local time.
var zoneOffsets = map[string]time.Duration{
	"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9,
	"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}

// foreignMonthNames holds the German, French, Spanish, Italian, Portuguese and Dutch abbreviations that spreadsheets write
// for each month, where they differ from the English ones.
var foreignMonthNames = [12]string{
	"janv ene gen jän", "févr fév fev", "mär märz mrz mars mrt", "avr abr", "mai mag mei", "juni juin giu",
	"juli juil lug", "août ago", "set", "okt ott out", "", "dez déc dic",
}

// calendarKeywords maps the month names and their abbreviations to 1 … 12, and weekdays and filler keywords to 0.
var calendarKeywords = func() map[string]int {
	keywords := map[string]int{"sept": 9, "t": 0, "at": 0, "st": 0, "nd": 0, "rd": 0, "th": 0}
	for month := time.January; month <= time.December; month++ {
		name := strings.ToLower(month.String())
		keywords[name], keywords[name[:3]] = int(month), int(month)
	}
	for i, names := range foreignMonthNames {
		for name := range strings.FieldsSeq(names) {
			keywords[name] = i + 1
		}
	}
	for day := time.Sunday; day <= time.Saturday; day++ {
		name := strings.ToLower(day.String())
		keywords[name], keywords[name[:3]] = 0, 0
	}
	return keywords
}()

// scanner reads one timestamp without allocating.
type scanner struct {
	parts
	text []byte
}

// scan reads a date, a clock time or both, in either order, with an optional zone. It reports whether text is one.
func scan(text []byte) (parts, bool) {
	s := scanner{text: text}
	for len(s.text) > 0 {
		ok := true
		switch c := s.text[0]; {
		case isDigit(c):
			ok = s.scanNumber()
		case isLetter(c):
			ok = s.scanKeyword()
		case s.hasClock && s.fieldCount == 3 && bytes.HasPrefix(s.text, []byte(" - ")): // an interval, whose time is its start
			s.text = nil
		case (c == '+' || c == '-') && s.hasClock && (s.fieldCount != 1 || c == '+'):
			ok = s.scanOffset()
		case (c == '(' || c == '[') && s.hasOffset: // the name of the zone, as JavaScript and Java append it
			s.text, ok = nil, strings.IndexByte(")]", text[len(text)-1]) >= 0
		case strings.IndexByte(" -/.,_()[]'@\t", c) >= 0 || c == ':' && s.fieldCount == 3 && !s.hasClock:
			s.text = s.text[1:]
		default:
			r, size := utf8.DecodeRune(s.text)
			s.text, ok = s.text[size:], strings.ContainsRune("年月日\u00a0\u202f", r)
		}
		if !ok {
			return parts{}, false
		}
	}
	if s.fieldCount == 2 && (s.date[0].digitCount == 4 && s.date[1].digitCount == 2 && text[4] == '-' || s.date[1].digitCount == 4 && s.date[0].isMonthName) {
		s.addDateField(dateField{value: 1, digitCount: 1}) // a month, such as 2024-03 or Mar 2024
		if s.date[0].isMonthName {
			s.date[0], s.date[1] = s.date[1], s.date[0]
		}
	}
	if s.fieldCount == 2 && s.hasClock && s.date[0].isMonthName && s.date[1].digitCount <= 2 { // syslog's Mar  5 14:30:00
		s.lacksYear = s.addDateField(dateField{value: placeholderYear, digitCount: 4})
	}
	return s.parts, s.fieldCount == 3 || (s.fieldCount == 0 && s.hasClock)
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// accentLeadByte is the first byte in UTF-8 of the accented Latin-1 letters. Their case is bit 5 of the second, as in ASCII.
const accentLeadByte = 0xc3

func toLower(c byte) byte {
	if c == accentLeadByte {
		return c
	}
	return c | 0x20
}

// scanDigits consumes up to maxDigits digits.
func (s *scanner) scanDigits(maxDigits int) (value, digitCount int) {
	for ; digitCount < min(maxDigits, len(s.text)) && isDigit(s.text[digitCount]); digitCount++ {
		value = 10*value + int(s.text[digitCount]-'0')
	}
	s.text = s.text[digitCount:]
	return value, digitCount
}

// skipBeforeDigit consumes the next byte if it is one of separators and a digit follows it.
func (s *scanner) skipBeforeDigit(separators string) bool {
	found := len(s.text) > 1 && isDigit(s.text[1]) && strings.IndexByte(separators, s.text[0]) >= 0
	if found {
		s.text = s.text[1:]
	}
	return found
}

func (s *scanner) addDateField(field dateField) bool {
	if s.fieldCount == len(s.date) {
		return false
	}
	s.date[s.fieldCount] = field
	s.fieldCount++
	return true
}

// scanNumber reads a date field, a compact date such as 20240305, or a clock time.
func (s *scanner) scanNumber() bool {
	const compactDateDigits = 8
	value, digitCount := s.scanDigits(compactDateDigits)
	isHyphenated := s.fieldCount == 3 && len(s.text) >= len("-mm-ss") && s.text[0] == '-' && s.text[3] == '-'
	switch {
	case digitCount == compactDateDigits && s.fieldCount == 0:
		s.date, s.fieldCount = [3]dateField{{value: value / 10000, digitCount: 4}, {value: value / 100 % 100, digitCount: 2}, {value: value % 100, digitCount: 2}}, 3
		return true
	case s.hasClock:
	case digitCount <= 2 && (s.skipBeforeDigit(":") || s.fieldCount == 3 && (s.skipBeforeDigit(".") || isHyphenated && s.skipBeforeDigit("-"))):
		s.minuteTail = len(s.text)
		minute, minuteDigits := s.scanDigits(2)
		second := 0
		if s.skipBeforeDigit(":.") || isHyphenated && s.skipBeforeDigit("-") {
			second, _ = s.scanDigits(2)
		}
		return minuteDigits == 2 && s.setClock(value, minute, second)
	case s.fieldCount == 3 && digitCount == 6:
		return s.setClock(value/10000, value/100%100, value%100)
	case s.fieldCount == 3 && digitCount == 4:
		return s.setClock(value/100, value%100, 0)
	case s.fieldCount == 3 && digitCount <= 2:
		return s.setClock(value, 0, 0)
	}
	return (digitCount <= 2 || digitCount == 4) && s.addDateField(dateField{value: value, digitCount: digitCount})
}

// setClock also reads a fraction of a second. It accepts 24:00 and a leap second.
func (s *scanner) setClock(hour, minute, second int) bool {
	const nanosecondDigits = 9
	s.clock, s.hasClock = time.Duration(hour*3600+minute*60+second)*time.Second, true
	if s.skipBeforeDigit(".,:") {
		s.fractionTail = len(s.text)
		fraction, digitCount := s.scanDigits(nanosecondDigits)
		for ; digitCount < nanosecondDigits; digitCount++ {
			fraction *= 10
		}
		s.clock += time.Duration(fraction)
		s.text = bytes.TrimLeft(s.text, "0123456789")
	}
	return minute < 60 && second <= 60 && s.clock <= day
}

// scanOffset reads ±hh, ±hhmm or ±hh:mm.
func (s *scanner) scanOffset() bool {
	const maxHours = 14
	sign := time.Duration(',' - int(s.text[0])) // ',' lies between '+' and '-' in ASCII
	s.text = s.text[1:]
	hours, digitCount := s.scanDigits(2)
	s.skipBeforeDigit(":")
	minutes, _ := s.scanDigits(2)
	s.offset, s.hasOffset = sign*time.Duration(60*hours+minutes)*time.Minute, true
	return digitCount > 0 && hours <= maxHours && minutes < 60
}

// scanKeyword reads a month or weekday name, AM or PM, or a zone abbreviation.
func (s *scanner) scanKeyword() bool {
	if s.fieldCount == 3 && !s.hasClock && s.skipBeforeDigit("T") {
		return true
	}
	var buffer [len("september")]byte
	keyword, isUppercase := buffer[:0], true
	for len(s.text) > 0 && (isLetter(s.text[0]) || s.text[0] == accentLeadByte || len(keyword) > 0 && keyword[len(keyword)-1] == accentLeadByte) {
		if len(keyword) == len(buffer) {
			return false
		}
		keyword, isUppercase, s.text = append(keyword, toLower(s.text[0])), isUppercase && s.text[0] < 'a', s.text[1:]
		if len(keyword) == 1 && len(s.text) > 1 && s.text[0] == '.' && s.text[1]|0x20 == 'm' { // a.m.
			s.text = s.text[1:]
		}
	}
	if month, found := calendarKeywords[string(keyword)]; found {
		return month == 0 || s.addDateField(dateField{value: month, isMonthName: true})
	}
	if slices.Contains([]string{"am", "pm", "a", "p"}, string(keyword)) {
		isValid := s.hasClock && s.clock < 13*time.Hour
		s.clock %= 12 * time.Hour
		if keyword[0] == 'p' {
			s.clock += 12 * time.Hour
		}
		return isValid
	}
	hours, isKnown := zoneOffsets[string(keyword)]
	if isKnown && !s.hasOffset {
		s.offset, s.hasOffset = hours*time.Hour, true
	}
	return s.hasClock && (isKnown || isUppercase && len(keyword) >= 3 && keyword[len(keyword)-1] == 't')
}

// fieldIndices gives the positions of the year, the month and the day for each DateOrder.
var fieldIndices = map[DateOrder][3]int{YearFirst: {0, 1, 2}, DayFirst: {2, 1, 0}, MonthFirst: {2, 0, 1}}

// toLocalTime returns the wall-clock time of p in nanoseconds since 1970, or Missing if its date is invalid. indices
// is from fieldIndices. It applies only where a four-digit year or a month name does not settle the order.
func (p *parts) toLocalTime(indices [3]int) int64 {
	const centuryPivot = 69 // as POSIX strptime
	if p.fieldCount == 0 {
		return int64(p.clock)
	}
	switch {
	case p.date[0].digitCount == 4:
		indices = [3]int{0, 1, 2}
	case p.date[0].isMonthName:
		indices = [3]int{2, 0, 1}
	case p.date[1].isMonthName && (indices[0] != 0 || p.date[2].digitCount == 4):
		indices = [3]int{2, 1, 0}
	}
	year, month, dayOfMonth := p.date[indices[0]], p.date[indices[1]], p.date[indices[2]]
	if year.digitCount == 2 {
		year.value = 1900 + centuryPivot + (year.value+100-centuryPivot)%100
	}
	date := time.Date(year.value, time.Month(month.value), dayOfMonth.value, 0, 0, 0, 0, time.UTC)
	const shortestMonth = 28
	if year.value < minYear || year.value > maxYear || month.value < 1 || month.value > 12 || dayOfMonth.value < 1 || dayOfMonth.isMonthName ||
		dayOfMonth.value > shortestMonth && date.Day() != dayOfMonth.value {
		return Missing
	}
	return date.UnixNano() + int64(p.clock)
}

// Classify reports whether text is a valid timestamp in some date order, and whether it has a date and a clock time.
// A number alone, such as 20240305, counts as a date.
func Classify(text []byte) (hasDate, hasClock bool) {
	p, ok := scan(text)
	if !ok || !slices.ContainsFunc(dateOrders, func(order DateOrder) bool { return p.toLocalTime(fieldIndices[order]) != Missing }) {
		return false, false
	}
	return p.fieldCount > 0, p.hasClock
}

// HasTimeOfDay reports whether text is a timestamp with a clock time other than midnight.
func HasTimeOfDay(text []byte) bool {
	p, ok := scan(text)
	return ok && p.clock != 0
}

// TrimClock returns a date without the clock time that follows it, if any.
func TrimClock(text []byte) []byte {
	date, _, hasClock := bytes.Cut(text, []byte(":"))
	if !hasClock {
		return text
	}
	return bytes.TrimRight(bytes.TrimRight(date, "0123456789"), " T")
}
