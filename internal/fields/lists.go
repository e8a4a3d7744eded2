package fields

import (
	"bytes"
	"encoding/json/jsontext"
	"strings"

	"latentd/internal/apierror"
)

// JSON reads a field's raw JSON, or returns nil. A query parameter must be valid JSON.
func (s *Set) JSON(name string) jsontext.Value {
	f := s.consume(name)
	switch {
	case f == nil:
		return nil
	case f.JSON != nil:
		return f.JSON
	case !jsontext.Value(f.Text).IsValid():
		s.Fail(name, "the query parameter %q must be written as JSON", name)
		return nil
	}
	return jsontext.Value(f.Text)
}

// Object calls read with the fields of the named object, if it is present, and then rejects any that are unread.
func (s *Set) Object(name string, read func(*Set)) {
	value := s.JSON(name)
	if value == nil {
		return
	}
	inner, err := Parse(value)
	if err == nil {
		read(inner)
		err = inner.Done()
	}
	s.Check(name, err)
}

// Values reads a list as raw JSON items, which alias the field, or returns nil.
func (s *Set) Values(name string) []jsontext.Value { return s.readList(name, "a list", splitItems) }

// Strings reads a list of strings, or returns nil. A number is converted to its text, and a scalar to a list of one.
func (s *Set) Strings(name string) []string {
	f := s.consume(name)
	if f == nil {
		return nil
	}
	if f.JSON == nil && (!f.isNested() || !jsontext.Value(f.Text).IsValid()) {
		return strings.Split(f.Text, ",")
	}
	if !f.isNested() {
		return []string{f.unquotedText()}
	}
	values := s.Values(name)
	texts := make([]string, len(values))
	for i, item := range values {
		if kind := item.Kind(); kind == '[' || kind == '{' || kind == 'n' {
			s.Check(name, apierror.InItem(i, apierror.InvalidValue("%q must be a list of strings or numbers", name)))
		}
		texts[i] = unquote(item)
	}
	return texts
}

// IsList reports whether a field is a JSON array or a comma-separated query parameter, without reading it.
func (s *Set) IsList(name string) bool {
	f := s.find(name)
	return f != nil && (f.kind() == '[' || (!f.isNested() && f.JSON == nil && strings.Contains(f.Text, ",")))
}

// IsScalar reports whether a field is a JSON number or boolean, without reading it.
func (s *Set) IsScalar(name string) bool {
	f := s.find(name)
	return f != nil && f.JSON != nil && !f.isNested() && f.kind() != '"'
}

// Depth returns the array nesting depth of a field's first value, without reading it.
func (s *Set) Depth(name string) int {
	f := s.find(name)
	if f == nil {
		return 0
	}
	text := f.JSON
	if text == nil {
		text = jsontext.Value(f.Text)
	}
	return bytes.Count(text[:len(text)-len(bytes.TrimLeft(text, "[ \t\r\n"))], []byte{'['})
}

// IsObject reports whether a field is a JSON object, without reading it.
func (s *Set) IsObject(name string) bool {
	f := s.find(name)
	return f != nil && f.kind() == '{'
}
