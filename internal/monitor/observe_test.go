package monitor

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/detector"
	"latentd/internal/store"
	"latentd/internal/table"
	"latentd/internal/testbed"
)

func TestOnPostgres(t *testing.T) {
	t.Parallel()
	testbed.RunOnPostgres(t, TestObserveCountsDuplicateAndLateRows, TestConcurrentRequestsCountEachRowOnce, TestOwnModelsDoNotDependOnBatches,
		TestStaleEntityOpensIncidentAndExpires, TestDeleteResolvesIncidents, TestHistoryAndIncidentsExpire, TestSeriesBackfillIsNotNotified)
}

func TestObserveAgreesWithScore(t *testing.T) {
	const trainingRows, rowCount = 400, 800
	getValue := func(seed, row int) float64 {
		if row >= 600 && row < 630 {
			return 30
		}
		return getNoise(seed, row) + getNoise(seed, row-1)
	}
	formatNumbers := func(row int) string { return fmt.Sprintf("%v,%v", getValue(1, row), getNoise(2, row)) }
	getSymbol := func(row int) string { return fmt.Sprint("event", int(math.Abs(getValue(3, row)))) }
	for _, test := range []struct {
		kind, options, header string
		formatCells           func(row int) string
	}{
		{"auto", `{}`, "a,b", formatNumbers},
		{"gaussian", `{"lags": 2, "window": 3, "calibration": "stationary"}`, "a,b", formatNumbers},
		{"hmm", `{"states": 2, "calibration": "stationary"}`, "a,b", formatNumbers},
		{"mixed", `{"calibration": "stationary"}`, "a,b", func(row int) string { return fmt.Sprintf("%v,%s", getValue(1, row), getSymbol(row)) }},
		{"categorical", `{"calibration": "stationary"}`, "event", func(row int) string { return fmt.Sprint("event", row%2+int(getValue(3, row)/10)) }},
	} {
		t.Run(test.kind, func(t *testing.T) {
			f := newFixture(t)
			document := f.storeModel(test.kind, test.options, formatRows(test.header, 0, trainingRows, test.formatCells))
			f.put(`{"model": "model", "false_incident_interval": 100}`)
			content, err := readCSV(formatRows(test.header, trainingRows, rowCount, test.formatCells))
			requireNoError(t, err)
			data, err := content.Select(table.Selection{}, document.Input())
			requireNoError(t, err)
			options := detector.ScoreOptions{FalseAlarmRate: 0.01, Incidents: true}
			options.FalseIncidentInterval.Rows = 100
			want, err := document.Score(t.Context(), data, "", options)
			requireNoError(t, err)

			var pValues []float64
			for from, size := trainingRows, 1; from < rowCount; from, size = from+size, size%23+1 {
				pValues = append(pValues, f.observe(formatRows(test.header, from, min(from+size, rowCount), test.formatCells)).PValues...)
				if size%2 == 0 {
					f.evictAll()
				}
			}
			isClose := func(a, b float64) bool { return math.Abs(a-b) < 1e-9 || (math.IsNaN(a) && math.IsNaN(b)) }
			if !floats.EqualFunc(pValues, want.Rows.PValues, isClose) {
				t.Errorf("the p-values are %.4v, want %.4v", pValues, want.Rows.PValues)
			}
			got := f.listIncidents()
			slices.Reverse(got)
			if len(got) != len(want.Incidents) || len(got) == 0 {
				t.Fatalf("there are %d incidents, want %d and at least 1", len(got), len(want.Incidents))
			}
			for i, found := range want.Incidents {
				if got[i].StartRow != int64(found.Start.Row) || got[i].EndTime != toTime(found.End.Time) || got[i].Cause != found.Cause {
					t.Errorf("incident %d is %+v, want %+v", i, got[i], found)
				}
			}
		})
	}
}

func TestObserveCountsDuplicateAndLateRows(t *testing.T) {
	f := newFixture(t)
	f.put(`{}`)
	formatTimes := func(minutes ...float64) string {
		text := "time,value\n"
		for _, minute := range minutes {
			text += testEpoch.Add(time.Duration(minute*float64(time.Minute))).Format(time.RFC3339) + ",1\n"
		}
		return text
	}
	for from := 0; from < 100; from += 20 {
		f.observe(formatLevel(from, from+20, 0))
	}
	for _, test := range []struct {
		name, text string
		want       Counts
	}{
		{"retried batch", formatLevel(10, 100, 5), Counts{0, 90, 0}},
		{"between and before stored rows", formatTimes(30.5, 30, -1, 98.5), Counts{0, 1, 3}},
		{"unsorted and repeated", formatTimes(102, 101, 102, 99), Counts{2, 2, 0}},
		{"skipped row", formatTimes(100, 101), Counts{0, 1, 1}},
		{"no times", "value\n1\n1\n1\n", Counts{3, 0, 0}},
		{"before the server's time", formatTimes(103), Counts{0, 0, 1}},
	} {
		if got := f.observe(test.text).Counts; got != test.want {
			t.Errorf("%s: the counts are %+v, want %+v", test.name, got, test.want)
		}
	}
	if got := f.listEntities()[0]; got.ObservationCount != 105 || time.Since(*got.LastTimestamp).Abs() > time.Hour {
		t.Errorf("the entity is %+v, want 105 observations and the server's time", got)
	}
}

