package table

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/models"
)

func newRandomMatrix(rowCount, columnCount int) *mat.Dense {
	random := rand.New(rand.NewPCG(3, 4))
	values := make([]float64, rowCount*columnCount)
	for i := range values {
		values[i] = 100 * random.NormFloat64()
	}
	return mat.NewDense(rowCount, columnCount, values)
}

// formatMatrix returns the text of each row of matrix, formatted with rowFormat and cellFormat.
func formatMatrix(matrix *mat.Dense, rowFormat func(row int, cells string) string, cellFormat func(column int, value []byte) string) []string {
	rowCount, columnCount := matrix.Dims()
	lines, cells := make([]string, rowCount), make([]string, columnCount)
	for row := range lines {
		for column := range cells {
			cells[column] = cellFormat(column, strconv.AppendFloat(nil, matrix.At(row, column), 'g', -1, 64))
		}
		lines[row] = rowFormat(row, strings.Join(cells, ","))
	}
	return lines
}

func formatValue(_ int, value []byte) string       { return string(value) }
func formatMember(column int, value []byte) string { return fmt.Sprintf(`"x%d": %s`, column, value) }

func newRowFormatter(opening, closing string) func(int, string) string {
	return func(_ int, cells string) string { return opening + cells + closing }
}

// encodeInAllFormats returns matrix as a request in each format.
func encodeInAllFormats(t testing.TB, matrix *mat.Dense) map[string]request {
	records := formatMatrix(matrix, newRowFormatter("{", "}"), formatMember)
	return map[string]request{
		"csv":     newCSVRequest("", strings.Join(formatMatrix(matrix, newRowFormatter("", "\r\n"), formatValue), "")),
		"rows":    newJSONRequest("", `{"data": [`+strings.Join(formatMatrix(matrix, newRowFormatter("[", "]"), formatValue), ", ")+`], "missing": []}`),
		"records": newJSONRequest("", "["+strings.Join(records, ",\n")+"]"),
		"ndjson":  newJSONRequest("", strings.Join(records, "\n")).withContentType(ndjsonMediaType),
		"npy":     encodeWithNpyio(t, matrix),
	}
}

func checkMatrix(t *testing.T, name string, data *dataset.Data, want *mat.Dense) {
	t.Helper()
	if _, columnCount := want.Dims(); data.ColumnCount() != columnCount {
		t.Fatalf("%s: got %d columns, want %d", name, data.ColumnCount(), columnCount)
	}
	for column, values := range data.Values {
		if !slices.Equal(values, mat.Col(nil, column, want)) {
			t.Fatalf("%s: column %d differs", name, column)
		}
	}
}

func TestReadBodyParsesLargeInputExactly(t *testing.T) {
	for _, matrix := range []*mat.Dense{newRandomMatrix(45_000, 3), newRandomMatrix(30, 1500)} {
		for name, r := range encodeInAllFormats(t, matrix) {
			for _, size := range []int64{int64(len(r.body)), -1, math.MaxInt64} {
				t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
					table, err := ReadBody(context.Background(), strings.NewReader(r.body), size, r.contentType, new(fields.Set))
					if err != nil {
						t.Fatal(name, err)
					}
					data, err := table.Select(Selection{}, numericInput)
					if err != nil {
						t.Fatal(name, err)
					}
					checkMatrix(t, name, data, matrix)
				})
			}
		}
	}
	series := newRandomMatrix(130_000, 1)
	values := formatMatrix(series, newRowFormatter("", ""), formatValue)
	checkMatrix(t, "one line", newCSVRequest("", strings.Join(values, " ")).withContentType(textMediaType).mustRead(t), series)
	formatList := func(values []string) string { return "[" + strings.Join(values, ",") + "]" }
	data := newJSONRequest("", `{"sequences": [`+formatList(values[:70_001])+","+formatList(values[70_001:])+"]}").mustRead(t)
	checkMatrix(t, "sequences", data, series)
	if !slices.Equal(data.SequenceOffsets, []int{70_001, 130_000}) {
		t.Errorf("ends %v", data.SequenceOffsets)
	}
}

