package fields_test

import (
	"reflect"
	"testing"
	"time"

	"latentd/internal/models"
	. "latentd/internal/models/modeltest"
)

type nestedOptions struct {
	Rate float64 `option:"rate" above:"0" max:"1"`
}

type testOptions struct {
	models.FitOptions
	Count  int             `option:"count" keyword:"grow" min:"1" max:"9"`
	Sizes  []int           `option:"sizes" keyword:"auto" min:"1" max:"9"`
	Method string          `option:"method" choices:"a b"`
	Fixed  map[string]bool `option:"fixed" choices:"a b"`
	Nested *nestedOptions  `option:"nested"`
}

func TestDecodeOverridesDefaults(t *testing.T) {
	got := DecodeOptions(t, testOptions{Count: 3, Method: "a"},
		`{"time_limit": 1e300, "count": "grow", "sizes": 2, "fixed": "b", "nested": {"rate": 0.5}}`)
	want := testOptions{
		TimeLimit: models.MaxSeconds * time.Second, Explicit: []string{"time_limit", "count", "sizes", "fixed", "nested"},
		Sizes: []int{2}, Method: "a", Fixed: map[string]bool{"b": true}, Nested: &nestedOptions{0.5},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestDecodeErrorPointers(t *testing.T) {
	for option, pointer := range map[string]string{
		`"count": 0`: "/count", `"count": "auto"`: "/count", `"sizes": []`: "/sizes", `"sizes": [1, 10]`: "/sizes/1",
		`"method": ""`: "/method", `"fixed": ["c"]`: "/fixed", `"time_limit": 0`: "/time_limit", `"seed": -1`: "/seed",
		`"nested": {"rate": 0}`: "/nested/rate", `"nested": {"rate": 2}`: "/nested/rate", `"nested": {"x": 1}`: "/nested/x",
	} {
		t.Run(option, func(t *testing.T) {
			set := Fields(t, "{%s}", option)
			set.Decode(new(testOptions))
			AssertErrorAt(t, set.Done(), pointer)
		})
	}
}
