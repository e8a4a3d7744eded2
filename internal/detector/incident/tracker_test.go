package incident

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"latentd/internal/dataset"
	"latentd/internal/detector/statecodec"
)

var testThresholds = Thresholds{Open: 4, Extend: 2, QuietRows: 8}

// simulateColumns returns two N(0, 1) columns with spikes and, if hasRuns is set, stuck and missing runs.
func simulateColumns(seed uint64, rowCount int, hasRuns bool) [][]float64 {
	random, columns := rand.New(rand.NewPCG(seed, 1)), make([][]float64, 2)
	for j := range columns {
		for len(columns[j]) < rowCount {
			value, length := random.NormFloat64(), 1
			switch draw := random.Float64(); {
			case draw < 0.1:
				value *= 4
			case hasRuns && draw < 0.11:
				value, length = 5*value, random.IntN(30)
			case hasRuns && draw < 0.12:
				value, length = math.NaN(), random.IntN(30)
			}
			columns[j] = append(columns[j], slices.Repeat([]float64{value}, length)...)
		}
		columns[j] = columns[j][:rowCount]
	}
	return columns
}

// newInput returns the rows of columns in [from, to), scored as independent standard Gaussians.
func newInput(columns [][]float64, from, to int) *Input {
	input := &Input{
		Thresholds: testThresholds, Data: &dataset.Data{Values: [][]float64{columns[0][from:to], columns[1][from:to]}},
		RunLengths: MeasureRunLengths(&dataset.Data{Values: simulateColumns(0, 100, false)}),
	}
	for row := range to - from {
		var observed []Column
		for j, values := range input.Data.Values {
			if !math.IsNaN(values[row]) {
				observed = append(observed, Column{Index: j, Contribution: values[row] * values[row], Value: values[row]})
			}
		}
		input.Scores = append(input.Scores, sumContributions(observed)/(2*math.Ln10))
		if input.Scores[row] >= input.Extend {
			input.Evidence = append(input.Evidence, Evidence{Row: row, Cause: Deviation, Columns: SelectColumns(observed)})
		}
	}
	return input
}

func encodeTracker(tracker *Tracker) []byte {
	c := statecodec.NewEncoder(nil)
	tracker.Code(c)
	return c.Buffer()
}

func decodeTracker(content []byte) (*Tracker, error) {
	tracker, c := new(Tracker), statecodec.NewDecoder(content)
	tracker.Code(c)
	return tracker, c.Close()
}

// findIncidentRows returns the start, opened and end row of each incident by searching around each row that can open one.
func findIncidentRows(scores []float64) (incidents [][3]int) {
	findBoundary := func(row, step, maxDistance int) int {
		for next := row + step; next >= 0 && next < len(scores) && (next-row)*step <= maxDistance; next += step {
			if scores[next] >= testThresholds.Extend {
				row = next
			}
		}
		return row
	}
	end := -1
	for row, score := range scores {
		if row > end && score >= testThresholds.Open {
			end = findBoundary(row, 1, testThresholds.QuietRows)
			incidents = append(incidents, [3]int{findBoundary(row, -1, candidateQuietRows), row, end})
		}
	}
	return incidents
}

func TestTrackMatchesBruteForce(t *testing.T) {
	const rowCount = 5000
	input := newInput(simulateColumns(1, rowCount, false), 0, rowCount)
	var actual [][3]int
	for _, i := range new(Tracker).Track(nil, input, 0) {
		actual = append(actual, [3]int{i.Start.Row, i.Opened.Row, i.End.Row})
		if expected := slices.Max(input.Scores[i.Start.Row : i.End.Row+1]); i.MaxScore != expected {
			t.Errorf("incident %d has MaxScore %v, expected %v", i.Ordinal, i.MaxScore, expected)
		}
	}
	if expected := findIncidentRows(input.Scores); len(expected) < 50 || !slices.Equal(actual, expected) {
		t.Errorf("incident rows = %v, expected %v", actual, expected)
	}
}

