package timestamp

import (
	"bytes"
	"time"
)

// template is a scanned timestamp, from which another that differs only in the digits of its minutes, seconds and
// fraction is computed without a scan.
type template struct {
	text []byte
	// from and to delimit the minutes, seconds and fraction in text. to is 0 if there is no template.
	from, to int
	// hour is the wall-clock time of the start of the hour.
	hour      int64
	offset    time.Duration
	hasOffset bool
}

// The lengths of "mm", "mm:ss" and "mm:ss.fffffffff".
const minuteLength, secondLength, maxFractionLength = 2, 5, 15

// set makes text, whose scan is p and whose wall-clock time is local, the template.
func (t *template) set(text []byte, p *parts, local int64) {
	t.to = 0
	if p.minuteTail == 0 || p.clock == day {
		return
	}
	from := len(text) - p.minuteTail
	to := from + minuteLength
	if to+3 <= len(text) && text[to] == ':' {
		to += 3
	}
	if p.fractionTail > 0 {
		to = len(text) - len(bytes.TrimLeft(text[len(text)-p.fractionTail:], "0123456789"))
		if len(text)-p.fractionTail != from+secondLength+1 || to-from > maxFractionLength {
			return
		}
	}
	t.text, t.from, t.to, t.hour = append(t.text[:0], text...), from, to, 0
	// Any other layout, such as a leap second or seconds after a period, fails this check.
	withinHour := t.replaceClock(text)
	if withinHour != int64(p.clock%time.Hour) || to < len(text) && (text[to] == '.' || text[to] == ':') {
		t.to = 0
		return
	}
	t.hour, t.offset, t.hasOffset = local-withinHour, p.offset, p.hasOffset
}

// replaceClock returns the wall-clock time of text, or Missing if text does not match the template.
func (t *template) replaceClock(text []byte) int64 {
	if t.to == 0 || len(text) != len(t.text) || !bytes.Equal(text[:t.from], t.text[:t.from]) || !bytes.Equal(text[t.to:], t.text[t.to:]) {
		return Missing
	}
	field, expected := text[t.from:t.to], t.text[t.from:t.to]
	minutes, isValid := parseSexagesimal(field)
	clock := minutes * int64(time.Minute)
	if len(field) >= secondLength {
		seconds, isValidSecond := parseSexagesimal(field[3:])
		clock, isValid = clock+seconds*int64(time.Second), isValid && isValidSecond && field[2] == expected[2]
	}
	if len(field) > secondLength {
		isValid = isValid && field[secondLength] == expected[secondLength]
		scale := int64(time.Second)
		for _, digit := range field[secondLength+1:] {
			scale /= 10
			clock, isValid = clock+int64(digit-'0')*scale, isValid && isDigit(digit)
		}
	}
	if !isValid {
		return Missing
	}
	return t.hour + clock
}

// parseSexagesimal reads the first two bytes of text, and reports whether they are a number from 00 to 59.
func parseSexagesimal(text []byte) (int64, bool) {
	return 10*int64(text[0]-'0') + int64(text[1]-'0'), text[0]-'0' < 6 && isDigit(text[1])
}
