package studentt

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"latentd/internal/kernel"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
)

// A component's statistics start with a header, which the Gaussian statistics of its rows follow. Those weight a row by
// r·E[u], where r is its responsibility, so their weight is U = Σ r·E[u].
const (
	// weightIndex holds N = Σ r.
	weightIndex = iota
	// dispersionIndex holds D = Σ r·E[u − log u − 1], which is non-negative and near N/ν.
	dispersionIndex
	headerSize
)

func newLayout(gaussians gaussian.Layout) family.PrefixedLayout {
	return family.PrefixedLayout{Prefix: family.CountLayout{Length: headerSize, WeightTerms: 1}, Inner: gaussians}
}

// computeLogGap returns log(ν/2) − ψ(ν/2), which is log E[u] − E[log u] for a gamma distribution of shape ν/2.
func computeLogGap(nu float64) float64 { return math.Log(nu/2) - mathext.Digamma(nu/2) }

// SumsSize implements family.Components. The sums are the Gaussians', and then Σ r and Σ r·E[log u] for each component.
func (c *Components) SumsSize() int { return c.Gaussians.SumsSize() + headerSize*c.Count() }

// Accumulate implements family.Components.
func (c *Components) Accumulate(sums []float64, x, weights kernel.Panel, space *family.Workspace) {
	b := c.computeDistances(x, space)
	c.accumulateBlock(sums, x, weights, &b, space)
}

// EStep implements family.WeightedComponents. It computes the distances once.
func (c *Components) EStep(sums []float64, x kernel.Panel, rowWeights []float64, space *family.Workspace) float64 {
	b, responsibilities := c.computeDistances(x, space), space.Responsibilities.Panel(x.Rows, c.Count())
	c.convertToLogDensities(responsibilities, &b)
	logLikelihood := family.NormalizeLogJoint(responsibilities, rowWeights, space)
	c.accumulateBlock(sums, x, responsibilities, &b, space)
	return logLikelihood
}

// accumulateBlock uses E[u] = (ν + d)/(ν + δ) and E[log u] = ψ((ν+d)/2) − log((ν+δ)/2). It omits the constants of a
// complete row, the factor (ν + d)/ν and the term ψ((ν+d)/2) − log(ν/2), which Statistics applies. It overwrites b.bases.
func (c *Components) accumulateBlock(sums []float64, x, weights kernel.Panel, b *blockDistances, space *family.Workspace) {
	var covarianceWeights kernel.Panel
	if b.missing != nil {
		covarianceWeights = b.logPeaks
	}
	for k, nu := range c.DegreesOfFreedom {
		header, column, scaled := sums[c.Gaussians.SumsSize()+headerSize*k:], weights.Column(k), b.bases.Column(k)
		header[weightIndex] += kernel.Dot(column, kernel.Ones)
		header[dispersionIndex] -= kernel.Dot(column, b.logBases.Column(k))
		kernel.Divide(scaled, column, scaled)
		if b.missing == nil {
			continue
		}
		completeShape, missingCount, digammaChange := nu+float64(x.Columns), 0, 0.0
		for _, row := range b.missing.Rows {
			shape := completeShape - float64(len(row.Missing))
			if len(row.Missing) != missingCount {
				missingCount, digammaChange = len(row.Missing), mathext.Digamma(shape/2)-mathext.Digamma(completeShape/2)
			}
			header[dispersionIndex] += column[row.Index] * digammaChange
			scaled[row.Index] *= shape / completeShape
			covarianceWeights.Column(k)[row.Index] = column[row.Index] * nu / completeShape
		}
	}
	c.Gaussians.AccumulateBlock(sums, x, b.bases, covarianceWeights, b.missing, space)
}

// Statistics implements family.Components.
func (c *Components) Statistics(sums []float64) family.SufficientStats {
	inner, headers := c.Gaussians.Statistics(sums), sums[c.Gaussians.SumsSize():c.SumsSize()]
	layout := inner.Layout.(gaussian.Layout)
	for k, nu := range c.DegreesOfFreedom {
		header, stats, shape := headers[headerSize*k:], layout.At(inner.Values, k), nu+float64(layout.Dim)
		if stats.Weight() == 0 {
			stats.SetWeight(family.MinWeight)
			setHeader(header, family.MinWeight, nu)
			continue
		}
		stats.SetWeight(stats.Weight() * shape / nu)
		logPrecisionSum := header[dispersionIndex] + header[weightIndex]*(mathext.Digamma(shape/2)-math.Log(nu/2))
		header[dispersionIndex] = max(0, stats.Weight()-logPrecisionSum-header[weightIndex])
	}
	return newLayout(layout).Combine(headers, inner)
}

// setHeader sets header to its expected value for rows of the given total weight from a t-distribution.
func setHeader(header []float64, weight, nu float64) {
	header[weightIndex], header[dispersionIndex] = weight, weight*computeLogGap(nu)
}
