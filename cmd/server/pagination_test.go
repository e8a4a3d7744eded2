package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestListsArePaged(t *testing.T) {
	s := startServer(t)
	for _, name := range []string{"a", "b", "B"} {
		s.mustCall(201, "PUT /v1/datasets/"+name, generateReadings(2), csvType)
		s.mustCall(201, "PUT /v1/models/"+name, unitGMM)
		s.mustCall(201, "PUT /v1/models/a", unitGMM)
	}
	for _, c := range []struct{ path, first, last, pointer string }{
		{"/v1/datasets", "B", "b", "/datasets/0/name"},
		{"/v1/models", "B", "b", "/models/0/name"},
		{"/v1/models/a/versions", "1", "3", "/versions/0/version"},
	} {
		s.mustCall(200, "GET "+c.path, "").assertValue("/next_cursor", "<nil>")
		cursor := s.mustCall(200, "GET "+c.path+"?limit=2", "").assertValue(c.pointer, c.first).getValue("/next_cursor")
		s.mustCall(200, "GET "+c.path+"?limit=2&cursor="+cursor, "").assertValue(c.pointer, c.last).assertValue("/next_cursor", "<nil>")
		s.mustCall(422, "GET "+c.path+"?cursor=%00", "")
		s.mustCall(422, "GET "+c.path+"?limit=0", "")
	}
	s.mustCall(200, "GET /v1/models/a/versions?cursor=4", "").assertValue("/versions", "[]")
	s.mustCall(404, "GET /v1/models/c/versions", "")
}

func TestDatasetPageIsBoundedByColumnNames(t *testing.T) {
	s := startServer(t)
	names := make([]string, 20_000)
	for i := range names {
		names[i] = fmt.Sprintf("sensor_%080d", i)
	}
	table := strings.Join(names, ",") + "\n1" + strings.Repeat(",1", len(names)-1) + "\n"
	for _, name := range []string{"a", "b", "c", "d"} {
		if got, err := s.tryCall("PUT /v1/datasets/"+name, table, csvType); err != nil || got.status != 201 {
			t.Fatalf("PUT returned %d (%v): %.300s", got.status, err, got.body)
		}
	}
	s.mustCall(200, "GET /v1/datasets", "").assertValue("/next_cursor", "c")
	s.mustCall(200, "GET /v1/datasets?cursor=c", "").assertValue("/datasets/0/columns/19999", names[19_999]).assertValue("/next_cursor", "<nil>")
}

func TestConsoleReachesEveryListItem(t *testing.T) {
	s := startServer(t)
	const calibrated = `{"kind": "poisson", "rates": [1], "calibration": {"rows": {"scores": [0], "p_values": [1], "tail_scale": 1}}}`
	for i := range 101 {
		for line, body := range map[string]string{
			fmt.Sprintf("PUT /v1/datasets/d%03d", i): `{"data": [1]}`, fmt.Sprintf("PUT /v1/models/m%03d", i): calibrated, "PUT /v1/models/pump": calibrated,
		} {
			_, err := s.tryCall(line, body)
			s.requireNoError(err)
		}
	}
	s.mustCall(200, "GET /", "").assertContains("/console/datasets?cursor=d099")
	s.mustCall(200, "GET /console/datasets", "").assertContains("/console/datasets?cursor=d099")
	s.mustCall(200, "GET /console/datasets?cursor=d099", "").assertContains("d100")
	s.mustCall(200, "GET /console/models", "").assertContains("/console/models?cursor=m099")
	s.mustCall(200, "GET /console/models?cursor=m099", "").assertContains("m100")
	s.mustCall(200, "GET /console/model?name=pump", "").assertContains("101 versions", "cursor=2", "d100")
	s.mustCall(200, "GET /console/model?name=pump&cursor=2", "").assertContains(`id="promote-1"`)
}
