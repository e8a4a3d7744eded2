// Package modeltest provides assertions and option decoding for the tests of models.
package modeltest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// Must returns value, and panics on an error.
func Must[Value any](value Value, err error) Value {
	if err != nil {
		panic(err)
	}
	return value
}

// Fields parses the JSON object fmt.Sprintf(format, args...).
func Fields(t testing.TB, format string, args ...any) *fields.Set {
	t.Helper()
	set, err := fields.Parse(fmt.Appendf(nil, format, args...))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// Fit creates a trainer from the JSON object fmt.Sprintf(options, args...), and checks and fits data.
func Fit(
	ctx context.Context, t testing.TB, newTrainer func(*fields.Set, models.Model) models.Trainer,
	init models.Model, data *dataset.Data, options string, args ...any,
) (models.Model, *models.Report) {
	t.Helper()
	set := Fields(t, options, args...)
	trainer := newTrainer(set, init)
	if err := set.Done(); err != nil {
		t.Fatal(err)
	}
	if err := trainer.Check(data); err != nil {
		t.Fatal(err)
	}
	model, report, err := trainer.Fit(ctx, data, func(models.Progress) {})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.IsSorted(report.Trace) {
		t.Errorf("the objective trace decreases: %v", report.Trace)
	}
	return model, report
}

// FindSeries returns the columns of the named series.
func FindSeries(series []models.Series, name string) [][]float64 {
	return series[slices.IndexFunc(series, func(s models.Series) bool { return s.Name == name })].Values
}

// Map returns f of each value.
func Map(values []float64, f func(float64) float64) []float64 {
	mapped := make([]float64, len(values))
	for i, value := range values {
		mapped[i] = f(value)
	}
	return mapped
}

// AssertNear fails the test unless got is within an absolute tolerance of want.
func AssertNear(t testing.TB, label string, got, want, tolerance float64) {
	if got != want && !(math.Abs(got-want) <= tolerance) {
		t.Helper()
		t.Fatalf("%s = %v, want %v ± %v", label, got, want, tolerance)
	}
}

// AssertAllNear applies AssertNear to each element, and requires equal lengths.
func AssertAllNear(t testing.TB, label string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", label, len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] && !(math.Abs(got[i]-want[i]) <= tolerance) {
			AssertNear(t, fmt.Sprintf("%s[%d]", label, i), got[i], want[i], tolerance)
		}
	}
}

// AssertErrorAt fails the test unless err is a client error with the given JSON pointer.
func AssertErrorAt(t testing.TB, err error, pointer string) {
	t.Helper()
	if clientError, ok := errors.AsType[*apierror.Error](err); !ok || clientError.Pointer != pointer {
		t.Errorf("got %#v, want a client error at %q", err, pointer)
	}
}

// DecodeOptions returns defaults with the options of a JSON object applied.
func DecodeOptions[Options any](t testing.TB, defaults Options, object string) Options {
	t.Helper()
	set := Fields(t, "%s", object)
	set.Decode(&defaults)
	if err := set.Done(); err != nil {
		t.Fatal(err)
	}
	return defaults
}

// WithDecoder adapts newTrainer to read its options from a set, as the catalog does. Errors are recorded in the set.
func WithDecoder[Options any](defaults Options, newTrainer func(Options, models.Model) (models.Trainer, error)) func(*fields.Set, models.Model) models.Trainer {
	return func(set *fields.Set, init models.Model) models.Trainer {
		options := defaults
		set.Decode(&options)
		trainer, err := newTrainer(options, init)
		set.Record(err)
		return trainer
	}
}

// WithCallOptions returns model configured for an operation, as in the catalog. format and args give a JSON object.
func WithCallOptions(t testing.TB, model models.CallConfigurer, operation, format string, args ...any) models.Model {
	t.Helper()
	options, set := model.NewCallOptions(operation), Fields(t, format, args...)
	set.Decode(options)
	if err := set.Done(); err != nil {
		t.Fatal(err)
	}
	return Must(options.Apply())
}
