package hmm

import (
	"cmp"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/em"
	"latentd/internal/models/em/search"
	"latentd/internal/models/family"
)

// The estimators of the initial distribution.
const (
	startEstimated = "estimated"
	startOccupancy = "occupancy"
)

// Options holds the options of an "hmm" fit.
type Options struct {
	em.Options
	// Families lists the allowed emission families.
	Families family.Registry
	// States lists the state counts to select from. If it is nil, the count grows while Criterion improves.
	States    []int            `option:"states" keyword:"auto" min:"1" max:"1000"`
	Criterion search.Criterion `option:"criterion" choices:"bic aic holdout"`
	// Fixed names the parameters that keep the values of the initial model.
	Fixed map[string]bool `option:"fixed" choices:"initial transition emissions"`
	// Start selects the estimator of the initial distribution. If it is empty, that depends on the number of sequences.
	Start string `option:"start" choices:"estimated occupancy"`
	// Emission is the kind of the emission family. If it is empty, that depends on the data.
	Emission string `option:"emission"`
	// CovarianceType defaults to that of the initial model, or else to family.Full.
	CovarianceType family.CovarianceType `option:"covariance_type" choices:"full tied diag spherical auto"`
	VarianceFloor  float64               `option:"variance_floor" min:"0" max:"1"`
	Pseudocount    float64               `option:"pseudocount" min:"0" max:"1e15"`
	// Symbols lists the allowed symbols. If it is nil, the data's symbols are used.
	Symbols []string `option:"symbols"`
	// Components is the component count of each state's mixture.
	Components int `option:"components" min:"1" max:"1000" advanced:"true"`
	// LabelColumn, unless empty, names a column that assigns some rows to named states.
	LabelColumn models.ColumnName `option:"label_column"`
}

// DefaultOptions returns the defaults for emissions from families.
func DefaultOptions(families family.Registry) Options {
	return Options{Options: em.DefaultOptions(), Families: families, VarianceFloor: family.DefaultVarianceFloor, Pseudocount: 0.01, Components: 2}
}

// Choices returns the allowed values of the named option that its tag cannot list.
func (o Options) Choices(name string) []string {
	if name != "emission" {
		return nil
	}
	return o.Families.Kinds()
}

// Validate checks the options against each other and against init, which may be nil.
func (o Options) Validate(init models.Model) error {
	model, _ := init.(*Model)
	if init != nil && model == nil {
		return apierror.InvalidField("init", `"init" must be an "hmm"`)
	}
	_, traits := o.resolveFamily(model)
	return cmp.Or(
		o.Options.Validate(init != nil),
		o.validateInit(model),
		o.RejectIf(!traits.IsMixture, `unless "emission" is "gmm": use "states" to set the state count`, "components"),
		o.RejectIf(traits.ValueType != dataset.Symbols, `unless "emission" is "categorical"`, "symbols"),
		o.RejectIf(!traits.HasCovariance, "to "+traits.Kind+" emissions", "covariance_type", "variance_floor"),
	)
}

func (o Options) validateInit(init *Model) error {
	switch {
	case init == nil:
		return search.ValidateSelection(o.Options, "states", o.States, 0)
	case init.Emissions.Family() == nil:
		return apierror.InField("init", apierror.InvalidField("emissions", "all emissions must have the same kind to be fitted"))
	case o.CovarianceType == family.AutoCovariance:
		return apierror.InvalidField("covariance_type", `"auto" does not apply with "init", which determines the covariance type`)
	case o.Emission != "" && o.Families.Find(o.Emission) != init.Emissions.Family():
		return apierror.InvalidField("emission", `"init" has %q emissions: omit "emission"`, init.Emissions.Family().Traits().Kind)
	case o.Fixed["initial"] && o.Start == startOccupancy:
		return apierror.InvalidField("start", `"occupancy" would change "initial", which is fixed`)
	}
	return cmp.Or(
		o.RejectIf(true, `with "init", which determines it`, "symbols", "components"),
		search.ValidateSelection(o.Options, "states", o.States, init.StateCount()),
	)
}

// resolveFamily returns the emission family and its traits. If the family depends on the data, it returns nil and the
// traits of the default family for numbers.
func (o Options) resolveFamily(init *Model) (family.Family, family.Traits) {
	emissionFamily := o.Families.Find(o.Emission)
	if init != nil {
		emissionFamily = init.Emissions.Family()
	} else if emissionFamily == nil && o.Symbols != nil {
		emissionFamily = o.Families.FindDefault(dataset.Symbols)
	}
	return emissionFamily, cmp.Or(emissionFamily, o.Families.FindDefault(dataset.Numbers)).Traits()
}

