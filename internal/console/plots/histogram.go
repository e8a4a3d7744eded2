package plots

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/numeric"
)

// bins are equal-width histogram bins. The first and last also count the values outside the range.
type bins struct {
	low, width float64
	count      int
}

// estimateResolution returns the resolution of rounded values, or 0 if there are too few to estimate it.
func estimateResolution(values []float64) (step, origin float64) {
	sample := slices.DeleteFunc(slices.Clone(values[:min(len(values), 2000)]), math.IsNaN)
	slices.Sort(sample)
	distinct := slices.Compact(slices.Clone(sample))
	if len(distinct) < 2 || 3*len(distinct) > 2*len(sample) {
		return 0, 0
	}
	step = math.Inf(1)
	for i := range distinct[1:] {
		step = min(step, distinct[i+1]-distinct[i])
	}
	return step, distinct[len(distinct)/2]
}

// chooseBins makes the bin width a multiple of the values' resolution, because otherwise the bars alias.
func chooseBins(horizontal axis, values []float64) bins {
	b := bins{low: horizontal.low, width: horizontal.length() / min(max(2*math.Sqrt(float64(len(values))), 20), 90)}
	step, origin := estimateResolution(values)
	if horizontal.isInteger {
		step, origin = 1, 0
	}
	if step > b.width/20 && step < horizontal.length() {
		b.width = step * max(math.Round(b.width/step), 1)
		b.low = origin - step/2 - b.width*math.Ceil((origin-step/2-horizontal.low)/b.width)
	}
	b.count = int((horizontal.high-b.low)/b.width) + 1
	return b
}

func (b bins) getInterval(i int) interval {
	return interval{b.low + float64(i)*b.width, b.low + float64(i+1)*b.width}
}

// computeHeights returns the density of values in each bin, for each group colour. groups may be nil.
func (b bins) computeHeights(values, groups []float64) [][]float64 {
	heights, present := numeric.NewColumns(b.count, len(palette)), 0.0
	for row, value := range values {
		group := 0
		if groups != nil {
			group = int(groups[row]) % len(palette)
		}
		if !math.IsNaN(value) {
			heights[int(interval{0, float64(b.count - 1)}.clamp((value-b.low)/b.width))][group]++
			present++
		}
	}
	for _, counts := range heights {
		floats.Scale(1/max(present, 1)/b.width, counts)
	}
	return heights
}

// addHistogram draws the rows' values as bars, stacked by group.
func (d *drawing) addHistogram(p *panel, values []float64) bins {
	b, markColor := chooseBins(p.x, values), func(group int) color.Color { return tintColor(getPaletteColor(group), 0.3) }
	if d.assignments == nil {
		markColor = func(int) color.Color { return tintColor(grey, 0.6) }
		d.addLegendEntry("rows", patch, tintColor(grey, 0.6))
	}
	stacks := b.computeHeights(values, d.assignments)
	for _, stack := range stacks {
		p.y.interval = p.y.extend(floats.Sum(stack))
	}
	p.add(func(s surface) {
		for i, stack := range stacks {
			horizontal, top := b.getInterval(i), 0.0
			for group, height := range stack {
				if height > 0 {
					s.fillBox(interval{horizontal.interpolate(0.04), horizontal.interpolate(0.96)}, interval{top, top + height}, markColor(group))
					top += height
				}
			}
		}
	})
	return b
}
