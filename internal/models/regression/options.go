package regression

import (
	"cmp"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/family"
)

// Options holds the options of a "regression" fit.
type Options struct {
	em.Options
	BasisOptions
	Target        Target        `option:"target"`
	Method        string        `option:"method" choices:"least-squares evidence variational"`
	VarianceFloor float64       `option:"variance_floor" min:"0" max:"1"`
	Prior         *PriorOptions `option:"prior"`
}

// BasisOptions describes the basis functions, both in the options of a fit and in a model document.
type BasisOptions struct {
	Basis string `option:"basis" choices:"linear polynomial gaussian"`
	// Degree is the degree of a polynomial basis, and 0 for other bases.
	Degree int `option:"degree" min:"1" max:"30"`
	// Width is the bandwidth of a Gaussian basis: one value, or one per input. If it is nil, the fit selects it.
	Width []float64 `option:"width"`
}

// PriorOptions holds the shape and rate of the gamma priors on the precision of the weights (A, B) and of the noise
// (C, D). A zero field selects a vague value.
type PriorOptions struct {
	A float64 `option:"a" min:"1e-30" max:"1e9"`
	B float64 `option:"b" min:"1e-30" max:"1e9"`
	C float64 `option:"c" min:"1e-30" max:"1e9"`
	D float64 `option:"d" min:"1e-30" max:"1e9"`
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options {
	return Options{Options: em.DefaultOptions(), Basis: basisLinear, Method: methodVariational, VarianceFloor: family.DefaultVarianceFloor}
}

// Validate checks the options against each other and against init, which may be nil.
func (o Options) Validate(init models.Model) error {
	return cmp.Or(
		o.RejectIf(init != nil, `with "init", which gives the basis`, "basis", "degree", "width"),
		o.validateBasis(),
		o.validateTarget(init),
		o.RejectIf(o.Method == methodLeastSquares, "to least squares, which has a closed form", "prior", "restarts", "max_iterations", "tolerance", "accelerate"),
		o.Options.Validate(init != nil),
	)
}

func (o Options) validateTarget(init models.Model) error {
	model, ok := init.(*Model)
	switch {
	case init == nil && o.Target.column == "" && o.Target.values == nil:
		return apierror.InvalidField("target", `"target" is required: name the column to predict, or give a number for each row`)
	case init == nil:
		return nil
	case !ok:
		return apierror.InvalidField("init", `"init" must be a "regression"`)
	case model.target.column == "" && o.Target.values == nil:
		return apierror.InvalidField("target", `"init" has no column for the target, so "target" must be a list with a number for each row`)
	case model.target.column != "" && o.IsExplicit("target") && o.Target.column != model.target.column:
		return apierror.InvalidField("target", `"init" has the target %.80q: omit "target"`, model.target.column)
	}
	return nil
}

func (o BasisOptions) validateBasis() error {
	switch {
	case o.Basis == basisPolynomial && o.Degree == 0:
		return apierror.InvalidField("degree", `"degree" is required`)
	case o.Basis != basisPolynomial && o.Degree != 0:
		return apierror.InvalidField("degree", `"degree" does not apply unless "basis" is "polynomial"`)
	case o.Basis != basisGaussian && o.Width != nil:
		return apierror.InvalidField("width", `"width" does not apply unless "basis" is "gaussian"`)
	case o.Width != nil && (len(o.Width) == 0 || slices.Min(o.Width) < minBandwidth || slices.Max(o.Width) > maxBandwidth):
		return apierror.InvalidField("width", `"width" must be a number from %v to %v, or one for each input`, minBandwidth, maxBandwidth)
	}
	return nil
}

// resolvePrior returns the given prior, or the method's default: vague for variational inference, and otherwise flat.
func (o Options) resolvePrior() hyperprior {
	if o.Prior == nil && o.Method != methodVariational {
		return hyperprior{}
	}
	p := cmp.Or(o.Prior, new(PriorOptions))
	return hyperprior{gammaPrior{cmp.Or(p.A, vagueHyperparameter), cmp.Or(p.B, vagueHyperparameter)}, gammaPrior{cmp.Or(p.C, vagueHyperparameter), cmp.Or(p.D, vagueHyperparameter)}}
}
