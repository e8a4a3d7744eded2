// Package regression fits linear basis function models with Gaussian noise (Bishop, chapter 3) by least squares, by the
// evidence approximation, or by variational inference with automatic relevance determination (ARD; Tzikas, Likas and
// Galatsanos, 2008). ARD with a Gaussian basis is the relevance vector machine (Bishop, section 7.2).
//
// A term is one basis function, and so one column of the design matrix Φ. A fit reduces the rows to their sufficient
// statistics in one pass, and then iterates on those.
package regression

import (
	"context"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// Model is a fitted regression, with the locations of its input and target columns.
type Model struct {
	*predictor
	document *document
	// columnNames lists the columns that the model reads, or is nil.
	columnNames []string
	target      Target
}

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec {
	input := dataset.InputSpec{ColumnCount: m.document.Inputs, Columns: m.columnNames, AllowsCounters: true}
	if m.target.column != "" {
		input.ColumnCount, input.Target = input.ColumnCount+1, m.target.column
	}
	return input
}

// NewCallOptions implements models.CallConfigurer.
func (m *Model) NewCallOptions(operation string) models.CallOptions {
	switch operation {
	case "predict":
		return &predictOptions{m}
	case "score", "perplexity":
		return &scoreOptions{model: m}
	}
	return nil
}

// predictOptions has no options. It removes the target column from the model's input.
type predictOptions struct{ model *Model }

// Apply implements models.CallOptions.
func (o *predictOptions) Apply() (models.Model, error) { return o.model.withTarget(Target{}), nil }

// scoreOptions holds the options of an operation that scores rows.
type scoreOptions struct {
	// Target replaces the model's target, unless it is zero.
	Target Target `option:"target"`
	model  *Model
}

// Apply implements models.CallOptions.
func (o *scoreOptions) Apply() (models.Model, error) {
	m := o.model
	if o.Target.column == "" && o.Target.values == nil {
		if m.target.column == "" {
			return nil, apierror.InvalidField("target", "\"target\" is required, as the model was fitted to a list: give a number for each row, or a column's name")
		}
		return m, nil
	}
	if m.columnNames != nil && o.Target.column != "" {
		if _, err := o.Target.findColumn(m.withTarget(Target{}).columnNames, 0); err == nil {
			return nil, apierror.InvalidField("target", "%.80q is one of the model's inputs, so it cannot be the target", o.Target.column)
		}
	}
	return m.withTarget(o.Target), nil
}

// withTarget returns a copy of m with the target t, whose column replaces the current target column or is appended.
func (m *Model) withTarget(t Target) *Model {
	retargeted := *m
	retargeted.target = t
	if m.columnNames == nil {
		return &retargeted
	}
	index := len(m.columnNames)
	if m.target.column != "" {
		index, _ = m.target.findColumn(m.columnNames, 0)
		retargeted.columnNames = removeAt(m.columnNames, index)
	}
	if t.column != "" {
		retargeted.columnNames = slices.Insert(slices.Clone(retargeted.columnNames), index, t.column)
	}
	return &retargeted
}

// splitColumns separates data into inputs and target. If the model has column names, data is already in their order.
func (m *Model) splitColumns(data *dataset.Data) (observations, error) {
	named, t := *data, m.target
	if m.columnNames != nil {
		named.Columns = m.columnNames
	} else if _, err := t.findColumn(nil, data.ColumnCount()); err == nil {
		named.Columns = nil
	}
	return t.splitColumns(&named)
}

// Predict implements models.Predictor.
func (m *Model) Predict(ctx context.Context, data *dataset.Data, options models.InferenceOptions) (*models.Prediction, error) {
	r, err := m.splitColumns(data)
	if err != nil {
		return nil, err
	}
	mean, sd, err := m.predictRows(ctx, r.inputs, options.Fields.Has("sd"))
	if row := slices.IndexFunc(mean, math.IsNaN); row >= 0 {
		return nil, data.InvalidCell(row, r.columnIndex(0), "the prediction overflows for the inputs of this row: remove the row")
	}
	return &models.Prediction{Series: []models.Series{models.NewSeries("mean", mean), models.NewSeries("sd", sd)}}, err
}

// Score implements models.Scorer: it gives the density of each row's target, given its inputs.
func (m *Model) Score(ctx context.Context, data *dataset.Data, _ models.InferenceOptions) (*models.Scores, error) {
	r, err := m.splitColumns(data)
	if err != nil {
		return nil, err
	}
	if r.target == nil {
		return nil, apierror.InvalidAt("/target", "scoring a regression requires a target, and the model has no target column")
	}
	scores, err := m.scoreRows(ctx, r)
	return models.NewScores(data, scores.LogDensities), err
}

// Explain implements models.Explainer. Only the target column has an expected value.
func (m *Model) Explain(ctx context.Context, data *dataset.Data, _ models.InferenceOptions, indices []int) (*models.Expectation, error) {
	r, err := m.splitColumns(data)
	if err != nil {
		return nil, err
	}
	inputs := make([][]float64, len(r.inputs))
	for j, column := range r.inputs {
		inputs[j] = numeric.Gather(column, indices)
	}
	expected := &models.Expectation{Mean: make([][]float64, len(inputs)+1), SD: make([][]float64, len(inputs)+1), TargetValues: r.target}
	mean, sd, err := m.predictRows(ctx, inputs, true)
	for i := range mean {
		if math.IsNaN(mean[i]) {
			mean[i] = math.Inf(1)
		}
	}
	expected.Mean[r.targetIndex], expected.SD[r.targetIndex] = mean, sd
	return expected, err
}
