package main

import "testing"

func TestColumnMatchingCoversDatasetsAndInit(t *testing.T) {
	const parameters = `"kind": "gmm", "weights": [1], "means": [[3, 81]], "covariances": [[[1, 0], [0, 1]]]`
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/unnamed", `{`+parameters+`}`)
	s.mustCall(201, "PUT /v1/models/named", `{`+parameters+`, "columns": ["pressure", "temperature"]}`)
	s.mustCall(201, "PUT /v1/datasets/readings", generateReadings(50), csvType)
	s.mustCall(201, "PUT /v1/datasets/misspelled", `[{"pressure": 3, "temperature": 81}, {"presure": 3, "temperature": 80}]`)
	for _, route := range []string{"POST /v1/score?model=", "POST /v1/fit/gmm?wait=60&init="} {
		s.mustCall(422, route+"unnamed&dataset=readings", "").assertValue("/pointer", "/columns")
		s.mustCall(200, route+"unnamed&dataset=readings&columns=pressure,temperature", "")
		s.mustCall(422, route+"named&dataset=misspelled", "").assertContains("presure", "use the same column name")
	}
}
