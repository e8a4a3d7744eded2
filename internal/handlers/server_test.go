package handlers

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"

	"latentd/api"
	"latentd/internal/catalog"
	"latentd/internal/memory"
	"latentd/internal/metrics"
)

// newRouterWithoutStore returns a router with every route, but with a nil store and job pool.
func newRouterWithoutStore() chi.Router {
	noJobs := func(context.Context) (map[string]int, error) { return nil, nil }
	budget := memory.NewBudget(memory.MinLimit)
	return New(Config{
		Metrics: metrics.New(noJobs, budget), Memory: budget, Log: slog.New(slog.DiscardHandler),
		MaxBodyBytes: 1 << 20, CallTimeout: time.Minute,
	})
}

func TestRoutesMatchOpenAPISpec(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromData(api.Spec)
	if err != nil {
		t.Fatal(err)
	}
	described := map[string]bool{}
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			described[method+" "+path] = true
		}
	}
	served := map[string]bool{}
	err = chi.Walk(newRouterWithoutStore(), func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		for _, kind := range catalog.FitKinds() {
			served[strings.Replace(method, http.MethodHead, http.MethodGet, 1)+" "+strings.Replace(pattern, "{kind}", kind, 1)] = true
		}
		return nil
	})
	if err != nil || !maps.Equal(served, described) {
		t.Errorf("served    %q\ndescribed %q\n%v", slices.Sorted(maps.Keys(served)), slices.Sorted(maps.Keys(described)), err)
	}
	for _, kind := range catalog.FitKinds() {
		if err := spec.Components.Schemas["Kind"].Value.VisitJSON(kind); err != nil {
			t.Errorf("the schema Kind lacks %q", kind)
		}
	}
}

func TestPanicReturnsInternalErrorWithoutStack(t *testing.T) {
	recorder := httptest.NewRecorder()
	newRouterWithoutStore().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "http://localhost/v1/models", nil))
	if body := recorder.Body.String(); recorder.Code != 500 || !strings.Contains(body, `"code":"internal"`) || strings.Contains(body, "goroutine") {
		t.Errorf("got %d %s", recorder.Code, body)
	}
}
