package info

import (
	"slices"

	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/numeric"
)

// computeClosedForm returns the exact value, or nil if the pair of families has no closed form.
func (c *comparison) computeClosedForm() *Estimate {
	switch p := getIndependentComponents(c.p.Model).(type) {
	case *discrete.Bernoullis:
		return c.compareBernoullis()
	case *discrete.Poissons:
		if q, ok := getIndependentComponents(c.q.Model).(*discrete.Poissons); ok {
			return c.sumOverColumns(p.Rates[0], q.Rates[0], discrete.PoissonEntropy, func(p, q float64) float64 { return numeric.Deviance(p, q, p-q) })
		}
		return nil
	}
	return c.compareGaussians()
}

// sumOverColumns sums the measure over independent columns, using cross-entropy = entropy(p) + KL(p ‖ q).
func (c *comparison) sumOverColumns(p, q []float64, entropy func(p float64) float64, kl func(p, q float64) float64) *Estimate {
	var sum Estimate
	for j, column := range c.columnOrder {
		sum.Value += kl(p[column], q[j])
		if !c.isKL {
			sum.Value += entropy(p[column])
		}
	}
	return &sum
}

// compareBernoullis returns nil unless p is Bernoulli, and q is Bernoulli or Poisson.
func (c *comparison) compareBernoullis() *Estimate {
	p, ok := getIndependentComponents(c.p.Model).(*discrete.Bernoullis)
	if !ok {
		return nil
	}
	switch q := getIndependentComponents(c.q.Model).(type) {
	case *discrete.Bernoullis:
		return c.sumOverColumns(p.P[0], q.P[0], discrete.BernoulliEntropy, func(p, q float64) float64 {
			return numeric.Deviance(p, q, p-q) + numeric.Deviance(1-p, 1-q, q-p)
		})
	case *discrete.Poissons: // p·log(p/λ) + (1−p)·log(1−p) + λ
		return c.sumOverColumns(p.P[0], q.Rates[0], discrete.BernoulliEntropy, func(p, rate float64) float64 {
			return numeric.Deviance(p, rate, p-rate) + numeric.Deviance(1-p, 1, -p)
		})
	}
	return nil
}

// compareGaussians returns nil unless q is one Gaussian, and p is one too or, for a cross-entropy, a mixture.
func (c *comparison) compareGaussians() *Estimate {
	weights, p := getGaussians(c.p.Model)
	_, q := getGaussians(c.q.Model)
	if len(p) == 0 || len(q) != 1 || (c.isKL && len(p) > 1) {
		return nil
	}
	var sum Estimate
	for k, distribution := range p {
		if !slices.IsSorted(c.columnOrder) {
			distribution = distribution.Marginal(c.columnOrder)
			if distribution.Covariance == nil {
				return nil
			}
		}
		sum.Value += weights[k] * distribution.KL(q[0])
		if !c.isKL {
			sum.Value += weights[k] * distribution.Entropy()
		}
	}
	if len(p) > 1 { // every other measure of a mixture has a standard error, so callers expect the field
		sum.StandardError = new(0.0)
	}
	return &sum
}

// toProbabilityTable returns nil unless d is a list, a categorical, or a Bernoulli of one column.
func toProbabilityTable(d *Distribution) *probabilityTable {
	if d.List != nil {
		return &probabilityTable{List: d.List}
	}
	switch distribution := getIndependentComponents(d.Model).(type) {
	case *discrete.Categoricals:
		return &probabilityTable{newUncheckedList(distribution.Probabilities[0]), family.SymbolNames(distribution), distribution.Unseen[0]}
	case *discrete.Bernoullis:
		if p := distribution.P[0]; len(p) == 1 {
			return &probabilityTable{List: newUncheckedList([]float64{1 - p[0], p[0]})}
		}
	}
	return nil
}
