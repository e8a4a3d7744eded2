package linalg

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/gonum"

	"latentd/internal/kernel"
	"latentd/internal/numeric"
)

// Conditional is the distribution of a Gaussian's unknown coordinates M given its observed coordinates O. It underlies
// missing values, lags, imputation and explanations. With the precision P = Σ⁻¹, the covariance is (P_MM)⁻¹ and the mean
// is μ_M − (P_MM)⁻¹·P_MO·(x_O − μ_O) (Bishop, section 2.3.1), so a row with few unknowns is cheap. The zero value is
// ready for Set.
type Conditional struct {
	Joint *Covariance
	// Unknown lists M in increasing order.
	Unknown []int
	// LogPeak is the conditional log density at the conditional mean. The marginal log density of O is the joint log
	// density at that point minus LogPeak.
	LogPeak float64

	// isTrailing is true if M is the last coordinates. The blocks of Joint.Cholesky then give the result directly.
	isTrailing bool
	// factor is the Cholesky factor of the scaled P_MM, and inverseDiagonal holds the reciprocals of its diagonal.
	factor, inverseDiagonal []float64
	// covariance is empty until Covariance computes it. work is scratch memory for Mean.
	covariance, work []float64
	// matrix caches the result of CovarianceMatrix.
	matrix *Covariance
}

// scaledPrecision is Σ⁻¹ after dividing each coordinate by its scale, which is its standard deviation given all other
// coordinates. The diagonal of values is then 1, so it cannot overflow.
type scaledPrecision struct{ values, scales, inverseScales, logScales []float64 }

// getPrecision returns the scaled precision matrix, which is computed on first use.
func (c *Covariance) getPrecision() *scaledPrecision {
	c.precisionOnce.Do(func() {
		d, p := c.Dim, &c.precision
		p.scales, p.inverseScales = make([]float64, d), make([]float64, d)
		if c.Diagonal {
			p.scales = c.Cholesky
		} else {
			p.values = slices.Clone(c.InverseCholesky)
			for j := range d {
				p.inverseScales[j] = blas64.Implementation().Dnrm2(d, p.values[j:], d)
				p.scales[j] = 1 / p.inverseScales[j]
				blas64.Implementation().Dscal(d, p.scales[j], p.values[j:], d)
			}
			gonum.Implementation{}.Dlauum(blas.Lower, d, p.values, d)
			for i := range d {
				blas64.Implementation().Dcopy(i, p.values[i*d:], 1, p.values[i:], d)
			}
		}
		p.logScales = numeric.Logs(p.scales)
	})
	return &c.precision
}

// Set selects the joint covariance and the unknown coordinates, which it copies. It does nothing if both are unchanged.
func (c *Conditional) Set(joint *Covariance, unknown []int) {
	if joint == c.Joint && slices.Equal(unknown, c.Unknown) {
		return
	}
	const minTrailingCount = 5 // for fewer unknowns, factoring P_MM is as fast as the trailing path
	m := len(unknown)
	c.Joint, c.Unknown, c.covariance = joint, append(c.Unknown[:0], unknown...), c.covariance[:0]
	c.work, c.matrix = numeric.Resize(c.work, joint.Dim+m), nil
	c.LogPeak = -float64(m) * numeric.Log2Pi / 2
	c.isTrailing = !joint.Diagonal && m >= minTrailingCount && unknown[0] == joint.Dim-m
	if c.isTrailing {
		for _, j := range unknown {
			c.LogPeak -= math.Log(joint.Cholesky[j*joint.diagonalStride()])
		}
		return
	}
	p := joint.getPrecision()
	for _, j := range unknown {
		c.LogPeak -= p.logScales[j]
	}
	if !joint.Diagonal {
		c.LogPeak += c.factorPrecision(p)
	}
}

// factorPrecision sets c.factor to the Cholesky factor L of the scaled P_MM, and returns log|L|.
func (c *Conditional) factorPrecision(p *scaledPrecision) (logDeterminant float64) {
	const minPivot = 1e-16    // the diagonal is 1, so a smaller pivot is only rounding error
	const minProduct = 1e-250 // the diagonal is multiplied up, to save logarithms, until it nears underflow
	m, product := len(c.Unknown), 1.0
	c.factor, c.inverseDiagonal = numeric.Resize(c.factor, m*m), numeric.Resize(c.inverseDiagonal, m)
	if m == 1 { // the most common pattern, for which L = [1]
		c.inverseDiagonal[0] = 1
		return 0
	}
	for a, i := range c.Unknown {
		source, row := p.values[i*c.Joint.Dim:], c.factor[a*m:][:a+1]
		for b, j := range c.Unknown[:a] {
			row[b] = source[j]
		}
		row[a] = 1
	}
	kernel.CholeskyUnblocked(c.factor, m, c.inverseDiagonal, minPivot)
	for a := range m {
		product *= c.factor[a*m+a]
		if product < minProduct {
			logDeterminant, product = logDeterminant+math.Log(product), 1
		}
	}
	return logDeterminant + math.Log(product)
}

