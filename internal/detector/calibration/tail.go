package calibration

import (
	"math"
	"slices"
)

// tail is the posterior predictive distribution of the excess y = threshold − score of a low score, under a generalized
// Pareto distribution (GPD) with survival function (1 + ξy/σ)^(−1/ξ). Averaging over the shape ξ and the scale σ,
// instead of estimating them, keeps the mean false-alarm rate near the nominal one when there are few scores.
type tail struct {
	threshold float64
	posterior []weightedGPD
}

type weightedGPD struct{ shape, scale, weight float64 }

// shapes is the grid of ξ. It is about 0 for Gaussian rows, less in many dimensions, and 2/ν for Student-t rows.
var shapes = []float64{-0.3, -0.22, -0.15, -0.1, -0.05, 0, 0.05, 0.1, 0.17, 0.25, 0.35, 0.47, 0.62, 0.8, 1, 1.25, 1.55, 2, 2.6, 3.3}

// computeLogPrior returns the log prior probability of shapes[index], up to a constant. The density is flat below 0 and
// exponential above. Its scale grows as excessCount falls, because a model of few rows has heavy-tailed errors.
// That count includes dependent scores, which weaken only the likelihood. The constants were tuned on simulated data.
func computeLogPrior(index int, excessCount float64, isDistance bool) float64 {
	const baseScale, fewObservationsScale, distanceFactor = 0.18, 4.5, 0.5
	scale := baseScale + fewObservationsScale/excessCount
	if isDistance { // squaring doubles ξ
		scale *= distanceFactor
	}
	cellWidth := shapes[min(index+1, len(shapes)-1)] - shapes[max(index-1, 0)]
	return math.Log(cellWidth) - max(0, shapes[index])/scale
}

func (g weightedGPD) computeSurvival(excess float64) float64 {
	if g.shape == 0 {
		return math.Exp(-excess / g.scale)
	}
	return math.Exp(-math.Log1p(max(-1, g.shape*excess/g.scale)) / g.shape)
}

// excessBin holds the number of excesses from lowerBound up to the lowerBound of the previous bin.
type excessBin struct{ lowerBound, count float64 }

// fitTail fits the scores below r.scores[thresholdIndex]. The prior of log σ is flat.
func fitTail(r ranking, thresholdIndex int, isDistance bool) tail {
	t := tail{threshold: r.scores[thresholdIndex]}
	if thresholdIndex == 0 {
		t.posterior = []weightedGPD{{scale: 1, weight: 1}} // no excess was observed, so σ is one nat
		return t
	}
	excessCount := r.ranks[thresholdIndex-1]
	bins, observationCount := binExcesses(r.orderStatistics, thresholdIndex), excessCount/r.clusterSize
	medianExcess := t.threshold - r.scores[r.findRank(excessCount/2)]
	// The grid of log σ is centered on the value that gives medianExcess, in steps of about one standard error.
	const scaleStepCount = 6
	logScaleStep := 1 / math.Sqrt(1+observationCount)
	for i, shape := range shapes {
		centralScale := medianExcess / math.Ln2
		if shape != 0 {
			centralScale = medianExcess * shape / math.Expm1(shape*math.Ln2)
		}
		for step := -scaleStepCount; step <= scaleStepCount; step++ {
			g := weightedGPD{shape: shape, scale: centralScale * math.Exp(float64(step)*logScaleStep)}
			g.weight = computeLogPrior(i, excessCount, isDistance) + g.computeLogLikelihood(bins, excessCount)/r.clusterSize
			t.posterior = append(t.posterior, g)
		}
	}
	t.exponentiateWeights()
	return t
}

// binExcesses groups the excesses over r.scores[thresholdIndex], largest first, into bins whose bounds are order
// statistics. As in maximum product of spacings estimation, the threshold closes the last bin and counts in it.
func binExcesses(r orderStatistics, thresholdIndex int) (bins []excessBin) {
	const rankRatio = 1.3 // between consecutive bounds
	for index, rank := -1, 0.0; index < thresholdIndex-1; rank = r.ranks[index] {
		index = min(max(index+1, r.findRank(rankRatio*rank)), thresholdIndex-1)
		bins = append(bins, excessBin{r.scores[thresholdIndex] - r.scores[index], r.ranks[index] - rank})
	}
	return append(bins, excessBin{0, 1})
}

// computeLogLikelihood returns the multinomial log-likelihood of bins, which hold excessCount excesses.
func (g weightedGPD) computeLogLikelihood(bins []excessBin, excessCount float64) (sum float64) {
	// A bin's probability is at least this fraction of its frequency, which bounds the influence of an outlier.
	const contamination = 0.001
	previousSurvival := 0.0
	for _, bin := range bins {
		survival := g.computeSurvival(bin.lowerBound)
		if bin.count > 0 {
			sum += bin.count * math.Log(max(0, survival-previousSurvival)+contamination*bin.count/excessCount)
		}
		previousSurvival = survival
	}
	return sum
}

// exponentiateWeights converts log weights to weights with a maximum of 1, and drops the negligible ones.
func (t *tail) exponentiateWeights() {
	const minWeight = 1e-5
	maxLogWeight := math.Inf(-1)
	for _, g := range t.posterior {
		maxLogWeight = max(maxLogWeight, g.weight)
	}
	for i, g := range t.posterior {
		t.posterior[i].weight = math.Exp(g.weight - maxLogWeight)
	}
	t.posterior = slices.DeleteFunc(t.posterior, func(g weightedGPD) bool { return g.weight < minWeight })
}

// evaluateAt returns the unnormalized probability of a score below score, and the local scale: the decrease in score
// that divides that probability by e.
func (t tail) evaluateAt(score float64) (probability, localScale float64) {
	excess, density := max(0, t.threshold-score), 0.0
	for _, g := range t.posterior {
		term := g.weight * g.computeSurvival(excess)
		if term > 0 {
			probability, density = probability+term, density+term/(g.scale+g.shape*excess)
		}
	}
	if !(density > 0) { // beyond the endpoint of every GPD, or an underflow
		return 0, excess
	}
	return probability, probability / density
}

// computeMeanShape returns the posterior mean of ξ, or 0 if that is negative.
func (t tail) computeMeanShape() float64 {
	sum, totalWeight := 0.0, 0.0
	for _, g := range t.posterior {
		sum, totalWeight = sum+g.weight*g.shape, totalWeight+g.weight
	}
	return max(0, sum/totalWeight)
}
