package discrete

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/models/family"
)

// ComputeExpectedStats implements family.Resumable.
func (p *Poissons) ComputeExpectedStats(k int, _ family.StatsLayout) []float64 {
	return append([]float64{1}, p.Rates[k]...)
}

// ComputeDivergence implements family.Resumable.
func (p *Poissons) ComputeDivergence(k int, other family.Components) float64 {
	rates := other.(*Poissons).Rates[k]
	return family.ComputeDiscreteKL(p.Rates[k], rates) + floats.Sum(rates) - floats.Sum(p.Rates[k])
}

// ComputeExpectedStats implements family.Resumable.
func (b *Bernoullis) ComputeExpectedStats(k int, _ family.StatsLayout) (counts []float64) {
	for _, probability := range b.P[k] {
		counts = append(counts, 1-probability, probability)
	}
	return counts
}

// ComputeDivergence implements family.Resumable.
func (b *Bernoullis) ComputeDivergence(k int, other family.Components) float64 {
	return family.ComputeDiscreteKL(b.ComputeExpectedStats(k, nil), other.(*Bernoullis).ComputeExpectedStats(k, nil))
}

// ComputeExpectedStats implements family.Resumable.
func (c *Categoricals) ComputeExpectedStats(k int, _ family.StatsLayout) []float64 {
	return slices.Clone(c.Probabilities[k])
}

// ComputeDivergence implements family.Resumable.
func (c *Categoricals) ComputeDivergence(k int, other family.Components) float64 {
	return family.ComputeDiscreteKL(c.Probabilities[k], other.(*Categoricals).Probabilities[k])
}
