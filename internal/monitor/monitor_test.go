package monitor

import (
	"cmp"
	"strings"
	"testing"

	"latentd/internal/apierror"
	"latentd/internal/store"
)

func TestPutRejectsUnusableDefinition(t *testing.T) {
	f := newFixture(t)
	f.storeModel("gaussian", `{}`, formatLevel(0, 300, 0))
	for _, test := range []struct{ name, definition, want string }{
		{"empty model", `{"model": ""}`, `"model" is empty`},
		{"entity column of the model", `{"model": "model", "entity_columns": ["value"]}`, `"value" cannot both`},
		{"entity column in columns", `{"columns": ["host", "value"], "entity_columns": ["host"]}`, `"host" cannot both`},
	} {
		t.Run(test.name, func(t *testing.T) {
			set := parseFields(t, test.definition)
			_, _, err := f.Put(t.Context(), "m", ReadDefinition(set), store.Conditions{})
			if err = cmp.Or(set.Done(), err); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got the error %v, want one with %q", err, test.want)
			}
		})
	}
}

func TestObserveReportsDeletedModel(t *testing.T) {
	f := newFixture(t)
	f.storeModel("gaussian", `{}`, formatLevel(0, 300, 0))
	f.put(`{"model": "model"}`)
	_, err := f.Store.DeleteModel("model", store.Conditions{})
	requireNoError(t, err)
	_, err = f.tryObserve(formatLevel(300, 301, 0), ObserveOptions{})
	if !isClientError(err, apierror.Conflict) || !strings.Contains(err.Error(), `the monitor "m"`) {
		t.Errorf("got the error %v, want a conflict that names the monitor", err)
	}
}