// Labels that resemble the end of a row must not affect the splitting of input into chunks.
func TestReadBodyParsesLabelsContainingDelimiters(t *testing.T) {
	matrix := newRandomMatrix(50_000, 2)
	labels := make([]string, 50_000)
	for row := range labels {
		labels[row] = []string{"a},b", strconv.Itoa(row) + ".10", "r" + strconv.Itoa(row)}[row%3]
		if row%9973 == 0 {
			labels[row] = "é\"\n,"
		}
	}
	records := formatMatrix(matrix, func(row int, cells string) string {
		label, _ := json.Marshal(labels[row])
		return fmt.Sprintf(`{%s, "id": %s}`, cells, label)
	}, formatMember)
	lines := formatMatrix(matrix, func(row int, cells string) string {
		return cells + `,"` + strings.ReplaceAll(labels[row], `"`, `""`) + "\"\n"
	}, formatValue)
	for _, r := range []request{newJSONRequest("", "["+strings.Join(records, ",")+"]"), newCSVRequest("", "a,b,id\n"+strings.Join(lines, ""))} {
		t.Run(r.contentType, func(t *testing.T) {
			data := r.mustRead(t)
			checkMatrix(t, r.contentType, data, matrix)
			if !slices.Equal(data.RowLabels, labels) {
				t.Errorf("%s: the labels differ", r.contentType)
			}
		})
	}
}

func TestReadBodyPreservesLongMultilineCell(t *testing.T) {
	rows := strings.Repeat("1,a\n", 50_000)
	for _, lineCount := range []int{70_000, 400_000} {
		t.Run(strconv.Itoa(lineCount), func(t *testing.T) {
			longCell := strings.Repeat("x\n", lineCount) + "y"
			data := newCSVRequest("", "a,id\n"+rows+`2,"`+longCell+"\"\n"+rows).mustRead(t)
			if data.RowCount() != 100_001 || data.RowLabels[50_000] != longCell {
				t.Errorf("a cell of %d lines was changed", lineCount)
			}
		})
	}
}

func TestParseChunkRecordsTrailingEmptyLine(t *testing.T) {
	l := csvLayout{delimiter: ',', columnCount: 1, numberFormat: decimalPointFormat}
	for _, text := range []string{"1\n2\n\n", "1\n\"a\"\"b\"\n\n"} {
		c := &chunk{text: []byte(text), firstLine: 1}
		c.columns = make([]column, 1)
		l.parseChunk(c)
		if c.firstEmptyLine != 3 {
			t.Errorf("%q: the first empty line is %d", text, c.firstEmptyLine)
		}
	}
}

// Otherwise the rows after each blank line would use the decoder, which is several times as slow.
func TestJSONFastPathSkipsBlankLines(t *testing.T) {
	c := &chunk{text: []byte("1\n2\n \r\n3\n\n"), firstLine: 5}
	c.columns = make([]column, 1)
	(&fastRowParser{format: formatValues, terminator: '\n'}).parseChunk(c)
	if c.rowCount != 3 || c.parsedBytes != len(c.text) || c.lines.findLine(2) != 8 {
		t.Errorf("%d rows were read, of %d bytes, on the lines %v", c.rowCount, c.parsedBytes, c.lines)
	}
}

