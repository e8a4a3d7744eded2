package table

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/parallel"
)

// noIndex is the index of an absent column, row or dictionary entry.
const noIndex = -1

// selector holds the state of one Select call.
type selector struct {
	*Table
	input   dataset.InputSpec
	missing missingValues
	data    *dataset.Data
	time    timeColumn
	// extraEpochColumns lists the columns of epochs other than the time column.
	extraEpochColumns []int

	assignedNames                              []string // names that the client assigned to unnamed columns
	sequenceColumn, weightColumn, targetColumn int
	isSequenceInferred                         bool // the request does not name sequenceColumn
	stateLabelColumn                           int
	profiles                                   []columnProfile // per column, memoized by profileColumn
	isUsed                                     []bool          // per column: ignored, selected, or used for sequence ids or weights
}

// selectorPool holds empty selectors. Closures make each one escape to the heap, but no result refers to it.
var selectorPool = sync.Pool{New: func() any { return new(selector) }}

func (s *selector) release() {
	*s = selector{isUsed: s.isUsed[:0]}
	selectorPool.Put(s)
}

// selectData is Select for a table in wide format, whose quality columns have been applied.
func (t *Table) selectData(selection Selection, input dataset.InputSpec) (*dataset.Data, error) {
	s := selectorPool.Get().(*selector)
	defer s.release()
	s.Table, s.input, s.missing = t, input, newMissingValues(input.MissingTokens, selection.missing)
	s.isUsed = append(s.isUsed, make([]bool, len(t.columns))...)
	data := &dataset.Data{MissingTokens: s.missing.tokens, SequenceOffsets: t.sequenceEnds, Notes: slices.Clip(t.notes)}
	s.data = data
	for _, column := range selection.excludedColumns {
		s.isUsed[column] = true
	}
	if selection.isSchemaOnly {
		return s.describeTable(&selection)
	}
	selected, isSymbolic, err := s.selectColumns(selection)
	if err != nil {
		return nil, err
	}
	if err := s.readValues(selected, isSymbolic); err != nil {
		return nil, err
	}
	if err := s.readWeights(selection.rowWeights); err != nil {
		return nil, err
	}
	if err := s.groupSequences(); err != nil {
		return nil, err
	}
	if err := s.orderByTime(); err != nil {
		return nil, err
	}
	if err := s.readLabels(); err != nil {
		return nil, err
	}
	if labelColumn := s.findLabelColumn(); labelColumn != noIndex && !selection.NoLabels {
		data.RowLabels = t.formatColumn(labelColumn)
	}
	data.Locate = func(row, column int) apierror.Location { return t.locateCell(data.GetInputRow(row), selected[column]) }
	s.noteConversions(selected)
	s.noteStatusTexts(selected)
	s.noteUnappliedQuality()
	s.describeColumns(selected)
	data.IsNamedByRequest = s.assignedNames != nil
	s.describeTimes()
	return data, nil
}

