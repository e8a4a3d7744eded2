package catalog

import (
	"context"
	"encoding/json/v2"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/em/search"
	"latentd/internal/models/lagged"
	"latentd/internal/numeric"
)

// StateNames holds the name of each component or state of a model. That of an unnamed one is empty, and null in JSON.
type StateNames []string

// MarshalJSON implements json.Marshaler.
func (names StateNames) MarshalJSON() ([]byte, error) {
	nullable := make([]*string, len(names))
	for k := range names {
		if names[k] != "" {
			nullable[k] = &names[k]
		}
	}
	return json.Marshal(nullable)
}

// countStates returns the number of components or states of model, or 0 if it has none that can be named.
func countStates(model models.Model) int {
	if counter, ok := lagged.JointModel(model).(models.StateCounter); ok {
		return counter.StateCount()
	}
	return 0
}

// readStateNames reads "state_names" from the document of model, which may be nil after an error.
func readStateNames(document *fields.Set, model models.Model) StateNames {
	const field = "state_names"
	if document.Err() != nil || countStates(model) == 0 || !document.Has(field) {
		return nil
	}
	values := document.Values(field)
	if len(values) != countStates(model) {
		document.Fail(field, "%q must have a name or null for each of the %d components or states, got %d", field, countStates(model), len(values))
		return nil
	}
	names := make(StateNames, len(values))
	for k, value := range values {
		if json.Unmarshal(value, &names[k]) != nil {
			document.Check(field, apierror.InvalidItem(k, "a state name must be a string or null"))
		} else if names[k] != "" && slices.Contains(names[:k], names[k]) {
			document.Check(field, apierror.InvalidItem(k, "state names must be unique, and %.40q is repeated", names[k]))
		}
	}
	return names
}

func (r *Result) appendLabels(names StateNames, assignments []float64, fieldMask models.FieldMask) {
	if names != nil && fieldMask.Has("label") {
		r.Series = append(r.Series, newLabelSeries(names, assignments))
	}
}

// newLabelSeries returns the name of each of states, or null for an unnamed one. names may be nil.
func newLabelSeries(names StateNames, states []float64) models.Series {
	if names == nil || slices.Contains(names, "") {
		states = slices.Clone(states)
		for i, state := range states {
			if names == nil || names[int(state)] == "" {
				states[i] = math.NaN()
			}
		}
	}
	return models.Series{Name: "label", Values: [][]float64{states}, Symbols: names}
}

// getInitNames returns a copy of the state names of "init", which are empty if it has none.
func (f *Fit) getInitNames() StateNames {
	names := make(StateNames, countStates(f.init.Model))
	copy(names, f.init.StateNames)
	return names
}

// listNewLabels returns the indices of the labels that are not in names, and of the unnamed states.
func listNewLabels(labels *dataset.Labels, names StateNames) (newLabels, unnamedStates []int) {
	newLabels = slices.DeleteFunc(numeric.Range(labels.Count()), func(label int) bool { return slices.Contains(names, labels.Names[label]) })
	return newLabels, slices.DeleteFunc(numeric.Range(len(names)), func(state int) bool { return names[state] != "" })
}

// checkLabels returns a client error unless each label of data can have a component or state.
func (f *Fit) checkLabels(data *dataset.Data) error {
	if data == nil || data.Labels == nil {
		return nil
	}
	if f.init != nil {
		newLabels, unnamedStates := listNewLabels(data.Labels, f.getInitNames())
		if len(newLabels) > len(unnamedStates) {
			return apierror.InvalidField("label_column", `%d labels, such as %.40q, are not in the "state_names" of the model in "init" or "update", which has %d unnamed components or states`,
				len(newLabels), data.Labels.Names[newLabels[0]], len(unnamedStates))
		}
		return nil
	}
	isFitted := make([]bool, data.Labels.Count())
	for sequence := range data.SequenceEnds() {
		span := data.SequenceSpan(sequence)
		for row := span.From + f.lags; row < span.To; row++ {
			label, isLabeled := data.GetLabel(row)
			if isLabeled && (data.Weights == nil || data.Weights[row] > 0) {
				isFitted[label] = true
			}
		}
	}
	if label := slices.Index(isFitted, false); label >= 0 {
		return apierror.InvalidField("label_column", `the label %.40q is only on rows that the fit excludes, for having no values, a weight of 0, `+
			`or fewer preceding rows than "lags": label another row, or remove the label`, data.Labels.Names[label])
	}
	return nil
}

// alignLabels returns data with its labels indexed as the states of "init". A label that "init" lacks takes the unnamed
// state to which "init" assigns most of its rows.
func (f *Fit) alignLabels(ctx context.Context, data *dataset.Data) (*dataset.Data, error) {
	if data == nil || data.Labels == nil || f.init == nil {
		return data, nil
	}
	names := f.getInitNames()
	newLabels, unnamedStates := listNewLabels(data.Labels, names)
	if len(newLabels) > 0 {
		counts, err := countAssignmentsByLabel(ctx, f.init.Model, data)
		if err != nil {
			return nil, err
		}
		scores := make([][]float64, len(newLabels))
		for i, label := range newLabels {
			scores[i] = numeric.Gather(counts[label], unnamedStates)
		}
		for i, match := range search.MatchGreedily(scores, len(unnamedStates))[:len(newLabels)] {
			names[unnamedStates[match]] = data.Labels.Names[newLabels[i]]
		}
	}
	states := make([]float64, data.Labels.Count())
	for label, name := range data.Labels.Names {
		states[label] = float64(slices.Index(names, name))
	}
	aligned := *data
	aligned.Labels = &dataset.Labels{Names: names, Indices: slices.Clone(data.Labels.Indices)}
	for row := range data.RowCount() {
		if label, isLabeled := data.GetLabel(row); isLabeled {
			aligned.Labels.Indices[row] = states[label]
		}
	}
	return &aligned, nil
}

// countAssignmentsByLabel returns how many rows of each label model assigns to each of its components or states.
func countAssignmentsByLabel(ctx context.Context, model models.Model, data *dataset.Data) ([][]float64, error) {
	var assign func(context.Context, *dataset.Data, models.InferenceOptions) (*models.Posterior, error)
	switch model := model.(type) {
	case models.SequenceModel:
		assign = model.Viterbi
	case models.Classifier:
		assign = model.Classify
	}
	posterior, err := assign(ctx, data, models.InferenceOptions{Fields: models.FieldMask{}})
	if err != nil {
		return nil, err
	}
	counts := numeric.NewColumns(data.Labels.Count(), countStates(model))
	for row, state := range posterior.Assignments {
		if label, isLabeled := data.GetLabel(row); isLabeled {
			counts[label][int(state)]++
		}
	}
	return counts, nil
}

// nameStates returns the names of a model that was fitted to data: its labels, or else the names of "init" if the fit
// kept every state.
func (f *Fit) nameStates(model models.Model, data *dataset.Data) StateNames {
	if data != nil && data.Labels != nil {
		names := make(StateNames, countStates(model))
		copy(names, data.Labels.Names)
		return names
	}
	if f.init != nil && len(f.init.StateNames) == countStates(model) {
		return f.init.StateNames
	}
	return nil
}
