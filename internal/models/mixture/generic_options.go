package mixture

import (
	"cmp"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
)

// GenericOptions holds the options of a "mixture" fit.
type GenericOptions struct {
	em.Options
	// Families lists the allowed families.
	Families family.Registry
	// Family defaults to that of the initial model, or else to the family of mixed columns.
	Family string `option:"family"`
	// Components lists the component counts to select from. If it is nil, the count grows while Criterion improves.
	Components []int            `option:"components" keyword:"auto" min:"1" max:"1000"`
	Criterion  search.Criterion `option:"criterion" choices:"bic aic holdout"`
	// Fixed names the parameters that keep the values of the initial model.
	Fixed map[string]bool `option:"fixed" choices:"weights components"`
	// CovarianceType defaults to that of the initial model, or else to family.Full.
	CovarianceType family.CovarianceType `option:"covariance_type" choices:"full tied diag spherical auto"`
	VarianceFloor  float64               `option:"variance_floor" min:"0" max:"1"`
	Pseudocount    float64               `option:"pseudocount" min:"0" max:"1e15"`
	// LabelColumn, unless empty, names a column that assigns some rows to named components.
	LabelColumn models.ColumnName `option:"label_column"`
}

// DefaultGenericOptions returns the defaults for components from families.
func DefaultGenericOptions(families family.Registry) GenericOptions {
	const pseudocount = 0.01 // gives every combination of observed outcomes a finite log density
	return GenericOptions{Options: em.DefaultOptions(), Families: families, VarianceFloor: family.DefaultVarianceFloor, Pseudocount: pseudocount}
}

// Choices returns the allowed values of the named option that its tag cannot list.
func (o GenericOptions) Choices(name string) []string {
	if name != "family" {
		return nil
	}
	return listFamilyNames(o.Families)
}

// resolveFamilyName returns Family or its default. init may be nil.
func (o GenericOptions) resolveFamilyName(init *Generic) string {
	if init != nil {
		return init.familyName
	}
	return cmp.Or(o.Family, o.Families.FindDefault(dataset.Mixed).Traits().Kind)
}

// Validate checks the options against each other and against init, which may be nil.
func (o GenericOptions) Validate(init models.Model) error {
	model, _ := init.(*Generic)
	name, initCount := o.resolveFamilyName(model), 0
	switch {
	case init == nil:
	case model == nil:
		return apierror.InvalidField("init", `"init" must be a "mixture"`)
	case o.Family != "" && o.Family != name:
		return apierror.InvalidField("family", `"init" has the family %q: omit "family"`, name)
	case o.CovarianceType == family.AutoCovariance:
		return apierror.InvalidField("covariance_type", `"auto" does not apply with "init", which determines the covariance type`)
	default:
		initCount = len(model.Weights)
	}
	traits := o.Families.Find(name).Traits()
	return cmp.Or(
		o.Options.Validate(init != nil),
		search.ValidateSelection(o.Options, "components", o.Components, initCount),
		o.RejectIf(!traits.HasCovariance, "to the family "+name, "covariance_type", "variance_floor"),
		o.RejectIf(!traits.HasPseudocount(), "to the family "+name, "pseudocount"),
	)
}
