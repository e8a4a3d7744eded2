package table

import (
	"io"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/numeric"
	"latentd/internal/timestamp"
)

// ReadLayoutOptions reads the options that describe a table whatever model reads it: "types", "sequence_column", and those
// of times and of long format. It records any error in set.
func ReadLayoutOptions(set *fields.Set) Selection {
	return Selection{sequenceColumn: readColumnName(set, "sequence_column"), types: ReadDeclaredTypes(set), time: readTimeOptions(set), long: readLongOptions(set)}
}

// layoutDefaults holds the layout options that were stored with a table, as the request gave them.
type layoutDefaults struct {
	sequenceColumn, timeColumns []string
	timeFormat, timezone        string
	long                        longOptions
}

func (d *layoutDefaults) isEmpty() bool {
	return d.sequenceColumn == nil && d.timeColumns == nil && d.timeFormat == "" && d.timezone == "" && !d.long.isForced()
}

// applyTo sets the options that selection lacks. The sequence column and long format exclude each other, so they are
// replaced together, and a column that selection ignores is not used.
func (d *layoutDefaults) applyTo(selection *Selection) {
	if d.isEmpty() {
		return
	}
	isIgnored := func(name string) bool { return dataset.FindName(selection.ignore, name) >= 0 }
	if selection.sequenceColumn == nil && !selection.long.isForced() && !slices.ContainsFunc(slices.Concat(d.sequenceColumn, d.long.nameColumns), isIgnored) {
		selection.sequenceColumn, selection.long = d.sequenceColumn, d.long
	}
	if selection.time.columnNames == nil && !slices.ContainsFunc(d.timeColumns, isIgnored) {
		selection.time.columnNames = d.timeColumns
	}
	if selection.time.format == (timestamp.Format{}) {
		selection.time.format, _ = timestamp.ParseFormat(d.timeFormat)
	}
	if selection.time.location == nil {
		selection.time.location, _ = timestamp.LoadLocation(d.timezone)
	}
}

// Schema returns the schema that WithSchema inferred, or nil.
func (t *Table) Schema() *dataset.Schema { return t.schema }

// WithSchema returns a copy of the table that shares its cells, and has options, from ReadLayoutOptions, as the defaults of
// every Select. Its schema is that of a fit of an ordered numeric model. If there are no options and such a fit cannot read
// the table, the copy has no schema, because another selection may still read it.
func (t *Table) WithSchema(options Selection) (*Table, error) {
	typed, err := t.WithTypes(options.types)
	if err != nil {
		return nil, err
	}
	result := *typed
	result.defaults = layoutDefaults{options.sequenceColumn, options.time.columnNames, options.time.format.String(), "", options.long}
	if options.time.location != nil {
		result.defaults.timezone = options.time.location.String()
	}
	options.types, options.isSchemaOnly = nil, true
	data, err := result.Select(options, dataset.InputSpec{IsTraining: true, Ordered: true, AllowsMissing: true})
	if err == nil {
		result.schema = data.Schema
	} else if !result.defaults.isEmpty() {
		return nil, err
	}
	return &result, nil
}

// describeTable is selectData for Data.Schema alone. It converts no values, so an invalid one is not an error.
func (s *selector) describeTable(selection *Selection) (*dataset.Data, error) {
	if len(s.columns) > 1 && (s.isNamed || slices.ContainsFunc(s.columns, func(c column) bool { return len(c.text) > 0 })) {
		if err := selection.reserve(bytesPerTime * int64(s.rowCount)); err != nil {
			return nil, err
		}
	}
	candidates := numeric.Range(len(s.columns))
	if err := s.resolveLayout(selection, candidates); err != nil {
		return nil, err
	}
	selected, _ := s.selectDefaultColumns(filterColumns(candidates, func(column int) bool { return !s.isUsed[column] })) // it fails if there are none
	for _, column := range selected {
		s.isUsed[column] = true
	}
	s.data.Values = [][]float64{s.columns[0].cells} // for the row count
	if s.sequenceColumn != noIndex && !s.isSequenceInferred {
		if err := selection.reserve(bytesPerSequenceRow * int64(s.rowCount)); err != nil {
			return nil, err
		}
	}
	if err := s.groupSequences(); err != nil {
		return nil, err
	}
	s.data.Times = gatherTimes(s.time.times, s.data.InputPositions)
	s.describeColumns(selected)
	for _, column := range filterColumns(selected, s.isCategory) { // the table has no numbers
		s.data.Schema.Columns[column].Type = dataset.CategoryColumn
	}
	s.describeTimes()
	return s.data, nil
}

// LoadSchema reads the schema at the start of the size bytes that WriteTo wrote, and no cells. It returns nil if the table
// has none.
func LoadSchema(r io.Reader, size int64) (schema *dataset.Schema, err error) {
	d, err := newDecoder(r, size, tableSignature)
	if err != nil {
		return nil, err
	}
	transferSchemaSection(d, &schema)
	return schema, d.err
}

// transferSchemaSection defines the section that starts a stored table. It has a checksum, so that it can be read alone.
func transferSchemaSection(c codec, schema **dataset.Schema) {
	if c.formatVersion() >= 3 {
		transferOptionalSchema(c, schema)
		c.transferChecksum()
	}
}

func (d *layoutDefaults) transferFields(c codec) {
	for _, list := range []*[]string{&d.sequenceColumn, &d.timeColumns, &d.long.nameColumns, &d.long.valueColumn} {
		transferList(c, list, transferString)
	}
	transferString(c, &d.timeFormat)
	transferString(c, &d.timezone)
}
