package plots

import (
	"fmt"
	"image"
	"image/color"
	"slices"
	"strings"
	"unicode"

	"github.com/hajimehoshi/bitmapfont/v3"
	"golang.org/x/image/font"
	"gonum.org/v1/plot/vg"
)

// bitmapFontSize is the em size of the fallback font, in pixels.
const bitmapFontSize = 12

// measureBitmapText returns the width of line in the fallback font, scaled to fontSize.
func measureBitmapText(line string, fontSize vg.Length) vg.Length {
	return vg.Length(font.MeasureString(bitmapfont.FaceSC, line).Ceil()) * fontSize / bitmapFontSize
}

// rasterizeText renders line in the fallback font on a transparent background.
func rasterizeText(line string, textColor color.Color) *image.RGBA {
	metrics := bitmapfont.FaceSC.Metrics()
	bitmap := image.NewRGBA(image.Rect(0, 0, font.MeasureString(bitmapfont.FaceSC, line).Ceil(), (metrics.Ascent + metrics.Descent).Ceil()))
	drawer := font.Drawer{Dst: bitmap, Src: image.NewUniform(textColor), Face: bitmapfont.FaceSC}
	drawer.Dot.Y = metrics.Ascent
	drawer.DrawString(line)
	return bitmap
}

// drawBitmapText draws line in the fallback font, with its baseline starting at the origin.
func drawBitmapText(canvas vg.Canvas, line string, fontSize vg.Length, textColor color.Color) {
	bitmap, scale := rasterizeText(line, textColor), fontSize/bitmapFontSize
	ascent := bitmapfont.FaceSC.Metrics().Ascent.Ceil()
	canvas.DrawImage(vg.Rectangle{
		Min: vg.Point{Y: vg.Length(ascent-bitmap.Rect.Dy()) * scale},
		Max: vg.Point{X: vg.Length(bitmap.Rect.Dx()) * scale, Y: vg.Length(ascent) * scale},
	}, bitmap)
}

// escapeMissingGlyphs replaces each visible character that the fallback font lacks by its code point, as in [U+0926].
func escapeMissingGlyphs(line string) string {
	var escaped strings.Builder
	for _, r := range line {
		if unicode.In(r, unicode.Z, unicode.Cf, unicode.Variation_Selector) || slices.Contains(rasterizeText(" "+string(r), color.Black).Pix, 0xff) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "[U+%04X]", r)
		}
	}
	return escaped.String()
}
