package table

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/numeric"
)

// longLayout describes a table in long format.
type longLayout struct {
	// keyColumns identify a row of the wide table: the time columns first, and then the sequence column. There may be none.
	keyColumns      []int
	timeColumnCount int
	nameColumns     []int
	valueColumn     int
	keys, names     rowGroups
	// maxJitter is the largest difference between the times that were joined in one row.
	maxJitter time.Duration
}

// Headers that are usual in long format, as normalizeKeyword gives them. Those of weakNameHeaders also occur in other
// tables, so they count only beside one of valueHeaders. Earlier headers take precedence.
var (
	nameHeaders = []string{
		"tagname", "tag", "tagpath", "field", "entityid", "metric", "metricname", "variable", "signal", "signalname", "sensor",
		"sensorname", "pointname", "datapoint", "parameter", "tagid", "sensorid", "pointid", "statisticid", "varname", "variablename",
		"itemid", "nodeid",
	}
	weakNameHeaders = []string{"name", "series", "channel", "point", "measurement", "item", "key", "topic", "path"}
	valueHeaders    = []string{"value", "val", "floatvalue", "numericvalue", "tagvalue", "varvalue", "reading", "state", "wert", "valeur", "valor"}

	stepHeaderPattern = regexp.MustCompile(`(?i)^(t|(elapsed|time|step|cycle|iteration|epoch|year)([^a-z].*)?)$`)
)

func findKeyword(headers []string, name string) int {
	keyword := normalizeKeyword(make([]byte, 0, maxKeywordBytes), name)
	return slices.IndexFunc(headers, func(header string) bool { return header == string(keyword) })
}

func isNameHeader(name string) bool  { return findKeyword(nameHeaders, name) >= 0 }
func isValueHeader(name string) bool { return findKeyword(valueHeaders, name) >= 0 }

// isStepHeader reports whether name denotes a number that orders rows, and is not a date.
func isStepHeader(name string) bool { return stepHeaderPattern.MatchString(name) }

// findLongLayout returns the layout of the table, or nil if it is not in long format. The request's options take
// precedence over the model's schema, and that over the content.
func (r *reshaper) findLongLayout() (_ *longLayout, err error) {
	layout, options := &longLayout{valueColumn: noIndex}, r.selection.long
	all := numeric.Range(len(r.columns))
	if layout.nameColumns, err = r.findNameList(`"name_column" names`, options.nameColumns, all); err != nil {
		return nil, apierror.InField("name_column", err)
	}
	valueColumns, err := r.findColumns(`"value_column" names`, options.valueColumn, all)
	if err != nil {
		return nil, apierror.InField("value_column", err)
	}
	if schema := r.input.Schema; schema != nil && schema.NameColumn != "" {
		if layout.nameColumns == nil {
			layout.nameColumns, _ = r.findNameList("", []string{schema.NameColumn}, filterColumns(all, r.isAvailable))
		}
		if valueColumns == nil {
			valueColumns, _ = r.findColumns("", []string{schema.ValueColumn}, all)
		}
	}
	isRequired := options.isForced() || layout.nameColumns != nil
	if !isRequired && slices.ContainsFunc(all, r.isModelInput) { // the request selects columns of this table
		return nil, nil
	}
	r.findKeyColumns(layout, slices.Concat(layout.nameColumns, valueColumns))
	candidates := filterColumns(all, func(column int) bool {
		return r.isAvailable(column) && !slices.Contains(layout.keyColumns, column) && !slices.Contains(layout.nameColumns, column)
	})
	if valueColumns == nil {
		valueColumns = r.findValueColumns(candidates)
	}
	if len(valueColumns) == 1 {
		layout.valueColumn = valueColumns[0]
	}
	switch {
	case slices.Contains(layout.nameColumns, layout.valueColumn):
		return nil, apierror.InvalidField("value_column", "\"name_column\" and \"value_column\" both name %s: give two columns", r.formatName(layout.valueColumn))
	case layout.valueColumn == noIndex && isRequired:
		return nil, apierror.InvalidField("value_column", "long format has one column of values, but the data has %d: name it in \"value_column\"", len(valueColumns))
	case layout.valueColumn == noIndex || !isRequired && r.input.Columns == nil && layout.timeColumnCount == 0:
		return nil, nil
	}
	return r.completeLayout(layout, candidates, isRequired)
}

// findNameList is findColumns, except that one name that is not a column may be several with commas between them.
func (r *reshaper) findNameList(subject string, names []string, candidates []int) ([]int, error) {
	columns, err := r.findColumns(subject, names, candidates)
	if err != nil && len(names) == 1 && strings.Contains(names[0], ",") {
		return r.findColumns(subject, strings.Split(names[0], ","), candidates)
	}
	return columns, err
}

