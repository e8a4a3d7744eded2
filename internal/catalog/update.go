package catalog

import (
	"context"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/kde"
	"latentd/internal/models/lagged"
	"latentd/internal/models/mixture"
)

// updateOptions holds the options that apply with "update".
type updateOptions struct {
	// Decay is the fraction of the earlier rows' weight that is discarded.
	Decay float64 `option:"decay" min:"0" max:"0.999999"`
}

// resolveUpdate reads "update" and "decay", and records any error in request. It returns the model to continue, which
// also becomes f.init, or nil.
func (f *Fit) resolveUpdate(request *resolver, kind Kind) *Document {
	previous := request.resolveDocument("update")
	if previous == nil {
		request.RejectIfSet("decay", `without "update"`)
		return nil
	}
	var options updateOptions
	request.Decode(&options)
	for _, name := range []string{"init", "fixed", "prior", "start", "restarts", "covariance_type", "symbols"} {
		request.RejectIfSet(name, `with "update"`)
	}
	_, isKDE := previous.Model.(*kde.Model)
	switch {
	case previous.Kind != f.Kind:
		request.Fail("update", `"update" is a %q, so it cannot be continued as a %q`, previous.Kind, f.Kind)
	case isKDE:
		request.Fail("update", `"update" does not apply to a %q, which has no sufficient statistics: refit it on all rows`, f.Kind)
	case previous.Lags > 0 || request.Int("lags", 0, 0, lagged.MaxLags) > 0:
		request.Fail("update", `"update" does not support a model with "lags": refit it on all rows`)
	case previous.TrainingRows == 0:
		request.Fail("update", `the model has no "training_rows", which "update" needs as the weight of the earlier rows: add it to the document, or refit the model`)
	}
	// A floor from the new rows alone could exceed the stored variances, which already keep the estimate nonsingular.
	hasFloor := slices.ContainsFunc(kind.Options, func(option fields.Option) bool { return option.Name == "variance_floor" })
	if hasFloor && !request.Has("variance_floor") && hasCovariance(previous.Model) {
		request.Record(request.AddText("variance_floor", "0"))
	}
	f.init, f.previousWeight = previous, (1-options.Decay)*float64(previous.TrainingRows)
	return previous
}

// hasCovariance reports whether the components or emissions of model belong to a family with covariances.
func hasCovariance(model models.Model) bool {
	var components family.Components
	switch model := model.(type) {
	case *mixture.Generic:
		components = model.Components
	case family.Emitter:
		components = model.EmissionComponents()
	}
	return components != nil && components.Family() != nil && components.Family().Traits().HasCovariance && components.Input().Type != dataset.Categories
}

// newUpdateTrainer is kind.newTrainer for a fit with "update".
func (f *Fit) newUpdateTrainer(kind Kind, set *fields.Set, window int) models.Trainer {
	init := f.init.Model
	if distribution := families.Find(kind.Name); distribution != nil && !distribution.Traits().IsMixture {
		init = nil // the fit of a single distribution takes no initial model
	}
	var trainer models.Trainer
	trainer, f.timeLimit = kind.newTrainer(set, window, init)
	if set.Err() != nil {
		return nil
	}
	updater, ok := trainer.(models.Updater)
	if !ok {
		set.Fail("update", `"update" does not apply to a %q: it continues a single distribution, a "gmm", a "mixture" or an "hmm"`, kind.Name)
		return nil
	}
	trainer, err := updater.NewUpdateTrainer(f.init.Model, f.previousWeight)
	set.Record(err)
	return trainer
}

// countPreviousRows returns the effective number of rows that an update retains, or 0 for another fit.
func (f *Fit) countPreviousRows() int { return int(math.Round(f.previousWeight)) }

// recalibrateNarrowUpdate calibrates updated on samples if its calibration on the new rows would flag the earlier rows, as
// when they all come from one regime. Those rows are gone, so samples from the model replace them, and the previous
// version gives the rate that is due to the samples' imperfection. It returns the notes on the resulting calibration.
func (f *Fit) recalibrateNarrowUpdate(ctx context.Context, updated *Document, documentSize int, notes []string) ([]string, error) {
	const maxRateRatio, rateTolerance = 2, 0.02 // above the sampling error of a calibration on 100 rows
	previousRate, err := f.init.MeasureSampleAlarmRate(ctx)
	if err != nil {
		return nil, err
	}
	rate, err := updated.MeasureSampleAlarmRate(ctx)
	if err != nil || rate <= maxRateRatio*previousRate+rateTolerance {
		return notes, err
	}
	updated.Calibration, notes, err = updated.CalibrateOnFit(ctx, documentSize, nil, nil)
	return append(notes, family.SampleCalibrationNote), err
}

// inheritFailedValidation fails an update of a model that failed validation, unless the new rows passed and outweigh the
// earlier ones. A short batch shows no drift even if its source has one.
func (f *Fit) inheritFailedValidation(updated *Document, report *models.Report) {
	if f.previousWeight == 0 || f.isStationary || !f.init.HasFailedValidation() || updated.HasFailedValidation() {
		return
	}
	if updated.Validation == nil || updated.TrainingRows < 2*f.countPreviousRows() {
		recordValidation(updated, report, f.init.Validation)
	}
}
