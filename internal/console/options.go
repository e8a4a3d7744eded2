package console

import (
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"

	"latentd/internal/fields"
	"latentd/internal/store"
)

// An optionType is the way in which the text of a form control becomes JSON.
type optionType int

const (
	// valueOption is a number, a list of numbers, a JSON object or list, or else a string.
	valueOption optionType = iota
	textOption
	// listOption is a comma-separated list of strings.
	listOption
	// columnOption is one of the dataset's columns.
	columnOption
)

// An option is a form control for one field of a request, and for the page's query parameter of the same name.
type option struct {
	Name, Label string
	Type        optionType
	// Kinds lists the kinds of model that accept the option, separated by spaces. It is empty if all do.
	Kinds string
	// Default describes what happens if the field is empty.
	Default string
	// Choices, unless nil, makes the control a drop-down list.
	Choices []string

	Value    string
	IsHidden bool
}

// layoutOptions lists the options that both an upload and a request for a stored dataset accept.
var layoutOptions = []option{
	{Name: "time_column", Label: "Time column", Default: "inferred", Type: listOption},
	{Name: "time_format", Label: "Time format", Default: "inferred", Type: textOption},
	{Name: "timezone", Label: "Time zone", Default: "UTC", Type: textOption},
	{Name: "name_column", Label: "Long format: names", Default: "inferred", Type: listOption},
	{Name: "value_column", Label: "Long format: values", Default: "inferred", Type: textOption},
	{Name: "types", Label: "Column types", Default: "valve:category", Type: textOption},
}

var (
	sequenceColumnOption = option{Name: "sequence_column", Label: "Sequence column", Default: "inferred", Type: columnOption}
	columnOrderOption    = option{Name: "columns", Label: "Column order", Default: "as in the model", Type: listOption}
)

// inputOptions lists the options that select data from a stored dataset.
var inputOptions = append([]option{
	{Name: "missing", Label: "Missing values", Default: "such as -999, n/a", Type: listOption},
	{Name: "ignore", Label: "Ignored columns", Default: "none", Type: listOption},
}, layoutOptions...)

// detectionOptions lists the options that turn scores into anomalies and incidents.
var detectionOptions = []option{
	{Name: "false_alarm_rate", Label: "False alarm rate", Default: "0.01"},
	{Name: "false_incident_interval", Label: "False incident interval", Default: "10000 rows"},
	{Name: "direction", Label: "Direction", Default: "both", Choices: []string{"up", "down"}},
	{Name: "min_deviation", Label: "Minimum deviation", Default: "0"},
}

// listColumnNames returns the names of a dataset's columns, or their indices if it has no header.
func listColumnNames(stored store.Dataset) []string {
	names := slices.Clip(stored.Columns)
	for index := len(names); index < stored.Width; index++ {
		names = append(names, strconv.Itoa(index))
	}
	return names
}

// bindOptions returns options with the values of the page's query. columnNames holds the choices of a columnOption.
func (r PageRequest) bindOptions(columnNames []string, options ...option) []option {
	options = slices.Clone(options)
	for i := range options {
		o := &options[i]
		o.Value = r.Query.Get(o.Name)
		if o.Type == columnOption {
			o.Choices = columnNames
		}
	}
	return options
}

func hasAnyValue(options []option) bool {
	return slices.ContainsFunc(options, func(o option) bool { return o.Value != "" && !o.IsHidden })
}

func (o option) splitList() []string {
	items := strings.Split(o.Value, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

// addOptions adds a member for each of options that is visible and has a value.
func (o *object) addOptions(options ...option) {
	for _, field := range options {
		switch {
		case field.IsHidden || strings.TrimSpace(field.Value) == "":
		case field.Type == valueOption:
			o.addFormValue(field.Name, field.Value)
		case field.Type == listOption:
			o.add(field.Name, encodeJSON(field.splitList()))
		default:
			o.addText(field.Name, strings.TrimSpace(field.Value))
		}
	}
}

// listQueryPairs returns the names and values of options, as buildURL takes them.
func listQueryPairs(options ...option) (pairs []string) {
	for _, o := range options {
		value := strings.TrimSpace(o.Value)
		if o.Type == listOption {
			value = strings.Join(o.splitList(), ",")
		}
		if !o.IsHidden {
			pairs = append(pairs, o.Name, value)
		}
	}
	return pairs
}

// parseFields returns the members of o as the API reads them from a request body.
func (o object) parseFields() (*fields.Set, error) { return fields.Parse(jsontext.Value(o.String())) }
