package plots

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/numeric"
)

// ColumnNames returns the values that "x" and "y" accept: the model's column names, or else their indices.
func ColumnNames(document *catalog.Document) []string {
	input := document.Input()
	names := input.Columns
	for j := len(names); j < input.ColumnCount; j++ {
		names = append(names, strconv.Itoa(j))
	}
	return names
}

// getColumnLabel returns the label of a column's axis.
func (d *drawing) getColumnLabel(column int) string {
	switch {
	case d.Document.Input().Columns != nil:
		return d.names[column]
	case d.Data != nil && d.Data.Columns != nil:
		return d.Data.Columns[column]
	case len(d.names) == 1:
		return "value"
	}
	return "column " + d.names[column]
}

func (d *drawing) chooseColumns() error {
	for _, choice := range [][2]string{{"x", d.x}, {"y", d.y}} {
		field, requested := choice[0], strings.TrimSpace(choice[1])
		if requested == "" {
			continue
		}
		column := dataset.FindName(d.names, requested)
		if position, err := strconv.Atoi(requested); column < 0 && err == nil && position < len(d.names) {
			column = position
		}
		if column < 0 {
			nearest, _ := fields.FindNearestName(requested, d.names)
			return apierror.InvalidAt("/"+field, "the model has no column %.80q: give one of its %s by name or position, such as %.80q",
				requested, FormatCount(len(d.names), "column", "columns"), cmp.Or(nearest, d.names[0]))
		}
		if !slices.Contains(d.selectedColumns, column) {
			d.selectedColumns = append(d.selectedColumns, column)
		}
	}
	return nil
}

// selectAxisColumns returns the selected columns, or else the first two numeric ones. With one column, vertical is −1.
func (d *drawing) selectAxisColumns() (horizontal, vertical int) {
	switch {
	case len(d.selectedColumns) == 2:
		return d.selectedColumns[0], d.selectedColumns[1]
	case len(d.selectedColumns) == 1:
		return d.selectedColumns[0], -1
	case len(d.names) == 1:
		return 0, -1
	case len(d.names) > 2:
		d.addNote("These are 2 of the model's %d columns; x and y choose others.", len(d.names))
	}
	numericColumns := d.listNumericColumns()
	return numericColumns[0], numericColumns[1]
}

func (d *drawing) isCategoryColumn(column int) bool {
	isCategory := d.Document.Input().IsCategory
	return isCategory != nil && isCategory[column]
}

func (d *drawing) listNumericColumns() []int {
	return slices.DeleteFunc(numeric.Range(len(d.names)), d.isCategoryColumn)
}

// hasNumericAxes reports whether the chosen columns are numeric or, if none was chosen, whether two columns are.
func (d *drawing) hasNumericAxes() bool {
	if d.selectedColumns != nil {
		return !slices.ContainsFunc(d.selectedColumns, d.isCategoryColumn)
	}
	return len(d.listNumericColumns()) >= 2
}

// selectColumn returns the first selected column, or else column 0.
func (d *drawing) selectColumn() int {
	if d.selectedColumns != nil {
		return d.selectedColumns[0]
	}
	if len(d.names) > 1 {
		d.addNote("This is 1 of the model's %d columns; x chooses another.", len(d.names))
	}
	return 0
}

// selectColumns returns the selected columns, or else the first maxCount.
func (d *drawing) selectColumns(maxCount int) []int {
	if d.selectedColumns != nil {
		return d.selectedColumns
	}
	if len(d.names) > maxCount {
		d.addNote("The first %d of %d columns are listed; x and y choose others.", maxCount, len(d.names))
	}
	return numeric.Range(min(len(d.names), maxCount))
}

// newColumnAxis returns an axis that covers extent and the column's values, if there is a dataset.
func (d *drawing) newColumnAxis(column int, extent interval) axis {
	if d.Data == nil {
		return axis{label: d.getColumnLabel(column), interval: extent.pad()}
	}
	return d.newAxis(d.getColumnLabel(column), extent, d.Data.Values[column])
}

func (d *drawing) newAxis(label string, extent interval, values []float64) axis {
	extent, clipped := extent.extendToInliers(values)
	if clipped {
		d.addNote("Rows that lie far beyond an axis are drawn at its end.")
	}
	return axis{label: label, interval: extent.pad()}
}
