package monitor

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
)

func encodeRows(data *dataset.Data) (log []byte) {
	for row := range data.RowCount() {
		log = appendRow(log, logRow{time: data.Times[row]}, data, row)
	}
	return log
}

var logExamples = map[string]*dataset.Data{
	"numbers":    {Values: [][]float64{{1.5, math.NaN()}, {-2, 0}}, Times: []int64{-1, 5}},
	"symbols":    {Values: [][]float64{{1, math.NaN(), 0}}, Symbols: []string{"a", "b\x00"}, Times: []int64{1, 2, 3}},
	"categories": {Values: [][]float64{{0.5, 2}, {0, math.NaN()}}, Categories: [][]string{nil, {"on"}}, Times: []int64{1, 2}},
}

func TestLogRoundTrip(t *testing.T) {
	for name, want := range logExamples {
		t.Run(name, func(t *testing.T) {
			got, err := decodeRows(slices.Collect(iterateRows(encodeRows(want))), want.ColumnCount())
			requireNoError(t, err)
			if !slices.EqualFunc(got.Values, want.Values, floats.Same) || !bytes.Equal(encodeRows(got), encodeRows(want)) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func FuzzDecodeRows(f *testing.F) {
	for _, data := range logExamples {
		f.Add(encodeRows(data), uint8(data.ColumnCount()))
	}
	f.Fuzz(func(t *testing.T, log []byte, columnCount uint8) {
		rows := slices.Collect(iterateRows(log))
		if len(rows) == 0 || columnCount == 0 {
			return
		}
		data, err := decodeRows(rows, int(columnCount))
		if err == nil && (data.RowCount() != len(rows) || data.ColumnCount() != int(columnCount)) {
			t.Errorf("%d rows of %d columns were decoded as %+v", len(rows), columnCount, data)
		}
	})
}
