package table

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"latentd/internal/dataset"
)

// generateLines returns header and rowCount lines from formatRow.
func generateLines(header string, rowCount int, formatRow func(row int) string) string {
	lines := []string{header}
	for row := range rowCount {
		lines = append(lines, formatRow(row))
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestSelectExcludesMetadataAndCounters(t *testing.T) {
	repeat := func(value float64) func(int) float64 { return func(int) float64 { return value } }
	scatter := func(row int) float64 { return float64(row * 7 % 40) }
	for _, test := range []struct {
		name, header string
		getValue     func(row int) float64
		isModelled   bool
	}{
		{"serial number", "Serial No", repeat(21034567), false},
		{"firmware that is upgraded", "fw_version", func(row int) float64 { return 1.25 + float64(row/30) }, false},
		{"fixed position", "Latitude (deg)", repeat(48.25), false},
		{"station number", "Station", repeat(7), false},
		{"moving position", "Latitude", func(row int) float64 { return 48 + scatter(row)/64 }, true},
		{"constant sensor", "leak", repeat(0), true},
		{"constant count", "serial_errors", repeat(0), true},
		{"numbered sensor", "sensor 2", repeat(5), true},
		{"direct-axis current", "motor Id", func(row int) float64 { return scatter(row) / 8 }, true},
		{"counter with step 10", "n", func(row int) float64 { return float64(10 * row) }, false},
		{"counter with a dropped record", "n", func(row int) float64 { return float64(10 * (row + row/25)) }, false},
		{"descending counter with a dropped record", "n", func(row int) float64 { return float64(900 - 10*(row+row/25)) }, false},
		{"shuffled counter", "n", func(row int) float64 { return 10 * scatter(row) }, false},
		{"meter with nearly equal steps", "n", func(row int) float64 { return float64(10*row + row/25) }, true},
		{"meter under a steady load", "Energy", func(row int) float64 { return float64(10 * row) }, true},
		{"shuffled elapsed time", "Time (s)", func(row int) float64 { return scatter(row) / 4 }, false},
		{"duration", "Time (s)", func(row int) float64 { return scatter(row) * scatter(row) / 4 }, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			body := generateLines(test.header+",x", 40, func(row int) string { return fmt.Sprintf("%v,%d.5", test.getValue(row), row%3) })
			data := newTrainingRequest("", body).mustRead(t)
			if slices.Contains(data.Columns, test.header) != test.isModelled {
				t.Errorf("got the columns %q, with the notes %q", data.Columns, data.Notes)
			}
		})
	}
}

func TestSelectSortsByShuffledElapsedTime(t *testing.T) {
	body := generateLines("Time (s),x", 40, func(row int) string { return fmt.Sprintf("%v,%d.5", float64(row*17%40)/4, row*17%40) })
	data := newCSVRequest("", body).withInput(orderedTrainingInput).mustRead(t)
	if data.ColumnCount() != 1 || !slices.IsSorted(data.Values[0]) {
		t.Errorf("got %s, expected x alone in increasing order", summarizeData(data))
	}
}

func TestSelectInfersSequences(t *testing.T) {
	const rows = "@0,x,1,5\n@0,y,2,6\n@1,x,3,7\n@1,y,4,8\n"
	const split, pooled = "[[1 3 2 4] [5 7 6 8]] [x y]", "[[1 2 3 4] [5 6 7 8]] []"
	newFit := func(query, body string) request { return newDatedRequest(query, body).withInput(orderedTrainingInput) }
	fitted := newFit("", "time,device,a,b\n"+rows).fitInput(t)
	fitted.Ordered = true
	withoutSchema := fitted
	withoutSchema.Schema = nil
	for _, test := range []struct {
		name string
		request
		expected string
	}{
		{"shared times", newFit("", "time,where,a,b\n"+rows), split},
		{"device with its own clock", newFit("", "time,Host Name,a,b\n@0,x,1,5\n@1,y,2,6\n@2,x,3,7\n@3,y,4,8\n"), split},
		{"scans with jitter", newFit("", "time,index,a,b\n@0:00,0,1,5\n@0:01,1,2,6\n@1:00,0,3,7\n@1:02,1,4,8\n"), "[[1 3 2 4] [5 7 6 8]] [0 1]"},
		{"numbered devices", newFit("", "time,machine_id,a,b\n@0,7,1,5\n@0,9,2,6\n@1,7,3,7\n@1,9,4,8\n"), "[[1 3 2 4] [5 7 6 8]] [7 9]"},
		{"row without a device", newFit("", "time,device,a,b\n"+rows+",,,\n@2,x,0,9\n"), "[[1 3 0 2 4 NaN] [5 7 9 6 8 NaN]] [x y]"},
		{"states of one machine", newFit("", "time,mode,a,b\n@0,x,1,5\n@1,y,2,6\n@2,x,3,7\n@3,y,4,8\n"), pooled},
		{"states under a coarse clock", newFit("", "time,mode,a,b\n@0,x,1,5\n@0,x,2,6\n@1,y,3,7\n@1,y,4,8\n"), pooled},
		{"device in the first row alone", newFit("", "time,device,a,b\n@0,x,1,5\n@1,,2,6\n@2,,3,7\n@3,,4,8\n"), pooled},
		{"ignored", newFit("ignore=device", "time,device,a,b\n"+rows), pooled},
		{"one later row", newDatedRequest("", "time,Device,a,b\n@2,y,1,5\n").withInput(fitted), "[[1] [5]] [y]"},
		{"later rows without a header", newDatedRequest("", rows).withInput(fitted), split},
		{"model without a schema", newDatedRequest("", "time,device,a,b\n"+rows).withInput(withoutSchema), pooled},
	} {
		t.Run(test.name, func(t *testing.T) {
			data := test.mustRead(t)
			if actual := fmt.Sprint(data.Values, data.SequenceIDs); actual != test.expected {
				t.Errorf("got %s, expected %s", actual, test.expected)
			}
		})
	}
}

func TestSelectJoinsLongFormatByInstant(t *testing.T) {
	const expected = "[[1 2] [10 20]]"
	for name, body := range map[string]string{
		"other offsets":    "time,tag,value\n@0Z,a,1\n2026-05-04T02:00:00+02:00,b,10\n@1Z,a,2\n2026-05-04T02:01:00+02:00,b,20\n",
		"jitter":           "time,tag,value\n@1:00.2,a,1\n@0:59.9,b,10\n@2:00.1,a,2\n@2:01,b,20\n",
		"grouped by name":  "time,what,x\n@1:00.2,a,1\n@2:00.1,a,2\n@0:59.9,b,10\n@2:01,b,20\n",
		"epochs":           "ts,tag,value\n1773396000.01,a,1\n1773396000.25,b,10\n1773396060.02,a,2\n1773396060.5,b,20\n",
		"two name columns": "time,host,metric,value\n@0:01,p,cpu,1\n@0:02,q,cpu,10\n@1:01,p,cpu,2\n@1:02,q,cpu,20\n",
	} {
		t.Run(name, func(t *testing.T) {
			if actual := fmt.Sprint(newDatedRequest("", body).mustRead(t).Values); actual != expected {
				t.Errorf("got %s, expected %s", actual, expected)
			}
		})
	}
}

func TestSelectJoinsOneScanByModelInterval(t *testing.T) {
	input := newDatedRequest("", longCSV).withInput(trainingInput).fitInput(t)
	runValidCases(t, []validCase{
		{"one scan", newDatedRequest("", "time,tag,value\n@5:01,a,1\n@5:03,b,10\n").withInput(input), "[[1] [10]] columns[a b] labels[2026-05-04T00:05:01]", "up to 2s"},
	})
}

func TestSelectDoesNotJoinIndependentTimes(t *testing.T) {
	const rowCount = 400
	random, instant := rand.New(rand.NewPCG(1, 2)), time.Date(2026, 5, 4, 0, 0, 0, 0, time.UTC)
	body := generateLines("time,tag,value", rowCount, func(int) string {
		instant = instant.Add(time.Duration(random.ExpFloat64() * float64(time.Minute)))
		return fmt.Sprintf("%s,%c,%v", instant.Format(time.RFC3339Nano), 'a'+random.IntN(2), random.Float64())
	})
	if actual := newTrainingRequest("", body).mustRead(t).RowCount(); actual != rowCount {
		t.Errorf("got %d rows, expected %d", actual, rowCount)
	}
}

func TestSelectSortsHourlyRowsNewestFirst(t *testing.T) {
	for _, query := range []string{"", "timezone=Europe/Berlin"} {
		t.Run(query, func(t *testing.T) {
			data := newTimeRequest(query, "t", "2026-10-25 03:00", "2026-10-25 02:00", "2026-10-25 02:00", "2026-10-25 01:00").mustRead(t)
			if expected := []int{3, 2, 1, 0}; !slices.Equal(data.InputPositions, expected) {
				t.Errorf("got the order %v, expected %v", data.InputPositions, expected)
			}
		})
	}
}

func TestSelectParsesUncommonTimeFormats(t *testing.T) {
	for _, test := range []struct {
		name string
		request
		expected string
	}{
		{"syslog", newTimeRequest("", "logged", "Mar  5 14:30:00", "Mar  5 14:31:00"), "2000-03-05T14:30:00 2000-03-05T14:31:00"},
		{"syslog at New Year", newTimeRequest("", "logged", "Dec 31 23:59:00", "Jan  1 00:00:00"), "2000-12-31T23:59:00 2001-01-01T00:00:00"},
		{"intervals", newTimeRequest("", "period", "14.03.2026 10:00 - 14.03.2026 10:15", "14.03.2026 10:15 - 14.03.2026 10:30"), "2026-03-14T10:00:00 2026-03-14T10:15:00"},
		{"at sign and one-letter meridiem", newTimeRequest("", "k", "Mar 14, 2026 @ 11:55 a", "Mar 14, 2026 @ 1:05 p"), "2026-03-14T11:55:00 2026-03-14T13:05:00"},
		{"serial dates", newTimeRequest("", "Log Date", "46085", "46085.5"), "2026-03-04T00:00:00 2026-03-04T12:00:00"},
		{"serial times", newTimeRequest("", "Time", "46085", "46085.0006944444"), "2026-03-04T00:00:00 2026-03-04T00:01:00"},
		{"declared serial dates", newTimeRequest("time_column=k&time_format=excel", "k", "46085", "46086"), "2026-03-04T00:00:00 2026-03-05T00:00:00"},
		{"seconds of the day", newTimeRequest("", "Time", "46085", "46085.5"), ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			if actual := formatTimes(test.mustRead(t).Times); actual != test.expected {
				t.Errorf("got the times %s, expected %s", actual, test.expected)
			}
		})
	}
}

