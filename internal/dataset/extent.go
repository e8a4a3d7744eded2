package dataset

import "time"

// Extent is a length of a stream: a number of rows or, if Rows is 0, a duration.
type Extent struct {
	Rows     float64
	Duration time.Duration
}

// CountRows returns the extent in rows that are interval apart. It returns 0 for a duration if interval is 0.
func (e Extent) CountRows(interval time.Duration) float64 {
	if e.Rows > 0 || interval <= 0 {
		return e.Rows
	}
	return float64(e.Duration) / float64(interval)
}
