package hmm_test

import (
	"slices"
	"testing"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/hmm"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func TestFitRecoversStudentTAndMixedEmissions(t *testing.T) {
	for emission, documents := range map[string]string{
		"student-t": `{"kind": "student-t", "mean": [0, 0], "scale": [1, 2], "degrees_of_freedom": 2},
			{"kind": "student-t", "mean": [3, 1], "scale": [1, 1], "degrees_of_freedom": 6}`,
		// The states differ mostly in the category column.
		"mixed": `{"kind": "mixed", "mean": [0], "variance": [1], "categories": [{"column": 1, "symbols": ["a", "b", "c"], "probabilities": [0.8, 0.1, 0.1]}]},
			{"kind": "mixed", "mean": [0.5], "variance": [1], "categories": [{"column": 1, "symbols": ["a", "b", "c"], "probabilities": [0.1, 0.4, 0.5]}]}`,
	} {
		t.Run(emission, func(t *testing.T) {
			truth := catalogtest.MustDecode(`{"kind": "hmm", "initial": [0.5, 0.5], "transition": [[0.95, 0.05], [0.1, 0.9]], "emissions": [` + documents + `]}`).Model.(*hmm.Model)
			samples := Must(truth.Sample(t.Context(), models.InferenceOptions{Count: 8000, Seed: 1}))
			data := catalogtest.WithMissingValues(&dataset.Data{Values: samples.Values}, 0.1, numeric.NewRandom(1, 0))
			data.Categories = samples.Categories
			document, report := catalogtest.Fit(t, "hmm", `"emission": "`+emission+`"`, data)

			AssertAllNear(t, "the transitions", slices.Concat(document.Model.(*hmm.Model).Transition...), slices.Concat(truth.Transition...), 0.02)
			if want := Must(truth.Score(t.Context(), data, models.InferenceOptions{})).LogLikelihood(); *report.LogLikelihood < want {
				t.Errorf("the log-likelihood is %v, below the %v of the generating parameters", *report.LogLikelihood, want)
			}
		})
	}
}
