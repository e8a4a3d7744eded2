package table

import (
	"bytes"
	"encoding/json/jsontext"

	"latentd/internal/floattext"
	"latentd/internal/kernel"
)

// fastRowParser is the fast path for JSON rows, several times as fast as jsontext.Decoder. It parses rows that have the
// structure of the previous rows and contain only numbers, literals and ASCII strings without escapes. It accepts only
// valid JSON and reports no errors: all other input is left to the decoder.
type fastRowParser struct {
	format inputFormat
	keys   [][]byte // quoted keys, for records
	// terminator follows each row: a comma, or LF, which then does not count as white space.
	terminator byte
}

// updateSchema copies the format and the keys of t, and sets the row terminator.
func (p *fastRowParser) updateSchema(t *Table, terminator byte) {
	p.format, p.terminator = t.format, terminator
	for i := len(p.keys); t.isNamed && i < len(t.columns); i++ {
		key, _ := jsontext.AppendQuote(nil, t.columns[i].key) // the decoder has validated the key
		p.keys = append(p.keys, key)
	}
}

// readRowsFast parses rows directly from input, each with its terminator, and returns the number of bytes consumed. In
// a JSON document the decoder must have buffered only the comma after the previous row, so that it can resume after
// these rows.
func (r *jsonReader) readRowsFast(input *inputBuffer, terminator byte, findBoundary func([]byte) int) (length int) {
	r.fastParser.updateSchema(&r.table.Table, terminator)
	// Lookahead is wasted if the fast path rejects a row, so its size starts small.
	for lookaheadBytes := min(1<<10, input.sizes.batch); ; lookaheadBytes = min(4*lookaheadBytes, input.sizes.batch) {
		lookahead := input.peek(lookaheadBytes)
		text := lookahead[:findBoundary(lookahead)]
		if len(text) == 0 && (len(lookahead) < lookaheadBytes || lookaheadBytes == input.sizes.batch) {
			return length
		}
		chunks := r.splitter.splitText(text, r.table, findBoundary)
		if terminator == '\n' {
			r.line = assignLineNumbers(chunks, r.line)
		}
		input.runWithReadAhead(len(chunks), func(i int) { r.fastParser.parseChunk(chunks[i]) })
		for i, c := range chunks {
			input.discard(c.parsedBytes)
			length += c.parsedBytes
			if c.parsedBytes < len(c.text) {
				r.table.appendChunks(chunks[:i+1], input)
				return length
			}
		}
		r.table.appendChunks(chunks, input)
	}
}

// findLastRowEnd returns the offset after the last comma that appears to follow a row, or 0. If the match is inside a
// string, the chunk that ends there is not parsed to its end, and readRowsFast discards the later chunks.
func (r *jsonReader) findLastRowEnd(text []byte) int {
	switch r.table.format {
	case formatRows:
		return findLastEnd(text, "],")
	case formatRecords:
		return findLastEnd(text, "},")
	}
	return findLastEnd(text, ",")
}

// findLastEnd returns the offset after the last occurrence of suffix in text, or 0.
func findLastEnd(text []byte, suffix string) int {
	if i := bytes.LastIndex(text, []byte(suffix)); i >= 0 {
		return i + len(suffix)
	}
	return 0
}

// parseChunk parses the rows of c up to the first that needs the decoder. Cells are validated per batch, so an invalid
// cell resets c, and the decoder then reports the error.
func (p *fastRowParser) parseChunk(c *chunk) {
	opening, closing := byte('['), byte(']')
	if p.format == formatRecords {
		opening, closing = '{', '}'
	}
	batch := newCellBatch(c, [3]byte{',', closing, p.terminator})
	defer batch.release()
	batch.decimalSeparator, batch.keepTrailingZeros, batch.addFallback = '.', false, (*column).addJSON
	text, delimiterOffsets, isValid := c.text, batch.delimiterOffsets, true
rows:
	for offset, delimiterIndex, line := 0, 0, c.firstLine; isValid; isValid, line = batch.commitRow(), line+1 {
		for p.terminator == '\n' && p.skipByte(text, offset, '\n') <= len(text) { // a blank line
			offset, line = p.skipByte(text, offset, '\n'), line+1
			c.parsedBytes = offset
		}
		row, separator := batch.nextRow(), opening
		for j := range row {
			if p.format != formatValues {
				offset, separator = p.skipByte(text, offset, separator), ','
			}
			if p.format == formatRecords {
				offset = p.skipKey(text, offset, p.keys[j])
			}
			offset = p.skipSpace(text, offset)
			if offset >= len(text) {
				break rows
			}
			start := offset
			if text[offset] == '"' {
				offset = skipUnescapedString(text, offset)
			} else {
				for int(delimiterOffsets[delimiterIndex]) < offset {
					delimiterIndex++
				}
				offset = int(delimiterOffsets[delimiterIndex])
			}
			row[j] = kernel.ByteRange{Start: uint32(start), End: uint32(offset)}
		}
		if p.format != formatValues {
			offset = p.skipByte(text, offset, closing)
		}
		offset = p.skipByte(text, offset, p.terminator)
		if offset > len(text) {
			break
		}
		c.parsedBytes = offset
		if p.terminator == '\n' {
			c.lines.addRow(c.rowCount, line)
		}
	}
	if !isValid || !batch.flush() {
		c.reset()
	}
}

// The skip functions return the offset after the expected input, or len(text)+1 if it is absent. That offset propagates
// through later calls.

func (p *fastRowParser) skipSpace(text []byte, offset int) int {
	for offset < len(text) && isSpace(text[offset]) && text[offset] != p.terminator {
		offset++
	}
	return offset
}

func (p *fastRowParser) skipByte(text []byte, offset int, expected byte) int {
	offset = p.skipSpace(text, offset)
	if offset < len(text) && text[offset] == expected {
		return offset + 1
	}
	return len(text) + 1
}

func (p *fastRowParser) skipKey(text []byte, offset int, key []byte) int {
	offset = p.skipSpace(text, offset)
	if offset < len(text) && bytes.HasPrefix(text[offset:], key) {
		return p.skipByte(text, offset+len(key), ':')
	}
	return len(text) + 1
}

func skipUnescapedString(text []byte, offset int) int {
	for offset++; offset < len(text) && text[offset] >= ' ' && text[offset] <= '~' && text[offset] != '\\'; offset++ {
		if text[offset] == '"' {
			return offset + 1
		}
	}
	return len(text) + 1
}

// addJSON appends a JSON number, a literal or a string without escapes. It reports whether cell is one of those.
func (c *column) addJSON(cell []byte) bool {
	for len(cell) > 0 && isSpace(cell[len(cell)-1]) {
		cell = cell[:len(cell)-1]
	}
	switch number := floattext.Scan(cell, '.'); {
	case len(cell) == 0:
		return false
	case number.Length == len(cell):
		number.Decimals = 0 // in JSON, 1.0 and 1 are one value
		c.addNumber(number, cell)
	case cell[0] == '"':
		c.addCell(cell[1:len(cell)-1], '.')
	case string(cell) == "null":
		c.addEmpty()
	case string(cell) == "true" || string(cell) == "false":
		c.addToken(cell)
	default:
		return false
	}
	return true
}

func isSpace(b byte) bool { return b <= ' ' && (b == ' ' || b == '\n' || b == '\r' || b == '\t') }
