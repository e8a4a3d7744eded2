package table

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"latentd/internal/dataset"
	"latentd/internal/floattext"
)

// A cell that is not stored as a number is a token. Tokens are NaN-boxed: the cell is a quiet NaN whose low 48 bits are
// the token's offset in column.text. A numeric column thus has no overhead, and is passed to a model without a copy.
const (
	tokenTag   = 0x7ffc << 48
	offsetMask = 1<<48 - 1
)

// column holds the cells of one column, with enough information to reconstruct their raw text.
type column struct {
	key  string // raw column name
	name string // dataset.CleanName(key)
	unit string // the column's entry in a row of units, or empty
	// declaredType is the type that the client set in "types", or empty.
	declaredType dataset.ColumnType

	cells []float64 // a number, a NaN-boxed token, or any other NaN for an empty cell
	text  []byte    // concatenated tokens, each prefixed by its length as a uvarint
	// decimals holds the number of fraction digits of each number with a trailing zero, such as 1.50, and 0 for other
	// cells. It ends at its last non-zero entry.
	decimals []uint8
	// preserveText stores a number as a token if its raw text cannot be reconstructed from its value.
	preserveText bool
}

func newNamedColumn(key string) column {
	name := dataset.CleanName(key)
	return column{key: key, name: name, preserveText: lookupRole(name) >= rowNameRole}
}

func (c *column) addEmpty() { c.cells = append(c.cells, math.NaN()) }

func (c *column) addToken(token []byte) {
	c.cells = append(c.cells, math.Float64frombits(tokenTag|uint64(len(c.text))))
	c.text = append(binary.AppendUvarint(c.text, uint64(len(token))), token...)
}

// addNumber appends number, which was scanned from raw.
func (c *column) addNumber(number floattext.Number, raw []byte) {
	if number.Fidelity == floattext.LikeIdentifier || number.Fidelity == floattext.Lost && c.preserveText {
		c.addToken(raw)
		return
	}
	if number.Decimals > 0 {
		c.padDecimals()
		c.decimals = append(c.decimals, number.Decimals)
	}
	c.cells = append(c.cells, number.Value)
}

// addDecimals records the fraction digit counts of the cells that are appended next.
func (c *column) addDecimals(digitCounts []uint64) {
	c.padDecimals()
	decimals := slices.Grow(c.decimals, len(digitCounts))[:len(c.cells)+len(digitCounts)]
	for i, digitCount := range digitCounts {
		decimals[len(c.cells)+i] = uint8(digitCount)
	}
	c.decimals = bytes.TrimRight(decimals, "\x00")
}

// padDecimals extends decimals with zeros to the length of cells.
func (c *column) padDecimals() {
	if cap(c.decimals) <= len(c.cells) {
		c.decimals = ensureCapacity(c.decimals, cap(c.cells))
	}
	oldLength := len(c.decimals)
	c.decimals = c.decimals[:len(c.cells)]
	clear(c.decimals[oldLength:])
}

// addCell parses raw and appends it as an empty cell, a number or a token.
func (c *column) addCell(raw []byte, decimalSeparator byte) {
	switch number := floattext.Scan(raw, decimalSeparator); {
	case len(raw) == 0:
		c.addEmpty()
	case number.Length == len(raw):
		c.addNumber(number, raw)
	default:
		c.addToken(raw)
	}
}

// appendColumn appends the cells of other, and rebases their token offsets.
func (c *column) appendColumn(other *column) {
	if len(other.decimals) > 0 {
		c.padDecimals()
		c.decimals = append(c.decimals, other.decimals...)
	}
	firstRow := len(c.cells)
	c.cells = append(c.cells, other.cells...)
	if len(other.text) == 0 {
		return
	}
	for i, cell := range other.cells {
		bits := math.Float64bits(cell)
		if bits&^offsetMask == tokenTag {
			c.cells[firstRow+i] = math.Float64frombits(bits + uint64(len(c.text)))
		}
	}
	c.text = append(c.text, other.text...)
}

// token returns the token in row, or nil if the cell is a number or empty. The result aliases c.text.
func (c *column) token(row int) []byte {
	bits := math.Float64bits(c.cells[row])
	if bits&^offsetMask != tokenTag || len(c.text) == 0 { // an npy array has no tokens, and may hold any NaN payload
		return nil
	}
	encoded := c.text[bits&offsetMask:]
	length, prefixLength := binary.Uvarint(encoded)
	return encoded[prefixLength:][:length]
}

func (c *column) isEmpty(row int) bool { return math.IsNaN(c.cells[row]) && c.token(row) == nil }

// appendRawText appends the raw text of the cell in row to buffer.
func (c *column) appendRawText(buffer []byte, row int, decimalSeparator byte) []byte {
	value, decimals := c.cells[row], -1
	if row < len(c.decimals) && c.decimals[row] > 0 {
		decimals = int(c.decimals[row])
	}
	switch {
	case math.IsNaN(value):
		return append(buffer, c.token(row)...)
	case decimals < 0 && value == math.Trunc(value) && math.Abs(value) < floattext.ExactIntegers:
		return strconv.AppendInt(buffer, int64(value), 10)
	}
	start := len(buffer)
	buffer = strconv.AppendFloat(buffer, value, 'f', decimals, 64)
	if pointIndex := bytes.IndexByte(buffer[start:], '.'); pointIndex >= 0 && decimalSeparator == ',' {
		buffer[start+pointIndex] = decimalSeparator
	}
	return buffer
}

// formatCells sets output[i] to the raw text of row firstRow+i. Tokens alias c.text, and numbers share a few
// allocations.
func (c *column) formatCells(output []string, firstRow int, decimalSeparator byte) {
	var numberText strings.Builder
	var raw []byte
	for i := range output {
		if token := c.token(firstRow + i); len(token) > 0 {
			output[i] = unsafe.String(&token[0], len(token)) // safe because a Table is immutable
			continue
		}
		raw = c.appendRawText(raw[:0], firstRow+i, decimalSeparator)
		if numberText.Cap()-numberText.Len() < len(raw) {
			numberText.Reset()
			numberText.Grow(min(len(raw)*(len(output)-i), 1<<20))
		}
		numberText.Write(raw)
		output[i] = numberText.String()[numberText.Len()-len(raw):]
	}
}

// ensureCapacity returns list with at least the given capacity. Unlike slices.Grow, it does not write to the unused
// capacity, so those pages do not become resident.
func ensureCapacity[Item float64 | byte](list []Item, capacity int) []Item {
	if cap(list) >= capacity {
		return list
	}
	return append(make([]Item, 0, capacity), list...)
}
