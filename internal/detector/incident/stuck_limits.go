package incident

import (
	"math"
	"sort"
)

// StuckLimits holds the lengths from which a column's runs are stuck at DefaultInterval, for a model that must not learn
// from them. A length is 0 if no such run is.
type StuckLimits struct {
	IdleValue float64 `json:"idle_value"`
	Idle      int     `json:"idle"`
	Other     int     `json:"other"`
}

// FindStuckLimits returns the StuckLimits of a column.
func (r *RunLengths) FindStuckLimits(column int) StuckLimits {
	const maxLength = math.MaxInt32
	findLength := func(value float64) int {
		longest := r.getLongest(column, value)
		return sort.Search(maxLength, func(length int) bool { return r.computeScore(length, longest) >= math.Log10(DefaultInterval) }) % maxLength
	}
	return StuckLimits{r.IdleValues[column], findLength(r.IdleValues[column]), findLength(math.Inf(1))}
}

// IsStuck reports whether a run of value with the given length is stuck.
func (l StuckLimits) IsStuck(value float64, length int) bool {
	limit := l.Other
	if value == l.IdleValue {
		limit = l.Idle
	}
	return limit > 0 && length >= limit
}
