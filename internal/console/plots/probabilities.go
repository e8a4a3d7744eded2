package plots

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/vg"

	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// maxAxisNames is the number of symbols or columns that an axis lists.
const maxAxisNames = 16

// TopIndices returns the indices of the maxCount largest values, in decreasing order of value.
func TopIndices(values []float64, maxCount int) []int {
	order := numeric.Range(len(values))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	return order[:min(maxCount, len(order))]
}

// newProbabilityHeatmap draws probabilities as shaded cells, with their values if they fit.
func newProbabilityHeatmap(horizontal, vertical axis, probability func(row, column int) float64) *panel {
	columns, rows := int(horizontal.length()), int(vertical.length())
	p := &panel{x: horizontal, y: vertical, gridless: true, height: vg.Length(max(240, 60+18*min(rows, maxAxisNames)))}
	p.add(func(s surface) {
		labelsFit := s.Size().X/vg.Length(columns) >= 34 && s.Size().Y/vg.Length(rows) >= 14
		gapX, gapY := 0.6*float64(columns)/float64(s.Size().X), 0.6*float64(rows)/float64(s.Size().Y)
		for row := range rows {
			for column := range columns {
				x, y, value := float64(column), -float64(row), probability(row, column)
				depth := math.Sqrt(value) // so that rare events show
				s.fillBox(interval{x - 0.5 + gapX, x + 0.5 - gapX}, interval{y - 0.5 + gapY, y + 0.5 - gapY}, interpolateColor(newOpaqueColor(0xf4f6f8), newOpaqueColor(0x27415c), depth))
				if labelsFit && depth > 0.6 {
					s.drawLabel(s.toCanvas(x, y), formatProbability(value), white)
				} else if labelsFit {
					s.drawLabel(s.toCanvas(x, y), formatProbability(value), ink)
				}
			}
		}
	})
	return p
}

// newBarPanel draws a bar for each probability and, unless observed is nil, one for the observed frequency.
func (d *drawing) newBarPanel(label string, names axis, probabilities, observed []float64) *panel {
	p := &panel{y: names, gridless: true, height: vg.Length(70 + 26*len(probabilities)),
		x: axis{label: label, interval: interval{0, interval{}.extend(probabilities...).extend(observed...).pad().high}}}
	if observed != nil {
		d.addLegendEntry("model", patch, tintColor(getPaletteColor(0), 0.7))
		d.addLegendEntry("share of the rows", ring, ink)
	}
	p.add(func(s surface) {
		for i, probability := range probabilities {
			y := -float64(i)
			s.fillBox(interval{0, probability}, interval{y - 0.35, y + 0.35}, tintColor(getPaletteColor(0), 0.7))
			if observed != nil && !math.IsNaN(observed[i]) {
				drawMarker(s.Canvas, s.toCanvas(observed[i], y), ring, ink)
			}
		}
	})
	return p
}

// computeFrequencies returns the relative frequency of each index in values.
func computeFrequencies(values []float64, indices int) []float64 {
	frequencies := make([]float64, indices)
	for _, value := range values {
		if !math.IsNaN(value) {
			frequencies[int(value)]++
		}
	}
	floats.Scale(1/max(floats.Sum(frequencies), 1), frequencies)
	return frequencies
}

// newSymbolBarPanel draws the most probable symbols.
func (d *drawing) newSymbolBarPanel(label string, column int, symbols []string, probabilities []float64) *panel {
	selected := d.selectTopSymbols(probabilities)
	var observed []float64
	if d.Data != nil {
		frequencies := computeFrequencies(d.Data.Values[column], len(d.Data.GetStrings(column)))
		observed = make([]float64, len(selected))
		for i, symbol := range selected {
			if found := slices.Index(d.Data.GetStrings(column), symbols[symbol]); found >= 0 {
				observed[i] = frequencies[found]
			}
		}
	}
	return d.newBarPanel(label, newCategoryAxis(d.getSymbolAxisLabel(column), numeric.Gather(symbols, selected), true), numeric.Gather(probabilities, selected), observed)
}

func (d *drawing) selectTopSymbols(probabilities []float64) []int {
	if len(probabilities) > maxAxisNames {
		d.addNote("These are the %d most probable of %s.", maxAxisNames, FormatCount(len(probabilities), "symbol", "symbols"))
	}
	return TopIndices(probabilities, maxAxisNames)
}

func (d *drawing) getSymbolAxisLabel(column int) string {
	if d.Document.Input().Columns == nil {
		return "symbol"
	}
	return d.names[column]
}

// newCategoricalPanel draws the categorical distribution of a column in each component.
func (d *drawing) newCategoricalPanel(column int, marginals []family.Components) *panel {
	symbols := marginals[0].(family.Symbolic).SymbolVocabulary().Symbols
	probabilities, highest := make([][]float64, len(d.components)), make([]float64, len(symbols))
	for k, component := range marginals {
		probabilities[k], _ = component.Moments(0)
		for i, probability := range probabilities[k] {
			highest[i] = max(highest[i], probability)
		}
	}
	if d.noun == "" {
		return d.newSymbolBarPanel("probability", column, symbols, probabilities[0])
	}
	selected := d.selectTopSymbols(highest)
	return newProbabilityHeatmap(newCategoryAxis(d.noun, d.listStateNames(), false), newCategoryAxis(d.getSymbolAxisLabel(column), numeric.Gather(symbols, selected), true),
		func(row, state int) float64 { return probabilities[state][selected[row]] })
}

// newBernoulliPanel draws the probabilities of Bernoulli components.
func (d *drawing) newBernoulliPanel() *panel {
	selected := d.selectColumns(maxAxisNames)
	var headings []string
	var observed []float64
	for _, column := range selected {
		headings = append(headings, d.getColumnLabel(column))
		if d.Data != nil {
			observed = append(observed, computeFrequencies(d.Data.Values[column], 2)[1])
		}
	}
	probabilities := make([][]float64, len(d.components))
	for k, component := range d.components {
		means, _ := component.Moments(0)
		probabilities[k] = numeric.Gather(means, selected)
	}
	if d.noun == "" {
		return d.newBarPanel("probability of a 1", newCategoryAxis("column", headings, true), probabilities[0], observed)
	}
	return newProbabilityHeatmap(newCategoryAxis(d.noun, d.listStateNames(), false), newCategoryAxis("probability of a 1 in", headings, true),
		func(row, state int) float64 { return probabilities[state][row] })
}
