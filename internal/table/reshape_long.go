package table

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/numeric"
)

// pivotTable replaces the table by its wide form, and adapts the selection to it.
func (r *reshaper) pivotTable(layout *longLayout) error {
	p := pivot{source: r.Table, keyColumns: slices.Clone(layout.keyColumns), keys: layout.keys, valueColumn: layout.valueColumn, reserve: r.reserve}
	var unusedColumns []int
	for column := range r.columns {
		switch {
		case slices.Contains(layout.keyColumns, column) || slices.Contains(layout.nameColumns, column) || column == layout.valueColumn:
		case r.isSpecial(column): // a wide row gets the weight or the label of its first value
			p.keyColumns = append(p.keyColumns, column)
		case r.isAvailable(column):
			unusedColumns = append(unusedColumns, column)
		}
	}
	if err := r.assignColumns(&p, layout); err != nil {
		return err
	}
	p.parseTimes = func(keys *Table) []int64 { return r.parseKeyTimes(keys, layout) }
	wide, err := p.buildTable()
	if err != nil {
		return err
	}
	r.describePivot(layout, wide, len(p.columns), unusedColumns)
	r.adaptSelection(layout, wide)
	r.Table = wide
	return r.reserve(wide.SelectionBytes(r.selection, r.input))
}

// formatLongName returns the name in a row. The cells of several name columns are joined by periods.
func (r *reshaper) formatLongName(layout *longLayout, row int) string {
	var parts []string
	for _, column := range layout.nameColumns {
		if part := dataset.CleanName(string(r.columns[column].appendRawText(nil, row, r.numberFormat.decimalSeparator))); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}

// assignColumns sets p.columns and p.columnIndices. It omits the names that the model will not read, so that they cost
// no memory and add no rows. It overwrites layout.names.codes.
func (r *reshaper) assignColumns(p *pivot, layout *longLayout) error {
	selectedNames := slices.Concat(r.selection.columns, r.input.Columns)
	isSelected, isIgnored := indexNames(selectedNames, []string{r.input.Target}), indexNames(r.selection.ignore)
	indices, indicesByName := make([]int32, len(layout.names.firstRows)), make(map[string]int32)
	var omittedNames []string
	unnamedCodes := make(map[int32]bool)
	for code, row := range layout.names.firstRows {
		name := r.formatLongName(layout, int(row))
		index, isKnown := indicesByName[name]
		switch folded := foldName(name); {
		case isKnown:
		case name == "":
			index, unnamedCodes[int32(code)] = noIndex, true
		case selectedNames != nil && !isSelected[folded] && !isIgnored[folded]:
			index, omittedNames = noIndex, append(omittedNames, name)
		case len(p.columns)+len(p.keyColumns) == maxColumnCount:
			return apierror.Errorf(apierror.TooLarge, "%s has more than %d names: select some with \"columns\", or pool them as sequences "+
				"with \"sequence_column\"", r.formatNames(layout.nameColumns), maxColumnCount)
		default:
			index, p.columns = int32(len(p.columns)), append(p.columns, column{key: name, name: name, unit: r.columns[layout.valueColumn].unit})
			if isIgnored[folded] { // the column stays empty, for "ignore" to refer to
				index = noIndex
			}
			indicesByName[name] = index
		}
		indices[code] = index
	}
	p.columnIndices = layout.names.codes
	for row, code := range p.columnIndices {
		p.columnIndices[row] = indices[code]
		if indices[code] == noIndex && unnamedCodes[code] && !r.columns[layout.valueColumn].isEmpty(row) {
			return r.newCellError(row, layout.nameColumns[0], "the name is missing: supply it on every row that has a value")
		}
	}
	if err := r.assignUnits(p, layout); err != nil {
		return err
	}
	return r.addAbsentColumns(p, layout, omittedNames)
}

func (r *reshaper) assignUnits(p *pivot, layout *longLayout) error {
	unitColumn := slices.IndexFunc(r.columns, func(c column) bool { return findKeyword(unitHeaders, c.name) >= 0 })
	if unitColumn == noIndex || slices.Contains(layout.nameColumns, unitColumn) || !r.isAvailable(unitColumn) {
		return nil
	}
	for row, index := range p.columnIndices {
		unit := bytes.TrimSpace(r.columns[unitColumn].token(row))
		if index == noIndex || isDefaultMissingToken(unit) || r.columns[layout.valueColumn].isEmpty(row) {
			continue
		}
		switch c := &p.columns[index]; {
		case c.unit == "":
			c.unit = string(unit)
		case c.unit != string(unit) && !isSameUnit(c.unit, string(unit)):
			return r.newCellError(row, unitColumn, "%.80q has the unit %.40q, but %.40q in earlier rows: convert the values, "+
				"or list this column in \"name_column\" or \"ignore\"", c.name, unit, c.unit)
		}
	}
	return nil
}

var unitHeaders = []string{"units", "unit", "uom", "engunits", "unitofmeasurement", "unitofmeasure", "unitsabbreviation"}

// addAbsentColumns adds an empty column for each of the model's columns that has no row, because a batch in long format
// need not have every name. omittedNames are those that the model does not read.
func (r *reshaper) addAbsentColumns(p *pivot, layout *longLayout, omittedNames []string) error {
	names := make([]string, len(p.columns))
	for i := range p.columns {
		names[i] = p.columns[i].name
	}
	isPresent := indexNames(names)
	isAbsent := func(name string) bool { return !isPresent[foldName(name)] }
	if index := slices.IndexFunc(r.selection.columns, isAbsent); index >= 0 && r.input.Columns == nil {
		return apierror.InvalidField("columns", "\"columns\" names %.80q, which is not in %s: in long format it selects among the names, such as %s",
			r.selection.columns[index], r.formatNames(layout.nameColumns), quoteNames(slices.Concat(names, omittedNames)))
	}
	if !slices.ContainsFunc(p.columnIndices, func(index int32) bool { return index != noIndex }) {
		return apierror.InvalidAt(r.pointer, "%s has no name that the model reads: it has [%s], and the model reads [%s]",
			r.formatNames(layout.nameColumns), quoteNames(omittedNames), quoteNames(r.input.Columns))
	}
	var absentNames []string
	for _, name := range r.input.Columns {
		if isAbsent(name) {
			absentNames, p.columns = append(absentNames, name), append(p.columns, column{key: name, name: name})
		}
	}
	if absentNames != nil {
		r.addNote("%s has no row for %s, which was read as missing", r.formatNames(layout.nameColumns), quoteNames(absentNames))
	}
	if omittedNames != nil && r.selection.columns == nil {
		r.addNote("skipped the rows of %s that the model does not read: %s", formatCount(len(omittedNames), "name"), quoteNames(omittedNames))
	}
	return nil
}

// quoteNames returns an abbreviated list of names, for a message.
func quoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%.80q", name)
	}
	return apierror.JoinList(quoted)
}

