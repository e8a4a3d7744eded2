package handlers

import (
	"encoding/binary"
	"encoding/csv"
	"encoding/json/v2"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/models"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func captureBody(t *testing.T, write func(*bodyWriter) error) string {
	t.Helper()
	client := httptest.NewRecorder()
	out := &bodyWriter{textBuffer: new(textBuffer), writer: client}
	if err := write(out); err != nil {
		t.Fatal(err)
	}
	if err := out.flush(); err != nil {
		t.Fatal(err)
	}
	return client.Body.String()
}

func encodeCSV(t *testing.T, e *resultEncoder) string {
	t.Helper()
	resp, err := e.newCSVResponse()
	if err != nil {
		t.Fatal(err)
	}
	return captureBody(t, resp.body)
}

// newInterleavedEncoder returns an encoder for rows whose sequence IDs in input order are b, a, a, b.
func newInterleavedEncoder(requestedFields models.FieldMask) *resultEncoder {
	data := &dataset.Data{
		Values: [][]float64{{0, 3, 1, 2}}, InputPositions: []int{0, 3, 1, 2}, SequenceOffsets: []int{2, 4}, SequenceIDs: []string{"b", `a"`},
		RowLabels: []string{"t0", "t1", "t2", "t3"},
	}
	result := &catalog.Result{
		Totals: []catalog.Total{{Name: "sum", Value: math.Inf(-1), BySequence: []float64{math.Inf(-1), 1e21}}},
		Series: []models.Series{
			models.NewSeries("value", []float64{0, math.Inf(1), 0.1, 2e-7}),
			{Name: "word", Values: [][]float64{{0, 1, 0, 0}}, Symbols: []string{"ok", "=1+1"}, Nested: true},
		},
		StreamState: "state",
	}
	return newResultEncoder(result, data, []catalog.UsedModel{{Field: "model", Version: "pump@3"}}, requestedFields)
}

func TestEncodings(t *testing.T) {
	totalsOnly := newInterleavedEncoder(models.FieldMask{"sum"})
	totalsOnly.Series = nil
	bySequence := newInterleavedEncoder(models.FieldMask{"sum", "sequences"})
	bySequence.Series, bySequence.data.SequenceIDs, bySequence.Notes = nil, nil, []string{"a note"}
	forecast := newInterleavedEncoder(models.FieldMask{"ahead", "row_labels"})
	forecast.Totals = nil
	forecast.Series = []models.Series{{Name: "ahead", Values: [][]float64{{1, 2}, {3, 4}}, Nested: true, Unaligned: true, ColumnNames: []string{"x", "y"}}}

	for name, c := range map[string]struct {
		encoder   *resultEncoder
		json, csv string
	}{
		"rows in input order": {newInterleavedEncoder(nil),
			`{"model":"pump@3","sum":"-Infinity","value":[0,0.1,2e-7,"Infinity"],"word":[["ok"],["ok"],["ok"],["=1+1"]],` +
				`"sequences":[{"id":"b","length":2,"sum":"-Infinity"},{"id":"a\"","length":2,"sum":1e+21}],` +
				`"row_labels":["t0","t1","t2","t3"],"stream_state":"state","notes":[]}`,
			"row_label,sequence,value,word_0\nt0,b,0,ok\nt1,\"a\"\"\",0.1,ok\nt2,\"a\"\"\",2e-7,ok\nt3,b,Infinity,\"'=1+1\"\n"},
		"one total": {totalsOnly, `{"model":"pump@3","sum":"-Infinity"}`, "sum\n-Infinity\n"},
		"totals by position": {bySequence,
			`{"model":"pump@3","sum":"-Infinity","sequences":[{"id":0,"length":2,"sum":"-Infinity"},` +
				`{"id":1,"length":2,"sum":1e+21}],"notes":["a note"]}`,
			"sequence,length,sum\n0,2,-Infinity\n1,2,1e+21\n"},
		"unaligned series": {forecast,
			`{"model":"pump@3","ahead":[[1,3],[2,4]],"row_labels":["t0","t1","t2","t3"]}`, "ahead_x,ahead_y\n1,3\n2,4\n"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := captureBody(t, c.encoder.writeJSON); got != c.json+"\n" {
				t.Errorf("got  %swant %s", got, c.json)
			}
			if got := encodeCSV(t, c.encoder); got != c.csv {
				t.Errorf("got\n%swant\n%s", got, c.csv)
			}
		})
	}
}

