package fields

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"math"
	"slices"
	"strconv"

	"latentd/internal/apierror"
	"latentd/internal/floattext"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// Floats reads a list of finite numbers, or returns nil. A scalar is converted to a list of one.
func (s *Set) Floats(name string) []float64 { return s.readNumbers(name, finite) }

// Logs is Floats for logarithms, which may also be "-Infinity".
func (s *Set) Logs(name string) []float64 { return s.readNumbers(name, logarithms) }

// ParseLogs is Logs for an item of Values, so that a large table can be read one row at a time. It reuses buffer if its
// capacity suffices. Error locations are relative to list.
func ParseLogs(buffer []float64, list jsontext.Value) ([]float64, error) {
	return logarithms.parseList(buffer, list)
}

// Ints is Floats for integers in [minimum, maximum].
func (s *Set) Ints(name string, minimum, maximum int) []int {
	var integers []int
	for i, value := range s.Floats(name) {
		if value != math.Trunc(value) || value < float64(minimum) || value > float64(maximum) {
			err := apierror.InvalidValue("%q takes integers from %d to %d, not %v", name, minimum, maximum, value)
			if s.Depth(name) > 0 {
				err = apierror.InItem(i, err)
			}
			s.Check(name, err)
			return nil
		}
		integers = append(integers, int(value))
	}
	return integers
}

// Matrix reads a list of lists of finite numbers, or returns nil. The lists may differ in length.
func (s *Set) Matrix(name string) [][]float64 {
	return s.readList(name, "a list of lists of numbers", parseMatrix)
}

// Matrices reads a list of matrices, or returns nil.
func (s *Set) Matrices(name string) [][][]float64 {
	return s.readList(name, "a list of matrices of numbers", func(list jsontext.Value) ([][][]float64, error) {
		return parseEach(list, parseMatrix)
	})
}

func parseMatrix(list jsontext.Value) ([][]float64, error) {
	return parseEach(list, func(row jsontext.Value) ([]float64, error) { return finite.parseList(nil, row) })
}

// domain is the set of numbers that a list may contain.
type domain struct {
	form                   string
	allowsNegativeInfinity bool
}

var (
	finite     = domain{"a list of numbers", false}
	logarithms = domain{`a list of numbers or "-Infinity"`, true}
	comma      = []byte{','}
)

func (s *Set) readNumbers(name string, d domain) []float64 {
	f := s.consume(name)
	if f == nil {
		return nil
	}
	if !f.isNested() {
		values, err := d.parse([]byte(f.rawText()))
		s.checkForm(name, d.form, err)
		return values
	}
	return s.readList(name, d.form, func(list jsontext.Value) ([]float64, error) {
		text, err := trimBrackets(list)
		if err != nil {
			return nil, err
		}
		return d.parse(text)
	})
}

func (d domain) parseList(buffer []float64, list jsontext.Value) ([]float64, error) {
	text, err := trimBrackets(list)
	if err != nil {
		return nil, err
	}
	count := countItems(text)
	values := slices.Grow(buffer[:0], count)[:count]
	return values, d.fill(values, text, 0)
}

func countItems(text []byte) int { return bytes.Count(text, comma) + min(len(text), 1) }

// parse parses comma-separated numbers. A long text is split at commas into chunks that are parsed concurrently.
func (d domain) parse(text []byte) ([]float64, error) {
	values := make([]float64, countItems(text))
	chunkCount := chooseChunkCount(text, len(values))
	if chunkCount == 1 {
		return nilOnError(values, d.fill(values, text, 0))
	}
	starts, firstIndices := make([]int, chunkCount+1), make([]int, chunkCount+1)
	for chunk := range chunkCount {
		_, end := parallel.ChunkRange(len(text), chunkCount, chunk)
		starts[chunk+1], firstIndices[chunk+1] = len(text), len(values)
		if commaOffset := bytes.IndexByte(text[end:], ','); commaOffset >= 0 {
			starts[chunk+1] = end + commaOffset + 1
			firstIndices[chunk+1] = firstIndices[chunk] + bytes.Count(text[starts[chunk]:starts[chunk+1]], comma)
		}
	}
	return nilOnError(values, parallel.For(context.Background(), chunkCount, func(chunk int) error {
		return d.fill(values[firstIndices[chunk]:firstIndices[chunk+1]], text[starts[chunk]:], firstIndices[chunk])
	}))
}

// fill parses the first len(values) items of text. firstIndex is the index of the first in the whole list. An item that
// contains a comma is not a number, so the first error has the correct index.
func (d domain) fill(values []float64, text []byte, firstIndex int) (err error) {
	for i := range values {
		for len(text) > 0 && (text[0] == ' ' || text[0] == '\n') {
			text = text[1:]
		}
		if n := floattext.Scan(text, '.'); n.Length > 0 && n.Length < len(text) && text[n.Length] == ',' && !math.IsInf(n.Value, 0) {
			values[i], text = n.Value, text[n.Length+1:]
			continue
		}
		var item []byte
		item, text, _ = bytes.Cut(text, comma)
		if values[i], err = d.parseItem(bytes.TrimSpace(item)); err != nil {
			return apierror.InItem(firstIndex+i, err)
		}
	}
	return nil
}

// parseItem is the slow path of fill. It also accepts ".5" and "+1", which a query may contain.
func (d domain) parseItem(text []byte) (float64, error) {
	if d.allowsNegativeInfinity && string(bytes.Trim(text, `"`)) == "-Infinity" {
		return math.Inf(-1), nil
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if bytes.HasPrefix(text, []byte("[")) {
		return 0, apierror.InvalidValue("expected a number, found a list")
	}
	if err != nil || !numeric.IsFinite(value) {
		return 0, apierror.InvalidValue("%.40s is not a finite number", text)
	}
	return value, nil
}
