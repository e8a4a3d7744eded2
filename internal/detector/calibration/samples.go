package calibration

import (
	"context"
	"errors"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector/stream"
	"latentd/internal/models"
	"latentd/internal/parallel"
)

// A divergentSampler is a model whose sampled sequences can diverge. Rows after that point do not represent normal data.
type divergentSampler interface {
	SampleUntilDivergence(ctx context.Context, ask models.InferenceOptions) (*models.Samples, error)
}

// FitSamples returns a calibration on about sampleCount samples from model, or nil if it cannot both sample and score.
// documentSize, the length of its document in bytes, is a proxy for the cost of a row.
func (c Calibrator) FitSamples(ctx context.Context, model models.Model, documentSize, sampleCount int) (*Calibration, error) {
	sampler, canSample := model.(models.Sampler)
	scorer, canScore := model.(models.Scorer)
	if !canSample || !canScore {
		return nil, nil
	}
	sample := sampler.Sample
	if divergent, ok := model.(divergentSampler); ok {
		sample = divergent.SampleUntilDivergence
	}
	// Runs are short, so that a chain that diverges or reaches an absorbing state is mostly sampled before it does.
	const maxWork, minRunLength = 1e9, 1000
	length := max(minRunLength, 2*(c.Lags+c.Window))
	runs := make([][]float64, max(2, min(sampleCount, maxWork/documentSize)/minRunLength*minRunLength/length))
	err := parallel.For(ctx, len(runs), func(run int) error {
		samples, err := sample(ctx, models.InferenceOptions{Fields: models.FieldMask{"data"}, Count: length, Seed: uint64(run)})
		if err != nil {
			return err
		}
		data := ConvertToData(samples, model.Input())
		scores, err := scorer.Score(ctx, data, models.InferenceOptions{Fields: models.FieldMask{"log_density"}})
		if err == nil {
			runs[run] = scores.LogDensities
			new(stream.Stream).ApplyWindow(runs[run], c.Lags, c.Window)
		}
		return err
	})
	var rows scoreSample
	for _, run := range runs {
		rows.addScores(run, nil, 0)
	}
	if _, isClientError := errors.AsType[*apierror.Error](err); isClientError || (err == nil && len(rows.scores) < minScoreCount) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &Calibration{Source: sourceSamples, Rows: rows.fitCDF(outlierWeight)}, nil
}

// ConvertToData returns samples as model input. Unnamed symbols are named by their index.
func ConvertToData(samples *models.Samples, input dataset.InputSpec) *dataset.Data {
	data := &dataset.Data{Values: samples.Values, Symbols: samples.Symbols, Categories: samples.Categories}
	if input.Type == dataset.Symbols && data.Symbols == nil {
		for index := range int(floats.Max(data.Values[0])) + 1 {
			data.Symbols = append(data.Symbols, strconv.Itoa(index))
		}
	}
	return data
}