// readValues sets the column names and the values of s.data from the selected columns.
func (s *selector) readValues(selected []int, isSymbolic bool) error {
	s.data.Values = make([][]float64, len(selected))
	if s.hasNames() && (len(selected) > 1 || s.columnName(selected[0]) != "") {
		s.data.Columns = make([]string, len(selected))
	}
	for i, column := range selected {
		s.isUsed[column] = true
		if s.input.IsTraining || s.input.Type == dataset.Mixed {
			s.profileColumn(column) // memoized before the concurrent reads
		}
		if s.data.Columns != nil {
			s.data.Columns[i] = s.columnName(column)
		}
	}
	if s.readsCategories() {
		s.data.Categories = make([][]string, len(selected))
	}
	err := parallel.ForEachRange(context.Background(), len(selected), 2*float64(s.rowCount), func(from, to int) (err error) {
		for i := from; i < to && err == nil; i++ {
			switch {
			case isSymbolic: // there is exactly one selected column
				s.data.Values[i], s.data.Symbols, err = s.readSymbols(selected[i])
			case s.isCategoryFeature(i, selected[i]):
				s.data.Values[i], s.data.Categories[i], err = s.readSymbols(selected[i])
			default:
				s.data.Values[i], err = s.readNumbers(selected[i], s.describeNumericFeature(i, selected[i]), s.input.AllowsMissing)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for i, column := range selected {
		if len(s.columns[column].text) > 0 {
			s.noteSimilarSymbols(s.data.GetStrings(i))
		}
	}
	return nil
}

// readWeights validates and sets the row weights, from the weight column if there is one and otherwise from weights.
func (s *selector) readWeights(weights []float64) (err error) {
	field := "row_weights"
	switch {
	case s.weightColumn != noIndex:
		field = "weight_column"
		if weights, err = s.readNumbers(s.weightColumn, dataset.Column{}, false); err != nil {
			return err
		}
	case weights == nil:
		return nil
	case len(weights) != s.rowCount:
		return apierror.InvalidField(field, "%s for %s: give one for each row", formatCount(len(weights), "weight"), formatCount(s.rowCount, "row"))
	}
	total := 0.0
	for row, weight := range weights {
		const negativeWeightFormat = "the weight %v is negative: a weight is the frequency of its row, and must be at least 0"
		total += weight
		if weight < 0 && s.weightColumn != noIndex {
			return s.newCellError(row, s.weightColumn, negativeWeightFormat, weight)
		}
		if weight < 0 {
			return apierror.InField(field, apierror.InvalidItem(row, negativeWeightFormat, weight))
		}
	}
	if total == 0 || math.IsInf(total, 0) {
		return apierror.InvalidField(field, "the weights sum to %v: their sum must be finite and above 0", total)
	}
	s.data.Weights = weights
	return nil
}

// findLabelColumn returns the first unused time or id column, or else the first with row names, or else noIndex.
func (s *selector) findLabelColumn() int {
	rowNameColumn := noIndex
	for column, isUsed := range s.isUsed {
		if isUsed {
			continue
		}
		switch role := s.detectRole(column); {
		case role >= idRole:
			return column
		case role == rowNameRole && rowNameColumn == noIndex && !s.isEmptyColumn(column):
			rowNameColumn = column
		}
	}
	return rowNameColumn
}

// formatColumn returns the raw text of each cell in column.
func (t *Table) formatColumn(column int) []string {
	cells := make([]string, t.rowCount)
	const cyclesPerCell = 20 // approximate cost of formatting a cell
	_ = parallel.ForEachRange(context.Background(), t.rowCount, cyclesPerCell, func(from, to int) error {
		t.columns[column].formatCells(cells[from:to], from, t.numberFormat.decimalSeparator)
		return nil
	})
	return cells
}

func (s *selector) addNote(format string, args ...any) {
	s.data.Notes = append(s.data.Notes, fmt.Sprintf(format, args...))
}

// newCellError returns a validation error for a cell. row is an index into the input.
func (s *selector) newCellError(row, column int, format string, args ...any) error {
	detail := fmt.Sprintf(format, args...)
	if s.hasNames() {
		detail = "in column " + s.formatName(column) + ", " + detail
	}
	return newLocatedError(apierror.Invalid, s.locateCell(row, column), "%s", detail)
}

// bytesPerTime is the memory for the time of a row in two date orders, its sort key and its index.
const bytesPerTime = 40

// bytesPerSequenceRow is the memory that groupSequences takes for a row, if each row is a sequence.
const bytesPerSequenceRow = 96

// SelectionBytes returns an upper bound on the memory that Select allocates. It assumes that every selected column is
// copied, because only a scan shows which can be shared with the table.
func (t *Table) SelectionBytes(selection Selection, input dataset.InputSpec) int64 {
	t.defaults.applyTo(&selection)
	const bytesPerLabel, bytesPerSymbol = 40, 72
	columnCount, bytesPerRow := cmp.Or(len(selection.columns), input.ColumnCount, len(t.columns)), 0
	switch input.Type {
	case dataset.Numbers:
	case dataset.Mixed, dataset.Categories: // each column has at most MaxSymbols categories
		bytesPerRow += 1 + bytesPerSymbol*min(columnCount, len(t.columns))*min(t.rowCount, models.MaxSymbols)/t.rowCount
	default:
		bytesPerRow += bytesPerSymbol
	}
	if input.LabelColumn != "" {
		bytesPerRow += bytesPerSymbol
	}
	if len(t.columns) > 1 {
		bytesPerRow += bytesPerTime
	}
	if selection.sequenceColumn != nil {
		bytesPerRow += bytesPerSequenceRow + 8*min(columnCount, len(t.columns))
	}
	if t.isNamed && len(t.columns) > 1 {
		bytesPerRow += bytesPerLabel
	}
	return int64(t.rowCount) * int64(bytesPerRow+8*min(columnCount, len(t.columns)))
}
