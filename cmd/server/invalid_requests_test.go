package main

import (
	"io"
	"strings"
	"testing"
)

func TestInvalidRequestsAreRejectedWithoutSideEffects(t *testing.T) {
	s := startServer(t, "MAX_BODY_BYTES=2000")
	const fit, gzipEncoding = "POST /v1/fit/gmm", "Content-Encoding: gzip"
	compressed := compressGzip(smallFitBody)
	wrongChecksum := compressed[:len(compressed)-8] + "\x00\x00\x00\x00" + compressed[len(compressed)-4:]
	for _, c := range []struct {
		status             int
		line, body, header string
		wantText           string
	}{
		{404, "GET /nowhere", "", "", "/openapi.yaml"},
		{405, "GET /v1/score", "", "", "takes POST"},
		{405, "BREW /v1/jobs", "", "", "takes GET"},
		{404, "POST /v1/fit/gnm", smallFitBody, "", "gmm"},
		{400, fit, `{"data": [1,`, "", "JSON"},
		{400, fit + "?name=%zz", smallFitBody, "", "percent"},
		{400, fit + "?name=%ff", smallFitBody, "", "UTF-8"},
		{415, fit, "<a/>", "Content-Type: application/xml", "application/xml"},
		{415, fit, smallFitBody, "Content-Encoding: br", "gzip"},
		{400, fit, smallFitBody, gzipEncoding, "Content-Encoding"},
		{400, fit, compressed[:len(compressed)-12], gzipEncoding, "truncated"},
		{400, fit, wrongChecksum, gzipEncoding, "checksum"},
		{413, fit, smallFitBody + strings.Repeat(" ", 2000), "", "LATENTD_MAX_BODY_BYTES"},
		{413, fit, compressGzip(smallFitBody + strings.Repeat(" ", 2000)), gzipEncoding, "LATENTD_MAX_BODY_BYTES"},
		{422, fit, `{"components": 2}`, "", "no data"},
		{422, fit, `{"dta": [1, 2]}`, "", `did you mean \"data\"`},
		{422, fit + "?data=1,2", "", "", "in the body"},
		{422, fit + "?components=2", smallFitBody, "", "twice"},
		{422, fit + "?wiat=1", smallFitBody, "", `did you mean \"wait\"`},
		{422, fit + "?wait=-1", smallFitBody, "", `"/wait"`},
		{422, fit + "?name=a/b", smallFitBody, "", `"/name"`},
		{422, fit + "?name=", smallFitBody, "", `"/name"`},
		{422, fit + "?promote=false", smallFitBody, "", "without"},
		{422, fit + "?dataset=d", smallFitBody, "", "one or the other"},
		{404, fit + "?init=absent", `{"data": [1, 2]}`, "", `"/init"`},
		{422, fit, `{"data": [1, 2], "components": 3}`, "", `"/components"`},
		{422, "POST /v1/score", `{"data": [1]}`, "", `"/model"`},
		{422, "POST /v1/sample", `{"data": [1], "model": ` + unitGMM + `}`, "", "does not apply"},
		{404, "GET /v1/jobs/%ff%00", "", "", "no job"},
		{404, "GET /v1/jobs/absent/events", "", "", "no job"},
		{404, "POST /v1/jobs/absent/cancel", "", "", "no job"},
		{422, "GET /v1/jobs?status=done", "", "", "succeeded"},
		{422, "GET /v1/jobs?cursor=x", "", "", "next_cursor"},
		{422, "GET /v1/models?limit=0", "", "", "limit"},
		{422, "GET /v1/models/pump@0", "", "", "version"},
		{404, "GET /v1/models/pump/versions", "", "", "no model"},
		{404, "DELETE /v1/models/pump", "", "", "no model"},
		{404, "PUT /v1/models/pump/current", `{"version": 1}`, "", "no model"},
		{422, "PUT /v1/models/pump/current", `{}`, "", "required"},
		{422, "PUT /v1/models/pump@1", unitGMM, "", "valid name"},
		{400, "PUT /v1/models/pump", "", "", "JSON"},
		{400, "PUT /v1/models/pump", unitGMM + "}", "", "JSON"},
		{400, "PUT /v1/models/pump", `{"kind":"hmm","emissions":[{"mean":[` + strings.Repeat("0.5,", 100) + `NaN]}]}`, "", "/emissions/0/mean/100"},
		{422, "PUT /v1/models/pump", "[1]", "", "model document"},
		{422, "PUT /v1/models/pump", "null", "", "model document"},
		{422, "PUT /v1/models/pump", `{"kind": "gmm"}`, "", "pointer"},
		{415, "PUT /v1/models/pump", unitGMM, csvType, "application/json"},
		{422, "PUT /v1/datasets/d", `{}`, "", "no data"},
		{422, "PUT /v1/datasets/..%2Fd", `{"data": [1]}`, "", "valid name"},
		{404, "DELETE /v1/datasets/d", "", "", "no dataset"},
	} {
		t.Run(c.line, func(t *testing.T) {
			s := &service{t: t, url: s.url, client: s.client}
			got := s.sendRequest(s.newRequest(c.line, strings.NewReader(c.body), c.header))
			if got.status != c.status || !strings.Contains(got.body, c.wantText) {
				t.Errorf("%s with %.60q returned %swant %d and %s", c.line, c.body, got.body, c.status, c.wantText)
			}
		})
	}
	for _, list := range []string{"jobs", "models", "datasets"} {
		s.mustCall(200, "GET /v1/"+list, "").assertValue("/"+list, "[]")
	}
	s.mustCall(405, "PATCH /v1/models/pump", "").assertHeader("Allow", "GET, HEAD, PUT, DELETE")
}

type failingReader struct{ t *testing.T }

func (u failingReader) Read([]byte) (int, error) {
	u.t.Error("the server read the request body")
	return 0, io.EOF
}

func TestBodySizeLimit(t *testing.T) {
	s := startServer(t, "MAX_BODY_BYTES=2000")
	bodyAtLimit := smallFitBody + strings.Repeat(" ", 2000-len(smallFitBody))
	s.mustCall(202, "POST /v1/fit/gmm", bodyAtLimit)
	s.mustCall(202, "POST /v1/fit/gmm", compressGzip(bodyAtLimit), "Content-Encoding: gzip")
	s.sendExpectContinue("POST /v1/fit/gmm", io.MultiReader(strings.NewReader(bodyAtLimit+" "))).assertValue("/status", "413")

	oversized := s.newRequest("POST /v1/fit/gmm", failingReader{t}, "Expect: 100-continue")
	oversized.ContentLength = 2001
	s.sendRequest(oversized).assertValue("/status", "413")
}

func TestQueryAcceptsSemicolon(t *testing.T) {
	startServer(t).mustCall(201, "PUT /v1/datasets/d?delimiter=;", "a;b\n1;2\n", csvType).assertValue("/columns", "[a b]")
}