func TestIdempotencyKeyMakesUntimedRowsDuplicates(t *testing.T) {
	f := newFixture(t)
	f.put(`{}`)
	for i, key := range []string{"a", "a", "b", "", "a"} {
		got, err := f.tryObserve("value\n1\n2\n", ObserveOptions{Idempotency: store.Idempotency{Key: key}})
		requireNoError(t, err)
		if want := []Counts{{2, 0, 0}, {0, 2, 0}, {2, 0, 0}, {2, 0, 0}, {0, 2, 0}}[i]; got.Counts != want {
			t.Errorf("request %d has the counts %+v, want %+v", i, got.Counts, want)
		}
		f.evictAll()
	}
}

// formatFleet returns one row for each of entityCount entities at each of the steps [from, to).
func formatFleet(entityCount, from, to int) string {
	var text strings.Builder
	text.WriteString("time,site,host,value\n")
	for row := from; row < to; row++ {
		for i := range entityCount {
			fmt.Fprintf(&text, "%d,s%d,%d,%v\n", getRowTime(row).Unix(), i%3, i/3, float64(i)+getNoise(i, row))
		}
	}
	return text.String()
}

func TestConcurrentRequestsCountEachRowOnce(t *testing.T) {
	const clientCount, entityCount, rowCount = 6, 9, 30
	f := newFixture(t)
	f.put(`{"entity_columns": ["site", "host"], "warmup": 20}`)
	var group sync.WaitGroup
	acceptedCounts := make([]float64, clientCount)
	for client := range clientCount {
		group.Go(func() {
			for row := range rowCount {
				got, err := f.tryObserve(formatFleet(entityCount, row, row+1), ObserveOptions{})
				if err != nil || got.Late > 0 {
					t.Errorf("row %d returned %+v, %v", row, got, err)
					return
				}
				acceptedCounts[client] += float64(got.Accepted)
			}
		})
	}
	group.Wait()
	if got := floats.Sum(acceptedCounts); got != entityCount*rowCount || len(f.listEntities()) != entityCount {
		t.Errorf("%v rows of %d entities were accepted, want %d of %d", got, len(f.listEntities()), entityCount*rowCount, entityCount)
	}
}

func TestFailedTaskDoesNotFailItsGroup(t *testing.T) {
	f := newFixture(t)
	m := f.put(`{"entity_columns": ["site", "host"]}`)
	f.observe(formatFleet(1, 0, 1))
	entities := make([]*entity, 1)
	requireNoError(t, f.pinEntities(t.Context(), entities, m, []string{`{"host":"0","site":"s0"}`}, createNone))
	newTask := func(err error) *task {
		return &task{entities: entities, isAbsent: make([]bool, 1), done: make(chan error, 1), apply: func(_ *writer, e *entity, _ int) error {
			e.pending.monitor = m
			e.rowCount += 10
			return err
		}}
	}
	tasks := []*task{newTask(nil), newTask(errCorruptLog), newTask(nil)}
	(&writer{Service: f.Service}).runGroup(slices.Clone(tasks))
	if <-tasks[0].done != nil || <-tasks[1].done == nil || <-tasks[2].done != nil {
		t.Error("want an error for only the second task")
	}
	if got := f.listEntities()[0].ObservationCount; got != 21 {
		t.Errorf("the row count is %d, want 21, from two tasks applied once each", got)
	}
}

