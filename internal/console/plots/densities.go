package plots

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
	"gonum.org/v1/plot/vg"

	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
)

// A marginal is one component's distribution in one column.
type marginal struct {
	density func(x float64) float64
	// knots are the values that a curve must pass through, so that no narrow peak is missed.
	knots []float64
	// isDiscrete is set if the support is the integers.
	isDiscrete bool
}

func newMarginal(component family.Components, column int) marginal {
	gaussians, ok := component.(gaussian.Mixture)
	if !ok {
		return newMomentMarginal(component, column)
	}
	weights, distributions := gaussians.GaussianMixture()
	var m marginal
	normals := make([]distuv.Normal, len(weights))
	for i, g := range distributions {
		normals[i] = distuv.Normal{Mu: g.Mean[column], Sigma: math.Sqrt(g.Variance(column))}
		for z := -3.5; z <= 3.5 && i < maxLabeledComponents; z += 0.5 {
			m.knots = append(m.knots, normals[i].Mu+z*normals[i].Sigma)
		}
	}
	m.density = func(x float64) (sum float64) {
		for i, normal := range normals {
			sum += weights[i] * normal.Prob(x)
		}
		return sum
	}
	return m
}

// newMomentMarginal returns the marginal of a component that implements family.MarginalDensity, over the range of four
// standard deviations around its mean.
func newMomentMarginal(component family.Components, column int) marginal {
	means, variances := component.Moments(0)
	mean, radius := means[column], 4*math.Sqrt(variances[column])
	density := func(x float64) float64 { return component.(family.MarginalDensity).MarginalDensity(0, column, x) }
	counts, ok := component.(family.Counts)
	if !ok {
		return marginal{density, []float64{mean - radius, mean, mean + radius}, false}
	}
	return marginal{density, []float64{max(math.Floor(mean-radius), 0), math.Floor(mean), min(math.Ceil(mean+radius), counts.MaxCount())}, true}
}

// chooseCurvePoints returns the abscissas at which curves are evaluated over an interval.
func chooseCurvePoints(horizontal interval, knots []float64, isInteger bool) []float64 {
	xs := append(floats.Span(make([]float64, 300), horizontal.low, horizontal.high), knots...)
	for i := 0; i < len(xs) && isInteger; i++ {
		xs[i] = math.Round(xs[i])
	}
	xs = slices.DeleteFunc(xs, func(x float64) bool { return horizontal.clamp(x) != x || isInteger && x < 0 })
	slices.Sort(xs)
	return slices.Compact(xs)
}

// getDensityWeights returns the weight of each component's density, and whether the weights sum to 1. An HMM's occupancy
// depends on the sequence length, so its weights are the state frequencies in the data, or all 1 without data.
func (d *drawing) getDensityWeights() (_ []float64, sumsToOne bool) {
	switch {
	case d.transition == nil:
		return d.weights, true
	case d.assignments != nil:
		return computeFrequencies(d.assignments, len(d.components)), true
	}
	return slices.Repeat([]float64{1}, len(d.components)), false
}

// newDensityPanel draws each component's weighted density in one column, over a histogram of the rows.
func (d *drawing) newDensityPanel(column int) *panel {
	marginals, extent, counts := make([]marginal, len(d.components)), emptySpan, true
	var knots []float64
	for k, component := range d.components {
		marginals[k] = newMarginal(component, column)
		extent, counts = extent.extend(marginals[k].knots...), counts && marginals[k].isDiscrete
		if k < maxLabeledComponents {
			knots = append(knots, marginals[k].knots...)
		}
	}
	p := &panel{x: d.newColumnAxis(column, extent), y: axis{label: "density", interval: interval{}}, height: 340}
	if counts {
		p.x.isInteger, p.y.label, p.x.interval = true, "probability", p.x.extend(extent.low-0.6, extent.high+0.6)
	}
	if d.Data != nil {
		d.addHistogram(p, d.Data.Values[column])
	}

	weights, sumsToOne := d.getDensityWeights()
	shared := chooseCurvePoints(p.x.interval, knots, counts)
	total := make([]float64, len(shared))
	var peaks [][2]float64
	for k, m := range marginals {
		for i, x := range shared {
			total[i] += weights[k] * m.density(x)
		}
		xs := chooseCurvePoints(emptySpan.extend(m.knots...), m.knots, m.isDiscrete)
		if k >= maxLabeledComponents || len(xs) < 2 {
			xs = m.knots
		}
		ys := make([]float64, len(xs))
		for i, x := range xs {
			ys[i] = weights[k] * m.density(x)
		}
		p.y.interval, peaks = p.y.extend(ys...), append(peaks, [2]float64{xs[floats.MaxIdx(ys)], floats.Max(ys)})
		p.add(func(s surface) { s.drawCurve(xs, ys, getPaletteColor(k), m.isDiscrete) })
	}
	if len(marginals) > 1 && sumsToOne {
		p.y.interval = p.y.extend(total...)
		d.addLegendEntry("all together", dashes, ink)
		p.add(func(s surface) { s.drawLine(shared, total, newDashedStyle(ink, 1.25)) })
	}
	p.y.interval = interval{0, interval{0, 1.1 * p.y.high}.pad().high}
	p.add(func(s surface) {
		for k, peak := range peaks {
			d.labelComponent(s, k, s.toCanvas(peak[0], peak[1]).Add(vg.Point{Y: 13}))
		}
	})
	d.addRug(p, column)
	return p
}

// drawCurve draws a density, with a dot at each value if the support is a few integers.
func (s surface) drawCurve(xs, ys []float64, markColor color.Color, counts bool) {
	s.drawLine(xs, ys, newSolidStyle(markColor, 2))
	for i := 0; i < len(xs) && counts && s.x.length() < 80; i++ {
		s.drawPoint(xs[i], ys[i], markColor)
	}
}

// addRug marks the anomalies along the bottom edge of a panel.
func (d *drawing) addRug(p *panel, column int) {
	d.addAnomalies(p, func(row int) (x, y float64) { return d.Data.Values[column][row], p.y.interpolate(0.025) })
}
