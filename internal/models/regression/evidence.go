package regression

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"latentd/internal/kernel"
	"latentd/internal/models"
)

// evidenceLearner implements the evidence approximation (Bishop, section 3.5): it maximizes the marginal likelihood
// over one shared weight precision α and the noise precision β.
type evidenceLearner struct {
	*normalEquations
	prior      hyperprior
	accelerate bool
}

// objective returns ELBO, which is tight here, or LogPosterior if there is a hyperprior.
func (e evidenceLearner) objective() models.Objective {
	if e.prior == (hyperprior{}) {
		return models.ELBO
	}
	return models.LogPosterior
}

func (e evidenceLearner) newSharedPrecisions(alpha, beta float64) precisions {
	return precisions{e.varyingTerms, slices.Repeat([]float64{alpha}, len(e.varyingTerms)), min(beta, e.maxBeta)}
}

// generateStarts returns one start, at which signal and noise each have the target's variance. With many more terms
// than rows, an eigendecomposition is cheap relative to an update, so the start comes from scanPrecisionRatio.
func (e evidenceLearner) generateStarts(context.Context) ([]precisions, error) {
	start := e.newSharedPrecisions(float64(len(e.varyingTerms)), 1)
	if e.accelerate && len(e.varyingTerms) > smallBasisSize && float64(len(e.varyingTerms)) > 3*e.totalWeight {
		start = e.scanPrecisionRatio(start)
	}
	return []precisions{start}, nil
}

// scanPrecisionRatio maximizes the evidence over a grid of ρ = β/α, or returns best if the eigendecomposition fails.
// With λ the eigenvalues of ΦΦᵀ and u the target in its eigenbasis, the log evidence is
// (n·log β − β·Q − Σ log(1 + ρλ))/2, where Q = yᵀy − Σ u²ρλ/(1 + ρλ).
func (e evidenceLearner) scanPrecisionRatio(best precisions) precisions {
	f, gram := e.factorPivoted()
	gradient, projection, symmetric := make([]float64, f.Rows), mat.NewVecDense(f.Columns, nil), mat.NewSymDense(f.Columns, nil)
	e.writeInnerProducts(gradient, 1, e.targetIndex(), e.varyingTerms)
	for i := range f.Columns {
		projection.SetVec(i, kernel.Dot(f.Column(i), gradient))
		for j, product := range gram.Column(i)[:i+1] {
			symmetric.SetSym(i, j, product)
		}
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(symmetric, true) {
		return best
	}
	var vectors mat.Dense
	var scaled mat.VecDense // λu
	eigen.VectorsTo(&vectors)
	scaled.MulVec(vectors.T(), projection)
	// The grid spans ρ·max λ from negligible signal to negligible noise.
	const minRatio, maxRatio, ratioStep = 1e-6, 1e9, 1.02
	eigenvalues, bestScore := eigen.Values(nil), math.Inf(-1)
	for ratio := minRatio / floats.Max(eigenvalues); ratio*floats.Max(eigenvalues) < maxRatio; ratio *= ratioStep {
		quadraticForm, logDeterminant := e.innerProduct(e.targetIndex(), e.targetIndex()), 0.0
		for i, eigenvalue := range eigenvalues {
			quadraticForm -= scaled.AtVec(i) * scaled.AtVec(i) / eigenvalue * ratio / (1 + ratio*eigenvalue)
			logDeterminant += math.Log1p(ratio * eigenvalue)
		}
		beta := min(e.degreesOfFreedom()/quadraticForm, e.maxBeta)
		score := e.degreesOfFreedom()*math.Log(beta) - beta*quadraticForm - logDeterminant
		if score > bestScore {
			best, bestScore = e.newSharedPrecisions(beta/ratio, beta), score
		}
	}
	return best
}

func (e evidenceLearner) selectionScore(p *posterior) float64 { return p.bound }

func (e evidenceLearner) evaluateBound(ctx context.Context, hyperparameters precisions) (*posterior, error) {
	p, err := e.computePosterior(ctx, hyperparameters)
	if err != nil {
		return nil, err
	}
	p.bound = p.logEvidence + e.prior.noise.maxLogDensity() + e.prior.noise.relativeLogDensity(p.beta)
	if len(p.terms) > 0 {
		p.bound += e.prior.weights.maxLogDensity() + e.prior.weights.relativeLogDensity(p.alpha[0])
	}
	return p, nil
}

// improveBound re-estimates the precisions. If convergence is slow, as it is along the ridge of an underdetermined
// problem, it doubles the step in log space while the bound increases.
func (e evidenceLearner) improveBound(ctx context.Context, p *posterior) (*posterior, error) {
	next, err := reestimatePrecisions(ctx, e, p, e.accelerate, func(u updateRule) precisions {
		return e.newSharedPrecisions(u.estimateWeightPrecision(e.prior.weights, p, 0, len(p.terms)), u.estimateNoisePrecision(e.prior.noise, e.normalEquations, p))
	})
	if err != nil || !e.accelerate || len(p.terms) == 0 {
		return next, err
	}
	next.gain = next.bound - p.bound
	isSlow := p.gain > 0 && next.gain > p.gain/2
	const maxDoublings = 10 // bounds the factorizations per iteration
	for doublings := 0; isSlow && doublings < maxDoublings; doublings++ {
		extrapolate := func(from, to float64) float64 { return clampPrecision(to * to / from) }
		candidate, err := e.evaluateBound(ctx, e.newSharedPrecisions(extrapolate(p.alpha[0], next.alpha[0]), extrapolate(p.beta, next.beta)))
		if err != nil {
			return nil, err
		}
		isSlow = candidate.bound > next.bound
		if isSlow {
			next = candidate
		}
	}
	return next, nil
}
