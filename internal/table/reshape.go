package table

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/numeric"
)

// longOptions holds "name_column" and "value_column". Each is nil if it is absent.
type longOptions struct {
	nameColumns, valueColumn []string
}

func readLongOptions(set *fields.Set) longOptions {
	const maxNameColumns = 8
	options := longOptions{valueColumn: readColumnName(set, "value_column")}
	if name, ok := set.ScalarString("name_column"); ok {
		options.nameColumns = []string{name}
		return options
	}
	options.nameColumns = readList(set, "name_column", maxNameColumns)
	if set.Has("name_column") && len(options.nameColumns) == 0 {
		set.Fail("name_column", "\"name_column\" is empty: name a column, or omit the field")
	}
	return options
}

func (o longOptions) isForced() bool { return o.nameColumns != nil || o.valueColumn != nil }

// reshaper holds the state of the steps that precede the selection of columns. Each replaces the selector's table.
type reshaper struct {
	selector
	selection Selection

	timeColumns, qualityColumns []int
	goodValues                  []string // the dataset.Column.GoodValue of each quality column
	// nameGroups is the last result of groupNames, for groupedColumns.
	nameGroups     rowGroups
	groupedColumns []int
	columnsByStem  map[string][]int // built on demand by findStemColumns
}

// Select returns the data for a model with the given input spec. It applies quality columns and pivots long format
// first. A column shares memory with the table unless its values need conversion or reordering.
func (t *Table) Select(selection Selection, input dataset.InputSpec) (*dataset.Data, error) {
	if input.IsTraining && t.lacksLineBreaks && t.rowCount == 1 {
		return nil, newLineError(1, "the body is one line, which is too little to fit: "+lineBreakHint+", or set header=false to fit one row")
	}
	t.defaults.applyTo(&selection)
	if t.format == formatPrometheus {
		t = t.matchSeriesNames(input.Columns)
	}
	t = t.applySchemaDecimal(input.Schema)
	if selection.columns == nil && selection.ignore == nil {
		t = t.nameColumnsFromSchema(input.Schema)
	}
	mayBeLong := t.mayBeLong(&selection, &input)
	if !mayBeLong && !t.mayHaveQuality(&input) {
		return t.selectData(selection, input)
	}
	r := &reshaper{selection: selection, selector: selector{
		Table: t, input: input, missing: newMissingValues(input.MissingTokens, selection.missing), data: &dataset.Data{Notes: slices.Clip(t.notes)},
		sequenceColumn: noIndex, weightColumn: noIndex, targetColumn: noIndex, stateLabelColumn: noIndex,
	}}
	layout, err := r.analyze(mayBeLong)
	if err != nil {
		return nil, err
	}
	if layout == nil && (r.qualityColumns == nil || !t.mayHaveQuality(&input)) {
		return t.selectData(selection, input)
	}
	return r.reshapeAndSelect(layout)
}

// mayBeLong is a test without allocations that excludes most tables that are not in long format.
func (t *Table) mayBeLong(selection *Selection, input *dataset.InputSpec) bool {
	switch {
	case selection.long.isForced():
		return true
	case len(t.columns) < 2 || t.format == formatPrometheus || isUnnamedModel(input):
		return false
	case input.Schema != nil && input.Schema.NameColumn != "" && t.hasColumn(input.Schema.NameColumn):
		return true
	case input.Columns != nil && t.isNamed:
		return !t.hasColumn(input.Columns[0])
	case input.Columns != nil: // an excerpt without its header
		return t.format == formatCSV && input.Schema != nil && input.Schema.NameColumn != "" && slices.ContainsFunc(t.columns, mayHoldNames)
	}
	return input.Type != dataset.Symbols && selection.sequenceColumn == nil && t.sequenceEnds == nil && len(t.columns) > 2 &&
		slices.ContainsFunc(t.columns, mayHoldNames)
}

func mayHoldNames(c column) bool {
	return len(c.text) > 0 && !c.containsTimes() || isNameHeader(c.name)
}

// mayHaveQuality is a test without allocations that excludes most tables that have no quality column. A model without a
// schema reads its columns as they are.
func (t *Table) mayHaveQuality(input *dataset.InputSpec) bool {
	if len(t.columns) <= max(1, len(input.Columns)) || !t.isNamed || isUnnamedModel(input) || input.Columns != nil && input.Schema == nil {
		return false
	}
	for i := range t.columns {
		if t.columns[i].mayHoldQuality() {
			return true
		}
	}
	return hasQualityRole(input.Schema)
}

func hasQualityRole(schema *dataset.Schema) bool {
	return schema != nil && slices.ContainsFunc(schema.Columns, func(c dataset.Column) bool { return c.Role == dataset.QualityRole })
}

// nameColumnsFromSchema returns t with the training table's column names, if t is a CSV file of that width without a
// header and that table had quality columns, which apply by name. Otherwise it returns t.
func (t *Table) nameColumnsFromSchema(schema *dataset.Schema) *Table {
	if t.isNamed || t.format != formatCSV || !hasQualityRole(schema) || schema.NameColumn != "" {
		return t
	}
	names := make([]string, len(schema.Columns))
	for i, described := range schema.Columns {
		names[i] = described.Name
	}
	named, err := t.WithColumns(names)
	if err != nil { // the width differs, or a name repeats
		return t
	}
	return named
}

func isUnnamedModel(input *dataset.InputSpec) bool {
	return input.Columns == nil && input.ColumnCount > 0 && !input.IsTraining
}

