// Package handlers is the HTTP layer: it decodes a request, calls the catalog, the pool or the store, and encodes the
// result. Each endpoint returns a response or an error, which one function writes. The package has no code that is
// specific to a model kind or an operation.
package handlers

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/time/rate"

	"latentd/api"
	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/jobs"
	"latentd/internal/memory"
	"latentd/internal/metrics"
	"latentd/internal/monitor"
	"latentd/internal/parallel"
	"latentd/internal/store"
)

// Config holds the dependencies and limits of the endpoints.
type Config struct {
	Store    *store.Store
	Jobs     *jobs.Pool
	Monitors *monitor.Service
	Memory   *memory.Budget
	Metrics  *metrics.Metrics
	Log      *slog.Logger

	// MaxBodyBytes bounds a request's body, before and after decompression.
	MaxBodyBytes int64
	// WriteTimeout is how long a client has to read a response, or one batch of events, once it is ready.
	WriteTimeout time.Duration
	// CallTimeout bounds the computation of a stateless call, a plot or a console page, including its wait for a CPU slot.
	CallTimeout time.Duration
	// APIKeys may call every route, IngestKeys may send observations and stateless calls, and ReadKeys may send GET and
	// HEAD requests. If there is any key, every route except /healthz and /readyz requires one.
	APIKeys, IngestKeys, ReadKeys []string
	// AllowedHosts lists the accepted DNS names besides localhost. If it is empty and there are keys, any name is accepted.
	AllowedHosts []string
	// NoAuth is set if the operator has chosen to serve remote clients without API keys.
	NoAuth bool
}

type server struct {
	Config
	router      *chi.Mux
	lookup      catalog.Lookup
	limiter     *parallel.Limiter
	crossOrigin http.CrossOriginProtection
	keys        []apiKey
	// outageLog rate-limits the warning about an unavailable store.
	outageLog rate.Sometimes
}

type endpoint func(*http.Request) (response, error)

// unmatchedRoute is the route label in the metrics of a request that matches no route.
const unmatchedRoute = "unmatched"

// New returns the handler of every route.
func New(config Config) chi.Router {
	s := &server{Config: config, router: chi.NewRouter(), lookup: config.Store.Lookup, outageLog: rate.Sometimes{Interval: 10 * time.Second}}
	s.limiter = parallel.NewLimiter(parallel.ThreadCount(), callQueueSize, config.CallTimeout)
	s.keys = hashKeys(config)

	s.addRoute("POST /v1/fit/{kind}", s.submitFit)
	s.addRoute("GET /v1/jobs", s.listJobs)
	s.addRoute("GET /v1/jobs/{id}", s.getJob)
	s.addRoute("GET /v1/jobs/{id}/events", s.streamEvents)
	s.addRoute("POST /v1/jobs/{id}/cancel", s.cancelJob)

	s.addRoute("GET /v1/models", s.listModels)
	s.addRoute("GET /v1/models/{name}", s.getModel)
	s.addRoute("PUT /v1/models/{name}", s.putModel)
	s.addRoute("DELETE /v1/models/{name}", s.deleteModel)
	s.addRoute("GET /v1/models/{name}/versions", s.listVersions)
	s.addRoute("PUT /v1/models/{name}/current", s.promoteVersion)

	s.addRoute("GET /v1/datasets", s.listDatasets)
	s.addRoute("GET /v1/datasets/{name}", s.getDataset)
	s.addRoute("PUT /v1/datasets/{name}", s.putDataset)
	s.addRoute("DELETE /v1/datasets/{name}", s.deleteDataset)

	for _, operation := range catalog.Operations {
		s.addRoute("POST /v1/"+operation.Name, func(r *http.Request) (response, error) { return s.runOperation(r, operation) })
	}

	s.addMonitorRoutes()
	s.addPlotRoutes()
	s.addConsoleRoutes()
	s.addRoute("GET /openapi.yaml", newStaticEndpoint(newBytesResponse(http.StatusOK, "application/yaml", api.Spec)))
	s.addRoute("GET /metrics", newStaticEndpoint(response{status: http.StatusOK, delegate: s.Metrics.Handler(s.Log)}))
	s.addRoute("GET /healthz", newStaticEndpoint(healthyResponse))
	s.addRoute("GET /readyz", s.checkReadiness)

	s.router.NotFound(s.newHandler(unmatchedRoute, s.handleUnmatched))
	s.router.MethodNotAllowed(s.newHandler(unmatchedRoute, s.handleUnmatched))
	return s.router
}

func (s *server) addRoute(methodAndPattern string, handle endpoint) {
	method, pattern, _ := strings.Cut(methodAndPattern, " ")
	handler := s.newHandler(pattern, handle)
	s.router.Method(method, pattern, handler)
	if method == http.MethodGet {
		s.router.Head(pattern, handler)
	}
}

// newHandler adapts handle to net/http, adding the memory reservation, error responses, metrics and logging.
func (s *server) newHandler(route string, handle endpoint) http.HandlerFunc {
	observe := s.Metrics.NewRequestObserver(route)
	return func(w http.ResponseWriter, r *http.Request) {
		startTime := time.Now()
		reservation := s.attachReservation(r)
		defer reservation.Release()
		resp, err := s.callEndpoint(r, route, handle)
		if err != nil {
			resp = s.toProblem(r, err).toResponse()
			reservation.Release()
			drainBody(w, r)
		}
		err = s.writeResponse(w, r, resp)

		elapsed := time.Since(startTime)
		observe(r.Method, resp.status, elapsed)
		if s.Log.Enabled(r.Context(), slog.LevelDebug) {
			s.Log.Debug("request", "method", r.Method, "path", r.URL.Path, "status", resp.status, "elapsed", elapsed, "error", err)
		}
		if err != nil {
			panic(http.ErrAbortHandler) // aborts the connection, so that the client detects the truncated response
		}
	}
}

// callEndpoint authorizes r and calls handle. It converts a panic to an error.
func (s *server) callEndpoint(r *http.Request, route string, handle endpoint) (resp response, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if err := s.authorize(r, route); err != nil {
		return resp, err
	}
	return handle(r)
}

func (s *server) handleUnmatched(r *http.Request) (response, error) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if s.router.Match(chi.NewRouteContext(), method, r.URL.EscapedPath()) {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		return response{}, apierror.Errorf(apierror.NotFound, "no route matches %.200q: /openapi.yaml lists the routes", r.URL.Path)
	}
	methods := strings.Join(allowed, ", ")
	resp := s.toProblem(r, apierror.Errorf(codeMethodNotAllowed, "%.200q takes %s, not %.20s", r.URL.Path, methods, r.Method)).toResponse()
	return resp.withHeader("Allow", methods), nil
}

func newStaticEndpoint(resp response) endpoint {
	return func(*http.Request) (response, error) { return resp, nil }
}

var healthyResponse = newBytesResponse(http.StatusOK, jsonType, []byte(`{"status":"ok"}`+"\n"))

func (s *server) checkReadiness(r *http.Request) (response, error) {
	if s.Jobs.IsStopping() {
		return response{}, apierror.Errorf(apierror.Unavailable, "the server is shutting down: retry shortly")
	}
	if err := s.Store.Ping(r.Context()); err != nil {
		return response{}, errors.Join(apierror.Errorf(apierror.Unavailable, "the store is unreachable: see the server log for the cause"), err)
	}
	return healthyResponse, nil
}
