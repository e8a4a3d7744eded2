package plots

import "image/color"

func newOpaqueColor(hex uint32) color.NRGBA {
	return color.NRGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 255}
}

var (
	white = newOpaqueColor(0xffffff)
	ink   = newOpaqueColor(0x1f2933)
	muted = newOpaqueColor(0x5b6672)
	slate = newOpaqueColor(0x86909b)
	grey  = newOpaqueColor(0xa9b1ba)
	faint = newOpaqueColor(0xe9ecef)
	// alarm is darker than any group's colour, and is only used for anomalies.
	alarm = newOpaqueColor(0xa50f15)
)

// palette is that of Okabe and Ito, which the common kinds of colour blindness can tell apart, with its yellow
// darkened to show on white.
var palette = []color.NRGBA{
	newOpaqueColor(0x0072b2), newOpaqueColor(0xe69f00), newOpaqueColor(0x009e73), newOpaqueColor(0xcc79a7), newOpaqueColor(0x56b4e9), newOpaqueColor(0xd55e00), newOpaqueColor(0xc9bd2b), newOpaqueColor(0x555555),
}

func getPaletteColor(group int) color.NRGBA { return palette[group%len(palette)] }

// interpolateColor interpolates linearly between two colours.
func interpolateColor(from, to color.NRGBA, fraction float64) color.NRGBA {
	between := func(a, b uint8) uint8 { return uint8(float64(a) + fraction*(float64(b)-float64(a)) + 0.5) }
	return color.NRGBA{between(from.R, to.R), between(from.G, to.G), between(from.B, to.B), 255}
}

func tintColor(markColor color.NRGBA, strength float64) color.NRGBA {
	return interpolateColor(white, markColor, strength)
}
