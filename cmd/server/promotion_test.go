package main

import (
	"strings"
	"testing"

	"latentd/internal/testbed"
)

func TestStoredResourcesOnPostgres(t *testing.T) {
	testbed.RunOnPostgres(t, TestPreconditionsOnModels, TestPreconditionsOnDatasets, TestPutIsIdempotentWithKey,
		TestListsArePaged, TestDeleteRemovesModelFromJobResult)
}

func TestPromotionIsBlockedByRegression(t *testing.T) {
	s := startServer(t)
	const fit = "POST /v1/fit/gaussian?name=pump&wait=60"
	s.mustCall(200, fit, generateReadings(300), csvType).assertValue("/result/promoted", "true").assertValue("/result/model/training_rows", "300")
	renamed := strings.Replace(generateReadings(300), "temperature", "celsius", 1)
	for _, c := range []struct{ name, query, table, reason string }{
		{"lost column", "", renamed, "temperature"},
		{"another column ignored", "&ignore=pressure", renamed, "temperature"},
		{"ignored column", "&ignore=temperature", generateReadings(300), ""},
		{"selected columns", "&columns=pressure", generateReadings(300), ""},
		{"columns that name unnamed data", "&columns=pressure", strings.Repeat("3.9\n4.1\n4.4\n", 100), "temperature"},
		{"under a tenth", "", generateReadings(29), "29 training rows"},
		{"a tenth", "", generateReadings(30), ""},
		{"forced", "&promote=true", generateReadings(5), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &service{t: t, url: s.url, client: s.client}
			s.mustCall(200, "PUT /v1/models/pump/current", `{"version": 1}`)
			job := s.mustCall(200, fit+c.query, c.table, csvType)
			if c.reason == "" {
				job.assertValue("/result/promoted", "true").assertValue("/result/promotion_blocked", "<nil>")
				return
			}
			if reason := job.assertValue("/result/promoted", "false").getValue("/result/promotion_blocked"); !strings.Contains(reason, c.reason) {
				t.Errorf("promotion_blocked is %q, want it to contain %q", reason, c.reason)
			}
			s.mustCall(200, "GET /v1/models/pump", "").assertHeader("ETag", `"pump@1"`)
			s.mustCall(200, "GET /console/job?id="+job.getValue("/id"), "").assertContains("not made the current version", c.reason)
		})
	}
}

func TestPromotionOfUploads(t *testing.T) {
	s := startServer(t)
	const handWritten = `{"kind": "gaussian", "columns": ["pressure", "temperature"], "mean": [4, 88], "variance": [1, 50]}`
	s.mustCall(200, "POST /v1/fit/gaussian?name=small&wait=60", generateReadings(25), csvType)
	s.mustCall(200, "POST /v1/fit/gaussian?name=pump&wait=60", generateReadings(300), csvType)
	s.mustCall(201, "PUT /v1/models/pump", s.mustCall(200, "GET /v1/models/pump", "").body).assertValue("/promoted", "true")
	small := s.mustCall(200, "GET /v1/models/small", "").body
	s.mustCall(201, "PUT /v1/models/pump", small).assertValue("/promoted", "false").assertContains("25 training rows")
	s.mustCall(201, "PUT /v1/models/pump", strings.Replace(small, `"training_rows":25,`, "", 1)).assertValue("/promoted", "false").assertContains("under a tenth")
	s.mustCall(201, "PUT /v1/models/pump", handWritten).assertValue("/promoted", "false").assertContains("held-out calibration")
	s.mustCall(201, "PUT /v1/models/pump?promote=true", handWritten).assertValue("/promoted", "true")
}

func TestDeleteRemovesModelFromJobResult(t *testing.T) {
	s := startServer(t)
	const fit = "POST /v1/fit/gmm?components=2&name=pump&wait=60"
	first, second := s.mustCall(200, fit, generateReadings(50), csvType).getValue("/id"), s.mustCall(200, fit, generateReadings(50), csvType).getValue("/id")
	s.mustCall(409, "DELETE /v1/models/pump@2", "")
	for _, c := range []struct{ reference, jobID string }{{"pump@1", first}, {"pump", second}} {
		path := "GET /v1/jobs/" + c.jobID
		s.mustCall(200, path, "").assertValue("/result/model/kind", "gmm")
		s.mustCall(204, "DELETE /v1/models/"+c.reference, "")
		s.mustCall(200, path, "").assertValue("/result/model", "<nil>").assertValue("/result/model_deleted", "true")
		if events := s.mustCall(200, path+"/events", "").assertContains("event: done").body; strings.Contains(events, "means") {
			t.Errorf("the events contain the deleted model: %s", events)
		}
		s.mustCall(200, path+"/plot.svg", "")
		s.mustCall(404, path+"/plot.svg?view=model", "").assertContains("deleted")
		s.mustCall(200, "GET /console/job?id="+c.jobID, "").assertContains("has been deleted")
	}
}
