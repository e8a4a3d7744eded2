package catalog

import (
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// bandFields are the result fields of a detector.Band.
var bandFields = []string{"expected", "lower", "upper"}

// readScoreOptions reads the options of score, and records an error for any that the document does not support.
func readScoreOptions(set *fields.Set, document *Document, fieldMask models.FieldMask) detector.ScoreOptions {
	options := document.ReadDetectionOptions(set)
	_, isCalibratedModel := document.Model.(detector.CalibratedModel)
	isSelected := func(field string, isDefault bool) bool {
		return slices.Contains(fieldMask, field) || (fieldMask == nil && isDefault)
	}
	explain := set.Bool("explain", isSelected("explanations", false))
	options.Fields, options.Explain = fieldMask, explain && fieldMask.Has("explanations")
	options.AnomalyScores = isSelected("anomaly_score", isCalibratedModel)
	options.Incidents = isSelected("incidents", isCalibratedModel || set.Has("false_incident_interval"))
	for _, field := range fieldMask {
		isBand := slices.Contains(bandFields, field)
		options.Band = options.Band || isBand
		switch {
		case !document.IsCalibrated() && (field == "p_value" || field == "anomaly"):
			set.Fail("fields", `"p_value" and "anomaly" do not apply %s`, document.describeMissingCalibration())
		case !document.IsCalibrated() && (isBand || field == "anomaly_score" || field == "incidents"):
			set.Fail("fields", "%q does not apply %s", field, document.describeMissingCalibration())
		case isBand && !document.HasExpectedValues():
			set.Fail("fields", "%q does not apply to this model of kind %q, which has no expected numeric values", field, document.Kind)
		}
	}
	switch {
	case explain && !document.IsCalibrated():
		set.Fail("explain", `"explain" does not apply %s`, document.describeMissingCalibration())
	case options.Explain && !document.CanExplain():
		set.Fail("explain", `"explain" does not apply to a model of kind %q`, document.Kind)
	}
	return options
}

// HasExpectedValues reports whether a band and the filters apply to the model.
func (d *Document) HasExpectedValues() bool {
	return d.CanExplain() && d.Model.Input().Type != dataset.Symbols
}

// ReadDetectionOptions reads "false_alarm_rate", "false_incident_interval", "direction" and "min_deviation", and records
// any error in set.
func (d *Document) ReadDetectionOptions(set *fields.Set) detector.ScoreOptions {
	options := detector.ScoreOptions{FalseAlarmRate: d.readFalseAlarmRate(set), FalseIncidentInterval: set.Extent("false_incident_interval")}
	if options.FalseIncidentInterval.Duration > 0 && d.GetSamplingInterval() == 0 {
		set.Fail("false_incident_interval", `"false_incident_interval" must be a number of rows, because the model was fitted without a time column`)
	}
	options.Directions = d.readPerColumn(set, "direction", detector.Both, func(set *fields.Set, name string) detector.Direction {
		return set.Choice(name, detector.Both, detector.Both, detector.Up, detector.Down)
	})
	options.MinDeviations = d.readPerColumn(set, "min_deviation", 0, func(set *fields.Set, name string) float64 {
		return set.Float(name, 0, 0, math.Inf(1))
	})
	if !d.IsCalibrated() && set.Has("false_incident_interval") {
		set.RejectIfSet("false_incident_interval", d.describeMissingCalibration())
	}
	return options
}

// readPerColumn reads a filter that is one value for all columns, or an object whose keys are column names or indices.
// It returns nil if every column has the fallback.
func (d *Document) readPerColumn[Value comparable](set *fields.Set, field string, fallback Value, read func(*fields.Set, string) Value) []Value {
	if !set.Has(field) {
		return nil
	}
	input := d.Input()
	values := slices.Repeat([]Value{fallback}, input.ColumnCount+1) // the last is for a regression's separate target
	if !set.IsObject(field) {
		values = slices.Repeat([]Value{read(set, field)}, len(values))
	} else {
		set.Object(field, func(object *fields.Set) {
			for name := range object.Texts {
				if column := dataset.FindColumn(input.Columns, input.ColumnCount, name); column >= 0 {
					values[column] = read(object, name)
				} else {
					object.Fail(name, "%q names the column %.40q, which the model does not have", field, name)
				}
			}
		})
	}
	switch {
	case !slices.ContainsFunc(values, func(value Value) bool { return value != fallback }):
		return nil
	case !d.IsCalibrated():
		set.RejectIfSet(field, d.describeMissingCalibration())
	case !d.HasExpectedValues():
		set.Fail(field, "%q does not apply to this model of kind %q, which has no expected numeric values", field, d.Kind)
	}
	return values
}

// describeMissingCalibration completes the error for an option that needs a calibration.
func (d *Document) describeMissingCalibration() string {
	if d.HasFailedValidation() {
		return "to this model, because " + describeFailure(d.Validation)
	}
	return "to a model without \"calibration\": store the document with PUT /v1/models/{name}, which calibrates it, and score by name"
}

func (d *Document) readFalseAlarmRate(set *fields.Set) float64 {
	rate := set.Float("false_alarm_rate", detector.DefaultFalseAlarmRate, math.Inf(-1), math.Inf(1))
	if rate <= 0 || rate >= 1 {
		set.Fail("false_alarm_rate", "\"false_alarm_rate\" must be above 0 and below 1, not %v: 0.01 flags 1%% of normal rows", rate)
	}
	if !d.IsCalibrated() {
		set.RejectIfSet("false_alarm_rate", d.describeMissingCalibration())
	}
	return rate
}

// CheckCalibrated returns a client error, which says that subject does not apply, unless the document computes p-values.
func (d *Document) CheckCalibrated(subject string) error {
	switch {
	case !d.CanScore():
		return apierror.InvalidValue("%s does not apply to a model of kind %q", subject, d.Kind)
	case !d.IsCalibrated():
		return apierror.InvalidValue("%s does not apply %s", subject, d.describeMissingCalibration())
	}
	return nil
}
