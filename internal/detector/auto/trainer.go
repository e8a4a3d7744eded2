// Package auto is the "auto" kind, which needs no options. It decides whether rows are a time series, independent, or
// events, and fits the model of that mode.
package auto

import (
	"context"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

type trainer struct{ options Options }

// NewTrainer returns a trainer for options. The kind takes no initial model.
func NewTrainer(options Options, init models.Model) (models.Trainer, error) {
	return &trainer{options}, options.validate(init)
}

// Input implements models.Trainer.
func (t *trainer) Input() dataset.InputSpec {
	return dataset.InputSpec{Type: dataset.NumbersOrSymbols, Ordered: t.options.Ordered != isFalse, AllowsMissing: true}
}

// Check implements models.Trainer.
func (t *trainer) Check(data *dataset.Data) error {
	chosen, _ := t.chooseMode(data)
	return chosen.check(data, t.options)
}

// EstimateMemory implements models.MemoryEstimator.
func (t *trainer) EstimateMemory(data *dataset.Data) (workspaceSize, parameterCount float64) {
	chosen, _ := t.chooseMode(data)
	return chosen.estimateMemory(data)
}

// Fit implements models.Trainer.
func (t *trainer) Fit(ctx context.Context, data *dataset.Data, _ func(models.Progress)) (models.Model, *models.Report, error) {
	chosen, reason := t.chooseMode(data)
	model, report, err := chosen.fit(ctx, data, t.options)
	if err != nil {
		return nil, nil, err
	}
	report.Pipeline = slices.Insert(report.Pipeline, 0, models.PipelineStep{Step: "mode", Choice: chosen.name, Reason: reason})
	return model, report, nil
}
