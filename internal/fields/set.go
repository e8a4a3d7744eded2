// Package fields reads the named values of a request or a model document, one at a time or into a tagged struct. A
// value arrives as JSON or as the text of a query parameter, and the method that reads it determines its type. The
// methods return no error: a Set records its first error, and Done returns it or else rejects any unread field.
package fields

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/agnivade/levenshtein"

	"latentd/internal/apierror"
)

// maxFields exceeds the option count of every operation, and bounds the cost of the linear search by name.
const maxFields = 100

type field struct {
	Name string         `json:"name"`
	JSON jsontext.Value `json:"json,omitzero"`
	// Text is the value if JSON is nil.
	Text   string `json:"text,omitzero"`
	isRead bool
}

// Set holds the fields of one object. The zero value is empty.
type Set struct {
	fields []field
	// known lists the names that were requested, whether present or not, for spelling suggestions.
	known []string
	err   error
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Parse returns the fields of a JSON object. Their values alias object.
func Parse(object jsontext.Value) (*Set, error) {
	if object.Kind() != '{' {
		return nil, apierror.InvalidValue("expected a JSON object")
	}
	set, decoder := new(Set), decoders.Get().(*jsontext.Decoder)
	decoder.Reset(bytes.NewBuffer(object))
	defer func() {
		decoder.Reset(new(bytes.Buffer)) // releases the object
		decoders.Put(decoder)
	}()
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' {
		err = set.readMember(decoder, object)
	}
	if _, malformed := errors.AsType[*jsontext.SyntacticError](err); malformed {
		return nil, apierror.Errorf(apierror.Malformed, "not valid JSON: %v", err)
	}
	return set, err
}

func (s *Set) readMember(decoder *jsontext.Decoder, object jsontext.Value) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	end := int(decoder.InputOffset())
	return s.AddJSON(name, object[end-len(value):end])
}

// AddJSON adds a field from a request body. It retains value, which must be valid JSON. It ignores a null.
func (s *Set) AddJSON(name string, value jsontext.Value) error {
	if value.Kind() == 'n' {
		return nil
	}
	return s.add(field{Name: name, JSON: value})
}

// AddText adds a field from a query parameter.
func (s *Set) AddText(name, text string) error {
	return s.add(field{Name: name, Text: text})
}

func (s *Set) add(f field) error {
	if s.find(f.Name) != nil {
		return apierror.InvalidField(f.Name, "%q is given twice: give it once, in the query or in the body", f.Name)
	}
	if len(s.fields) == maxFields {
		return apierror.InvalidField(f.Name, "more than %d fields: records belong under \"data\"", maxFields)
	}
	if s.fields == nil {
		s.fields = make([]field, 0, 2)
	}
	s.fields = append(s.fields, f)
	return nil
}

// Replace sets the value of an existing field.
func (s *Set) Replace(name string, value jsontext.Value) { s.find(name).JSON = value }

func (s *Set) find(name string) *field {
	for i := range s.fields {
		if s.fields[i].Name == name {
			return &s.fields[i]
		}
	}
	return nil
}

// consume marks name as known and its field as read. It returns the field, or nil if it is absent.
func (s *Set) consume(name string) *field {
	if !slices.ContainsFunc(s.fields, func(f field) bool { return !f.isRead }) {
		return s.find(name) // no unread field needs a spelling suggestion
	}
	if s.known == nil {
		s.known = make([]string, 0, 4)
	}
	s.known = append(s.known, name)
	f := s.find(name)
	if f != nil {
		f.isRead = true
	}
	return f
}

// Has reports whether the named field is present.
func (s *Set) Has(name string) bool { return s.find(name) != nil }

// Require records an error if any of the named fields is absent.
func (s *Set) Require(names ...string) {
	for _, name := range names {
		if !s.Has(name) {
			s.Fail(name, "%q is required", name)
		}
	}
}

// RejectIfSet records an error if the named field is present. reason completes "… does not apply".
func (s *Set) RejectIfSet(name, reason string) {
	if s.Has(name) {
		s.Fail(name, "%q does not apply %s", name, reason)
	}
}

// Fail records an error in the named field.
func (s *Set) Fail(name, format string, args ...any) {
	s.Check(name, apierror.InvalidValue(format, args...))
}

// Check records err, unless it is nil, as an error inside the named field.
func (s *Set) Check(name string, err error) {
	if err != nil {
		s.Record(apierror.InField(name, err))
	}
}

// Record keeps err, whose location is relative to the set, if it is the first error.
func (s *Set) Record(err error) { s.err = cmp.Or(s.err, err) }

// Err returns the first recorded error.
func (s *Set) Err() error { return s.err }

// Done returns the first recorded error, or else an error for the first unread field.
func (s *Set) Done() error {
	if s.err != nil {
		return s.err
	}
	for _, f := range s.fields {
		if f.isRead {
			continue
		}
		if nearest, ok := FindNearestName(f.Name, s.known); ok {
			return apierror.InvalidField(f.Name, "unknown field %.80q: did you mean %q?", f.Name, nearest)
		}
		known := slices.Compact(slices.Sorted(slices.Values(s.known)))
		if known == nil {
			return apierror.InvalidField(f.Name, "the field %.80q does not apply here: omit it", f.Name)
		}
		return apierror.InvalidField(f.Name, "the field %.80q does not apply here; these do: %s",
			f.Name, strings.Join(known, ", "))
	}
	return nil
}

// Texts yields the name and raw value of each field, for estimating memory before decoding. The caller must not modify
// the values.
func (s *Set) Texts(yield func(string, []byte) bool) {
	for i := range s.fields {
		f := &s.fields[i]
		text := []byte(f.JSON)
		if text == nil {
			text = unsafe.Slice(unsafe.StringData(f.Text), len(f.Text))
		}
		if !yield(f.Name, text) {
			return
		}
	}
}

// Unread returns a new set of the fields that have not been read yet.
func (s *Set) Unread() *Set {
	return &Set{fields: slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool { return f.isRead })}
}

// Select returns a new set with the named fields.
func (s *Set) Select(names []string) *Set {
	return &Set{fields: slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool { return !slices.Contains(names, f.Name) })}
}

// Save encodes the fields for Restore.
func (s *Set) Save() ([]byte, error) { return json.Marshal(s.fields) }

// Restore returns the set that Save encoded.
func Restore(saved []byte) (*Set, error) {
	set := new(Set)
	return set, json.Unmarshal(saved, &set.fields)
}

// Pointer returns the JSON pointer of a top-level field.
func Pointer(name string) string { return string(jsontext.Pointer("").AppendToken(name)) }

// FindNearestName returns the item of known with the smallest edit distance to name, if it is close enough to suggest.
func FindNearestName(name string, known []string) (nearest string, ok bool) {
	const maxNameLength = 64 // the distance is quadratic in length, and no option name is this long
	if len(name) > maxNameLength {
		return "", false
	}
	minDistance := len(name)/3 + 2
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < minDistance {
			nearest, minDistance, ok = candidate, distance, true
		}
	}
	return nearest, ok
}
