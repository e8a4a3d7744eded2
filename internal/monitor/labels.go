package monitor

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"

	"golang.org/x/text/unicode/norm"

	"latentd/internal/apierror"
	"latentd/internal/fields"
)

// MaxLabelBytes bounds the labels of an entity or a monitor, as a JSON object. PostgreSQL indexes up to 2,700 bytes.
const MaxLabelBytes = 2048

// ReadLabels reads an object of strings or numbers, and records any error in set. The result is not nil.
func ReadLabels(set *fields.Set, field string) map[string]string {
	labels := map[string]string{}
	set.Object(field, func(object *fields.Set) {
		for name := range object.Texts {
			if name == "" || !object.Has(name) || object.IsList(name) || object.IsObject(name) {
				object.Fail(name, "each member of %q must have a name, and a string as its value", field)
				return
			}
			labels[name] = norm.NFC.String(object.Strings(name)[0]) // as in a table
		}
	})
	set.Check(field, checkLabelLength(encodeLabelMap(labels)))
	return labels
}

func checkLabelLength(encoded string) error {
	if len(encoded) > MaxLabelBytes {
		return apierror.InvalidValue("the labels %.80q take %d bytes as JSON, and the limit is %d: shorten them", encoded, len(encoded), MaxLabelBytes)
	}
	return nil
}

// labelEncoder writes labels that have the same names as JSON objects with sorted members, which identify entities.
type labelEncoder struct {
	names []string
	// order lists the indices of names in sorted order.
	order  []int
	buffer []byte
}

func newLabelEncoder(names []string) *labelEncoder {
	encoder := &labelEncoder{names: names}
	for _, name := range slices.Sorted(slices.Values(names)) {
		encoder.order = append(encoder.order, slices.Index(names, name))
	}
	return encoder
}

// encode returns the object in which each name has the value at its index. Invalid UTF-8 becomes U+FFFD.
func (e *labelEncoder) encode(values []string) string {
	e.buffer = append(e.buffer[:0], '{')
	for position, i := range e.order {
		if position > 0 {
			e.buffer = append(e.buffer, ',')
		}
		e.buffer, _ = jsontext.AppendQuote(e.buffer, e.names[i])
		e.buffer, _ = jsontext.AppendQuote(append(e.buffer, ':'), values[i])
	}
	e.buffer = append(e.buffer, '}')
	return string(e.buffer)
}

func encodeLabelMap(labels map[string]string) string {
	names, values := slices.Collect(maps.Keys(labels)), make([]string, len(labels))
	for i, name := range names {
		values[i] = labels[name]
	}
	return newLabelEncoder(names).encode(values)
}

func decodeLabels(encoded string) (labels map[string]string) {
	_ = json.Unmarshal([]byte(encoded), &labels, jsontext.AllowDuplicateNames(true)) // cannot fail: labelEncoder wrote it
	return labels
}
