package console

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"latentd/internal/console/plots"
	"latentd/internal/dataset"
)

// A column is a dataset column in the fit form.
type column struct {
	// Name is the column's index if the dataset has no header.
	Name, Label, Summary string
	// IsAssigned is set if an option such as "target" names the column, which then cannot be selected.
	IsSelected, IsAssigned bool
}

// assignedRoles describes the column that each of these options names.
var assignedRoles = map[string]string{"target": "target", "sequence_column": "sequence column", "label_column": "label column", "weight_column": "weight column"}

// findAssignedRole returns the role that an option of the form gives to a column, or "".
func (page *fitPage) findAssignedRole(columnName string) string {
	for _, o := range page.Options {
		if o.Type == columnOption && !o.IsHidden && o.Value != "" && o.Value == columnName {
			return assignedRoles[o.Name]
		}
	}
	return ""
}

// addColumnSelection adds the checked columns to body. Without a header, "columns" would name the columns instead of
// selecting them, so it lists the others in "ignore".
func (page *fitPage) addColumnSelection(body *object, checkedNames []string) {
	if page.hasHeader() {
		body.add("columns", encodeJSON(slices.DeleteFunc(slices.Clone(checkedNames), func(name string) bool { return page.findAssignedRole(name) != "" })))
		return
	}
	ignoredNames := slices.DeleteFunc(listColumnNames(*page.Dataset), func(name string) bool {
		return slices.Contains(checkedNames, name) || page.findAssignedRole(name) != ""
	})
	if len(ignoredNames) > 0 {
		body.add("ignore", encodeJSON(ignoredNames))
	}
}

// listSchemaColumns returns the columns as the fit reads them or, if data is nil, as the upload inferred them.
func (page *fitPage) listSchemaColumns(data *dataset.Data) (columns []dataset.Column) {
	schema := page.Dataset.Schema
	if data != nil {
		schema = cmp.Or(data.Schema, schema)
	}
	if schema != nil {
		return schema.Columns
	}
	for _, name := range listColumnNames(*page.Dataset) {
		columns = append(columns, dataset.Column{Name: name, Role: dataset.FeatureRole})
	}
	return columns
}

// describeColumns lists the dataset's columns with their roles. data is nil if the fit is invalid.
func (page *fitPage) describeColumns(data *dataset.Data, checkedNames []string) {
	featureIndex := 0
	for index, described := range page.listSchemaColumns(data) {
		c := column{Name: described.Name, Label: cmp.Or(described.Name, "(no header)"), IsSelected: described.Role == dataset.FeatureRole}
		valueIndex := featureIndex
		if !page.hasHeader() {
			c.Name, c.Label = strconv.Itoa(index), "column "+strconv.Itoa(index)
		} else if data != nil {
			valueIndex = slices.Index(data.Columns, c.Name)
		}
		if c.IsSelected {
			featureIndex++
		}
		if page.HasColumnSelection && (data == nil || page.hasHeader()) {
			c.IsSelected = slices.Contains(checkedNames, c.Name)
		}
		switch role := page.findAssignedRole(c.Name); {
		case role != "":
			c.Summary, c.IsSelected, c.IsAssigned = role, true, true
		case c.IsSelected && data != nil && valueIndex >= 0 && valueIndex < data.ColumnCount():
			c.Summary = summarizeColumn(data.Values[valueIndex], data.GetStrings(valueIndex))
		case c.IsSelected:
			c.Summary = "used"
		case described.Role == dataset.FeatureRole || described.Role == dataset.UnusedRole:
			c.Summary = "not used"
		default:
			c.Summary = string(described.Role) + " column"
		}
		page.Columns = append(page.Columns, c)
	}
	if data == nil {
		return
	}
	page.Notes = slices.Clone(data.Notes)
	if data.SequenceOffsets != nil {
		page.Notes = append(page.Notes, "the rows make "+plots.FormatCount(len(data.SequenceOffsets), "sequence", "sequences"))
	}
}

func summarizeColumn(values []float64, symbols []string) string {
	low, high, missingCount := math.Inf(1), math.Inf(-1), 0
	for _, value := range values {
		if math.IsNaN(value) {
			missingCount++
		} else if value < low || value > high {
			low, high = min(low, value), max(high, value)
		}
	}
	summary := formatNumber(low) + " to " + formatNumber(high)
	if symbols != nil {
		summary = plots.FormatCount(len(symbols), "symbol", "different symbols")
	}
	switch missingCount {
	case 0:
		return summary
	case len(values):
		return "empty"
	}
	return summary + ", " + plots.FormatCount(missingCount, "missing", "missing")
}
