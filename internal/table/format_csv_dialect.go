package table

import (
	"bytes"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/floattext"
)

// The dialect and layout are detected from a sample of the first records. These limits bound its cost.
const (
	maxSampleRecords = 200
	maxSampleCells   = 5_000
	minSampleRecords = 10 // takes precedence over maxSampleCells
)

// cellKind is the apparent type of a cell in the sample.
type cellKind uint8

const (
	emptyCell cellKind = iota
	textCell
	missingCell
	timeCell
	numberCell
)

// sampleRecord is a non-empty CSV record in the sample.
type sampleRecord struct {
	cells           []string
	kinds           []cellKind
	line            int
	followsEmptyRow bool // the previous row is empty
	isQuoted        bool // the first cell is quoted
}

func classifyCell(cell []byte) cellKind {
	switch {
	case len(cell) == 0:
		return emptyCell
	case floattext.Scan(cell, '.').Length == len(cell):
		return numberCell
	case isDefaultMissingToken(cell):
		return missingCell
	case looksLikeTime(cell):
		return timeCell
	case looksLikeNumber(cell):
		return numberCell
	}
	return textCell
}

func (r *sampleRecord) countCells(kind cellKind) (count int) {
	for _, actual := range r.kinds {
		if actual == kind {
			count++
		}
	}
	return count
}

func (r *sampleRecord) countNonEmpty() int { return len(r.kinds) - r.countCells(emptyCell) }

// trimmedLength returns the number of cells, excluding trailing empty ones.
func (r *sampleRecord) trimmedLength() int {
	end := len(r.kinds)
	for end > 0 && r.kinds[end-1] == emptyCell {
		end--
	}
	return end
}

// readSample parses the first non-empty records of prefix with the given delimiter.
func readSample(prefix []byte, delimiter byte) ([]sampleRecord, error) {
	prefix = unwrapTextFormulas(prefix, delimiter)
	reader := newCSVReader(prefix, delimiter)
	reader.LazyQuotes = true // a title may contain unbalanced quotes; the rows are parsed strictly later
	var sample []sampleRecord
	for cellCount, expectedLine := 0, 1; len(sample) < minSampleRecords || len(sample) < maxSampleRecords && cellCount < maxSampleCells; {
		start := reader.InputOffset()
		if unread := bytes.TrimLeft(prefix[start:], "\r\n"); isFirstLineTooWide(unread, delimiter) {
			return nil, newColumnLimitError(apierror.Location{Line: 1 + countLines(prefix[:len(prefix)-len(unread)])})
		}
		cells, _ := reader.Read() // with LazyQuotes, the only error is io.EOF
		if cells == nil {
			break
		}
		line, _ := reader.FieldPos(0)
		if len(cells) > maxColumnCount {
			return nil, newColumnLimitError(apierror.Location{Line: line})
		}
		r := sampleRecord{cells, make([]cellKind, len(cells)), line, line > expectedLine, isQuoted(prefix, start)}
		for i, cell := range cells {
			r.kinds[i] = classifyCell(trimCell([]byte(cell)))
		}
		if len(cells) == 1 && r.isQuoted && r.countNonEmpty() == 0 {
			r.kinds[0] = missingCell
		}
		if r.countNonEmpty() > 0 {
			sample, cellCount, expectedLine = append(sample, r), cellCount+len(cells), findRecordEndLine(reader, cells)+1
		}
	}
	return sample, nil
}

// isFirstLineTooWide reports whether the first line of text has more than maxColumnCount cells. It runs before
// encoding/csv, which allocates about 70 bytes per cell.
func isFirstLineTooWide(text []byte, delimiter byte) bool {
	line, _, _ := bytes.Cut(text, []byte{'\n'})
	cellCount, isInQuotes := 1, false
	for segment := range bytes.SplitSeq(line, []byte{'"'}) {
		if !isInQuotes {
			cellCount += bytes.Count(segment, []byte{delimiter})
		}
		isInQuotes = !isInQuotes
	}
	return cellCount > maxColumnCount && delimiter != ' ' // a run of spaces is one delimiter
}

// detectDelimiter returns the delimiter that yields the most numeric and time cells, and the sample parsed with it.
// Ties go to the delimiter that splits the most lines, and then to the one least likely to occur inside a cell.
func (o csvOptions) detectDelimiter(prefix []byte) (best byte, sample []sampleRecord, err error) {
	candidates := []byte{'\t', ';', ',', '|'}
	switch {
	case o.delimiter != 0:
		candidates = []byte{o.delimiter}
	case o.decimalSeparator == ',' && bytes.IndexByte(prefix, '"') < 0:
		candidates = []byte{'\t', ';'}
	case o.isTSV && bytes.IndexByte(prefix, '\t') >= 0:
		candidates = candidates[:1]
	}
	fallback := candidates[0]
	candidates = slices.DeleteFunc(candidates, func(candidate byte) bool { return bytes.IndexByte(prefix, candidate) < 0 })
	if len(candidates) == 0 {
		candidates = append(candidates, fallback)
	}
	var bestScore []int
	for _, candidate := range candidates {
		records, err := readSample(prefix, candidate)
		if err != nil {
			return 0, nil, err
		}
		valueCount, splitLineCount := 0, 0
		for _, r := range records {
			if len(r.cells) > 1 {
				valueCount, splitLineCount = valueCount+r.countCells(numberCell)+r.countCells(timeCell), splitLineCount+1
			}
		}
		// Wide samples are truncated, so the counts are scaled to maxSampleRecords.
		recordCount := max(len(records), 1)
		if len(records) >= minSampleRecords {
			valueCount, splitLineCount = valueCount*maxSampleRecords/recordCount, splitLineCount*maxSampleRecords/recordCount
		}
		score := []int{valueCount, splitLineCount}
		if slices.Compare(score, bestScore) > 0 {
			best, sample, bestScore = candidate, records, score
		}
	}
	return best, sample, nil
}

// detectNumberFormat infers the decimal separator from the unambiguous cells of rows, such as 1,5 or 0.25.
func (o csvOptions) detectNumberFormat(rows []sampleRecord, delimiter byte) numberFormat {
	if o.decimalSeparator != 0 {
		return numberFormat{decimalSeparator: o.decimalSeparator, allowsGrouping: true}
	}
	pointCount, commaCount, ambiguousPointCount := 0, 0, 0
	for _, r := range rows {
		for i, kind := range r.kinds {
			if kind != numberCell {
				continue
			}
			cell := trimCell([]byte(r.cells[i]))
			switch isValidWithPoint, isValidWithComma := tryDecimalSeparators(cell); {
			case isValidWithPoint && !isValidWithComma:
				pointCount++
			case isValidWithComma && !isValidWithPoint:
				commaCount++
			case isValidWithPoint && bytes.IndexByte(cell, '.') >= 0:
				ambiguousPointCount++
			}
		}
	}
	switch {
	case commaCount > 0 && (pointCount > 0 || ambiguousPointCount > 0 && delimiter == ','): // the commas may separate list items
		return numberFormat{decimalSeparator: '.'}
	case commaCount > 0:
		return decimalCommaFormat
	case pointCount > 0:
		return decimalPointFormat
	case ambiguousPointCount > 0 && delimiter == ';': // semicolons are common in locales where 1.234 means 1234
		return numberFormat{decimalSeparator: unknownSeparator}
	}
	return numberFormat{decimalSeparator: '.'}
}
