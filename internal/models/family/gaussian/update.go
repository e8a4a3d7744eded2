package gaussian

import "latentd/internal/models/family"

// ComputeExpectedStats implements family.Resumable.
func (g *Components) ComputeExpectedStats(k int, layout family.StatsLayout) []float64 {
	return layout.(Layout).StatsOf(g.Distributions[k:k+1], []float64{1})
}

// ComputeDivergence implements family.Resumable.
func (g *Components) ComputeDivergence(k int, other family.Components) float64 {
	return g.Distributions[k].KL(other.(*Components).Distributions[k])
}