func TestLongJSONSeriesRoundTrip(t *testing.T) {
	const rowCount = 30_011
	random := rand.New(rand.NewPCG(1, 2))
	table, lists := numeric.NewColumns(7, rowCount), numeric.NewColumns(3, rowCount)
	for row := range rowCount {
		for _, column := range table {
			column[row] = math.Exp(20*random.NormFloat64()) * float64(random.IntN(3)-1)
		}
		lists[0][row], lists[1][row], lists[2][row] = random.NormFloat64(), float64(random.IntN(2)), float64(random.IntN(10+row/20_000))
	}
	lists[0][5000] = math.NaN()
	result := &catalog.Result{Series: []models.Series{
		models.NewNestedSeries("table", table), models.NewSeries("list", lists[0]), {Name: "flags", Values: lists[1:2], IsBoolean: true}, models.NewSeries("path", lists[2]),
	}}
	for _, order := range [][]int{nil, random.Perm(rowCount)} {
		var got struct {
			Table  [][]float64 `json:"table"`
			List   []*float64  `json:"list"`
			Truths []bool      `json:"flags"`
			Path   []int       `json:"path"`
		}
		if err := json.Unmarshal([]byte(captureBody(t, newResultEncoder(result, &dataset.Data{InputPositions: order}, nil, nil).writeJSON)), &got); err != nil {
			t.Fatal(err)
		}
		if len(got.Table) != rowCount || len(got.List) != rowCount || len(got.Truths) != rowCount || len(got.Path) != rowCount {
			t.Fatal("a series has the wrong length")
		}
		for row := range rowCount {
			position := row
			if order != nil {
				position = order[row]
			}
			isEqual := slices.EqualFunc(got.Table[position], table, func(value float64, column []float64) bool { return value == column[row] })
			if !isEqual || (got.List[position] == nil) != (row == 5000) || (row != 5000 && *got.List[position] != lists[0][row]) ||
				got.Truths[position] != (lists[1][row] == 1) || got.Path[position] != int(lists[2][row]) {
				t.Fatalf("row %d does not read back", row)
			}
		}
	}
}

func TestLongCSVResponseRoundTrip(t *testing.T) {
	const rowCount = 20_011
	random := rand.New(rand.NewPCG(3, 4))
	columns := numeric.NewColumns(4, rowCount)
	for row := range rowCount {
		numeric.SetRow(columns, row, []float64{random.NormFloat64(), random.Float64(), math.Exp(50 * random.NormFloat64()), float64(row % 12)})
	}
	columns[0][7000], columns[2][rowCount-1] = math.Inf(-1), math.Inf(1)
	result := &catalog.Result{Series: []models.Series{models.NewNestedSeries("table", columns[:3]), models.NewSeries("path", columns[3])}}
	order := random.Perm(rowCount)
	lines, err := csv.NewReader(strings.NewReader(encodeCSV(t, newResultEncoder(result, &dataset.Data{InputPositions: order}, nil, nil)))).ReadAll()
	if err != nil || len(lines) != 1+rowCount {
		t.Fatalf("%d lines: %v", len(lines), err)
	}
	for row, position := range order {
		for j, column := range columns {
			if got, err := strconv.ParseFloat(lines[1+position][j], 64); err != nil || got != column[row] {
				t.Fatalf("row %d has %q for %v", row, lines[1+position][j], column[row])
			}
		}
	}
}

func TestNPYRecords(t *testing.T) {
	perRow := newInterleavedEncoder(nil)
	if _, err := perRow.newNPYResponse(); err == nil {
		t.Error("symbols were sent as numbers")
	}
	perRow.Series[1] = models.NewNestedSeries("pair", [][]float64{{1, 2, 3, 4}, {5, 6, 7, 8}})
	totals := newInterleavedEncoder(nil)
	totals.Series = nil
	for e, want := range map[*resultEncoder]struct {
		descr  string
		values []float64
	}{
		perRow: {"[('value', '<f8'), ('pair', '<f8', (2,))], 'fortran_order': False, 'shape': (4,)}",
			[]float64{0, 1, 5, 0.1, 3, 7, 2e-7, 4, 8, math.Inf(1), 2, 6}},
		totals: {"[('sum', '<f8')], 'fortran_order': False, 'shape': (2,)}", []float64{math.Inf(-1), 1e21}},
	} {
		resp := modeltest.Must(e.newNPYResponse())
		file := captureBody(t, resp.body)
		start := 10 + int(binary.LittleEndian.Uint16([]byte(file[8:])))
		values := make([]float64, (len(file)-start)/8)
		modeltest.Must(binary.Decode([]byte(file[start:]), binary.LittleEndian, values))
		if !strings.HasPrefix(file, "\x93NUMPY\x01\x00") || start%64 != 0 || file[start-1] != '\n' ||
			strings.TrimSpace(file[10:start]) != "{'descr': "+want.descr || !slices.Equal(values, want.values) {
			t.Errorf("the file is %q, with the values %v", file[:start], values)
		}
		if !slices.Contains(resp.headers, header{"Content-Length", strconv.Itoa(len(file))}) {
			t.Errorf("the headers are %v for %d bytes", resp.headers, len(file))
		}
	}
}

