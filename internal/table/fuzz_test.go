package table

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

// checkInvariants requires a client error, or data that satisfies the invariants of dataset.Data.
func checkInvariants(t *testing.T, r request) {
	if table, _, err := r.readTable(); table != nil && err == nil {
		described, err := table.WithSchema(Selection{})
		if err != nil || described.Schema() != nil && described.Schema().Validate() != nil {
			t.Fatalf("the table cannot be stored with a valid schema: %v", err)
		}
	}
	for _, r.input = range []dataset.InputSpec{
		numericInput, symbolicInput, pumpInput, longModelInput, twoColumnInput,
		{Type: dataset.NumbersOrSymbols, Ordered: true}, trainingInput, mixedInput, orderedTrainingInput,
		{ColumnCount: 1, Ordered: true, Schema: &dataset.Schema{Decimal: dataset.DecimalComma, Columns: []dataset.Column{{Role: dataset.FeatureRole}}}},
	} {
		data, err := r.readData()
		if _, isClientError := errors.AsType[*apierror.Error](err); err != nil && !isClientError {
			t.Fatalf("got %v, want a client error", err)
		}
		if data == nil {
			continue
		}
		ends := data.SequenceEnds()
		if data.RowCount() == 0 || ends[0] == 0 || ends[len(ends)-1] != data.RowCount() || !slices.IsSorted(data.Symbols) ||
			r.input.ColumnCount > 0 && data.ColumnCount() != r.input.ColumnCount || data.RowLabels != nil && len(data.RowLabels) != data.RowCount() {
			t.Fatalf("invalid shape: %s", summarizeData(data))
		}
		if r.input.IsTraining && data.Schema.Validate() != nil {
			t.Fatalf("invalid schema: %+v", data.Schema)
		}
		if data.Times != nil && len(data.Times) != data.RowCount() {
			t.Fatalf("got %d times for %d rows", len(data.Times), data.RowCount())
		}
		if r.input.Ordered && data.Times != nil && sortSequences(data, data.Times) != nil {
			t.Fatalf("the times %v are not sorted", data.Times)
		}
		for column, values := range data.Values {
			if len(values) != data.RowCount() || slices.ContainsFunc(values, func(value float64) bool {
				return math.IsInf(value, 0) || math.IsNaN(value) && !r.input.AllowsMissing
			}) {
				t.Fatalf("invalid column: %s", summarizeData(data))
			}
			if data.Locate(data.RowCount()-1, column) == (apierror.Location{}) {
				t.Fatal("a cell has no location")
			}
		}
	}
}

func FuzzReadBody(f *testing.F) {
	seeds := []request{newNPYRequest("'>i2'", "True", "(1, 2)", "1234"), newCSVRequest("", fleetCSV), newCSVRequest("", typedCSV)}
	for _, r := range slices.Concat(validLongCases, validObjectCases, validCSVCases, validJSONCases) {
		seeds = append(seeds, r.request)
	}
	for _, r := range slices.Concat(invalidLongCases, invalidObjectCases, invalidCSVCases, invalidJSONCases) {
		seeds = append(seeds, r.request)
	}
	seeds = append(seeds, newTimeRequest("", "a;b", "3/1/26;23:59", "3/2/26;0:01", ";"), newTimeRequest("", "ts", "1773396060", "1773396000"))
	for _, body := range []string{
		"time,device,a,b\n@0,x,$1,---\n@0,y,$2,6\n,,,\n@1,x,$3,7\n@1,y,$4,8\nMax,,$4,8\n", "a,b\n1,2\na,b\n3,4\n", "3,001\n",
		"time,tag,value\n@0:01,a,1\n@0:02,b,2\n@1:01,a,3\n@1:03,b,4\n", "k,a\nDec 31 23:59:00,1\nJan  1 00:00:00,2\n",
	} {
		seeds = append(seeds, newDatedRequest("", body))
	}
	queries := []string{"", "sequence_column=id", "header=true", "header=false", "decimal=comma", "delimiter=space", "columns=a,b", "types=a:boolean,b:category", "time_column=a&timezone=Europe/Berlin",
		"name_column=tag", "value_column=1"}
	for i, r := range seeds {
		f.Add(uint8(max(slices.Index(contentTypes, r.contentType), 0)), uint8(i%2*i), r.body)
	}
	f.Fuzz(func(t *testing.T, contentType, query uint8, body string) {
		checkInvariants(t, request{
			contentType: contentTypes[int(contentType)%len(contentTypes)], query: queries[int(query)%len(queries)], body: body,
		})
	})
}

// FuzzJSONFastPath requires that the fast path accepts only valid JSON, and gives the same table as the decoder.
func FuzzJSONFastPath(f *testing.F) {
	for _, seed := range []string{`[1.50, "a"]`, `{"a": null, "b": -1e3}`, `"x"`, `[1,]`, `[01, 2]`, `{"a":1,"b":"\n"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, row string) {
		for _, firstRow := range []string{`1`, `[1, 2]`, `{"a": 1, "b": 2}`} {
			initialTable, _, _ := newJSONRequest("", "["+firstRow+"]").readTable()
			rows, fast := strings.Repeat(row+",", 9), &builder{Table: *initialTable} // long enough for the SIMD loops
			parsedBytes := (&jsonReader{table: fast}).readRowsFast(&inputBuffer{reader: strings.NewReader(rows), sizes: defaultBufferSizes, ctx: context.Background()}, ',', func(text []byte) int { return len(text) })
			if parsedBytes == 0 {
				continue
			}
			slow, _, err := newJSONRequest("", "["+firstRow+","+rows[:parsedBytes-1]+"]").readTable()
			if err != nil || !json.Valid([]byte("["+rows[:parsedBytes-1]+"]")) || !bytes.Equal(encodeTable(t, slow), encodeTable(t, &fast.Table)) {
				t.Fatalf("%q after %s: %v", row, firstRow, err)
			}
		}
	})
}

// FuzzCSVFastPath requires that encoding/csv gives the same table for all input that the fast path accepts.
func FuzzCSVFastPath(f *testing.F) {
	for _, seed := range []string{"1.50,a\r\n\n, \n\"b,c\", 2,", "\"\",\"\"\n", "1,\"a\"\"b\"", "1,\"a\nb\"", "1,2,3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l := csvLayout{delimiter: ',', columnCount: 2, numberFormat: decimalPointFormat}
		var chunks [2]chunk
		for i := range chunks {
			chunks[i].text, chunks[i].columns = []byte(strings.Repeat(text, 9)), make([]column, l.columnCount)
			chunks[i].firstLine = 1
		}
		fast, slow := &chunks[0], &chunks[1]
		if !l.parseFast(fast) {
			return
		}
		if err := l.parseSlow(slow); err != nil || !bytes.Equal(encodeTable(t, &fast.Table), encodeTable(t, &slow.Table)) {
			t.Fatalf("%q: %v", text, err)
		}
	})
}
