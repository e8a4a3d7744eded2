package catalog

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/validation"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// validateForward sets the validation of fitted and report if the rows of data are ordered in time, and removes the
// calibration of a model that fails it. It fits no fold after deadline.
func (f *Fit) validateForward(ctx context.Context, deadline time.Time, fitted *Document, report *models.Report, data *dataset.Data) error {
	if f.isStationary || fitted.Calibration == nil || data == nil || (data.Times == nil && !f.isTimeSeries) {
		return nil
	}
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	result, err := validation.Run(limited, &fitted.Detector, data, func(ctx context.Context, train *dataset.Data) (*detector.Detector, error) {
		// Unlike f.Check, this accepts a fold that lacks some of the labels.
		if err := f.trainer.Check(f.zeroWeightEmptyRows(train)); err != nil {
			return nil, err
		}
		document, _, err := f.fitAndCalibrate(ctx, train, func(models.Progress) {})
		if err != nil {
			return nil, err
		}
		return &document.Detector, nil
	})
	hasTimedOut := errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil
	if hasTimedOut || (result == nil && err == nil) {
		result, err = validation.RunTrendTest(ctx, &fitted.Detector, data)
	}
	if hasTimedOut && result == nil {
		report.Notes = append(report.Notes, `"time_limit" was reached before forward validation finished, so the false-alarm rate is untested on later rows`)
	}
	recordValidation(fitted, report, result)
	return err
}

// recordValidation sets the validation of fitted and report, and removes the calibration if result is a failure.
func recordValidation(fitted *Document, report *models.Report, result *models.Validation) {
	fitted.Validation, report.Validation = result, result
	if fitted.HasFailedValidation() {
		fitted.Calibration = nil
		report.Notes = append(report.Notes, fitted.ListValidationNotes()...)
	}
}

// HasFailedValidation reports whether d has no calibration because its false-alarm rate did not hold on later rows.
func (d *Document) HasFailedValidation() bool {
	_, isCalibratedModel := d.Model.(detector.CalibratedModel)
	return d.Validation != nil && !d.Validation.Passed && !isCalibratedModel
}

// ListValidationNotes returns the note on a model that failed validation, or nil for any other model.
func (d *Document) ListValidationNotes() []string {
	if !d.HasFailedValidation() {
		return nil
	}
	return []string{`the model gives no "p_value", because ` + describeFailure(d.Validation)}
}

// describeFailure states the cause of a failed validation and how to fix it.
func describeFailure(result *models.Validation) string {
	const maxListedColumns = 10
	cause := "no single column leaves its range, so the relation between the columns or between successive rows changes"
	if len(result.DriftingColumns) > 0 {
		names := make([]string, min(len(result.DriftingColumns), maxListedColumns))
		for i := range names {
			names[i] = fmt.Sprintf("%.40q", result.DriftingColumns[i])
		}
		cause = "drifting columns: " + strings.Join(names, ", ")
	}
	finding := fmt.Sprintf("with %.3g%% false alarms at a rate of 1%%", 100*result.FalseAlarmRate)
	if result.ExtrapolatesInputs {
		finding = "as later rows will have inputs outside the training range, where its errors are unknown"
	} else if result.ExtrapolatedFalseAlarmRate != nil {
		finding = fmt.Sprintf("with %.3g%% false alarms at a rate of 1%% if the trends continue", 100**result.ExtrapolatedFalseAlarmRate)
	}
	return fmt.Sprintf("it failed forward validation %s (%s): use POST /v1/fit/auto, omit the "+
		`drifting columns with "ignore", or fit with calibration=stationary to accept the false alarms`, finding, cause)
}

// readValidation decodes the "validation" of a document, and records any error in set.
func readValidation(set *fields.Set) *models.Validation {
	value := set.JSON("validation")
	if value == nil {
		return nil
	}
	var result *models.Validation
	if err := json.Unmarshal(value, &result, json.RejectUnknownMembers(true)); err != nil {
		set.Fail("validation", `"validation" must be an object with "passed", "false_alarm_rate" and "drifting_columns"`)
	}
	return result
}
