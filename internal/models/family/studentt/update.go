package studentt

import (
	"math"

	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// ComputeExpectedStats implements family.Resumable. The latent precision u has E[u] = 1.
func (c *Components) ComputeExpectedStats(k int, layout family.StatsLayout) []float64 {
	header := []float64{weightIndex: 1, dispersionIndex: computeLogGap(c.DegreesOfFreedom[k])}
	return append(header, c.Gaussians.ComputeExpectedStats(k, layout.(family.PrefixedLayout).Inner)...)
}

// ComputeDivergence implements family.Resumable: that of the Gaussians given u, plus that of u ~ Gamma(ν/2, ν/2).
func (c *Components) ComputeDivergence(k int, other family.Components) float64 {
	q, logGap := other.(*Components), computeLogGap(c.DegreesOfFreedom[k])
	computeExpectedLogDensity := func(shape float64) float64 {
		return shape*(math.Log(shape)-1-logGap) - numeric.LogGamma(shape)
	}
	return c.Gaussians.ComputeDivergence(k, q.Gaussians) +
		computeExpectedLogDensity(c.DegreesOfFreedom[k]/2) - computeExpectedLogDensity(q.DegreesOfFreedom[k]/2)
}
