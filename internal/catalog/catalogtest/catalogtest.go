// Package catalogtest fits and calls models in tests as the handlers do, without HTTP.
package catalogtest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

// TryFit prepares, checks and runs a fit. options holds JSON members without braces, and may refer to init as "m".
func TryFit(t testing.TB, kind, options string, init *catalog.Document, data *dataset.Data) (*catalog.Document, *models.Report, error) {
	t.Helper()
	set := modeltest.Fields(t, "{%s}", options)
	fit, err := catalog.PrepareFit(kind, set, newLookup(init))
	if err == nil {
		err = set.Done()
	}
	if err == nil {
		err = fit.Check(data)
	}
	if err != nil {
		return nil, nil, err
	}
	return fit.Run(t.Context(), data, func(models.Progress) {})
}

// Fit runs a fit that must succeed.
func Fit(t testing.TB, kind, options string, data *dataset.Data) (*catalog.Document, *models.Report) {
	t.Helper()
	document, report, err := TryFit(t, kind, options, nil, data)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.IsSorted(report.Trace) {
		t.Errorf("the objective trace decreases: %v", report.Trace)
	}
	return document, report
}

func newLookup(document *catalog.Document) catalog.Lookup {
	return func(string) (*catalog.Document, string, error) { return document, "m@1", nil }
}

// MustDecode decodes a model document.
func MustDecode(text string) *catalog.Document { return modeltest.Must(catalog.Decode([]byte(text))) }

// TryCall runs the named operation on model. options holds the other JSON members, without braces.
func TryCall(t testing.TB, name string, model *catalog.Document, options string, data *dataset.Data) (*catalog.Result, error) {
	t.Helper()
	if options != "" {
		options = ", " + options
	}
	set := modeltest.Fields(t, `{"model": "m"%s}`, options)
	operation, err := catalog.Operations[slices.IndexFunc(catalog.Operations, func(o catalog.Operation) bool { return o.Name == name })].Prepare(set, newLookup(model))
	if err == nil {
		err = set.Done()
	}
	if err != nil {
		return nil, err
	}
	return operation.Run(t.Context(), data)
}

// Call runs an operation that must succeed.
func Call(t testing.TB, name string, model *catalog.Document, options string, data *dataset.Data) *catalog.Result {
	t.Helper()
	result, err := TryCall(t, name, model, options, data)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// NewData returns a dataset with the given rows.
func NewData(rows ...[]float64) *dataset.Data {
	data := &dataset.Data{Values: numeric.NewColumns(len(rows[0]), len(rows))}
	for i, row := range rows {
		numeric.SetRow(data.Values, i, row)
	}
	return data
}

// WithMissingValues returns a copy of data in which each value is missing with the given probability.
func WithMissingValues(data *dataset.Data, probability float64, random *rand.Rand) *dataset.Data {
	result := *data
	result.Values = make([][]float64, data.ColumnCount())
	for j, column := range data.Values {
		result.Values[j] = modeltest.Map(column, func(x float64) float64 {
			if random.Float64() < probability {
				return math.NaN()
			}
			return x
		})
	}
	return &result
}