func (t *Table) hasColumn(name string) bool {
	return t.isNamed && slices.ContainsFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

// analyze finds the time and quality columns, and returns the layout of the table if it is in long format.
func (r *reshaper) analyze(mayBeLong bool) (_ *longLayout, err error) {
	if !r.isNamed && r.selection.columns != nil { // "columns" then names the columns instead of selecting them
		named, namingErr := r.WithColumns(r.selection.columns)
		if namingErr != nil && r.selection.long.isForced() {
			return nil, namingErr
		}
		if namingErr != nil {
			return nil, nil //nolint:nilerr // selectData may still assign the names to the numeric columns, or else reports the error
		}
		r.Table, r.selection.columns = named, nil
	}
	types := maps.Clone(r.selection.types)
	maps.DeleteFunc(types, func(name string, _ dataset.ColumnType) bool { return !r.isColumnName(name) }) // it may be a name in long format
	if err := r.declareTypes(types); err != nil {
		return nil, err
	}
	if r.timeColumns, err = r.findTimeColumns(&r.selection); err != nil {
		return nil, err
	}
	r.findQualityColumns()
	if !mayBeLong {
		return nil, nil
	}
	return r.findLongLayout()
}

// reshapeAndSelect applies the quality columns, pivots the table unless layout is nil, and selects the model's columns.
func (r *reshaper) reshapeAndSelect(layout *longLayout) (*dataset.Data, error) {
	source := r.Table
	if r.qualityColumns != nil {
		if err := r.applyQuality(); err != nil {
			return nil, err
		}
	}
	r.selection.excludedColumns = r.qualityColumns
	if layout != nil {
		if err := r.pivotTable(layout); err != nil {
			return nil, err
		}
	}
	r.notes = r.data.Notes // both steps gave r a table of its own
	data, err := r.selectData(r.selection, r.input)
	if err != nil || data.Schema == nil || data.Schema == r.input.Schema {
		return data, err
	}
	for i, column := range r.qualityColumns {
		described := dataset.Column{Name: source.columns[column].name, Type: dataset.CategoryColumn, Role: dataset.QualityRole, GoodValue: r.goodValues[i]}
		if layout == nil {
			data.Schema.Columns[column] = described
		} else if source.isNamed {
			data.Schema.Columns = append(data.Schema.Columns, described)
		}
	}
	if layout != nil {
		data.Schema.NameColumn, data.Schema.ValueColumn = source.joinIdentifiers(layout.nameColumns...), source.joinIdentifiers(layout.valueColumn)
	}
	return data, nil
}

// joinIdentifiers returns the names by which a request refers to columns, with commas between them.
func (t *Table) joinIdentifiers(columns ...int) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = t.columns[column].name
		if !t.isNamed {
			names[i] = strconv.Itoa(column)
		}
	}
	return strings.Join(names, ",")
}

func (r *reshaper) reserve(byteCount int64) error { return r.selection.reserve(byteCount) }

// isColumnName reports whether name, as a request gives it, refers to a column.
func (r *reshaper) isColumnName(name string) bool {
	column, err := r.findColumn(name, numeric.Range(len(r.columns)))
	return column != noIndex || err != nil
}

// isListed reports whether one of lists names column.
func (r *reshaper) isListed(column int, lists ...[]string) bool {
	name := r.joinIdentifiers(column)
	return slices.ContainsFunc(lists, func(names []string) bool { return dataset.FindName(names, name) >= 0 })
}

// isSpecial reports whether the request names column as that of the sequences, the weights or the labels.
func (r *reshaper) isSpecial(column int) bool {
	return r.isListed(column, r.selection.sequenceColumn, r.selection.weightColumn) ||
		r.input.LabelColumn != "" && r.isListed(column, []string{r.input.LabelColumn})
}

// isModelInput reports whether the request or the model names column as one to read.
func (r *reshaper) isModelInput(column int) bool {
	return r.isListed(column, r.selection.columns, r.input.Columns) || r.readsCategories() && r.isDeclaredCategory(column) ||
		r.input.Target != "" && r.isListed(column, []string{r.input.Target})
}

// hasRequestedRole reports whether the request or the model says what column is for.
func (r *reshaper) hasRequestedRole(column int) bool {
	return r.isSpecial(column) || r.isModelInput(column) || r.columns[column].declaredType != "" ||
		r.isListed(column, r.selection.ignore, r.selection.long.nameColumns, r.selection.long.valueColumn)
}

// isAvailable reports whether column may hold the names or the values of long format.
func (r *reshaper) isAvailable(column int) bool {
	return !slices.Contains(r.timeColumns, column) && !slices.Contains(r.qualityColumns, column) &&
		!r.isSpecial(column) && !r.isListed(column, r.selection.ignore)
}

// isMeasurement reports whether column is available, and holds neither times nor row identifiers.
func (r *reshaper) isMeasurement(column int) bool {
	c := &r.columns[column]
	return r.isAvailable(column) && r.detectRole(column) == valueRole && !isStepHeader(c.name) && (isValueHeader(c.name) || !r.isRecordNumber(column))
}

// findTrainingColumn returns the description of the named column in the model's training data. Its role is
// dataset.UnusedRole if there is none.
func (r *reshaper) findTrainingColumn(name string) dataset.Column {
	if r.input.Schema != nil {
		for _, described := range r.input.Schema.Columns {
			if strings.EqualFold(described.Name, name) {
				return described
			}
		}
	}
	return dataset.Column{Role: dataset.UnusedRole}
}