func TestTrackIsChunkInvariant(t *testing.T) {
	const rowCount = 3000
	columns := simulateColumns(2, rowCount, true)
	trackInChunks := func(t *testing.T, chunkSize int) map[int]string {
		tracker, descriptions := new(Tracker), map[int]string{}
		for from := 0; from < rowCount; from += chunkSize {
			input := newInput(columns, from, min(from+chunkSize, rowCount))
			filter := &Filter{input.Scores, input.Evidence, func(c Column) bool { return c.Index == 0 && c.Value < 0 }, true}
			tracker.ApplyFilter(filter, input.Data.SequenceSpan(0))
			for _, i := range tracker.Track(nil, input, 0) {
				i.Start.Row, i.Opened.Row, i.End.Row = i.Start.Row+from, i.Opened.Row+from, i.End.Row+from
				descriptions[i.Ordinal] = fmt.Sprint(i)
			}
			var err error
			if tracker, err = decodeTracker(encodeTracker(tracker)); err != nil {
				t.Fatal(err)
			}
		}
		return descriptions
	}
	expected := trackInChunks(t, rowCount)
	for _, chunkSize := range []int{1, 7, 100} {
		t.Run(fmt.Sprint(chunkSize), func(t *testing.T) {
			if actual := trackInChunks(t, chunkSize); len(expected) < 50 || !maps.Equal(actual, expected) {
				t.Errorf("incidents = %v, expected %v", actual, expected)
			}
		})
	}
}

func TestTrackReportsCause(t *testing.T) {
	const rowCount, from, to = 300, 50, 200
	for cause, getValue := range map[Cause]func(row int) float64{
		Deviation:  func(row int) float64 { return float64(row * (1 - row%2*2)) },
		LevelShift: func(row int) float64 { return float64(row) },
		Stuck:      func(int) float64 { return 50 },
		Missing:    func(int) float64 { return math.NaN() },
	} {
		t.Run(string(cause), func(t *testing.T) {
			columns := make([][]float64, 2)
			for row := range rowCount {
				columns[0], columns[1] = append(columns[0], math.Sin(float64(row))), append(columns[1], math.Cos(float64(row)))
				if row >= from && row < to {
					columns[1][row] = getValue(row)
				}
			}
			incidents := new(Tracker).Track(nil, newInput(columns, 0, rowCount), 0)
			if len(incidents) != 1 {
				t.Fatalf("incidents = %+v, expected one", incidents)
			}
			if i := incidents[0]; i.Cause != cause || i.IsOpen || i.Start.Row != from || i.End.Row != to-1 || i.Columns[0].Index != 1 {
				t.Errorf("incident = %+v, expected a resolved %s of column 1 in rows [%d, %d)", i, cause, from, to)
			}
		})
	}
}

func FuzzTracker(f *testing.F) {
	const rowCount = 200
	columns := simulateColumns(2, rowCount, true)
	for to := 10; to < rowCount; to += 10 {
		tracker := new(Tracker)
		tracker.Track(nil, newInput(columns, 0, to), 0)
		f.Add(encodeTracker(tracker))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		tracker, err := decodeTracker(content)
		if err != nil || !tracker.HasColumnsBelow(len(columns)) {
			return
		}
		encoded := encodeTracker(tracker)
		if decoded, err := decodeTracker(encoded); err != nil || !bytes.Equal(encodeTracker(decoded), encoded) {
			t.Fatalf("the tracker does not round-trip: %v", err)
		}
		for _, i := range tracker.Track(nil, newInput(columns, 0, rowCount), 0) {
			if slices.ContainsFunc(i.Columns, func(c Column) bool { return !(c.Contribution >= 0 && c.Contribution <= 1) }) {
				t.Fatalf("incident %+v has a contribution outside [0, 1]", i)
			}
		}
	})
}
