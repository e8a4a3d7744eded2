package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"latentd/internal/testbed"
)

const observePumps = "POST /v1/monitors/pumps/observations"

// generateMachineRows returns the rows [from, to) of each machine as CSV, a minute apart. A row's values depend only on
// its machine and index, and getOffset is added to its pressure.
func generateMachineRows(machines []string, from, to int, getOffset func(machine string, row int) float64) string {
	var text strings.Builder
	text.WriteString("time,machine,pressure,temperature\n")
	for row := from; row < to; row++ {
		for _, machine := range machines {
			var seed [32]byte
			copy(seed[:], fmt.Sprint(machine, row))
			random := rand.New(rand.NewChaCha8(seed))
			pressure := 3 + random.NormFloat64()/10
			if getOffset != nil {
				pressure += getOffset(machine, row)
			}
			fmt.Fprintf(&text, "%s,%s,%.4f,%.3f\n", formatRowTime(row), machine, pressure, 80+random.NormFloat64())
		}
	}
	return text.String()
}

func formatRowTime(row int) string {
	return time.Date(2026, 3, 1, 0, row, 0, 0, time.UTC).Format(time.RFC3339)
}

func TestMonitorsOnPostgres(t *testing.T) {
	t.Parallel()
	testbed.RunOnPostgres(t, TestMonitorLifecycle, TestMonitorLosesNothingWhenKilled)
}

func TestMonitorLifecycle(t *testing.T) {
	s := startParallelServer(t)
	const definition = `{"entity_columns": ["machine"], "labels": {"team": "plant"}, "false_incident_interval": 1e7, "direction": {"pressure": "up"}}`
	created := s.mustCall(201, "PUT /v1/monitors/pumps", definition).assertValue("/warmup", "300").assertValue("/retrain/every", "7d")
	created.assertHeader("Location", "/v1/monitors/pumps")
	s.mustCall(412, "PUT /v1/monitors/pumps", definition, "If-None-Match: *")
	s.mustCall(200, "PUT /v1/monitors/pumps", definition, "If-Match: "+created.header.Get("ETag"))
	machines, getOffset := []string{"north", "south"}, func(machine string, row int) float64 {
		if machine == "south" && row >= 340 && row < 350 {
			return 5
		}
		return 0
	}

	s.mustCall(200, observePumps, generateMachineRows(machines, 0, 299, nil), csvType).assertValue("/accepted", "598").assertValue("/p_value/597", "<nil>")
	s.mustCall(200, "GET /v1/monitors/pumps", "").assertValue("/status_counts/warming_up", "2").assertValue("/modelled_columns", "[pressure temperature]")
	scored := s.mustCall(200, observePumps, generateMachineRows(machines, 298, 345, getOffset), csvType)
	scored.assertValue("/accepted", "92").assertValue("/duplicates", "2").assertValue("/p_value/3", "<nil>").assertValue("/anomaly/85", "true")
	scored.assertValue("/incidents/0/entity/machine", "south").assertValue("/incidents/0/start_time", formatRowTime(340)).assertValue("/incidents/1", "<nil>")
	incidentPath := "/v1/incidents/" + scored.getValue("/incidents/0/id")
	s.mustCall(200, "GET "+incidentPath, "").assertValue("/status", "open").assertValue("/columns/0/column", "pressure").assertValue("/labels/team", "plant")
	s.mustCall(200, "GET /v1/incidents?status=open&monitor=pumps", "").assertValue("/incidents/0/end_row", "344")
	s.mustCall(200, "GET /v1/monitors/pumps/entities?status=incident", "").assertValue("/entities/0/entity/machine", "south").assertValue("/entities/1", "<nil>")
	firstPage := s.mustCall(200, "GET /v1/monitors/pumps/entities?limit=1", "").assertValue("/entities/0/observation_count", "345")
	s.mustCall(200, "GET /v1/monitors/pumps/entities?limit=1&cursor="+firstPage.getValue("/next_cursor"), "").
		assertValue("/entities/0/last_timestamp", formatRowTime(344)).assertValue("/next_cursor", "<nil>")

	const lateRow = `{"data": {"time": "2026-03-01T00:10:30Z", "machine": "north", "pressure": 3, "temperature": 80}}`
	s.mustCall(200, observePumps, lateRow).assertValue("/late", "1").assertValue("/accepted", "0")
	s.mustCall(200, observePumps, generateMachineRows(machines, 0, 400, getOffset), csvType).assertValue("/duplicates", "690").assertValue("/incidents/0/status", "resolved")
	s.mustCall(200, observePumps, generateMachineRows(machines, 400, 401, nil), csvType, "Accept: text/csv").assertHeader("Latentd-Accepted", "2")
	s.mustCall(200, observePumps+"?fields=expected", generateMachineRows(machines, 401, 402, nil), csvType).assertContains(`"expected":[[`)
	s.mustCall(200, "GET /v1/incidents?since="+formatRowTime(380), "").assertValue("/incidents", "[]")
	s.mustCall(200, "POST "+incidentPath+"/feedback", `{"label": "fault"}`).assertValue("/feedback", "fault")
	s.mustCall(200, "GET /v1/incidents?since="+formatRowTime(345), "").assertValue("/incidents/0/feedback", "fault")
	s.mustCall(200, "POST /v1/monitors/pumps/rebaseline", `{"entity": {"machine": "south"}}`).assertValue("/status", "normal")

	silenceID := s.mustCall(201, "POST /v1/monitors/pumps/silences", `{"duration": "1h"}`).getValue("/id")
	s.mustCall(200, "GET /v1/monitors/pumps/silences", "").assertValue("/silences/0/id", silenceID)
	s.mustCall(204, "DELETE /v1/monitors/pumps/silences/"+silenceID, "")
	s.mustCall(404, "DELETE /v1/monitors/pumps/silences/"+silenceID, "")

	s.mustCall(409, "PUT /v1/monitors/pumps", `{}`).assertContains("entity_columns")
	s.mustCall(200, "GET /v1/monitors", "").assertValue("/monitors/0/entity_count", "2")
	s.mustCall(204, "DELETE /v1/monitors/pumps", "")
	s.mustCall(404, observePumps, lateRow)
	s.mustCall(201, "PUT /v1/monitors/pumps", definition)
	s.mustCall(200, observePumps, lateRow).assertValue("/accepted", "1")
}

