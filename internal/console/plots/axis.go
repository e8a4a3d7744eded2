package plots

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// An axis is a numeric scale, or a categorical one if it has a name function.
type axis struct {
	label string
	interval
	// isInteger puts ticks on integers only.
	isInteger bool
	// name, unless nil, labels a tick instead of its number.
	name func(value float64) string
	// listCustomTicks, unless nil, gives the ticks for an axis of the given length. Fewer than two are ignored.
	listCustomTicks func(length vg.Length) []plot.Tick
	// tickEveryInteger puts a tick on each integer, if the labels fit.
	tickEveryInteger bool
	// unlabelled leaves out the ticks' labels.
	unlabelled bool
}

// newCategoryAxis returns an axis with a position for each name, at 0, 1, …. A vertical one reads from the top down, at 0, −1, ….
func newCategoryAxis(label string, names []string, vertical bool) axis {
	positions := interval{-0.5, float64(len(names)) - 0.5}
	if vertical {
		positions = interval{-positions.high, 0.5}
	}
	return axis{label: label, interval: positions, isInteger: true, tickEveryInteger: true, name: func(value float64) string { return names[int(math.Abs(value))] }}
}

// computeTicks returns round values, as dense as their labels allow on an axis of the given length.
func (a axis) computeTicks(style text.Style, length vg.Length, vertical bool, maxLabelWidth vg.Length) plot.ConstantTicks {
	if a.listCustomTicks != nil {
		if ticks := a.listCustomTicks(length); len(ticks) >= 2 {
			return ticks
		}
	}
	gap := vg.Length(20)
	if a.tickEveryInteger {
		gap = 3
	} else if vertical {
		gap = min(length/12, 26)
	}
	exponent := int(math.Floor(math.Log10(a.length() / float64(max(length, 1)/(gap+12)))))
	if a.isInteger {
		exponent = max(exponent, 0)
	}
	var overlappingTicks []plot.Tick
	for ; ; exponent++ {
		for _, digit := range []float64{1, 2, 5} {
			step := digit * math.Pow10(exponent)
			ticks, needed := a.listTicks(step, exponent), style.Font.Size
			for i := range ticks {
				ticks[i].Label = truncateMiddle(ticks[i].Label, style, maxLabelWidth)
				if !vertical {
					needed = max(needed, style.Width(ticks[i].Label))
				}
			}
			if len(ticks) < 2 && overlappingTicks != nil { // one tick gives no scale
				return []plot.Tick{overlappingTicks[0], overlappingTicks[len(overlappingTicks)-1]}
			}
			if len(ticks) < 2 || vg.Length(step/a.length())*length >= needed+gap {
				return ticks
			}
			overlappingTicks = ticks
		}
	}
}

func (a axis) listTicks(step float64, exponent int) (ticks []plot.Tick) {
	largest := int(math.Floor(math.Log10(max(math.Abs(a.low), math.Abs(a.high)))))
	for i := math.Ceil(a.low / step); i*step <= a.high; i++ {
		value := i*step + 0 // −0 becomes 0
		label := groupThousands(strconv.FormatFloat(value, 'f', max(-exponent, 0), 64))
		switch {
		case a.name != nil:
			label = a.name(value)
		case value == 0:
			label = "0"
		case largest >= 9 && exponent >= 6 || largest >= 15 || largest < -4:
			label = strconv.FormatFloat(value, 'g', max(largest-exponent, 0)+1, 64)
		}
		if a.name == nil && value < 0 {
			label = "−" + label[1:]
		}
		ticks = append(ticks, plot.Tick{Value: value, Label: label})
	}
	return ticks
}
