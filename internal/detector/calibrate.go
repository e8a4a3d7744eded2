package detector

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/detector/calibration"
	"latentd/internal/models"
)

// The numbers of samples to calibrate on. The estimation error of a fit exceeds the sampling error of the first.
const fittedSampleCount, storedSampleCount = 10_000, 100_000

// CalibrateOnFit returns the calibration of a model that was fitted to data, or nil if it cannot be calibrated, and notes
// for the fit's report. It cross-validates if heldOut is not nil and there are enough rows, and otherwise samples.
// documentSize is the length of the model's document in bytes.
func (d *Detector) CalibrateOnFit(ctx context.Context, documentSize int, data *dataset.Data, heldOut *models.HeldOut) (*calibration.Calibration, []string, error) {
	if _, canScore := d.Model.(models.Scorer); !canScore {
		return nil, nil, nil
	}
	calibrator := calibration.Calibrator{Lags: d.Lags, Window: d.Window}
	if heldOut != nil && !d.isFrequencyTable(data) {
		if data.HasClusterWeights() { // the ranks must count rows, not their weights
			normalized := *data
			normalized.Weights = floats.ScaleTo(make([]float64, data.RowCount()), float64(data.RowCount())/data.TotalWeight(), data.Weights)
			data = &normalized
		}
		scores, err := calibrator.CrossValidate(ctx, d.Model, data, heldOut)
		if err != nil {
			return nil, nil, err
		}
		result, notes := calibrator.FitHeldOut(scores, data)
		if result != nil {
			return result, notes, nil
		}
	}
	result, err := calibrator.FitSamples(ctx, d.Model, documentSize, fittedSampleCount)
	switch {
	case result == nil:
		return nil, []string{"there are too few rows to calibrate on, so the model gives no \"p_value\""}, err
	case heldOut != nil && d.Window > 1:
		return result, []string{"there are too few rows for the window to calibrate on, so \"p_value\" is calibrated on samples from the " +
			"model, and false alarms will exceed \"false_alarm_rate\": fit more rows, or a shorter \"window\""}, err
	}
	return result, nil, err
}

// isFrequencyTable reports whether data has too few rows to rank, but weights that count enough observations to trust
// samples from the model.
func (d *Detector) isFrequencyTable(data *dataset.Data) bool {
	const minRowCount = 20
	_, canSample := d.Model.(models.Sampler)
	return canSample && data.RowCount() < minRowCount && data.TotalWeight() >= minRowCount
}

// CalibrateOnSamples returns a calibration on samples from the model, or nil if it cannot both sample and score.
// documentSize is the length of the model's document in bytes.
func (d *Detector) CalibrateOnSamples(ctx context.Context, documentSize int) (*calibration.Calibration, error) {
	return calibration.Calibrator{Lags: d.Lags, Window: d.Window}.FitSamples(ctx, d.Model, documentSize, storedSampleCount)
}

// MeasureSampleAlarmRate returns the fraction of samples from the model, which must be a models.Sampler, that d flags at
// DefaultFalseAlarmRate. Without a calibration it returns that rate.
func (d *Detector) MeasureSampleAlarmRate(ctx context.Context) (float64, error) {
	const samplesPerWindowRow, maxWindowFactor = 2000, 10 // for a standard error of about 0.2% at short windows
	if d.Calibration == nil {
		return DefaultFalseAlarmRate, nil
	}
	count := samplesPerWindowRow * min(d.Window, maxWindowFactor)
	samples, err := d.Model.(models.Sampler).Sample(ctx, models.InferenceOptions{Fields: models.FieldMask{"data"}, Count: count + d.Lags + d.Window - 1})
	if err != nil {
		return 0, err
	}
	options := ScoreOptions{Fields: models.FieldMask{"anomaly"}, FalseAlarmRate: DefaultFalseAlarmRate}
	result, err := d.Score(ctx, calibration.ConvertToData(samples, d.Model.Input()), "", options)
	return float64(floats.Count(func(flag float64) bool { return flag == 1 }, result.Rows.Flags)) / float64(count), err
}
