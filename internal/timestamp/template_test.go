package timestamp

import (
	"testing"
	"time"
)

// FuzzTemplateMatchesScan checks that a time that is computed from a template equals that of a complete scan.
func FuzzTemplateMatchesScan(f *testing.F) {
	for _, pair := range [][2]string{
		{"2026-03-01 10:00:00", "2026-03-01 10:59:59"}, {"2026-03-01 10:00:00", "2026-03-01 10:60:00"},
		{"2026-03-01T10:00:00.250+02:00", "2026-03-01T10:01:02.003+02:00"}, {"3/1/26 1:05 PM", "3/1/26 1:35 PM"},
		{"2026-03-01 24:00:00", "2026-03-01 24:01:00"}, {"2026-03-01 10:59:60", "2026-03-01 10:58:00"},
		{"01.03.2026 10.00.00", "01.03.2026 10.01.00"}, {"10:00:0 Z", "10:00:01Z"}, {"12:00:00 AM", "12:30:00 AM"},
	} {
		f.Add([]byte(pair[0]), []byte(pair[1]))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		indices := fieldIndices[DayFirst]
		p, ok := scan(first)
		if !ok || p.toLocalTime(indices) == Missing {
			return
		}
		var previous template
		previous.set(first, &p, p.toLocalTime(indices))
		got := previous.replaceClock(second)
		expected, ok := scan(second)
		if got != Missing && (!ok || got != expected.toLocalTime(indices) || previous.offset != expected.offset) {
			t.Errorf("%q after %q: got %v", second, first, time.Unix(0, got).UTC())
		}
	})
}

func TestLoadLocation(t *testing.T) {
	for name, want := range map[string]int{"Asia/Tokyo": 9 * 3600, "UTC": 0, "-05:00": -5 * 3600, "UTC 05:30": 19800, "UTC+2": 7200} {
		location, ok := LoadLocation(name)
		if !ok {
			t.Fatalf("%q was rejected", name)
		}
		reloaded, _ := LoadLocation(location.String())
		if _, got := time.Unix(1.7e9, 0).In(reloaded).Zone(); got != want {
			t.Errorf("%q: got the offset %d, want %d", name, got, want)
		}
	}
	for _, name := range []string{"Local", "Mars/Olympus", "+25:00", "./UTC"} {
		if _, ok := LoadLocation(name); ok {
			t.Errorf("%q was accepted", name)
		}
	}
}
