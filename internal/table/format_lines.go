package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"latentd/internal/apierror"
)

// forEachLine calls read with each line of input, including its LF. read may consume further complete lines from
// remaining, and returns their count. findBoundary is as for peekText; if it splits a line, read gets that line in
// several calls.
func forEachLine(input *inputBuffer, findBoundary func([]byte) int, read func(text []byte, line int, remaining *inputBuffer) (int, error)) error {
	for line := 1; ; {
		text, err := input.peekText(line, findBoundary)
		if len(text) == 0 {
			return err
		}
		remaining := &inputBuffer{buffer: text, declaredSize: input.declaredSize, consumedBytes: input.consumedBytes, err: io.EOF, sizes: input.sizes}
		for input.discard(len(text)); remaining.start < len(text); {
			lineText := remaining.consume(cmp.Or(bytes.IndexByte(text[remaining.start:], '\n')+1, len(text)))
			extraLineCount, err := read(lineText, line, remaining)
			if err != nil {
				return err
			}
			line += extraLineCount + countLines(lineText[len(lineText)-1:])
		}
	}
}

// readJSONLines reads NDJSON: one value, list or record from each non-blank line.
func readJSONLines(input *inputBuffer) (*Table, error) {
	t := new(builder)
	r := &jsonReader{table: t, input: inputBuffer{ctx: input.ctx}}
	retryLine := 0 // first line at which to try the fast path again
	err := forEachLine(input, findLastLineEnd, func(text []byte, line int, remaining *inputBuffer) (int, error) {
		if len(bytes.TrimLeft(text, " \t\r\n")) == 0 {
			return 0, nil
		}
		r.input.declaredSize, r.input.consumedBytes = remaining.declaredSize, remaining.consumedBytes
		t.lines.addRow(t.rowCount, line)
		if apiError, ok := errors.AsType[*apierror.Error](r.readLine(text)); ok {
			return 0, newLocatedError(apiError.Code, apierror.Location{Line: line}, "%s", apiError.Detail)
		}
		// If the fast path reads less than minFastPathBytes, its setup cost dominates, so it is skipped for
		// backoffLines.
		const minFastPathBytes, backoffLines = 512, 64
		if line < retryLine {
			return 0, nil
		}
		unread := remaining.buffer[remaining.start:]
		r.line = line + 1
		parsed := unread[:r.readRowsFast(remaining, '\n', findLastLineEnd)]
		extraLineCount := countLines(parsed)
		if len(parsed) < minFastPathBytes {
			retryLine = line + extraLineCount + backoffLines
		}
		return extraLineCount, nil
	})
	if err != nil || t.rowCount == 0 {
		return nil, err
	}
	t.format = formatNDJSON
	return &t.Table, nil
}

// readLine parses text as one row. Any error is an *apierror.Error.
func (r *jsonReader) readLine(text []byte) error {
	r.decoder.Reset(bytes.NewBuffer(text), decoderOptions...)
	err := r.readRow()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return apierror.Errorf(apierror.Malformed,
			"the line is not valid JSON by itself: put a complete row on each line, or send one document as application/json")
	}
	if err != nil {
		return r.toClientError(err)
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return apierror.Errorf(apierror.Malformed, "unexpected input after the JSON value: put each row on a separate line, with no comma after it")
	}
	return nil
}

// readTextLines reads one sequence of whitespace-separated values from each non-blank line.
func readTextLines(input *inputBuffer) (*Table, error) {
	t := &builder{format: formatTextLines, columns: make([]column, 1), numberFormat: numberFormat{decimalSeparator: '.'}}
	findLastValueEnd := func(text []byte) int { return bytes.LastIndexAny(text, " \t\n") + 1 }
	lastLine := 0
	err := forEachLine(input, findLastValueEnd, func(text []byte, line int, remaining *inputBuffer) (int, error) {
		c := &t.columns[0]
		t.reserveRows(1+bytes.Count(text, []byte{' '}), remaining) // usually an upper bound on the value count
		for value := range bytes.FieldsSeq(text) {
			c.addCell(value, '.')
		}
		if len(c.cells) == t.rowCount {
			return 0, nil
		}
		if line != lastLine {
			t.lines.addRow(len(t.sequenceEnds), line)
			t.sequenceEnds, lastLine = append(t.sequenceEnds, 0), line
		}
		t.rowCount = len(c.cells)
		t.sequenceEnds[len(t.sequenceEnds)-1] = t.rowCount
		return 0, nil
	})
	if err != nil || t.rowCount == 0 {
		return nil, err
	}
	t.noteEqualLineLengths()
	return &t.Table, nil
}

// noteEqualLineLengths adds a note if there are at least 3 sequences, all of one length, which suggests a table.
func (t *Table) noteEqualLineLengths() {
	for i, end := range t.sequenceEnds {
		if len(t.sequenceEnds) < 3 || end != (i+1)*t.sequenceEnds[0] {
			return
		}
	}
	t.notes = append(t.notes, fmt.Sprintf("each line was read as a sequence of %s; if the lines are the rows of a "+
		"table, send them as text/csv with delimiter=space", formatCount(t.sequenceEnds[0], "value")))
}