func TestLocateCellReturnsNDJSONLine(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, row := range []string{"%d", "[%d, 1.5]", `{"a": %d}`} {
		t.Run(row, func(t *testing.T) {
			var body strings.Builder
			for line := 1; body.Len() < 3*batchBytes; line++ {
				switch choice := random.IntN(10_000); {
				case choice == 0: // an escape sequence, which the fast path rejects
					fmt.Fprintf(&body, strings.Replace(row, "%d", `"\u003%d%s"`, 1), strconv.Itoa(line)[0]-'0', strconv.Itoa(line)[1:])
				case choice < 6000:
					fmt.Fprintf(&body, row, line)
				case choice < 7000:
					body.WriteString(" \r")
				}
				body.WriteString("\n")
			}
			table, _, err := newJSONRequest("", body.String()).withContentType(ndjsonMediaType).readTable()
			if err != nil {
				t.Fatal(err)
			}
			for i, line := range table.columns[0].cells {
				if got := table.locateCell(i, 0).Line; got != int(line) {
					t.Fatalf("%s: the row on line %v is located on line %d", row, line, got)
				}
			}
		})
	}
}

func TestReadBodyReservesColumnsAndLargeBuffers(t *testing.T) {
	for _, matrix := range []*mat.Dense{newRandomMatrix(2, 2000), newRandomMatrix(100_000, 1)} {
		for name, r := range encodeInAllFormats(t, matrix) {
			t.Run(name, func(t *testing.T) {
				_, err := ReadBody(memory.WithReserver(t.Context(), &countingReserver{limit: 1 << 20}), strings.NewReader(r.body), -1, r.contentType, new(fields.Set))
				if apiError, ok := errors.AsType[*apierror.Error](err); !ok || apiError.Code != apierror.Busy {
					t.Errorf("%s of %d bytes: %v", name, len(r.body), err)
				}
			})
		}
	}
}

func TestReadBodyLocatesErrorsInLargeInput(t *testing.T) {
	rows, lines := `{"data": [`+strings.Repeat("[1.5,2],", 300_000), "a,b\n\n"+strings.Repeat("1.5,2\r\n", 400_000)
	var sparse, symbols strings.Builder
	for i := range models.MaxSymbols + 1 {
		fmt.Fprintf(&sparse, "{\"k%d\": 1},", i)
		fmt.Fprintf(&symbols, "s%d ", i)
	}
	runErrorCases(t, []errorCase{
		{"token in JSON", newJSONRequest("", rows+`[1,"x"],[1,2]]}`), "invalid /data/300000/1", `"x"`},
		{"short JSON row", newJSONRequest("", rows+`[1],[1,2]]}`), "invalid /data/300000", "1 value"},
		{"bad JSON number", newJSONRequest("", rows+`[01,2],[1,2]]}`), "malformed /data/300000", fmt.Sprint("byte ", len(rows)+2)},
		{"trailing comma", newJSONRequest("", rows+`]}`), "malformed /data/300000", "trailing commas"},
		{"token in CSV", newCSVRequest("", lines+"1,x\r\n"), "invalid 400003:2", `"x"`},
		{"short CSV line", newCSVRequest("", lines+"1\r\n"+lines), "invalid 400003:2", "1 cell"},
		{"unbalanced quote", newCSVRequest("", lines+"1,2\"\r\n"+lines), "invalid 400003:0", "quote"},
		{"oversized line", newCSVRequest("", strings.Repeat("1,", maxWindowBytes)), "too_large 1:0", "longer"},
		{"wide CSV", newCSVRequest("", strings.Repeat("1,", maxColumnCount+1)), "too_large 1:0", "columns"},
		{"wide JSON", newJSONRequest("", "[["+strings.Repeat("1,", maxColumnCount+1)), "too_large /0", "columns"},
		{"wide for a model", newCSVRequest("", strings.Repeat("1,", models.MaxColumns)+"1"), "too_large", "transpose"},
		{"too many symbols", newCSVRequest("", symbols.String()).withContentType(textMediaType).withInput(symbolicInput), "too_large 1:100001", "symbols"},
	})
	if _, err := newJSONRequest("", "["+sparse.String()).readData(); err == nil || !strings.Contains(err.Error(), "keys in common") {
		t.Errorf("records with no key in common: %v", err)
	}
}

func measureAllocation(work func()) int {
	var before, terminator runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&terminator)
	return int(terminator.TotalAlloc - before.TotalAlloc)
}