// findKeyColumns sets the key columns of layout, none of which is in taken. Without a column of timestamps, a step count or
// an elapsed time identifies a row.
func (r *reshaper) findKeyColumns(layout *longLayout, taken []int) {
	layout.keyColumns = filterColumns(r.timeColumns, func(column int) bool { return !slices.Contains(taken, column) })
	for column := 0; column < len(r.columns) && len(layout.keyColumns) == 0; column++ {
		name := r.columns[column].name
		if (lookupRole(name) == timeRole || isStepHeader(name)) && r.isAvailable(column) && !slices.Contains(taken, column) {
			layout.keyColumns = []int{column}
		}
	}
	layout.timeColumnCount = len(layout.keyColumns)
	for column := range r.columns {
		if r.isListed(column, r.selection.sequenceColumn) {
			layout.keyColumns = append(layout.keyColumns, column)
		}
	}
}

// findValueColumns returns the candidates that may hold the values. Beside a usual header for names, a usual header
// for values decides, as exports add numeric columns such as a table number or a quality detail. Otherwise the only
// numeric column that is not constant does.
func (r *reshaper) findValueColumns(candidates []int) []int {
	hasNames := r.selection.long.isForced() || slices.ContainsFunc(r.columns, func(c column) bool { return isNameHeader(c.name) })
	if headerMatches := r.sortByHeader(candidates, valueHeaders); hasNames && len(headerMatches) > 0 &&
		(r.isNumeric(headerMatches[0]) || !slices.ContainsFunc(candidates, r.isValueCandidate)) {
		return headerMatches[:1]
	}
	numbers := filterColumns(candidates, r.isValueCandidate)
	varying := filterColumns(numbers, func(column int) bool { return !r.columns[column].isConstant() })
	if len(varying) == 1 {
		return varying
	}
	return numbers
}

func (r *reshaper) isValueCandidate(column int) bool {
	return r.isMeasurement(column) && !isNameHeader(r.columns[column].name) && r.isNumeric(column)
}

