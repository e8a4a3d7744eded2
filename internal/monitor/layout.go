package monitor

import (
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/table"
	"latentd/internal/timestamp"
)

// checkInterleavedSeries returns a client error if an entity of data appears to hold several series that an unused text
// column distinguishes. The rows of all series but one would be dropped as duplicates.
func checkInterleavedSeries(data *dataset.Data) error {
	// Two interleaved series make half of the rows conflict. A repeated hour of daylight saving time affects far fewer.
	const maxConflictFraction = 1.0 / 3
	if data.Schema == nil || data.Times == nil {
		return nil
	}
	index := slices.IndexFunc(data.Schema.Columns, func(c dataset.Column) bool {
		return c.Role == dataset.UnusedRole && (c.Type == dataset.CategoryColumn || c.Type == dataset.IdentifierColumn)
	})
	if index < 0 {
		return nil
	}
	conflictCount := countConflictingRows(data)
	if float64(conflictCount) <= maxConflictFraction*float64(data.RowCount()) {
		return nil
	}
	return apierror.InvalidAt("/data", `%d of %d rows repeat an entity's timestamp with other values, and would be dropped as duplicates: `+
		`add the column that distinguishes them, such as %.40q, to the monitor's "entity_columns", or send it as "name_column" for long format`,
		conflictCount, data.RowCount(), data.Schema.Columns[index].Name)
}

// countConflictingRows counts the rows that have the time of the preceding row of their sequence, and other values.
func countConflictingRows(data *dataset.Data) (conflictCount int) {
	for sequence := range data.SequenceEnds() {
		span := data.SequenceSpan(sequence)
		for row := span.From + 1; row < span.To; row++ {
			hasChanged := func(column []float64) bool { return math.Float64bits(column[row]) != math.Float64bits(column[row-1]) }
			if data.Times[row] != timestamp.Missing && data.Times[row] == data.Times[row-1] && slices.ContainsFunc(data.Values, hasChanged) {
				conflictCount++
			}
		}
	}
	return conflictCount
}

// listUnmodelledColumns returns the first few columns of content that were empty or absent in the table that set m.Layout.
func (m *Monitor) listUnmodelledColumns(content *table.Table) (names []string) {
	const maxNameCount = 10
	layout := m.Layout
	if layout == nil || m.Columns != nil || layout.Columns == nil || layout.Schema == nil || layout.Schema.NameColumn != "" {
		return nil
	}
	isKnown := make(map[string]bool, len(layout.Schema.Columns))
	for _, column := range layout.Schema.Columns {
		isKnown[column.Name] = column.Role != dataset.UnusedRole || column.Type != dataset.NumberColumn
	}
	for _, name := range content.ColumnNames() {
		if len(names) < maxNameCount && !isKnown[name] && dataset.FindName(layout.Columns, name) < 0 && dataset.FindName(m.EntityColumns, name) < 0 {
			names = append(names, name)
		}
	}
	return names
}
