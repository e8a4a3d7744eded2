package regression

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// rankTolerance is the fraction of a term's variance that the other terms must leave unexplained for it to increase the rank.
const rankTolerance = 1e-13

// solveLeastSquares returns the minimum-norm least-squares solution. Unless sumResiduals is nil, it applies iterative
// refinement to recover the accuracy that the normal equations lose.
func (s *normalEquations) solveLeastSquares(ctx context.Context, sumResiduals func(solution) ([]float64, error)) (solution, error) {
	root, err := s.factorInverseGram(ctx)
	if err != nil {
		return solution{}, err
	}
	fitted := solution{precisions{terms: s.varyingTerms}, make([]float64, len(s.varyingTerms)), root, float64(len(root))}
	gradient := make([]float64, len(s.varyingTerms))
	s.writeInnerProducts(gradient, 1, s.targetIndex(), s.varyingTerms)
	sumOfSquares := s.innerProduct(s.targetIndex(), s.targetIndex()) - fitted.applyNewtonStep(gradient)
	const maxPasses, refinementTolerance = 4, 1e-20 // each pass reads all rows; smaller gains per row are rounding error
	for pass := 0; pass < maxPasses && sumResiduals != nil; pass++ {
		sums, err := sumResiduals(fitted)
		if err != nil {
			return solution{}, err
		}
		gain := fitted.applyNewtonStep(sums[:len(gradient)])
		sumOfSquares = sums[len(gradient)] - gain
		if gain <= refinementTolerance*s.totalWeight {
			break
		}
	}
	fitted.beta = min(1, s.maxBeta) // with no residual degrees of freedom, assume the target's variance
	residualDegrees := s.degreesOfFreedom() - fitted.effectiveParameters
	if residualDegrees > 0 {
		fitted.beta = min(residualDegrees/max(sumOfSquares, 0), s.maxBeta)
	}
	for _, row := range root {
		floats.Scale(1/math.Sqrt(fitted.beta), row)
	}
	return fitted, nil
}

// applyNewtonStep adds RᵀR·gradient to the weights, and returns the decrease in the residual sum of squares.
func (s solution) applyNewtonStep(gradient []float64) (gain float64) {
	for _, row := range s.covarianceRoot {
		projection := floats.Dot(row, gradient[:len(row)])
		floats.AddScaled(s.mean[:len(row)], projection, row)
		gain += projection * projection
	}
	return gain
}

// sumResidualProducts returns Φᵀr followed by rᵀr, in standardized units, for r = y − Φw.
func (s *normalEquations) sumResidualProducts(ctx context.Context, b basis, r observations, fitted solution) ([]float64, error) {
	b, termCount := b.selectTerms(fitted.terms), len(fitted.terms)
	columns := append(slices.Clip(fitted.terms), s.targetIndex())
	means, inverseScales := numeric.Gather(s.means, columns), numeric.Gather(s.inverseScales, columns)
	weights := append(floats.ScaleTo(make([]float64, termCount), -1, fitted.mean), 1)
	floats.Mul(weights, inverseScales)
	sums, err := family.SumBlocks(ctx, countBlocks(b, len(r.target)), termCount+2, float64(len(r.target)*len(columns)), func(sums []float64, block int, workspace *family.Workspace) {
		terms, rowWeights := r.loadBlock(b, block, workspace)
		centerColumns(terms, means)
		out := workspace.Densities.Panel(terms.Rows, 2)
		kernel.Dense(out.SliceColumns(0, 1), terms, weights, 0)
		weighted := floats.MulTo(out.Column(1), out.Column(0), rowWeights)
		for j := range termCount {
			sums[j] += kernel.Dot(weighted, terms.Column(j)) * inverseScales[j]
		}
		sums[termCount] += kernel.Dot(weighted, out.Column(0))
		sums[termCount+1] += kernel.SliceSum(weighted)
	})
	if err == nil {
		sums[termCount] -= sums[termCount+1] * sums[termCount+1] / s.totalWeight // corrects for rounding in the means
	}
	return sums, err
}

// factorInverseGram returns R with rank(Φ) rows, such that RᵀR is the pseudoinverse of ΦᵀΦ.
func (s *normalEquations) factorInverseGram(ctx context.Context) ([][]float64, error) {
	if len(s.varyingTerms) == 0 {
		return nil, nil
	}
	inverse, err := invertCholesky(ctx, s.buildGramMatrix(1, s.varyingTerms))
	const safetyFactor = 1000 // without pivoting, rounding error can be mistaken for a small positive pivot
	for j := 0; j < len(s.varyingTerms) && err == nil; j++ {
		column := inverse.Column(j)
		if !(kernel.Dot(column, column)*s.totalWeight*rankTolerance*safetyFactor < 1) {
			err = kernel.ErrNotPositiveDefinite
		}
	}
	if errors.Is(err, kernel.ErrNotPositiveDefinite) {
		return s.factorPseudoinverse(ctx)
	} else if err != nil {
		return nil, err
	}
	return extractTriangleRows(inverse), nil
}

func invertCholesky(ctx context.Context, a kernel.Panel) (kernel.Panel, error) {
	factor, err := kernel.Cholesky(ctx, a)
	if err != nil {
		return a, err
	}
	return factor.Inverse(ctx)
}

// factorPivoted returns the full-rank pivoted Cholesky factor F, with FFᵀ = ΦᵀΦ, and the lower triangle of FᵀF.
func (s *normalEquations) factorPivoted() (f, reducedGram kernel.Panel) {
	termCount, gram := len(s.varyingTerms), s.buildGramMatrix(1, s.varyingTerms)
	order := make([]int, termCount)
	lower := blas64.Symmetric{Uplo: blas.Lower, N: termCount, Stride: gram.Stride, Data: gram.Values}
	_, rank, _ := lapack64.Pstrf(lower, order, rankTolerance*s.totalWeight, make([]float64, 2*termCount))
	f, reducedGram = kernel.NewPanel(termCount, rank), kernel.NewPanel(rank, rank)
	for i, term := range order {
		for j, value := range gram.Column(i)[:min(i+1, rank)] {
			f.Column(j)[term] = value
		}
	}
	for i := range rank {
		kernel.AddProducts(reducedGram.Column(i), f.SliceColumns(i, i+1), f.SliceColumns(0, i+1))
	}
	return f, reducedGram
}

// factorPseudoinverse returns R = (FᵀF)⁻¹Fᵀ, for the F of factorPivoted.
func (s *normalEquations) factorPseudoinverse(ctx context.Context) ([][]float64, error) {
	f, reducedGram := s.factorPivoted()
	termCount, rank := len(s.varyingTerms), f.Columns
	inverse, err := invertCholesky(ctx, reducedGram)
	if err != nil {
		return nil, err
	}
	intermediate := kernel.NewPanel(termCount, rank)
	kernel.DenseTransposed(intermediate, f, inverse.Values, inverse.Stride)
	kernel.Dense(f, intermediate, inverse.Values, inverse.Stride)
	root := make([][]float64, rank)
	for i := range root {
		root[i] = f.Column(i)[:termCount]
	}
	return root, nil
}
