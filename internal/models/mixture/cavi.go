package mixture

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// WeightPrior is the prior of a variational mixture's weights.
type WeightPrior string

const (
	dirichlet        WeightPrior = "dirichlet"
	dirichletProcess WeightPrior = "dirichlet-process"
	pointWeights     WeightPrior = "none"
)

var weightPriors = []WeightPrior{dirichlet, dirichletProcess, pointWeights}

// cavi is the method of coordinate-ascent variational inference (Bishop, PRML §10.2). At the best q(z), the ELBO is
// Σₙ log Σₖ exp(E log πₖ + E log N(xₙ; μₖ, Σₖ)) − KL(q(π, μ, Σ) ‖ prior), and that sum is a mixture's E-step with offsets.
type cavi struct {
	prior         *gaussian.Prior
	weightPrior   WeightPrior
	concentration float64
	fixedWeights  []float64 // or nil
}

func (cavi) objective() models.Objective { return models.ELBO }

// estimateWeights returns E[πₖ] under q(π), given the effective counts.
func (m cavi) estimateWeights(counts []float64) []float64 {
	switch {
	case m.fixedWeights != nil:
		return m.fixedWeights
	case m.weightPrior == pointWeights:
		return family.Pseudocount(0).Proportions(counts, nil)
	case m.weightPrior == dirichlet:
		return family.Pseudocount(m.concentration).Proportions(counts, nil)
	}
	weights, remainder := make([]float64, len(counts)), 1.0
	last := m.forEachStick(counts, func(k int, alpha, beta float64) {
		weights[k], remainder = remainder*alpha/(alpha+beta), remainder*beta/(alpha+beta)
	})
	weights[last] = remainder
	return weights
}

func (m cavi) computeBoundTerms(e estimate) (family.WeightedComponents, []float64) {
	offsets, divergences := m.prior.Posterior(e.gaussians(), e.counts).KLFromPrior(m.prior)
	logWeights, divergence := m.expectedLogWeights(e)
	floats.Add(offsets, logWeights)
	divergences[0] += divergence
	return gaussian.NewComponents(e.gaussians(), offsets), divergences
}

// expectedLogWeights returns E log πₖ, and the KL divergence of q(π) from its prior.
func (m cavi) expectedLogWeights(e estimate) (logWeights []float64, divergence float64) {
	if m.weightPrior == pointWeights || m.fixedWeights != nil {
		return numeric.Logs(e.Weights), 0
	}
	if m.weightPrior == dirichlet {
		posterior := slices.Clone(e.counts)
		floats.AddConst(m.concentration, posterior)
		return computeDirichletKL(posterior, slices.Repeat([]float64{m.concentration}, len(posterior)))
	}
	logWeights, remainder := make([]float64, len(e.counts)), 0.0
	last := m.forEachStick(e.counts, func(k int, alpha, beta float64) {
		expectedLogs, stickDivergence := computeDirichletKL([]float64{alpha, beta}, []float64{1, m.concentration})
		logWeights[k], remainder, divergence = remainder+expectedLogs[0], remainder+expectedLogs[1], divergence+stickDivergence
	})
	logWeights[last] = remainder
	return logWeights, divergence
}

// computeDirichletKL returns E log πₖ under Dirichlet(q), and KL(Dirichlet(q) ‖ Dirichlet(p)).
func computeDirichletKL(q, p []float64) (logWeights []float64, divergence float64) {
	total := floats.Sum(q)
	logWeights, divergence = make([]float64, len(q)), numeric.LogGamma(total)-numeric.LogGamma(floats.Sum(p))
	for k, alpha := range q {
		logWeights[k] = mathext.Digamma(alpha) - mathext.Digamma(total)
		divergence += (alpha-p[k])*logWeights[k] - numeric.LogGamma(alpha) + numeric.LogGamma(p[k])
	}
	return logWeights, divergence
}

// forEachStick calls visit with the posterior Beta(alpha, beta) of each stick-breaking fraction (Blei and Jordan, 2006),
// and returns the last component, which takes the remaining weight. The order maximizes the ELBO: the last component is
// chosen by exhaustive search, and the others are in order of decreasing count.
func (m cavi) forEachStick(counts []float64, visit func(k int, alpha, beta float64)) (last int) {
	ascending := numeric.Range(len(counts))
	slices.SortStableFunc(ascending, func(a, b int) int { return cmp.Compare(counts[a], counts[b]) })
	best := math.Inf(-1)
	for candidate, count := range counts {
		evidence, beta := numeric.LogGamma(m.concentration+count)-numeric.LogGamma(1+count), m.concentration+count
		for _, k := range ascending {
			if k != candidate {
				beta += counts[k]
				evidence -= math.Log(beta)
			}
		}
		if evidence > best {
			best, last = evidence, candidate
		}
	}
	ascending = slices.DeleteFunc(ascending, func(k int) bool { return k == last })
	betas := floats.CumSum(make([]float64, len(counts)), append([]float64{m.concentration + counts[last]}, numeric.Gather(counts, ascending)...))
	for i, k := range slices.Backward(ascending) {
		visit(k, 1+counts[k], betas[i])
	}
	return last
}
