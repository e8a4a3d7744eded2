package studentt

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/numeric"
)

// Components implements family.Components for multivariate t-distributions.
type Components struct {
	// Gaussians holds each location μ and scale matrix Σ as a mean and a covariance.
	Gaussians        *gaussian.Components
	DegreesOfFreedom []float64

	// logWeights is added to the log densities. It may be nil.
	logWeights []float64
	// kernels packs the parameters on first use, as gaussian.Components does.
	kernels func() *packedParameters
}

// packedParameters holds the parameters in the form that the kernels read.
type packedParameters struct {
	// forms evaluates −(1 + δ/ν).
	forms kernel.QuadraticForms
	// logDensityMaps holds each component's map from log(1 + δ/ν) to the log density of a complete row.
	logDensityMaps []kernel.AffineMap
}

// NewComponents keeps its arguments.
func NewComponents(gaussians *gaussian.Components, degreesOfFreedom []float64) *Components {
	c := &Components{Gaussians: gaussians, DegreesOfFreedom: degreesOfFreedom}
	c.kernels = sync.OnceValue(c.packParameters)
	return c
}

func (c *Components) packParameters() *packedParameters {
	dim, first := c.Gaussians.Dim(), c.Gaussians.Distributions[0]
	packed := &packedParameters{forms: kernel.NewQuadraticForms(c.Count(), dim, first.Diagonal)}
	factor := make([]float64, len(first.InverseCholesky))
	for k, distribution := range c.Gaussians.Distributions {
		nu := c.DegreesOfFreedom[k]
		packed.forms.Set(k, -1, distribution.Mean, floats.ScaleTo(factor, 1/math.Sqrt(nu), distribution.InverseCholesky))
		packed.logDensityMaps = append(packed.logDensityMaps, kernel.NewAffineMap(1, 1,
			func(int) float64 { return c.computeLogNormalizer(k, dim) }, func(_, _ int) float64 { return -(nu + float64(dim)) / 2 }))
	}
	return packed
}

// computeLogNormalizer returns log Γ((ν+d)/2) − log Γ(ν/2) − (d·log νπ + log|Σ|)/2 with d = observedCount, plus the
// log weight of component k.
func (c *Components) computeLogNormalizer(k, observedCount int) float64 {
	nu, d := c.DegreesOfFreedom[k], float64(observedCount)
	result := numeric.LogGamma((nu+d)/2) - numeric.LogGamma(nu/2) - (d*math.Log(nu*math.Pi)+c.Gaussians.Distributions[k].LogDeterminant)/2
	if c.logWeights != nil {
		result += c.logWeights[k]
	}
	return result
}

// WithLogWeights implements family.LogWeightAdder.
func (c *Components) WithLogWeights(logWeights []float64) family.WeightedComponents {
	weighted := NewComponents(c.Gaussians, c.DegreesOfFreedom)
	weighted.logWeights = logWeights
	return weighted
}

// Family implements family.Components.
func (*Components) Family() family.Family { return Family{} }

// Count implements family.Components.
func (c *Components) Count() int { return len(c.DegreesOfFreedom) }

// Input implements family.Components.
func (c *Components) Input() dataset.InputSpec { return c.Gaussians.Input() }

// Cost implements family.Components.
func (c *Components) Cost() float64 {
	const logCycles = 3
	return c.Gaussians.Cost() + logCycles*float64(c.Count())
}

// Prepare implements family.Components.
func (c *Components) Prepare(*dataset.Data) (family.Components, error) { return c, nil }

// Select implements family.Components.
func (c *Components) Select(indices []int) family.Components {
	return NewComponents(c.Gaussians.Select(indices).(*gaussian.Components), numeric.Gather(c.DegreesOfFreedom, indices))
}

// CovarianceType implements family.Covariant.
func (c *Components) CovarianceType() family.CovarianceType { return c.Gaussians.CovarianceType() }

// SquaredDistance implements family.Metric with the scale matrices.
func (c *Components) SquaredDistance(a, b int) float64 { return c.Gaussians.SquaredDistance(a, b) }

// computeVarianceRatio returns ν/(ν − 2), the ratio of the variance to the squared scale. The ratio diverges at ν = 2,
// so it is capped to keep standard deviations and z-scores finite.
func computeVarianceRatio(nu float64) float64 {
	const maxRatio = 10
	return nu / max(nu-2, nu/maxRatio)
}

// Moments implements family.Components.
func (c *Components) Moments(k int) (mean, variance []float64) {
	mean, variance = c.Gaussians.Moments(k)
	return mean, floats.ScaleTo(make([]float64, len(mean)), computeVarianceRatio(c.DegreesOfFreedom[k]), variance)
}

// SampleRow implements family.Components.
func (c *Components) SampleRow(k int, random *rand.Rand, row []float64) {
	distribution, nu := c.Gaussians.Distributions[k], c.DegreesOfFreedom[k]
	distribution.SampleCentered(random, row)
	floats.AddScaledTo(row, distribution.Mean, math.Sqrt(nu/sampleChiSquared(nu, random)), row)
}

func sampleChiSquared(degreesOfFreedom float64, random *rand.Rand) float64 {
	const minChiSquared = 1e-30 // keeps a t sample finite
	return max(distuv.ChiSquared{K: degreesOfFreedom, Src: random}.Rand(), minChiSquared)
}

// blockDistances holds, in column k for component k, the terms that the density and the statistics of a block share.
type blockDistances struct {
	// bases is 1 + δ/ν, and logBases its logarithm.
	bases, logBases kernel.Panel
	// missing is nil for a complete block. Otherwise logPeaks holds the linalg.Conditional.LogPeak of each incomplete row.
	missing  *family.MissingCells
	logPeaks kernel.Panel
}

