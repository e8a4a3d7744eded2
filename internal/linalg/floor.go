package linalg

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/mat"

	"latentd/internal/kernel"
)

// FlooredDirection is a unit eigenvector and its eigenvalue before that was raised to 1, both in coordinates that are
// scaled so that the variance floors are 1.
type FlooredDirection struct {
	Direction []float64
	Variance  float64
}

// NewFlooredCovariance returns the maximum-likelihood covariance subject to Σ ⪰ diag(floors), given sampleCovariance,
// which it may keep or overwrite: after scaling by the floors, eigenvalues below 1 are raised to 1. If floors is nil,
// there is no constraint. It returns nil if the result is singular.
func NewFlooredCovariance(sampleCovariance []float64, dim int, diagonal bool, floors []float64) *Covariance {
	switch {
	case floors == nil:
		return NewCovariance(sampleCovariance, dim, diagonal)
	case diagonal:
		return applyVarianceFloors(sampleCovariance, floors)
	}
	// float64 cannot resolve a smaller ratio of eigenvalues. The bound is active only with extreme outliers.
	const minEigenvalueRatio = 1e-12
	floors = slices.Clone(floors)
	for j := range floors {
		floors[j] = max(floors[j], minEigenvalueRatio*sampleCovariance[j*(dim+1)])
	}
	c := NewCovariance(sampleCovariance, dim, false)
	if c != nil && c.exceedsFloors(floors, 1) {
		return c
	}
	scales := make([]float64, dim)
	for j, floor := range floors {
		scales[j] = math.Sqrt(floor)
	}
	if dim > kernel.Lanes {
		const tolerance = 1e-6 // a raised eigenvalue equals the floor only up to rounding
		c = raiseEigenvalues(sampleCovariance, scales, findNullSpace(standardizeMatrix(sampleCovariance, scales)))
		if c != nil && c.exceedsFloors(floors, 1-tolerance) {
			return c
		}
	}
	return raiseEigenvalues(sampleCovariance, scales, findSmallEigenvectors(standardizeMatrix(sampleCovariance, scales)))
}

func applyVarianceFloors(variances, floors []float64) *Covariance {
	var floored []FlooredDirection
	for j, floor := range floors {
		if variances[j] < floor {
			direction := make([]float64, len(floors))
			direction[j] = 1
			floored, variances[j] = append(floored, FlooredDirection{direction, variances[j] / floor}), floor
		}
	}
	return NewCovariance(variances, len(floors), true).setFloored(floored)
}

// setFloored sets c.Floored unless c is nil, and returns c.
func (c *Covariance) setFloored(floored []FlooredDirection) *Covariance {
	if c != nil {
		c.Floored = floored
	}
	return c
}

// exceedsFloors reports whether Σ − F is positive definite, for F = fraction·diag(floors). The sufficient condition
// tr(Σ⁻¹F) < 1 usually avoids a factorization.
func (c *Covariance) exceedsFloors(floors []float64, fraction float64) bool {
	trace := 0.0
	for i := range c.Dim {
		for j, w := range c.InverseCholesky[i*c.Dim:][:i+1] {
			trace += w * floors[j] * w
		}
	}
	if fraction*trace < 1 {
		return true
	}
	excess := slices.Clone(c.Values)
	for j, floor := range floors {
		excess[j*c.diagonalStride()] -= fraction * floor
	}
	return NewCovariance(excess, c.Dim, false) != nil
}

// standardizeMatrix returns a copy of covariance with entry (i, j) divided by scales[i]·scales[j].
func standardizeMatrix(covariance, scales []float64) *mat.SymDense {
	scaled := make([]float64, len(covariance))
	for i, rowScale := range scales {
		for j, columnScale := range scales[i:] {
			scaled[i*len(scales)+i+j] = covariance[i*len(scales)+i+j] / rowScale / columnScale
		}
	}
	return mat.NewSymDense(len(scales), scaled)
}

// findSmallEigenvectors returns the eigenvectors of scaled whose eigenvalues are below 1.
func findSmallEigenvectors(scaled *mat.SymDense) (floored []FlooredDirection) {
	var eigen mat.EigenSym
	if !eigen.Factorize(scaled, true) {
		return nil
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	for l, value := range eigen.Values(nil) {
		if value < 1 {
			floored = append(floored, FlooredDirection{mat.Col(nil, l, &vectors), value})
		}
	}
	return floored
}

// findNullSpace returns an orthonormal basis of the null space of scaled, which it overwrites. It is much faster than
// findSmallEigenvectors, and equivalent if the only causes are too few rows and constant or duplicate columns.
//
// Pivoted Cholesky factorization stops at the rank, with the factor [U B]. The columns of N = [−U⁻¹B; I] span the null space.
func findNullSpace(scaled *mat.SymDense) (floored []FlooredDirection) {
	const rankTolerance = 1e-7 // a smaller pivot, relative to the floor, counts as 0
	d, u := scaled.SymmetricDim(), scaled.RawSymmetric().Data
	pivots := make([]int, d)
	rank, _ := gonum.Implementation{}.Dpstrf(blas.Upper, d, u, d, pivots, rankTolerance, make([]float64, 2*d))
	if rank == 0 || rank == d {
		return nil
	}
	nullity := d - rank
	blas64.Implementation().Dtrsm(blas.Left, blas.Upper, blas.NoTrans, blas.NonUnit, rank, nullity, -1, u, d, u[rank:], d)
	// With LLᵀ = NᵀN, the rows of L⁻¹Nᵀ are orthonormal.
	basis, solved := kernel.NewPanel(nullity, d), kernel.NewPanel(rank, nullity)
	for l := range nullity {
		basis.Column(pivots[rank+l])[l] = 1
		for i, j := range pivots[:rank] {
			basis.Column(j)[l], solved.Column(l)[i] = u[i*d+rank+l], u[i*d+rank+l]
		}
	}
	products := kernel.Gram(solved)
	for l := range nullity {
		products.Column(l)[l]++
	}
	cholesky, err := kernel.Cholesky(context.Background(), products)
	if err != nil || cholesky.Solve(context.Background(), basis) != nil {
		return nil
	}
	for l := range nullity {
		direction := make([]float64, d)
		for j := range direction {
			direction[j] = basis.Values[j*basis.Stride+l]
		}
		floored = append(floored, FlooredDirection{Direction: direction})
	}
	return floored
}

// raiseEigenvalues returns sampleCovariance plus (1−λ)vvᵀ for each floored direction v with the eigenvalue λ, after
// multiplying v by scales.
func raiseEigenvalues(sampleCovariance, scales []float64, floored []FlooredDirection) *Covariance {
	d, raised := len(scales), slices.Clone(sampleCovariance)
	if floored != nil {
		update := kernel.NewPanel(len(floored), d)
		for l, f := range floored {
			length := math.Sqrt(1 - f.Variance)
			for j, v := range f.Direction {
				update.Values[j*update.Stride+l] = length * v * scales[j]
			}
		}
		products := kernel.Gram(update)
		for i := range d {
			for j, product := range products.Column(i)[:i+1] {
				raised[i*d+j] += product
				raised[j*d+i] = raised[i*d+j]
			}
		}
	}
	return NewCovariance(raised, d, false).setFloored(floored)
}
