package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
)

var validJSONCases = []validCase{
	{"values", newJSONRequest("", `{"data": [1, -2.5e1, null]}`), "[[1 -25 NaN]]", ""},
	{"rows", newJSONRequest("", `{"data": [[1, 2], [3, null]]}`), "[[1 3] [2 NaN]]", ""},
	{"top-level list", newJSONRequest("", "\ufeff[[1, 2]]"), "[[1] [2]]", ""},
	{"one record", newJSONRequest("", `{"data": {"a": 1, "\u0062 ": "2.5"}}`), "[[1] [2.5]] columns[a b]", ""},
	{"records", newJSONRequest("", `[{"a": 1}, {"b": 2, "a": 3}, {"b": 4}]`), "[[1 3 NaN] [NaN 2 4]] columns[a b]", ""},
	{"sequences", newJSONRequest("", `{"data": null, "sequences": [[1, 2], [3]]}`), "[[1 2 3]] ends[2 3]", ""},
	{"sequences of records", newJSONRequest("", `{"sequences": [{"a": 1}, [{"a": 2}, {"a": 3}]]}`), "[[1 2 3]] columns[a] ends[1 3]", ""},
	{"fields after the data", newJSONRequest("", `{"data": [[1, 2]], "columns": ["a", "b"]}`), "[[1] [2]] columns[a b]", ""},
	{"booleans", newJSONRequest("", `[true, false, null]`), "[[1 0 NaN]]", ""},
	{"symbols", newJSONRequest("", `[1, "1", 1.0, 10, 2, " ", "e\u0301", "é", null, true]`).withInput(symbolicInput),
		"[[1 1 1 2 3 0 5 5 NaN 4]] symbols[  1 10 2 true é]", ""},
	{"charset", newJSONRequest("", "{\"data\": {\"\xb0\": 1}}").withContentType("application/json; charset=latin1"), "[[1]] columns[°]", ""},
	{"lines of records", newJSONRequest("", "{\"a\": 1}\r\n\n{\"a\": 2}\n{\"b\": 3, \"a\": 4}").withContentType(ndjsonMediaType),
		"[[1 2 4] [NaN NaN 3]] columns[a b]", ""},
	{"lines of rows", newJSONRequest("", "[1, 2]\n[3, 4]\n").withContentType(ndjsonMediaType), "[[1 3] [2 4]]", ""},
	{"text", newJSONRequest("", "5 22\t5 \r\n\r\n07\r\n").withContentType(textMediaType).withInput(symbolicInput), "[[2 1 2 0]] symbols[07 22 5] ends[3 4]", ""},
	{"text like a table", newJSONRequest("", "1 2\n3 4\n5 6").withContentType(textMediaType), "[[1 2 3 4 5 6]] ends[2 4 6]", "delimiter=space"},
}

func TestReadBodyParsesJSONAndLines(t *testing.T) { runValidCases(t, validJSONCases) }

