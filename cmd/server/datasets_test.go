package main

import "testing"

func TestPutDatasetAppliesColumnNames(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/datasets/rows?columns=a,b", `{"data": [[1, 10], [3, 30]]}`).assertValue("/columns", "[a b]")
	s.mustCall(200, "POST /v1/fit/poisson?wait=60", `{"dataset": "rows", "columns": ["b"]}`).assertValue("/result/model/rates", "[20]")
	for query, body := range map[string]string{"a": `[[1, 2]]`, "a,a": `[[1, 2]]`, "b": `[{"b": 1}]`} {
		s.mustCall(422, "PUT /v1/datasets/rows?columns="+query, body).assertValue("/pointer", "/columns")
	}
}

func TestDatasetMatchesInlineData(t *testing.T) {
	s := startServer(t)
	table := generateReadings(10_000) // large enough for a file of its own
	s.mustCall(201, "PUT /v1/datasets/normal", table, csvType).assertValue("/rows", "10000")
	s.mustCall(200, "GET /v1/datasets", "").assertValue("/datasets/0/columns", "[time pressure temperature]")

	const fit = "POST /v1/fit/gmm?components=1&name=pump&wait=60"
	s.mustCall(200, fit+"&dataset=normal", "").assertValue("/result/model", s.mustCall(200, fit, table, csvType).getValue("/result/model"))
	s.mustCall(200, "POST /v1/score?model=pump&dataset=normal", "", "Accept: text/csv").
		assertContains(s.mustCall(200, "POST /v1/score?model=pump", table, csvType, "Accept: text/csv").body).
		assertHeader("Latentd-Used", "model=pump@2")

	s.mustCall(204, "DELETE /v1/datasets/normal", "")
	s.mustCall(404, "GET /v1/datasets/normal", "")
	s.mustCall(404, fit+"&dataset=normal", "").assertValue("/pointer", "/dataset")
}

func TestDatasetKeepsSchemaAndLayoutOptions(t *testing.T) {
	s := startServer(t)
	const table = "day;unit;inlet\n01/02/2026;7;20,5 °C\n01/02/2026;9;21 °C\n02/02/2026;7;19,5 °C\n02/02/2026;9;23 °C\n"
	stored := s.mustCall(201, "PUT /v1/datasets/days?time_format=mdy&timezone=Asia/Tokyo&sequence_column=unit", table, csvType).
		assertValue("/schema/columns/0/role", "time").assertValue("/schema/columns/1/role", "sequence").assertValue("/schema/columns/2/unit", "°C").
		assertValue("/schema/time_format", "mdy").assertValue("/schema/timezone", "Asia/Tokyo").getValue("/schema")
	s.mustCall(200, "GET /v1/datasets/days", "").assertValue("/schema", stored)
	const fit = "POST /v1/fit/gaussian?wait=60&dataset=days"
	s.mustCall(200, fit, "").assertValue("/result/model/schema", stored)
	s.mustCall(200, fit+"&time_format=dmy", "").assertValue("/result/model/schema/sampling_interval", "86400")

	s.mustCall(422, "PUT /v1/datasets/days?time_column=absent", table, csvType).assertValue("/pointer", "/time_column")
	s.mustCall(201, "PUT /v1/datasets/invalid", "a,a\n1,2\n3,4\nx,5\n", csvType).assertValue("/schema/columns/0/type", "number")
	s.mustCall(201, "PUT /v1/datasets/long", "time,tag,value\n10:00,a,1\n10:00,b,2\n10:01,a,3\n", csvType).
		assertValue("/schema/name_column", "tag").assertValue("/schema/columns/2/name", "b")
}
