package series

import (
	"math"
	"slices"
)

const (
	// maxKnotCount bounds a profile, and so the state. It is a week of half hours.
	maxKnotCount = 336
	// MaxSeasons bounds the seasons of a column.
	MaxSeasons = 4
	// maxCycleCount is the number of most recent cycles that a profile is estimated from.
	maxCycleCount = 48
)

// seasonFit is a profile with its cross-validated predictions.
type seasonFit struct {
	season
	profile []float64
	// cycleProfiles holds, for each of the recent cycles, the profile that the other cycles give.
	cycleProfiles [][]float64
	// firstCycle is the index of the first of them.
	firstCycle int
	// gain is the fraction of the variance about the trend that the predictions remove.
	gain float64
	// residualSD is the root mean square of what remains.
	residualSD float64
}

// fitSeason fits a profile of the given period to values, with the number of knots that predicts held-out cycles best.
func fitSeason(values []float64, h *history, period float64) *seasonFit {
	const minKnotCount, knotRatio = 8, 3
	detrended := removeTrend(values, h, period)
	var best *seasonFit
	for knotCount := min(int(math.Round(period)), maxKnotCount); best == nil || knotCount >= minKnotCount; knotCount /= knotRatio {
		if period > maxKnotCount && knotCount == maxKnotCount { // prefer knots that coincide with rows
			knotCount = int(math.Round(period / math.Ceil(period/maxKnotCount)))
		}
		fit := &seasonFit{season: season{period, h.clocks[0], knotCount}}
		fit.estimateProfiles(detrended, h)
		if best != nil && fit.gain <= best.gain {
			break
		}
		best = fit
	}
	return best
}

// removeTrend subtracts from values, with outliers clipped, their mean over one period: centered, except near the ends.
func removeTrend(values []float64, h *history, period float64) []float64 {
	mean, sd := estimateMoments(values, grossOutlierZ)
	detrended := make([]float64, len(values))
	for row, value := range values {
		detrended[row] = clip(value-mean, grossOutlierZ*sd)
	}
	clipped := slices.Clone(detrended)
	for _, rows := range h.sequences {
		var sum, count float64
		addRow := func(row int, sign float64) {
			if !math.IsNaN(clipped[row]) {
				sum, count = sum+sign*clipped[row], count+sign
			}
		}
		from, to, first, last := rows.From, rows.From, h.clocks[rows.From], h.clocks[rows.To-1]
		for row := rows.From; row < rows.To; row++ {
			start := max(first, min(h.clocks[row]-period/2, last+1-period))
			for ; to < rows.To && h.clocks[to] < start+period; to++ {
				addRow(to, 1)
			}
			for ; from < row && h.clocks[from] < start; from++ {
				addRow(from, -1)
			}
			detrended[row] -= sum / max(count, 1)
		}
	}
	return detrended
}

// findCell returns the cycle and the nearest knot of a position on the clock.
func (f *seasonFit) findCell(clock float64) (cycle, knot int) {
	position := math.Round((clock - f.Origin) / f.Period * float64(f.KnotCount))
	cycles := math.Floor(position / float64(f.KnotCount))
	return int(cycles), min(max(0, int(position-cycles*float64(f.KnotCount))), f.KnotCount-1)
}

// estimateProfiles sets each knot to the median over the cycles of their means at it, which ignores an unusual cycle.
func (f *seasonFit) estimateProfiles(detrended []float64, h *history) {
	firstCycle, _ := f.findCell(h.minClock)
	lastCycle, _ := f.findCell(h.maxClock)
	f.firstCycle = max(firstCycle, lastCycle+1-maxCycleCount)
	cycleCount := lastCycle + 1 - f.firstCycle
	sums, counts := make([]float64, cycleCount*f.KnotCount), make([]float64, cycleCount*f.KnotCount)
	for row, value := range detrended {
		if cycle, knot := f.findCell(h.clocks[row]); cycle >= f.firstCycle && !math.IsNaN(value) {
			sums[knot*cycleCount+cycle-f.firstCycle] += value
			counts[knot*cycleCount+cycle-f.firstCycle]++
		}
	}
	f.profile, f.cycleProfiles = make([]float64, f.KnotCount), make([][]float64, cycleCount)
	for cycle := range f.cycleProfiles {
		f.cycleProfiles[cycle] = make([]float64, f.KnotCount)
	}
	sorted := make([]float64, 0, cycleCount)
	for knot := range f.profile {
		means := sums[knot*cycleCount:][:cycleCount]
		sorted = sorted[:0]
		for cycle := range means {
			if means[cycle] /= counts[knot*cycleCount+cycle]; !math.IsNaN(means[cycle]) {
				sorted = append(sorted, means[cycle])
			}
		}
		slices.Sort(sorted)
		f.profile[knot] = computeMedianWithout(sorted, math.NaN())
		for cycle, mean := range means {
			f.cycleProfiles[cycle][knot] = computeMedianWithout(sorted, mean)
		}
	}
	var total, remaining float64
	for row, value := range detrended {
		if residual := value - f.predictHeldOut(h.clocks[row]); !math.IsNaN(residual) {
			total, remaining = total+value*value, remaining+residual*residual
		}
	}
	f.residualSD = math.Sqrt(remaining / float64(len(detrended)))
	if total > 0 {
		f.gain = 1 - remaining/total
	}
}

// computeMedianWithout returns the median of sorted without one occurrence of excluded, unless that is NaN. The median
// of no values is 0.
func computeMedianWithout(sorted []float64, excluded float64) float64 {
	count, skipped := len(sorted), len(sorted)
	if !math.IsNaN(excluded) {
		skipped, _ = slices.BinarySearch(sorted, excluded)
		count--
	}
	if count == 0 {
		return 0
	}
	get := func(index int) float64 {
		if index >= skipped {
			index++
		}
		return sorted[index]
	}
	return (get((count-1)/2) + get(count/2)) / 2
}

// predictHeldOut evaluates the profile that was estimated without the cycle of clock.
func (f *seasonFit) predictHeldOut(clock float64) float64 {
	profile, w := f.profile, f.locate(clock)
	if cycle, _ := f.findCell(clock); cycle >= f.firstCycle {
		profile = f.cycleProfiles[cycle-f.firstCycle]
	}
	return (1-w.upperWeight)*profile[w.lower] + w.upperWeight*profile[w.upper]
}