func TestWriteCSVTextEscapesFormulas(t *testing.T) {
	for text, want := range map[string]string{
		"=A1": "'=A1", "+A1": "'+A1", "-2+3": "'-2+3", "@SUM(A1)": "'@SUM(A1)", "\t =A1": "'\t =A1",
		"-1.5": "-1.5", "a,\"b\"\nc": "a,\"b\"\nc", "": "", "温度": "温度",
	} {
		line := captureBody(t, func(out *bodyWriter) error {
			out.writeCSVText(text)
			return nil
		})
		if cells, err := csv.NewReader(strings.NewReader(line)).Read(); err != nil || len(cells) != 1 || cells[0] != want {
			t.Errorf("%q reads back as %q (%v), want %q", text, cells, err, want)
		}
	}
}

func TestEncodingDoesNotAllocatePerCell(t *testing.T) {
	const rowCount = 1000
	values := make([]float64, rowCount)
	labels := make([]string, rowCount)
	for i := range values {
		values[i], labels[i] = math.Sqrt(float64(i)), "-a label"
	}
	result := &catalog.Result{Series: []models.Series{models.NewNestedSeries("x", [][]float64{values, values})}}
	e := newResultEncoder(result, &dataset.Data{RowLabels: labels}, nil, nil)
	table, _ := e.newCSVResponse()
	out := &bodyWriter{textBuffer: new(textBuffer)}
	for _, write := range []func(*bodyWriter) error{e.writeJSON, table.body} {
		if allocations := testing.AllocsPerRun(3, func() { _ = write(out); out.drain() }); allocations > 10 {
			t.Errorf("%v allocations for %d rows", allocations, rowCount)
		}
	}
}

// maxWriteRecorder is a ResponseWriter that records only the size of the largest write.
type maxWriteRecorder struct {
	http.ResponseWriter
	maxBytes int
}

func (w *maxWriteRecorder) Write(bytes []byte) (int, error) {
	w.maxBytes = max(w.maxBytes, len(bytes))
	return len(bytes), nil
}

func TestLongStringsDoNotEnlargeChunks(t *testing.T) {
	const rowCount = 2000
	longStrings := []string{strings.Repeat("a", 5000)}
	symbols := &catalog.Result{Series: []models.Series{{Name: "data", Values: numeric.NewColumns(1, rowCount), Symbols: longStrings}}}
	explained := &catalog.Result{Series: []models.Series{models.NewSeries("x", make([]float64, rowCount))}, Columns: longStrings}
	for row := range rowCount {
		explained.Explanations = append(explained.Explanations, detector.Explanation{Row: row, Columns: make([]detector.Deviation, 1)})
	}
	for _, result := range []*catalog.Result{symbols, explained} {
		e := newResultEncoder(result, &dataset.Data{Values: numeric.NewColumns(1, rowCount)}, nil, nil)
		for _, write := range []func(*bodyWriter) error{e.writeJSON, modeltest.Must(e.newCSVResponse()).body} {
			client := new(maxWriteRecorder)
			out := &bodyWriter{textBuffer: new(textBuffer), writer: client}
			if err := errors.Join(write(out), out.flush()); err != nil || client.maxBytes > cellBytes*cellsPerChunk {
				t.Errorf("%d bytes were buffered at once (%v)", client.maxBytes, err)
			}
		}
	}
}

func TestNegotiateTableFormat(t *testing.T) {
	for want, accepts := range map[string][]string{
		"":      {"", "*/*", "application/json, text/csv;q=0.5", "text/csv;q=0", "application/x-npy;q=0.1, */*"},
		"csv":   {"text/csv", "text/csv, */*;q=0.1", "*/*, text/csv", "application/json;q=0.5, text/csv"},
		"x-npy": {"application/x-npy", "text/csv;q=0.9, application/x-npy"},
	} {
		for _, accept := range accepts {
			if got := negotiateTableFormat(accept); got != want {
				t.Errorf("Accept: %s gave %q", accept, got)
			}
		}
	}
}