// sortByHeader returns the columns that have one of headers, in the order of headers.
func (r *reshaper) sortByHeader(columns []int, headers []string) []int {
	rank := func(column int) int { return findKeyword(headers, r.columns[column].name) }
	return slices.SortedStableFunc(slices.Values(filterColumns(columns, func(column int) bool { return rank(column) >= 0 })),
		func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
}

// completeLayout groups the rows of layout, and finds its name columns among candidates unless it has them. It returns
// nil if there are none and isRequired is false.
func (r *reshaper) completeLayout(layout *longLayout, candidates []int, isRequired bool) (_ *longLayout, err error) {
	const maxCandidates = 8 // each takes a pass over the rows
	candidates = filterColumns(candidates, func(column int) bool { return column != layout.valueColumn })
	headerMatches := r.sortByHeader(candidates, nameHeaders)
	if isValueHeader(r.columns[layout.valueColumn].name) {
		headerMatches = append(headerMatches, r.sortByHeader(candidates, weakNameHeaders)...)
	}
	texts := slices.Concat(headerMatches, filterColumns(candidates, func(column int) bool {
		role := r.detectRole(column)
		return !slices.Contains(headerMatches, column) && (role == valueRole || role == idRole || !r.isNamed) && r.isCategory(column)
	}))
	texts = texts[:min(len(texts), maxCandidates)]
	if layout.nameColumns == nil && len(texts) == 0 {
		if isRequired {
			return nil, apierror.InvalidField("name_column", "no column of names was found beside \"value_column\": name it in \"name_column\"")
		}
		return nil, nil
	}
	if layout.keys, err = r.groupKeys(layout.keyColumns); err != nil {
		return nil, err
	}
	if layout.nameColumns == nil && r.input.Columns != nil {
		if layout, err = r.findModelNames(layout, texts); layout == nil {
			return nil, err
		}
	}
	seriesColumns := layout.nameColumns
	if seriesColumns == nil { // all text that may be part of a name
		seriesColumns = filterColumns(texts, func(column int) bool { return !r.profileColumn(column).hasUniqueText })
	}
	series, err := r.groupNames(seriesColumns)
	if err != nil {
		return nil, err
	}
	if err := r.alignKeys(layout, series); err != nil {
		return nil, err
	}
	if layout.nameColumns != nil {
		layout.names = series
		return layout, nil
	}
	isUnique, err := r.chooseNameColumns(layout, texts, len(headerMatches) > 0)
	if err != nil || !isRequired && !r.isLongFormat(layout, candidates, isUnique, len(headerMatches) > 0) {
		return nil, err
	}
	return layout, nil
}

// groupNames is groupRows, which it skips if columns are those of the previous call.
func (r *reshaper) groupNames(columns []int) (_ rowGroups, err error) {
	if r.nameGroups.codes == nil || !slices.Equal(columns, r.groupedColumns) {
		r.groupedColumns = columns
		r.nameGroups, err = r.groupRows(columns, r.reserve)
	}
	return r.nameGroups, err
}

// groupKeys groups the rows by keyColumns, and by sequence if the input has sequences.
func (r *reshaper) groupKeys(keyColumns []int) (rowGroups, error) {
	if r.sequenceEnds == nil {
		return r.groupRows(keyColumns, r.reserve)
	}
	sequences := column{cells: make([]float64, 0, r.rowCount)}
	for _, end := range r.sequenceEnds {
		for len(sequences.cells) < end {
			sequences.cells = append(sequences.cells, float64(end))
		}
	}
	extended := Table{columns: append(slices.Clip(r.columns), sequences), rowCount: r.rowCount}
	return extended.groupRows(append(slices.Clip(keyColumns), len(r.columns)), r.reserve)
}

// findModelNames completes layout with the first of candidates that holds the name of one of the model's columns. It
// returns nil if none does.
func (r *reshaper) findModelNames(layout *longLayout, candidates []int) (_ *longLayout, err error) {
	modelColumns := indexNames(r.input.Columns)
	for _, column := range candidates {
		layout.nameColumns = []int{column}
		if layout.names, err = r.groupNames(layout.nameColumns); err != nil {
			return nil, err
		}
		for _, row := range layout.names.firstRows {
			if modelColumns[foldName(r.formatLongName(layout, int(row)))] {
				return layout, nil
			}
		}
	}
	return nil, nil
}

func foldName(name string) string { return strings.ToLower(dataset.CleanName(name)) }

// indexNames returns the set of the folded names in lists.
func indexNames(lists ...[]string) map[string]bool {
	index := make(map[string]bool)
	for _, name := range slices.Concat(lists...) {
		index[foldName(name)] = true
	}
	return index
}

// chooseNameColumns sets the names of layout to the smallest set of candidates under which a time rarely has a name twice, such as
// a field and a host, and reports whether it found them. If isFirstRequired, they include the first candidate, which is
// also the result if the search fails.
func (r *reshaper) chooseNameColumns(layout *longLayout, candidates []int, isFirstRequired bool) (isUnique bool, err error) {
	if isFirstRequired && len(candidates) == 1 {
		layout.nameColumns = candidates
		layout.names, err = r.groupNames(candidates)
		return false, err
	}
	maxRepeatCount := len(layout.keys.firstRows) / repeatedTimeDivisor
	var chosen []int
	for repeatCount := r.rowCount; repeatCount > maxRepeatCount; {
		best, bestNames := []int(nil), rowGroups{}
		for i, column := range candidates {
			if slices.Contains(chosen, column) || isFirstRequired && chosen == nil && i > 0 || repeatCount == 0 {
				continue
			}
			columns := slices.Sorted(slices.Values(append(slices.Clip(chosen), column)))
			names, err := r.groupNames(columns)
			if err != nil {
				return false, err
			}
			if count := countRepeatedRows(layout.keys, names); count < repeatCount {
				best, bestNames, repeatCount = columns, names, count
			}
		}
		if best == nil {
			return false, nil
		}
		if chosen == nil || repeatCount <= maxRepeatCount {
			layout.nameColumns, layout.names = best, bestNames
		}
		chosen = best
	}
	return true, nil
}

// repeatedTimeDivisor allows a series to repeat one time in this many, as a clock change or a resent batch does.
const repeatedTimeDivisor = 10

// countRepeatedRows returns the number of wide rows that are needed only because a key has a name more than once.
func countRepeatedRows(keys, names rowGroups) int {
	_, firstRows := assignRows(keys, names.codes, len(names.firstRows))
	return len(firstRows) - len(keys.firstRows)
}

// isLongFormat reports whether a table that no option describes has layout. With a usual header, the names need only
// recur. Otherwise they must share their times, which a category such as the state of a machine does not.
func (r *reshaper) isLongFormat(layout *longLayout, otherColumns []int, isUnique, hasNameHeader bool) bool {
	nameCount, keyCount := len(layout.names.firstRows), len(layout.keys.firstRows)
	if nameCount == 1 {
		// One series needs no pivot, unless its export has constant numbers that would be read as measurements, or
		// statuses among its values.
		numbers := filterColumns(otherColumns, r.isValueCandidate)
		return hasNameHeader && !slices.ContainsFunc(numbers, func(column int) bool { return !r.columns[column].isConstant() }) &&
			(len(numbers) > 0 || r.hasUnlistedStatus(layout.valueColumn))
	}
	const maxCellsPerRow = 4
	sharesTimes := isUnique && 4*r.rowCount >= 5*keyCount && nameCount*keyCount <= maxCellsPerRow*r.rowCount && keyCount > 1
	return sharesTimes || hasNameHeader && (nameCount < r.rowCount || keyCount == 1)
}
