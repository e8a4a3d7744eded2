package linalg

import (
	"context"
	"math"

	"latentd/internal/kernel"
)

// factorize sets the lower triangles of Cholesky and InverseCholesky, and reports whether Values is positive definite.
func (c *Covariance) factorize() bool {
	switch {
	case c.Diagonal:
		for j, variance := range c.Values {
			c.Cholesky[j] = math.Sqrt(variance)
			c.InverseCholesky[j] = 1 / c.Cholesky[j]
		}
		return true
	case c.Dim > kernel.Lanes:
		return c.factorizeBlocked()
	}
	d := c.Dim
	for i := range d {
		copy(c.Cholesky[i*d:], c.Values[i*d:][:i+1])
	}
	inverseDiagonal := make([]float64, d, kernel.Lanes)
	if !kernel.CholeskyUnblocked(c.Cholesky, d, inverseDiagonal, 0) {
		return false
	}
	// Forward substitution: row i of W = L⁻¹ is (eᵢ − Σⱼ Lᵢⱼ·Wⱼ)/Lᵢᵢ.
	inverseFactor := c.InverseCholesky
	for i, inverse := range inverseDiagonal {
		for k := 0; k < i; k += 2 { // two columns at a time; the zeros above the diagonal pad the second
			first, second, index := 0.0, 0.0, k*d+k
			for _, l := range c.Cholesky[i*d+k : i*d+i] {
				first, second = first-l*inverseFactor[index], second-l*inverseFactor[index+1]
				index += d
			}
			inverseFactor[i*d+k], inverseFactor[i*d+k+1] = first*inverse, second*inverse
		}
		inverseFactor[i*d+i] = inverse
	}
	return true
}

// factorizeBlocked is factorize on the SIMD kernels. It is too short to need cancellation.
func (c *Covariance) factorizeBlocked() bool {
	d, panel := c.Dim, kernel.NewPanel(c.Dim, c.Dim)
	for i := range d {
		copy(panel.Column(i), c.Values[i*d:][:i+1])
	}
	factor, err := kernel.Cholesky(context.Background(), panel)
	if err != nil {
		return false
	}
	inverse, err := factor.Inverse(context.Background())
	for i := range d {
		copy(c.Cholesky[i*d:], panel.Column(i)[:i+1])
		for j := range i + 1 {
			c.InverseCholesky[i*d+j] = inverse.Values[j*inverse.Stride+i]
		}
	}
	return err == nil
}
