package plots

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/models/regression"
	"latentd/internal/numeric"
)

// A section is a regression's predictive curve along one input, with the other inputs fixed.
type section struct {
	across        axis
	xs, means, sd []float64
}

// interpolateMean interpolates the curve.
func (c section) interpolateMean(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	position := c.across.normalize(x) * float64(len(c.xs)-1)
	i := min(int(position), len(c.xs)-2)
	return c.means[i] + (position-float64(i))*(c.means[i+1]-c.means[i])
}

// drawRegression draws the curve along one input. With several inputs, the rows also get a panel of their own.
func (d *drawing) drawRegression(model Regressor) error {
	summary, target := model.Summary(), "target"
	var columns []int // of the inputs
	for column := range d.names {
		if column != summary.Target {
			columns = append(columns, column)
		} else {
			target = d.getColumnLabel(column)
		}
	}
	input := 0
	if i := slices.IndexFunc(d.selectedColumns, func(column int) bool { return column != summary.Target }); i >= 0 {
		input = slices.Index(columns, d.selectedColumns[i])
	}
	c, err := d.computeSection(model, summary, columns, input)
	if err != nil {
		return err
	}
	p := d.newIntervalPanel(c, target)
	row := []*panel{p}
	if len(columns) > 1 {
		d.addNote("The curve holds the other inputs at typical values; x chooses among the %d.", len(columns))
	}
	if d.Data != nil && summary.Target >= 0 {
		xs, ys := d.Data.Values[columns[input]], d.Data.Values[summary.Target]
		if len(columns) > 1 {
			observed, predicted, err := d.newObservedPanel(model, summary.Target, target)
			if err != nil {
				return err
			}
			moved := make([]float64, len(ys))
			for i := range moved {
				moved[i] = c.interpolateMean(xs[i]) + (ys[i] - predicted[i])
			}
			d.addNote("An adjusted row lies as far from the curve as it does from its own prediction.")
			ys, target, row, p.height = moved, target+", adjusted", append(row, observed), observed.height
		}
		p.y = d.newAxis(target, p.y.interval, ys)
		d.addRows(p, xs, ys)
		d.addCrosses(p, func(row int) (x, y float64) { return xs[row], ys[row] })
	} else {
		p.y.interval = p.y.pad()
	}
	p.add(func(s surface) {
		s.drawLine(c.xs, c.means, newSolidStyle(getPaletteColor(0), 2))
		for _, vector := range summary.RelevanceVectors {
			drawMarker(s.Canvas, s.toCanvas(vector[input], c.interpolateMean(vector[input])), ring, ink)
		}
	})
	if len(summary.RelevanceVectors) > 0 {
		d.addLegendEntry(FormatCount(len(summary.RelevanceVectors), "relevance vector", "relevance vectors"), ring, ink)
	}
	d.addRow(row...)
	return nil
}

func (d *drawing) computeSection(model Regressor, summary regression.Summary, columns []int, input int) (c section, err error) {
	const points = 400
	extent := emptySpan
	if d.Data == nil {
		extent = interval{summary.Centers[input] - summary.Bandwidths[input], summary.Centers[input] + summary.Bandwidths[input]}
	}
	for _, vector := range summary.RelevanceVectors {
		extent = extent.extend(vector[input])
	}
	c.across = d.newColumnAxis(columns[input], extent)
	inputs := numeric.NewColumns(len(columns), points)
	for j, column := range columns {
		typical := summary.Centers[j]
		if d.Data != nil {
			if sample := sampleSorted(d.Data.Values[column]); sample != nil {
				typical = sample[len(sample)/2]
			}
		}
		floats.AddConst(typical, inputs[j])
	}
	c.xs = floats.Span(inputs[input], c.across.low, c.across.high)
	c.means, c.sd, err = model.At(d.ctx, inputs)
	return c, err
}

// newIntervalPanel returns a panel with the 95% prediction interval. The caller pads its vertical axis.
func (d *drawing) newIntervalPanel(c section, target string) *panel {
	const z95 = 1.96
	var xs, ys []float64
	for _, side := range []float64{-z95, z95} {
		for i, x := range c.xs {
			if y := c.means[i] + side*c.sd[i]; !math.IsNaN(y) {
				xs, ys = append(xs, x), append(ys, y)
			}
		}
		slices.Reverse(xs) // so that the second side starts where the first ended
		slices.Reverse(ys)
	}
	p := &panel{x: c.across, y: axis{label: target, interval: emptySpan.extend(ys...)}, height: 400}
	d.addLegendEntry("prediction", rule, getPaletteColor(0))
	d.addLegendEntry("95% of new rows", patch, tintColor(getPaletteColor(0), 0.16))
	p.add(func(s surface) { s.fillArea(xs, ys, tintColor(getPaletteColor(0), 0.16)) })
	return p
}

// newObservedPanel draws each row's target against its prediction, and returns the predictions.
func (d *drawing) newObservedPanel(model Regressor, column int, target string) (*panel, []float64, error) {
	if err := memory.Reserve(d.ctx, 3*8*int64(d.Data.RowCount())); err != nil {
		return nil, nil, err
	}
	predicted, _, err := model.At(d.ctx, slices.Delete(slices.Clone(d.Data.Values), column, column+1))
	if err != nil {
		return nil, nil, err
	}
	observed := d.Data.Values[column]
	extent, _ := emptySpan.extendToInliers(predicted)
	p := &panel{y: d.newAxis(target, extent, observed), height: 340}
	p.x = axis{label: "prediction from all inputs", interval: p.y.interval}
	d.addRows(p, predicted, observed)
	p.add(func(s surface) {
		s.drawLine([]float64{s.x.low, s.x.high}, []float64{s.y.low, s.y.high}, newSolidStyle(getPaletteColor(0), 2))
	})
	d.addCrosses(p, func(row int) (x, y float64) { return predicted[row], observed[row] })
	return p, predicted, nil
}

// Regressor is a model with a predictive curve and a table of coefficients.
type Regressor interface {
	models.Predictor
	Summary() regression.Summary
	At(ctx context.Context, inputs [][]float64) (mean, sd []float64, err error)
}
