package table

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

func encodeTable(t testing.TB, table *Table) []byte {
	var buffer bytes.Buffer
	if written, err := table.WriteTo(&buffer); err != nil || written != int64(buffer.Len()) {
		t.Fatalf("wrote %d of %d bytes: %v", written, buffer.Len(), err)
	}
	return buffer.Bytes()
}

func newSizedReader(content []byte) (io.Reader, int64) {
	return bytes.NewReader(content), int64(len(content))
}

func TestLoadCellsLoadsOnlyRequestedColumns(t *testing.T) {
	table, _, _ := validCase{request: newCSVRequest("", "id,x,y,z\n"+strings.Repeat("pump,1.50,2,3\n", 50_000))}.readTable()
	want := table.Cells()
	want[0], want[2] = nil, nil
	r, size := newSizedReader(encodeTable(t, table))
	if got, err := LoadCells(r, size, []int{3, 1}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d columns (%v), want only columns 1 and 3", len(got), err)
	}
}

func TestTableStorageRoundTrip(t *testing.T) {
	large := validCase{name: "large", request: newCSVRequest("", "id,x\n"+strings.Repeat("pump,1.50\n", 150_000))}
	for _, r := range slices.Concat(validCSVCases, validJSONCases, []validCase{large}) {
		t.Run(r.name, func(t *testing.T) {
			table, set, _ := r.readTable()
			loaded, err := Load(newSizedReader(encodeTable(t, table)))
			if err != nil {
				t.Fatal(r.name, err)
			}
			got, err := loaded.Select(ReadSelection(set, r.input), r.input)
			if err != nil {
				t.Fatal(r.name, err)
			}
			want := r.mustRead(t)
			if last := want.RowCount() - 1; summarizeData(got) != summarizeData(want) || !slices.Equal(got.Notes, want.Notes) ||
				got.Locate(last, 0) != want.Locate(last, 0) {
				t.Errorf("%s: got %.200s, want %.200s", r.name, summarizeData(got), summarizeData(want))
			}
		})
	}
}

func newFullData() *dataset.Data {
	return &dataset.Data{
		Values: [][]float64{{1, 0, 1}}, Columns: []string{"state"}, Symbols: []string{"hot", "ok"}, MissingTokens: []string{"?"},
		Weights: []float64{1, 0.5, 2}, SequenceOffsets: []int{2, 3}, SequenceIDs: []string{"a", "b"}, InputPositions: []int{0, 2, 1}, Notes: []string{"a note"},
	}
}

func TestDataStorageRoundTrip(t *testing.T) {
	typed := &dataset.Data{Values: [][]float64{{1}, {0}}, Categories: [][]string{nil, {"open"}}, Times: []int64{-5}, Schema: &dataset.Schema{
		Columns:    []dataset.Column{{Name: "inlet", Type: dataset.NumberColumn, Role: dataset.FeatureRole, Unit: "°C"}},
		NameColumn: "tag", ValueColumn: "value", TimeFormat: "dmy", Timezone: "Europe/Berlin", SamplingInterval: time.Minute,
	}}
	for _, want := range []*dataset.Data{typed, newFullData(), {Values: [][]float64{{1}, {2}}}, {Values: [][]float64{{1}}, Symbols: []string{}}} {
		t.Run(summarizeData(want), func(t *testing.T) {
			var buffer bytes.Buffer
			if err := WriteData(&buffer, want); err != nil {
				t.Fatal(err)
			}
			if got, err := LoadData(newSizedReader(buffer.Bytes())); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v and %v, want %+v", got, err, want)
			}
		})
	}
}

func readFixture(t *testing.T, name string) []byte {
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// The fixtures are in the released storage format: never regenerate them.
func TestLoadReadsVersion1(t *testing.T) {
	table, err := Load(newSizedReader(readFixture(t, "table.v1")))
	if err != nil {
		t.Fatal(err)
	}
	data, err := table.Select(Selection{}, numericInput)
	if err != nil {
		t.Fatal(err)
	}
	if got := summarizeData(data); got != "[[1.5 NaN 1200]] columns[x] labels[007 1,50 c]" || data.Locate(2, 0) != (apierror.Location{Line: 5, Column: 2}) {
		t.Errorf("got %s, ending at %+v", got, data.Locate(2, 0))
	}
	if data, err = LoadData(newSizedReader(readFixture(t, "data.v1"))); err != nil || !reflect.DeepEqual(data, newFullData()) {
		t.Errorf("got %+v and %v", data, err)
	}
}

func TestLoadDetectsCorruption(t *testing.T) {
	for _, test := range []struct {
		fixture string
		load    func(io.Reader, int64) error
	}{
		{"table.v1", func(r io.Reader, size int64) error { _, err := Load(r, size); return err }},
		{"table.v1", func(r io.Reader, size int64) error { _, err := LoadCells(r, size, nil); return err }},
		{"data.v1", func(r io.Reader, size int64) error { _, err := LoadData(r, size); return err }},
	} {
		t.Run(test.fixture, func(t *testing.T) {
			encoded := readFixture(t, test.fixture)
			if err := test.load(newSizedReader(encoded)); err != nil {
				t.Fatal(err)
			}
			for i := range encoded {
				flipped := slices.Clone(encoded)
				flipped[i] ^= 0x10
				if test.load(bytes.NewReader(encoded[:i]), int64(len(encoded))) == nil || test.load(newSizedReader(flipped)) == nil {
					t.Fatalf("%s: corruption at byte %d was not detected", test.fixture, i)
				}
			}
		})
	}
}

func TestLoadReturnsReadErrors(t *testing.T) {
	encoded := readFixture(t, "table.v1")
	for i := range encoded {
		failingReader := io.MultiReader(bytes.NewReader(encoded[:i]), iotest.ErrReader(io.ErrClosedPipe))
		if _, err := Load(failingReader, int64(len(encoded))); !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("after %d bytes, got %v", i, err)
		}
	}
}

func TestWriteDataReturnsWriteErrors(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if err := WriteData(writer, newFullData()); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkStorage(b *testing.B) {
	table, _, _ := encodeWithNpyio(b, newRandomMatrix(300_000, 8)).readTable()
	encoded := encodeTable(b, table)
	for name, run := range map[string]func() error{
		"write": func() error { _, err := table.WriteTo(io.Discard); return err },
		"load":  func() error { _, err := Load(newSizedReader(encoded)); return err },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(encoded)))
			for b.Loop() {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestTableStorageKeepsUnitsAndDeclaredTypes(t *testing.T) {
	table, _, _ := newCSVRequest("", "inlet,valve\n20,1\n").readTable()
	table, err := table.WithTypes(DeclaredTypes{"valve": dataset.CategoryColumn})
	if err != nil {
		t.Fatal(err)
	}
	table.columns[0].unit = "°C"
	loaded, err := Load(newSizedReader(encodeTable(t, table)))
	if err != nil || loaded.columns[0].unit != "°C" || loaded.columns[1].declaredType != dataset.CategoryColumn {
		t.Errorf("got %+v and %v", loaded, err)
	}
}

func TestWriteToKeepsVersion1Bytes(t *testing.T) {
	want := readFixture(t, "table.v1")
	table, err := Load(newSizedReader(want))
	if err != nil || !bytes.Equal(encodeTable(t, table), want) {
		t.Errorf("the encoding of a version 1 table changed (%v)", err)
	}
}
