package fields

import (
	"bytes"
	"encoding/json/jsontext"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// minSharedStringBytes is the length from which a string shares the bytes of its JSON. A shorter string is copied, so
// that it does not keep a whole document in memory.
const minSharedStringBytes = 64 << 10

// unquotedText returns the field's text, without the quotes of a JSON string.
func (f *field) unquotedText() string {
	if f.JSON == nil {
		return f.Text
	}
	if len(f.JSON) >= minSharedStringBytes && f.JSON.Kind() == '"' && bytes.IndexByte(f.JSON, '\\') < 0 {
		return unsafe.String(&f.JSON[1], len(f.JSON)-2) // a field's JSON is valid and never modified
	}
	return unquote(f.JSON)
}

func unquote(value jsontext.Value) string {
	if value.Kind() == '"' {
		var buffer [64]byte
		if text, err := jsontext.AppendUnquote(buffer[:0], value); err == nil {
			return string(text)
		}
	}
	return string(value)
}

// rawText returns the field's text, with the quotes of a JSON string.
func (f *field) rawText() string {
	if f.JSON == nil {
		return strings.TrimSpace(f.Text)
	}
	return string(f.JSON)
}

// Int reads an integer in [minimum, maximum].
func (s *Set) Int(name string, fallback, minimum, maximum int) int {
	f := s.consume(name)
	if f == nil {
		return fallback
	}
	value, err := strconv.ParseFloat(f.rawText(), 64) // clients in some languages write 3 as 3.0
	if err != nil || value != math.Trunc(value) || value < float64(minimum) || value > float64(maximum) {
		s.Fail(name, "%q must be an integer from %d to %d, not %.40s", name, minimum, maximum, f.rawText())
		return fallback
	}
	return int(value)
}

// Seed reads the field "seed", whose default is 0.
func (s *Set) Seed() uint64 { return s.readUint64("seed") }

func (s *Set) readUint64(name string) uint64 {
	f := s.consume(name)
	if f == nil {
		return 0
	}
	value, err := strconv.ParseUint(strings.TrimSuffix(f.rawText(), ".0"), 10, 64)
	if err != nil {
		s.Fail(name, "%q must be an integer from 0 to 2^64-1, not %.40s", name, f.rawText())
	}
	return value
}

// Float reads a finite number in [minimum, maximum]. Either bound may be infinite.
func (s *Set) Float(name string, fallback, minimum, maximum float64) float64 {
	f := s.consume(name)
	if f == nil {
		return fallback
	}
	value, err := strconv.ParseFloat(f.rawText(), 64)
	switch {
	case err != nil || math.IsNaN(value) || math.IsInf(value, 0):
		s.Fail(name, "%q must be a finite number, not %.40s", name, f.rawText())
	case value < minimum:
		s.Fail(name, "%q must be at least %v, not %v", name, minimum, value)
	case value > maximum:
		s.Fail(name, "%q must be at most %v, not %v", name, maximum, value)
	default:
		return value
	}
	return fallback
}

// Positive reads a finite number above 0.
func (s *Set) Positive(name string, fallback float64) float64 {
	value := s.Float(name, fallback, math.Inf(-1), math.Inf(1))
	if s.Has(name) && value <= 0 {
		s.Fail(name, "%q must be above 0, not %v", name, value)
		return fallback
	}
	return value
}

// Bool reads true or false.
func (s *Set) Bool(name string, fallback bool) bool {
	f := s.consume(name)
	if f == nil {
		return fallback
	}
	value, err := strconv.ParseBool(f.rawText())
	if err != nil {
		s.Fail(name, "%q must be true or false, not %.40s", name, f.rawText())
		return fallback
	}
	return value
}

// String reads a string.
func (s *Set) String(name, fallback string) string {
	f := s.consume(name)
	if f == nil {
		return fallback
	}
	if f.JSON != nil && f.JSON.Kind() != '"' {
		s.Fail(name, "%q must be a string, not %.40s", name, f.rawText())
		return fallback
	}
	return f.unquotedText()
}

// Choice reads a string that must be one of choices.
func (s *Set) Choice[Text ~string](name string, fallback Text, choices ...Text) Text {
	text := Text(s.String(name, string(fallback)))
	if s.Has(name) && !slices.Contains(choices, text) {
		s.Fail(name, "%q must be one of %q, not %.40q", name, choices, text)
		return fallback
	}
	return text
}

// ScalarString reads a field that is a JSON string, or a query parameter that is not a JSON array or object. For any
// other form, ok is false and the field stays unread.
func (s *Set) ScalarString(name string) (text string, ok bool) {
	f := s.find(name)
	if f == nil || (f.JSON == nil && f.isNested()) || (f.JSON != nil && f.JSON.Kind() != '"') {
		return "", false
	}
	return s.consume(name).unquotedText(), true
}

// isNested reports whether the field is a JSON array or object.
func (f *field) isNested() bool { return f.kind() == '[' || f.kind() == '{' }

func (f *field) kind() jsontext.Kind {
	if f.JSON == nil {
		return jsontext.Value(f.Text).Kind()
	}
	return f.JSON.Kind()
}

// PeekKeyword returns a field's text without reading it, and reports whether it begins with a letter.
func (s *Set) PeekKeyword(name string) (text string, ok bool) {
	if f := s.find(name); f != nil {
		text = f.unquotedText()
	}
	first, _ := utf8.DecodeRuneInString(text)
	return text, unicode.IsLetter(first)
}
