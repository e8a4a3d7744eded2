package plots

import (
	"image/color"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"latentd/internal/apierror"
	"latentd/internal/memory"
	"latentd/internal/models"
)

// drawSamples draws samples from the model.
func (d *drawing) drawSamples() error {
	const count = 2000
	sampler, ok := d.Document.Model.(models.Sampler)
	if !ok {
		return apierror.InvalidAt("/model", "sample does not apply to a model of kind %q", d.Document.Kind)
	}
	if err := memory.Reserve(d.ctx, memory.Float64Bytes(count*(d.Document.Input().ColumnCount+1))); err != nil {
		return err
	}
	drawn, err := sampler.Sample(d.ctx, models.InferenceOptions{Count: count})
	if err != nil {
		return err
	}
	if drawn.Symbols != nil {
		frequencies := d.newSymbolBarPanel("share of the samples", 0, drawn.Symbols, computeFrequencies(drawn.Values[0], len(drawn.Symbols)))
		frequencies.title = "Symbols"
		d.addRow(newSequencesPanel(drawn, drawn.Sequences), frequencies)
		return nil
	}
	horizontal, vertical := d.selectAxisColumns()
	sampleAxis := func(column int) axis {
		extent, _ := emptySpan.extendToInliers(drawn.Values[column])
		return d.newColumnAxis(column, extent)
	}
	label := FormatCount(count, "sample", "samples")
	if vertical < 0 {
		d.addLegendEntry(label, rule, getPaletteColor(0))
		d.addRow(d.newSampleHistogram(sampleAxis(horizontal), drawn.Values[horizontal], horizontal))
		return nil
	}
	samples := &panel{title: label, x: sampleAxis(horizontal), y: sampleAxis(vertical), height: 400}
	samples.add(func(s surface) {
		s.drawScatter(drawn.Values[horizontal], drawn.Values[vertical], func(int) color.Color { return tintColor(getPaletteColor(0), 0.7) })
	})
	if d.Data == nil {
		d.addRow(samples)
		return nil
	}
	rows := &panel{title: FormatCount(d.Data.RowCount(), "row", "rows"), x: samples.x, y: samples.y}
	samples.height, rows.height = 340, 340
	d.addRows(rows, d.Data.Values[horizontal], d.Data.Values[vertical])
	d.addCrosses(rows, d.newRowLocator(horizontal, vertical))
	d.addRow(samples, rows)
	return nil
}

func (d *drawing) newSampleHistogram(horizontal axis, samples []float64, column int) *panel {
	p, h := &panel{x: horizontal, y: axis{label: "density"}, height: 340}, chooseBins(horizontal, samples)
	if d.Data != nil {
		h = d.addHistogram(p, d.Data.Values[column])
	}
	var xs, ys []float64
	for i, heights := range h.computeHeights(samples, nil) {
		xs, ys = append(xs, h.getInterval(i).low, h.getInterval(i).high), append(ys, heights[0], heights[0])
	}
	p.y.interval = interval{0, p.y.extend(ys...).pad().high}
	p.add(func(s surface) { s.drawLine(xs, ys, newSolidStyle(getPaletteColor(0), 2)) })
	d.addRug(p, column)
	return p
}

// newSequencesPanel lists one sampled sequence per line. Without sequences, it wraps a single stream.
func newSequencesPanel(samples *models.Samples, sequences []float64) *panel {
	p := &panel{title: "Samples", unframed: true, height: 280, x: axis{interval: interval{0, 1}}, y: axis{interval: interval{0, 1}}}
	p.add(func(s surface) {
		style, symbols := s.textHandler.newStyle(textSize, ink, text.XLeft, text.YTop), samples.Values[0]
		for top, next := s.Max.Y, 0; top > s.Min.Y+lineHeight && next < len(symbols); top -= lineHeight {
			first, line := next, ""
			continues := func() bool { return next < len(symbols) && (sequences == nil || sequences[next] == sequences[first]) }
			for ; continues(); next++ {
				longer := strings.TrimSpace(line + " " + truncateMiddle(samples.Symbols[int(symbols[next])], style, s.Size().X/2))
				if style.Width(longer+" …") > s.Size().X {
					break
				}
				line = longer
			}
			if sequences != nil && continues() {
				line += " …"
				for continues() {
					next++
				}
			}
			s.FillText(style, vg.Point{X: s.Min.X, Y: top}, line)
		}
	})
	return p
}
