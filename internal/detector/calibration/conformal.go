package calibration

import (
	"math"
	"slices"
)

// ranking converts the ranks of a sample to conformal p-values.
type ranking struct {
	orderStatistics
	// clusterSize is that of scoreSample.estimateClusterSize. A new low score counts as clusterSize scores.
	clusterSize float64
}

// computePValue returns the conformal p-value (rank + 1)/(n + 1) of a score that is not below r.scores[index]. An index
// of −1 stands for a score below all.
func (r ranking) computePValue(index int) float64 {
	rank := 0.0
	if index >= 0 {
		rank = r.ranks[index]
	}
	return (rank + r.clusterSize) / (r.totalRank() + r.clusterSize)
}

// outlierWeight is the weight in a p-value of a score that the fitted tail cannot explain: the probability that such
// an outlier is normal data.
const outlierWeight = 0.5

// fitCDF returns the conformal p-values of the sample, with a fitted tail for the lowest ranks and beyond. No p-value is
// below minRankFraction of the empirical CDF.
func (s scoreSample) fitCDF(minRankFraction float64) *ScoreCDF {
	// The tail is fitted to the lowest tailRankFactor·√n of n independent scores, but at most maxTailFraction of them. It
	// replaces the p-values below minConformalRank, whose relative standard error 1/√rank is too large.
	const tailRankFactor, maxTailFraction, minConformalRank = 10, 0.35, 10
	r := ranking{orderStatistics: s.computeOrderStatistics()}
	r.clusterSize = s.estimateClusterSize(r.orderStatistics)
	maxTailRank := min(maxTailFraction*r.totalRank(), tailRankFactor*math.Sqrt(r.totalRank()*r.clusterSize))
	anchor := r.findRank(min(maxTailRank, minConformalRank*r.clusterSize))
	c := &ScoreCDF{Count: len(s.scores)}
	r.addTailKnots(c, fitTail(r, r.findRank(maxTailRank), s.isDistance), anchor, minRankFraction)
	r.addRankKnots(c, anchor)
	return c
}

// addTailKnots sets the tail parameters of c and its knots below r.scores[anchor]. They follow t, scaled to meet the
// conformal p-value at the anchor, but stay above minRankFraction of the empirical CDF.
func (r ranking) addTailKnots(c *ScoreCDF, t tail, anchor int, minRankFraction float64) {
	const step = 0.4                // in −log p, between knots
	const extrapolationFactor = 100 // the smallest conformal p-value over that of the last knot
	const minRankRatio = 1.1        // between the order statistics that are knots
	const maxKnotCount = 500
	// Beyond the sample and the default rate, the tail is an extrapolation, which heavy-tailed scores exceed, the more so
	// if they are dependent. There log p falls at only this fraction of the tail's rate, as tuned on simulated data.
	extrapolationRate := 0.52 + 0.23/r.clusterSize
	extrapolationStart := minRankFraction / outlierWeight * min(r.computePValue(-1), defaultFalseAlarmRate)
	score, p, next := subtractTolerance(r.scores[anchor]), r.computePValue(anchor-1), anchor-1
	probability, localScale := t.evaluateAt(score)
	scores, pValues := []float64{score}, []float64{p}
	for len(scores) < maxKnotCount && (next >= 0 || p > r.computePValue(-1)/extrapolationFactor) {
		minPValue := 0.0
		score -= step * localScale
		if next >= 0 {
			minPValue = minRankFraction * r.ranks[next] / r.totalRank()
		}
		if next >= 0 && (p <= minPValue || score <= r.scores[next]) {
			// Passing several order statistics at once bounds the number of knots when they are many.
			next = min(next, r.findRank(r.ranks[next]/minRankRatio))
			score, minPValue = r.scores[next], min(p, minRankFraction*r.ranks[next]/r.totalRank())
			next--
		}
		previousProbability, decay := probability, math.Exp(-step)
		probability, localScale = t.evaluateAt(score)
		if probability > 0 {
			decay = probability / previousProbability
		}
		if p < extrapolationStart {
			decay = math.Pow(decay, extrapolationRate)
		}
		p = max(p*decay, minPValue)
		scores, pValues = append(scores, score), append(pValues, p)
	}
	for i, score := range slices.Backward(scores) {
		c.addKnot(score, pValues[i])
	}
	c.TailScale, c.TailShape = min(max(localScale, 1e-300), maxAbsScore), t.computeMeanShape()
}

// The probability of the largest mode that a sample is assumed to have possibly missed. A constant column suggests
// data that is mostly zeros, whose other values form a smaller mode.
const missedModeProbability, missedModeProbabilityIfConstant = 0.25, 0.1

// missedSequenceModeProbability is larger, because the fit has seen up to five times the sequences that it held out.
const missedSequenceModeProbability = 1.0 / 3

// allowForMissedMode bounds the p-values from below by q(1 − q)ⁿ: the expected false-alarm rate from a mode of
// probability q that none of the n rows came from. Such rows can score arbitrarily low, so no tail accounts for them.
// It returns the bound, or 0 if that is below every knot, as it is from a few dozen rows on.
func (c *ScoreCDF) allowForMissedMode(q, rowCount float64) float64 {
	minPValue := q * math.Pow(1-q, rowCount)
	if minPValue <= c.PValues[0] {
		return 0
	}
	for i, p := range c.PValues {
		c.PValues[i] = max(p, minPValue)
	}
	c.TailScale = maxAbsScore
	return minPValue
}

// addRankKnots adds the conformal p-values from r.scores[first] on. A tie gets a knot on each side, so that
// interpolation does not spread its probability over the gap below it.
func (r ranking) addRankKnots(c *ScoreCDF, first int) {
	const maxRelativeStep, maxStep = 0.3, 0.04 // in p, between knots
	nextPValue := 0.0
	for i := first; i < len(r.scores); i++ {
		p, previous := r.computePValue(i), r.computePValue(i-1)
		if p < nextPValue && i+1 < len(r.scores) {
			continue
		}
		if p-previous > min(maxRelativeStep*previous, maxStep)/2 && i > first {
			c.addKnot(r.scores[i-1], previous)
			c.addKnot(subtractTolerance(r.scores[i]), previous)
		}
		c.addKnot(r.scores[i], p)
		nextPValue = p + min(maxRelativeStep*p, maxStep)
	}
}

// subtractTolerance returns the highest score that differs from score by more than rounding error.
func subtractTolerance(score float64) float64 {
	const absoluteTolerance, relativeTolerance = 1e-6, 1e-9
	return score - absoluteTolerance - relativeTolerance*math.Abs(score)
}

// addKnot appends a knot with p rounded to six significant digits, unless that would break monotonicity.
func (c *ScoreCDF) addKnot(score, p float64) {
	unit := math.Pow10(5 - int(math.Floor(math.Log10(max(p, 1e-100)))))
	p = max(math.Round(p*unit), 1) / unit
	last := len(c.Scores) - 1
	if score >= -maxAbsScore && (last < 0 || (score > c.Scores[last] && p >= c.PValues[last])) {
		c.Scores, c.PValues = append(c.Scores, score), append(c.PValues, p)
	}
}
