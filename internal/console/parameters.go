package console

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"latentd/internal/catalog"
	"latentd/internal/console/plots"
	"latentd/internal/models/family"
	"latentd/internal/models/regression"
)

// maxTableSize is the maximum number of rows, and of columns, in a parameter table.
const maxTableSize = 40

// listScalarFields returns the members of a document that are strings or numbers.
func listScalarFields(document jsontext.Value) (properties []keyValue, err error) {
	var members map[string]jsontext.Value
	err = json.Unmarshal(document, &members)
	delete(members, "format")
	delete(members, "kind")
	delete(members, "state")                                                // binary data in base64
	if string(members["lags"]) == "0" && string(members["window"]) == "1" { // the defaults, which not every kind can change
		delete(members, "lags")
		delete(members, "window")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var text string
		var value float64
		switch member := members[name]; {
		case member.Kind() == '"' && json.Unmarshal(member, &text) == nil:
		case member.Kind() == '0' && json.Unmarshal(member, &value) == nil:
			text = formatNumber(value)
		default:
			continue
		}
		properties = append(properties, keyValue{strings.ReplaceAll(name, "_", " "), text})
	}
	return properties, err
}

// newParameterTable returns the main parameters of a model, or nil if it has no tabular form.
func newParameterTable(document *catalog.Document) *dataTable {
	if model, ok := document.Model.(plots.Regressor); ok {
		return new(newCoefficientTable(model.Summary(), plots.ColumnNames(document)))
	}
	components, noun, weights := plots.ListComponents(document.Model)
	if components == nil {
		return nil
	}
	names := plots.ColumnNames(document)
	table := dataTable{Caption: "Mean ± standard deviation", Headings: slices.Clone(names[:min(len(names), maxTableSize)])}
	if _, symbolic := components[0].(family.Symbolic); symbolic {
		table = dataTable{Caption: "Probabilities", Headings: []string{"most probable symbols"}}
	}
	if len(components) > maxTableSize || len(names) > maxTableSize {
		table.Caption += ", of the first " + strconv.Itoa(maxTableSize)
	}
	for k, component := range components[:min(len(components), maxTableSize)] {
		row := []string{"all rows"}
		if noun != "" {
			row = []string{noun + " " + strconv.Itoa(k), plots.FormatPercent(weights[k])}
		}
		table.Rows = append(table.Rows, append(row, formatMoments(component, len(table.Headings))...))
	}
	if noun != "" {
		table.Headings = slices.Insert(table.Headings, 0, "share")
	}
	return &table
}

func newCoefficientTable(summary regression.Summary, names []string) dataTable {
	if summary.Target >= 0 {
		names = slices.Delete(slices.Clone(names), summary.Target, summary.Target+1)
	}
	table := dataTable{Caption: plots.FormatCount(len(summary.Terms), "term", "terms") + " in use", Headings: []string{"coefficient"}}
	if len(summary.Terms) > maxTableSize {
		table.Caption += ", of which these are the first " + strconv.Itoa(maxTableSize)
	}
	for _, term := range summary.Terms[:min(len(summary.Terms), maxTableSize)] {
		var name string
		switch term.Power {
		case 0:
			name = fmt.Sprintf("kernel at %.4g", summary.RelevanceVectors[term.Index][:min(len(names), 6)])
		case 1:
			name = names[term.Index]
		default:
			name = fmt.Sprintf("%s^%d", names[term.Index], term.Power)
		}
		value, uncertainty := formatWithUncertainty(term.Coefficient, term.SD, 2)
		if !math.IsNaN(term.SD) {
			value += " ± " + uncertainty
		}
		table.Rows = append(table.Rows, []string{name, value})
	}
	return table
}

// formatMoments returns the mean and standard deviation of each of a component's first columns.
func formatMoments(component family.Components, columns int) (cells []string) {
	means, variances := component.Moments(0)
	if symbolic, ok := component.(family.Symbolic); ok {
		for _, symbol := range plots.TopIndices(means, 6) {
			if means[symbol] >= 0.005 || cells == nil {
				cells = append(cells, symbolic.SymbolVocabulary().Symbols[symbol]+" "+plots.FormatPercent(means[symbol]))
			}
		}
		return []string{strings.Join(cells, " · ")}
	}
	categories := family.GetCategoryDistributions(component)
	for j, mean := range means[:columns] {
		if categories != nil && categories[j] != nil {
			cells = append(cells, formatMoments(categories[j], 1)...)
			continue
		}
		value, uncertainty := formatWithUncertainty(mean, math.Sqrt(variances[j]), 3)
		cells = append(cells, value+" ± "+uncertainty)
	}
	return cells
}
