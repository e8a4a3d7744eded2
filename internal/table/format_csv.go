package table

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"latentd/internal/fields"
)

// csvOptions holds the dialect options set by the client. A zero field is detected from the file.
type csvOptions struct {
	delimiter, decimalSeparator byte
	hasHeader, noHeader         bool
	isTSV                       bool // the media type is text/tab-separated-values
}

// readCSVOptions reads "delimiter", "decimal" and "header" from set. headerParameter is the media type's "header"
// parameter (RFC 4180), which the field overrides.
func readCSVOptions(set *fields.Set, headerParameter string) csvOptions {
	options := csvOptions{
		delimiter:        readCharacter(set, "delimiter", "comma", "semicolon", "tab", "pipe", "space"),
		decimalSeparator: readCharacter(set, "decimal", "point", "comma"),
	}
	options.hasHeader = set.Bool("header", strings.EqualFold(headerParameter, "present"))
	options.noHeader = !options.hasHeader && (set.Has("header") || strings.EqualFold(headerParameter, "absent"))
	return options
}

var charactersByName = map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "pipe": '|', "space": ' ', "point": '.'}

// readCharacter reads a field that holds a character or one of names, which need no escaping in a URL. It returns 0 if
// the field is absent.
func readCharacter(set *fields.Set, field string, names ...string) byte {
	value := strings.ReplaceAll(set.String(field, ""), `\t`, "\t")
	for _, name := range names {
		if value == name || value == string(charactersByName[name]) {
			return charactersByName[name]
		}
	}
	if set.Has(field) {
		set.Fail(field, "%q must be one of %q, by name or as the character, not %.40q", field, names, value)
	}
	return 0
}

// readCSV detects the layout from the first window of input, and then parses all rows.
func (o csvOptions) readCSV(input *inputBuffer) (*Table, error) {
	prefix, err := input.peekTextUpTo(input.sizes.window, 1, findLastRecordEnd)
	if err != nil {
		return nil, err
	}
	layout, err := o.detectLayout(prefix)
	if layout == nil {
		return nil, err
	}
	if err := input.reserveColumns(0, layout.columnCount); err != nil {
		return nil, err
	}
	table := &builder{
		format: formatCSV, columns: make([]column, layout.columnCount), isNamed: layout.columnNames != nil,
		numberFormat: layout.numberFormat, notes: layout.notes, isCommaDelimited: layout.delimiter == ',', lacksLineBreaks: layout.lacksLineBreaks,
	}
	for i, name := range layout.columnNames {
		table.columns[i] = newNamedColumn(name)
		if i < len(layout.units) {
			table.columns[i].unit = strings.Clone(strings.Trim(layout.units[i], " []()"))
		}
	}
	for range layout.firstLine - 1 {
		prefix = prefix[len(input.consume(bytes.IndexByte(prefix, '\n')+1)):]
	}
	firstEmptyLine, err := layout.readRows(input, table)
	if err != nil {
		return nil, err
	}
	if table.rowCount == 0 {
		return nil, newLineError(layout.firstLine, "the table has no rows: send at least one")
	}
	if firstEmptyLine > 0 && firstEmptyLine < table.lines.findLine(table.rowCount-1) {
		table.notes = append(table.notes, fmt.Sprintf(
			"empty rows, the first on line %d, were skipped; write NA to keep a row as missing values", firstEmptyLine))
	}
	table.dropSummaryRows()
	if err := table.checkTotalsRow(); err != nil {
		return nil, err
	}
	return &table.Table, nil
}

// readRows appends the rows of input, which starts at l.firstLine, to table. It returns the line number of the first
// empty row, or 0.
func (l *csvLayout) readRows(input *inputBuffer, table *builder) (firstEmptyLine int, err error) {
	var splitter splitter
	line, hasRepeatedHeader := l.firstLine, false
	appendRows := func(text []byte) error {
		chunks := splitter.splitText(text, table, findLastRecordEnd)
		line = assignLineNumbers(chunks, line)
		input.runWithReadAhead(len(chunks), func(i int) { l.parseChunk(chunks[i]) })
		for _, c := range chunks {
			if c.err != nil {
				return c.err
			}
			firstEmptyLine = cmp.Or(firstEmptyLine, c.firstEmptyLine)
			if c.repeatedHeaderLine > 0 && !hasRepeatedHeader {
				hasRepeatedHeader = true
				table.notes = append(table.notes, fmt.Sprintf("repetitions of the header, the first on line %d, were skipped", c.repeatedHeaderLine))
			}
		}
		table.appendChunks(chunks, input)
		return nil
	}
	var blankLines []byte // deferred until a row follows, because spreadsheets pad the end of a file with them
	for {
		text, err := input.peekText(line+countLines(blankLines), findLastRecordEnd)
		if len(text) == 0 {
			return firstEmptyLine, err
		}
		input.discard(len(text))
		end := l.findBlankSuffix(text)
		if end > 0 {
			for len(blankLines) > 0 {
				length := cmp.Or(findLastLineEnd(blankLines[:min(len(blankLines), input.sizes.window)]), len(blankLines))
				if err := appendRows(blankLines[:length]); err != nil {
					return 0, err
				}
				blankLines = blankLines[length:]
			}
			if err := appendRows(text[:end]); err != nil {
				return 0, err
			}
		}
		blankLines = append(blankLines, text[end:]...)
	}
}

// findBlankSuffix returns the offset of the trailing lines of text that contain only delimiters and white space.
func (l *csvLayout) findBlankSuffix(text []byte) int {
	end := len(text)
	for end > 0 && (text[end-1] == l.delimiter || strings.IndexByte(" \t\r\n\x00\x1a", text[end-1]) >= 0) {
		end--
	}
	if end == 0 {
		return 0
	}
	if lineEnd := bytes.IndexByte(text[end:], '\n'); lineEnd >= 0 {
		return end + lineEnd + 1
	}
	return len(text)
}

// findLastRecordEnd returns the end offset of the last line that does not end inside quotes, or 0.
func findLastRecordEnd(text []byte) int {
	quote := []byte{'"'}
	end := findLastLineEnd(text)
	for quoteCount := bytes.Count(text[:end], quote); quoteCount%2 == 1; {
		start := findLastLineEnd(text[:end-1])
		quoteCount -= bytes.Count(text[start:end], quote)
		end = start
	}
	return end
}
