package series

import "math"

// tail is derived from a histogram. Above the anchor at position, whose statistic and surprisal it holds, the surprisal
// grows by 1 per scale of the statistic. Such an exponential tail is that of squared Gaussians.
type tail struct {
	position, statistic, surprisal, scale float64
	// outlierBin is the first bin that is too far from the bulk to belong to its tail. It may be binCount.
	outlierBin int
	// isLight is set if the bulk of the histogram is not heavy-tailed, so that outliers are foreign to it.
	isLight bool
}

// tailQuantiles holds the quantiles of a view's statistic at ranks that halve.
type tailQuantiles struct {
	ranks, positions, statistics [64]float64
	count                        int
}

// read fills q from d without the given weight of outliers, and stops before a quantile that is far from the previous one.
// It returns the position at which outliers begin.
func (q *tailQuantiles) read(d *distribution, v *view, outlierWeight float64) (outlierPosition float64) {
	const (
		minRank, maxOutlierFraction = 4, 0.06
		// An exponential tail has equal spacings. These multiples of the widest one separate many outliers, or a few.
		manyOutliersRatio, fewOutliersRatio = 6, 18
	)
	total, widest := d.getSurvival(0), math.Ln2
	q.count = 0
	for rank := min(total/4, max(d.getSurvival(1)/2, minRank)); rank >= minRank || q.count < 2; rank /= 2 {
		position := d.findRank(min(rank+outlierWeight, total/2))
		statistic := v.computeStatistic(findDistance(position))
		if q.count > 0 {
			previous := q.statistics[q.count-1]
			limit := previous + manyOutliersRatio*widest
			if q.count > 1 && rank <= maxOutlierFraction*total && statistic > limit {
				return findPosition(v.invertStatistic(limit))
			}
			widest = max(widest, statistic-previous)
		}
		q.ranks[q.count], q.positions[q.count], q.statistics[q.count] = rank, position, statistic
		q.count++
	}
	return findPosition(v.invertStatistic(q.statistics[q.count-1] + fewOutliersRatio*widest))
}

// fitTail derives d.tail from the quantiles without the outliers.
func (d *distribution) fitTail(v *view) {
	const (
		minAnchorRank = 15
		// The scale is at least about that of a squared Gaussian (2) or of a surprisal (1), and more with few values.
		minViewScale, minCombinedScale, fewValuesInflation = 1.7, 0.9, 4
		maxLightShape                                      = 0.12
	)
	var q tailQuantiles
	total, memory, outlierBin := d.getSurvival(0), v.getMemory(), int(q.read(d, v, 0))+1
	if d.getSurvival(outlierBin) >= 1 {
		q.read(d, v, d.getSurvival(outlierBin))
	}
	minScale := minViewScale
	if v.isCombined() {
		minScale = minCombinedScale
	}
	minScale *= 1 + fewValuesInflation*memory/total
	anchor := 0
	for anchor+1 < q.count && q.ranks[anchor+1] >= max(minAnchorRank, memory) {
		anchor++
	}
	scale, shape := q.estimatePareto(anchor, memory, minScale/2)
	d.tail = tail{
		position: q.positions[anchor], statistic: q.statistics[anchor], surprisal: approximateLog(total / q.ranks[anchor]), scale: max(scale, minScale),
		outlierBin: outlierBin, isLight: shape < maxLightShape && !d.isSparse(),
	}
}

// estimatePareto returns the scale at the anchor and the shape of a generalized Pareto distribution, whose spacings grow
// by 2^shape. It regresses log spacing on −log rank by weighted least squares, with a Gaussian prior on the slope.
func (q *tailQuantiles) estimatePareto(anchor int, memory, minScale float64) (scale, shape float64) {
	const maxIndependentRank, priorShape, priorPrecision = 200, 0.05, 30
	var sumW, sumX, sumY, sumXX, sumXY float64
	for k := 1; k < q.count; k++ {
		x, weight := (float64(k-anchor)-0.5)*math.Ln2, q.ranks[k]/memory
		if weight <= maxIndependentRank {
			y := math.Log(max((q.statistics[k]-q.statistics[k-1])/math.Ln2, minScale))
			sumW, sumX, sumY, sumXX, sumXY = sumW+weight, sumX+weight*x, sumY+weight*y, sumXX+weight*x*x, sumXY+weight*x*y
		}
	}
	if sumW == 0 {
		return minScale, math.Inf(1)
	}
	shape = (sumXY - sumX*sumY/sumW + priorPrecision*priorShape) / (sumXX - sumX*sumX/sumW + priorPrecision)
	return math.Exp((sumY - shape*sumX) / sumW), shape
}
