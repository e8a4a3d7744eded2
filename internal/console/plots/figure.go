package plots

import (
	"bytes"
	"fmt"
	"html"
	"image/color"
	"image/png"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Lengths are in CSS pixels.
const (
	margin     = 14
	gutter     = 16
	lineHeight = 18
	// minSideBySideWidth is the width below which the panels of a row are stacked vertically.
	minSideBySideWidth = 600
	// maxFontWidthRatio allows for a viewer that draws an SVG in a wider font than the measured one, such as DejaVu Sans.
	maxFontWidthRatio = 1.15
	// pngScale is the number of PNG pixels per CSS pixel.
	pngScale = 2
)

// A figure is a title and a legend, rows of panels, and notes under them.
type figure struct {
	title  string
	legend []legendEntry
	rows   [][]*panel
	notes  []string
}

type legendEntry struct {
	label string
	shape shape
	color color.NRGBA
}

func (f *figure) addRow(panels ...*panel) { f.rows = append(f.rows, panels) }

// addLegendEntry adds an entry, unless the legend already has label.
func (f *figure) addLegendEntry(label string, markerShape shape, markColor color.NRGBA) {
	if !slices.ContainsFunc(f.legend, func(e legendEntry) bool { return e.label == label }) {
		f.legend = append(f.legend, legendEntry{label, markerShape, markColor})
	}
}

func (f *figure) addNote(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.notes, note) {
		f.notes = append(f.notes, note)
	}
}

// layout is the layout of a figure. Each part draws itself below the top edge of its canvas.
type layout struct {
	title         string
	textHandler   *textHandler
	width, height vg.Length
	parts         []func(draw.Canvas)
}

func (f *figure) layOut(handler *textHandler, width vg.Length) *layout {
	p := &layout{title: f.title, textHandler: handler, width: width, height: margin}
	heading, small := handler.newStyle(15, ink, text.XLeft, text.YTop), handler.newStyle(textSize, muted, text.XLeft, text.YTop)
	p.writeLines(f.title, heading)
	p.height += 4
	p.addLegend(f.legend, small)

	var rows [][]*panel
	for _, row := range f.rows {
		if width < minSideBySideWidth {
			rows = slices.AppendSeq(rows, slices.Chunk(row, 1))
		} else {
			rows = append(rows, row)
		}
	}
	p.addPanels(rows)

	p.writeLines(strings.Join(f.notes, " "), small)
	p.height = vg.Length(math.Ceil(float64(p.height))) + margin/2
	return p
}

func (p *layout) write(line string, style text.Style, left vg.Length) {
	top := p.height
	p.parts = append(p.parts, func(c draw.Canvas) { c.FillText(style, vg.Point{X: left, Y: c.Max.Y - top}, line) })
}

func (p *layout) writeLines(sentences string, style text.Style) {
	for _, line := range wrapText(sentences, style, (p.width-2*margin)/maxFontWidthRatio) {
		p.write(line, style, margin)
		p.height += lineHeight
	}
}

func (p *layout) addLegend(legend []legendEntry, style text.Style) {
	const indent = 19
	left := vg.Length(margin)
	for _, e := range legend {
		label := truncateMiddle(e.label, style, p.width-2*margin-indent)
		if left > margin && left+indent+style.Width(label) > p.width-margin {
			left, p.height = margin, p.height+lineHeight
		}
		x, top := left+7, p.height+8
		p.parts = append(p.parts, func(c draw.Canvas) { drawMarker(c, vg.Point{X: x, Y: c.Max.Y - top}, e.shape, e.color) })
		p.write(label, style, left+indent)
		left += indent + style.Width(label) + gutter
	}
	if legend != nil {
		p.height += lineHeight
	}
	p.height += 8
}

// addPanels aligns the full-width panels, so that those of a timeline share their horizontal scale.
func (p *layout) addPanels(rows [][]*panel) {
	var left, right vg.Length
	insets := func(built *plot.Plot, size vg.Point) (vg.Length, vg.Length) {
		inner := built.DataCanvas(draw.Canvas{Max: size})
		return inner.Min.X, size.X - inner.Max.X
	}
	for _, row := range rows {
		size := vg.Point{X: (p.width-2*margin+gutter)/vg.Length(len(row)) - gutter}
		for _, current := range row {
			size.Y = max(size.Y, current.height)
		}
		for i, current := range row {
			built, corner := current.buildPlot(p.textHandler, size), vg.Point{X: margin + vg.Length(i)*(size.X+gutter), Y: p.height + size.Y}
			ownLeft, ownRight := insets(built, size)
			aligned := len(row) == 1 && !current.unframed
			if aligned {
				left, right = max(left, ownLeft), max(right, ownRight)
			}
			p.parts = append(p.parts, func(c draw.Canvas) {
				c.Min = vg.Point{X: corner.X, Y: c.Max.Y - corner.Y}
				c.Max = c.Min.Add(size)
				if aligned {
					built.Y.Label.Padding += left - ownLeft
					c.Max.X -= right - ownRight
				}
				built.Draw(c)
			})
		}
		p.height += size.Y + 10
	}
}

func (p *layout) draw(on vg.CanvasSizer) {
	c := draw.New(on)
	c.SetColor(white)
	c.Fill(c.Path())
	for _, part := range p.parts {
		part(c)
	}
}

func (p *layout) encodePNG() ([]byte, error) {
	canvas := vgimg.NewWith(vgimg.UseWH(p.width, p.height), vgimg.UseDPI(pngScale*int(vg.Inch)))
	p.draw(canvas)
	var file bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, canvas.Image())
	return file.Bytes(), err
}

// encodeSVG replaces vgsvg's opening tag, which gives sizes in points and no title, and its styling of each text, which names
// only one font.
func (p *layout) encodeSVG() ([]byte, error) {
	canvas := vgsvg.New(p.width, p.height)
	p.draw(canvas)
	var written bytes.Buffer
	if _, err := canvas.WriteTo(&written); err != nil {
		return nil, err
	}
	file := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" role="img" `+
		`font-family="Liberation Sans, Arial, Helvetica, sans-serif" stroke-linejoin="round">`+"\n<title>%[3]s</title>\n",
		float64(p.width), float64(p.height), html.EscapeString(replaceControlCharacters(p.title)))
	_, content, _ := strings.Cut(written.String(), "<g ")
	const oneFont = `style="font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal;`
	return append(file, strings.ReplaceAll("<g "+content, oneFont, `style="`)...), nil
}
