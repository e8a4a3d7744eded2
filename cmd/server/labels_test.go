package main

import "testing"

// The rows of two machines alternate, so grouping them by sequence reorders the rows and their labels.
const labeledReadings = `machine,level,mode
north,10.1,busy
south,0.2,
north,9.8,
south,-0.1,idle
north,0.1,
south,0.3,
north,-0.2,
south,10.3,
north,0,
south,9.9,
`

func TestLabelColumnNamesStatesAndSegments(t *testing.T) {
	const labels = "[busy idle busy idle idle idle idle busy idle busy]"
	s := startServer(t)
	s.mustCall(201, "PUT /v1/datasets/readings", labeledReadings, csvType)
	s.mustCall(200, "POST /v1/fit/gmm?name=modes&wait=60&label_column=mode&dataset=readings&ignore=machine", "")
	s.mustCall(200, "POST /v1/predict?model=modes", labeledReadings, csvType).assertValue("/label", labels)
	s.mustCall(200, "POST /v1/fit/hmm?name=chain&wait=60&label_column=mode&sequence_column=machine", labeledReadings, csvType)
	s.mustCall(200, "GET /v1/models/chain", "").assertValue("/state_names", "[busy idle]")
	const viterbi = "POST /v1/viterbi?model=chain&sequence_column=machine"
	s.mustCall(200, viterbi, labeledReadings, csvType).assertValue("/label", labels)
	s.mustCall(200, viterbi+"&fields=segments", labeledReadings, csvType).
		assertValue("/segments/1/label", "idle").assertValue("/segments/1/start_row", "4").assertValue("/segments/1/end_row", "8")
	s.mustCall(200, viterbi+"&fields=segments", labeledReadings, csvType, "Accept: text/csv").
		assertContains("sequence,state,label,start_row,end_row\nnorth,0,busy,0,2\nnorth,1,idle,4,8\nsouth,1,idle,1,5\nsouth,0,busy,7,9\n")
	s.mustCall(422, viterbi+"&fields=segments,path", labeledReadings, csvType, "Accept: text/csv").assertValue("/pointer", "/fields")
}

func TestLabelColumnAcceptsSymbolsAndUnnamedStates(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/hmm?name=events&wait=60&label_column=mode&states=2", "event,mode\nok,\nok,\nok,\nok,\nhot,worn\nhot,\nhot,\nhot,\n", csvType)
	s.mustCall(200, "GET /v1/models/events", "").assertValue("/state_names", "[worn <nil>]")
	s.mustCall(200, "POST /v1/viterbi?model=events", `{"data": ["ok", "hot"]}`).assertValue("/label", "[<nil> worn]")
}

func TestLabelColumnRejectsInvalidRequests(t *testing.T) {
	s := startServer(t)
	for query, pointer := range map[string]string{
		"gmm?label_column=absent":            "/label_column",
		"gmm?label_column=mode&components=1": "/components",
		"hmm?label_column=mode&states=1,2":   "/states",
		"hmm?label_column=mode&lags=1":       "/label_column", // only the first row is "busy"
	} {
		s.mustCall(422, "POST /v1/fit/"+query, labeledReadings, csvType).assertValue("/pointer", pointer)
	}
	s.mustCall(422, "POST /v1/fit/gmm?label_column=mode", "level,mode\n1,\n2,\n", csvType).assertValue("/pointer", "/label_column")
	const model = `{"kind": "gmm", "weights": [0.5, 0.5], "means": [[0], [1]], "covariances": [[[1]], [[1]]], "state_names": `
	for names, pointer := range map[string]string{`["a"]`: "/state_names", `["a", "a"]`: "/state_names/1", `[1, "a"]`: "/state_names/0"} {
		s.mustCall(422, "PUT /v1/models/invalid", model+names+"}").assertValue("/pointer", pointer)
	}
}

func TestLabelsAndSegmentsFollowTimeOrder(t *testing.T) {
	const newestFirst = "time,level,mode\n2026-03-02 00:03,9.9,busy\n2026-03-02 00:02,10.2,\n2026-03-02 00:01,0.3,\n2026-03-02 00:00,0.1,idle\n"
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/hmm?name=chain&wait=60&label_column=mode", newestFirst, csvType)
	s.mustCall(200, "POST /v1/viterbi?model=chain&fields=segments", newestFirst, csvType).
		assertValue("/segments/0/label", "idle").assertValue("/segments/0/start_row", "3").assertValue("/segments/0/end_row", "2").
		assertValue("/segments/0/start_time", "2026-03-02T00:00:00Z").assertValue("/segments/1/end_time", "2026-03-02T00:03:00Z")
}
