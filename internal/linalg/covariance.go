// Package linalg has the linear algebra of covariance matrices: factorization, eigenvalue floors and conditioning.
package linalg

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/kernel"
	"latentd/internal/numeric"
)

// Covariance is a positive-definite matrix with its factors. It is immutable.
type Covariance struct {
	Dim      int
	Diagonal bool
	// Values is the row-major matrix Σ, or its diagonal. Cholesky (L, with LLᵀ = Σ) and InverseCholesky (L⁻¹) have the
	// same layout, with zeros above the diagonal.
	Values, Cholesky, InverseCholesky []float64
	LogDeterminant                    float64
	// Floored lists the directions in which the floor raised the estimate.
	Floored []FlooredDirection

	precisionOnce sync.Once
	precision     scaledPrecision
}

// NewCovariance factors values, a symmetric dim × dim matrix or its diagonal, and takes ownership of it. It returns
// nil unless the matrix is positive definite.
func NewCovariance(values []float64, dim int, diagonal bool) *Covariance {
	factors := make([]float64, 2*len(values))
	c := &Covariance{Dim: dim, Diagonal: diagonal, Values: values, Cholesky: factors[:len(values)], InverseCholesky: factors[len(values):]}
	if !c.factorize() {
		return nil
	}
	for j := range dim {
		c.LogDeterminant += 2 * math.Log(c.Cholesky[j*c.diagonalStride()])
	}
	if !numeric.IsFinite(c.LogDeterminant) {
		return nil
	}
	return c
}

// diagonalStride returns the distance between diagonal entries in Values.
func (c *Covariance) diagonalStride() int { return DiagonalStride(c.Dim, c.Diagonal) }

// DiagonalStride returns the distance between the diagonal entries of a dim × dim matrix in the layout of Values.
func DiagonalStride(dim int, diagonal bool) int {
	if diagonal {
		return 1
	}
	return dim + 1
}

// Variance returns the j-th diagonal entry.
func (c *Covariance) Variance(j int) float64 { return c.Values[j*c.diagonalStride()] }

// Matrix returns the dense row-major matrix. The caller must not modify it.
func (c *Covariance) Matrix() []float64 {
	if !c.Diagonal {
		return c.Values
	}
	return newDiagonalMatrix(c.Values)
}

func newDiagonalMatrix(diagonal []float64) []float64 {
	matrix := make([]float64, len(diagonal)*len(diagonal))
	for j, value := range diagonal {
		matrix[j*(len(diagonal)+1)] = value
	}
	return matrix
}

// getFactorRow returns the entries of row i of factor that are not structural zeros, and the column of the first.
func (c *Covariance) getFactorRow(factor []float64, i int) (first int, entries []float64) {
	if c.Diagonal {
		return i, factor[i : i+1]
	}
	return 0, factor[i*c.Dim:][:i+1]
}

// SquaredMahalanobis returns (a−b)ᵀΣ⁻¹(a−b).
func (c *Covariance) SquaredMahalanobis(a, b []float64) (squared float64) {
	for i := range c.Dim {
		z := 0.0
		first, entries := c.getFactorRow(c.InverseCholesky, i)
		for j, w := range entries {
			z += w * (a[first+j] - b[first+j])
		}
		squared += z * z
	}
	return squared
}

// TraceRatio returns tr(Σ⁻¹S) = ‖L⁻¹M‖², where MMᵀ = S is the other covariance.
func (c *Covariance) TraceRatio(other *Covariance) (trace float64) {
	product := make([]float64, c.Dim)
	for i := range c.Dim {
		clear(product)
		first, entries := c.getFactorRow(c.InverseCholesky, i)
		for l, w := range entries {
			start, row := other.getFactorRow(other.Cholesky, first+l)
			floats.AddScaled(product[start:][:len(row)], w, row)
		}
		for _, p := range product[:i+1] {
			trace += p * p
		}
	}
	return trace
}

// SampleCentered sets row to a sample from N(0, Σ).
func (c *Covariance) SampleCentered(random *rand.Rand, row []float64) {
	for j := range row {
		row[j] = random.NormFloat64()
	}
	c.MulCholesky(row)
}

// MulCholesky replaces z by Lz, which transforms a sample from N(0, I) into one from N(0, Σ).
func (c *Covariance) MulCholesky(z []float64) {
	for i := c.Dim - 1; i >= 0; i-- {
		sum := 0.0
		first, entries := c.getFactorRow(c.Cholesky, i)
		for j, l := range entries {
			sum += l * z[first+j]
		}
		z[i] = sum
	}
}

// NewJitteredCovariance is NewCovariance for a finite matrix that is positive definite up to rounding error. It
// inflates the diagonal of values by an increasing relative jitter until the factorization succeeds.
func NewJitteredCovariance(values []float64, dim int) *Covariance {
	const minJitter, maxJitter = 1e-15, 1e3 // from rounding error to a dominant diagonal
	c := NewCovariance(values, dim, false)
	for jitter := minJitter; c == nil && jitter < maxJitter; jitter *= 10 {
		for j := range dim {
			values[j*(dim+1)] += jitter * values[j*(dim+1)]
		}
		c = NewCovariance(values, dim, false)
	}
	return c
}

// VarianceAlong returns vᵀΣv for vⱼ = direction[j]/√floors[j].
func (c *Covariance) VarianceAlong(direction, floors []float64) (variance float64) {
	scaled := make([]float64, c.Dim)
	for j, v := range direction {
		scaled[j] = v / math.Sqrt(floors[j])
	}
	for i, v := range scaled {
		if c.Diagonal {
			variance += v * c.Values[i] * v
		} else {
			variance += v * kernel.SliceDot(scaled, c.Values[i*c.Dim:])
		}
	}
	return variance
}

// Rows returns the rows of Matrix, as in a model document.
func (c *Covariance) Rows() [][]float64 { return slices.Collect(slices.Chunk(c.Matrix(), c.Dim)) }

// PowerIteration returns Σ·S⁻²·x/‖S⁻¹x‖∞ for S = diag(scales): one step of the power method in standardized coordinates.
func (c *Covariance) PowerIteration(x, scales []float64) []float64 {
	const minNorm = 1e-200 // avoids division by zero
	scaled, product := slices.Clone(x), make([]float64, len(x))
	floats.Div(scaled, scales)
	floats.Scale(1/(floats.Norm(scaled, math.Inf(1))+minNorm), scaled)
	floats.Div(scaled, scales)
	if c.Diagonal {
		return floats.MulTo(product, c.Values, scaled)
	}
	for i, x := range scaled {
		floats.AddScaled(product, x, c.Values[i*c.Dim:][:c.Dim])
	}
	return product
}
