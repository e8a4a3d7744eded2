package monitor

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/memory"
	"latentd/internal/store"
	"latentd/internal/testbed"
)

func (f *fixture) waitUntilStale(index int) {
	f.t.Helper()
	testbed.WaitUntil(f.t.(*testing.T), "the entity is stale", func() bool { return f.listEntities()[index].Status == "stale" })
}

// sweepNow runs a sweep as if the server had been available since availableSince.
func (f *fixture) sweepNow(availableSince time.Time) {
	f.t.Helper()
	requireNoError(f.t, (&sweeper{Service: f.Service, availableSince: availableSince}).sweep(f.t.Context()))
}

func TestStaleEntityOpensIncidentAndExpires(t *testing.T) {
	f := newFixture(t)
	f.put(`{"stale_after": "10ms"}`)
	f.observe(formatLevel(0, 5, 0))
	f.waitUntilStale(0)
	f.sweepNow(time.Time{})
	f.assertNotifications("opened missing")

	f.put(`{"stale_after": "1h"}`)
	f.evictAll()
	if got := f.observe(formatLevel(5, 6, 0)).Incidents; len(got) != 1 || got[0].Status != store.IncidentResolved || f.listEntities()[0].Status != "warming_up" {
		t.Errorf("the next row gives %+v and %+v", got, f.listEntities())
	}
	f.put(`{"stale_after": "10ms"}`)
	f.waitUntilStale(0)
	f.put(`{"entity_ttl": "1s"}`)
	testbed.WaitUntil(t, "the entity expires", func() bool { return len(f.listEntities()) == 0 })
	f.assertNotifications("opened missing", "resolved missing", "opened missing", "resolved missing")
	f.put(`{}`)
	if got := f.observe(formatLevel(0, 5, 0)).Accepted; got != 5 {
		t.Errorf("the new entity accepted %d rows, want 5", got)
	}
}

func TestDefaultStalenessFollowsSamplingInterval(t *testing.T) {
	f := newFixture(t)
	m := f.put(`{}`)
	f.observe(formatLevel(-5000, -4999, 0)) // a gap
	f.observe(formatLevel(0, 30, 0))
	now := time.Now()
	for _, test := range []struct {
		name         string
		idle, uptime time.Duration
		want         int
	}{
		{"9 intervals", 9 * time.Minute, time.Hour, 0},
		{"11 intervals", 11 * time.Minute, time.Hour, 1},
		{"just after a restart", time.Hour, 9 * time.Minute, 0},
	} {
		query := store.IdleQuery{MonitorID: m.ID, Limit: 1, Now: now.Add(test.idle), StartTime: now.Add(test.idle - test.uptime), TTL: day}
		idle, err := f.Store.ListIdleEntities(t.Context(), query)
		if err != nil || len(idle) != test.want {
			t.Errorf("%s: %d entities are stale, want %d: %v", test.name, len(idle), test.want, err)
		}
	}
}

func TestSilenceMutesUntilItEnds(t *testing.T) {
	f := newFixture(t)
	f.put(`{"false_incident_interval": 1e6}`)
	requireNoError(t, f.AddSilence("m", Silence{Start: getRowTime(300), End: getRowTime(380), CreatedAt: time.Now()}))
	countFiring := func() int {
		firing, _, err := f.ListFiringIncidents(t.Context(), "", 10)
		requireNoError(t, err)
		return len(slices.DeleteFunc(firing, func(i Incident) bool { return i.IsMuted }))
	}
	f.observe(formatLevel(0, 300, 0))
	f.observe(formatLevel(300, 301, 50))
	f.observe(formatLevel(301, 375, 0))
	f.observe(formatLevel(375, 380, 50))
	f.assertNotifications()
	if got := f.listIncidents(); len(got) != 2 || !got[0].IsMuted || !got[1].IsMuted || countFiring() != 0 {
		t.Errorf("the incidents are %+v, want two that are muted", got)
	}

	f.observe(formatLevel(380, 385, 50))
	f.assertNotifications("opened deviation")
	if countFiring() != 1 {
		t.Error("the incident does not fire after the silence")
	}
	requireNoError(t, f.AddSilence("m", Silence{ID: "now", Start: time.Now(), End: time.Now().Add(time.Hour)}))
	if countFiring() != 0 {
		t.Error("the incident fires during a new silence")
	}
	f.put(`{"stale_after": "1ms"}`)
	time.Sleep(2 * time.Millisecond)
	f.sweepNow(time.Time{})
	f.assertNotifications("opened deviation")
	requireNoError(t, f.DeleteSilence("m", "now"))
	f.waitUntilStale(0)
	f.assertNotifications("opened deviation", "opened missing")
}

func TestDeleteResolvesIncidents(t *testing.T) {
	f := newFixture(t)
	m := f.put(`{"warmup": 100}`)
	f.observe(formatLevel(0, 100, 0))
	f.observe(formatLevel(100, 101, 50))
	f.evictAll()
	requireNoError(t, f.Delete(t.Context(), "m", store.Conditions{}))
	f.sweepNow(time.Time{})
	f.assertNotifications("opened deviation", "resolved deviation")
	monitors, err := f.Store.ListMonitors(t.Context())
	requireNoError(t, err)
	counts, err := f.Store.CountEntities(t.Context(), m.ID)
	if err != nil || len(monitors) > 0 || len(counts) > 0 || f.listIncidents()[0].Status != store.IncidentResolved {
		t.Errorf("the store still has %v, %v and %+v: %v", monitors, counts, f.listIncidents(), err)
	}

	notifications, err := f.ListNotifications(t.Context(), testDestination, 1)
	requireNoError(t, err)
	requireNoError(t, f.Acknowledge(t.Context(), testDestination, []int64{notifications[0].Sequence}))
	f.assertNotifications("resolved deviation")
}

