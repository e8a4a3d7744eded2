package timestamp

import (
	"slices"
	"time"
)

// nearlySortedDivisor defines nearly sorted rows: at most one step in this many goes against the others.
const nearlySortedDivisor = 10

// convertToUTC replaces the wall-clock times of r by UTC times, and returns the number of clock changes that it had to
// infer from the order of the rows.
func (r *reading) convertToUTC(location *time.Location) (clockChangeCount int) {
	if r.lacksYear { // the clock changes of an unknown year are unknown too
		unwrapNewYear(r.times)
		location = nil
	}
	if r.hasDate && isNewestFirst(r.times) { // the repeated hour is resolved in chronological order
		r.reverseRows()
		defer r.reverseRows()
	}
	switch {
	case !r.hasDate:
		unwrapMidnight(r.times)
	case location != nil && location != time.UTC:
		r.applyLocation(location)
	case !slices.Contains(r.hasOffset, true):
		return unwrapRepeatedHours(r.times)
	}
	return 0
}

// isNewestFirst reports whether over two thirds of the steps go back. One step back may be a clock change.
func isNewestFirst(times []int64) bool {
	forwardCount, backwardCount := CountSteps(times)
	return backwardCount > 2*forwardCount+1
}

func (r *reading) reverseRows() {
	slices.Reverse(r.times)
	slices.Reverse(r.hasOffset)
}

// unwrapMidnight gives each clock time the day that puts it nearest to the previous one. If the rows mostly ascend,
// a step back of over an hour, which a clock change cannot explain, is a step to the next day.
func unwrapMidnight(times []int64) {
	forwardCount, backwardCount := CountSteps(times)
	previous := int64(Missing)
	for row, clock := range times {
		if clock == Missing {
			continue
		}
		if previous != Missing {
			times[row] += int64(time.Duration(previous - clock).Round(day))
			if forwardCount > 2*backwardCount && previous-times[row] > int64(time.Hour) {
				times[row] += int64(day)
			}
		}
		previous = times[row]
	}
}

// placeholderYear is the year of a date that has none. It has a February 29, so that every such date is valid.
const placeholderYear = 2000

// unwrapNewYear moves dates of placeholderYear to the next year after a step from its end to its start, and to the previous
// year after the reverse step.
func unwrapNewYear(times []int64) {
	const year, minStep = int64(366 * day), int64(300 * day)
	previous, shift := int64(Missing), int64(0)
	for row, instant := range times {
		switch {
		case instant == Missing:
			continue
		case previous == Missing:
		case previous-instant > minStep:
			shift = min(shift+year, (maxYear-placeholderYear-1)*year)
		case instant-previous > minStep:
			shift = max(shift-year, (minYear-placeholderYear+1)*year)
		}
		previous, times[row] = instant, instant+shift
	}
}

// applyLocation converts wall-clock times in location. A time in the hour that repeats when daylight saving ends is
// the first occurrence, unless that would go back from the previous row, or hourly rows repeat it.
func (r *reading) applyLocation(location *time.Location) {
	findOffset := func(instant int64) int64 {
		_, seconds := time.Unix(0, instant).In(location).Zone()
		return int64(seconds) * int64(time.Second)
	}
	previous, repeatedRows := int64(Missing), findHourlyRepeats(r.times)
	for row, local := range r.times {
		if local == Missing || r.hasOffset[row] {
			continue
		}
		// No zone changes its offset twice within two days, so these are the only candidates.
		offsetBefore, offsetAfter := findOffset(local-int64(day)), findOffset(local+int64(day))
		first, second := local-offsetBefore, local-offsetAfter
		r.times[row] = first
		if first != second && findOffset(second) == offsetAfter &&
			(findOffset(first) != offsetBefore || first < previous && previous <= second || repeatedRows[row]) {
			r.times[row] = second
		}
		previous = r.times[row]
	}
}

// findHourlyRepeats returns the set of rows that have the time t of the previous row, within the times t − 1 h, t, t, t + 1 h.
// In hourly rows a clock change has that form, and no step back. The adjacent times must not repeat too, as they do if several
// series share their times.
func findHourlyRepeats(times []int64) map[int]bool {
	const hour = int64(time.Hour)
	var rows map[int]bool
	for row := 2; row+1 < len(times); row++ {
		instant := times[row]
		if instant != times[row-1] || instant == Missing || times[row-2] != instant-hour || times[row+1] != instant+hour ||
			row > 2 && times[row-3] == times[row-2] || row+2 < len(times) && times[row+2] == times[row+1] {
			continue
		}
		if rows == nil {
			rows = make(map[int]bool)
		}
		rows[row] = true
	}
	return rows
}

// isClockChangeHour reports whether the wall-clock time local is in an hour that some country repeats.
func isClockChangeHour(local int64) bool {
	const firstHour, lastHour = 23, 3
	hourOfDay := time.Unix(0, local).UTC().Hour()
	return hourOfDay >= firstHour || hourOfDay <= lastHour
}

// unwrapRepeatedHours handles wall-clock times of an unknown zone, where sorting would interleave the hour that repeats
// when daylight saving ends. In nearly sorted rows, a step from the end of a night hour back to its start is taken to be
// that change, and the following rows are moved an hour later. A night hour that hourly rows repeat may be a duplicate row, so
// it counts only on a Sunday, when nearly all countries change their clocks. It returns the number of changes.
func unwrapRepeatedHours(times []int64) (clockChangeCount int) {
	const hour = int64(time.Hour)
	repeatedRows := findHourlyRepeats(times)
	forwardCount, backwardCount := CountSteps(times)
	if backwardCount == 0 && repeatedRows == nil || backwardCount > (forwardCount+backwardCount)/nearlySortedDivisor+1 {
		return 0
	}
	previous, shift := int64(Missing), int64(0)
	for row, local := range times {
		if local == Missing {
			continue
		}
		isRepeat := local < previous && local/hour == previous/hour && previous-local >= hour/2 ||
			repeatedRows[row] && time.Unix(0, local).UTC().Weekday() == time.Sunday
		if isRepeat && isClockChangeHour(local) {
			shift += hour
			clockChangeCount++
		} else if local < previous && previous-local > hour { // the rows of another sequence or tag begin
			shift = 0
		}
		previous, times[row] = local, local+shift
	}
	return clockChangeCount
}
