package regression

import (
	"context"
	"errors"
	"math"

	"latentd/internal/kernel"
)

// precisions holds the hyperparameters: α for the weight of each active term, and β for the noise.
type precisions struct {
	terms []int // active terms, in ascending order
	alpha []float64
	beta  float64
}

// posterior is the Gaussian over the weights given the precisions: Σ = (βΦᵀΦ + diag α)⁻¹ and μ = βΣΦᵀy.
type posterior struct {
	precisions
	factor         kernel.CholeskyFactor // L, with LLᵀ = Σ⁻¹
	inverseFactor  kernel.Panel          // the columns of L⁻¹
	mean, variance []float64
	// residualSquares is ‖y − Φμ‖², and effectiveParameters is Σγⱼ (Bishop, equation 3.91).
	residualSquares, effectiveParameters float64
	// referenceLogEvidence is log p(y | α, β) in the target's units. It is −∞ if Σ⁻¹ is singular to working precision.
	logEvidence float64
	// bound is the learner's objective. gain is its increase in the last update, or 0 if that was extrapolated.
	bound, gain float64
}

func (s *normalEquations) computePosterior(ctx context.Context, hyperparameters precisions) (*posterior, error) {
	termCount := len(hyperparameters.terms)
	p := &posterior{precisions: hyperparameters, mean: make([]float64, termCount), variance: make([]float64, termCount)}
	quadraticForm, logDeterminant, shrinkage := p.beta*s.innerProduct(s.targetIndex(), s.targetIndex()), 0.0, 0.0
	if termCount > 0 {
		whitened, err := p.factorPrecision(ctx, s)
		if errors.Is(err, kernel.ErrNotPositiveDefinite) {
			p.logEvidence = math.Inf(-1)
			return p, nil
		} else if err != nil {
			return nil, err
		}
		quadraticForm, logDeterminant = quadraticForm-kernel.Dot(whitened, whitened), -p.factor.LogDeterminant()
		for j, precision := range p.alpha {
			column := p.inverseFactor.Column(j)
			p.mean[j], p.variance[j] = kernel.Dot(column, whitened), kernel.Dot(column, column)
			logDeterminant += math.Log(precision)
			shrinkage += precision * p.mean[j] * p.mean[j]
			p.effectiveParameters += p.gamma(j)
		}
	}
	quadraticForm = max(quadraticForm, shrinkage) // equals β‖y − Φμ‖² + μᵀ(diag α)μ
	p.residualSquares = (quadraticForm - shrinkage) / p.beta
	p.logEvidence = (s.degreesOfFreedom()*math.Log(p.beta/(2*math.Pi))+logDeterminant-quadraticForm-math.Log(s.totalWeight))/2 - s.totalWeight*math.Log(s.scales[s.targetIndex()])
	return p, nil
}

// factorPrecision sets factor and invertCholesky, and returns L⁻¹βΦᵀy.
func (p *posterior) factorPrecision(ctx context.Context, s *normalEquations) (_ []float64, err error) {
	precision, whitened := s.buildGramMatrix(p.beta, p.terms), kernel.NewPanel(len(p.terms), 1)
	for j, alpha := range p.alpha {
		precision.Column(j)[j] += alpha
	}
	if p.factor, err = kernel.Cholesky(ctx, precision); err != nil {
		return nil, err
	}
	if p.inverseFactor, err = p.factor.Inverse(ctx); err != nil {
		return nil, err
	}
	s.writeInnerProducts(whitened.Column(0), p.beta, s.targetIndex(), p.terms)
	return whitened.Column(0), p.factor.Solve(ctx, whitened)
}

// gamma returns γⱼ = 1 − αⱼΣⱼⱼ, which measures how well the data determine weight j (Bishop, equation 7.89).
func (p *posterior) gamma(j int) float64 { return max(0, 1-p.alpha[j]*p.variance[j]) }

// solution is the result of any method, in standardized units.
type solution struct {
	precisions
	mean           []float64
	covarianceRoot covarianceRoot
	// effectiveParameters is Σγⱼ, or the rank for least squares.
	effectiveParameters float64
}

func (p *posterior) toSolution() solution {
	return solution{p.precisions, p.mean, extractTriangleRows(p.inverseFactor), p.effectiveParameters}
}

// extractTriangleRows returns the rows of a column-major lower triangular matrix.
func extractTriangleRows(columns kernel.Panel) [][]float64 {
	rows, buffer := make([][]float64, columns.Columns), make([]float64, columns.Columns*(columns.Columns+1)/2)
	for i := range rows {
		rows[i], buffer = buffer[:i+1:i+1], buffer[i+1:]
		for j := range rows[i] {
			rows[i][j] = columns.Values[j*columns.Stride+i]
		}
	}
	return rows
}
