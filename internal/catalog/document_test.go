package catalog_test

import (
	"regexp"
	"testing"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/models/modeltest"
)

func TestMarshalJSONFieldOrder(t *testing.T) {
	model, _ := catalogtest.Fit(t, "poisson", "", catalogtest.NewData([]float64{1}, []float64{3}))
	text := modeltest.Must(model.MarshalJSON())
	if !regexp.MustCompile(`^\{"kind":"poisson","rates":\[2\],"format":1,.*,"calibration":\{.*\}\}$`).Match(text) {
		t.Errorf("got %s, want the kind first and the calibration last", text)
	}
}
