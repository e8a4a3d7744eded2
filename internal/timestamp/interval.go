package timestamp

import (
	"fmt"
	"slices"
	"time"
)

// GapIntervalCount is the number of sampling intervals beyond which a step is a gap. It allows for jitter and for
// a few dropped samples, and for weekends in daily data.
const GapIntervalCount = 10

// IsGap reports whether the step from previous to next is a gap. It is false if either is Missing or interval is 0.
func IsGap(previous, next int64, interval time.Duration) bool {
	return previous != Missing && next != Missing && interval > 0 && (next-previous)/GapIntervalCount > int64(interval)
}

// EstimateInterval returns the median of the positive steps between adjacent times, or 0 if there is none. It reads an
// even sample of a long column.
func EstimateInterval(times []int64) time.Duration {
	const maxSampleSize = 4096
	steps := make([]int64, 0, min(len(times), maxSampleSize))
	stride := len(times)/maxSampleSize + 1
	for row := 1; row < len(times); row++ {
		if times[row-1] != Missing && times[row] > times[row-1] {
			steps = append(steps, times[row]-times[row-1])
			row += stride - 1
		}
	}
	if len(steps) == 0 {
		return 0
	}
	slices.Sort(steps)
	return time.Duration(steps[(len(steps)-1)/2])
}

// CountSteps returns how often the time rises and falls from one row that has a time to the next.
func CountSteps(times []int64) (forwardCount, backwardCount int) {
	previous := int64(Missing)
	for _, current := range times {
		switch {
		case current == Missing:
			continue
		case current < previous:
			backwardCount++
		case current > previous && previous != Missing:
			forwardCount++
		}
		previous = current
	}
	return forwardCount, backwardCount
}

// CountDistinct returns the number of distinct times, apart from Missing.
func CountDistinct(times []int64) int { return len(slices.Compact(sortObserved(times))) }

// sortObserved returns a sorted copy of times without Missing.
func sortObserved(times []int64) []int64 {
	observed := slices.DeleteFunc(slices.Clone(times), func(t int64) bool { return t == Missing })
	slices.Sort(observed)
	return observed
}

// IsEvenlySpaced reports whether times look like the output of a sampling clock: most steps between the distinct times
// are close to their median. Rows that are not nearly sorted must not repeat a time, as a quantized measurement would.
func IsEvenlySpaced(times []int64) bool {
	const jitterDivisor, minStepCount = 50, 3 // a step may deviate by 2%
	sorted := sortObserved(times)
	observedCount := len(sorted)
	sorted = slices.Compact(sorted)
	interval, evenCount := EstimateInterval(sorted), 0
	for i := 1; i < len(sorted); i++ {
		if (time.Duration(sorted[i]-sorted[i-1]) - interval).Abs() <= interval/jitterDivisor {
			evenCount++
		}
	}
	forwardCount, backwardCount := CountSteps(times)
	isNearlySorted := min(forwardCount, backwardCount) <= (forwardCount+backwardCount)/nearlySortedDivisor
	return evenCount >= minStepCount && 4*evenCount >= 3*(len(sorted)-1) && (isNearlySorted || len(sorted) == observedCount)
}

// DescribeGaps returns the note for gapCount gaps in data with the given sampling interval.
func DescribeGaps(gapCount int, interval time.Duration) string {
	gaps := "1 gap"
	if gapCount != 1 {
		gaps = fmt.Sprintf("%d gaps", gapCount)
	}
	return fmt.Sprintf("the times have %s of more than %d sampling intervals of %v: lags and windows restart after each", gaps, GapIntervalCount, interval)
}

// EstimateSequenceInterval is EstimateInterval for the steps within sequences, whose rows may be in any order. ends holds
// the exclusive end row of each sequence.
func EstimateSequenceInterval(times []int64, ends []int) time.Duration {
	if len(ends) == 1 && slices.IsSorted(times) {
		return EstimateInterval(times)
	}
	separated, from := make([]int64, 0, len(times)+len(ends)), 0
	for _, end := range ends {
		separated = append(append(separated, Missing), times[from:end]...)
		slices.Sort(separated[len(separated)-(end-from):])
		from = end
	}
	return EstimateInterval(separated)
}

func isAscending(times []int64) bool {
	_, backwardCount := CountSteps(times)
	return backwardCount == 0
}
