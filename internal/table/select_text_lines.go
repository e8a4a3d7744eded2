package table

import (
	"bytes"
	"math"
	"slices"

	"latentd/internal/apierror"
)

// checkTextLines returns an error if the text/plain data of a fit is a table, whose rows would be read as sequences.
func (s *selector) checkTextLines() error {
	const minLineCount = 3
	if s.format != formatTextLines || !s.input.IsTraining || s.columns[0].declaredType != "" || len(s.sequenceEnds) < minLineCount {
		return nil
	}
	// The last lines are below any title or header.
	var lines []column
	for line := max(1, len(s.sequenceEnds)/2, len(s.sequenceEnds)-maxSampleRecords); line < len(s.sequenceEnds); line++ {
		from := s.sequenceEnds[line-1]
		lines = append(lines, column{cells: s.columns[0].cells[from:min(s.sequenceEnds[line], from+maxSampleCells)], text: s.columns[0].text})
	}
	hint := ""
	switch {
	case holdsDelimitedRows(lines):
	case s.holdsSpacedRows(lines):
		hint = " and delimiter=space"
	default:
		return nil
	}
	return apierror.InvalidValue("the text is a table, but text/plain has one sequence in each line: send it with the Content-Type text/csv%s; "+
		"if the lines are sequences, set \"types\" to 0:category or 0:number", hint)
}

// holdsDelimitedRows reports whether one delimiter splits all lines into equally many cells, with a number in most lines.
func holdsDelimitedRows(lines []column) bool {
	return slices.ContainsFunc([]byte{',', ';', '|'}, func(delimiter byte) bool {
		cellCount, numericLineCount := 0, 0
		for i, line := range lines {
			var text []byte
			for row := range line.cells {
				text = append(line.appendRawText(text, row, '.'), ' ')
			}
			cells := bytes.Split(text, []byte{delimiter})
			if len(cells) == 1 || i > 0 && len(cells) != cellCount {
				return false
			}
			cellCount = len(cells)
			if slices.ContainsFunc(cells, looksLikeNumber) {
				numericLineCount++
			}
		}
		return 2*numericLineCount > len(lines)
	})
}

// holdsSpacedRows reports whether lines have one length, and their positions differ as the columns of a table do and the
// steps of a sequence do not: numbers are below a header or beside times, or fractions lie in disjoint ranges.
func (s *selector) holdsSpacedRows(lines []column) bool {
	width := len(lines[0].cells)
	if width < 2 || slices.ContainsFunc(lines, func(line column) bool { return len(line.cells) != width }) {
		return false
	}
	var hasTimes, hasNumbers, hasFractions, hasDisjointRanges bool
	var previousLow, previousHigh float64
	for position := range width {
		c := column{text: lines[0].text}
		for _, line := range lines {
			c.cells = append(c.cells, line.cells[position])
		}
		low, high := slices.Min(c.cells), slices.Max(c.cells) // NaN if a cell is not a number
		hasTimes, hasNumbers, hasFractions = hasTimes || c.containsTimes(), hasNumbers || !math.IsNaN(low), hasFractions || c.hasFractions()
		hasDisjointRanges = hasDisjointRanges || position > 0 && (low > previousHigh || high < previousLow)
		previousLow, previousHigh = low, high
	}
	firstLine := column{cells: s.columns[0].cells[:s.sequenceEnds[0]]}
	return hasNumbers && (hasTimes || !firstLine.hasNumbers() || hasFractions && hasDisjointRanges && 2*len(lines) >= minInferenceRows)
}
