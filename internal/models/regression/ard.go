package regression

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models"
	"latentd/internal/numeric"
)

// ardLearner fits q(w)·Πq(αⱼ)·q(β) by variational inference. With q(w) optimal, the ELBO is the log evidence at the
// means of the precisions plus hyperprior terms, so a term's optimal precision and pruning test have nearly closed forms.
type ardLearner struct {
	*normalEquations
	prior hyperprior
	// accelerate enables sequential updates and termPenalty. Otherwise the fit is plain coordinate ascent from all terms.
	accelerate bool
	// candidateCount is the number of candidate terms, of which the equations may hold a subset.
	candidateCount int
	isKernelBasis  bool
	// minGain is the smallest increase in the bound that justifies changing a term.
	minGain float64
}

func (l ardLearner) objective() models.Objective { return models.ELBO }

// generateStarts returns the full model, if the row count allows it, and the empty model at several noise precisions.
func (l ardLearner) generateStarts(ctx context.Context) (starts []precisions, err error) {
	allTerms := precisions{l.varyingTerms, slices.Repeat([]float64{1}, len(l.varyingTerms)), min(1, l.maxBeta)}
	if !l.accelerate {
		return []precisions{allTerms}, nil
	}
	if !l.isKernelBasis && (l.degreesOfFreedom() > float64(len(l.varyingTerms)) || len(l.varyingTerms) <= smallBasisSize) {
		if allTerms, err = l.warmUpPrecisions(ctx, allTerms); err != nil {
			return nil, err
		}
		starts = append(starts, allTerms)
	}
	for _, beta := range []float64{10, 1000, 1} {
		starts = append(starts, precisions{beta: min(beta, l.maxBeta)})
	}
	return starts, nil
}

// warmUpPrecisions updates all precisions before any pruning, because the initial noise variance would mask every term.
// If the problem is underdetermined, it iterates longer and keeps the terms with the largest γ.
func (l ardLearner) warmUpPrecisions(ctx context.Context, hyperparameters precisions) (precisions, error) {
	const underdeterminedUpdates = 15 // enough to separate relevant from irrelevant terms
	updateCount, maxActive := 1, len(hyperparameters.terms)
	if float64(maxActive) >= l.degreesOfFreedom() {
		updateCount, maxActive = underdeterminedUpdates, int(l.degreesOfFreedom()/2)
	}
	var negativeGammas []float64
	for range updateCount {
		p, err := l.computePosterior(ctx, hyperparameters)
		if err != nil || math.IsInf(p.logEvidence, -1) {
			return precisions{beta: hyperparameters.beta}, err
		}
		hyperparameters, negativeGammas = l.updatePrecisions(macKayUpdate, p), negativeGammas[:0]
		hyperparameters.beta = min(hyperparameters.beta, maxInitialBeta)
		for j := range p.terms {
			negativeGammas = append(negativeGammas, -p.gamma(j))
		}
	}
	active := numeric.Range(len(negativeGammas))
	floats.ArgsortStable(negativeGammas, active)
	active = slices.Sorted(slices.Values(active[:maxActive]))
	return precisions{numeric.Gather(hyperparameters.terms, active), numeric.Gather(hyperparameters.alpha, active), hyperparameters.beta}, nil
}

func (l ardLearner) updatePrecisions(u updateRule, p *posterior) precisions {
	next := precisions{p.terms, make([]float64, len(p.terms)), u.estimateNoisePrecision(l.prior.noise, l.normalEquations, p)}
	for j := range next.alpha {
		next.alpha[j] = u.estimateWeightPrecision(l.prior.weights, p, j, j+1)
	}
	return next
}

// selectionScore completes the subset penalty to log C(candidateCount, k), which decreases for k > candidateCount/2.
// Within a run that would reward irrelevant terms; between runs it makes dense and sparse solutions comparable.
func (l ardLearner) selectionScore(p *posterior) float64 {
	score := p.bound
	for k := 0; k < len(p.terms) && l.accelerate && !l.isKernelBasis; k++ {
		score += math.Log(max(1, float64(k+1)/float64(l.candidateCount-k)))
	}
	return score
}

