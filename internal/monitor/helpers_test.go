package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"latentd/internal/catalog"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/metrics"
	"latentd/internal/models"
	"latentd/internal/store"
	"latentd/internal/table"
	"latentd/internal/testbed"
)

const testDestination = "receiver"

// fixture is a Service with one monitor, called "m".
type fixture struct {
	*Service
	t testing.TB
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openFixture starts a service on the store at location.
func openFixture(t testing.TB, location string, memoryBytes int64) *fixture {
	t.Helper()
	open, log := store.OpenSQLite, slog.New(slog.NewTextHandler(t.Output(), nil))
	if testbed.IsPostgres(location) {
		open = store.OpenPostgres
	}
	database, err := open(t.Context(), location, 16<<20, log)
	requireNoError(t, err)
	budget := memory.NewBudget(memoryBytes)
	s := Start(Config{
		Store: database, Memory: budget, Metrics: metrics.New(database.CountJobs, budget).Monitors, Log: log,
		Destinations: []string{testDestination}, CheckSource: func(context.Context, Source) error { return nil },
	})
	t.Cleanup(func() {
		s.Close()
		requireNoError(t, database.Close())
	})
	return &fixture{s, t}
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return openFixture(t, testbed.NewStoreLocation(t), 1<<30)
}

func parseFields(t testing.TB, text string) *fields.Set {
	set, err := fields.Parse([]byte(text))
	requireNoError(t, err)
	return set
}

func (f *fixture) put(definition string) *Monitor {
	f.t.Helper()
	set := parseFields(f.t, definition)
	parsed := ReadDefinition(set)
	requireNoError(f.t, set.Done())
	_, _, err := f.Put(f.t.Context(), "m", parsed, store.Conditions{})
	requireNoError(f.t, err)
	return f.getMonitor()
}

func (f *fixture) getMonitor() *Monitor {
	f.t.Helper()
	m, err := f.Lookup(f.t.Context(), "m")
	requireNoError(f.t, err)
	return m
}

func readCSV(text string) (*table.Table, error) {
	return table.ReadBody(context.Background(), strings.NewReader(text), int64(len(text)), "text/csv", new(fields.Set))
}

// tryObserve is safe on any goroutine.
func (f *fixture) tryObserve(text string, options ObserveOptions) (*Observations, error) {
	ctx := f.Memory.NewContext(f.t.Context())
	defer ctx.Reservation.Release()
	m, err := f.Lookup(ctx, "m")
	if err != nil {
		return nil, err
	}
	content, err := readCSV(text)
	if err != nil {
		return nil, err
	}
	options.Selection = table.Selection{Reserver: ctx, NoLabels: true}
	return f.Observe(ctx, m, content, options)
}

func (f *fixture) observe(text string) *Observations {
	f.t.Helper()
	observations, err := f.tryObserve(text, ObserveOptions{})
	requireNoError(f.t, err)
	return observations
}

// evictAll makes the next use of each entity restore it from the store, as after a restart.
func (f *fixture) evictAll() { f.cache.evict(math.MaxInt32) }

// storeModel fits a model to CSV text, and makes it the current version of "model".
func (f *fixture) storeModel(kind, options, text string) *catalog.Document {
	f.t.Helper()
	fit, err := catalog.PrepareFit(kind, parseFields(f.t, options), nil)
	requireNoError(f.t, err)
	content, err := readCSV(text)
	requireNoError(f.t, err)
	data, err := content.Select(table.Selection{}, fit.Input())
	requireNoError(f.t, err)
	document, _, err := fit.Run(f.t.Context(), data, func(models.Progress) {})
	requireNoError(f.t, err)
	encoded, err := document.MarshalJSON()
	requireNoError(f.t, err)
	_, err = f.Store.PutModel(store.Destination{Name: "model", Promote: true, Force: true}, kind, encoded, store.Conditions{})
	requireNoError(f.t, err)
	return document
}

func (f *fixture) listIncidents() []Incident {
	f.t.Helper()
	incidents, _, err := f.ListIncidents(f.t.Context(), store.IncidentQuery{Limit: 1000})
	requireNoError(f.t, err)
	return incidents
}

func (f *fixture) listEntities() []Entity {
	f.t.Helper()
	entities, _, err := f.ListEntities(f.t.Context(), store.EntityQuery{MonitorID: f.getMonitor().ID, Limit: 1000})
	requireNoError(f.t, err)
	return entities
}

// assertNotifications compares the outbox with want, which has "TYPE CAUSE" for each notification.
func (f *fixture) assertNotifications(want ...string) {
	f.t.Helper()
	notifications, err := f.ListNotifications(f.t.Context(), testDestination, 1000)
	requireNoError(f.t, err)
	var got []string
	for _, n := range notifications {
		got = append(got, strings.TrimPrefix(n.Type, "incident.")+" "+string(n.Incident.Cause))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		f.t.Errorf("the notifications are %q, want %q", got, want)
	}
}

var testEpoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func getRowTime(row int) time.Time { return testEpoch.Add(time.Duration(row) * time.Minute) }

// getNoise returns a standard normal number that depends only on its arguments.
func getNoise(seed, row int) float64 {
	return rand.New(rand.NewPCG(uint64(seed)*0x9e3779b97f4a7c15, uint64(row)*0xbf58476d1ce4e5b9)).NormFloat64()
}

// formatRows returns the rows [from, to) as CSV, a minute apart, with the cells that formatCells gives for header.
func formatRows(header string, from, to int, formatCells func(row int) string) string {
	var text strings.Builder
	text.WriteString("time," + header + "\n")
	for row := from; row < to; row++ {
		text.WriteString(getRowTime(row).Format(time.RFC3339) + "," + formatCells(row) + "\n")
	}
	return text.String()
}

// formatLevel returns rows of one column: noise around level.
func formatLevel(from, to int, level float64) string {
	return formatRows("value", from, to, func(row int) string { return fmt.Sprint(level + getNoise(1, row)) })
}
