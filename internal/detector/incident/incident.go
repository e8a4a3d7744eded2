// Package incident groups the anomalous rows of a stream into incidents, one for each fault, with a cause and the
// responsible columns. It is causal, and its result does not depend on how the stream is divided into calls.
package incident

import (
	"cmp"
	"math"
	"slices"
)

// Cause is the type of fault.
type Cause string

// The causes.
const (
	Deviation   Cause = "deviation"
	LevelShift  Cause = "level_shift"
	Stuck       Cause = "stuck"
	Missing     Cause = "missing"
	UnseenEvent Cause = "unseen_event"
)

// causes is the order of the causes in an encoded Tracker.
var causes = []Cause{Deviation, LevelShift, Stuck, Missing, UnseenEvent}

// Position identifies a row of a stream.
type Position struct {
	// Row is an index into the call's data. For a row of an earlier call it is negative: −1 is the stream's last such row.
	Row int
	// Time is as in package timestamp, and timestamp.Missing without a time column.
	Time int64
}

// Incident is one fault. A call reports every incident that is open at any of its rows.
type Incident struct {
	// Sequence is the index of the data's sequence. Ordinal counts the incidents of its stream from 0, across calls.
	Sequence, Ordinal int
	// Start and End are the first and the last anomalous row so far. Opened is where the incident was decided.
	Start, Opened, End Position
	IsOpen             bool
	Cause              Cause
	// MaxScore is the largest anomaly score, −log₁₀ p, of its rows.
	MaxScore float64
	// Columns lists the responsible columns, largest first. Their contributions are fractions.
	Columns []Column
}

// MinPValue returns the smallest p-value of the incident's rows.
func (i *Incident) MinPValue() float64 { return math.Pow(10, -i.MaxScore) }

// Column is the part of one column in an anomaly.
type Column struct {
	Index int
	// Contribution is not negative. In Evidence it is on the scale of a squared z-score.
	Contribution float64
	// Value and Expected are in the column's units. Either may be NaN.
	Value, Expected float64
	// Symbol and ExpectedSymbol replace Value and Expected in a column of symbols or categories.
	Symbol, ExpectedSymbol string
}

// Evidence describes an anomalous row.
type Evidence struct {
	Row int
	// Cause is Deviation, UnseenEvent, or LevelShift at the row where a model accepts a new level.
	Cause   Cause
	Columns []Column
}

const (
	// MaxColumns bounds the columns of an Evidence or an Incident.
	MaxColumns = 10
	// minContribution is the fraction of the largest contribution below which a column is not listed.
	minContribution = 0.05
	// significantContribution is that of a deviation of 4 standard deviations. Such a column is listed beside any larger
	// one, so that it remains if the larger one is excluded.
	significantContribution = 16
	// maxContribution keeps sums of contributions finite.
	maxContribution = 1e200
)

// SelectColumns reorders columns, and returns a copy of the largest ones in decreasing order.
func SelectColumns(columns []Column) []Column {
	var largest float64
	for i := range columns {
		if !(columns[i].Contribution < maxContribution) {
			columns[i].Contribution = maxContribution
		}
		largest = max(largest, columns[i].Contribution)
	}
	columns = slices.DeleteFunc(columns, func(c Column) bool { return c.Contribution < min(minContribution*largest, significantContribution) })
	slices.SortStableFunc(columns, func(a, b Column) int { return cmp.Compare(b.Contribution, a.Contribution) })
	return slices.Clone(columns[:min(len(columns), MaxColumns)])
}

func sumContributions(columns []Column) (sum float64) {
	for _, column := range columns {
		sum += column.Contribution
	}
	return sum
}