// parseKeyTimes returns the times by which to sort the wide rows, or nil to keep their order of first appearance. An
// invalid or ambiguous time is reported later, when the wide table is read.
func (r *reshaper) parseKeyTimes(keys *Table, layout *longLayout) []int64 {
	if layout.timeColumnCount == 0 || r.selection.sequenceColumn != nil || r.sequenceEnds != nil {
		return nil
	}
	s := selector{Table: keys, input: r.input, missing: r.missing, sequenceColumn: noIndex}
	parsed, err := s.parseTimeColumns(numeric.Range(layout.timeColumnCount), &r.selection.time)
	if err != nil || parsed.alternative != nil {
		return nil
	}
	return parsed.times
}

// describePivot adds the notes on the pivot, after it has emptied the status texts among the numbers of wide.
func (r *reshaper) describePivot(layout *longLayout, wide *Table, nameCount int, unusedColumns []int) {
	r.addNote("read long format: one column for each of %s in %s, with the values of %s, in %s", formatCount(nameCount, "name"),
		r.formatNames(layout.nameColumns), r.formatName(layout.valueColumn), formatCount(wide.rowCount, "row"))
	if unusedColumns != nil {
		r.addNote("excluded %s beside the names and values: %s", formatCount(len(unusedColumns), "column"), r.formatNames(unusedColumns))
	}
	if layout.maxJitter > 0 {
		r.addNote("joined the values of one scan, whose times differ by up to %v, in one row with the time of the first", layout.maxJitter)
	}
	keyCount := len(layout.keys.firstRows)
	switch {
	case layout.timeColumnCount == 0 && wide.rowCount > keyCount:
		r.addNote("there is no time column, so the n-th value of each name went to the n-th row")
	case wide.rowCount > keyCount:
		r.addNote("some names have several values at one time, which went to %s with that time", formatCount(wide.rowCount-keyCount, "further row"))
	case nameCount > 1 && wide.rowCount > 1 && 10*wide.rowCount > 9*r.rowCount:
		r.addNote("the names rarely share a time, so most rows have one value: round the timestamps to a common interval to relate the names")
	}
	statusCount := 0
	for i := len(wide.columns) - nameCount; i < len(wide.columns); i++ {
		statusCount += wide.columns[i].clearStatusTexts(r.input.Type == dataset.Numbers)
	}
	if statusCount > 0 {
		r.addNote("read %s in %s as missing, for being a status such as \"unavailable\" or \"Bad Input\"", formatCount(statusCount, "value"), r.formatName(layout.valueColumn))
	}
}

// adaptSelection makes the selection, and the names and sequences of wide, refer to wide instead of the long table.
func (r *reshaper) adaptSelection(layout *longLayout, wide *Table) {
	wide.isNamed, wide.defaults = true, layoutDefaults{}
	wide.missingValueHint += "; in long format, a value is missing if its name has no row at that time"
	for i, column := range wide.origin.keyColumns {
		wide.columns[i].name = r.joinIdentifiers(column)
	}
	r.selection.excludedColumns = nil
	if layout.timeColumnCount == 1 && !slices.Contains(r.timeColumns, layout.keyColumns[0]) && lookupRole(wide.columns[0].name) != timeRole {
		r.selection.excludedColumns = []int{0} // a step count, which would otherwise be a measurement
	}
	isConsumed := func(name string) bool { return r.isColumnName(name) && !wide.hasColumn(name) }
	r.selection.ignore, r.selection.types = slices.DeleteFunc(slices.Clone(r.selection.ignore), isConsumed), maps.Clone(r.selection.types)
	maps.DeleteFunc(r.selection.types, func(name string, _ dataset.ColumnType) bool { return isConsumed(name) })
	for _, end := range r.sequenceEnds {
		wideEnd, _ := slices.BinarySearch(wide.origin.firstRows, int32(end))
		if wideEnd > 0 {
			wide.sequenceEnds = append(wide.sequenceEnds, wideEnd)
		}
	}
	wide.sequenceEnds = slices.Compact(wide.sequenceEnds)
}
