package timestamp

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"latentd/internal/parallel"
)

// Source returns the text of a row, or nothing for a missing value. It may append to buffer and return that. It is
// called concurrently.
type Source func(buffer []byte, row int) []byte

// Options says how to read what a column leaves ambiguous.
type Options struct {
	// Order, unless empty, is the only date order to try.
	Order DateOrder
	// PreferredOrder, unless empty, is used if the column is valid in it, such as the order of a model's training data.
	PreferredOrder DateOrder
	// Location is the zone of times that have no offset. Nil means UTC.
	Location *time.Location
	// KeepsWallClock leaves the times that have no offset as they are written, whatever the order of the rows.
	KeepsWallClock bool
}

// Column is a parsed column.
type Column struct {
	Times []int64
	// Order is the date order that was used, or empty if no row depends on one.
	Order DateOrder
	// Alternative, unless nil, holds the times in another date order that is as plausible, which means that Order is a guess.
	Alternative []int64
	// IsClockOnly is true if the column has no dates. Times then count from the first row's midnight.
	IsClockOnly bool
	// ClockChangeCount is the number of times that the clock was found to be set back by an hour.
	ClockChangeCount int
}

// InvalidRowError locates a cell that is not a timestamp in the date order that reads the most rows.
type InvalidRowError struct{ Row int }

func (e InvalidRowError) Error() string { return fmt.Sprintf("row %d is not a timestamp", e.Row) }

// reading is a column in one date order.
type reading struct {
	order DateOrder
	// times holds UTC times for the rows in hasOffset, and wall-clock times for the others.
	times      []int64
	hasOffset  []bool
	invalidRow int // the first, or len(times)

	hasDate, dependsOnOrder bool
	lacksYear               bool
}

func readInOrder(ctx context.Context, source Source, rowCount int, order DateOrder) (reading, error) {
	const cyclesPerRow = 50
	r := reading{order: order, times: make([]int64, rowCount), hasOffset: make([]bool, rowCount), invalidRow: rowCount}
	var mutex sync.Mutex
	indices := fieldIndices[order]
	err := parallel.ForEachRange(ctx, rowCount, cyclesPerRow, func(from, to int) error {
		buffer, invalidRow, hasDate, dependsOnOrder := make([]byte, 0, 64), rowCount, false, false
		var previous template
		lacksYear := false
		for row := from; row < to; row++ {
			text := source(buffer, row)
			r.times[row] = Missing
			if len(text) == 0 {
				continue
			}
			// Consecutive rows mostly differ only in the clock, which saves scanning the date.
			local := previous.replaceClock(text)
			if local != Missing {
				r.times[row], r.hasOffset[row] = local-int64(previous.offset), previous.hasOffset
				continue
			}
			p, ok := scan(text)
			local = p.toLocalTime(indices)
			if !ok || local == Missing {
				invalidRow = row
				break
			}
			previous.set(text, &p, local)
			lacksYear = lacksYear || p.lacksYear
			r.times[row], r.hasOffset[row], hasDate = local-int64(p.offset), p.hasOffset, hasDate || p.fieldCount > 0
			dependsOnOrder = dependsOnOrder || p.fieldCount > 0 && p.date[0].digitCount != 4 && !p.date[0].isMonthName && !p.date[1].isMonthName
		}
		mutex.Lock()
		defer mutex.Unlock()
		r.lacksYear = r.lacksYear || lacksYear
		r.invalidRow, r.hasDate, r.dependsOnOrder = min(r.invalidRow, invalidRow), r.hasDate || hasDate, r.dependsOnOrder || dependsOnOrder
		return nil
	})
	return r, err
}

// dottedDatePattern matches a date such as 01.02.2024, which no locale writes with the month first.
var dottedDatePattern = regexp.MustCompile(`^\d\d?\.\d\d?\.\d{4}`)

// Parse reads rowCount timestamps. The date order is the one in which every row is valid. If there are several, it is the
// one with the fewest gaps and backward steps, as rows that pass midnight show.
func Parse(ctx context.Context, source Source, rowCount int, options Options) (Column, error) {
	if options.PreferredOrder == "" && rowCount > 0 && dottedDatePattern.Match(source(nil, 0)) {
		options.PreferredOrder = DayFirst
	}
	orders := dateOrders
	if options.Order != "" {
		orders = []DateOrder{options.Order}
	} else if options.PreferredOrder != "" {
		orders = slices.Concat([]DateOrder{options.PreferredOrder}, slices.DeleteFunc(slices.Clone(orders), func(order DateOrder) bool { return order == options.PreferredOrder }))
	}
	var valid []reading
	invalidRow := 0
	for _, order := range orders {
		r, err := readInOrder(ctx, source, rowCount, order)
		if err != nil {
			return Column{}, err
		}
		invalidRow = max(invalidRow, r.invalidRow)
		if r.invalidRow < rowCount {
			continue
		}
		valid = append(valid, r)
		if !r.dependsOnOrder || order == options.PreferredOrder {
			break
		}
	}
	if valid == nil {
		return Column{}, InvalidRowError{invalidRow}
	}
	best, alternative := chooseReading(valid)
	column := Column{Times: best.times, IsClockOnly: !best.hasDate}
	if best.dependsOnOrder {
		column.Order = best.order
	}
	if options.KeepsWallClock {
		return column, nil
	}
	column.ClockChangeCount = best.convertToUTC(options.Location)
	if alternative != nil {
		alternative.convertToUTC(options.Location)
		column.Alternative = alternative.times
	}
	return column, nil
}

// chooseReading returns the most regular of readings, and another with different times that is as regular, or nil.
// Of two such readings it prefers one in which the rows ascend.
func chooseReading(readings []reading) (best, alternative *reading) {
	if len(readings) == 1 {
		return &readings[0], nil
	}
	irregularities := make([]int, len(readings))
	for i, r := range readings {
		irregularities[i] = countIrregularSteps(r.times)
	}
	lowest := slices.Min(irregularities)
	for i := range readings {
		switch r := &readings[i]; {
		case irregularities[i] > lowest:
		case best == nil:
			best = r
		case alternative == nil && !slices.Equal(r.times, best.times):
			alternative = r
		}
	}
	if alternative != nil && !isAscending(best.times) && isAscending(alternative.times) {
		return alternative, best
	}
	return best, alternative
}

// countIrregularSteps returns the number of gaps between the sorted times. If the rows are nearly sorted, either way, it
// adds their steps in the wrong direction; those of shuffled rows are noise.
func countIrregularSteps(times []int64) (count int) {
	sorted := slices.Compact(sortObserved(times))
	interval := EstimateInterval(sorted)
	for i := 1; i < len(sorted); i++ {
		if IsGap(sorted[i-1], sorted[i], interval) {
			count++
		}
	}
	forwardCount, backwardCount := CountSteps(times)
	reversalCount := min(forwardCount, backwardCount)
	return count + min(reversalCount, (forwardCount+backwardCount)/nearlySortedDivisor+1)
}

// SkipInvalid returns a Source in which each text of source that is not a timestamp in any date order is missing.
func SkipInvalid(source Source) Source {
	return func(buffer []byte, row int) []byte {
		text := source(buffer, row)
		hasDate, hasClock := Classify(text)
		if !hasDate && !hasClock {
			return nil
		}
		return text
	}
}
