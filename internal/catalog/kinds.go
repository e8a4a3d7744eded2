// Package catalog is the registry of model kinds and stateless operations. It decodes and encodes model documents, and
// validates a request's fields into a Fit or a PreparedOperation, so that its callers depend on no specific kind.
package catalog

import (
	"encoding/json/jsontext"
	"slices"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/detector/auto"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/family/product"
	"latentd/internal/models/family/studentt"
	"latentd/internal/models/hmm"
	"latentd/internal/models/kde"
	"latentd/internal/models/meanfield"
	"latentd/internal/models/mixture"
	"latentd/internal/models/neural/diffusion"
	"latentd/internal/models/neural/language"
	"latentd/internal/models/neural/vae"
	"latentd/internal/models/regression"
)

// Kind describes a kind of model.
type Kind struct {
	Name string
	// Purpose says in one line what the kind is used for.
	Purpose string
	// Options describes the options of the kind's fit, except "init" and those of historyOptions.
	Options []fields.Option
	// Input describes the data of a fit with default options. It is zero if the fit has a required option.
	Input dataset.InputSpec

	// scoresLowerBound is set if the kind's log densities are variational lower bounds.
	scoresLowerBound bool
	// isTimeSeries is set if the kind takes its rows as successive in time.
	isTimeSeries bool
	// choosesHistory is set if the kind does not take historyOptions.
	choosesHistory bool
	// decode reads the parameters of a document, and records any error in it.
	decode func(document *fields.Set) models.Model
	// newTrainer decodes the options in set, and records any error in it. init may be nil. It also returns "time_limit".
	newTrainer func(set *fields.Set, window int, init models.Model) (models.Trainer, time.Duration)
}

// newKind returns a registry entry. The type Options embeds models.FitOptions.
func newKind[Options any](name, purpose string, decode func(*fields.Set) models.Model,
	defaults Options, newTrainer func(Options, models.Model) (models.Trainer, error),
) Kind {
	kind := Kind{Name: name, Purpose: purpose, Options: fields.ListOptions(&defaults), decode: decode}
	if trainer, err := newTrainer(defaults, nil); err == nil {
		kind.Input = trainer.Input()
	}
	kind.newTrainer = func(set *fields.Set, window int, init models.Model) (models.Trainer, time.Duration) {
		options := defaults
		common := any(&options).(models.FitOptionsHolder).Common()
		common.Window = window
		set.Decode(&options)
		trainer, err := newTrainer(options, init)
		set.Record(err)
		return trainer, common.TimeLimit
	}
	return kind
}

func (k Kind) withLowerBoundScores() Kind {
	k.scoresLowerBound = true
	return k
}

func (k Kind) asTimeSeries() Kind {
	k.isTimeSeries = true
	return k
}

func (k Kind) withChosenHistory() Kind {
	k.choosesHistory = true
	return k
}

// AcceptsHistoryOptions reports whether the kind's fit takes "lags" and "window".
func (k Kind) AcceptsHistoryOptions() bool { return !k.choosesHistory }

// families lists the distribution families. Each is an HMM emission and, unless it is a mixture, a kind of its own.
var families = family.Registry{
	gaussian.Family{},
	mixture.GMMFamily{},
	discrete.Poisson{},
	discrete.Bernoulli{},
	discrete.Categorical{},
	studentt.Family{},
	product.Family{},
}

// Families returns the registered distribution families.
func Families() family.Registry { return families }

var kinds []Kind

// The registry refers to Decode, which refers to the registry, so it cannot be the variable's initial value.
func init() {
	kinds = []Kind{
		newKind("auto", "Alerts without tuning: sensor history, tables or event logs.", auto.Decode, auto.DefaultOptions(), auto.NewTrainer).withChosenHistory(),
		newKind("gmm", "Rows that fall into a few clusters or operating modes.", mixture.DecodeGMM, mixture.DefaultOptions(), mixture.NewTrainer),
		newKind("hmm", "Values or events in time, with states that persist.", hmm.Decoder(families, decodeModel), hmm.DefaultOptions(families), hmm.NewTrainer).asTimeSeries(),
		newKind("mixture", "Clusters in counts, categories, mixed columns or heavy tails.", mixture.NewGenericDecoder(families), mixture.DefaultGenericOptions(families), mixture.NewGenericTrainer),
		newKind("bayesian-gmm", "A mixture that drops the components it does not need.", mixture.DecodeBayesian, mixture.DefaultBayesianOptions(), mixture.NewBayesianTrainer),
		newKind("kde", "Any shape in a few numeric columns.", kde.Decode, kde.DefaultOptions(), kde.NewTrainer),
		newKind("regression", "One column from the others, with error bars.", regression.Decode, regression.DefaultOptions(), regression.NewTrainer),
		newKind("language-model", "Logs: which event follows which.", language.Decode, language.DefaultOptions(), language.NewTrainer),
		newKind("vae", "Many columns that depend on a few latent variables.", vae.Decode, vae.DefaultOptions(), vae.NewTrainer).withLowerBoundScores(),
		newKind("diffusion", "Curved shapes, and realistic new rows.", diffusion.Decode, diffusion.DefaultOptions(), diffusion.NewTrainer).withLowerBoundScores(),
	}
	for _, f := range families {
		if !f.Traits().IsMixture {
			kinds = append(kinds, newKind(f.Traits().Kind, f.Traits().Purpose, mixture.NewSingleDecoder(f.Decode), mixture.DefaultSingleOptions(f), mixture.NewSingleTrainer))
		}
	}
}

// DescribeKinds returns every kind of model, most common first. The caller must not modify the result.
func DescribeKinds() []Kind { return kinds }

// decodeModel decodes a nested document, such as an HMM emission.
func decodeModel(value jsontext.Value) (models.Model, error) {
	document, err := Decode(value)
	if err != nil {
		return nil, err
	}
	return document.Model, nil
}

// Kinds returns the name of every kind of model.
func Kinds() []string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.Name
	}
	return names
}

// FitKinds returns Kinds and the mean-field fit, whose result is a model of another kind.
func FitKinds() []string { return append(Kinds(), meanfield.Kind) }

// findKind returns the registry entry with the given name, and whether there is one.
func findKind(name string) (Kind, bool) {
	i := slices.IndexFunc(kinds, func(kind Kind) bool { return kind.Name == name })
	if i < 0 {
		return Kind{}, false
	}
	return kinds[i], true
}
