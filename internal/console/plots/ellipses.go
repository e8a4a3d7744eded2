package plots

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/mixture"
	"latentd/internal/numeric"
)

// radius95 is the Mahalanobis distance that holds 95% of a Gaussian in two dimensions: √(−2 log 0.05).
var radius95 = math.Sqrt(-2 * math.Log(0.05))

// computeEllipse returns points on the curve that holds 95% of a Gaussian's marginal in two columns: μ + r·L·(cos θ, sin θ).
func computeEllipse(g gaussian.Distribution, horizontal, vertical int) (xs, ys []float64) {
	const points = 72
	sdX, sdY, correlation := math.Sqrt(g.Variance(horizontal)), math.Sqrt(g.Variance(vertical)), 0.0
	if !g.Diagonal {
		correlation = g.Values[horizontal*g.Dim+vertical] / sdX / sdY
	}
	for i := range points + 1 {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / points)
		xs = append(xs, g.Mean[horizontal]+radius95*sdX*cos)
		ys = append(ys, g.Mean[vertical]+radius95*sdY*(correlation*cos+math.Sqrt(max(1-correlation*correlation, 0))*sin))
	}
	return xs, ys
}

// maxEllipses bounds the plot of an HMM with many states of many components each.
const maxEllipses = 2000

func (d *drawing) newEllipsePanel(horizontal, vertical int) *panel {
	type contour struct {
		component int
		xs, ys    []float64
	}
	var contours []contour
	var centers [][]float64
	extentX, extentY := emptySpan, emptySpan
	for k, component := range d.components {
		parts, x, y := mixture.AsGMM(component), horizontal, vertical
		if elliptical, ok := component.(gaussian.Elliptical); ok {
			contour := elliptical.MatchContour(0, [2]int{horizontal, vertical}, 0.95)
			parts, x, y = mixture.NewGMM([]float64{1}, family.Full, []gaussian.Distribution{contour}), 0, 1
		}
		for _, g := range parts.Gaussians.Distributions[:min(len(parts.Weights), maxEllipses/len(d.components))] {
			xs, ys := computeEllipse(g, x, y)
			contours, extentX, extentY = append(contours, contour{k, xs, ys}), extentX.extend(xs...), extentY.extend(ys...)
		}
		centers = append(centers, numeric.Gather(parts.Gaussians.Distributions[floats.MaxIdx(parts.Weights)].Mean, []int{x, y}))
	}
	d.addNote("An ellipse holds 95%% of its distribution.")

	p := &panel{x: d.newColumnAxis(horizontal, extentX), y: d.newColumnAxis(vertical, extentY), height: 420}
	if d.Data != nil {
		d.addRows(p, d.Data.Values[horizontal], d.Data.Values[vertical])
	}
	p.add(func(s surface) {
		for _, o := range contours {
			if d.Data == nil {
				fillColor := getPaletteColor(o.component)
				fillColor.A = 30
				s.fillArea(o.xs, o.ys, fillColor)
			}
			s.drawLine(o.xs, o.ys, newSolidStyle(getPaletteColor(o.component), 2))
		}
		for k, mean := range centers {
			d.labelComponent(s, k, s.toCanvas(mean[0], mean[1]))
		}
	})
	d.addCrosses(p, d.newRowLocator(horizontal, vertical))
	return p
}