func TestHistoryAndIncidentsExpire(t *testing.T) {
	const rowCount, historyRows = 1500, 300
	f := newFixture(t)
	f.put(`{"warmup": 100, "false_incident_interval": 1e9, "retrain": {"every": "300d", "history": "5h"}}`)
	for from := 0; from < rowCount; from += 50 {
		f.observe(formatSeason(from, from+50, 1000))
	}
	f.observe(formatLevel(rowCount, rowCount+1, 1000))
	f.inspectEntity(func(w *writer, _ *Monitor, e *entity) error {
		rows, err := w.readLog(e, store.LogRange{MinTime: math.MinInt64, MaxTime: math.MaxInt64})
		if len(rows) < historyRows || len(rows) > historyRows+snapshotInterval+50 {
			t.Errorf("the log has %d rows, want about %d", len(rows), historyRows)
		}
		return err
	})

	incidentCount := len(f.listIncidents())
	requireNoError(t, f.Store.ExpireIncidents(t.Context(), time.Now().Add(-time.Hour)))
	if got := len(f.listIncidents()); got != incidentCount || got < 2 {
		t.Errorf("%d of %d recent incidents remain", got, incidentCount)
	}
	requireNoError(t, f.Store.ExpireIncidents(t.Context(), time.Now().Add(time.Hour)))
	requireNoError(t, f.Store.ExpireNotifications(t.Context(), time.Now().Add(time.Hour)))
	f.assertNotifications()
	if got := f.listIncidents(); len(got) != 1 || got[0].Status != store.IncidentOpen {
		t.Errorf("the incidents are %+v, want only the open one", got)
	}
}

func TestSeriesBackfillIsNotNotified(t *testing.T) {
	const rowCount = 600
	f := newFixture(t)
	f.MaxEntities = 3
	m := f.put(`{"source": {"query": "load"}, "false_incident_interval": 1e6}`)
	getTime := func(row int) time.Time { return m.SourceStartTime.Add(time.Duration(row-rowCount) * time.Minute) }
	newSeries := func(host string, from, to, faultFrom, faultTo int) (series Series) {
		series.Labels = map[string]string{"__name__": "load", "host": host}
		for row := from; row < to; row++ {
			series.Times, series.Values = append(series.Times, getTime(row)), append(series.Values, getNoise(len(host), row))
			if row >= faultFrom && row < faultTo {
				series.Values[row-from] += 50
			}
		}
		return series
	}
	requireNoError(t, f.ObserveSeries(t.Context(), m, []Series{
		newSeries("recovered", 0, 590, 400, 405), newSeries("faulty", 0, 590, 580, 590), newSeries("ended", 0, 100, 0, 0),
		newSeries("excess", 0, 10, 0, 0), newSeries(strings.Repeat("a", MaxLabelBytes), 0, 10, 0, 0),
	}, getTime(589), ""))
	f.waitUntilStale(2)
	f.assertNotifications()
	described, err := f.Describe(t.Context(), "m")
	if err != nil || !strings.Contains(described.SourceError, "LATENTD_MAX_ENTITIES") || !strings.Contains(described.SourceError, "shorten") {
		t.Errorf("the monitor is %+v, want both limits in its error: %v", described, err)
	}

	requireNoError(t, f.ObserveSeries(t.Context(), m, []Series{newSeries("recovered", 590, 601, 0, 0), newSeries("faulty", 585, 613, 580, 613)}, getTime(612), ""))
	f.waitUntilStale(0)
	f.assertNotifications("opened deviation", "opened missing")
	if got := f.listIncidents()[1]; got.OpeningColumn != "load" || got.Entity["host"] != "faulty" {
		t.Errorf("the incident is %+v", got)
	}

	cursor, err := f.LoadSourceCursor(t.Context(), f.put(`{"source": {"query": "other"}}`))
	if err != nil || !cursor.IsZero() || f.ObserveSeries(t.Context(), m, nil, getTime(602), "") == nil {
		t.Errorf("the replaced source has the cursor %v, or still accepts samples: %v", cursor, err)
	}
}

func TestSweepSkipsEntityObservedInSameTransaction(t *testing.T) {
	f := newFixture(t)
	m := f.put(`{}`)
	f.observe(formatLevel(0, 5, 0))
	query := store.IdleQuery{MonitorID: m.ID, Limit: 1, Now: time.Now().Add(time.Hour), StartTime: time.Now(), StaleAfter: time.Minute, TTL: day}
	idle, err := f.Store.ListIdleEntities(t.Context(), query)
	requireNoError(t, err)
	data := &dataset.Data{Values: [][]float64{{0.5}}, Times: []int64{getRowTime(5).UnixNano()}}
	b, err := newBatch(memory.WithoutReservation(t.Context()), m, nil, data)
	requireNoError(t, err)
	requireNoError(t, f.runOnStored(t.Context(), idle, func(w *writer, e *entity, i int) error {
		return errors.Join(b.observeEntity(w, e, 0), w.sweepEntity(m, e, &idle[i].Head, &query))
	}))
	if got := f.listEntities()[0]; got.Status != "warming_up" || got.ObservationCount != 6 {
		t.Errorf("the entity is %+v, want the status warming_up and 6 observations", got)
	}
	f.assertNotifications()
}