func TestEntitiesAreEvictedWithinMemoryBudget(t *testing.T) {
	const entityCount, smallMemoryBytes = 300, 67 << 20 // a capacity of 2 MiB
	t.Parallel()
	small, large := openFixture(t, t.TempDir(), smallMemoryBytes), openFixture(t, t.TempDir(), 1<<30)
	var pValues [2][]float64
	for i, f := range []*fixture{small, large} {
		f.storeModel("auto", `{}`, formatLevel(-300, 0, 0))
		f.put(`{"model": "model", "entity_columns": ["site", "host"]}`)
		for row := range 3 {
			pValues[i] = append(pValues[i], f.observe(formatFleet(entityCount, row, row+1)).PValues...)
		}
	}
	if !slices.Equal(pValues[0], pValues[1]) {
		t.Error("eviction changed the p-values")
	}
	capacity, reservedBytes := small.Memory.Capacity(), small.Memory.Reserved()
	if reservedBytes == 0 || reservedBytes > capacity || large.Memory.Reserved() <= capacity {
		t.Errorf("%d of %d bytes are reserved, and %d without a limit", reservedBytes, capacity, large.Memory.Reserved())
	}
	release, err := small.Memory.AcquireFit(t.Context(), small.Memory.FitCapacity(), false, func() { t.Error("a fit waits for cached entities") })
	requireNoError(t, err)
	release()
	reservation := small.Memory.NewReservation()
	requireNoError(t, reservation.Grow(capacity))
}

func TestPromotionKeepsOpenIncident(t *testing.T) {
	for _, deletesVersion := range []bool{false, true} {
		t.Run(fmt.Sprint("deletes the old version: ", deletesVersion), func(t *testing.T) {
			f := newFixture(t)
			const options = `{"lags": 2, "calibration": "stationary"}`
			f.storeModel("gaussian", options, formatLevel(-500, 0, 0))
			f.put(`{"model": "model"}`)
			f.observe(formatLevel(0, 20, 0))
			id := f.observe(formatLevel(20, 25, 50)).Incidents[0].ID
			f.observe(formatLevel(25, 28, 50))
			if deletesVersion {
				_, err := f.Store.DeleteModel("model", store.Conditions{})
				requireNoError(t, err)
			}
			f.storeModel("gaussian", options, formatLevel(-900, 0, 0))
			f.evictAll()

			got := f.observe(formatLevel(28, 29, 50))
			if got.ModelVersion != "model@2" || got.Flags[0] != 1 || len(got.Incidents) != 1 || got.Incidents[0].ID != id || got.Incidents[0].EndRow != 28 {
				t.Errorf("%s gives the flags %v and %+v, want model@2 to extend the incident %s", got.ModelVersion, got.Flags, got.Incidents, id)
			}
			f.assertNotifications("opened deviation")
		})
	}
}

func TestPromotionWithOtherColumnsStartsNewStream(t *testing.T) {
	f := newFixture(t)
	formatCells := func(row int) string { return fmt.Sprintf("%v,%v", getNoise(1, row), getNoise(2, row)) }
	f.storeModel("auto", `{}`, formatLevel(-500, 0, 0))
	f.put(`{"model": "model"}`)
	f.observe(formatLevel(0, 5, 50))
	f.observe(formatLevel(5, 6, 50))
	f.storeModel("auto", `{}`, formatRows("value,other", -500, 0, formatCells))
	for row := 6; row < 9; row++ {
		f.evictAll()
		f.observe(formatRows("value,other", row, row+1, formatCells))
	}
	f.assertNotifications("opened deviation", "resolved deviation")
}

func TestPostgresWritersOfDifferentEntitiesShareNoLock(t *testing.T) {
	t.Parallel()
	database := testbed.StartPostgres(t).NewDatabase(t)
	first, second := openFixture(t, database, 1<<30), openFixture(t, database, 1<<30)
	m := first.put(`{"entity_columns": ["site", "host"]}`)
	first.observe(formatFleet(2, 0, 1))
	// The first replica holds its lock on the second entity until the other has written the first entity.
	_, err := first.runByLabels(t.Context(), m, []string{`{"host":"0","site":"s1"}`}, createNone, getUnitWeight, func(*writer, *entity, int) error {
		_, err := second.tryObserve(formatFleet(1, 1, 2), ObserveOptions{})
		return err
	})
	requireNoError(t, err)
	if got := first.observe(formatFleet(2, 1, 2)).Counts; got != (Counts{1, 1, 0}) {
		t.Errorf("the counts are %+v, want the other replica's row as a duplicate", got)
	}
}

func TestBlockedWriterDoesNotBlockOtherEntities(t *testing.T) {
	f := newFixture(t)
	m := f.put(`{"entity_columns": ["site", "host"]}`)
	f.observe(formatFleet(2, 0, 1))
	_, err := f.runByLabels(t.Context(), m, []string{`{"host":"0","site":"s1"}`}, createNone, getUnitWeight, func(*writer, *entity, int) error {
		_, err := f.tryObserve(formatFleet(1, 1, 2), ObserveOptions{})
		return err
	})
	requireNoError(t, err)
	if got := f.listEntities()[0].ObservationCount; got != 2 {
		t.Errorf("the other entity has %d observations, want 2", got)
	}
}
