package table

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// sensorTable is a random table of readings, one a minute, with a record number and a time column.
type sensorTable struct {
	names  []string
	values [][]float64
}

const sensorRowCount = 30

func generateSensorTable(random *rand.Rand) (table sensorTable) {
	table.names = []string{"inlet", "flow", "level", "speed"}[:2+random.IntN(3)]
	for range table.names {
		values := make([]float64, sensorRowCount)
		for row := range values {
			values[row] = float64(random.IntN(4000)-1000) / 8
		}
		table.values = append(table.values, values)
	}
	return table
}

func formatSensorTime(row int) string {
	return time.Date(2026, 5, 4, 0, row, 0, 0, time.UTC).Format(time.DateTime)
}

// formatWide returns the table as CSV with its columns in random order.
func (s sensorTable) formatWide(random *rand.Rand, delimiter, valueFormat string, formatName func(string) string) string {
	order := random.Perm(len(s.names) + 2)
	var text strings.Builder
	writeRow := func(cells []string) {
		permuted := make([]string, len(cells))
		for i, column := range order {
			permuted[i] = cells[column]
		}
		text.WriteString(strings.Join(permuted, delimiter) + "\n")
	}
	var header []string
	for _, name := range slices.Concat([]string{"n", "logged"}, s.names) {
		header = append(header, formatName(name))
	}
	writeRow(header)
	for row := range sensorRowCount {
		cells := []string{fmt.Sprint(100 + row), formatSensorTime(row)}
		for _, values := range s.values {
			cells = append(cells, fmt.Sprintf(valueFormat, values[row]))
		}
		writeRow(cells)
	}
	return text.String()
}

// formatLong returns the table as CSV with one reading in each row, grouped by time or by name.
func (s sensorTable) formatLong(random *rand.Rand, isGroupedByName bool) string {
	text, order := "logged,tag,value\n", random.Perm(len(s.names))
	for i := range sensorRowCount * len(order) {
		row, column := i/len(order), order[i%len(order)]
		if isGroupedByName {
			row, column = i%sensorRowCount, order[i/sensorRowCount]
		}
		text += fmt.Sprintf("%s,%s,%v\n", formatSensorTime(row), s.names[column], s.values[column][row])
	}
	return text
}

func (s sensorTable) assertEqual(t *testing.T, data *dataset.Data) {
	t.Helper()
	if data.ColumnCount() != len(s.names) || len(data.Times) != sensorRowCount {
		t.Fatalf("got the columns %q and %d times, want %q", data.Columns, len(data.Times), s.names)
	}
	for i, name := range s.names {
		column := dataset.FindName(data.Columns, name)
		if column < 0 || !slices.Equal(data.Values[column], s.values[i]) {
			t.Fatalf("column %s is not %v in %s", name, s.values[i], summarizeData(data))
		}
	}
}

// scoreWithNewModel fits a lagged Gaussian to the CSV text body, and returns its log density for each row of the CSV text probe.
func scoreWithNewModel(t *testing.T, body, probe string) []float64 {
	t.Helper()
	options := new(fields.Set)
	if err := options.AddText("lags", "1"); err != nil {
		t.Fatal(err)
	}
	fit, err := catalog.PrepareFit("gaussian", options, nil)
	if err != nil {
		t.Fatal(err)
	}
	document, _, err := fit.Run(t.Context(), newCSVRequest("", body).withInput(fit.Input()).mustRead(t), func(models.Progress) {})
	if err != nil {
		t.Fatal(err)
	}
	scores, err := document.Model.(models.Scorer).Score(t.Context(), newCSVRequest("", probe).withInput(document.Input()).mustRead(t), models.InferenceOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return scores.LogDensities
}

func TestSelectIsIndependentOfTableLayout(t *testing.T) {
	keepName := func(name string) string { return name }
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 1))
		table := generateSensorTable(random)
		fitted := newTrainingRequest("", table.formatWide(random, ",", "%v V", keepName)).fitInput(t)
		probe := table.formatWide(random, ",", "%.0f", keepName)
		expectedScores := scoreWithNewModel(t, table.formatWide(random, ",", "%v", keepName), probe)
		for layout, body := range map[string]string{
			"plain":         table.formatWide(random, ",", "%v", keepName),
			"upper case":    table.formatWide(random, "\t", "%v", strings.ToUpper),
			"quoted":        table.formatWide(random, ",", `"%v"`, func(name string) string { return `" ` + name + `"` }),
			"units":         table.formatWide(random, ",", "%v V", keepName),
			"title":         "Plant export\n" + table.formatWide(random, ",", "%v", keepName),
			"long, by time": table.formatLong(random, false),
			"long, by name": table.formatLong(random, true),
		} {
			t.Run(fmt.Sprint(layout, " ", seed), func(t *testing.T) {
				training := newTrainingRequest("", body).mustRead(t)
				table.assertEqual(t, training)
				if training.Schema.SamplingInterval != time.Minute {
					t.Errorf("got the sampling interval %v, want 1m", training.Schema.SamplingInterval)
				}
				table.assertEqual(t, newCSVRequest("", body).withInput(fitted).mustRead(t))
				if scores := scoreWithNewModel(t, body, probe); !floats.EqualApprox(scores, expectedScores, 1e-9) {
					t.Errorf("the fitted model gives the scores %v, expected %v", scores, expectedScores)
				}
			})
		}
	}
}
