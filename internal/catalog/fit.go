package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector/incident"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/lagged"
	"latentd/internal/models/meanfield"
)

// Fit is a training request with validated options.
type Fit struct {
	Kind string
	// Options is the argument of RestoreFit. It embeds the stored models that the request named.
	Options []byte
	// UsedModels lists the stored models that the options named.
	UsedModels []UsedModel

	trainer      models.Trainer
	init         *Document
	lags, window int
	timeLimit    time.Duration
	// isTimeSeries is set if the order of rows is time even without a time column. isStationary disables forward validation.
	isTimeSeries, isStationary bool
	// previousWeight is the retained weight of the rows that init was fitted to. It is 0 without "update".
	previousWeight float64
}

// PrepareFit decodes and validates the options of a kind. It ignores the other fields of set, which the caller reads
// before or after it, and then checks with set.Done.
func PrepareFit(kindName string, set *fields.Set, lookup Lookup) (*Fit, error) {
	kind, isModelKind := findKind(kindName)
	if !isModelKind && kindName != meanfield.Kind {
		return nil, apierror.Errorf(apierror.NotFound, "there is no kind of model called %.40q; the kinds are %s",
			kindName, strings.Join(FitKinds(), ", "))
	}
	request := &resolver{Set: set, lookup: lookup}
	fit := &Fit{Kind: kindName, init: request.resolveDocument("init")}
	documents := map[string]*Document{"init": fit.init}
	if isModelKind {
		documents["update"] = fit.resolveUpdate(request, kind)
		fit.prepareTrainer(kind, set)
	} else {
		documents["distribution"], kind.Options = request.resolveDocument("distribution"), fields.ListOptions(new(meanfield.Options))
		fit.prepareMeanField(set, documents["distribution"])
	}
	if set.Err() != nil {
		return nil, set.Err()
	}
	var err error
	fit.UsedModels = request.usedModels
	fit.Options, err = saveOptions(set, kind.Options, documents)
	return fit, err
}

// historyOptions holds the options of every fit that takes data. Lags and Window default to those of "init".
type historyOptions struct {
	// Lags is the number of preceding rows that each row is conditioned on.
	Lags int `option:"lags" min:"0" max:"1000"`
	// Window is the number of adjacent rows that a score averages.
	Window int `option:"window" min:"1" max:"100000"`
	// Calibration is "stationary" if the client asserts that the source does not drift.
	Calibration string `option:"calibration" choices:"validated stationary"`
}

// prepareTrainer decodes the options of a kind that is fitted to data, and records any error in set.
func (f *Fit) prepareTrainer(kind Kind, set *fields.Set) {
	var init models.Model
	history := historyOptions{Window: 1}
	if f.init != nil {
		init, history = lagged.JointModel(f.init.Model), historyOptions{Lags: f.init.Lags, Window: f.init.Window}
	}
	if !kind.choosesHistory {
		set.Decode(&history)
	}
	f.lags, f.window = history.Lags, history.Window
	f.isTimeSeries, f.isStationary = kind.isTimeSeries || f.lags > 0 || f.window > 1, history.Calibration == "stationary"
	if !set.Has("window") {
		history.Window = 1 // the window of "init" does not affect training
	}
	if f.previousWeight > 0 {
		f.trainer = f.newUpdateTrainer(kind, set, history.Window)
	} else {
		f.trainer, f.timeLimit = kind.newTrainer(set, history.Window, init)
	}
	switch {
	case set.Err() != nil:
	case f.init != nil && history.Lags != f.init.Lags:
		set.Fail("lags", `"init" has %d lags: omit "lags"`, f.init.Lags)
	case history.Lags > 0 && !f.trainer.Input().AllowsLags:
		set.Fail("lags", `"lags" applies only to a "gaussian", a "gmm", or an "hmm" that emits those`)
	case history.Lags > 0:
		f.trainer = lagged.NewTrainer(f.trainer, history.Lags)
	}
}

// saveOptions encodes the fields of set that a fit or its promotion reads. documents replace the fields that they were
// resolved from, because the name of a stored model may later refer to another version.
func saveOptions(set *fields.Set, options []fields.Option, documents map[string]*Document) ([]byte, error) {
	names := slices.AppendSeq(slices.Clone(exclusionFields), maps.Keys(documents))
	for _, option := range slices.Concat(options, fields.ListOptions(new(historyOptions)), fields.ListOptions(new(updateOptions))) {
		names = append(names, option.Name)
	}
	saved := set.Select(names)
	for name, document := range documents {
		if document == nil {
			continue
		}
		encoded, err := document.MarshalJSON()
		if err != nil {
			return nil, err
		}
		saved.Replace(name, encoded)
	}
	return saved.Save()
}

// RestoreFit returns the Fit whose Options field was options.
func RestoreFit(kindName string, options []byte) (*Fit, error) {
	set, err := fields.Restore(options)
	if err != nil {
		return nil, err
	}
	maxComponents := set.Int(sizeCapField, 0, 0, models.MaxComponents)
	fit, err := PrepareFit(kindName, set, nil)
	if maxComponents > 0 && err == nil {
		fit.trainer.(models.OrderLimiter).SetMaxComponents(maxComponents)
	}
	return fit, err
}

