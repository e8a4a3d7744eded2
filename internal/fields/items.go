package fields

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"iter"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/parallel"
)

// A field's JSON is validated when it is added, so these functions only find the item boundaries.

// readList parses a field's JSON, or returns nil. form completes "… must be" in an error message.
func (s *Set) readList[Item any](name, form string, parse func(jsontext.Value) ([]Item, error)) []Item {
	value := s.JSON(name)
	if value == nil {
		return nil
	}
	list, err := parse(value)
	s.checkForm(name, form, err)
	return list
}

func (s *Set) checkForm(name, form string, err error) {
	if apiError, ok := errors.AsType[*apierror.Error](err); ok {
		s.Check(name, apierror.InvalidAt(apiError.Pointer, "%q must be %s: %s", name, form, apiError.Detail))
	}
}

func nilOnError[Item any](list []Item, err error) ([]Item, error) {
	if err != nil {
		return nil, err
	}
	return list, nil
}

// trimBrackets returns the text between the brackets of a JSON array.
func trimBrackets(list jsontext.Value) ([]byte, error) {
	if list = bytes.TrimSpace(list); list.Kind() != '[' {
		return nil, apierror.InvalidValue("%.40s is not a list", []byte(list))
	}
	return bytes.TrimSpace(list[1 : len(list)-1]), nil
}

// splitItems returns the items of a JSON array, which alias it.
func splitItems(list jsontext.Value) ([]jsontext.Value, error) {
	text, err := trimBrackets(list)
	return nilOnError(slices.AppendSeq(make([]jsontext.Value, 0, 4), iterateItems(text)), err)
}

// iterateItems yields the items in the result of trimBrackets.
func iterateItems(text []byte) iter.Seq[jsontext.Value] {
	return func(yield func(jsontext.Value) bool) {
		for len(text) > 0 {
			end := findItemEnd(text)
			if !yield(bytes.TrimSpace(text[:end])) {
				return
			}
			text = bytes.TrimSpace(text[min(end+1, len(text)):])
		}
	}
}

// findItemEnd returns the index of the comma after the first item of text, or else len(text).
func findItemEnd(text []byte) int {
	index, depth := 0, 0
	if text[0] == '[' { // fast path: skip a row of numbers with a byte search
		if row := text[1:bytes.IndexByte(text, ']')]; bytes.IndexByte(row, '[') < 0 && bytes.IndexByte(row, '"') < 0 {
			index = len(row) + len("[]")
		}
	}
	for ; index < len(text) && (depth > 0 || text[index] != ','); index++ {
		switch text[index] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case '"':
			for index++; text[index] != '"'; index++ {
				if text[index] == '\\' {
					index++
				}
			}
		}
	}
	return index
}

// chooseChunkCount returns the number of chunks in which to parse a text of count items.
func chooseChunkCount(text []byte, count int) int {
	const cyclesPerByte = 5
	return parallel.ChunkCount(cyclesPerByte*float64(len(text)), count)
}

// parseEach parses the items of a list concurrently.
func parseEach[Item any](list jsontext.Value, parse func(jsontext.Value) (Item, error)) ([]Item, error) {
	all, err := splitItems(list)
	if err != nil {
		return nil, err
	}
	parsed, chunkCount := make([]Item, len(all)), chooseChunkCount(list, len(all))
	return nilOnError(parsed, parallel.For(context.Background(), chunkCount, func(chunk int) (err error) {
		for i, end := parallel.ChunkRange(len(all), chunkCount, chunk); i < end; i++ {
			if parsed[i], err = parse(all[i]); err != nil {
				return apierror.InItem(i, err)
			}
		}
		return nil
	}))
}
