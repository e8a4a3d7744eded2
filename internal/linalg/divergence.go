package linalg

import (
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/numeric"
)

// LogDetDivergence returns tr(Q⁻¹P) − d − log|Q⁻¹P|, where P is c and Q is other.
func (c *Covariance) LogDetDivergence(other *Covariance) (sum float64) {
	d := c.Dim
	if c.Diagonal && other.Diagonal {
		for j, q := range other.Values {
			sum += numeric.Deviance(q, c.Values[j], q-c.Values[j]) / q
		}
		return sum
	}
	if slices.Equal(c.Matrix(), other.Matrix()) {
		return 0
	}
	// With the triangular M = Q^-½·P^½, it is Σᵢ (Mᵢᵢ² − 1 − log Mᵢᵢ²) + Σᵢ>ⱼ Mᵢⱼ².
	m := slices.Clone(c.Cholesky)
	if c.Diagonal {
		m = newDiagonalMatrix(m)
	}
	other.whitenMatrix(m)
	for i := range d {
		row, square := m[i*d:][:i], m[i*d+i]*m[i*d+i]
		sum += floats.Dot(row, row) + square - 1 - 2*kernel.LogRatio(c.Cholesky[i*c.diagonalStride()], other.Cholesky[i*other.diagonalStride()])
	}
	const minAccurateSum = 1e-6 // below it, cancellation dominates
	if sum < minAccurateSum {
		return c.expandLogDetDivergence(other)
	}
	return sum
}

// expandLogDetDivergence is LogDetDivergence for nearly equal matrices. It uses the exact difference P − Q, which the
// factors lose to rounding. With E = Q^-½(P−Q)Q^-½ᵀ, tr E − log|I+E| = tr E²/2 − tr E³/3 + tr E⁴/4 − ….
func (c *Covariance) expandLogDetDivergence(other *Covariance) float64 {
	d := c.Dim
	e, square := floats.SubTo(make([]float64, d*d), c.Matrix(), other.Matrix()), make([]float64, d*d)
	other.whitenMatrix(e)
	for i := range d {
		for j := range i {
			e[i*d+j], e[j*d+i] = e[j*d+i], e[i*d+j]
		}
	}
	other.whitenMatrix(e)
	gonum.Implementation{}.Dgemm(blas.NoTrans, blas.NoTrans, d, d, d, 1, e, d, e, d, 0, square, d)
	return floats.Dot(e, e)/2 - floats.Dot(square, e)/3 + floats.Dot(square, square)/4
}

// whitenMatrix replaces a Dim × Dim matrix by L⁻¹·matrix.
func (c *Covariance) whitenMatrix(matrix []float64) {
	d := c.Dim
	if !c.Diagonal {
		gonum.Implementation{}.Dtrmm(blas.Left, blas.Lower, blas.NoTrans, blas.NonUnit, d, d, 1, c.InverseCholesky, d, matrix, d)
		return
	}
	for i, factor := range c.InverseCholesky {
		floats.Scale(factor, matrix[i*d:][:d])
	}
}