type trainer struct {
	options   Options
	init      *Model
	selection search.SelectionOptions
	// family and traits are the results of Options.resolveFamily.
	family          family.Family
	traits          family.Traits
	emissionOptions family.Options
}

// NewTrainer returns a trainer that fits an HMM by Baum–Welch. init may be nil.
func NewTrainer(options Options, init models.Model) (models.Trainer, error) {
	vocabulary, err := family.NewVocabularyOption(options.Symbols)
	if err := cmp.Or(err, options.Validate(init)); err != nil {
		return nil, err
	}
	t := &trainer{options: options, emissionOptions: family.Options{
		CovarianceType: options.CovarianceType, VarianceFloor: options.VarianceFloor,
		Pseudocount: family.Pseudocount(options.Pseudocount), Vocabulary: vocabulary, MixtureSize: options.Components,
	}}
	t.init, _ = init.(*Model)
	t.family, t.traits = options.resolveFamily(t.init)
	initStateCount := 0
	if t.init != nil {
		initStateCount, t.emissionOptions.Init = t.init.StateCount(), t.init.Emissions
		t.emissionOptions.CovarianceType = cmp.Or(t.emissionOptions.CovarianceType, t.init.CovarianceType)
		if covariant, ok := t.init.Emissions.(family.Covariant); ok {
			t.emissionOptions.CovarianceType = cmp.Or(t.emissionOptions.CovarianceType, covariant.CovarianceType())
		}
	}
	if options.Fixed["initial"] {
		t.options.Start = startEstimated // the M-step skips fixed parameters
	}
	t.emissionOptions.CovarianceType = cmp.Or(t.emissionOptions.CovarianceType, family.Full)
	t.selection = search.NewSelectionOptions("states", options.States, options.Criterion, initStateCount)
	return t, nil
}

// chooseFamily returns the emission family for data.
func (t *trainer) chooseFamily(data *dataset.Data) family.Family {
	if data.Symbols != nil {
		return cmp.Or(t.family, t.options.Families.FindDefault(dataset.Symbols))
	}
	return cmp.Or(t.family, t.options.Families.FindDefault(dataset.Numbers))
}

func (t *trainer) Input() dataset.InputSpec {
	traits := t.traits
	input := dataset.InputSpec{Type: traits.ValueType, Ordered: true, AllowsMissing: true, AllowsLags: traits.AllowsLags}
	input.LabelColumn = string(t.options.LabelColumn)
	switch {
	case t.family == nil:
		input.Type, input.AmbiguityField = dataset.NumbersOrSymbols, "emission"
	case traits.ValueType == dataset.Symbols:
		input.ColumnCount = 1
	case t.init != nil:
		input.IsCategory = t.init.Input().IsCategory
	}
	return input
}

// listEmissionOptions returns the emission options for data, one per candidate covariance type.
func (t *trainer) listEmissionOptions(data *dataset.Data) (variants []family.Options) {
	emission := t.emissionOptions
	if !t.chooseFamily(data).Traits().HasCovariance || !family.HasNumericColumn(data) {
		emission.CovarianceType = ""
	}
	for _, emission.CovarianceType = range emission.CovarianceType.Candidates() {
		if data.Lags == 0 || variants == nil || !emission.CovarianceType.IsDiagonal() {
			variants = append(variants, emission)
		}
	}
	return variants
}

// componentsPerState returns the mixture size of each state, or 1.
func (t *trainer) componentsPerState() int {
	if t.traits.IsMixture && t.init == nil {
		return t.emissionOptions.MixtureSize
	}
	return 1
}

// forLabels returns a copy of t whose state counts allow for the labels of data.
func (t trainer) forLabels(data *dataset.Data) *trainer {
	t.selection = t.selection.ForLabels(t.options.Options, data.Labels)
	return &t
}

func (t *trainer) Check(data *dataset.Data) error {
	t = t.forLabels(data)
	emissionFamily, emission, stateCount := t.chooseFamily(data), t.listEmissionOptions(data)[0], t.selection.LargestCount()
	if err := t.options.RejectIf(!emissionFamily.Traits().HasCovariance, "to data that consists of symbols", "covariance_type", "variance_floor"); err != nil {
		return err
	}
	if err := family.Check(emissionFamily, emission, data); err != nil {
		return err
	}
	if err := t.selection.Check(data.RowCount(), t.componentsPerState()); err != nil && t.init == nil {
		return err
	}
	return family.CheckSize("states", stateCount*stateCount+stateCount*t.componentsPerState()*emissionFamily.ComponentSize(emission, data))
}
