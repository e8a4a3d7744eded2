package catalog

import (
	"strings"
	"testing"

	"latentd/internal/detector"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/models/lagged"
	"latentd/internal/models/modeltest"
)

// A struct tag cannot refer to a constant, so this test keeps the bounds of options equal to those of documents.
func TestOptionBoundsMatchDocumentLimits(t *testing.T) {
	limits := map[string]float64{
		"components": models.MaxComponents, "states": models.MaxComponents, "lags": lagged.MaxLags, "window": detector.MaxWindow,
	}
	options := fields.ListOptions(new(historyOptions))
	for _, kind := range kinds {
		options = append(options, kind.Options...)
	}
	for _, option := range options {
		if want, ok := limits[option.Name]; ok && option.Max != want {
			t.Errorf("%q has maximum %v, want %v", option.Name, option.Max, want)
		}
	}
}

func TestPrepareFitSavesOnlyFitOptions(t *testing.T) {
	set := modeltest.Fields(t, `{"components": 2, "lags": 1, "row_weights": [1, 2], "name": "a"}`)
	set.Int("components", 0, 0, 9) // an option is saved even if it was already read
	var names []string
	for name := range modeltest.Must(fields.Restore(modeltest.Must(PrepareFit("gmm", set, nil)).Options)).Texts {
		names = append(names, name)
	}
	if got, want := strings.Join(names, " "), "components lags"; got != want {
		t.Errorf("saved %q, want %q", got, want)
	}
}