func TestSelectReadsIrregularCells(t *testing.T) {
	commaInput := newTrainingRequest("", "a;b\n1,5;2,25\n").fitInput(t)
	oneColumnInput := newTrainingRequest("decimal=comma", "1,5\n2,5\n").fitInput(t)
	qualityInput := newDatedRequest("", "tag,time,value,quality\na,@0,1,Good\nb,@0,2,Good\n").withInput(trainingInput).fitInput(t)
	runValidCases(t, []validCase{
		{"status", newDatedRequest("", "time,a,b\n@0,I/O Timeout,10\n@1,2,20\n"), "[[NaN 2] [10 20]] columns[a b]" + twoTimeLabels, `statuses among the numbers of "a"`},
		{"mostly statuses", newDatedRequest("", "time,a,b\n@0,Shutdown,1\n@0,Bad Input,2\n@1,3,4\n"),
			"[[NaN NaN 3] [1 2 4]] columns[a b] labels[2026-05-04T00:00 2026-05-04T00:00 2026-05-04T00:01]", "statuses"},
		{"placeholders", newDatedRequest("", "time,a,b,c\n@0,---,#DIV/0!,[-11059] No Good Data\n@1,+  2,3,4\n"), "[[NaN 2] [NaN 3] [NaN 4]] columns[a b c]" + twoTimeLabels, "statuses"},
		{"summary rows", newDatedRequest("", "time,a,b\n@0,1,10\n@1,2,20\nMax:,2,20\n"), wideSummary, "1 row of summary statistics from line 4"},
		{"metadata in the first row", newCSVRequest("", "a,Serial Number\n1,77\n"+strings.Repeat("1\n", 10)), "[[1 1 1 1 1 1 1 1 1 1 1]] columns[a]", "source"},
		{"currency", newTrainingRequest("", "a,b\n$2.82,R$ 3\n\"-$1,200.50\",R$ -4\n"), "[[2.82 -1200.5] [3 -4]] columns[a b]", "with a unit"},
		{"repeated header", newCSVRequest("", "a,b\n1,10\n\ufeffa,b\n2,20\n"), "[[1 2] [10 20]] columns[a b]", "the first on line 3"},
		{"repeated title and units", newCSVRequest("", strings.Repeat("Export\na,b\n°C,bar\n1,10\n", 2)), "[[1 1] [10 10]] columns[a b]", "repetitions"},
		{"symbol that equals the header", newCSVRequest("", "a\n1\nb\na\n").withInput(symbolicInput), "[[0 2 1]] columns[a] symbols[1 a b]", ""},
		{"long format without a header", newDatedRequest("", "@0,a,1\n@0,b,10\n@1,a,2\n@1,b,20\n").withInput(longModelInput), wideSummary, "long format"},
		{"quality without a header", newDatedRequest("", "a,@0,1,Bad\nb,@0,10,Good\n").withInput(qualityInput), "[[NaN] [10]] columns[a b] labels[2026-05-04T00:00]", "quality"},
		{"decimal comma of the model", newCSVRequest("", "a;b\n3,001;1.234\n").withInput(commaInput), "[[3.001] [1234]] columns[a b]", ""},
		{"decimal point unlike the model", newCSVRequest("", "a,b\n3.001,4\n").withInput(commaInput), "[[3.001] [4]] columns[a b]", ""},
		{"one number with a decimal comma", newCSVRequest("", "3,001\n").withInput(oneColumnInput), "[[3.001]]", ""},
	})
}

