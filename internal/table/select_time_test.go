package table

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/timestamp"
)

var orderedTrainingInput = dataset.InputSpec{Ordered: true, IsTraining: true, AllowsMissing: true, HistoryLength: 1}

// newTimeRequest returns a request whose rows are the given cells, followed by a column x that counts in steps of 1.5.
func newTimeRequest(query, header string, cells ...string) request {
	body := header + ";x\n"
	for row, cell := range cells {
		body += fmt.Sprintf("%s;%.1f\n", cell, 1.5*float64(row))
	}
	return newCSVRequest(query, body).withInput(orderedTrainingInput)
}

func formatTimes(times []int64) string {
	texts := make([]string, len(times))
	for row, instant := range times {
		texts[row] = "-"
		if instant != timestamp.Missing {
			texts[row] = time.Unix(0, instant).UTC().Format("2006-01-02T15:04:05.999")
		}
	}
	return strings.Join(texts, " ")
}

func TestSelectParsesTimeColumn(t *testing.T) {
	const expected = "2026-03-13T10:00:00 2026-03-13T10:01:00"
	for _, test := range []struct {
		name string
		request
		want, note string
	}{
		{"any header", newTimeRequest("", "Zeitpunkt", "2026-03-13 10:00", "2026-03-13 10:01"), expected, ""},
		{"epoch seconds", newTimeRequest("", "ts", "1773396000", "1773396060"), expected, ""},
		{"epoch milliseconds", newTimeRequest("", "createdAt", "1773396000000", "1773396060000"), expected, ""},
		{"epoch nanoseconds", newTimeRequest("", "time", "1773396000000000000", "1773396060000000000"), expected, ""},
		{"named epoch", newTimeRequest("time_column=k&time_format=unix_ms", "k", "1773396000000", "1773396060000"), expected, ""},
		{"compact", newTimeRequest("", "TIMESTAMP_START", "202603131000", "202603131001"), expected, ""},
		{"date and clock", newTimeRequest("", "Time;Date", "10:00:00 AM;3/13/2026", "10:01:00 AM;3/13/2026"), expected, ""},
		{"named date and clock", newTimeRequest("time_column=b,a", "a;b", "13.03.2026;10:00", "13.03.2026;10:01"), expected, ""},
		{"date at midnight and clock", newTimeRequest("", "a;b", "2026-03-13 00:00:00;10:00", "2026-03-13 00:00:00;10:01"), expected, ""},
		{"compact date and clock", newTimeRequest("", "date;time", "20260313;10:00", "20260313;10:01"), expected, ""},
		{"second of two", newTimeRequest("time_column=b", "a;b", "2020-01-01 00:00;2026-03-13 10:00", "2020-01-01 00:00;2026-03-13 10:01"), expected, ""},
		{"access log", newTimeRequest("", "t", "[13/Mar/2026:11:00:00 +0100]", "[13/Mar/2026:11:01:00 +0100]"), expected, ""},
		{"zone name", newTimeRequest("", "t", "2026-03-13T11:00+01:00[Europe/Paris]", "Fri Mar 13 2026 11:01:00 GMT+0100 (Central European Standard Time)"), expected, ""},
		{"hyphenated clock", newTimeRequest("", "t", "2026-03-13_10-00-00", "2026-03-13_10-01-00"), expected, ""},
		{"foreign month", newTimeRequest("", "t", "13. MÄR 2026 10:00", "13-mars-26 10:01"), expected, ""},
		{"timezone", newTimeRequest("timezone=Europe/Berlin", "t", "2026-03-13 11:00", "2026-03-13 11:01"), expected, ""},
		{"offset overrides timezone", newTimeRequest("timezone=Asia/Tokyo", "t", "2026-03-13T10:00Z", "2026-03-13T11:01+01:00"), expected, ""},
		{"time_format", newTimeRequest("time_format=MM/DD/YYYY", "t", "03/04/2026"), "2026-03-04T00:00:00", ""},
		{"ambiguous", newTimeRequest("", "t", "03/04/2026"), "2026-04-03T00:00:00", `"time_format"`},
		{"ambiguous, ascending one way", newTimeRequest("", "t", "01/02/2026", "02/01/2026"), "2026-01-02T00:00:00 2026-02-01T00:00:00", `"time_format"`},
		{"empty cell", newTimeRequest("", "t", "2026-03-13 10:00", "", "NaT"), "2026-03-13T10:00:00 - -", ""},
		{"footer", newTimeRequest("", "t", "2026-03-13 10:00", "2026-03-13 10:01", "End"), expected + " -", `line 4: in the time column "t", "End"`},
		{"daytime clock", newTimeRequest("", "t", "08:00", "12:00", "17:00", "08:00", "09:00"),
			"1970-01-01T08:00:00 1970-01-01T12:00:00 1970-01-01T17:00:00 1970-01-02T08:00:00 1970-01-02T09:00:00", ""},
		{"declared", newTimeRequest("types=k:timestamp", "k", "1773396000", "1773396060"), expected, ""},
		{"declared as an identifier", newTimeRequest("types=t:identifier", "t", "2026-03-13 10:01", "2026-03-13 10:00"), "", ""},
		{"ignored", newTimeRequest("ignore=t", "t", "2026-03-13 10:01", "2026-03-13 10:00"), "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			data := test.mustRead(t)
			if got := formatTimes(data.Times); got != test.want || !slices.Equal(data.Columns, []string{"x"}) {
				t.Errorf("got %s with the columns %q, want %s with x", got, data.Columns, test.want)
			}
			if !strings.Contains(strings.Join(data.Notes, "\n"), test.note) {
				t.Errorf("got the notes %q, want one that contains %q", data.Notes, test.note)
			}
		})
	}
}

