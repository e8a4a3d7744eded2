package mixture

import (
	"cmp"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
	"latentd/internal/models/family/gaussian"
)

// SingleOptions holds the options of the fit of one distribution.
type SingleOptions struct {
	models.FitOptions
	Family         family.Family
	CovarianceType family.CovarianceType `option:"covariance_type" choices:"full tied diag spherical"`
	VarianceFloor  float64               `option:"variance_floor" min:"0" max:"1"`
	Pseudocount    float64               `option:"pseudocount" min:"0" max:"1e15"`
	// Symbols lists the allowed symbols. If it is nil, the data's symbols are used.
	Symbols []string `option:"symbols"`
}

// DefaultSingleOptions returns the defaults for a family.
func DefaultSingleOptions(distributionFamily family.Family) SingleOptions {
	options := SingleOptions{FitOptions: models.DefaultFitOptions(), Family: distributionFamily}
	if distributionFamily.Traits().HasCovariance {
		options.CovarianceType, options.VarianceFloor = family.Full, family.DefaultVarianceFloor
	}
	return options
}

// Accepts reports whether the named option applies to o.Family.
func (o SingleOptions) Accepts(name string) bool {
	switch name {
	case "covariance_type", "variance_floor":
		return o.Family.Traits().HasCovariance
	case "pseudocount":
		return o.Family.Traits().HasPseudocount()
	}
	return name != "symbols" || o.Family.Traits().ValueType == dataset.Symbols
}

// Validate rejects an initial model.
func (SingleOptions) Validate(init models.Model) error {
	if init != nil {
		return apierror.InvalidField("init", `"init" does not apply to the fit of a single distribution`)
	}
	return nil
}

// CommonOptions holds the options that the "gmm" and "bayesian-gmm" fits share.
type CommonOptions struct {
	em.Options
	// Fixed names the parameters that keep the values of the initial model.
	Fixed         map[string]bool `option:"fixed" choices:"weights means covariances"`
	VarianceFloor float64         `option:"variance_floor" min:"0" max:"1"`
}

func defaultCommonOptions() CommonOptions {
	return CommonOptions{Options: em.DefaultOptions(), VarianceFloor: family.DefaultVarianceFloor}
}

func (o CommonOptions) validate(init models.Model, covarianceType family.CovarianceType) (err error) {
	initGMM := findInitGMM(init)
	if init != nil && initGMM == nil {
		err = apierror.InvalidField("init", `"init" must be a "gmm" or a "bayesian-gmm"`)
	} else if init != nil && covarianceType != "" && covarianceType != initGMM.covarianceType {
		err = apierror.InvalidField("covariance_type", `"init" has %q covariances: omit "covariance_type"`, initGMM.covarianceType)
	}
	return cmp.Or(o.Validate(init != nil), err)
}

// findInitGMM returns the parameters of init, or nil unless it is a Gaussian mixture.
func findInitGMM(init models.Model) *GMM {
	if bayesian, ok := init.(*Bayesian); ok {
		return bayesian.Expected
	}
	gmm, _ := init.(*GMM)
	return gmm
}

// countComponents returns the number of components in init, or 0 if it is nil.
func countComponents(init *GMM) int {
	if init == nil {
		return 0
	}
	return len(init.Weights)
}

// Options holds the options of a "gmm" fit by EM.
type Options struct {
	CommonOptions
	// Components lists the component counts to select from. If it is nil, the count grows while Criterion improves.
	Components []int            `option:"components" keyword:"auto" min:"1" max:"1000"`
	Criterion  search.Criterion `option:"criterion" choices:"bic aic holdout"`
	// CovarianceType defaults to that of the initial model, or else to family.Full.
	CovarianceType family.CovarianceType `option:"covariance_type" choices:"full tied diag spherical auto"`
	// Prior, unless nil, selects MAP estimation.
	Prior *MAPPrior `option:"prior"`
	// LabelColumn, unless empty, names a column that assigns some rows to named components.
	LabelColumn models.ColumnName `option:"label_column"`
}

// MAPPrior is the prior of a fit by EM.
type MAPPrior struct {
	// Concentration is the Dirichlet parameter of the weights; 0 means 1. Below 1 the posterior has no mode.
	Concentration float64 `option:"concentration" min:"1" max:"1e15"`
	gaussian.PriorOptions
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options { return Options{CommonOptions: defaultCommonOptions()} }

// Validate checks the options against each other and against init, which may be nil.
func (o Options) Validate(init models.Model) error {
	return cmp.Or(o.validate(init, o.CovarianceType), search.ValidateSelection(o.Options, "components", o.Components, countComponents(findInitGMM(init))))
}

// BayesianOptions holds the options of a "bayesian-gmm" fit by CAVI.
type BayesianOptions struct {
	CommonOptions
	// Components is the maximum component count, or 0 to add components one at a time.
	Components int `option:"components" keyword:"grow" min:"1" max:"1000"`
	// CovarianceType defaults to that of the initial model, or else to family.Full.
	CovarianceType family.CovarianceType `option:"covariance_type" choices:"full tied diag spherical"`
	WeightPrior    WeightPrior           `option:"weight_prior" choices:"dirichlet dirichlet-process none"`
	// Prune removes the components that do not improve the ELBO. Fixed disables it.
	Prune bool           `option:"prune"`
	Prior *BayesianPrior `option:"prior"`
}

// BayesianPrior is the prior of a fit by CAVI.
type BayesianPrior struct {
	// Concentration is the parameter of the weight prior; 0 means the reciprocal of the component count.
	Concentration float64 `option:"concentration" min:"1e-100" max:"1e15"`
	gaussian.PriorOptions
}

// defaultMaxComponents is the default of BayesianOptions.Components.
const defaultMaxComponents = 20

// DefaultBayesianOptions returns the defaults.
func DefaultBayesianOptions() BayesianOptions {
	return BayesianOptions{CommonOptions: defaultCommonOptions(), Components: defaultMaxComponents, WeightPrior: dirichlet, Prune: true}
}

// Validate checks the options against each other and against init, which may be nil.
func (o BayesianOptions) Validate(init models.Model) (err error) {
	initGMM := findInitGMM(init)
	switch {
	case o.WeightPrior == pointWeights && o.Prior != nil && o.Prior.Concentration != 0:
		err = apierror.InField("prior", apierror.InvalidField("concentration", `"concentration" does not apply when "weight_prior" is "none"`))
	case initGMM != nil && o.IsExplicit("components") && o.Components != len(initGMM.Weights):
		err = apierror.InvalidField("components", `"init" has %d components: omit "components"`, len(initGMM.Weights))
	case initGMM != nil && slices.Contains(initGMM.Weights, 0):
		err = apierror.InField("init", apierror.InvalidField("weights", "a variational fit cannot keep a weight at 0: remove that component"))
	case o.Prune && o.IsExplicit("prune") && o.Fixed != nil:
		err = apierror.InvalidField("prune", `pruning would drop fixed parameters: omit "prune"`)
	}
	return cmp.Or(o.validate(init, o.CovarianceType), err)
}
