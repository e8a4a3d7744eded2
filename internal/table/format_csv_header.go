package table

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// isComment reports whether r starts with a comment marker. A bare "#" before a delimiter names a record number column.
func (r *sampleRecord) isComment() bool {
	return strings.HasPrefix(r.cells[0], "#") && (r.cells[0] != "#" || len(r.cells) == 1) || strings.HasPrefix(r.cells[0], "//")
}

// selectDataRecords returns the records that are most probably data rows: the second half. In a short file, that half may
// start above the header, so the result starts no earlier than the first record with the most values, if a header line precedes it.
func selectDataRecords(records []sampleRecord) []sampleRecord {
	start, maxValueCount := 0, 0
	for i := range records {
		valueCount := records[i].countValues()
		if valueCount > maxValueCount {
			start, maxValueCount = i, valueCount
		}
	}
	if start <= len(records)/2 || records[start-1].hasValues() {
		start = len(records) / 2
	}
	return records[start:]
}

// inferColumnKinds returns the kind of each column in the data rows of records: textCell if any cell is text, else the
// kind of its values, else emptyCell.
func inferColumnKinds(records []sampleRecord) []cellKind {
	records = selectDataRecords(records)
	kinds := make([]cellKind, computeMode(records, func(r *sampleRecord) int { return len(r.cells) }))
	for _, r := range records {
		for i, kind := range r.kinds[:min(len(r.kinds), len(kinds))] {
			if kinds[i] != textCell && kind != emptyCell && kind != missingCell {
				kinds[i] = kind
			}
		}
	}
	return kinds
}

// conflictsWith reports whether r has text in a column whose entry in columnKinds is not textCell.
func (r *sampleRecord) conflictsWith(columnKinds []cellKind) bool {
	for i, kind := range r.kinds[:min(len(r.kinds), len(columnKinds))] {
		if kind == textCell && columnKinds[i] != textCell {
			return true
		}
	}
	return false
}

// countPreambleRecords returns the number of comment and metadata records above a header. Unlike a title, they may
// contain numbers and be as wide as the table. It returns 0 unless a full-width header follows them.
func countPreambleRecords(sample []sampleRecord) int {
	columnKinds := inferColumnKinds(sample)
	typicalCellCount := computeMode(selectDataRecords(sample), (*sampleRecord).countNonEmpty)
	preambleLength, headerCellCount := 0, 0
	isAfterMetadata := false
	for i := range min(len(sample)-1, maxPreambleLines+1) {
		r := &sample[i]
		switch {
		case r.isComment():
			isAfterMetadata = true
		case r.hasValues():
			isShortMetadata := r.kinds[0] == textCell && r.countNonEmpty() < typicalCellCount
			if !isShortMetadata && !r.conflictsWith(columnKinds) {
				return preambleLength
			}
			isAfterMetadata = true
		case r.countHeaderCells() >= max(typicalCellCount, headerCellCount+1) && r.conflictsWith(columnKinds):
			if isAfterMetadata {
				preambleLength = i
			}
			headerCellCount = r.countHeaderCells()
		}
	}
	return preambleLength
}

// unitPattern matches a cell in brackets, or one that is unmistakably a unit of measurement.
var unitPattern = regexp.MustCompile(`^(\[.*\]|\(.*\)|.*[°º℃%‰²³µμΩ].*|(?i:deg) ?\w*|[a-zA-Z0-9]{1,4}/(s|sec|min|h|hr|d|m|m2|m\^2|m3|l|L|kg)|` +
	`[kMGm]?(W|Wh|VA|[vV]ar|Pa|Hz|bar)|[km]?[VA]|hPa|psi[ag]?|rpm|RPM|pp[mb]|[mck]m|kg|ms|dB[Am]?|Nm|Volts|m3)$`)

