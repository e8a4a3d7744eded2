package main

import "testing"

func TestVersionsPromotionAndRollback(t *testing.T) {
	s := startServer(t)
	assertVersionUsed := func(want string) {
		t.Helper()
		s.mustCall(200, "POST /v1/score?model=pump", `{"data": [0]}`).assertValue("/model", want)
	}
	s.mustCall(201, "PUT /v1/models/pump?promote=false", unitGMM).assertValue("/promoted", "false").assertHeader("Location", "/v1/models/pump@1")
	s.mustCall(404, "GET /v1/models/pump", "").assertContains("no current version", "pump@1")
	s.mustCall(201, "PUT /v1/models/pump", unitGMM).assertValue("/stored_as", "pump@2")
	assertVersionUsed("pump@2")
	s.mustCall(201, "PUT /v1/models/pump", `{"promote": false, `+unitGMM[1:])
	assertVersionUsed("pump@2")
	s.mustCall(200, "PUT /v1/models/pump/current", `{"version": 1}`)
	assertVersionUsed("pump@1")
	s.mustCall(200, "GET /v1/models/pump%403", "").assertHeader("Content-Location", "/v1/models/pump@3")

	s.mustCall(409, "DELETE /v1/models/pump@1", "")
	s.mustCall(200, "POST /v1/sample?model=pump@2", "")
	s.mustCall(204, "DELETE /v1/models/pump@2", "")
	s.mustCall(404, "POST /v1/sample?model=pump@2", "").assertValue("/pointer", "/model")
	s.mustCall(200, "GET /v1/models/pump/versions", "").assertValue("/versions/0/current", "true").assertValue("/versions/1/version", "3")
	s.mustCall(200, "GET /v1/models", "").assertValue("/models/0/current", "1").assertValue("/models/0/latest", "3").assertValue("/models/0/versions", "2")

	s.mustCall(204, "DELETE /v1/models/pump", "")
	s.mustCall(404, "POST /v1/sample?model=pump", "")
	s.mustCall(200, "GET /v1/models", "").assertValue("/models", "[]")
}

func TestExportedModelScoresIdentically(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/gmm?components=2&name=pump&wait=60", generateReadings(100), csvType)
	s.mustCall(201, "PUT /v1/models/copy", s.mustCall(200, "GET /v1/models/pump", "").body)
	original := s.mustCall(200, "POST /v1/score?model=pump", generateReadings(9), csvType)
	s.mustCall(200, "POST /v1/score?model=copy", generateReadings(9), csvType).assertValue("/log_density", original.getValue("/log_density"))
}
