package info_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	. "latentd/internal/models/modeltest"
)

// tryOperation runs an operation as the service does, and returns its totals by name, with parts under "total.part".
func tryOperation(ctx context.Context, t testing.TB, name string, data *dataset.Data, request string, args ...any) (map[string]float64, error) {
	t.Helper()
	operation := catalog.Operations[slices.IndexFunc(catalog.Operations, func(operation catalog.Operation) bool { return operation.Name == name })]
	set := Fields(t, request, args...)
	task, err := operation.Prepare(set, nil)
	if err == nil {
		err = set.Done()
	}
	if err != nil {
		return nil, err
	}
	result, err := task.Run(ctx, data)
	if err != nil {
		return nil, err
	}
	totals := map[string]float64{}
	for _, total := range result.Totals {
		totals[total.Name] = total.Value
		for _, part := range total.Parts {
			totals[total.Name+"."+part.Name] = part.Value
		}
		for i, value := range total.BySequence {
			totals[fmt.Sprintf("%s.%d", total.Name, i)] = value
		}
	}
	return totals, nil
}

func runOperation(t testing.TB, name string, data *dataset.Data, request string, args ...any) map[string]float64 {
	t.Helper()
	totals, err := tryOperation(t.Context(), t, name, data, request, args...)
	if err != nil {
		t.Fatal(err)
	}
	return totals
}

func runComparison(t testing.TB, name, p, q string) map[string]float64 {
	t.Helper()
	return runOperation(t, name, nil, `{"p": %s, "q": %s}`, p, q)
}

func marshalJSON[Value any](value Value) []byte { return Must(json.Marshal(value)) }

func assertRelativelyNear(t testing.TB, label string, got, want, tolerance float64) {
	t.Helper()
	AssertNear(t, label, got, want, tolerance*math.Abs(want))
}

// assertEstimate fails unless a total is within four standard errors of want, and the standard error is in (0, maxError].
func assertEstimate(t testing.TB, totals map[string]float64, name string, want, maxError float64) {
	t.Helper()
	standardError := totals["standard_error"]
	if !(standardError > 0 && standardError <= maxError) {
		t.Fatalf("the standard error of %s is %v, want up to %v", name, standardError, maxError)
	}
	AssertNear(t, name, totals[name], want, 4*standardError)
}

func formatGaussian(mean, variance float64) string {
	return fmt.Sprintf(`{"kind": "gaussian", "mean": [%v], "variance": [%v]}`, mean, variance)
}

// formatBimodalGMM returns a GMM with the weight w at −a and 1 − w at a, with unit variances.
func formatBimodalGMM(w, a float64) string {
	return fmt.Sprintf(`{"kind": "gmm", "weights": [%v, %v], "means": [[%v], [%v]], "covariances": [[[1]], [[1]]]}`, w, 1-w, -a, a)
}

func newBimodalDensity(w, a float64) func(float64) float64 {
	return func(x float64) float64 {
		return (w*math.Exp(-(x+a)*(x+a)/2) + (1-w)*math.Exp(-(x-a)*(x-a)/2)) / math.Sqrt(2*math.Pi)
	}
}