// isUnitsRow reports whether at least half of the non-empty cells of r in numeric columns are units.
func (r *sampleRecord) isUnitsRow(columnKinds []cellKind) bool {
	cellCount, unitCount := 0, 0
	for i, cell := range r.cells[:min(len(r.cells), len(columnKinds))] {
		if columnKinds[i] == numberCell && r.kinds[i] != emptyCell {
			cellCount++
			if unitPattern.MatchString(strings.TrimSpace(cell)) {
				unitCount++
			}
		}
	}
	return unitCount > 0 && 2*unitCount >= cellCount
}

// countDistinctNames returns the number of distinct non-empty cells of r in numeric columns, and the number of those columns.
func (r *sampleRecord) countDistinctNames(columnKinds []cellKind) (nameCount, columnCount int) {
	names := make(map[string]bool)
	for i, kind := range columnKinds {
		if kind != numberCell {
			continue
		}
		columnCount++
		if i < len(r.cells) && r.kinds[i] != emptyCell {
			names[strings.TrimSpace(r.cells[i])] = true
		}
	}
	return len(names), columnCount
}

// mergeHeaderLines combines the header lines at the start of records into one header, and returns it with the data rows.
// It stores a row of units in l.units. A further line counts as a header line only if it cannot be a row of error codes:
// it has units, or it lacks the time that the rows have, or the first line does not name every numeric column.
func (l *csvLayout) mergeHeaderLines(records []sampleRecord) (header *sampleRecord, rows []sampleRecord) {
	firstRow := slices.IndexFunc(records[1:], func(r sampleRecord) bool {
		return r.countCells(numberCell)+r.countCells(timeCell) > 0
	}) + 1
	if firstRow < 2 {
		return &records[0], records[1:]
	}
	columnKinds := inferColumnKinds(records[firstRow:])
	nameCount, numericColumnCount := records[0].countDistinctNames(columnKinds)
	isComplete := nameCount == numericColumnCount
	hasTimeColumn := slices.Contains(columnKinds, timeCell)
	var nameLines []sampleRecord
	lineCount := 0
	for ; lineCount < firstRow; lineCount++ {
		r := records[lineCount]
		isUnits := len(nameLines) > 0 && l.units == nil && r.isUnitsRow(columnKinds)
		if lineCount > 0 && !isUnits && (!r.conflictsWith(columnKinds) || isComplete && !hasTimeColumn) {
			break
		}
		distinctCount, _ := r.countDistinctNames(columnKinds)
		switch {
		case isUnits:
			l.units = r.cells
			l.addNote("line %d was read as the units of the columns", r.line)
		case lineCount == 0 && isComplete, distinctCount > 1 && (l.units == nil || !isComplete):
			nameLines = append(nameLines, r)
		}
	}
	if lineCount == 1 || len(nameLines) == 0 {
		nameLines = records[:1]
	}
	if lineCount > 2 || lineCount == 2 && l.units == nil {
		l.addNote("lines %d to %d were read as the header", records[0].line, records[lineCount-1].line)
	}
	return joinHeaderLines(nameLines, records[:lineCount], columnKinds), records[lineCount:]
}

// joinHeaderLines joins the cells of nameLines with spaces, column by column. A non-numeric column that they leave unnamed
// takes its first non-empty cell in allLines.
func joinHeaderLines(nameLines, allLines []sampleRecord, columnKinds []cellKind) *sampleRecord {
	header := nameLines[0]
	header.cells, header.kinds = slices.Clone(header.cells), slices.Clone(header.kinds)
	for i := range header.cells {
		appendCell := func(r sampleRecord) {
			if i < len(r.cells) && r.kinds[i] != emptyCell {
				header.cells[i] = strings.TrimSpace(strings.TrimSpace(header.cells[i]) + " " + strings.TrimSpace(r.cells[i]))
				header.kinds[i] = textCell
			}
		}
		for _, r := range nameLines[1:] {
			appendCell(r)
		}
		for _, r := range allLines {
			if header.kinds[i] == emptyCell && i < len(columnKinds) && columnKinds[i] != numberCell {
				appendCell(r)
			}
		}
	}
	return &header
}

