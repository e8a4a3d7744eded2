package plots

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"latentd/internal/timestamp"
)

func TestListCalendarTicks(t *testing.T) {
	berlin, _ := timestamp.LoadLocation("Europe/Berlin")
	for _, c := range []struct {
		name     string
		step     time.Duration
		gapRow   int
		location *time.Location
		expected string
	}{
		{"seconds", time.Second, 0, time.UTC, "0=22:00:00 30=22:00:30 60=22:01:00 90=22:01:30"},
		{"midnight", 3 * time.Minute, 0, time.UTC, "0=22:00 20=23:00 40=Mar 29 60=01:00 80=02:00"},
		{"a day of 23 hours", time.Hour, 0, berlin, "1=Mar 29 24=Mar 30 48=Mar 31 72=Apr 1 96=Apr 2"},
		{"months", day, 0, time.UTC, "4=Apr 2026 34=May 2026 65=Jun 2026 95=Jul 2026"},
		{"years", 10 * day, 0, time.UTC, "10=Jul 2026 28=Jan 2027 46=Jul 2027 65=Jan 2028 83=Jul 2028"},
		{"no ticks at 00:00 and 02:00 in a gap", time.Minute, 50, time.UTC, "0=22:00 50=04:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			times := make([]int64, 100)
			for row := range times {
				rowTime := time.Date(2026, 3, 28, 22, 0, 0, 0, time.UTC).Add(time.Duration(row) * c.step)
				if c.gapRow > 0 && row >= c.gapRow {
					rowTime = rowTime.Add(5*time.Hour + 15*time.Minute)
				}
				times[row] = rowTime.UnixNano()
			}
			var labels []string
			for _, tick := range listCalendarTicks(times, 0, c.location, 6) {
				labels = append(labels, fmt.Sprint(tick.Value, "=", tick.Label))
			}
			if actual := strings.Join(labels, " "); actual != c.expected {
				t.Errorf("the ticks are %s, expected %s", actual, c.expected)
			}
		})
	}
}
