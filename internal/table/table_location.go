package table

import (
	"fmt"
	"slices"
	"sort"

	"latentd/internal/apierror"
	"latentd/internal/fields"
)

// locateCell returns the location of a cell in the client's input.
func (t *Table) locateCell(row, column int) apierror.Location {
	if t.origin != nil {
		return t.origin.locateCell(row, column)
	}
	sequence, position := 0, row
	if t.sequenceEnds != nil {
		sequence = sort.SearchInts(t.sequenceEnds, row+1)
		if sequence > 0 {
			position -= t.sequenceEnds[sequence-1]
		}
	}
	switch t.format {
	case formatCSV:
		return apierror.Location{Line: t.lines.findLine(row), Column: column + 1}
	case formatPrometheus:
		return apierror.Location{Pointer: t.pointer + "/result" + apierror.IndexPointer(max(column-1, 0))}
	case formatNDJSON:
		return apierror.Location{Line: t.lines.findLine(row)}
	case formatTextLines:
		return apierror.Location{Line: t.lines.findLine(sequence), Column: position + 1}
	}
	pointer := t.pointer
	if t.sequenceEnds != nil {
		pointer += apierror.IndexPointer(sequence)
	}
	if t.format == formatColumns {
		pointer += fields.Pointer(t.columns[column].key)
	}
	if _, isSingleRecord := slices.BinarySearch(t.singleRecordRows, row); !isSingleRecord {
		pointer += apierror.IndexPointer(position)
	}
	switch t.format {
	case formatRows:
		pointer += apierror.IndexPointer(column)
	case formatRecords:
		pointer += fields.Pointer(t.columns[column].key)
	}
	return apierror.Location{Pointer: pointer}
}

// lineIndex maps row indices to line numbers. It is run-length encoded: it stores only the rows that do not start on
// the line after the previous row.
type lineIndex struct {
	rows, lines []int
}

// addRow records the line number of row, which must exceed all rows added before.
func (x *lineIndex) addRow(row, line int) {
	last := len(x.rows) - 1
	if last < 0 || line-x.lines[last] != row-x.rows[last] {
		x.rows, x.lines = append(x.rows, row), append(x.lines, line)
	}
}

func (x *lineIndex) findLine(row int) int {
	i := sort.SearchInts(x.rows, row+1) - 1
	return x.lines[i] + row - x.rows[i]
}

// newLocatedError returns a client error whose detail starts with location, for clients that display only the detail.
func newLocatedError(code apierror.Code, location apierror.Location, format string, args ...any) error {
	detail := fmt.Sprintf(format, args...)
	switch {
	case location.Line > 0:
		detail = fmt.Sprintf("line %d: %s", location.Line, detail)
	case location.Pointer != "":
		detail = fmt.Sprintf("at %.200s: %s", location.Pointer, detail)
	}
	return &apierror.Error{Code: code, Detail: detail, Location: location}
}

func newLineError(line int, detail string) error {
	return newLocatedError(apierror.Invalid, apierror.Location{Line: line}, "%s", detail)
}

func newColumnLimitError(location apierror.Location) error {
	return newLocatedError(apierror.TooLarge, location,
		"the table has more than %d columns: send one observation per row, and only the required columns", maxColumnCount)
}

// formatCount returns n followed by noun, pluralized unless n is 1.
func formatCount(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
