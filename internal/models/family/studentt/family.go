// Package studentt is the multivariate Student's t family, and the posterior predictive distribution of a Gaussian
// with a conjugate prior, which is also a t-distribution.
//
// A t-distribution with ν degrees of freedom is a scale mixture of Gaussians: x | u ~ N(μ, Σ/u), u ~ Gamma(ν/2, ν/2).
// EM treats the precision u of each row as latent (Peel and McLachlan, 2000), so the Gaussian family does most of the
// work. In formulas, δ is the squared Mahalanobis distance of a row's d observed values under the scale matrix Σ.
package studentt

import (
	"context"

	"latentd/internal/dataset"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
)

const kind = "student-t"

// The range of ν. At the maximum, the excess kurtosis is 0.03, so the distribution is practically Gaussian.
const minDegreesOfFreedom, maxDegreesOfFreedom = 1, 200

// Family implements family.Family.
type Family struct{}

// Traits implements family.Family.
func (Family) Traits() family.Traits {
	return family.Traits{Kind: kind, Purpose: "Numeric columns with heavy tails or outliers.", HasCovariance: true, IsIterative: true}
}

// Join implements family.Family.
func (Family) Join(distributions []family.Components) (family.Components, error) {
	gaussians, degreesOfFreedom := make([]family.Components, len(distributions)), make([]float64, len(distributions))
	for k, distribution := range distributions {
		c := distribution.(*Components)
		gaussians[k], degreesOfFreedom[k] = c.Gaussians, c.DegreesOfFreedom[0]
	}
	joined, err := gaussian.Family{}.Join(gaussians)
	if err != nil {
		return nil, err
	}
	return NewComponents(joined.(*gaussian.Components), degreesOfFreedom), nil
}

// CheckData implements family.Family. Every real number is in the support.
func (Family) CheckData(family.Options, *dataset.Data) error { return nil }

// ComponentSize implements family.Family.
func (Family) ComponentSize(options family.Options, data *dataset.Data) int {
	return headerSize + gaussian.Family{}.ComponentSize(options, data)
}

// Bind implements family.Family.
func (Family) Bind(ctx context.Context, options family.Options, data *dataset.Data) (family.Binding, error) {
	init, _ := options.Init.(*Components)
	if init != nil {
		options.Init = init.Gaussians
	}
	binding, err := gaussian.Family{}.Bind(ctx, options, data)
	if err != nil {
		return binding, err
	}
	binding.Estimator = &estimator{binding.Estimator.(*gaussian.Estimator)}
	if init != nil {
		degreesOfFreedom := make([]float64, init.Count())
		for k, nu := range init.DegreesOfFreedom {
			degreesOfFreedom[k] = min(max(nu, minDegreesOfFreedom), maxDegreesOfFreedom)
		}
		binding.Init = NewComponents(binding.Init.(*gaussian.Components), degreesOfFreedom)
	}
	return binding, nil
}
