package plots

import (
	"image/color"
	"math"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// surface is a panel's area on the page.
type surface struct {
	draw.Canvas
	x, y        interval
	textHandler *textHandler
}

func newSolidStyle(markColor color.Color, width vg.Length) draw.LineStyle {
	return draw.LineStyle{Color: markColor, Width: width}
}

func newDashedStyle(markColor color.Color, width vg.Length) draw.LineStyle {
	return draw.LineStyle{Color: markColor, Width: width, Dashes: []vg.Length{4, 3}}
}

// toCanvas returns a point's canvas position, to a tenth of a pixel. One beyond an axis is placed at its end.
func (s surface) toCanvas(x, y float64) vg.Point {
	tenths := func(length vg.Length) vg.Length { return vg.Length(math.Round(float64(length)*10) / 10) }
	return vg.Point{X: tenths(s.X(s.x.normalize(x))), Y: tenths(s.Y(s.y.normalize(y)))}
}

// drawLine draws a polyline that breaks at each NaN. An isolated point is drawn as a dot.
func (s surface) drawLine(xs, ys []float64, style draw.LineStyle) {
	// The rasteriser's time grows with the square of the edges that one path has on a row of pixels.
	const longestPath = 64
	s.SetLineStyle(style)
	var path vg.Path
	missing := func(i int) bool { return i == len(xs) || math.IsNaN(xs[i]) || math.IsNaN(ys[i]) }
	for i := range xs {
		if missing(i) {
			continue
		}
		point := s.toCanvas(xs[i], ys[i])
		switch {
		case path != nil:
			path.Line(point)
		case missing(i + 1):
			s.Fill(newCirclePath(point, style.Width))
		default:
			path.Move(point)
		}
		if path != nil && (missing(i+1) || len(path) == longestPath && style.Dashes == nil) {
			s.Stroke(path)
			path = nil
			if !missing(i + 1) {
				path.Move(point)
			}
		}
	}
}

// drawVerticalLine draws a line over the height of the surface, if x is on its horizontal axis.
func (s surface) drawVerticalLine(x float64, style draw.LineStyle) {
	if x > s.x.low && x < s.x.high {
		s.drawLine([]float64{x, x}, []float64{s.y.low, s.y.high}, style)
	}
}

// fillArea fills a polygon.
func (s surface) fillArea(xs, ys []float64, markColor color.Color) {
	corners := make([]vg.Point, len(xs))
	for i := range corners {
		corners[i] = s.toCanvas(xs[i], ys[i])
	}
	s.FillPolygon(markColor, corners)
}

func (s surface) fillBox(x, y interval, markColor color.Color) {
	s.SetColor(markColor)
	s.Fill(vg.Rectangle{Min: s.toCanvas(x.low, y.low), Max: s.toCanvas(x.high, y.high)}.Path())
}

// drawPoint marks a value on a curve.
func (s surface) drawPoint(x, y float64, markColor color.Color) {
	s.SetColor(markColor)
	s.Fill(newCirclePath(s.toCanvas(x, y), 3))
}

// drawLabel writes a few characters, centred on a point.
func (s surface) drawLabel(point vg.Point, label string, markColor color.Color) {
	s.FillText(s.textHandler.newStyle(textSize, markColor, text.XCenter, text.YCenter), point.Add(vg.Point{Y: 1}), label)
}

// drawBadge draws a group's index in a ring of its colour, so that no information depends on colour alone.
func (s surface) drawBadge(point vg.Point, label string, markColor color.Color) {
	radius := vg.Length(6 + 2*len(label))
	s.SetColor(white)
	s.Fill(newCirclePath(point, radius))
	s.SetLineStyle(newSolidStyle(markColor, 1.5))
	s.Stroke(newCirclePath(point, radius))
	s.drawLabel(point, label, ink)
}

// A shape is the marker of a row or a legend entry.
type shape int

const (
	dot shape = iota
	smallDot
	cross
	ring
	rule
	dashes
	patch
)

func newCirclePath(point vg.Point, radius vg.Length) (path vg.Path) {
	path.Move(point.Add(vg.Point{X: radius}))
	path.Arc(point, radius, 0, 2*math.Pi)
	path.Close()
	return path
}

// drawMarker draws one shape at a point of the page.
func drawMarker(c draw.Canvas, point vg.Point, markerShape shape, markColor color.Color) {
	offset := func(x, y vg.Length) vg.Point { return point.Add(vg.Point{X: x, Y: y}) }
	switch markerShape {
	case dot:
		c.SetColor(markColor)
		c.Fill(newCirclePath(point, 2))
	case smallDot:
		c.SetColor(markColor)
		c.Fill(vg.Rectangle{Min: offset(-1, -1), Max: offset(1, 1)}.Path())
	case cross:
		var path vg.Path
		for _, rise := range []vg.Length{-3, 3} {
			path.Move(offset(-3, -rise))
			path.Line(offset(3, rise))
		}
		c.SetLineStyle(newSolidStyle(markColor, 1.5))
		c.Stroke(path)
	case ring:
		c.SetLineStyle(newSolidStyle(markColor, 1.5))
		c.Stroke(newCirclePath(point, 5))
	case rule:
		c.StrokeLines(newSolidStyle(markColor, 2), []vg.Point{offset(-7, 0), offset(7, 0)})
	case dashes:
		c.StrokeLines(newDashedStyle(markColor, 1.5), []vg.Point{offset(-7, 0), offset(7, 0)})
	case patch:
		c.SetColor(markColor)
		c.Fill(vg.Rectangle{Min: offset(-6, -5), Max: offset(6, 5)}.Path())
	}
}
