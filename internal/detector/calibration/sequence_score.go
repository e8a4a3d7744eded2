package calibration

import "math"

// SequenceScore is the running score of a sequence: the minimum, over all runs of consecutive rows, of
// reference + Σ(score − reference), which is Page's CUSUM statistic. Several low scores thus add up, and one long
// sequence of ordinary scores does not. Without a reference it is the minimum score.
//
// Its elements are the minimum so far and, with a reference, that of the runs that end at the last row. It is empty
// before the first score.
type SequenceScore []float64

// Value returns the score of the sequence so far, or NaN if it has none.
func (s SequenceScore) Value() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return s[0]
}

// ExtendSequence returns the score of a sequence that continues previous with scores. It skips NaN, and does not modify previous.
func (c *Calibration) ExtendSequence(previous SequenceScore, scores ...float64) SequenceScore {
	minimum, run := math.Inf(1), math.Inf(1)
	if len(previous) > 0 {
		minimum, run = previous[0], previous[len(previous)-1]
	}
	for _, score := range scores {
		if math.IsNaN(score) {
			continue
		}
		if c.SequenceReference != nil {
			score += min(0, run-*c.SequenceReference)
		}
		minimum, run = min(minimum, score), score
	}
	switch {
	case math.IsInf(minimum, 1):
		return nil
	case c.SequenceReference == nil:
		return SequenceScore{minimum}
	}
	return SequenceScore{minimum, run}
}
