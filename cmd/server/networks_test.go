package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestVAEAndDiffusionOperations(t *testing.T) {
	s := startServer(t)
	for kind, predicted := range map[string]string{"vae": "reconstruction", "diffusion": "gradient"} {
		s.mustCall(200, "POST /v1/fit/"+kind+"?name=net&hidden=8&epochs=30&wait=60", generateReadings(300), csvType).
			assertValue("/result/objective", "elbo").assertValue("/result/model/calibration/source", "held-out")
		s.mustCall(201, "PUT /v1/models/copy", s.mustCall(200, "GET /v1/models/net", "").body)
		const outlierRequest = `{"model": %q, "data": [[1000, -1000]]}`
		first := s.mustCall(200, "POST /v1/score", fmt.Sprintf(outlierRequest, "net")).assertValue("/anomaly/0", "true")
		s.mustCall(200, "POST /v1/score", fmt.Sprintf(outlierRequest, "copy")).assertValue("/log_density", first.getValue("/log_density")).assertValue("/p_value", first.getValue("/p_value"))
		s.mustCall(200, "POST /v1/predict?fields="+predicted, fmt.Sprintf(outlierRequest, "net")).assertContains(predicted)
		s.mustCall(200, "POST /v1/sample", `{"model": "net", "count": 2}`)
		s.mustCall(422, "POST /v1/sample", `{"model": "net", "temperature": 2}`)
		s.mustCall(422, "POST /v1/fit/"+kind+"?hidden=8&learning_rate=1000&epochs=30&wait=60", generateReadings(300), csvType).
			assertContains("diverged", "learning_rate")
	}
}

func TestLanguageModelScoresSequencesAndStreams(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/language-model?name=log&context=3&hidden=8&epochs=150&wait=60",
		strings.Repeat("open read close\nopen write sync close\nopen read write sync close\n", 60), "Content-Type: text/plain")
	s.mustCall(200, "POST /v1/score?model=log", "open read close\nopen write close\nopen read\nopen jump close\n", "Content-Type: text/plain").
		assertValue("/sequences/0/anomaly", "false").assertValue("/sequences/1/anomaly", "true").
		assertValue("/sequences/2/anomaly", "true").assertValue("/sequences/3/anomaly", "true")

	singleCall := s.mustCall(200, "POST /v1/score", `{"model": "log", "data": ["open", "read", "write", "sync", "close"]}`)
	partial := s.mustCall(200, "POST /v1/score", `{"model": "log", "data": ["open", "read", "write", "sync"], "complete": false}`)
	s.mustCall(200, "POST /v1/score", fmt.Sprintf(`{"model": "log", "data": ["close"], "stream_state": %q}`, partial.getValue("/stream_state"))).
		assertValue("/log_density/0", singleCall.getValue("/log_density/4"))
	s.mustCall(200, "POST /v1/perplexity", `{"model": "log", "data": ["open", "read", "close"]}`).assertValue("/tokens", "4")
	s.mustCall(200, "POST /v1/sample", `{"model": "log", "count": 4, "temperature": 0}`).assertValue("/data/0/0", "open")
}
