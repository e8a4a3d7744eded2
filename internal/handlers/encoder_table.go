package handlers

import (
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/models"
)

// buildTable returns the columns of a tabular response: the result's series or, if it has none, its totals. The totals
// have one row per sequence if bySequence is true, and otherwise a single row.
func (e *resultEncoder) buildTable() (seriesList []models.Series, bySequence bool, err error) {
	if e.Records != nil && len(e.Series) > 0 {
		return nil, false, apierror.InvalidAt("/fields", `%q and %q differ in length, so they cannot form one table: choose one with "fields"`, e.RecordsName, e.Series[0].Name)
	}
	if e.Records != nil {
		return e.Records, false, nil
	}
	for i := range e.Series {
		if countRows(&e.Series[i]) != countRows(&e.Series[0]) {
			return nil, false, apierror.InvalidAt("/fields", `%q and %q differ in length, so they cannot form one table: choose one with "fields"`,
				e.Series[0].Name, e.Series[i].Name)
		}
	}
	if len(e.Series) > 0 {
		return e.Series, false, nil
	}
	if e.Explanations != nil {
		return nil, false, apierror.InvalidAt("/fields", `explanations alone cannot form a table: add "anomaly" to "fields"`)
	}
	if e.Incidents != nil {
		return nil, false, apierror.InvalidAt("/fields", `incidents cannot form a table: accept application/json, or add "anomaly" to "fields"`)
	}
	bySequence = e.hasSequences() && !slices.ContainsFunc(e.Totals, func(total catalog.Total) bool { return total.BySequence == nil })
	for _, total := range flattenTotals("", e.Totals) {
		if !bySequence {
			total.BySequence = []float64{total.Value}
		}
		seriesList = append(seriesList, models.NewSeries(total.Name, total.BySequence))
	}
	if bySequence {
		seriesList = append(seriesList, e.BySequence...)
	}
	for i := range seriesList {
		seriesList[i].Unaligned = true
	}
	return seriesList, bySequence, nil
}

// flattenTotals replaces each nested total by its parts, named "total_part".
func flattenTotals(prefix string, totals []catalog.Total) (flat []catalog.Total) {
	for _, total := range totals {
		total.Name = prefix + total.Name
		if total.Parts == nil {
			flat = append(flat, total)
		}
		flat = append(flat, flattenTotals(total.Name+"_", total.Parts)...)
	}
	return flat
}
