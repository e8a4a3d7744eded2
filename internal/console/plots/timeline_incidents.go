package plots

import (
	"cmp"
	"image/color"
	"math"
	"slices"

	"latentd/internal/detector"
	"latentd/internal/detector/incident"
)

const (
	// minResponsibleZ is the |z| from which a column other than the first shares the responsibility for an anomalous row.
	minResponsibleZ = 3
	// minResponsibleContribution is the same bound for the contribution to an incident.
	minResponsibleContribution = 0.1
	// anyColumn selects the anomalies and incidents of every column.
	anyColumn = -1
)

// incidentColor is translucent, so that the band shows through it.
var incidentColor = color.NRGBA{alarm.R, alarm.G, alarm.B, 34}

// ListResponsibleCells returns the first cell of explanation, and the others that have a large |z|.
func ListResponsibleCells(explanation detector.Explanation) (cells []detector.Deviation) {
	for i, cell := range explanation.Columns {
		if i == 0 || math.Abs(cell.Z) >= minResponsibleZ {
			cells = append(cells, cell)
		}
	}
	return cells
}

// ListResponsibleColumns returns the first column of an incident, and the others that have a large contribution.
func ListResponsibleColumns(fault incident.Incident) []incident.Column {
	count := min(1, len(fault.Columns))
	for count < len(fault.Columns) && fault.Columns[count].Contribution >= minResponsibleContribution {
		count++
	}
	return fault.Columns[:count]
}

// indexResponsibleColumns records the responsible columns of each explained row.
func (d *drawing) indexResponsibleColumns(explanations []detector.Explanation) {
	d.responsibleColumns = make(map[int][]int, len(explanations))
	for _, explanation := range explanations {
		for _, cell := range ListResponsibleCells(explanation) {
			d.responsibleColumns[explanation.Row] = append(d.responsibleColumns[explanation.Row], cell.Column)
		}
	}
}

func (d *drawing) isResponsible(row, column int) bool {
	return column == anyColumn || len(d.names) == 1 || slices.Contains(d.responsibleColumns[row], column)
}

func (d *drawing) isIncidentVisible(fault incident.Incident) bool {
	return fault.End.Row >= d.visibleRows.From && fault.Start.Row < d.visibleRows.To
}

// shadeIncidents shades the rows of the incidents for which column is responsible.
func (d *drawing) shadeIncidents(p *panel, column int) {
	var spans []interval
	for _, fault := range d.incidents {
		hasColumn := slices.ContainsFunc(ListResponsibleColumns(fault), func(c incident.Column) bool { return c.Index == column })
		if d.isIncidentVisible(fault) && (hasColumn || column == anyColumn || len(d.names) == 1) {
			spans = append(spans, interval{float64(fault.Start.Row) - 0.5, float64(fault.End.Row) + 0.5})
		}
	}
	if spans == nil {
		return
	}
	d.addLegendEntry("incident", patch, incidentColor)
	p.add(func(s surface) {
		const minPixelCount = 4 // keeps a short incident visible in a long series
		minLength := minPixelCount * s.x.length() / float64(s.Size().X)
		for _, span := range mergeSpans(spans, minLength) {
			s.fillBox(span, s.y, incidentColor)
		}
	})
}

// mergeSpans widens each of spans to minLength, and returns their union in increasing order.
func mergeSpans(spans []interval, minLength float64) (merged []interval) {
	for i, span := range spans {
		padding := max(minLength-span.length(), 0) / 2
		spans[i] = interval{span.low - padding, span.high + padding}
	}
	slices.SortFunc(spans, func(a, b interval) int { return cmp.Compare(a.low, b.low) })
	for _, span := range spans {
		if last := len(merged) - 1; last >= 0 && span.low <= merged[last].high {
			merged[last].high = max(merged[last].high, span.high)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

// computeResponsibility returns each column's total contribution to the visible incidents, plus the fraction of the
// visible anomalies for which it is responsible.
func (d *drawing) computeResponsibility() []float64 {
	totals := make([]float64, len(d.names)+1) // the last is for a regression's separate target
	for _, fault := range d.incidents {
		for _, column := range ListResponsibleColumns(fault) {
			if d.isIncidentVisible(fault) {
				totals[column.Index] += column.Contribution
			}
		}
	}
	for row, columns := range d.responsibleColumns {
		for _, column := range columns {
			if d.isRowVisible(row) {
				totals[column] += 1 / float64(len(d.responsibleColumns))
			}
		}
	}
	return totals[:len(d.names)]
}