var minusOnes = slices.Repeat([]float64{-1}, kernel.BlockRows)

// computeDistances returns the distances of the rows of x, which are stored in space.
func (c *Components) computeDistances(x kernel.Panel, space *family.Workspace) blockDistances {
	count, forms := c.Count(), c.kernels().forms
	buffer := space.Outer.Panel(x.Rows, 3*count)
	b := blockDistances{bases: buffer.SliceColumns(0, count), logBases: buffer.SliceColumns(count, 2*count)}
	forms.Evaluate(b.bases, x, &space.Scratch)
	if !hasFiniteSum(b.bases.Column(0)) { // a missing value gives −∞
		b.missing, b.logPeaks = space.FindMissing(x), buffer.SliceColumns(2*count, 3*count)
	}
	for k := 0; k < count && b.missing != nil; k++ {
		for row := range b.missing.All { // δ of a row filled with conditional means is δ of its observed values
			b.logPeaks.Column(k)[row.Index] = gaussian.FillRow(b.missing, c.Gaussians.Distributions[k], row).LogPeak
		}
		forms.At(k).Evaluate(b.bases.SliceColumns(k, k+1), b.missing.Filled, &space.Scratch)
	}
	kernel.ScaleRows(b.bases, minusOnes)
	for k := range count {
		bases, logBases := b.bases.Column(k), b.logBases.Column(k)
		if !hasFiniteSum(bases) {
			for i, base := range bases {
				bases[i] = min(base, math.MaxFloat64)
			}
		}
		clear(logBases)
		kernel.AddLog(logBases, bases)
	}
	return b
}

func hasFiniteSum(column []float64) bool { return numeric.IsFinite(kernel.Dot(column, kernel.Ones)) }

// LogDensities implements family.Components.
func (c *Components) LogDensities(out, x kernel.Panel, space *family.Workspace) {
	b := c.computeDistances(x, space)
	c.convertToLogDensities(out, &b)
}

// convertToLogDensities sets out to the log densities at the distances b. The marginal distribution of a row's observed
// values is a t-distribution with the same ν.
func (c *Components) convertToLogDensities(out kernel.Panel, b *blockDistances) {
	dim := c.Gaussians.Dim()
	for k, logDensityMap := range c.kernels().logDensityMaps {
		logDensityMap.Apply(out.SliceColumns(k, k+1), b.logBases.SliceColumns(k, k+1))
		if b.missing == nil {
			continue
		}
		missingCount, logNormalizer := 0, 0.0
		for _, row := range b.missing.Rows {
			if len(row.Missing) != missingCount {
				missingCount = len(row.Missing)
				logNormalizer = c.computeLogNormalizer(k, dim-missingCount) - float64(missingCount)*numeric.Log2Pi/2
			}
			exponent := (c.DegreesOfFreedom[k] + float64(dim-missingCount)) / 2
			out.Column(k)[row.Index] = logNormalizer - b.logPeaks.Column(k)[row.Index] - exponent*b.logBases.Column(k)[row.Index]
		}
	}
}

// AddImputedMoments implements family.Components. Given the observed values, the m missing ones have a t-distribution
// with f = ν + d degrees of freedom, the Gaussian's conditional mean, and its conditional covariance times (ν + δ)/f as
// the scale matrix. The correction is the negative entropy of that distribution.
func (c *Components) AddImputedMoments(moments *family.ImputedMoments, x, weights kernel.Panel, space *family.Workspace) {
	b := c.computeDistances(x, space)
	for k := 0; k < c.Count() && b.missing != nil; k++ {
		nu := c.DegreesOfFreedom[k]
		for row := range b.missing.All {
			weight := weights.Column(k)[row.Index]
			if !(weight > 0) {
				continue
			}
			conditional, means := gaussian.ConditionRow(b.missing, c.Gaussians.Distributions[k], row)
			halfM, f := float64(len(row.Missing))/2, nu+float64(x.Columns-len(row.Missing))
			logGammaRatio := numeric.LogGamma(f/2+halfM) - numeric.LogGamma(f/2)
			moments.Corrections[row.Index] += weight * (conditional.LogPeak + logGammaRatio - halfM*(math.Log(nu/2)+b.logBases.Column(k)[row.Index]) -
				(f/2+halfM)*(mathext.Digamma(f/2+halfM)-mathext.Digamma(f/2)))
			varianceFactor := b.bases.Column(k)[row.Index] * nu / f * computeVarianceRatio(f)
			for a, j := range row.Missing {
				moments.Add(row.Index, j, weight, means[a], varianceFactor*conditional.Variance(a))
			}
		}
	}
}

// MarginalDensity implements family.MarginalDensity.
func (c *Components) MarginalDensity(k, column int, x float64) float64 {
	distribution := c.Gaussians.Distributions[k]
	return distuv.StudentsT{Mu: distribution.Mean[column], Sigma: math.Sqrt(distribution.Variance(column)), Nu: c.DegreesOfFreedom[k]}.Prob(x)
}

// MatchContour implements gaussian.Elliptical. In two dimensions, δ exceeds r with probability (1 + r/ν)^(−ν/2), and
// under a Gaussian with probability exp(−r/2).
func (c *Components) MatchContour(k int, columns [2]int, probability float64) gaussian.Distribution {
	marginal, nu, gaussianRadius := c.Gaussians.Distributions[k].Marginal(columns[:]), c.DegreesOfFreedom[k], -2*math.Log1p(-probability)
	factor := nu * math.Expm1(gaussianRadius/nu) / gaussianRadius
	marginal.Covariance = linalg.NewJitteredCovariance(floats.ScaleTo(make([]float64, len(columns)*len(columns)), factor, marginal.Matrix()), len(columns))
	return marginal
}
