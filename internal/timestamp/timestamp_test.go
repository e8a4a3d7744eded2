package timestamp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func parseTexts(options Options, texts ...string) (Column, error) {
	return Parse(context.Background(), func(buffer []byte, row int) []byte { return append(buffer, texts[row]...) }, len(texts), options)
}

// formatSeries returns rowCount times from start, and their text in a layout.
func formatSeries(start time.Time, interval time.Duration, rowCount int, layout string) (times []int64, texts []string) {
	for row := range rowCount {
		instant := start.Add(time.Duration(row) * interval)
		times, texts = append(times, instant.UnixNano()), append(texts, instant.Format(layout))
	}
	return times, texts
}

func ExampleParse() {
	column, _ := parseTexts(Options{}, "01/02/2024 23:50", "01/02/2024 23:55", "02/02/2024 00:00")
	fmt.Println(column.Order, time.Unix(0, column.Times[2]).UTC(), EstimateInterval(column.Times))
	// Output: dmy 2024-02-02 00:00:00 +0000 UTC 5m0s
}

func TestParseInvertsTimeFormat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dates := []string{"2006-01-02", "2006/1/2", "2006年1月2日", "20060102", "02.01.2006", "2/1/06", "1/2/2006", "01-02-06", "2-Jan-06", "Mon, 02 Jan 2006", "January 2, 2006"}
	clocks := []string{"T15:04:05Z07:00", "T150405Z0700", " 15:04:05", " 15:04:05.000", " 15:04:05,000000", " 3:04:05 PM", ", 03:04:05pm", " 15.04.05", " 15:04:05 -0700", " 15:04:05 GMT-07"}
	layouts := []string{time.ANSIC, time.RubyDate, "15:04:05 02/01/2006", "20060102150405"}
	for _, date := range dates {
		for _, clock := range clocks {
			layouts = append(layouts, date+clock)
		}
	}
	for _, layout := range layouts {
		t.Run(layout, func(t *testing.T) {
			start := time.Unix(1e9+random.Int64N(8e8), 0).UTC()
			if strings.Contains(layout, "07") {
				start = start.In(time.FixedZone("", 3600*(random.IntN(24)-11)))
			}
			want, texts := formatSeries(start, 5*time.Hour+7*time.Second, 400, layout)
			column, err := parseTexts(Options{}, texts...)
			if err != nil || !slices.Equal(column.Times, want) || column.Alternative != nil {
				t.Errorf("%q and the following rows gave %v in the order %q", texts[0], err, column.Order)
			}
		})
	}
}

func TestParseChoosesDateOrder(t *testing.T) {
	for name, c := range map[string]struct {
		options     Options
		texts       []string
		want        DateOrder
		isAmbiguous bool
	}{
		"a day above 12":      {texts: []string{"01/02/2024", "01/13/2024"}, want: MonthFirst},
		"rows past midnight":  {texts: []string{"03/04/2024 23:58", "03/04/2024 23:59", "03/05/2024 00:00"}, want: MonthFirst},
		"one day":             {texts: []string{"03/04/2024 10:00", "03/04/2024 10:01"}, want: DayFirst, isAmbiguous: true},
		"daily or monthly":    {texts: []string{"01/01/2024", "02/01/2024", "03/01/2024"}, want: DayFirst, isAmbiguous: true},
		"a given order":       {options: Options{Order: MonthFirst}, texts: []string{"03/04/2024"}, want: MonthFirst},
		"a preferred order":   {options: Options{PreferredOrder: MonthFirst}, texts: []string{"03/04/2024"}, want: MonthFirst},
		"a wrong preference":  {options: Options{PreferredOrder: MonthFirst}, texts: []string{"13/04/2024"}, want: DayFirst},
		"no order is needed":  {texts: []string{"2024-03-04", "", "Mar 2024"}},
		"equal day and month": {texts: []string{"04/04/2024"}, want: DayFirst},
	} {
		t.Run(name, func(t *testing.T) {
			column, err := parseTexts(c.options, c.texts...)
			if err != nil || column.Order != c.want || (column.Alternative != nil) != c.isAmbiguous {
				t.Errorf("got %+v, %v; want the order %q", column, err, c.want)
			}
		})
	}
}