func TestMonitorRoutesRejectInvalidRequests(t *testing.T) {
	s := startParallelServer(t, "MAX_ENTITIES=2")
	s.mustCall(200, "POST /v1/fit/gaussian?name=pump&wait=60", generateMachineRows([]string{"north"}, 0, 200, nil), csvType)
	s.mustCall(201, "PUT /v1/monitors/pumps", `{"model": "pump", "entity_columns": ["machine"]}`)
	s.mustCall(201, "PUT /v1/monitors/single", `{}`)
	formatRow := func(members string) string { return `{"data": {"pressure": 3, "temperature": 80, ` + members + `}}` }
	for _, test := range []struct {
		status           int
		line, body, want string
	}{
		{404, "PUT /v1/monitors/a", `{"model": "absent"}`, "/model"},
		{422, "PUT /v1/monitors/a", `{"model": "pump", "warmup": 50}`, "/warmup"},
		{422, "PUT /v1/monitors/a", `{"model": "pump", "direction": {"flow": "up"}}`, "/direction/flow"},
		{422, "PUT /v1/monitors/a", `{"columns": ["a"], "min_deviation": {"b": 1}}`, "not among those modelled"},
		{422, "PUT /v1/monitors/a", `{"entity_column": "a"}`, "entity_columns"},
		{422, "PUT /v1/monitors/a", `{"entity_columns": ["a", "a"]}`, "distinct"},
		{422, "PUT /v1/monitors/a", `{"stale_after": "soon"}`, "/stale_after"},
		{422, "PUT /v1/monitors/a", `{"retrain": {"every": "0s"}}`, "/retrain/every"},
		{422, "PUT /v1/monitors/a", `{"false_alarm_rate": 0}`, "/false_alarm_rate"},
		{422, "PUT /v1/monitors/a", `{"labels": {"a": ["b"]}}`, "/labels/a"},
		{422, "PUT /v1/monitors/a", `{"source": {"query": "up"}}`, "LATENTD_PROMETHEUS_URL"},
		{422, "PUT /v1/monitors/a", `{"source": {"query": "up", "url": "http://localhost"}}`, "/source/url"},
		{422, "PUT /v1/monitors/a", `{"source": {"query": "up"}, "direction": {"up": "down"}}`, "must be one value"},
		{422, observePumps, formatRow(`"host": "a"`), "entity_columns"},
		{422, observePumps, formatRow(`"machine": null`), "needs it on every row"},
		{422, observePumps, formatRow(`"machine": "` + strings.Repeat("a", 3000) + `"`), "the limit is 2048"},
		{422, observePumps, formatRow(`"machine": "a", "time": "` + time.Now().AddDate(1, 0, 0).Format(time.RFC3339) + `"`), "ahead of the server's"},
		{422, observePumps, formatRow(`"machine": "a", "time": "2026-13-45T00:00:00Z"`), "not a valid timestamp"},
		{422, observePumps + "?fields=stream_state", formatRow(`"machine": "a"`), "/fields"},
		{413, observePumps, `{"data": {"machine": ["a", "b", "c"], "pressure": [3, 3, 3], "temperature": [80, 80, 80]}}`, "LATENTD_MAX_ENTITIES"},
		{422, "POST /v1/monitors/single/observations", `{"sequences": [[1, 2], [3]]}`, "entity_columns"},
		{404, "POST /v1/monitors/pumps/rebaseline", `{"entity": {"machine": "a"}}`, "no entity"},
		{422, "POST /v1/monitors/pumps/rebaseline", `{}`, "/entity"},
		{422, "POST /v1/monitors/pumps/silences", `{"entity": {"host": "a"}, "duration": "1h"}`, "/entity"},
		{422, "POST /v1/monitors/pumps/silences", `{}`, "exactly one"},
		{422, "POST /v1/monitors/pumps/silences", `{"end": "2020-01-01T00:00:00Z"}`, "must be after"},
		{404, "POST /v1/monitors/a/silences", `{"duration": "1h"}`, "no monitor"},
		{422, "GET /v1/incidents?since=yesterday", "", "/since"},
		{404, "POST /v1/incidents/a/feedback", `{"label": "normal"}`, "no incident"},
		{422, "POST /v1/incidents/a/feedback", `{"label": "fine"}`, "/label"},
	} {
		t.Run(test.want, func(t *testing.T) {
			client := *s
			client.t = t
			client.mustCall(test.status, test.line, test.body).assertContains(test.want)
		})
	}
	s.mustCall(200, "GET /v1/monitors/pumps", "").assertValue("/entity_count", "0")
}
