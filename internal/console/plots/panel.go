package plots

import (
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const textSize = 12

// A panel is a pair of axes with the layers that are drawn on them.
type panel struct {
	title  string
	x, y   axis
	height vg.Length
	// gridless omits the grid, and unframed also omits the axes.
	gridless, unframed bool
	layers             []func(surface)
}

func (p *panel) add(layer func(surface)) { p.layers = append(p.layers, layer) }

type plotter func(draw.Canvas, *plot.Plot)

func (p plotter) Plot(c draw.Canvas, on *plot.Plot) { p(c, on) }

// buildPlot converts the panel to a plot of the given size.
func (p *panel) buildPlot(handler *textHandler, size vg.Point) *plot.Plot {
	built := plot.New()
	built.BackgroundColor = nil
	built.Title.TextStyle = handler.newStyle(textSize, ink, text.XCenter, text.YTop)
	built.Title.Text, built.Title.Padding = truncateMiddle(p.title, built.Title.TextStyle, size.X), 6
	p.x.apply(&built.X, handler, size.X-70, false, size.X/2)
	p.y.apply(&built.Y, handler, size.Y-30, true, size.X/3)
	if p.unframed {
		built.HideAxes()
	}
	built.Add(plotter(func(c draw.Canvas, on *plot.Plot) {
		s := surface{c, p.x.interval, p.y.interval, handler}
		if !p.gridless && !p.unframed {
			for _, tick := range on.Y.Tick.Marker.Ticks(0, 0) {
				s.drawLine([]float64{s.x.low, s.x.high}, []float64{tick.Value, tick.Value}, newSolidStyle(faint, 1))
			}
		}
		for _, layer := range p.layers {
			layer(s)
		}
	}))
	return built
}

func (a axis) apply(to *plot.Axis, handler *textHandler, length vg.Length, vertical bool, maxLabelWidth vg.Length) {
	to.Min, to.Max, to.Padding = a.low, a.high, 0
	to.LineStyle, to.Tick.LineStyle, to.Tick.Length = newSolidStyle(grey, 1), newSolidStyle(grey, 1), 4
	to.Tick.Label = handler.newStyle(textSize, muted, to.Tick.Label.XAlign, to.Tick.Label.YAlign)
	to.Label.TextStyle, to.Label.Padding = handler.newStyle(textSize, ink, text.XCenter, text.YBottom), 6
	to.Label.Text = truncateMiddle(a.label, to.Label.TextStyle, length+20)
	ticks := a.computeTicks(to.Tick.Label, length, vertical, maxLabelWidth)
	for i := range ticks {
		if a.unlabelled {
			ticks[i].Label = ""
		}
	}
	to.Tick.Marker = ticks
}
