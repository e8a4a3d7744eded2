package table

import (
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

// columnFilter narrows the candidates for a model's columns, and adds a note for each reason to exclude some.
type columnFilter struct {
	*selector
	selected []int // in increasing order
}

// selectDefaultColumns drops candidates in stages, starting with those least likely to be model inputs. It stops early
// once the model's column count remains, so that an empty or invalid cell in a single-row request does not remove its
// column.
func (s *selector) selectDefaultColumns(candidates []int) ([]int, error) {
	if len(candidates) == 1 && (s.input.Type == dataset.Symbols || !s.isNamed) || !s.hasNames() && len(candidates) == s.input.ColumnCount {
		return candidates, nil
	}
	if matched := s.matchTrainedLayout(candidates); matched != nil {
		return matched, nil
	}
	f := columnFilter{s, candidates}
	f.dropColumns("for holding times, ids or labels", func(column int) bool { return s.detectRole(column) != valueRole })
	if s.input.Type == dataset.Numbers {
		f.dropNonNumericColumns()
	}
	f.dropEmptyColumns()
	f.dropCounters("for holding elapsed times", s.isElapsedTime)
	if s.hasCalendarColumns() {
		f.dropCounters("for holding the parts of a date", func(column int) bool { return s.findCalendarPart(column) != noIndex })
	}
	if s.time.columns != nil {
		f.dropCounters("for holding the milliseconds of the times", s.isMillisecondPart)
	}
	f.dropCounters("for holding record numbers", s.isRecordNumber)
	isMeasurement := func(column int) bool { return s.isNumeric(column) && !s.isMetadata(column) }
	if s.isNamed && s.input.Type != dataset.Symbols && slices.ContainsFunc(f.selected, isMeasurement) {
		f.dropCounters("for describing the source of the readings", s.isMetadata)
	}
	switch {
	case s.input.Type == dataset.NumbersOrSymbols && slices.ContainsFunc(f.selected, s.isNumeric):
		f.dropNonNumericColumns()
	case s.readsCategories():
		f.dropExcessColumns("for holding text that does not repeat", func(column int) bool {
			return !s.isDeclaredCategory(column) && s.profileColumn(column).hasUniqueText
		})
	case s.input.Type != dataset.Numbers:
		f.dropExcessColumns(`for not having the type category in "types"`, func(column int) bool { return !s.isDeclaredCategory(column) })
	}
	if len(f.selected) == 0 && len(candidates) > 0 {
		return nil, apierror.InvalidAt(s.pointer, "the data has only columns of times, ids or labels (%s): "+
			"select the model's columns with \"columns\"", s.formatNames(candidates))
	}
	return f.selected, nil
}

func (f *columnFilter) dropColumns(reason string, shouldDrop func(column int) bool) {
	dropped := filterColumns(f.selected, func(column int) bool { return column != f.targetColumn && shouldDrop(column) })
	if len(dropped) == 0 {
		return
	}
	f.selected = filterColumns(f.selected, func(column int) bool { _, found := slices.BinarySearch(dropped, column); return !found })
	f.addNote("excluded %s %s: %s", formatCount(len(dropped), "column"), reason, f.formatNames(dropped))
}

// dropExcessColumns is dropColumns if there are more columns than the model reads, and any would remain.
func (f *columnFilter) dropExcessColumns(reason string, shouldDrop func(column int) bool) {
	if len(f.selected) > f.input.ColumnCount && slices.ContainsFunc(f.selected, func(column int) bool { return !shouldDrop(column) }) {
		f.dropColumns(reason, shouldDrop)
	}
}

func (f *columnFilter) dropNonNumericColumns() {
	if slices.ContainsFunc(f.selected, func(column int) bool { return f.isNumeric(column) || f.isBoolean(column) }) {
		f.dropExcessColumns("for not holding numbers", f.isCategory)
	}
	if f.input.ColumnCount > 0 && f.input.Schema == nil { // a model without a schema was fitted to plain numbers
		f.dropExcessColumns("for holding booleans or units", func(column int) bool { return f.isBoolean(column) || f.profileColumn(column).unit != "" })
	}
}

func (f *columnFilter) dropEmptyColumns() {
	for f.format == formatCSV && len(f.selected) > max(f.input.ColumnCount, 1) {
		last := f.selected[len(f.selected)-1]
		if f.columnName(last) != "" || !f.isEmptyColumn(last) {
			break
		}
		f.selected = f.selected[:len(f.selected)-1] // caused by a trailing delimiter on each line
	}
	if f.input.ColumnCount == 0 || f.hasNames() || f.format == formatCSV { // in an unnamed array, a null column still has a position
		f.dropExcessColumns("for being empty", f.isEmptyColumn)
	}
}

// dropCounters drops the columns that count rows or time, or hold metadata, unless the client named them or they are all of the data.
func (f *columnFilter) dropCounters(reason string, isCounter func(column int) bool) {
	if !f.input.AllowsCounters && f.assignedNames == nil && len(f.selected) > 1 {
		f.dropExcessColumns(reason+` (select one in "columns" to model it)`, isCounter)
	}
}
