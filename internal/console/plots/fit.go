package plots

import (
	"cmp"
	"math"
	"slices"

	"latentd/internal/models"
)

// drawFit draws the objective at each iteration and, after model selection, the criterion of each candidate.
func (f *figure) drawFit(report *models.Report) {
	trace := report.Trace
	convergence := &panel{title: "Convergence", height: 280,
		x: axis{label: "iteration", interval: interval{0, float64(len(trace) - 1)}.pad(), isInteger: true},
		y: axis{label: FormatObjective(report.Objective), interval: emptySpan.extend(trace...).pad()}}
	convergence.add(func(s surface) {
		s.drawSeries(0, trace, getPaletteColor(0), 2)
		for i := 0; i < len(trace) && len(trace) <= 60; i++ {
			s.drawPoint(float64(i), trace[i], getPaletteColor(0))
		}
	})
	if len(report.Candidates) < 2 {
		f.addRow(convergence)
		return
	}
	f.addRow(convergence, f.newSelectionPanel(report.Candidates))
}

type criterion struct {
	name  string
	value func(models.Candidate) float64
}

func getModelOrder(c models.Candidate) int { return cmp.Or(c.States, c.Components) }

// selectCriteria returns the criteria to draw. A report does not record whether BIC or AIC was used, so both are drawn. If the
// covariance types already give several curves, it returns only the criterion that the chosen candidate minimizes.
func selectCriteria(candidates []models.Candidate, curves int) (label string, selected []criterion) {
	bic := criterion{"BIC", func(c models.Candidate) float64 { return c.BIC }}
	aic := criterion{"AIC", func(c models.Candidate) float64 { return c.AIC }}
	favoursChosen := func(by criterion) bool {
		return slices.MinFunc(candidates, func(a, b models.Candidate) int { return cmp.Compare(by.value(a), by.value(b)) }).Chosen
	}
	switch {
	case slices.ContainsFunc(candidates, func(c models.Candidate) bool { return c.Holdout != nil }):
		return "held-out score (higher is better)", []criterion{{"held out", func(c models.Candidate) float64 {
			return *cmp.Or(c.Holdout, new(math.NaN()))
		}}}
	case curves == 1:
		return "criterion (lower is better)", []criterion{bic, aic}
	case favoursChosen(aic) && !favoursChosen(bic):
		return "AIC (lower is better)", []criterion{aic}
	}
	return "BIC (lower is better)", []criterion{bic}
}

func (f *figure) newSelectionPanel(candidates []models.Candidate) *panel {
	candidates = slices.SortedStableFunc(slices.Values(candidates), func(a, b models.Candidate) int { return getModelOrder(a) - getModelOrder(b) })
	var shapes []string
	for _, c := range candidates {
		if !slices.Contains(shapes, c.CovarianceType) {
			shapes = append(shapes, c.CovarianceType)
		}
	}
	label, selected := selectCriteria(candidates, len(shapes))
	p := &panel{title: "Choice of size", height: 280, y: axis{label: label, interval: emptySpan}, x: axis{label: "components", isInteger: true,
		interval: interval{float64(getModelOrder(candidates[0])) - 0.4, float64(getModelOrder(candidates[len(candidates)-1])) + 0.4}}}
	if candidates[0].States > 0 {
		p.x.label = "states"
	}
	for i, by := range selected {
		for j, shape := range shapes {
			curve := slices.DeleteFunc(slices.Clone(candidates), func(c models.Candidate) bool { return c.CovarianceType != shape })
			name := by.name
			if len(shapes) > 1 {
				name = shape
			}
			f.addLegendEntry(name, rule, getPaletteColor(i+j))
			addCandidates(p, curve, by, i+j)
		}
	}
	p.y.interval = p.y.pad()
	f.addLegendEntry("chosen", ring, ink)
	if slices.ContainsFunc(candidates, func(c models.Candidate) bool { return c.Collapsed }) {
		f.addLegendEntry("collapsed onto a few values", cross, alarm)
	}
	return p
}

func addCandidates(p *panel, candidates []models.Candidate, by criterion, group int) {
	var sizes, values []float64
	for _, c := range candidates {
		sizes, values = append(sizes, float64(getModelOrder(c))), append(values, by.value(c))
	}
	p.y.interval = p.y.extend(values...)
	p.add(func(s surface) {
		s.drawLine(sizes, values, newSolidStyle(getPaletteColor(group), 2))
		for i, c := range candidates {
			if math.IsNaN(values[i]) {
				continue
			}
			point := s.toCanvas(sizes[i], values[i])
			s.drawPoint(sizes[i], values[i], getPaletteColor(group))
			if c.Collapsed {
				drawMarker(s.Canvas, point, cross, alarm)
			}
			if c.Chosen {
				s.SetLineStyle(newSolidStyle(ink, 1.5))
				s.Stroke(newCirclePath(point, 7))
			}
		}
	})
}
