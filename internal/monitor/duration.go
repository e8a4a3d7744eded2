package monitor

import (
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"latentd/internal/fields"
)

const (
	day = 24 * time.Hour
	// maxDuration keeps the difference of a time and a duration in the range of an int64 of nanoseconds.
	maxDuration = 3650 * day
)

// Duration is a duration whose text is as in Prometheus, such as 90s or 7d.
type Duration time.Duration

// String writes whole days as such, where Prometheus would write weeks or years.
func (d Duration) String() string {
	if d > 0 && time.Duration(d)%day == 0 {
		return fmt.Sprintf("%dd", time.Duration(d)/day)
	}
	return model.Duration(d).String()
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error { return (*model.Duration)(d).UnmarshalText(text) }

func readDuration(set *fields.Set, name string, fallback, minimum time.Duration) (duration Duration) {
	text := set.String(name, "")
	if !set.Has(name) {
		return Duration(fallback)
	}
	err := duration.UnmarshalText([]byte(text))
	if err != nil || time.Duration(duration) < minimum || time.Duration(duration) > maxDuration {
		set.Fail(name, `%q must be a duration such as "90s", "12h" or "7d", from %v to %v, not %.40q`, name, Duration(minimum), Duration(maxDuration), text)
	}
	return duration
}
