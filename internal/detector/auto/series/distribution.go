package series

import "math"

const (
	binCount = 128
	// binsPerOctave is the number of bins in which 1 + 2·distance doubles.
	binsPerOctave = 10
)

// distribution is a histogram of the distances of one view, in which old rows decay, with a fitted tail.
type distribution struct {
	// survival holds the weight of the distances in each bin or a higher one.
	survival [binCount]float32
	tail     tail
}

// findPosition maps a distance to [0, binCount). It is a piecewise linear logarithm, read from the floating-point bits.
func findPosition(distance float64) float64 {
	if !(distance > 0) {
		return 0
	}
	const mantissaUnit = 1 << 52
	octaves := float64(int64(math.Float64bits(1+2*distance)-math.Float64bits(1))) / mantissaUnit
	return min(octaves*binsPerOctave, binCount-0.5)
}

// findDistance is the inverse of findPosition.
func findDistance(position float64) float64 {
	octaves, fraction := math.Modf(position / binsPerOctave)
	return (float64(int64(1)<<int(octaves))*(1+fraction) - 1) / 2
}

func (d *distribution) getSurvival(bin int) float64 {
	if bin >= binCount {
		return 0
	}
	return float64(d.survival[bin])
}

// isSparse reports whether most distances are in the first bin, as those of a nearly constant column are.
func (d *distribution) isSparse() bool {
	const minSpreadFraction = 0.2
	return d.survival[1] <= minSpreadFraction*d.survival[0]
}

// add multiplies the weights by decay, and then adds counts, which holds a weight for each bin.
func (d *distribution) add(counts *[binCount]float32, decay float32) {
	var sum float32
	for bin := binCount - 1; bin >= 0; bin-- {
		sum += counts[bin]
		d.survival[bin] = float32(d.survival[bin]*decay) + sum // the conversion prevents a fused multiply-add
	}
}

// findRank returns the position above which the weight is rank, which is positive and below the total.
func (d *distribution) findRank(rank float64) float64 {
	low, high := 0, binCount
	for high-low > 1 {
		middle := (low + high) / 2
		if float64(d.survival[middle]) > rank {
			low = middle
		} else {
			high = middle
		}
	}
	return float64(low) + (d.getSurvival(low)-rank)/(d.getSurvival(low)-d.getSurvival(high))
}

// computeSurprisal returns −log p of a distance, whose position is given. In the tail, p is at least the frequency of
// similar distances, so that a heavy tail is learned where it occurs, and outliers hide no anomaly of another size.
func (d *distribution) computeSurprisal(v *view, distance, position float64) float64 {
	bin, total, t := int(position), float64(d.survival[0]), &d.tail
	if position == 0 {
		return 0
	}
	if position <= t.position {
		weight, above := float64(d.survival[bin]), d.getSurvival(bin+1)
		return approximateLog(total / max(weight+(above-weight)*(position-float64(bin)), weight-above))
	}
	statistic := v.computeStatistic(distance)
	surprisal := t.surprisal + max(0, statistic-t.statistic)/t.scale
	if d.isSparse() { // a distance that is negligible on the view's own scale is not surprising, even if it is new
		const maxLogPrefactor = 2
		surprisal = min(surprisal, maxLogPrefactor+(statistic-v.computeStatistic(0))/t.scale)
	}
	similarWeight := d.weighSimilar(v, bin)
	if similarWeight > 0 {
		return min(surprisal, approximateLog(total/similarWeight))
	}
	return surprisal
}

// weighSimilar returns the weight of the distances like those of a bin in the tail, less those that are presumed faults.
func (d *distribution) weighSimilar(v *view, bin int) float64 {
	const (
		similarBins, heavySimilarBins, combinedSimilarBins = 8, 12, 6 // above bin
		// Outliers of a light-tailed bulk are faults up to this weight, or this fraction of the rows. So are the first
		// few extremes of the combined view.
		faultWeight, faultFraction, combinedFaultWeight = 5, 0.002, 4
		// An outlier shows in several views, each of which counts this part of it.
		outlierShare = 0.3
	)
	t, from, to := &d.tail, bin, bin+1+heavySimilarBins
	if bin > t.outlierBin {
		from--
	}
	switch {
	case v.isCombined():
		return d.getSurvival(from) - d.getSurvival(bin+1+combinedSimilarBins) - combinedFaultWeight
	case t.isLight:
		to = bin + 1 + similarBins
	}
	weight := d.getSurvival(from) - d.getSurvival(to)
	if bin < t.outlierBin {
		return weight
	}
	if t.isLight {
		weight -= max(faultWeight, faultFraction*d.getSurvival(0))
	}
	return outlierShare * weight
}
