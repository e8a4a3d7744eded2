package gaussian

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"latentd/internal/models/family"
)

// Posterior is the normal-inverse-Wishart posterior of a Prior: component k has μ ~ N(mₖ, Σ/βₖ) and
// Σ ~ inverse Wishart(νₖ, νₖ·Sₖ), where mₖ and Sₖ are those of Distributions[k]. Sₖ is the inverse of the expected precision.
type Posterior struct {
	CovarianceType                   family.CovarianceType
	Distributions                    []Distribution
	MeanPrecisions, DegreesOfFreedom []float64 // βₖ and νₖ
}

// Posterior returns the posterior with the parameters mₖ and Sₖ of distributions, given the effective counts Nₖ in
// weights: βₖ = β + Nₖ and νₖ = ν + Nₖ (Bishop, section 10.2.1).
func (p *Prior) Posterior(distributions []Distribution, weights []float64) Posterior {
	q := Posterior{p.CovarianceType, distributions, make([]float64, len(distributions)), make([]float64, len(distributions))}
	total := floats.Sum(weights)
	for k, weight := range weights {
		q.MeanPrecisions[k], q.DegreesOfFreedom[k] = p.MeanPrecision+weight, p.DegreesOfFreedom+weight
		if p.CovarianceType == family.Tied {
			q.DegreesOfFreedom[k] = p.DegreesOfFreedom + total
		}
	}
	return q
}

// computeJensenGap returns E log|Λ| − log|E Λ| for the precision Λ of component k.
func (q Posterior) computeJensenGap(k int) (sum float64) {
	halfDegrees, dim := q.DegreesOfFreedom[k]/2, q.Distributions[k].Dim
	if q.CovarianceType == family.Spherical {
		halfDegrees *= float64(dim)
	}
	if q.CovarianceType.IsDiagonal() {
		return float64(dim) * (mathext.Digamma(halfDegrees) - math.Log(halfDegrees))
	}
	for j := range dim {
		sum += mathext.Digamma(halfDegrees - float64(j)/2)
	}
	return sum - float64(dim)*math.Log(halfDegrees)
}

// KLFromPrior returns, for each component, the offset E log N(x; μ, Σ) − log N(x; mₖ, Sₖ), which does not depend on x,
// and the KL divergence from the prior p. The divergence of a tied covariance is included in the first component's.
func (q Posterior) KLFromPrior(p *Prior) (offsets, divergences []float64) {
	dim := float64(len(p.Mean))
	offsets, divergences = make([]float64, len(q.Distributions)), make([]float64, len(q.Distributions))
	priorNormalizer, jensenGap := p.computeLogNormalizer(p.DegreesOfFreedom, p.Scale.LogDeterminant), 0.0
	for k, distribution := range q.Distributions {
		ratio, degreesOfFreedom := p.MeanPrecision/q.MeanPrecisions[k], q.DegreesOfFreedom[k]
		divergences[k] = (dim*(ratio-1-math.Log(ratio)) + p.MeanPrecision*distribution.SquaredMahalanobis(distribution.Mean, p.Mean)) / 2
		if k == 0 || q.CovarianceType != family.Tied {
			jensenGap = q.computeJensenGap(k)
			divergences[k] += p.computeLogNormalizer(degreesOfFreedom, distribution.LogDeterminant+dim*math.Log(degreesOfFreedom)) - priorNormalizer +
				((degreesOfFreedom-p.DegreesOfFreedom)*(jensenGap-distribution.LogDeterminant)-degreesOfFreedom*dim+distribution.TraceRatio(p.Scale))/2
		}
		offsets[k] = (jensenGap - dim/q.MeanPrecisions[k]) / 2
	}
	return offsets, divergences
}