func TestSelectRejectsInvalidTimes(t *testing.T) {
	runErrorCases(t, []errorCase{
		{"absent column", newTimeRequest("time_column=tme", "time", "2026-03-13"), "invalid /time_column", `did you mean "time"`},
		{"unknown format", newTimeRequest("time_format=fast", "t", "2026-03-13"), "invalid /time_format", "dmy, mdy"},
		{"unknown zone", newTimeRequest("timezone=Berlin", "t", "2026-03-13"), "invalid /timezone", "IANA"},
		{"invalid cell of a named column", newTimeRequest("time_column=t", "t", "2026-03-13", "soon"), "invalid 3:1", `"soon"`},
		{"other order than time_format", newTimeRequest("time_format=mdy", "t", "13/03/2026"), "invalid 2:1", `"time_format"`},
		{"mixed orders", newTimeRequest("", "t", "13/03/2026", "03/14/2026"), "invalid 3:1", "one order"},
		{"ambiguous row order", newTimeRequest("", "t", "02/02/2026", "01/03/2026", "03/01/2026", "02/02/2026"), "invalid /time_format", "day first"},
	})
}

func TestSelectDistinguishesEpochsFromMeasurements(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, test := range []struct {
		name, header string
		getValue     func(row int) int
		isTime       bool
	}{
		{"evenly spaced", "k", func(row int) int { return 1_000_000_000 + 60*row }, true},
		{"shuffled", "k", func(row int) int { return 1_773_396_000 + 60*(row*7%50) }, true},
		{"irregular and recent", "k", func(row int) int { return 1_773_396_000 + row*row*row }, true},
		{"cumulative meter", "energy", func(row int) int { return 900_000_000 + row*row*row }, false},
		{"memory size", "rss", func(int) int { return 1_773_396_000 + 4096*random.IntN(20) }, false},
		{"constant", "limit", func(int) int { return 1 << 31 }, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			cells := make([]string, 50)
			for row := range cells {
				cells[row] = fmt.Sprint(test.getValue(row))
			}
			data := newTimeRequest("", test.header, cells...).mustRead(t)
			if (data.Times != nil) != test.isTime || slices.Contains(data.Columns, test.header) == test.isTime {
				t.Errorf("got the columns %q and %d times", data.Columns, len(data.Times))
			}
		})
	}
	t.Run("a model's column is not a time", func(t *testing.T) {
		input := dataset.InputSpec{ColumnCount: 2, Columns: []string{"ts", "x"}, Ordered: true}
		data := newTimeRequest("", "ts", "1773396060", "1773396000").withInput(input).mustRead(t)
		if data.Times != nil || data.Values[0][0] != 1773396060 {
			t.Errorf("got %v and the times %v", data.Values, data.Times)
		}
	})
}

