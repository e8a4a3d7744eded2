package studentt

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// Predictive is the posterior predictive distribution of each component: one multivariate t, or with Diag an
// independent t for each column (Bishop, section 10.2.3).
type Predictive struct {
	gaussian.Posterior
	// groups holds, for each group of columns (all of them, or one with Diag), the quadratic forms
	// −1 − (x−m)ᵀΨ⁻¹(x−m)·β/(β+1).
	groups []kernel.QuadraticForms
	// degreesOfFreedom holds each t distribution's degrees of freedom f. Its scale matrix is scaleFactors[k]·Sₖ/f.
	degreesOfFreedom, scaleFactors []float64
	// constants holds the log normalizing constants, including offsets.
	offsets, constants []float64
}

// NewPredictive returns the predictive distributions of q. offsets[k] is added to the log density of component k.
func NewPredictive(q gaussian.Posterior, offsets []float64) *Predictive {
	count, dim := len(q.Distributions), q.Distributions[0].Dim
	c := &Predictive{Posterior: q, offsets: offsets, degreesOfFreedom: make([]float64, count), scaleFactors: make([]float64, count), constants: make([]float64, count)}
	c.groups = make([]kernel.QuadraticForms, dim/c.getGroupSize())
	for g := range c.groups {
		c.groups[g] = kernel.NewQuadraticForms(count, c.getGroupSize(), q.CovarianceType.IsDiagonal())
	}
	factor := make([]float64, len(q.Distributions[0].InverseCholesky))
	for k, distribution := range q.Distributions {
		nu := q.DegreesOfFreedom[k]
		if q.CovarianceType == family.Spherical {
			nu *= float64(dim)
		}
		c.degreesOfFreedom[k] = nu
		if !q.CovarianceType.IsDiagonal() {
			c.degreesOfFreedom[k] -= float64(dim - 1)
		}
		c.scaleFactors[k] = nu * (1 + 1/q.MeanPrecisions[k])
		c.constants[k] = offsets[k] + float64(len(c.groups))*(numeric.LogGamma((c.degreesOfFreedom[k]+float64(c.getGroupSize()))/2)-numeric.LogGamma(c.degreesOfFreedom[k]/2)) -
			(float64(dim)*math.Log(math.Pi*c.scaleFactors[k])+distribution.LogDeterminant)/2
		floats.ScaleTo(factor, 1/math.Sqrt(c.scaleFactors[k]), distribution.InverseCholesky)
		for g, forms := range c.groups {
			forms.Set(k, -1, distribution.Mean[g:], factor[g:])
		}
	}
	return c
}

// getGroupSize returns the number of columns in a group.
func (c *Predictive) getGroupSize() int {
	if c.CovarianceType == family.Diag {
		return 1
	}
	return c.Distributions[0].Dim
}

// Cost implements family.Density.
func (c *Predictive) Cost() float64 {
	return float64(len(c.Distributions)) * (float64(len(c.Distributions[0].Values))/16 + float64(3*len(c.groups)))
}

// LogDensities implements family.Density.
func (c *Predictive) LogDensities(out, x kernel.Panel, space *family.Workspace) {
	bases := space.Inner.Panel(x.Rows, len(c.Distributions))
	for g, forms := range c.groups {
		forms.Evaluate(bases, x.SliceColumns(g*c.getGroupSize(), (g+1)*c.getGroupSize()), &space.Scratch)
		for k := range c.Distributions {
			base := bases.Column(k)
			for i, negated := range base {
				base[i] = -negated
				if negated < -math.MaxFloat64 {
					base[i] = math.MaxFloat64
				}
			}
			if g == 0 {
				clear(out.Column(k))
			}
			kernel.AddLog(out.Column(k), base)
		}
	}
	for k, constant := range c.constants {
		column, exponent := out.Column(k), (c.degreesOfFreedom[k]+float64(c.getGroupSize()))/2
		for i, logBase := range column {
			column[i] = constant - exponent*logBase
		}
	}
	missing := space.FindMissing(x)
	for k := 0; k < len(c.Distributions) && missing != nil; k++ {
		for row := range missing.All {
			out.Column(k)[row.Index] = c.computeMarginalLogDensity(k, missing, row)
		}
	}
}

// computeMarginalLogDensity returns the log density of the observed values of row under component k. The marginal is a
// t-distribution with the same degrees of freedom.
func (c *Predictive) computeMarginalLogDensity(k int, missing *family.MissingCells, row *family.IncompleteRow) float64 {
	distribution, f, scaleFactor := c.Distributions[k], c.degreesOfFreedom[k], c.scaleFactors[k]
	conditional, means := gaussian.ConditionRow(missing, distribution, row)
	observedCount := float64(distribution.Dim - len(row.Missing))
	logDeterminant := distribution.LogDeterminant + 2*conditional.LogPeak + float64(len(row.Missing))*numeric.Log2Pi
	logDensity := c.offsets[k] - (observedCount*math.Log(math.Pi*scaleFactor)+logDeterminant)/2
	if c.CovarianceType != family.Diag {
		return logDensity + numeric.LogGamma((f+observedCount)/2) - numeric.LogGamma(f/2) - (f+observedCount)/2*math.Log1p(c.computeSquaredDistance(k, row, means)/scaleFactor)
	}
	for j, x := range row.Values {
		if !slices.Contains(row.Missing, j) {
			z := (x - distribution.Mean[j]) * distribution.InverseCholesky[j]
			logDensity -= (f + 1) / 2 * math.Log1p(z*z/scaleFactor)
		}
	}
	return logDensity + observedCount*(numeric.LogGamma((f+1)/2)-numeric.LogGamma(f/2))
}

// computeSquaredDistance writes means to the missing values of row, and returns its squared Mahalanobis distance from
// component k.
func (c *Predictive) computeSquaredDistance(k int, row *family.IncompleteRow, means []float64) float64 {
	for a, j := range row.Missing {
		row.Values[j] = means[a]
	}
	squared := c.Distributions[k].SquaredMahalanobis(row.Values, c.Distributions[k].Mean)
	if math.IsNaN(squared) {
		return math.Inf(1)
	}
	return squared
}

// AddImputedMoments implements family.Density. The moments are the Gaussian's, with a variance that grows with the
// Mahalanobis distance of the observed values.
func (c *Predictive) AddImputedMoments(moments *family.ImputedMoments, x, weights kernel.Panel, space *family.Workspace) {
	gaussian.AddImputedMoments(c.Distributions, moments, x, weights, space, func(k int, row *family.IncompleteRow, means []float64) float64 {
		if c.CovarianceType == family.Diag {
			return c.scaleFactors[k] / max(0, c.degreesOfFreedom[k]-2)
		}
		return (c.scaleFactors[k] + c.computeSquaredDistance(k, row, means)) / max(0, c.degreesOfFreedom[k]+float64(len(row.Values)-len(means)-2))
	})
}

// SampleRow sets row to a sample from component k: a Gaussian sample divided by the square root of a χ² sample for each group.
func (c *Predictive) SampleRow(k int, random *rand.Rand, row []float64) {
	c.Distributions[k].SampleCentered(random, row)
	for g := range c.groups {
		chiSquared := sampleChiSquared(c.degreesOfFreedom[k], random)
		floats.Scale(math.Sqrt(c.scaleFactors[k]/chiSquared), row[g*c.getGroupSize():][:c.getGroupSize()])
	}
	floats.Add(row, c.Distributions[k].Mean)
}

// Input implements family.Density.
func (c *Predictive) Input() dataset.InputSpec {
	return dataset.InputSpec{ColumnCount: c.Distributions[0].Dim, AllowsMissing: true}
}
