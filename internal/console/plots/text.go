package plots

import (
	"image/color"
	"math"
	"strings"
	"unicode"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// textHandler is the text.Handler of a plot. SVG text is left to the viewer's fonts. PNG text is drawn in Liberation Sans,
// or in the bitmap fallback font if Liberation Sans lacks a character of the line.
type textHandler struct {
	text.Plain
	raster bool
}

func newTextHandler(raster bool) *textHandler {
	return &textHandler{text.Plain{Fonts: font.DefaultCache}, raster}
}

func (h *textHandler) newStyle(size vg.Length, ink color.Color, x text.XAlignment, y text.YAlignment) text.Style {
	return text.Style{Color: ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, XAlign: x, YAlign: y, Handler: h}
}

// replaceControlCharacters replaces the characters that XML forbids, line breaks, and bidirectional controls.
func replaceControlCharacters(line string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control, unicode.Noncharacter_Code_Point) {
			return ' '
		}
		return r
	}, line)
}

// prepareLine returns the text to draw for line, and whether face lacks any of its characters.
func (h *textHandler) prepareLine(line string, face font.Face) (prepared string, needsFallback bool) {
	line = replaceControlCharacters(line)
	needsFallback = strings.ContainsFunc(line, func(r rune) bool {
		glyph, err := face.Face.GlyphIndex(nil, r)
		return err != nil || glyph == 0
	})
	if needsFallback && h.raster {
		line = escapeMissingGlyphs(line)
	}
	return line, needsFallback
}

// Lines implements text.Handler. A label is always one line.
func (h *textHandler) Lines(line string) []string { return []string{line} }

// Box implements text.Handler. For SVG, the width is an estimate of what the viewer's fonts will need.
func (h *textHandler) Box(line string, textFont font.Font) (width, height, depth vg.Length) {
	face := h.Fonts.Lookup(textFont, textFont.Size)
	extents := face.Extents()
	line, needsFallback := h.prepareLine(line, face)
	if needsFallback {
		return measureBitmapText(line, textFont.Size), extents.Ascent, extents.Descent
	}
	return face.Width(line), extents.Ascent, extents.Descent
}

// Draw implements text.Handler, and puts the baseline where text.Plain does.
func (h *textHandler) Draw(c vg.Canvas, line string, style text.Style, point vg.Point) {
	width, ascent, descent := h.Box(line, style.Font)
	start := vg.Point{X: width * vg.Length(style.XAlign), Y: (ascent+descent)*vg.Length(style.YAlign) - ascent + style.Font.Size}
	c.SetColor(style.Color)
	c.Push()
	defer c.Pop()
	if style.Rotation != 0 {
		c.Translate(roundToPixels(point))
		c.Rotate(style.Rotation)
		point = vg.Point{}
	}
	c.Translate(roundToPixels(point.Add(start)))
	face := h.Fonts.Lookup(style.Font, style.Font.Size)
	line, needsFallback := h.prepareLine(line, face)
	if needsFallback && h.raster {
		drawBitmapText(c, line, style.Font.Size, style.Color)
		return
	}
	c.FillString(face, vg.Point{}, line)
}

func roundToPixels(p vg.Point) vg.Point {
	return vg.Point{X: vg.Length(math.Round(float64(p.X))), Y: vg.Length(math.Round(float64(p.Y)))}
}

// truncateMiddle elides the middle of a line wider than maxWidth, because column names often differ only at their ends.
func truncateMiddle(line string, style text.Style, maxWidth vg.Length) string {
	const maxCount = 160
	runes := []rune(line)
	for keep := min(len(runes), maxCount); ; keep -= 1 + keep/16 {
		if keep < len(runes) {
			line = string(runes[:keep-keep/3]) + "…" + string(runes[len(runes)-keep/3:])
		}
		if keep <= 2 || style.Width(line) <= maxWidth {
			return line
		}
	}
}

// wrapText breaks a sentence between words.
func wrapText(sentence string, style text.Style, maxWidth vg.Length) (lines []string) {
	for word := range strings.FieldsSeq(sentence) {
		word = truncateMiddle(word, style, maxWidth)
		if last := len(lines) - 1; last >= 0 && style.Width(lines[last]+" "+word) <= maxWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
