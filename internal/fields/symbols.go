package fields

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/models"
)

// Symbols reads a list as Strings does, and encodes each distinct string by its order of first appearance. It allocates
// no string per item. As in a table, the JSON numbers 1 and 1.0 are the same symbol, "1".
func (s *Set) Symbols(name string) (codes []int32, distinctCount int) {
	known := symbolCodes{}
	if s.Depth(name) == 0 {
		for _, text := range s.Strings(name) {
			codes = append(codes, known.encode([]byte(text)))
		}
	} else {
		codes = s.readList(name, "a list of strings or numbers", known.encodeList)
	}
	if len(known) > models.MaxSymbols {
		s.Fail(name, "%q has more than %d distinct values, which are compared as symbols: put measurements into bins", name, models.MaxSymbols)
	}
	return codes, len(known)
}

type symbolCodes map[string]int32

func (c symbolCodes) encode(text []byte) int32 {
	code, seen := c[string(text)]
	if !seen {
		code = int32(len(c))
		c[string(text)] = code
	}
	return code
}

// encodeList encodes the items of a JSON array. It stops when c exceeds models.MaxSymbols.
func (c symbolCodes) encodeList(list jsontext.Value) ([]int32, error) {
	text, err := trimBrackets(list)
	codes := make([]int32, 0, countItems(text))
	for item := range iterateItems(text) {
		switch item.Kind() {
		case '[', '{', 'n':
			return nil, apierror.InItem(len(codes), apierror.InvalidValue("%.40s is not a string or a number", []byte(item)))
		case '"':
			if slices.Contains(item, '\\') {
				item = []byte(unquote(item))
			} else {
				item = item[1 : len(item)-1]
			}
		case '0':
			if slices.Contains(item, '.') && !bytes.ContainsAny(item, "eE") {
				item = bytes.TrimSuffix(bytes.TrimRight(item, "0"), []byte("."))
			}
		}
		if codes = append(codes, c.encode(item)); len(c) > models.MaxSymbols {
			break
		}
	}
	return codes, err
}