var invalidJSONCases = []errorCase{
	{"short row", newJSONRequest("", `{"data": [[1, 2], [3], [4, 5]]}`), "invalid /data/1", "has 1 value, but the first has 2"},
	{"long row", newJSONRequest("", `[[1], [2, [3]]]`), "invalid /1", "has 2 values"},
	{"mixed rows", newJSONRequest("", `{"data": [1, [2]]}`), "invalid /data/1", "same structure"},
	{"nested", newJSONRequest("", `{"data": [[[1]]]}`), "invalid /data/0/0", "sequences"},
	{"list in a record", newJSONRequest("", `{"data": [{"a": [1]}]}`), "invalid /data/0/a", "for each row"},
	{"token", newJSONRequest("", `{"data": [[1, 2], [3, "x"]]}`), "invalid /data/1/1", `"x"`},
	{"token in a record", newJSONRequest("", `{"data": {"a/b ": "x"}}`), "invalid /data/a~1b", `"a/b"`},
	{"token in a sequence", newJSONRequest("", `{"sequences": [[1], [2, 3], ["x", 4]]}`), "invalid /sequences/2/0", `"x"`},
	{"overflow", newJSONRequest("", `[1, 1e999]`), "invalid /1", "infinite"},
	{"missing value", newJSONRequest("", `[1, null]`).withInput(dataset.InputSpec{}), "invalid /1", "missing"},
	{"missing value in symbols", newJSONRequest("", `["a", "NA"]`).withInput(dataset.InputSpec{Type: dataset.Symbols}), "invalid /1", "missing"},
	{"empty", newJSONRequest("", `{"data": []}`), "invalid /data", "empty"},
	{"empty row", newJSONRequest("", `{"data": [[]]}`), "invalid /data/0", "empty"},
	{"empty sequence", newJSONRequest("", `{"sequences": [[1], []]}`), "invalid /sequences/1", "empty"},
	{"no sequences", newJSONRequest("", `{"sequences": []}`), "invalid /sequences", "at least one"},
	{"flat sequences", newJSONRequest("", `{"sequences": [1]}`), "invalid /sequences/0", "expected a list"},
	{"data twice", newJSONRequest("", `{"data": [1], "sequences": [[1]]}`), "invalid /sequences", "twice"},
	{"key twice", newJSONRequest("", `[{"a": 1, "a": 2}]`), "invalid /0/a", "twice"},
	{"field twice", newJSONRequest("missing=1", `{"missing": 2, "data": [1]}`), "invalid /missing", "twice"},
	{"option of CSV", newJSONRequest("delimiter=tab", `[1]`), "invalid /delimiter", "does not apply"},
	{"NaN", newJSONRequest("", `{"data": [1, NaN]}`), "malformed /data/1", "write null"},
	{"truncated", newJSONRequest("", `{"data": [1], "model": {"a":`), "malformed /model/a", "truncated"},
	{"no colon", newJSONRequest("", `{"data": [1], "model" {"a":`), "malformed /model", "not valid JSON"},
	{"two values", newJSONRequest("", `[1] [2]`), "malformed", "ndjson"},
	{"a number", newJSONRequest("", `1`), "malformed", "object or list"},
	{"malformed line", newJSONRequest("", "[1]\n\n[2\n").withContentType(ndjsonMediaType), "malformed 3:0", "not valid JSON"},
	{"comma after a line", newJSONRequest("", "[1]\n[2],\n").withContentType(ndjsonMediaType), "malformed 2:0", "no comma"},
	{"token in a line", newJSONRequest("", "1\n\n2\n\"x\"\n").withContentType(ndjsonMediaType), "invalid 4:0", `"x"`},
	{"token in text", newJSONRequest("", "1 2\n\n3 4 x\n").withContentType(textMediaType), "invalid 3:3", `"x"`},
}

func TestReadBodyRejectsInvalidJSONAndLines(t *testing.T) { runErrorCases(t, invalidJSONCases) }

var contentTypes = []string{jsonMediaType, csvMediaType, ndjsonMediaType, textMediaType, npyMediaType}

func TestReadBodyReturnsNilWithoutData(t *testing.T) {
	bodies := []request{newJSONRequest("", `{"dataset": "pump"}`)}
	for _, contentType := range contentTypes {
		bodies = append(bodies, request{contentType: contentType})
		if contentType != npyMediaType {
			bodies = append(bodies, request{contentType: contentType, body: " \r\n"})
		}
	}
	for _, r := range bodies {
		t.Run(r.contentType, func(t *testing.T) {
			if table, _, err := r.readTable(); table != nil || err != nil {
				t.Errorf("%+v gave %v and %v", r, table, err)
			}
		})
	}
}

func TestReadBodyWrapsIOErrors(t *testing.T) {
	cause := errors.New("too long")
	for _, contentType := range contentTypes {
		for _, prefix := range []string{"", "[1", "[1]\n"} {
			t.Run(contentType, func(t *testing.T) {
				body := io.MultiReader(strings.NewReader(prefix), iotest.ErrReader(cause))
				_, err := ReadBody(context.Background(), body, -1, contentType, new(fields.Set))
				if _, isClientError := errors.AsType[*apierror.Error](err); isClientError || !errors.Is(err, cause) {
					t.Errorf("%s, after %q: %v", contentType, prefix, err)
				}
			})
		}
	}
}

func TestReadBodyLocatesSyntaxErrorAcrossBufferBoundaries(t *testing.T) {
	for _, numberCount := range []int{0, 10, 100, 1000, 100_000} {
		body := `{"data": [1], "model": {"emissions": [{"mean": [` + strings.Repeat("0.5,", numberCount) + `NaN]}]}}`
		runErrorCases(t, []errorCase{{"NaN", newJSONRequest("", body), fmt.Sprint("malformed /model/emissions/0/mean/", numberCount), "write null"}})
	}
}

func TestReleaseKeepsSelectedData(t *testing.T) {
	var results []*dataset.Data
	for _, body := range []string{`{"data": {"a": 1, "b": 2, "id": "x"}}`, `{"data": [[3]]}`, `{"data": {"c": 4}}`} {
		table, _, err := newJSONRequest("", body).readTable()
		if err != nil {
			t.Fatal(err)
		}
		data, err := table.Select(Selection{}, numericInput)
		if err != nil {
			t.Fatal(err)
		}
		table.Release()
		results = append(results, data)
	}
	for i, expected := range []string{"[[1] [2]] columns[a b] labels[x]", "[[3]]", "[[4]] columns[c]"} {
		if got := summarizeData(results[i]); got != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}