// mayBeNumericHeader reports whether first consists of numbers that are more probably column names than data: they are
// quoted unlike rows, or 0, 1, 2 above fractions, or increasing integers that all lie far outside the range of rows.
func mayBeNumericHeader(first *sampleRecord, rows []sampleRecord) bool {
	if len(rows) == 0 || len(first.cells) < 2 || first.countCells(numberCell) < len(first.cells) {
		return false
	}
	if first.isQuoted && !rows[0].isQuoted && !strings.Contains(first.cells[0], ",") ||
		isIndexSequence(first.cells) && strings.Contains(rows[0].cells[0], ".") {
		return true
	}
	previous := -1
	for i, cell := range first.cells {
		value, err := strconv.Atoi(strings.TrimSpace(cell))
		if err != nil || value <= previous || !isFarOutsideColumn(float64(value), rows, i) {
			return false
		}
		previous = value
	}
	return true
}

// isFarOutsideColumn reports whether value is further from the numbers in a column of rows than the width of their range.
// It is false if they are too few to estimate the range.
func isFarOutsideColumn(value float64, rows []sampleRecord, columnIndex int) bool {
	const minValueCount = 8
	var values []float64
	for _, r := range rows {
		if columnIndex < len(r.cells) {
			if number, err := strconv.ParseFloat(strings.TrimSpace(r.cells[columnIndex]), 64); err == nil && r.kinds[columnIndex] == numberCell {
				values = append(values, number)
			}
		}
	}
	if len(values) < minValueCount {
		return false
	}
	low, high := slices.Min(values), slices.Max(values)
	return value < low-(high-low) || value > high+(high-low)
}

// setHeaderRecords sets l.headerRecords to records, if the last has text above a numeric column of rows. A lone column with
// other text holds symbols, which may equal its name.
func (l *csvLayout) setHeaderRecords(records, rows []sampleRecord) {
	last := &records[len(records)-1]
	if len(last.cells) == 1 && slices.ContainsFunc(rows, func(r sampleRecord) bool { return r.kinds[0] == textCell && r.cells[0] != last.cells[0] }) {
		return
	}
	for i, kind := range last.kinds {
		if kind == textCell && slices.ContainsFunc(rows, func(r sampleRecord) bool { return i < len(r.kinds) && r.kinds[i] == numberCell }) {
			l.headerRecords, l.numericColumn = records, i
			return
		}
	}
}

// isRepeatedHeader reports whether record equals a line above the rows, or starts with the keyword of a comment there,
// such as "#datatype". Concatenated files may each start with a byte-order mark.
func (l *csvLayout) isRepeatedHeader(record []string) bool {
	firstCell := strings.TrimPrefix(record[0], string(byteOrderMark))
	return slices.ContainsFunc(l.headerRecords, func(r sampleRecord) bool {
		return r.cells[0] == firstCell && (r.isComment() || slices.Equal(r.cells[1:], record[1:]))
	})
}

// mayRepeatHeader reports whether the parsed chunk c has the text of the last header line in a numeric column.
func (l *csvLayout) mayRepeatHeader(c *chunk) bool {
	if l.headerRecords == nil || l.numericColumn >= len(c.columns) {
		return false
	}
	cell := l.headerRecords[len(l.headerRecords)-1].cells[l.numericColumn]
	return bytes.Contains(c.columns[l.numericColumn].text, trimCell([]byte(cell)))
}

// selectFirstBlock returns sample up to the record below a data row that repeats the file's opening comment, header, or
// title and next line.
func selectFirstBlock(sample []sampleRecord) []sampleRecord {
	first := &sample[0]
	for i := 1; i < len(sample) && (first.isComment() || !first.hasValues()); i++ {
		if sample[i].cells[0] != first.cells[0] || sample[i-1].isComment() || !sample[i-1].hasValues() {
			continue
		}
		isTitleRepeated := i+1 < len(sample) && len(sample[1].cells) > 1 && slices.Equal(sample[i+1].cells, sample[1].cells)
		if first.isComment() || slices.Equal(sample[i].cells, first.cells) && (len(first.cells) > 1 || isTitleRepeated) {
			return sample[:i]
		}
	}
	return sample
}