func TestReadBodyBoundsAllocationOverhead(t *testing.T) {
	const rowCount, maxOverheadBytes = 1_000_000, 32 << 20
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("under the race detector, a sync.Pool drops items on purpose")
	}
	for _, r := range []request{
		newCSVRequest("", strings.Repeat("1.25,2.25,3.25,4.25,5.25,6.25\n", rowCount)),
		newJSONRequest("", "["+strings.Repeat("[1.25,2.25,3.25,4.25,5.25,6.25],", rowCount)+"[1,2,3,4,5,6]]"),
		newNPYRequest("'|u1'", "False", "(1000000, 6)", strings.Repeat("123456", rowCount)),
	} {
		t.Run(r.contentType, func(t *testing.T) {
			if got, dataBytes := measureAllocation(func() { r.mustRead(t) }), 8*6*rowCount; got > dataBytes+maxOverheadBytes {
				t.Errorf("%s: %d bytes allocated for %d of data", r.contentType, got, dataBytes)
			}
		})
	}
}

func TestReadBodyRejectsWideLineBeforeSplitting(t *testing.T) {
	r := newCSVRequest("", "a,b\n\r\n\"x\","+strings.Repeat("1,", 900_000)+"\n")
	var err error
	got := measureAllocation(func() { _, err = r.readData() })
	if err == nil || !strings.HasPrefix(err.Error(), "line 3: the table has more than") || got > 16<<20 {
		t.Errorf("%d bytes allocated, and the error %v", got, err)
	}
}

func TestReadBodyDoesNotAllocateDeclaredSize(t *testing.T) {
	body := newNPYRequest("'<f8'", "False", "(1000000000, 4)", strings.Repeat("\x00", 200_000)).body
	for _, size := range []int64{-1, 1 << 40} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			var err error
			got := measureAllocation(func() {
				_, err = ReadBody(context.Background(), strings.NewReader(body), size, npyMediaType, new(fields.Set))
			})
			if err == nil || got > 8<<20 {
				t.Errorf("size %d: %d bytes allocated, and the error %v", size, got, err)
			}
		})
	}
}

func TestReserveRowsDoesNotExtrapolateLongToken(t *testing.T) {
	const rowCount = 2000 // small enough that a failure does not exhaust memory
	token, padding := strings.Repeat("x", 100_000), strings.Repeat(" ", maxWindowBytes/2)
	for name, r := range map[string]request{
		"values": newCSVRequest("", token+"\n"+strings.Repeat("a ", rowCount)).withContentType(textMediaType),
		"spaces": newCSVRequest("", token+"\n"+strings.Repeat(" ", rowCount)+"\na b").withContentType(textMediaType),
		"CSV":    newCSVRequest("header=false", token+padding+"\n"+padding+"a\n"+strings.Repeat("a\n", rowCount)),
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			if got := measureAllocation(func() { _, _, err = r.readTable() }); err != nil || got > 32<<20 {
				t.Errorf("%s: %d bytes allocated, and the error %v", name, got, err)
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	for name, r := range encodeInAllFormats(b, newRandomMatrix(300_000, 8)) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(r.body)))
			for b.Loop() {
				r.mustRead(b)
			}
		})
	}
}

func BenchmarkOneRecord(b *testing.B) {
	body := []byte(`{"model": "pump", "data": {"a": 1.5, "b": 2.9, "c": 81.5, "d": 4, "e": 0.25, "f": 6.1, "g": 7, "h": 8.125}}`)
	input := dataset.InputSpec{ColumnCount: 8, Columns: strings.Split("abcdefgh", "")}
	var reader bytes.Reader
	for b.Loop() {
		reader.Reset(body)
		table, err := ReadBody(context.Background(), &reader, int64(len(body)), jsonMediaType, new(fields.Set))
		if err == nil {
			_, err = table.Select(Selection{}, input)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