// Input describes the data that the fit reads.
func (f *Fit) Input() dataset.InputSpec {
	input := f.trainer.Input()
	input.IsTraining = true
	if f.init != nil {
		input.ColumnCount, input.Columns, input.MissingTokens = f.init.Model.Input().ColumnCount, f.init.Columns, f.init.MissingTokens
		input.Schema = f.init.Schema
	}
	if f.window > 1 {
		input.Ordered, input.HasWindow, input.AllowsWeights = true, true, false
	}
	return input
}

// TakesData reports whether the fit reads data.
func (f *Fit) TakesData() bool { return f.trainer.Input().Type != dataset.NoData }

// Check returns a client error if the fit cannot use data. Call it before creating a job.
func (f *Fit) Check(data *dataset.Data) error {
	data = f.zeroWeightEmptyRows(data)
	return cmp.Or(f.trainer.Check(data), f.checkLabels(data))
}

// zeroWeightEmptyRows returns data with weight 0 for empty rows, unless the trainer needs them as time steps.
func (f *Fit) zeroWeightEmptyRows(data *dataset.Data) *dataset.Data {
	input := f.trainer.Input()
	if input.AllowsMissing && input.AllowsWeights {
		return data.ZeroWeightEmptyRows()
	}
	return data
}

// collectDataNotes returns notes on missing values and autocorrelation in data.
func (f *Fit) collectDataNotes(data *dataset.Data) (notes []string) {
	input := f.trainer.Input()
	missingCount := data.CountMissing()
	if missingCount > 0 {
		notes = append(notes, fmt.Sprintf("missing values (%d) were marginalised, which assumes that whether a value is missing "+
			"does not depend on what it was; rows with nothing in them: %d", missingCount, len(dataset.FindEmptyRows(data.Values))))
	}
	if input.AllowsLags && f.lags == 0 {
		notes = append(notes, lagged.SuggestLags(data, families.Find(f.Kind) != gaussian.Family{})...)
	}
	return notes
}

// Run fits, calibrates and validates a model on data, which must have passed Check. It returns ctx's error soon after
// ctx is canceled. The report's notes include data.Notes.
func (f *Fit) Run(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (*Document, *models.Report, error) {
	deadline := time.Now().Add(f.timeLimit)
	fitted, report, err := f.fitAndCalibrate(ctx, data, onProgress)
	if err != nil {
		return nil, nil, err
	}
	if err := f.validateForward(ctx, deadline, fitted, report, data); err != nil {
		return nil, nil, err
	}
	f.inheritFailedValidation(fitted, report)
	return fitted, report, nil
}

func (f *Fit) fitAndCalibrate(ctx context.Context, data *dataset.Data, onProgress func(models.Progress)) (*Document, *models.Report, error) {
	data, err := f.alignLabels(ctx, data)
	if err != nil {
		return nil, nil, err
	}
	model, report, err := f.trainer.Fit(ctx, f.zeroWeightEmptyRows(data), onProgress)
	if err != nil {
		return nil, nil, err
	}
	fitted := &Document{Model: model, Columns: f.trainer.Input().Columns, Lags: f.lags, Window: f.window}
	fitted.StateNames = f.nameStates(model, data)
	if data != nil {
		report.Notes = slices.Concat(data.Notes, report.Notes, f.collectDataNotes(data))
		fitted.Columns, fitted.MissingTokens, fitted.Schema = data.Columns, data.MissingTokens, data.Schema
		fitted.TrainingRows = min(countTrainingRows(data)+f.countPreviousRows(), maxExactInteger)
		fitted.RunLengths, fitted.Validation = incident.MeasureRunLengths(data), report.Validation
	}
	if fitted.Columns == nil && f.init != nil {
		fitted.Columns = f.init.Columns
	}
	// The round trip validates the document, and makes the model identical to the one that is loaded after a restart.
	encoded, err := fitted.MarshalJSON()
	if err == nil {
		fitted, err = Decode(encoded)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the fitted model is not valid: %s", err.Error())
	}
	var notes []string
	fitted.Calibration, notes, err = fitted.CalibrateOnFit(ctx, len(encoded), data, report.HeldOut)
	if err == nil && f.previousWeight > 0 && report.HeldOut != nil {
		notes, err = f.recalibrateNarrowUpdate(ctx, fitted, len(encoded), notes)
	}
	report.HeldOut, report.Notes = nil, append(report.Notes, notes...) // HeldOut references the data
	return fitted, report, err
}

// ReduceTimeLimit returns a fit's saved options with elapsed subtracted from "time_limit".
// The result is at least a nanosecond, because the option must be positive.
func ReduceTimeLimit(options []byte, elapsed time.Duration) ([]byte, error) {
	if elapsed == 0 {
		return options, nil
	}
	set, err := fields.Restore(options)
	if err != nil {
		return nil, err
	}
	common := models.DefaultFitOptions()
	set.Decode(&common)
	remaining := max(common.TimeLimit-elapsed, time.Nanosecond)
	seconds := strconv.FormatFloat(remaining.Seconds(), 'f', -1, 64)
	if set.Has("time_limit") {
		set.Replace("time_limit", []byte(seconds))
	} else if err := set.AddText("time_limit", seconds); err != nil {
		return nil, err
	}
	return set.Save()
}

// addOption adds a field to Options.
func (f *Fit) addOption(name, text string) error {
	saved, err := fields.Restore(f.Options)
	if err != nil {
		return err
	}
	if err := saved.AddText(name, text); err != nil {
		return err
	}
	f.Options, err = saved.Save()
	return err
}
