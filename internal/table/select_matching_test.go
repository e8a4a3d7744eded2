package table

import (
	"testing"

	"latentd/internal/dataset"
)

func TestSelectRequiresColumnOrderForUnnamedModel(t *testing.T) {
	const record, detail = `{"b": 2, "a": 1}`, "no column names"
	runErrorCases(t, []errorCase{
		{"record", newJSONRequest("", `{"data": `+record+`}`).withInput(twoColumnInput), "invalid /columns", detail},
		{"sequences", newJSONRequest("", `{"sequences": [[`+record+`]]}`).withInput(twoColumnInput), "invalid /columns", detail},
		{"NDJSON", newJSONRequest("", record).withContentType(ndjsonMediaType).withInput(twoColumnInput), "invalid /columns", detail},
		{"CSV header", newCSVRequest("", "b,a\n2,1\n").withInput(twoColumnInput), "invalid /columns", detail},
		{"two inputs and a target", newCSVRequest("", "b,a,y\n2,1,0\n").withInput(dataset.InputSpec{ColumnCount: 3, Target: "y"}), "invalid /columns", detail},
	})
	runValidCases(t, []validCase{
		{"columns gives the order", newJSONRequest("columns=a,b", "["+record+"]").withInput(twoColumnInput), "[[1] [2]] columns[a b]", ""},
		{"one column", newCSVRequest("", "id,a\np,1\n").withInput(dataset.InputSpec{ColumnCount: 1}), "[[1]] columns[a] labels[p]", ""},
		{"one input and a target", newCSVRequest("", "y,a\n2,1\n").withInput(dataset.InputSpec{ColumnCount: 2, Target: "y"}), "[[2] [1]] columns[y a]", ""},
		{"CSV without a header", newCSVRequest("", "2,1\n").withInput(twoColumnInput), "[[2] [1]]", ""},
	})
}

func TestSelectRejectsMisspelledKey(t *testing.T) {
	model := dataset.InputSpec{ColumnCount: 3, Columns: []string{"temperature", "sensor1", "sensor2"}, AllowsMissing: true}
	const first, detail = `{"temperature": 1, "sensor1": 2, "sensor2": 3}`, `model's column "temperature"`
	newBatch := func(query, second string) request {
		return newJSONRequest(query, "["+first+","+second+"]").withInput(model)
	}
	runErrorCases(t, []errorCase{
		{"deletion", newBatch("", `{"temprature": 4}`), "invalid /1/temprature", detail},
		{"two edits", newBatch("", `{"tempraturre_": 4, "tempreture": 4}`), "invalid /1/tempraturre_", detail},
		{"separator", newBatch("", `{"Sensor_2": 4}`), "invalid /1/Sensor_2", `"sensor2"`},
		{"with columns", newBatch("columns=temperature,sensor1,sensor2", `{"tempreture": 4}`), "invalid /1/tempreture", detail},
		{"unnamed model", newBatch("columns=temperature,sensor1", `{"temprature": 4}`).withInput(twoColumnInput), "invalid /1/temprature", detail},
		{"sequences", newJSONRequest("", `{"sequences": [[`+first+`], [{"temprature": 4}]]}`).withInput(model), "invalid /sequences/1/0/temprature", detail},
		{"NDJSON", newJSONRequest("", first+"\n"+`{"temprature": 4}`).withContentType(ndjsonMediaType).withInput(model), "invalid 2:0", detail},
		{"CSV", newCSVRequest("", "temperature,sensor1,sensor2,temprature\n1,2,3,\n,2,3,4\n").withInput(model), "invalid 3:4", detail},
	})
	const columns = " columns[temperature sensor1 sensor2]"
	runValidCases(t, []validCase{
		{"another model column", newBatch("", `{"sensor1": 4}`), "[[1 NaN] [2 4] [3 NaN]]" + columns, ""},
		{"another subscript", newBatch("", `{"sensor3": 4}`), "[[1 NaN] [2 NaN] [3 NaN]]" + columns, ""},
		{"unrelated key", newBatch("", `{"humidity": 4}`), "[[1 NaN] [2 NaN] [3 NaN]]" + columns, ""},
		{"ignored key", newBatch("ignore=temprature", `{"temprature": 4}`), "[[1 NaN] [2 NaN] [3 NaN]]" + columns, ""},
		{"both keys in one record", newBatch("", `{"temperature": 4, "temperature2": 5}, {"temperature2": 6}`),
			"[[1 4 NaN] [2 NaN NaN] [3 NaN NaN]]" + columns, ""},
	})
}

func TestSelectRejectsMisspelledKeyWithoutEmptyCells(t *testing.T) {
	model := dataset.InputSpec{ColumnCount: 2, Columns: []string{"temperature", "flow"}, AllowsMissing: true}
	const record, detail = `{"temperature": null, "temprature": 80, "flow": 1}`, `model's column "temperature"`
	newRequest := func(body string) request { return newJSONRequest("", body).withInput(model) }
	runErrorCases(t, []errorCase{
		{"single record", newRequest(`{"data": ` + record + `}`), "invalid /data/temprature", detail},
		{"every record", newRequest("[" + record + "," + record + "]"), "invalid /0/temprature", detail},
		{"missing token", newCSVRequest("", "temperature,temprature,flow\nNA,80,1\n").withInput(model), "invalid 2:2", detail},
		{"a record repeats the value under both keys", newRequest(`[{"temperature": 1, "temprature": 1, "flow": 1}, {"temprature": 2}]`), "invalid /1/temprature", detail},
		{"fit", newJSONRequest("", `[{"temprature": 1}, {"temperature": 2}, {"temperature": 3}]`), "invalid /0/temprature", detail},
	})
	trained := model
	trained.Schema = &dataset.Schema{Columns: []dataset.Column{{Name: "temprature", Role: dataset.UnusedRole}}}
	runValidCases(t, []validCase{
		{"a column of the training table", newRequest("[" + record + "]").withInput(trained), "[[NaN] [1]] columns[temperature flow]", ""},
		{"both selected for a fit", newJSONRequest("columns=flow,flows", `[{"flow": 1}, {"flows": 2}]`), "[[1 NaN] [NaN 2]] columns[flow flows]", ""},
	})
}