func TestSelectRejectsMisdeclaredContent(t *testing.T) {
	newTextFit := func(body string) request {
		return newDatedRequest("", body).withContentType(textMediaType).withInput(dataset.InputSpec{Type: dataset.NumbersOrSymbols, IsTraining: true})
	}
	disjointColumns := generateLines("20.5 300", 30, func(row int) string { return fmt.Sprintf("2%d.5 30%d", row%7, row%9) })
	runErrorCases(t, []errorCase{
		{"CSV as text", newTextFit("a,b\n1.5,2\n2.5,3\n"), "invalid", "Content-Type text/csv;"},
		{"columns below a header", newTextFit("a b\n1.5 2\n2.5 3\n"), "invalid", "delimiter=space"},
		{"columns beside times", newTextFit("@0 2\n@1 3\n@2 4\n"), "invalid", "delimiter=space"},
		{"columns with disjoint ranges", newTextFit(disjointColumns), "invalid", "delimiter=space"},
		{"CSV from curl -d", newJSONRequest("", "a,b1,23,4").withContentType(formMediaType), "malformed", "--data-binary"},
		{"headerless CSV from curl -d", newTrainingRequest("", "1,23,45,6"), "invalid 1:0", "--data-binary"},
		{"Parquet as JSON", newJSONRequest("", "PAR1\x15\x04\x15\x00"), "unsupported", parquetMediaType},
		{"status without times", newCSVRequest("", "a\n1\n2\nBad\n"), "invalid 4:1", "not a number"},
		{"two currencies", newTrainingRequest("", "a\n$1\n$2\n€3\n"), "invalid 4:1", `"€"`},
	})
	runValidCases(t, []validCase{
		{"sequences of one length", newTextFit("1.5 2\n2.5 1\n0.5 3\n"), "[[1.5 2 2.5 1 0.5 3]] ends[2 4 6]", ""},
	})
}
