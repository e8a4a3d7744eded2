package meanfield

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/gonum"

	"latentd/internal/apierror"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/mixture"
)

// elboProblem maximizes the ELBO, −KL(q ‖ p), over q = N(m, diag s²). Given the responsibilities at the quadrature
// nodes x = m + s∘z, the ELBO is a quadratic in m and s plus Σ log s, with a closed-form maximum in each coordinate.
// An iteration is therefore an EM step and is monotone. For a Gaussian p it is coordinate ascent variational inference (CAVI).
//
// The statistics vector is the updated m followed by the updated s².
type elboProblem struct {
	target *mixture.GMM
	// precisions holds each component's Λ as a lower triangle, or its diagonal.
	precisions [][]float64
	layout     kernel.MomentLayout
	fixed      map[string]bool
	rule       quadratureRule // nil if target has one component
}

func newELBOProblem(ctx context.Context, target *mixture.GMM, fixed map[string]bool) (elboProblem, error) {
	p := elboProblem{target: target, layout: newMomentLayout(target), fixed: fixed}
	for _, component := range target.Gaussians.Distributions {
		if err := ctx.Err(); err != nil {
			return p, err
		}
		precision := slices.Clone(component.InverseCholesky)
		if component.Diagonal {
			floats.Mul(precision, precision)
		} else {
			gonum.Implementation{}.Dlauum(blas.Lower, component.Dim, precision, component.Dim)
		}
		p.precisions = append(p.precisions, precision)
	}
	return p, nil
}

func (p elboProblem) Objective() models.Objective { return models.ELBO }

func (p elboProblem) TotalWeight() float64 { return 1 }

func (p elboProblem) EStep(ctx context.Context, q gaussian.Distribution) (em.Iterate[gaussian.Distribution], error) {
	iterate := em.Iterate[gaussian.Distribution]{Parameters: q}
	if p.rule == nil {
		iterate.Objective, iterate.Statistics = 0-q.KL(p.target.Gaussians.Distributions[0]), p.updateFactors(q, p.standardNormalMoments()) // 0−x is never −0
		return iterate, ctx.Err()
	}
	values, moments, err := p.rule.integrateLogDensity(ctx, p.target, q, true)
	if err != nil {
		return iterate, err
	}
	expected, _ := computeMeanAndStandardError(values)
	iterate.Objective, iterate.Statistics = expected+q.Entropy(), p.updateFactors(q, moments)
	return iterate, nil
}

// standardNormalMoments returns the moments of z ~ N(0, I) in p.layout.
func (p elboProblem) standardNormalMoments() []float64 {
	moments := make([]float64, p.layout.Size())
	moments[0] = 1
	for j := range p.layout.Columns {
		if p.layout.Diagonal {
			p.layout.SecondMomentRow(moments, 0)[j] = 1
		} else {
			p.layout.SecondMomentRow(moments, j)[j] = 1
		}
	}
	return moments
}

// updateFactors updates each factor of q in turn, and returns m followed by s². With each component's moments N = Σr,
// F = Σrz and S = Σrzzᵀ, and δ = m − μ, it maximizes Σⱼ log sⱼ − ½ Σₖ (N·δᵀΛδ + 2δᵀΛ(s∘F) + sᵀ(Λ∘S)s).
func (p elboProblem) updateFactors(q gaussian.Distribution, moments []float64) []float64 {
	next, sd := slices.Concat(q.Mean, q.Values), slices.Clone(q.Cholesky)
	mean, variance := next[:q.Dim], next[q.Dim:]
	for j := range mean {
		var gradient, curvature, a, coupling, linear float64
		for k, component := range p.target.Gaussians.Distributions {
			componentMoments := moments[k*p.layout.Size():]
			totalWeight, firstMoment := p.layout.TotalWeight(componentMoments), p.layout.FirstMoment(componentMoments)
			p.forEachInRow(k, j, componentMoments, func(i int, precision, secondMoment float64) {
				delta := mean[i] - component.Mean[i]
				gradient, linear = gradient+precision*(totalWeight*delta+sd[i]*firstMoment[i]), linear+precision*firstMoment[j]*delta
				if i == j {
					curvature, a, coupling = curvature+precision*totalWeight, a+precision*secondMoment, coupling+precision*firstMoment[j]
				} else {
					linear += precision * secondMoment * sd[i]
				}
			})
		}
		if !p.fixed["mean"] {
			mean[j], linear = mean[j]-gradient/curvature, linear-coupling*gradient/curvature
		}
		if !p.fixed["variance"] { // the positive root of a·s² + linear·s = 1
			t := math.Exp(-math.Asinh(linear / math.Sqrt(a) / 2))
			variance[j] = t * t / a
			sd[j] = math.Sqrt(variance[j])
		}
	}
	return next
}

// forEachInRow calls visit with Λⱼᵢ and Sⱼᵢ of component k, for each i where Λⱼᵢ is structurally nonzero.
func (p elboProblem) forEachInRow(k, j int, moments []float64, visit func(i int, precision, secondMoment float64)) {
	if p.layout.Diagonal {
		visit(j, p.precisions[k][j], p.layout.SecondMomentRow(moments, 0)[j])
		return
	}
	for i := range p.layout.Columns {
		row, column := max(i, j), min(i, j)
		visit(i, p.precisions[k][row*p.layout.Columns+column], p.layout.SecondMomentRow(moments, row)[column])
	}
}

func (p elboProblem) MStep(_ context.Context, statistics []float64) (gaussian.Distribution, error) {
	q := newDiagonalGaussian(statistics[:p.layout.Columns], statistics[p.layout.Columns:])
	if q.Covariance == nil || floats.HasNaN(q.Mean) {
		return q, apierror.InField("distribution", errOutOfRange)
	}
	return q, nil
}

func (p elboProblem) InverseStandardErrors(statistics []float64) []float64 {
	inverseErrors, dim := make([]float64, len(statistics)), p.layout.Columns
	for j, variance := range statistics[dim:] {
		inverseErrors[j], inverseErrors[dim+j] = 1/math.Sqrt(variance), 0.5/variance
	}
	return inverseErrors
}
