package table

import (
	"slices"
	"strings"
	"testing"

	"latentd/internal/dataset"
)

// newDatedRequest returns a CSV request in which @ abbreviates a timestamp up to the last digit of its minutes.
func newDatedRequest(query, body string) request {
	return newCSVRequest(query, strings.ReplaceAll(body, "@", "2026-05-04T00:0"))
}

const (
	longCSV       = "time,tag,value\n@0,a,1\n@0,b,10\n@1,a,2\n@1,b,20\n"
	twoTimeLabels = " labels[2026-05-04T00:00 2026-05-04T00:01]"
	wideSummary   = "[[1 2] [10 20]] columns[a b]" + twoTimeLabels
)

var (
	wideModelInput = dataset.InputSpec{ColumnCount: 2, Columns: []string{"a", "b"}, AllowsMissing: true}
	longModelInput = dataset.InputSpec{
		ColumnCount: 2, Columns: []string{"a", "b"}, AllowsMissing: true, Schema: &dataset.Schema{NameColumn: "tag", ValueColumn: "value"},
	}
	valueModelInput = dataset.InputSpec{ColumnCount: 1, Columns: []string{"value"}, AllowsMissing: true}
)

var validLongCases = []validCase{
	{"ordered by time", newDatedRequest("", longCSV), wideSummary, `2 names in "tag", with the values of "value", in 2 rows`},
	{"ordered by name, unusual headers", newDatedRequest("", "x,when,what\n1,@0,a\n2,@1,a\n10,@0,b\n20,@1,b\n"), wideSummary, "long format"},
	{"newest first", newDatedRequest("", "time,tag,value\n@1,a,2\n@1,b,20\n@0,a,1\n@0,b,10\n"), wideSummary, ""},
	{"no header", newDatedRequest("header=false", "@0,a,1\n@0,b,10\n@1,a,2\n@1,b,20\n"), wideSummary, ""},
	{"columns names unnamed data", newDatedRequest("header=false&columns=t,n,v", "@0,a,1\n@0,b,10\n@1,a,2\n@1,b,20\n"), wideSummary, ""},
	{"absent row", newDatedRequest("", "time,tag,value\n@1,a,2\n@0,b,10\n@1,b,20\n"), "[[NaN 2] [10 20]] columns[a b]" + twoTimeLabels, ""},
	{"spaces around a name", newJSONRequest("", `[{"t": 0, "tag": "a", "v": 1}, {"t": 0, "tag": "b", "v": 10}, {"t": 1, "tag": " a", "v": 2}, {"t": 1, "tag": "b", "v": 3}]`),
		"[[1 2] [10 3]] columns[a b]", ""},
	{"numeric names", newDatedRequest("", "time,sensor_id,temp\n@0,7,1\n@0,8,10\n@1,7,2\n@1,8,20\n"), "[[1 2] [10 20]] columns[7 8]" + twoTimeLabels, ""},
	{"other columns", newDatedRequest("", "time,unit,table,_value,_field\n@0,V,0,1,a\n@1,V,0,2,a\n@0,V,1,10,b\n@1,V,1,20,b\n"), wideSummary, `"unit", "table"`},
	{"one name with a constant number", newDatedRequest("", "time,table,_value,_field\n@0,0,1,a\n@1,0,2,a\n"), "[[1 2]] columns[a]" + twoTimeLabels, ""},
	{"two name columns", newDatedRequest("", "time,host,metric,value\n@0,x,a,1\n@0,y,a,2\n@0,x,b,3\n@1,x,a,4\n@1,y,a,5\n@1,x,b,6\n"),
		"[[1 4] [2 5] [3 6]] columns[x.a y.a x.b]" + twoTimeLabels, ""},
	{"times that never coincide", newDatedRequest("", "entity_id,state,last_changed\na,1,@0\na,unavailable,@2\nb,10,@1\n"),
		"[[1 NaN NaN] [NaN 10 NaN]] columns[a b] labels[2026-05-04T00:00 2026-05-04T00:01 2026-05-04T00:02]", "rarely share a time"},
	{"repeated time", newDatedRequest("", "time,tag,value\n@0,a,1\n@0,a,2\n@0,b,10\n@0,b,20\n"),
		"[[1 2] [10 20]] columns[a b] labels[2026-05-04T00:00 2026-05-04T00:00]", "1 further row"},
	{"forced without times", newCSVRequest("name_column=k", "k,v\na,1\na,2\nb,10\nb,20\n"), "[[1 2] [10 20]] columns[a b]", "n-th value"},
	{"forced value", newDatedRequest("value_column=y", "time,k,x,y\n@0,a,0,1\n@0,b,0,10\n@1,a,0,2\n@1,b,0,20\n"), wideSummary, ""},
	{"columns selects names", newDatedRequest("columns=b", longCSV), "[[10 20]] columns[b]" + twoTimeLabels, ""},
	{"types of long and wide columns", newDatedRequest("types=tag:category,a:identifier", longCSV), "[[10 20]] columns[b]" + twoTimeLabels, ""},
	{"ignore drops a name", newDatedRequest("ignore=a", longCSV), "[[10 20]] columns[b]" + twoTimeLabels, ""},
	{"forced with sequences", newCSVRequest("name_column=k&sequence_column=run", "run,step,k,v\nx,0,a,1\ny,0,a,2\nx,0,b,10\ny,0,b,20\n"),
		"[[1 2] [10 20]] columns[a b] ends[1 2] ids[x y]", ""},
	{"JSON sequences", newJSONRequest("name_column=k", `{"sequences": [[{"k": "a", "v": 1}, {"k": "b", "v": 10}], [{"k": "b", "v": 20}]]}`),
		"[[1 NaN] [10 20]] columns[a b] ends[1 2]", ""},
	{"model of wide data", newDatedRequest("", "time,n,v\n@0,c,5\n@0,B,10\n@0,a,1\n@1,a,2\n@1,B,20\n").withInput(wideModelInput),
		"[[1 2] [10 20]] columns[a B]" + twoTimeLabels, `does not read: "c"`},
	{"one record", newJSONRequest("", `{"data": {"tag": "b", "value": 3}}`).withInput(longModelInput), "[[NaN] [3]] columns[a b]", `no row for "a"`},
	{"wide data for a model of long data", newDatedRequest("", "time,a,b\n@0,1,10\n@1,2,20\n").withInput(longModelInput), wideSummary, ""},

	{"bad quality", newDatedRequest("", "time,tag,value,DataQuality\n@0,a,1,Good\n@0,b,0,Comm Fail\n@1,a,2,Good\n@1,b,20,good\n"),
		"[[1 2] [NaN 20]] columns[a b]" + twoTimeLabels, "made 1 value missing"},
	{"quality of a row", newCSVRequest("", "a,b,Quality\n1,2,Good\n3,x,Bad\n5,6,\n"), "[[1 NaN 5] [2 NaN 6]] columns[a b]", ""},
	{"quality by header", newCSVRequest("", "a.Value,b.Value,b.Quality,a.Quality\n1,2,Good,Bad\n3,4,Uncertain,Good\n"), "[[NaN 3] [2 NaN]] columns[a.Value b.Value]", ""},
	{"quality by position", newCSVRequest("", "a,Status,b,Status\n1,Good,2,Bad\n3,Bad,4,Good\n"), "[[1 NaN] [NaN 4]] columns[a b]", ""},
	{"quality by number", newCSVRequest("", "T1,T2,T2_q,T1_q\n1,2,Good,Bad\n3,4,Bad,Good\n"), "[[NaN 3] [2 NaN]] columns[T1 T2]", ""},
	{"OPC codes", newCSVRequest("", "a,quality\n1,192\n2,24\n3,216\n4,64\n"), "[[1 NaN 3 NaN]] columns[a]", ""},
	{"questionable flag", newCSVRequest("", "a,Questionable\n1,False\n2,True\n"), "[[1 NaN]] columns[a]", ""},
	{"quality under any header", newCSVRequest("", "a,Güte\n1,Good\n2,Comm Fail\n"), "[[1 NaN]] columns[a]", ""},
	{"quality in the model's schema", newJSONRequest("", `{"data": {"value": 1, "q": 0}}`).withInput(dataset.InputSpec{
		ColumnCount: 1, Columns: []string{"value"}, AllowsMissing: true, Schema: &dataset.Schema{Columns: []dataset.Column{{Name: "q", Role: dataset.QualityRole}}},
	}), "[[NaN]] columns[value]", ""},
}