func TestSelectSortsDescendingTimes(t *testing.T) {
	for _, times := range [][3]string{
		{"9", "10", "11"},
		{"1767225600000000000", "1767225601000000000", "1767225602000000000"},
		{"2026-03-01T12:00:00+02:00", "2026-03-01T10:30:00Z", "2026-03-01T10:30:00.5Z"},
		{"2026-03-01 23:59:00", "2026-03-02", "2026-03-02 00:01:00"},
		{"30.01.2026", "31.01.2026", "01.02.2026"},
		{"12/30/2025 9:00 AM", "12/30/2025 1:00 PM", "1/2/2026 9:00 AM"},
		{"31/12/2025", "01/01/2026", "02/01/2026"},
		{"9 Dec 2025", "10 Dec 2025", "1 Apr 2026"},
		{"23:58", "23:59", "0:01"},
	} {
		t.Run(times[0], func(t *testing.T) {
			if got := newTimeRequest("", "Time", times[:]...).mustRead(t).InputPositions; got != nil {
				t.Errorf("ascending rows were reordered to %v", got)
			}
			reversed := newTimeRequest("", "Time", times[2], times[1], times[0])
			data := reversed.mustRead(t)
			if got := fmt.Sprint(data.InputPositions, data.Values); got != "[2 1 0] [[3 1.5 0]]" {
				t.Errorf("got %s", got)
			}
			if got := reversed.withInput(numericInput).mustRead(t).InputPositions; got != nil {
				t.Errorf("independent rows were reordered to %v", got)
			}
		})
	}
}

func TestSelectOrdersRowsWithinSequences(t *testing.T) {
	for _, test := range []struct {
		name string
		request
		want []int
	}{
		{"ties as given", newTimeRequest("", "t", "2026-03-02", "2026-03-01", "2026-03-02", "2026-03-01"), []int{1, 3, 0, 2}},
		{"a row without a time follows its predecessor", newTimeRequest("", "t", "2026-03-02", "", "2026-03-01"), []int{2, 0, 1}},
		{"interleaved", newTimeRequest("sequence_column=id", "id;t", "a;2026-03-02", "b;2026-03-01", "a;2026-03-01", "b;2026-03-03"), []int{2, 0, 1, 3}},
		{"elapsed time that restarts", newTimeRequest("", "time", "1", "2", "3", "0", "1"), nil},
		{"repeated hour", newTimeRequest("", "t", "2026-10-25 02:00", "2026-10-25 02:30", "2026-10-25 02:00", "2026-10-25 02:30"), nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := test.mustRead(t).InputPositions; !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestSelectIsInvariantToRowOrderAndTimeFormat(t *testing.T) {
	const rowCount, gapRow = 600, 400
	random, start := rand.New(rand.NewPCG(3, 4)), time.Date(2026, 1, 30, 0, 0, 0, 0, time.UTC)
	for _, layout := range []string{time.RFC3339, "02/01/2006 15:04", "1/2/06 3:04:05 PM", "02-Jan-06 15:04:05.000", "2006-01-02;15:04:05", time.ANSIC} {
		t.Run(layout, func(t *testing.T) {
			times, lines := make([]int64, rowCount), make([]string, rowCount)
			for row, position := range random.Perm(rowCount) {
				instant := start.Add(time.Duration(row+100*(row/gapRow)) * 10 * time.Minute)
				times[row], lines[position] = instant.UnixNano(), fmt.Sprintf("%s;%d.5", instant.Format(layout), row)
			}
			header := strings.Repeat("day;", strings.Count(layout, ";")) + "t;x\n"
			data := newCSVRequest("", header+strings.Join(lines, "\n")).withInput(orderedTrainingInput).mustRead(t)
			if !slices.Equal(data.Times, times) || !slices.IsSorted(data.Values[0]) {
				t.Errorf("got %.100s, want %.100s", formatTimes(data.Times), formatTimes(times))
			}
			if data.Schema.SamplingInterval != 10*time.Minute || data.CountGaps() != 1 {
				t.Errorf("got the interval %v and %d gaps, want 10m and 1", data.Schema.SamplingInterval, data.CountGaps())
			}
		})
	}
}

func TestSelectFindsEpochColumnOfSchemaInOneRow(t *testing.T) {
	schema := newTimeRequest("time_column=k", "k", "1773396000", "1773396060").mustRead(t).Schema
	input := dataset.InputSpec{ColumnCount: 1, Columns: []string{"x"}, Ordered: true, Schema: schema}
	if got := formatTimes(newTimeRequest("", "k", "1773396120").withInput(input).mustRead(t).Times); got != "2026-03-13T10:02:00" {
		t.Errorf("got %q", got)
	}
}

func TestSelectReadsTimesAsInTraining(t *testing.T) {
	schema := newTimeRequest("timezone=America/New_York", "t", "03/13/2026 10:00", "03/13/2026 10:01").mustRead(t).Schema
	input := dataset.InputSpec{ColumnCount: 1, Columns: []string{"x"}, Ordered: true, Schema: schema}
	data := newTimeRequest("", "t", "04/05/2026 10:00").withInput(input).mustRead(t)
	if got := formatTimes(data.Times); got != "2026-04-05T14:00:00" || data.Notes != nil || data.GapInterval() != time.Minute {
		t.Errorf("got %s, the interval %v and the notes %q", got, data.GapInterval(), data.Notes)
	}
}
