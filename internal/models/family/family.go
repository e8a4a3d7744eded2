// Package family defines the contract of a distribution family, such as the Gaussian or the Poisson, and the blocked
// passes over data that every family shares. Mixtures, HMM emissions and single distributions use only this contract.
//
// A family consists of a [Family], which is its entry in the catalog; [Components], which evaluate densities and
// accumulate [SufficientStats] in the E-step; and an [Estimator], which is the M-step.
package family

import (
	"context"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
)

// Family is a parametric family of distributions. Its values are comparable with ==.
type Family interface {
	Decoder
	// Traits describes the family.
	Traits() Traits
	// Join combines distributions of this family, each with Count 1, so that they are evaluated together.
	Join(distributions []Components) (Components, error)
	// CheckData returns an error for the first value of data that is outside the family's support.
	CheckData(options Options, data *dataset.Data) error
	// ComponentSize returns the approximate number of sufficient statistics of one component.
	ComponentSize(options Options, data *dataset.Data) int
	// Bind returns the estimator for data, which has passed Check.
	Bind(ctx context.Context, options Options, data *dataset.Data) (Binding, error)
}

// Traits holds the properties of a family that generic code depends on.
type Traits struct {
	// Kind is the "kind" of the family's model documents.
	Kind string
	// Purpose says in one line what a single distribution of the family is used for.
	Purpose string
	// ValueType is dataset.Numbers, dataset.Mixed, or dataset.Symbols for a family over one column of symbols.
	ValueType dataset.ValueType
	// HasCovariance is true if Options.CovarianceType and Options.VarianceFloor apply.
	HasCovariance bool
	// AllowsLags is true if the components are Gaussians or mixtures of them, which implement Marginalizer.
	AllowsLags bool
	// IsIterative is true if a single distribution has no closed-form estimate, even on complete rows.
	IsIterative bool
	// HasFiniteSupport is true if each column takes finitely many values.
	HasFiniteSupport bool
	// IsMixture is true if Options.MixtureSize applies.
	IsMixture bool
	// SpecialCase, unless nil, is another family whose distributions Bind accepts in Options.Init.
	SpecialCase Family
}

// HasPseudocount reports whether Options.Pseudocount applies to a single distribution of the family.
func (t Traits) HasPseudocount() bool { return !t.HasCovariance || t.ValueType == dataset.Mixed }

// DefaultVarianceFloor is the default minimum variance, as a fraction of a column's squared robust scale.
const DefaultVarianceFloor = 1e-6

// Options configures the estimation of a family. A family ignores the options that its Traits exclude.
type Options struct {
	CovarianceType CovarianceType
	VarianceFloor  float64
	Pseudocount    Pseudocount
	// Vocabulary lists the allowed symbols. If it is nil, the data's symbols are used.
	Vocabulary *Vocabulary
	// MixtureSize is the number of components inside each distribution of a mixture family.
	MixtureSize int
	// Init, unless nil, holds the initial parameters. Their zero probabilities are structural zeros.
	Init Components
}

// Binding is an estimator together with the data in the encoding that its components read.
type Binding struct {
	Estimator Estimator
	Columns   [][]float64
	// Init is Options.Init projected onto the estimator's constraints, or nil.
	Init Components
}

// Check returns an error if family cannot be fitted to data with options.
func Check(family Family, options Options, data *dataset.Data) error {
	var err error
	switch {
	case data.Lags > 0 && options.CovarianceType.IsDiagonal():
		err = apierror.InvalidField("covariance_type", "with %q covariances a row is independent of its lags: "+
			"use \"full\" or \"tied\" with \"lags\"", options.CovarianceType)
	case options.Init != nil:
		_, err = options.Init.Prepare(data)
	default:
		err = family.CheckData(options, data)
	}
	if err != nil {
		return err
	}
	return CheckMagnitudes(data)
}

// CheckSize returns an error in the named option if parameterCount exceeds models.MaxParameters.
func CheckSize(option string, parameterCount int) error {
	if parameterCount > models.MaxParameters {
		return apierror.InvalidField(option, "the fit would hold %d numbers, and the limit is %d: "+
			"request a smaller model, or use fewer columns or \"covariance_type\": \"diag\"", parameterCount, models.MaxParameters)
	}
	return nil
}

// MaxSupportedComponents bounds the component count that BIC or AIC can select on data. Each component is penalized
// for componentSize parameters, and one cell raises the log-likelihood by at most the penalty of a few parameters.
func MaxSupportedComponents(data *dataset.Data, componentSize int) int {
	return min(models.MaxParameters/componentSize, 2+data.RowCount()*data.ColumnCount()/componentSize)
}

// Registry lists families. The first of each ValueType is the default for data of that type.
type Registry []Family

// Kinds returns the kind of each family.
func (r Registry) Kinds() []string {
	kinds := make([]string, len(r))
	for i, family := range r {
		kinds[i] = family.Traits().Kind
	}
	return kinds
}

// Find returns the family of a kind, or nil.
func (r Registry) Find(kind string) Family {
	if i := slices.Index(r.Kinds(), kind); i >= 0 {
		return r[i]
	}
	return nil
}

// FindDefault returns the default family for valueType.
func (r Registry) FindDefault(valueType dataset.ValueType) Family {
	return r[slices.IndexFunc(r, func(family Family) bool { return family.Traits().ValueType == valueType })]
}
