package table

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"latentd/internal/dataset"
)

// maxPreambleLines is the maximum number of title and metadata lines above a header.
const maxPreambleLines = 50

// csvLayout describes a delimited file: its dialect, its header and the start of its rows.
type csvLayout struct {
	delimiter          byte
	numberFormat       numberFormat
	columnNames        []string // nil if there is no header
	units              []string // the cells of a row of units, or nil
	columnCount        int
	isLastCellOptional bool // a row may omit its last cell, which is a comment or metadata
	firstLine          int  // line number of the first data row
	notes              []string
	// headerRecords holds the lines above the rows, which a file may repeat above each block of rows. It is nil unless a
	// repetition would put text in numericColumn.
	headerRecords []sampleRecord
	numericColumn int
	// lacksLineBreaks is set for one line of several cells with no line break, unless the request says whether it is a header.
	lacksLineBreaks bool
}

// separatorLinePattern matches Excel's "sep=" line, which declares the delimiter.
var separatorLinePattern = regexp.MustCompile(`^"?sep=([,;\t|])"?\r?\n`)

// detectLayout infers the layout of a file from its prefix. It returns nil if the file is blank.
func (o csvOptions) detectLayout(prefix []byte) (*csvLayout, error) {
	if bytes.IndexByte(prefix[:min(len(prefix), 2)], 0) >= 0 { // UTF-16 that has no byte-order mark
		return nil, newEncodingError(1)
	}
	declared := separatorLinePattern.FindSubmatch(prefix)
	if declared != nil && o.delimiter == 0 {
		o.delimiter = declared[1][0]
	}
	delimiter, sample, err := o.detectDelimiter(prefix)
	if declared != nil && len(sample) > 0 {
		sample = sample[1:]
	}
	if len(sample) == 0 {
		return nil, err
	}
	sample = selectFirstBlock(sample)
	l := &csvLayout{delimiter: delimiter}
	startIndex := 0
	if !o.noHeader {
		startIndex = countPreambleRecords(sample)
	}
	if startIndex == 0 {
		startIndex = o.findTableStart(sample)
	}
	if startIndex > 0 {
		l.addNote("skipped %s above the table as a title, starting at %.40q", formatCount(startIndex, "line"), sample[0].cells[0])
	}
	first, rows := &sample[startIndex], sample[startIndex:]
	isUndeclared := !o.hasHeader && !o.noHeader
	l.lacksLineBreaks = isUndeclared && countLines(prefix) == 0 && len(first.kinds) > 2
	switch {
	case l.lacksLineBreaks && first.kinds[0] == textCell && first.kinds[1] == textCell:
		return nil, newLineError(first.line, "the body is one line that starts with column names and has no rows below it: "+
			lineBreakHint+", or set header=false if it is data")
	case isUndeclared && mayBeNumericHeader(first, rows[1:]):
		return nil, newLineError(first.line, "this line of numbers is unlike the rows below it: "+
			"set header=true if it names the columns, or header=false if it is data")
	case o.hasHeader || isUndeclared && l.detectHeader(first, rows[1:]):
		if len(rows) == 1 {
			return nil, newLineError(first.line, "this header has no rows below it: send at least one ("+lineBreakHint+"), "+
				"or set header=false if it is data")
		}
		first, rows = l.mergeHeaderLines(rows)
		l.setHeaderRecords(sample[:len(sample)-len(rows)], rows)
		if err := l.setColumnNames(first, rows, o.decimalSeparator); err != nil {
			return nil, err
		}
	case delimiter == ' ':
		l.columnCount = first.trimmedLength()
	default:
		l.columnCount = len(first.cells)
	}
	l.firstLine, l.numberFormat = rows[0].line, o.detectNumberFormat(rows, delimiter)
	if l.columnNames != nil && rows[0].followsEmptyRow {
		l.includeLeadingEmptyRows(prefix)
	}
	return l, nil
}

