package gaussian

import (
	"math"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// Components implements family.Components for normal distributions.
type Components struct {
	Distributions []Distribution
	moments       kernel.MomentLayout
	means         [][]float64
	// forms packs the parameters for the kernels on first use, because the M-step also creates Components that are
	// only evaluated through WithLogWeights.
	forms func() *kernel.QuadraticForms
	// isDistance is true for k-means, where a missing value contributes no distance.
	isDistance bool
}

// NewComponents keeps distributions, whose covariances are all diagonal or all full. Unless offsets is nil, offsets[k] is
// added to the log density of component k.
func NewComponents(distributions []Distribution, offsets []float64) *Components {
	dim, diagonal := distributions[0].Dim, distributions[0].Diagonal
	g := &Components{
		Distributions: distributions, moments: kernel.MomentLayout{Columns: dim, Diagonal: diagonal},
		means: make([][]float64, len(distributions)),
	}
	for k, distribution := range distributions {
		g.means[k] = distribution.Mean
	}
	g.forms = sync.OnceValue(func() *kernel.QuadraticForms {
		forms := kernel.NewQuadraticForms(len(distributions), dim, diagonal)
		factor := make([]float64, len(distributions[0].InverseCholesky))
		for k, distribution := range distributions {
			constant := -(float64(dim)*numeric.Log2Pi + distribution.LogDeterminant) / 2
			if offsets != nil {
				constant += offsets[k]
			}
			forms.Set(k, constant, distribution.Mean, floats.ScaleTo(factor, math.Sqrt2/2, distribution.InverseCholesky))
		}
		return &forms
	})
	return g
}

// Family implements family.Components.
func (*Components) Family() family.Family { return Family{} }

// WithLogWeights implements family.LogWeightAdder.
func (g *Components) WithLogWeights(logWeights []float64) family.WeightedComponents {
	return NewComponents(g.Distributions, logWeights)
}

// GaussianMixture implements Mixture for the first component.
func (g *Components) GaussianMixture() (weights []float64, distributions []Distribution) {
	return []float64{1}, g.Distributions[:1]
}

// SquaredDistance implements family.Metric with the harmonic sum of the squared Mahalanobis distances under the two
// covariances, so that the wider component determines the result.
func (g *Components) SquaredDistance(a, b int) float64 {
	first, second := g.Distributions[a], g.Distributions[b]
	return 1 / (1/first.SquaredMahalanobis(first.Mean, second.Mean) + 1/second.SquaredMahalanobis(first.Mean, second.Mean))
}

// Count implements family.Components.
func (g *Components) Count() int { return len(g.Distributions) }

// Dim returns the number of columns.
func (g *Components) Dim() int { return g.moments.Columns }

// CovarianceType returns Diag or Full.
func (g *Components) CovarianceType() family.CovarianceType {
	if g.moments.Diagonal {
		return family.Diag
	}
	return family.Full
}

// Input implements family.Components.
func (g *Components) Input() dataset.InputSpec {
	return dataset.InputSpec{ColumnCount: g.Dim(), AllowsMissing: true}
}

// Prepare implements family.Components.
func (g *Components) Prepare(*dataset.Data) (family.Components, error) { return g, nil }

// Select implements family.Components.
func (g *Components) Select(indices []int) family.Components {
	return NewComponents(numeric.Gather(g.Distributions, indices), nil)
}

// Moments implements family.Components.
func (g *Components) Moments(k int) (mean, variance []float64) {
	return g.Distributions[k].Mean, Layout{g.Dim(), true}.flattenCovariance(g.Distributions[k].Covariance)
}

// Cost implements family.Components.
func (g *Components) Cost() float64 {
	return float64(g.Count()) * (2 + float64(len(g.Distributions[0].Values))/16 + float64(g.Dim())/4)
}

// LogDensities implements family.Components.
func (g *Components) LogDensities(out, x kernel.Panel, space *family.Workspace) {
	g.evaluateBlock(out, x, space)
}

// evaluateBlock is LogDensities. It also returns the missing cells of x, or nil.
func (g *Components) evaluateBlock(out, x kernel.Panel, space *family.Workspace) *family.MissingCells {
	g.forms().Evaluate(out, x, &space.Scratch)
	if kernel.Dot(out.Column(0), kernel.Ones) > math.Inf(-1) { // a missing value gives −∞
		return nil
	}
	missing := space.FindMissing(x)
	if missing != nil {
		g.marginalizeMissing(out, missing, space)
	}
	return missing
}

// SumsSize implements family.Components.
func (g *Components) SumsSize() int { return g.Count() * g.moments.Size() }

// Accumulate implements family.Components. The moments are taken about each component's mean, which avoids
// cancellation for a tight cluster far from 0.
func (g *Components) Accumulate(sums []float64, x, weights kernel.Panel, space *family.Workspace) {
	g.AccumulateBlock(sums, x, weights, weights, space.FindMissing(x), space)
}

// AccumulateBlock is Accumulate for a block whose missing cells are known. Their conditional covariances are weighted by
// covarianceWeights, which differ from weights in a scale mixture of Gaussians.
func (g *Components) AccumulateBlock(sums []float64, x, weights, covarianceWeights kernel.Panel, missing *family.MissingCells, space *family.Workspace) {
	if missing != nil {
		g.accumulateExpected(sums, weights, covarianceWeights, missing, space)
	} else {
		g.moments.AccumulateEach(sums, x, weights, g.means, &space.Scratch)
	}
}

// Statistics implements family.Components.
func (g *Components) Statistics(sums []float64) family.SufficientStats {
	layout := Layout{g.Dim(), g.moments.Diagonal}
	statistics := make([]float64, g.Count()*layout.Size())
	for k, distribution := range g.Distributions {
		componentSums, stats := sums[k*g.moments.Size():], layout.At(statistics, k)
		copy(stats.Mean(), distribution.Mean)
		weight := g.moments.TotalWeight(componentSums)
		if weight > family.MinWeight {
			stats.SetWeight(weight)
			g.recenterMoments(stats, componentSums)
		} else {
			copy(stats.Covariance(), layout.flattenCovariance(distribution.Covariance))
		}
	}
	return layout.wrapStats(statistics)
}

// recenterMoments converts sums about the previous mean μ, which stats holds: with δ = Σw(x−μ)/N, the mean is μ + δ and
// the covariance is Σw(x−μ)(x−μ)ᵀ/N − δδᵀ.
func (g *Components) recenterMoments(stats Stats, sums []float64) {
	// If δ is very large, the subtraction cancels. Overestimating the variance lets the next iteration correct it.
	const roundingMargin = 1e-14
	shift, covariance, dim, inverseWeight := g.moments.FirstMoment(sums), stats.Covariance(), g.Dim(), 1/stats.Weight()
	floats.Scale(inverseWeight, shift)
	floats.Add(stats.Mean(), shift)
	for i, delta := range shift {
		if g.moments.Diagonal {
			covariance[i] = g.moments.SecondMomentRow(sums, 0)[i]*inverseWeight - delta*delta*(1-roundingMargin)
			continue
		}
		for j, sum := range g.moments.SecondMomentRow(sums, i)[:i+1] {
			covariance[i*dim+j] = sum*inverseWeight - delta*shift[j]
			covariance[j*dim+i] = covariance[i*dim+j]
		}
		covariance[i*dim+i] += roundingMargin * delta * delta
	}
}

// SampleRow implements family.Components.
func (g *Components) SampleRow(k int, random *rand.Rand, row []float64) {
	g.Distributions[k].SampleCentered(random, row)
	floats.Add(row, g.Distributions[k].Mean)
}

// EStep implements family.WeightedComponents. It searches x for missing values once, and only if a density is NaN.
func (g *Components) EStep(sums []float64, x kernel.Panel, rowWeights []float64, space *family.Workspace) float64 {
	responsibilities := space.Responsibilities.Panel(x.Rows, g.Count())
	missing := g.evaluateBlock(responsibilities, x, space)
	logLikelihood := family.NormalizeLogJoint(responsibilities, rowWeights, space)
	g.AccumulateBlock(sums, x, responsibilities, responsibilities, missing, space)
	return logLikelihood
}

// Marginal implements family.Marginalizer. The result has no offsets.
func (g *Components) Marginal(columnCount int) family.Components {
	return NewComponents(DropLeadingColumns(g.Distributions, columnCount), nil)
}

// DropLeadingColumns marginalizes out the first columnCount columns of distributions. Tied covariances stay shared.
func DropLeadingColumns(distributions []Distribution, columnCount int) []Distribution {
	marginals, keptColumns := make([]Distribution, len(distributions)), numeric.Range(distributions[0].Dim)[columnCount:]
	for k, distribution := range distributions {
		if k > 0 && distribution.Covariance == distributions[k-1].Covariance {
			marginals[k] = Distribution{distribution.Mean[columnCount:], marginals[k-1].Covariance}
		} else {
			marginals[k] = distribution.Marginal(keptColumns)
		}
	}
	return marginals
}
