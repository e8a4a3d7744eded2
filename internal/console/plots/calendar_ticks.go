package plots

import (
	"slices"
	"time"

	"gonum.org/v1/plot"
)

const day = 24 * time.Hour

// A calendarStep is the distance between the ticks of a time axis. Exactly one of its fields is positive.
type calendarStep struct {
	duration     time.Duration
	days, months int
}

var calendarSteps = []calendarStep{
	{duration: time.Second}, {duration: 5 * time.Second}, {duration: 15 * time.Second}, {duration: 30 * time.Second},
	{duration: time.Minute}, {duration: 2 * time.Minute}, {duration: 5 * time.Minute}, {duration: 15 * time.Minute}, {duration: 30 * time.Minute},
	{duration: time.Hour}, {duration: 2 * time.Hour}, {duration: 3 * time.Hour}, {duration: 6 * time.Hour}, {duration: 12 * time.Hour},
	{days: 1}, {days: 2}, {days: 4}, {days: 7}, {days: 14},
	{months: 1}, {months: 2}, {months: 3}, {months: 6}, {months: 12}, {months: 24}, {months: 60}, {months: 120}, {months: 240}, {months: 600}, {months: 2400},
}

func (s calendarStep) estimateSeconds() float64 {
	return s.duration.Seconds() + day.Seconds()*(float64(s.days)+30.4*float64(s.months))
}

// getBoundary returns the index-th boundary of the step from a round time at or before origin, on the clock of origin.
func (s calendarStep) getBoundary(origin time.Time, index int) time.Time {
	year, month, dayOfMonth := origin.Date()
	if s.months > 0 {
		monthCount := (12*year+int(month)-1)/s.months*s.months + index*s.months
		return time.Date(monthCount/12, time.Month(monthCount%12+1), 1, 0, 0, 0, 0, origin.Location())
	}
	seconds := 0
	if stepSeconds := int(s.duration.Seconds()); stepSeconds > 0 {
		seconds = ((3600*origin.Hour()+60*origin.Minute()+origin.Second())/stepSeconds + index) * stepSeconds
	}
	return time.Date(year, month, dayOfMonth+index*s.days, 0, 0, seconds, 0, origin.Location())
}

// formatBoundary returns the label of a tick: only the part of the time that the step changes.
func (s calendarStep) formatBoundary(boundary time.Time) string {
	switch {
	case s.months >= 12:
		return boundary.Format("2006")
	case s.months > 0:
		return boundary.Format("Jan 2006")
	case s.days > 0 || boundary.Format(time.TimeOnly) == "00:00:00":
		return boundary.Format("Jan 2")
	case s.duration >= time.Minute:
		return boundary.Format("15:04")
	}
	return boundary.Format(time.TimeOnly)
}

// listCalendarTicks returns at most maxCount ticks at round times. times is sorted and starts at firstRow. A tick is at
// the first row from its time on.
func listCalendarTicks(times []int64, firstRow int, location *time.Location, maxCount int) (ticks []plot.Tick) {
	first, last := time.Unix(0, times[0]).In(location), time.Unix(0, times[len(times)-1])
	stepIndex := slices.IndexFunc(calendarSteps, func(s calendarStep) bool {
		return float64(last.Unix()-first.Unix()) <= s.estimateSeconds()*float64(maxCount)
	})
	if stepIndex < 0 {
		return nil
	}
	step, minDistance := calendarSteps[stepIndex], 0.8*float64(len(times))/float64(maxCount)
	for index := 0; !step.getBoundary(first, index).After(last); index++ {
		boundary := step.getBoundary(first, index)
		row, _ := slices.BinarySearch(times, boundary.UnixNano())
		// A boundary inside a gap has no row near it.
		if boundary.Before(first) || time.Unix(0, times[row]).Sub(boundary).Seconds() >= step.estimateSeconds()/2 {
			continue
		}
		if position := float64(firstRow + row); ticks == nil || position-ticks[len(ticks)-1].Value >= minDistance {
			ticks = append(ticks, plot.Tick{Value: position, Label: step.formatBoundary(boundary)})
		}
	}
	return ticks
}
