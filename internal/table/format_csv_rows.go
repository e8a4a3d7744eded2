package table

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/floattext"
	"latentd/internal/kernel"
)

// parseChunk parses the rows of c. The fast path handles nearly all large files. encoding/csv handles all other input,
// and reports all errors.
func (l *csvLayout) parseChunk(c *chunk) {
	if l.delimiter == ' ' || l.delimiter == l.numberFormat.decimalSeparator || !l.parseFast(c) || l.mayRepeatHeader(c) {
		c.reset()
		c.err = l.parseSlow(c)
	}
}

// parseFast parses c by splitting at delimiters. It reports whether every line was empty or a well-formed row without
// escaped quotes or multi-line cells; if not, the rows of c are incomplete.
func (l *csvLayout) parseFast(current *chunk) bool {
	batch := newCellBatch(current, [3]byte{l.delimiter, '\n', '"'})
	defer batch.release()
	batch.decimalSeparator, batch.keepTrailingZeros = l.numberFormat.decimalSeparator, true
	batch.addFallback = func(c *column, cell []byte) bool {
		c.addCell(trimCell(cell), l.numberFormat.decimalSeparator)
		return true
	}
	text, delimiterOffsets, expectedLine := current.text, batch.delimiterOffsets, 0
	for line, start, delimiterIndex := current.firstLine, uint32(0), 0; int(start) < len(text); line++ {
		row, cellCount, isEmpty := batch.nextRow(), 0, true
		for terminator := l.delimiter; terminator == l.delimiter; delimiterIndex, cellCount = delimiterIndex+1, cellCount+1 {
			for byteAt(text, start) == ' ' {
				start++
			}
			cell := kernel.ByteRange{Start: start, End: delimiterOffsets[delimiterIndex]}
			terminator = byteAt(text, cell.End)
			if terminator == '"' {
				cell, delimiterIndex = l.scanQuotedCell(text, start, delimiterOffsets, delimiterIndex)
				if delimiterIndex < 0 {
					return false
				}
				terminator = byteAt(text, delimiterOffsets[delimiterIndex])
			} else if terminator == '\n' && byteAt(text, cell.End-1) == '\r' {
				cell.End--
			}
			if cellCount < len(row) {
				row[cellCount] = cell
				isEmpty = isEmpty && !floattext.IsDigit(byteAt(text, cell.End-1)) && isBlank(text[cell.Start:cell.End])
			} else if !isBlank(text[cell.Start:cell.End]) {
				return false
			}
			start = delimiterOffsets[delimiterIndex] + 1
		}
		if isEmpty && (cellCount < len(row) || len(row) == 1) {
			current.firstEmptyLine = cmp.Or(current.firstEmptyLine, line)
			continue
		}
		if cellCount < len(row) {
			return false
		}
		if line != expectedLine {
			current.lines.addRow(current.rowCount, line)
		}
		expectedLine = line + 1
		batch.commitRow()
	}
	return batch.flush()
}

// byteAt returns text[offset], or LF if offset is out of range.
func byteAt(text []byte, offset uint32) byte {
	if uint(offset) < uint(len(text)) {
		return text[offset]
	}
	return '\n'
}

// scanQuotedCell scans the cell at offset start whose first quote is at delimiterOffsets[opening]. It returns the range
// inside the quotes, and the index in delimiterOffsets of the cell's end. The index is −1 unless the quotes enclose the
// entire cell, on one line, and the cell is not blank.
func (l *csvLayout) scanQuotedCell(text []byte, start uint32, delimiterOffsets []uint32, opening int) (cell kernel.ByteRange, end int) {
	closing := opening + 1
	for byteAt(text, delimiterOffsets[closing]) == l.delimiter {
		closing++
	}
	cell = kernel.ByteRange{Start: delimiterOffsets[opening] + 1, End: delimiterOffsets[closing]}
	if start < delimiterOffsets[opening] || byteAt(text, cell.End) != '"' || isBlank(text[cell.Start:cell.End]) {
		return cell, -1
	}
	trailing, terminator := text[cell.End+1:delimiterOffsets[closing+1]], byteAt(text, delimiterOffsets[closing+1])
	if terminator == '"' || len(trailing) > 0 && (string(trailing) != "\r" || terminator != '\n') {
		return cell, -1
	}
	return cell, closing + 1
}

func isBlank(cell []byte) bool { return len(trimCell(cell)) == 0 }

