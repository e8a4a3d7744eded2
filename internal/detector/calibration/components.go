package calibration

import (
	"context"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

// assignmentFields selects the least that inferComponents needs.
var assignmentFields = models.FieldMask{"component", "filtered"}

// inferComponents returns a posterior whose Assignments holds each row's most probable component or state, given the
// rows up to it. It returns nil if model has neither.
func inferComponents(ctx context.Context, model models.Model, data *dataset.Data, options models.InferenceOptions) (*models.Posterior, error) {
	switch model := model.(type) {
	case models.SequenceModel:
		posterior, err := model.Forward(ctx, data, options)
		if err != nil {
			return nil, err
		}
		posterior.Assignments = make([]float64, data.RowCount())
		for state, probabilities := range posterior.Probabilities {
			for row, probability := range probabilities {
				if probability > posterior.Probabilities[int(posterior.Assignments[row])][row] {
					posterior.Assignments[row] = float64(state)
				}
			}
		}
		return posterior, nil
	case models.Classifier:
		return model.Classify(ctx, data, options)
	}
	return nil, nil
}

// measureComponents returns the number of model's components or states, and the mean probability that a row of spans
// is not from its most probable one. Both are 0 if there are none, or if data holds symbols.
func measureComponents(ctx context.Context, model models.Model, data *dataset.Data, spans []dataset.Span) (componentCount int, uncertainty float64, err error) {
	const rowsPerSpan = 100
	if data.Symbols != nil {
		return 0, 0, nil
	}
	rowCount := 0
	for _, span := range spans {
		rows := data.Slice(dataset.Span{From: span.From, To: min(span.To, span.From+rowsPerSpan)})
		posterior, err := inferComponents(ctx, model, rows, models.InferenceOptions{Fields: assignmentFields.With("responsibilities")})
		if posterior == nil || err != nil {
			return 0, 0, err
		}
		for row, component := range posterior.Assignments {
			uncertainty += 1 - posterior.Probabilities[int(component)][row]
		}
		componentCount, rowCount = len(posterior.Probabilities), rowCount+rows.RowCount()
	}
	return componentCount, uncertainty / float64(rowCount), nil
}
