package table

import (
	"fmt"
	"testing"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

var (
	numericOrSymbolicInput = dataset.InputSpec{Type: dataset.NumbersOrSymbols}
	orderedInput           = dataset.InputSpec{Ordered: true}
)

const fleetCSV = "id,time,x,n\nb,1,10,1\n007,1,20,2\nb,2,11,3\n7,1,30,0\n007,2,21,5\n"

func TestSelectAppliesOptions(t *testing.T) {
	runValidCases(t, []validCase{
		{"defaults", newCSVRequest("", "ID,x,Label,site,gone\n4,1,0,a,\n5,2,1,b,NA\n"), "[[1 2]] columns[x] labels[4 5]", `empty: "gone"`},
		{"selected", newCSVRequest("columns=LABEL,x", "x,y,label\n1,2,3\n"), "[[3] [1]] columns[label x]", ""},
		{"ignored", newCSVRequest("ignore=y,time", "time,x,y\n1,2,3\n"), "[[2]] columns[x]", ""},
		{"ignored by index", newJSONRequest("", `{"data": [[1, 2]], "ignore": [0]}`), "[[2]]", ""},
		{"named, then matched", newJSONRequest("columns=rpm,temp", `[[1, 2]]`).withInput(pumpInput), "[[2] [1]] columns[temp rpm]", ""},
		{"named with a time", newCSVRequest("columns=x", "10:00,1\n"), "[[1]] columns[x] labels[10:00]", ""},
		{"matched by name", newCSVRequest("", "note, RPM ,x,Temp\nhi,2,3,\n").withInput(pumpInput), "[[NaN] [2]] columns[Temp RPM]", ""},
		{"exact case first", newCSVRequest("", "Temp,temp,rpm\n1,2,3\n").withInput(pumpInput), "[[2] [3]] columns[temp rpm]", ""},
		{"matched by position", newCSVRequest("", "1,2").withInput(pumpInput), "[[1] [2]]", ""},
		{"one row with a time and a missing value", newCSVRequest("", "2026-03-01,,2,").withInput(pumpInput), "[[NaN] [2]] labels[2026-03-01]", ""},
		{"an empty first column", newCSVRequest("", ",1,2\n,3,4").withInput(pumpInput), "[[1 3] [2 4]]", "empty"},
		{"a missing value keeps its position", newJSONRequest("", `[[2, null]]`).withInput(twoColumnInput), "[[2] [NaN]]", ""},
		{"names that the model lacks", newJSONRequest("columns=a,b", `{"data": {"id": "p", "a": null, "b": 2, "c": "x"}}`).withInput(twoColumnInput),
			"[[NaN] [2]] columns[a b] labels[p]", ""},
		{"stored missing tokens", newJSONRequest("missing=9", `[-1, 9, 3]`).withInput(dataset.InputSpec{MissingTokens: []string{"-1", "9"}, AllowsMissing: true}),
			"[[NaN NaN 3]] missing[-1 9]", ""},
		{"numbers or symbols, numbers", newCSVRequest("", "state,x\nok,1\n").withInput(numericOrSymbolicInput), "[[1]] columns[x]", "state"},
		{"numbers or symbols, symbols", newCSVRequest("", "time,state\n1,ok\n").withInput(numericOrSymbolicInput), "[[0]] columns[state] symbols[ok] labels[1]", ""},
		{"a single column of labels", newCSVRequest("", "label\n3\n").withInput(symbolicInput), "[[0]] columns[label] symbols[3]", ""},
		{"adjacent sequences", newCSVRequest("sequence_column=m", "m,x\na,1\na,2\nb,3\n"), "[[1 2 3]] columns[x] ends[2 3] ids[a b]", ""},
		{"interleaved sequences", newCSVRequest("sequence_column=id&weight_column=n", fleetCSV), "[[10 11 20 21 30]] columns[x] " +
			"weights[1 3 2 5 0] ends[2 4 5] ids[b 007 7] order[0 2 1 4 3] labels[1 1 2 1 2]", ""},
		{"row weights", newJSONRequest("row_weights=2,0.5", `[1, 2]`), "[[1 2]] weights[2 0.5]", ""},
	})
}

func TestSelectRejectsInvalidOptions(t *testing.T) {
	runErrorCases(t, []errorCase{
		{"a key in two cases", newJSONRequest("", `{"data": [{"temp": 1, "rpm": 2}, {"Temp": 3, "rpm": 4}]}`).withInput(pumpInput), "invalid /data/1/Temp", "use the same column name"},
		{"absent from the data", newJSONRequest("", `{"data": {"temp": 1, "rmp": 2}}`).withInput(pumpInput), "invalid /data", `did you mean "rmp"`},
		{"a token in one record", newJSONRequest("", `{"data": {"temp": "x", "rpm": 2}}`).withInput(pumpInput), "invalid /data/temp", `"x"`},
		{"a token in one row", newCSVRequest("", "1,x").withInput(pumpInput), "invalid 1:2", `"x"`},
		{"two that match", newCSVRequest("", "Temp,TEMP,rpm\n1,2,3\n").withInput(pumpInput), "invalid", "both named"},
		{"too many", newJSONRequest("", `[[1, 2, null]]`).withInput(pumpInput), "invalid", "reads 2 columns, but the data gives 3"},
		{"a row sent flat", newJSONRequest("", `{"data": [1, 2]}`).withInput(pumpInput), "invalid /data", "[[…]]"},
		{"two for symbols", newCSVRequest("", "a,b\nx,1\n").withInput(symbolicInput), "invalid", `"a", "b"`},
		{"only times", newCSVRequest("", "time\n1\n"), "invalid", `"columns"`},
		{"all ignored", newCSVRequest("ignore=a", "a\n1\n"), "invalid", "no column is left"},
		{"unknown column", newCSVRequest("columns=tmep", cleanCSV), "invalid /columns", `did you mean "temp"`},
		{"selected twice", newCSVRequest("columns=temp,Temp", cleanCSV), "invalid", "list it once"},
		{"too few names", newJSONRequest("columns=a", `[[1, 2]]`), "invalid /columns", "1 name"},
		{"name of an unnamed column", newJSONRequest("ignore=a", `[[1, 2]]`), "invalid /ignore", "no names"},
		{"no sequence", newCSVRequest("sequence_column=m", "m,x\na,1\n,2\n"), "invalid 3:1", "every row"},
		{"sequences twice", newJSONRequest("sequence_column=0", `{"sequences": [[[1, 2]]]}`), "invalid /sequence_column", "already"},
		{"weights not allowed", newJSONRequest("row_weights=1", `[1]`).withInput(orderedInput), "invalid /row_weights", "does not apply"},
		{"weights twice", newCSVRequest("row_weights=1&weight_column=rpm", cleanCSV), "invalid /row_weights", "one of them"},
		{"too few weights", newJSONRequest("row_weights=1", `[1, 2]`), "invalid /row_weights", "1 weight for 2 rows"},
		{"negative weight", newJSONRequest("row_weights=2,-1", `[1, 2]`), "invalid /row_weights/1", "negative"},
		{"negative in a column", newCSVRequest("weight_column=temp", cleanCSV), "invalid 3:1", "negative"},
		{"missing weight", newCSVRequest("weight_column=n", "x,n\n1,\n"), "invalid 2:2", "missing"},
		{"no weight at all", newJSONRequest("row_weights=0,0", `[1, 2]`), "invalid /row_weights", "above 0"},
	})
}

func TestLocateMapsReorderedRows(t *testing.T) {
	data := newCSVRequest("sequence_column=id&columns=n,x", fleetCSV).mustRead(t)
	if got, want := data.Locate(1, 0), (apierror.Location{Line: 4, Column: 4}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSelectSharesColumnsWithoutMutation(t *testing.T) {
	table, _, _ := newCSVRequest("", "a,b\n1,-200\nNA,2\n").readTable()
	changed, _ := table.Select(Selection{missing: []string{"-200"}}, numericInput)
	unchanged, _ := table.Select(Selection{}, numericInput)
	if &changed.Values[0][0] != &unchanged.Values[0][0] {
		t.Error("a column that needed no change was copied")
	}
	if got := fmt.Sprint(changed.Values[1], unchanged.Values[1]); got != "[NaN 2] [-200 2]" {
		t.Errorf("got %s", got)
	}
}
