// Package gaussian is the multivariate normal family: densities and sufficient statistics with missing values, the
// M-step under each covariance type, the conjugate normal-inverse-Wishart prior, and k-means initialization.
package gaussian

import (
	"context"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
)

// Family implements family.Family.
type Family struct{}

// Traits implements family.Family.
func (Family) Traits() family.Traits {
	return family.Traits{Kind: "gaussian", Purpose: "Numeric columns: their mean and covariance.", HasCovariance: true, AllowsLags: true}
}

// Join implements family.Family. If any covariance is a full matrix, all become full matrices.
func (Family) Join(components []family.Components) (family.Components, error) {
	distributions := family.CollectFirst(components, func(g *Components) []Distribution { return g.Distributions })
	if slices.ContainsFunc(distributions, func(g Distribution) bool { return !g.Diagonal }) {
		for k, distribution := range distributions {
			if distribution.Diagonal {
				distributions[k].Covariance = linalg.NewCovariance(distribution.Matrix(), distribution.Dim, false)
			}
		}
	}
	return NewComponents(distributions, nil), nil
}

// CheckData implements family.Family. Every real number is in the support.
func (Family) CheckData(family.Options, *dataset.Data) error { return nil }

// ComponentSize implements family.Family.
func (Family) ComponentSize(options family.Options, data *dataset.Data) int {
	return Layout{data.ColumnCount(), options.CovarianceType.IsDiagonal()}.Size()
}

// Bind implements family.Family.
func (Family) Bind(ctx context.Context, options family.Options, data *dataset.Data) (family.Binding, error) {
	scale, err := family.EstimateRobustScale(ctx, data, options.VarianceFloor)
	if err != nil {
		return family.Binding{}, err
	}
	estimator := &Estimator{CovarianceType: options.CovarianceType, Scale: scale, LagColumnCount: data.ColumnCount() - data.CurrentColumnCount()}
	binding := family.Binding{Estimator: estimator, Columns: data.Values}
	if options.Init == nil {
		return binding, nil
	}
	distributions, err := estimator.ProjectInit(ctx, options.Init.(*Components).Distributions)
	if err != nil {
		return binding, err
	}
	binding.Init = NewComponents(distributions, nil)
	return binding, nil
}

// Mixture is implemented by distributions that are a Gaussian or a mixture of Gaussians.
type Mixture interface {
	family.Covariant
	// GaussianMixture returns the weights and the components. The caller must not modify them.
	GaussianMixture() (weights []float64, distributions []Distribution)
}

// Elliptical is implemented by Components that are not Gaussian, but whose numeric columns have elliptical contours.
type Elliptical interface {
	// MatchContour returns the Gaussian whose contour that encloses probability is the same as that of component k in
	// two numeric columns.
	MatchContour(k int, columns [2]int, probability float64) Distribution
}
