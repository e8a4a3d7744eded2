// Package neuraltest holds the test helpers that the neural models share.
package neuraltest

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
	"latentd/internal/models/neural"
	"latentd/internal/numeric"
)

// Kind is one kind of network.
type Kind struct {
	NewTrainer func(*fields.Set, models.Model) models.Trainer
	Decode     func(*fields.Set) models.Model
}

// TryFit decodes options, checks data and runs a fit. It returns the first error.
func (k Kind) TryFit(ctx context.Context, t testing.TB, init models.Model, data *dataset.Data, options string) (models.Model, *models.Report, error) {
	t.Helper()
	set := modeltest.Fields(t, "%s", options)
	trainer := k.NewTrainer(set, init)
	if err := set.Done(); err != nil {
		return nil, nil, err
	}
	if err := trainer.Check(data); err != nil {
		return nil, nil, err
	}
	return trainer.Fit(ctx, data, func(models.Progress) {})
}

// Fit is Try for a fit from scratch that must succeed.
func (k Kind) Fit(t testing.TB, data *dataset.Data, options string) (models.Model, *models.Report) {
	t.Helper()
	model, report, err := k.TryFit(t.Context(), t, nil, data, options)
	if err != nil {
		t.Fatal(err)
	}
	return model, report
}

// ReadDocument returns the model of a document.
func (k Kind) ReadDocument(t testing.TB, document string) (models.Model, error) {
	set := modeltest.Fields(t, "%s", document)
	set.JSON("kind")
	model := k.Decode(set)
	return model, set.Done()
}

// Score returns each row's log density.
func Score(t testing.TB, model models.Model, data *dataset.Data) []float64 {
	return modeltest.Must(model.(models.Scorer).Score(t.Context(), data, models.InferenceOptions{})).LogDensities
}

// Sample returns count samples, one slice per column.
func Sample(t testing.TB, model models.Model, count int) [][]float64 {
	return modeltest.Must(model.(models.Sampler).Sample(t.Context(), models.InferenceOptions{Count: count})).Values
}

// CheckGradient perturbs parameters randomly, and compares each derivative of objective with a central difference.
func CheckGradient(t *testing.T, objective neural.ObjectiveFunc, parameters []float64, examples []int32) {
	t.Helper()
	neural.AddNoise(parameters, 0.2, numeric.NewRandom(1, 0))
	gradient, scratch := make([]float64, len(parameters)), make([]float64, len(parameters))
	objective(parameters, gradient, examples, numeric.NewRandom(2, 0))
	for i, original := range parameters {
		const h = 1e-5
		evaluateAt := func(value float64) float64 {
			parameters[i] = value
			return objective(parameters, scratch, examples, numeric.NewRandom(2, 0))
		}
		want := (evaluateAt(original+h) - evaluateAt(original-h)) / (2 * h)
		parameters[i] = original
		modeltest.AssertNear(t, fmt.Sprint("derivative ", i), gradient[i], want, 1e-5*(1+math.Abs(want)))
	}
}

// NewRingData returns rowCount points on the unit circle plus Gaussian noise.
func NewRingData(rowCount int, noise float64) *dataset.Data {
	random, columns := numeric.NewRandom(3, 0), numeric.NewColumns(2, rowCount)
	for i := range rowCount {
		columns[0][i], columns[1][i] = math.Sincos(2 * math.Pi * random.Float64())
	}
	neural.AddNoise(columns[0], noise, random)
	neural.AddNoise(columns[1], noise, random)
	return &dataset.Data{Values: columns}
}

// NewTextData returns one sequence per line and one symbol per character.
func NewTextData(lines ...string) *dataset.Data {
	letters := strings.Split(strings.Join(lines, ""), "")
	data := &dataset.Data{Values: [][]float64{nil}, Symbols: slices.Compact(slices.Sorted(slices.Values(letters)))}
	for _, letter := range letters {
		data.Values[0] = append(data.Values[0], float64(slices.Index(data.Symbols, letter)))
	}
	for end, line := 0, 0; line < len(lines) && len(lines) > 1; line++ {
		end += len(lines[line])
		data.SequenceOffsets = append(data.SequenceOffsets, end)
	}
	return data
}

// GenerateBracketLines returns count lines of five random letters between matching brackets.
func GenerateBracketLines(count int) (lines []string) {
	random := numeric.NewRandom(0, 0)
	for range count {
		pair := []string{"()", "[]"}[random.IntN(2)]
		line := pair[:1]
		for range 5 {
			line += string("abc"[random.IntN(3)])
		}
		lines = append(lines, line+pair[1:])
	}
	return lines
}