func TestSelectReshapesTable(t *testing.T) { runValidCases(t, validLongCases) }

func TestSelectKeepsOtherTables(t *testing.T) {
	for name, r := range map[string]request{
		"state of a machine":     newDatedRequest("", "time,mode,value\n@0,a,1\n@1,b,2\n@2,a,3\n@3,b,4\n"),
		"transactions by day":    newCSVRequest("", "date,kind,value\n2026-01-01,a,1\n2026-01-01,a,2\n2026-01-01,b,3\n2026-01-01,b,4\n"),
		"two measurements":       newDatedRequest("", "time,machine,value,rpm\n@0,a,1,5\n@0,b,2,6\n@1,a,3,7\n@1,b,4,9\n"),
		"one name":               newDatedRequest("", "time,tag,value\n@0,a,1\n@1,a,2\n@2,a,3\n@3,a,4\n"),
		"no times":               newCSVRequest("", "tag,value,note\na,1,x\nb,2,x\na,3,x\nb,4,x\n"),
		"sequence_column":        newDatedRequest("sequence_column=tag", "time,tag,value\n@0,a,1\n@1,a,2\n@0,b,3\n@1,b,4\n"),
		"ignored names":          newDatedRequest("ignore=tag", "time,tag,value\n@0,a,1\n@0,b,2\n@1,a,3\n@1,b,4\n"),
		"selected values":        newDatedRequest("columns=value", "time,tag,value\n@0,a,1\n@0,b,2\n@1,a,3\n@1,b,4\n"),
		"model without a schema": newDatedRequest("", "time,tag,value,quality\n@0,a,1,Good\n@0,b,2,Bad\n@1,a,3,Good\n@1,b,4,Good\n").withInput(valueModelInput),
		"ignored quality":        newCSVRequest("ignore=quality", "value,quality\n1,Good\n2,Bad\n3,Good\n4,Good\n"),
		"declared type":          newCSVRequest("types=quality:category", "value,quality\n1,Good\n2,Bad\n3,Good\n4,Good\n"),
		"quality of wine":        newCSVRequest("", "value,quality\n1,5\n2,6\n3,3\n4,8\n"),
		"rating":                 newCSVRequest("", "value,quality\n1,Good\n2,Poor\n3,Good\n4,Bad\n"),
		"quality of a product":   newCSVRequest("", "value,weld_quality\n1,good\n2,bad\n3,good\n4,good\n"),
		"status of a machine":    newCSVRequest("", "value,status\n1,OK\n2,Error\n3,OK\n4,OK\n"),
		"class labels":           newCSVRequest("", "value,label\n1,good\n2,bad\n3,good\n4,good\n"),
	} {
		t.Run(name, func(t *testing.T) {
			data := r.mustRead(t)
			if data.Columns[0] != "value" || !slices.Equal(data.Values[0], []float64{1, 2, 3, 4}) {
				t.Errorf("got %s, want the column value unchanged; notes %q", summarizeData(data), data.Notes)
			}
		})
	}
}