// includeLeadingEmptyRows moves l.firstLine up to the first line of only delimiters below the header. The sample omits
// such lines, but they are rows of missing values.
func (l *csvLayout) includeLeadingEmptyRows(prefix []byte) {
	lineNumber, firstEmptyLine := 0, 0
	for line := range bytes.Lines(prefix) {
		lineNumber++
		switch {
		case lineNumber == l.firstLine:
			l.firstLine = cmp.Or(firstEmptyLine, l.firstLine)
			return
		case l.findBlankSuffix(line) > 0:
			firstEmptyLine = 0
		case firstEmptyLine == 0 && bytes.IndexByte(line, l.delimiter) >= 0:
			firstEmptyLine = lineNumber
		}
	}
}

const lineBreakHint = "curl -d removes line breaks, so send a file with --data-binary"

// commentColumnPattern matches the name of a last column whose cell loggers omit when it is empty.
var commentColumnPattern = regexp.MustCompile(`(?i)^\s*(comment|note|remark|annotation)s?\s*$`)

func (l *csvLayout) addNote(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

// computeMode returns the most frequent value of measure over records. Ties go to the larger value.
func computeMode(records []sampleRecord, measure func(*sampleRecord) int) (mode int) {
	counts := make(map[int]int)
	for i := range records {
		value := measure(&records[i])
		counts[value]++
		if counts[value] > counts[mode] || counts[value] == counts[mode] && value > mode {
			mode = value
		}
	}
	return mode
}

// countValues counts the numbers, times and missing-value tokens of r.
func (r *sampleRecord) countValues() int { return r.countNonEmpty() - r.countCells(textCell) }

func (r *sampleRecord) hasValues() bool { return r.countValues() > 0 }

// isTitle reports whether the only non-empty cell of r is text in the first column.
func (r *sampleRecord) isTitle() bool { return r.trimmedLength() == 1 && r.kinds[0] == textCell }

// countHeaderCells counts the non-empty cells, plus an empty first cell, which may be above row names.
func (r *sampleRecord) countHeaderCells() int {
	if r.kinds[0] == emptyCell {
		return r.countNonEmpty() + 1
	}
	return r.countNonEmpty()
}

// findTableStart returns the index in sample of the first record after the preamble, which is a header or a data row.
func (o csvOptions) findTableStart(sample []sampleRecord) int {
	typicalCellCount := computeMode(selectDataRecords(sample), (*sampleRecord).countNonEmpty)
	firstRow := slices.IndexFunc(sample, func(r sampleRecord) bool {
		isMetadata := r.kinds[0] == textCell && r.trimmedLength() <= 2 && r.countNonEmpty() < typicalCellCount // such as "Exported, 1 March 2026"
		return r.hasValues() && !isMetadata
	})
	if o.noHeader || firstRow < 0 || firstRow > maxPreambleLines { // cell types do not identify the first row
		startIndex := 0
		for startIndex+1 < len(sample) && sample[startIndex].isTitle() &&
			(len(sample[startIndex].cells) < len(sample[startIndex+1].cells) && startIndex < maxPreambleLines ||
				!o.noHeader && (typicalCellCount > 1 || startIndex == 0 && sample[1].followsEmptyRow)) {
			startIndex++
		}
		return startIndex
	}
	bestIndex := 0
	for i, r := range sample[:firstRow] {
		extraCellCount := r.countHeaderCells() - sample[bestIndex].countHeaderCells()
		if !r.hasValues() && (extraCellCount > 0 || extraCellCount == 0 && r.followsEmptyRow) {
			bestIndex = i
		}
	}
	if firstRow > 0 && sample[bestIndex].isTitle() && (typicalCellCount > 2 || typicalCellCount == 2 && sample[bestIndex+1].followsEmptyRow) {
		for bestIndex < firstRow && !sample[bestIndex].hasValues() { // only titles, with no text header
			bestIndex++
		}
	}
	return bestIndex
}

// detectHeader reports whether first, the record above rows, is a header. It adds a note if the evidence is ambiguous.
func (l *csvLayout) detectHeader(first *sampleRecord, rows []sampleRecord) bool {
	if !first.hasValues() {
		if len(rows) == 0 || slices.ContainsFunc(rows, func(r sampleRecord) bool { return r.hasValues() }) {
			return true
		}
		if slices.ContainsFunc(rows, func(r sampleRecord) bool { return r.cells[0] == first.cells[0] }) {
			l.addNote("line %d was read as data, because its value occurs again; set header=true if it names the columns", first.line)
			return false
		}
		l.addNote("line %d was read as a header; set header=false if it is data", first.line)
		return true
	}
	if len(rows) == 0 {
		return false
	}
	if first.kinds[0] == emptyCell && len(first.cells) > 1 && isIndexSequence(first.cells[1:]) && startsWithRowIndex(rows) {
		return true // pandas writes this header for an index and unnamed columns
	}
	for i, kind := range first.kinds[:min(len(first.kinds), len(rows[0].kinds))] {
		if kind == textCell && (rows[0].kinds[i] == timeCell ||
			lookupRole(dataset.CleanName(first.cells[i])) != valueRole && rows[0].cells[i] != first.cells[i]) {
			return true
		}
	}
	if first.countCells(textCell) > 0 || isIndexSequence(first.cells) && strings.Contains(rows[0].cells[0], ".") {
		l.addNote("line %d was read as data, because it contains numbers; set header=true if it names the columns", first.line)
	}
	return false
}

// startsWithRowIndex reports whether the first column of rows is an index: a time, 0, an integer that the next row
// increments, or an integer beside a fraction.
func startsWithRowIndex(rows []sampleRecord) bool {
	index, err := strconv.Atoi(rows[0].cells[0])
	if err != nil {
		return rows[0].kinds[0] == timeCell
	}
	return index == 0 || len(rows) > 1 && rows[1].cells[0] == strconv.Itoa(index+1) ||
		slices.ContainsFunc(rows[0].cells, func(cell string) bool { return strings.Contains(cell, ".") })
}

// isIndexSequence reports whether cells are "0", "1", "2", and so on.
func isIndexSequence(cells []string) bool {
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

// setColumnNames sets the column names and count from header, omitting trailing empty columns. decimalSeparator is the
// client's option, or 0.
func (l *csvLayout) setColumnNames(header *sampleRecord, rows []sampleRecord, decimalSeparator byte) error {
	maxRowLength := 0
	for i := range rows {
		maxRowLength = max(maxRowLength, rows[i].trimmedLength())
	}
	l.columnNames = header.cells[:min(len(header.cells), max(header.trimmedLength(), maxRowLength))]
	hasExtraCell := !slices.ContainsFunc(rows, func(r sampleRecord) bool { return len(r.cells) != len(header.cells)+1 })
	if hasExtraCell && maxRowLength > len(header.cells) {
		if !l.hasRowNames(rows, decimalSeparator) {
			return newLineError(rows[0].line, "each row has one cell more than the header: if the numbers have decimal "+
				"commas, set decimal=comma and separate columns by semicolons; if the rows begin with names, set decimal=point; "+
				"otherwise give every column a name")
		}
		l.columnNames = append([]string{""}, header.cells...)
	}
	l.columnCount = len(l.columnNames)
	isFullRow := func(r sampleRecord) bool { return len(r.cells) != l.columnCount-1 }
	isOnlyInFirstRow := len(rows) >= minSampleRecords && len(rows[0].cells) == l.columnCount && !slices.ContainsFunc(rows[1:], isFullRow)
	l.isLastCellOptional = l.columnCount > 1 &&
		(isOnlyInFirstRow || commentColumnPattern.MatchString(l.columnNames[l.columnCount-1]) && !isFullRow(rows[0]))
	return nil
}

// hasRowNames reports whether the first cells of rows are row names, for which R writes no header cell. The
// alternatives are an omitted column name, and numbers split at their decimal commas.
func (l *csvLayout) hasRowNames(rows []sampleRecord, decimalSeparator byte) bool {
	seen := make(map[string]bool)
	mayBeSplit := l.delimiter == ',' && decimalSeparator != '.'
	for _, r := range rows {
		name := strings.TrimSpace(r.cells[0])
		isUnquotedNumber := r.kinds[0] == numberCell && !r.isQuoted
		if seen[name] || isUnquotedNumber && strings.ContainsAny(name, ".,") {
			return false
		}
		seen[name] = true
		if r.isQuoted || slices.ContainsFunc(r.cells[1:], func(cell string) bool {
			isValidWithPoint, isValidWithComma := tryDecimalSeparators([]byte(cell))
			return isValidWithPoint && !isValidWithComma
		}) {
			mayBeSplit = false
		}
	}
	return !mayBeSplit
}
