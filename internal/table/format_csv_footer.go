package table

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

var statisticLabels = []string{"min", "minimum", "max", "maximum", "avg", "average", "mean", "median", "count", "stdev", "stddev", "standarddeviation", "mittelwert"}

// dropSummaryRows removes the last rows that have the name of a statistic or a total in a column of times.
func (t *Table) dropSummaryRows() {
	hasSummaryLabel := func(row int) bool {
		return slices.ContainsFunc(t.columns, func(c column) bool {
			label := string(c.token(row))
			return label != "" && (findKeyword(statisticLabels, label) >= 0 || isTotalsLabel(label)) && c.containsTimes()
		})
	}
	rowCount := t.rowCount
	for rowCount > 1 && t.rowCount-rowCount < len(statisticLabels) && hasSummaryLabel(rowCount-1) {
		rowCount--
	}
	if rowCount == t.rowCount {
		return
	}
	t.notes = append(t.notes, fmt.Sprintf("skipped %s of summary statistics from line %d", formatCount(t.rowCount-rowCount, "row"), t.lines.findLine(rowCount)))
	t.rowCount = rowCount
	for i := range t.columns {
		c := &t.columns[i]
		c.cells, c.decimals = c.cells[:rowCount], c.decimals[:min(len(c.decimals), rowCount)]
	}
}

func isTotalsLabel(label string) bool {
	return slices.Contains(totalsLabels, strings.ToLower(strings.TrimSuffix(label, ":")))
}

var totalsLabels = []string{
	"total", "totals", "grand total", "sum", "summe", "gesamt", "somme", "suma", "totale", "totaal", "итого", "合計", "合计",
}

// checkTotalsRow returns an error if the last row is a spreadsheet's totals row: it has one of totalsLabels, and in
// some column it equals the sum of the other rows.
func (t *Table) checkTotalsRow() error {
	lastRow := t.rowCount - 1
	hasTotalsLabel := slices.ContainsFunc(t.columns, func(c column) bool { return isTotalsLabel(string(c.token(lastRow))) })
	if !hasTotalsLabel || lastRow < 2 {
		return nil
	}
	for i := range t.columns {
		c, sum, lastValue := &t.columns[i], 0.0, 0.0
		for row, value := range c.cells {
			if math.IsNaN(value) {
				value, _ = t.numberFormat.parseNumber(c.token(row))
			}
			sum, lastValue = sum+lastValue, value
		}
		if math.Abs(sum-lastValue) < 0.01*math.Abs(lastValue) { // 1% tolerance, because the values may be rounded
			return newLineError(t.lines.findLine(lastRow), "this row contains the totals of the rows above it: remove it")
		}
	}
	return nil
}