// solveSystem replaces y by (LLᵀ)⁻¹y, by forward and back substitution.
func (c *Conditional) solveSystem(y []float64) {
	m := len(y)
	for a := 1; a < m; a++ { // L₀₀ is 1
		y[a] = (y[a] - dot(y[:a], c.factor[a*m:])) * c.inverseDiagonal[a]
	}
	for a := m - 1; a > 0; a-- {
		solved, preceding := y[a]*c.inverseDiagonal[a], y[:a]
		y[a] = solved
		for b, l := range c.factor[a*m:][:a] {
			preceding[b] -= l * solved
		}
	}
}

// Mean returns the conditional mean of each unknown coordinate, given the observed values in row and the joint mean.
// The result is valid until the next call of any method.
func (c *Conditional) Mean(row, mean []float64) []float64 {
	d := c.Joint.Dim
	z, shift := c.work[:d], c.work[d:]
	switch {
	case c.Joint.Diagonal:
		clear(shift)
	case c.isTrailing:
		observedCount := d - len(shift)
		floats.SubTo(z[:observedCount], row[:observedCount], mean[:observedCount])
		for i := observedCount - 1; i >= 0; i-- {
			z[i] = dot(z[:i+1], c.Joint.InverseCholesky[i*d:])
		}
		for a, i := range c.Unknown {
			shift[a] = dot(z[:observedCount], c.Joint.Cholesky[i*d:])
		}
	default:
		p := c.Joint.getPrecision()
		row, mean := row[:d], mean[:d]
		for j, inverseScale := range p.inverseScales[:d] {
			z[j] = (mean[j] - row[j]) * inverseScale
		}
		for _, j := range c.Unknown {
			z[j] = 0
		}
		for a, i := range c.Unknown {
			shift[a] = dot(z, p.values[i*d:])
		}
		c.solveSystem(shift)
		for a, i := range c.Unknown {
			shift[a] *= p.scales[i]
		}
	}
	for a, i := range c.Unknown {
		shift[a] += mean[i]
	}
	return shift
}

// Covariance returns the conditional covariances of unknown coordinate a with unknown coordinates 0 to a.
func (c *Conditional) Covariance(a int) []float64 {
	m := len(c.Unknown)
	if len(c.covariance) == 0 {
		c.covariance = numeric.Resize(c.covariance, m*m)
		c.computeCovariance()
	}
	return c.covariance[a*m:][:a+1]
}

func (c *Conditional) computeCovariance() {
	m, d := len(c.Unknown), c.Joint.Dim
	switch {
	case c.Joint.Diagonal:
		clear(c.covariance)
		for a, i := range c.Unknown {
			c.covariance[a*m+a] = c.Joint.Values[i]
		}
	case c.isTrailing:
		cholesky := c.Joint.Cholesky[(d-m)*(d+1):]
		for a := range m {
			for b := range a + 1 {
				c.covariance[a*m+b] = dot(cholesky[b*d:][:b+1], cholesky[a*d:])
			}
		}
	default:
		c.invertPrecision()
	}
}

// invertPrecision sets the lower triangle of c.covariance to L⁻ᵀL⁻¹ in the data's units. The upper triangle holds the
// intermediate L⁻ᵀ; rows are computed last to first, so each diagonal entry is overwritten after its last use.
func (c *Conditional) invertPrecision() {
	m, scales := len(c.Unknown), c.Joint.getPrecision().scales
	for b := range m {
		row := c.covariance[b*m:][:m]
		row[b] = c.inverseDiagonal[b]
		for a := b + 1; a < m; a++ {
			row[a] = -dot(row[b:a], c.factor[a*m+b:]) * c.inverseDiagonal[a]
		}
	}
	for a := m - 1; a >= 0; a-- {
		row := c.covariance[a*m:][:m]
		for b, j := range c.Unknown[:a+1] {
			row[b] = dot(row[a:], c.covariance[b*m+a:]) * scales[j] * scales[c.Unknown[a]]
		}
	}
}

// Variance returns the conditional variance of unknown coordinate a.
func (c *Conditional) Variance(a int) float64 {
	if c.Joint.Diagonal {
		return c.Joint.Values[c.Unknown[a]]
	}
	return c.Covariance(a)[a]
}

// CovarianceMatrix returns the factored conditional covariance, or nil if it overflows or underflows.
func (c *Conditional) CovarianceMatrix() *Covariance {
	if c.matrix == nil {
		m := len(c.Unknown)
		values := make([]float64, m*m)
		for a := range m {
			for b, covariance := range c.Covariance(a) {
				values[a*m+b], values[b*m+a] = covariance, covariance
			}
		}
		c.matrix = NewJitteredCovariance(values, m)
	}
	return c.matrix
}

// dot returns the dot product of a and b[:len(a)]. Unlike gonum's, its rounding does not depend on memory alignment,
// and it is fast on short slices.
func dot(a, b []float64) float64 {
	var s, t, u, v float64
	for b = b[:len(a)]; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s, t, u, v = s+a[0]*b[0], t+a[1]*b[1], u+a[2]*b[2], v+a[3]*b[3]
	}
	for i, x := range a {
		s += x * b[i]
	}
	return s + t + (u + v)
}
