package series

import (
	"math"
	"strconv"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/timestamp"
)

// readClock returns the position on the clock of a row of data. A row without a time follows previous by one interval.
func (m *Model) readClock(data *dataset.Data, row int, previous float64) float64 {
	if m.Interval == 0 || data.Times == nil || data.Times[row] == timestamp.Missing {
		return previous + 1
	}
	seconds, nanoseconds := data.Times[row]/int64(time.Second), data.Times[row]%int64(time.Second)
	return (float64(seconds) - m.Epoch + float64(nanoseconds)/float64(time.Second)) / m.Interval
}

// convertToLocal adds the offset of the model's time zone to clock, so that seasons follow daylight saving time.
func (m *Model) convertToLocal(clock float64) float64 {
	if m.location == nil || m.Interval == 0 {
		return clock
	}
	_, offset := time.Unix(int64(math.Round(m.Epoch+clock*m.Interval)), 0).In(m.location).Zone()
	return clock + float64(offset)/m.Interval
}

// isGap reports whether a step on the clock, in either direction, interrupts a stream.
func isGap(stepCount float64) bool { return math.Abs(stepCount) > timestamp.GapIntervalCount }

// formatRows returns a number of rows as a duration if the model has a sampling interval.
func (m *Model) formatRows(rowCount float64) string {
	duration := time.Duration(rowCount * m.Interval * float64(time.Second)).Round(time.Millisecond)
	if duration > 0 {
		return fields.FormatDuration(duration)
	}
	return strconv.FormatFloat(rowCount, 'g', 6, 64) + " rows"
}

func (m *Model) getInterval() time.Duration {
	return time.Duration(math.Round(m.Interval * float64(time.Second)))
}