// trimCell removes surrounding white space, and the trailing NUL and SUB (DOS end-of-file) bytes that legacy programs
// add.
func trimCell(cell []byte) []byte {
	for len(cell) > 0 && (cell[len(cell)-1] == 0 || cell[len(cell)-1] == 0x1a) {
		cell = cell[:len(cell)-1]
	}
	return bytes.TrimSpace(cell)
}

func isNonBlank(cell string) bool { return !isBlank([]byte(cell)) }

func newCSVReader(text []byte, delimiter byte) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = rune(delimiter), -1
	reader.TrimLeadingSpace = delimiter != '\t' // trimming would also remove the tabs that delimit empty cells
	return reader
}

// findRecordEndLine returns the line number on which record, the last one read by reader, ends.
func findRecordEndLine(reader *csv.Reader, record []string) int {
	line, _ := reader.FieldPos(len(record) - 1)
	return line + strings.Count(record[len(record)-1], "\n")
}

// isQuoted reports whether the record at offset start in text begins with a quote.
func isQuoted(text []byte, start int64) bool {
	return bytes.HasPrefix(bytes.TrimLeft(text[start:], "\r\n "), []byte{'"'})
}

// unwrapTextFormulas returns text without the = of each cell such as ="0042", the formula with which exports keep a
// spreadsheet from converting text to a number. It does not modify text.
func unwrapTextFormulas(text []byte, delimiter byte) []byte {
	if !bytes.Contains(text, []byte(`="`)) {
		return text
	}
	unwrapped, isInQuotes := make([]byte, 0, len(text)), false
	for i, character := range text {
		if character == '"' {
			isInQuotes = !isInQuotes
		}
		isCellStart := !isInQuotes && (i == 0 || text[i-1] == delimiter || text[i-1] == '\n')
		if !isCellStart || !bytes.HasPrefix(text[i:], []byte(`="`)) {
			unwrapped = append(unwrapped, character)
		}
	}
	return unwrapped
}

// parseSlow parses c with encoding/csv.
func (l *csvLayout) parseSlow(c *chunk) error {
	text := unwrapTextFormulas(c.text, l.delimiter)
	reader := newCSVReader(text, l.delimiter)
	reader.ReuseRecord = true
	var cell []byte
	for expectedLine := c.firstLine; ; {
		start := reader.InputOffset()
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			if expectedLine < c.firstLine+countLines(c.text) {
				c.firstEmptyLine = cmp.Or(c.firstEmptyLine, expectedLine)
			}
			return nil
		}
		if parseError, ok := errors.AsType[*csv.ParseError](err); ok {
			return newLineError(c.firstLine-1+parseError.StartLine, "a quote is misplaced or not closed: "+
				`enclose the cell in quotes and double any quotes inside it, as in "5"" pipe"`)
		}
		line, _ := reader.FieldPos(0)
		line += c.firstLine - 1
		// A blank record with a cell for each column is a row of missing values. With one column, it must be "".
		isEmpty := !slices.ContainsFunc(record, isNonBlank) &&
			(len(record) < l.columnCount || l.delimiter == ' ' && l.columnCount > 1 || l.columnCount == 1 && !isQuoted(text, start))
		if isEmpty || line > expectedLine {
			c.firstEmptyLine = cmp.Or(c.firstEmptyLine, expectedLine)
		}
		expectedLine = c.firstLine + findRecordEndLine(reader, record)
		if isEmpty {
			continue
		}
		if l.isRepeatedHeader(record) {
			c.repeatedHeaderLine = cmp.Or(c.repeatedHeaderLine, line)
			continue
		}
		if l.isLastCellOptional && len(record) == l.columnCount-1 {
			record = append(record, "")
		}
		if len(record) < l.columnCount || slices.ContainsFunc(record[l.columnCount:], isNonBlank) {
			return l.newCellCountError(line, len(record))
		}
		for i := range c.columns {
			cell = append(cell[:0], record[i]...)
			c.columns[i].addCell(trimCell(cell), l.numberFormat.decimalSeparator)
		}
		c.lines.addRow(c.rowCount, line)
		c.rowCount++
	}
}

func (l *csvLayout) newCellCountError(line, cellCount int) error {
	hint := "give every line a cell for each column, empty where the value is missing, and remove any other lines"
	if cellCount > l.columnCount {
		hint = "quote any cell that contains the delimiter, or set \"delimiter\" or \"decimal\""
	}
	return newLocatedError(apierror.Invalid, apierror.Location{Line: line, Column: min(cellCount, l.columnCount) + 1},
		"found %s where the table has %s, split at %q: %s", formatCount(cellCount, "cell"), formatCount(l.columnCount, "column"), l.delimiter, hint)
}