var invalidLongCases = []errorCase{
	{"invalid value", newDatedRequest("", "time,tag,value\n@1,a,2\n@1,b,x\n@0,a,1\n@0,b,10\n@2,b,1\n"), "invalid 3:3", `"x"`},
	{"missing name", newDatedRequest("", longCSV+"@2,,5\n"), "invalid 6:2", "the name is missing"},
	{"unknown name_column", newDatedRequest("name_column=tags", longCSV), "invalid /name_column", `did you mean "tag"`},
	{"one column for both", newDatedRequest("name_column=tag&value_column=tag", longCSV), "invalid /value_column", "two columns"},
	{"two value columns", newCSVRequest("name_column=k", "k,x,y\na,1,2\n"), "invalid /value_column", "has 2"},
	{"no name column", newCSVRequest("value_column=x", "x,y\n1,2\n"), "invalid /name_column", "no column of names"},
	{"unknown name", newDatedRequest("columns=c", longCSV), "invalid /columns", `such as "a", "b"`},
	{"no name of the model", newJSONRequest("", `{"data": {"tag": "c", "value": 3}}`).withInput(longModelInput), "invalid /data", `it has ["c"]`},
	{"absent row", newDatedRequest("", longCSV+"@2,b,5\n").withInput(dataset.InputSpec{}), "invalid 6:3", "no row at that time"},
	{"bad quality", newCSVRequest("", "a,quality\n1,Good\n2,Bad\n").withInput(dataset.InputSpec{}), "invalid 3:1", `unless it is good in "quality"`},
}

func TestSelectRejectsInvalidLongFormat(t *testing.T) { runErrorCases(t, invalidLongCases) }