func TestParseLocatesInvalidRow(t *testing.T) {
	for _, text := range []string{"02/30/2024", "13/13/2024", "01/14/2024 25:00", "01/14/2024 13:00 PM", "pump", "1.5", "01/14/2024 10:00 north"} {
		t.Run(text, func(t *testing.T) {
			if _, err := parseTexts(Options{}, "01/13/2024", "", text); !errors.Is(err, InvalidRowError{2}) {
				t.Errorf("got %v, want row 2", err)
			}
		})
	}
}

func TestParseKeepsStepsAcrossClockChanges(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	autumn, spring := time.Date(2024, 10, 27, 0, 0, 0, 0, berlin), time.Date(2024, 3, 31, 0, 0, 0, 0, berlin)
	for name, c := range map[string]struct {
		start    time.Time
		layout   string
		location *time.Location
	}{
		"autumn in a known zone":    {autumn, time.DateTime, berlin},
		"spring in a known zone":    {spring, time.DateTime, berlin},
		"autumn with abbreviations": {autumn, time.DateTime + " MST", nil},
		"autumn in an unknown zone": {autumn, time.DateTime, nil},
		"midnight without dates":    {spring.Add(-2 * day).Add(-time.Hour), time.TimeOnly, nil},
	} {
		t.Run(name, func(t *testing.T) {
			want, texts := formatSeries(c.start, 10*time.Minute, 40, c.layout)
			column, err := parseTexts(Options{Location: c.location}, texts...)
			if err != nil {
				t.Fatal(err)
			}
			for row, got := range column.Times {
				if got-column.Times[0] != want[row]-want[0] || (c.location != nil && got != want[row]) {
					t.Fatalf("%q is %v, want %v", texts[row], time.Unix(0, got), time.Unix(0, want[row]))
				}
			}
		})
	}
}

func TestParseFormat(t *testing.T) {
	for text, want := range map[string]string{
		"dmy": "dmy", "mdy": "mdy", "ymd": "ymd", "iso8601": "ymd", "unix_ms": "unix_ms", "%d/%m/%Y %H:%M": "dmy", "%H:%M %m/%d/%y": "mdy",
		"%Y%m%d": "ymd", "DD.MM.YYYY HH:mm": "dmy", "HH:mm MM/dd/yyyy": "mdy", "02/01/2006 15:04": "dmy", "01/02/2006": "mdy", "%Y-%d-%m": "", "%H:%M": "", "local": "",
	} {
		t.Run(text, func(t *testing.T) {
			format, ok := ParseFormat(text)
			if ok != (want != "") || ok && format.String() != want {
				t.Errorf("got %q, %v; want %q", format, ok, want)
			}
		})
	}
}

func TestEpochConversion(t *testing.T) {
	want := time.Date(2024, 3, 5, 10, 0, 0, 0, time.UTC)
	for name, unit := range epochUnits {
		if unit == SerialDateUnit { // its magnitude does not identify it
			continue
		}
		t.Run(name, func(t *testing.T) {
			value := float64(want.UnixNano() / int64(unit))
			if got := FromEpoch(value, InferEpochUnit(value)); got != want.UnixNano() {
				t.Errorf("%v is %v, want %v", value, time.Unix(0, got), want)
			}
		})
	}
	if got := FromEpoch(45356+10.0/24, SerialDateUnit); got != want.UnixNano() {
		t.Errorf("a serial date gave %v", time.Unix(0, got))
	}
	if got := FromEpoch(1709632800.1, time.Second); got != want.UnixNano()+1e8 {
		t.Errorf("a tenth of a second gave %v", time.Unix(0, got))
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"2024-03-05T10:00:00.5+01:00", "5/3/24 1:02 p.m.", "Tue Mar  5 10:00:00 2024", "20240305100000", "2024-03"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		column, err := parseTexts(Options{}, text)
		hasDate, hasClock := Classify([]byte(text))
		if text != "" && (err == nil) != (hasDate || hasClock) {
			t.Fatalf("Parse gave %v, and Classify %v, %v", err, hasDate, hasClock)
		}
		want, standardErr := time.Parse(time.RFC3339Nano, text)
		if standardErr == nil && err == nil && column.Times[0] != want.UnixNano() {
			t.Errorf("got %v, want %v", time.Unix(0, column.Times[0]), want)
		}
	})
}
