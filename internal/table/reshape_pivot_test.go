package table

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
)

func formatMinute(minute int) string {
	return time.Date(2026, 5, 4, 0, minute, 0, 0, time.UTC).Format(time.DateTime)
}

// TestLongFormatEqualsWideFormat melts random tables, with any order of rows and columns, absent rows and bad values.
func TestLongFormatEqualsWideFormat(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		rowCount, nameCount := 5+random.IntN(200), 2+random.IntN(30)
		header, order := []string{"when", "what", "x", "Quality"}, random.Perm(4)
		formatLine := func(cells []string) string {
			return strings.Join([]string{cells[order[0]], cells[order[1]], cells[order[2]], cells[order[3]]}, ",")
		}
		want := make(map[string][]float64)
		var lines []string
		for i := range nameCount {
			name := fmt.Sprint("name ", i)
			for row := range rowCount {
				value, quality, draw := random.NormFloat64(), "Good", random.IntN(10)
				want[name] = append(want[name], value)
				if draw < 2 && i > 0 && row > 0 {
					want[name][row], quality = math.NaN(), "Bad"
				}
				if quality == "Good" || draw == 0 {
					lines = append(lines, formatLine([]string{formatMinute(row), name, fmt.Sprint(value), quality}))
				}
			}
		}
		if seed%2 == 0 {
			random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		}
		data := newCSVRequest("", formatLine(header)+"\n"+strings.Join(lines, "\n")).mustRead(t)
		if len(data.Columns) != nameCount {
			t.Fatalf("seed %d: got the columns %q, want %d", seed, data.Columns, nameCount)
		}
		for i, name := range data.Columns {
			if fmt.Sprint(data.Values[i]) != fmt.Sprint(want[name]) {
				t.Fatalf("seed %d, %s: got %v, want %v", seed, name, data.Values[i], want[name])
			}
		}
	}
}

func TestSelectRecordsLongFormatInSchema(t *testing.T) {
	data := newDatedRequest("", "time,tag,value,unit,quality\n@0,a,1,V,Good\n@0,b,10,A,Good\n@1,a,2,V,Bad\n@1,b,20,A,Good\n").
		withInput(dataset.InputSpec{IsTraining: true, AllowsMissing: true}).mustRead(t)
	want := []dataset.Column{
		{Name: "time", Type: dataset.TimestampColumn, Role: dataset.TimeRole},
		{Name: "a", Type: dataset.NumberColumn, Role: dataset.FeatureRole, Unit: "V"},
		{Name: "b", Type: dataset.NumberColumn, Role: dataset.FeatureRole, Unit: "A"},
		{Name: "quality", Type: dataset.CategoryColumn, Role: dataset.QualityRole},
	}
	if got := data.Schema; !slices.Equal(got.Columns, want) || got.NameColumn != "tag" || got.ValueColumn != "value" || got.SamplingInterval != time.Minute {
		t.Errorf("got %+v, want the columns %+v", got, want)
	}
}

// newLongTable returns a table of rowCount rows, in which nameCount names take turns and rowsPerTime rows share a time.
func newLongTable(t testing.TB, rowCount, nameCount, rowsPerTime int) *Table {
	t.Helper()
	body := []byte("tag,time,value\n")
	for row := range rowCount {
		body = fmt.Appendf(body, "PLANT.T%d.PV,%s,%.3f\n", row%nameCount, formatMinute(row/rowsPerTime), math.Sin(float64(row)))
	}
	table, _, err := newCSVRequest("", string(body)).readTable()
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestPivotReservesItsMemory(t *testing.T) {
	const rowCount, nameCount = 2000, 1000
	table, reserver := newLongTable(t, rowCount, nameCount, 1), new(countingReserver)
	if _, err := table.Select(Selection{Reserver: reserver}, numericInput); err != nil || reserver.reservedBytes < 8*rowCount*nameCount {
		t.Errorf("got %d reserved bytes and the error %v, want at least the size of the wide table", reserver.reservedBytes, err)
	}
	if _, err := table.Select(Selection{Reserver: &countingReserver{limit: 1 << 20}}, numericInput); !errors.Is(err, errOutOfMemory) {
		t.Errorf("got %v, want the reserver's error", err)
	}
}

func TestPivotRejectsSparseTable(t *testing.T) {
	table := newLongTable(t, 20_000, 2000, 1)
	_, err := table.Select(Selection{}, numericInput)
	if apiError, ok := errors.AsType[*apierror.Error](err); !ok || apiError.Code != apierror.TooLarge || !strings.Contains(apiError.Detail, "sequence_column") {
		t.Errorf("got %v, want too_large with the options that avoid it", err)
	}
	data, err := table.Select(Selection{columns: []string{"PLANT.T7.PV"}}, numericInput)
	if err != nil || data.RowCount() != 10 {
		t.Errorf("got the error %v, want the 10 rows of the selected name", err)
	}
}

func BenchmarkPivot(b *testing.B) {
	table := newLongTable(b, 2_000_000, 20, 20)
	for b.Loop() {
		if _, err := table.Select(Selection{NoLabels: true}, numericInput); err != nil {
			b.Fatal(err)
		}
	}
}
