package product

import "latentd/internal/models/family"

// ComputeExpectedStats implements family.Resumable.
func (c *Components) ComputeExpectedStats(k int, layout family.StatsLayout) []float64 {
	values := []float64{1}
	for _, categoricals := range c.categoricals {
		values = append(values, categoricals.Probabilities[k]...)
	}
	if c.gaussians != nil {
		values = append(values, c.gaussians.ComputeExpectedStats(k, layout.(family.PrefixedLayout).Inner)...)
	}
	return values
}

// ComputeDivergence implements family.Resumable.
func (c *Components) ComputeDivergence(k int, other family.Components) (sum float64) {
	q := other.(*Components)
	for i, categoricals := range c.categoricals {
		sum += categoricals.ComputeDivergence(k, q.categoricals[i])
	}
	if c.gaussians != nil {
		sum += c.gaussians.ComputeDivergence(k, q.gaussians)
	}
	return sum
}