// termPenalty returns the decrease in the log prior over subsets from adding a term to k = activeCount terms. Without
// it, a large candidate set always contains terms that fit the noise, and the fit interpolates the rows.
//
// The penalty is the increase in log C(candidateCount, k), divided by 4 for kernels because adjacent kernels are nearly
// identical. Kernel bases and underdetermined problems add the increase in the small-sample correction k(k−1)/(n−k).
func (l ardLearner) termPenalty(activeCount int) float64 {
	k, candidateCount := float64(activeCount), float64(l.candidateCount)
	if !l.accelerate {
		return 0
	}
	if k+1 >= l.totalWeight {
		return math.Inf(1)
	}
	subsetPenalty, smallSamplePenalty := math.Log(max(1, (candidateCount-k)/(k+1))), (k+1)*k/(l.totalWeight-k-1)-k*(k-1)/(l.totalWeight-k)
	switch {
	case l.isKernelBasis:
		return subsetPenalty/4 + smallSamplePenalty
	case float64(len(l.varyingTerms)) >= l.degreesOfFreedom():
		return subsetPenalty + smallSamplePenalty
	}
	return subsetPenalty
}

// boundConstant returns the constant part of the ELBO. A pruned term keeps its constant, as if its precision were large.
func (l ardLearner) boundConstant() float64 {
	return float64(l.candidateCount)*l.prior.weights.boundConstant(1) + l.prior.noise.boundConstant(l.degreesOfFreedom())
}

func (l ardLearner) evaluateBound(ctx context.Context, hyperparameters precisions) (*posterior, error) {
	p, err := l.computePosterior(ctx, hyperparameters)
	if err != nil {
		return nil, err
	}
	p.bound = p.logEvidence + l.boundConstant() + l.prior.noise.relativeLogDensity(p.beta)
	for activeCount, precision := range p.alpha {
		p.bound += l.prior.weights.relativeLogDensity(precision) - l.termPenalty(activeCount)
	}
	return p, nil
}

// improveBound updates the terms sequentially, and then re-estimates all precisions jointly.
func (l ardLearner) improveBound(ctx context.Context, p *posterior) (*posterior, error) {
	updater, err := newSequentialUpdater(ctx, l, p)
	if err != nil {
		return nil, err
	}
	if l.accelerate {
		updater.reestimateTerms(ctx)
		updater.swapTerms(ctx)
		updater.addTerms(ctx)
	} else {
		updater.pruneTerms(ctx)
	}
	if updater.changeCount > 0 {
		next, err := l.evaluateBound(ctx, updater.activePrecisions())
		if err != nil {
			return nil, err
		}
		if next.bound >= p.bound {
			p = next
		}
	}
	next, err := reestimatePrecisions(ctx, l, p, l.accelerate, func(u updateRule) precisions { return l.updatePrecisions(u, p) })
	if err == nil && !(next.bound >= p.bound) {
		return p, nil
	}
	return next, err
}

// termContribution returns a term's contribution to the bound, without termPenalty. The sparsity s = φᵀC⁻¹φ and the
// quality q = φᵀC⁻¹y use the target's covariance C without the term (Bishop, section 7.2.2).
func (l ardLearner) termContribution(precision, s, q float64) float64 {
	return (q*q/(precision+s)-math.Log1p(s/precision))/2 + l.prior.weights.relativeLogDensity(precision)
}

// optimizeTerm returns a term's optimal precision and its contribution, or +∞ and −∞ if there is no finite optimum.
func (l ardLearner) optimizeTerm(s, q float64) (precision, contribution float64) {
	if !(s > 0 && q*q > s) {
		return math.Inf(1), math.Inf(-1)
	}
	precision = s * s / (q*q - s)             // the optimum under a flat prior
	const maxIterations, tolerance = 20, 1e-4 // the contribution is flat near its maximum
	for range maxIterations {
		previous, mean := precision, q/(precision+s)
		precision = l.prior.weights.estimatePrecision(s/(previous+s), mean*mean)
		if math.Abs(precision-previous) < tolerance*previous {
			break
		}
	}
	return precision, l.termContribution(precision, s, q)
}
