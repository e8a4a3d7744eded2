package events

// windowLength is the number of recent events among which the repetitions of an event are counted. It is long enough for a
// retry loop to stand out from the usual repetitions, and keeps a stream's state at about 100 bytes.
const windowLength = 50

// burstStats summarizes how often an event occurred among the windowLength events before each of its occurrences. The
// values are integers, so that subtracting a fold is exact.
type burstStats struct{ count, sum, sumOfSquares float64 }

func (b *burstStats) add(repetitions, delta int) {
	b.count += float64(delta)
	b.sum += float64(delta * repetitions)
	b.sumOfSquares += float64(delta * repetitions * repetitions)
}

// computeStatistic returns z²/2 for more repetitions than usual, and otherwise 0. The variance is increased by 1, because
// that of a rare event is often 0.
func (b *burstStats) computeStatistic(repetitions int) float64 {
	mean := b.sum / max(b.count, 1)
	excess, variance := max(0, float64(repetitions)-mean), max(0, b.sumOfSquares/max(b.count, 1)-mean*mean)
	return excess * excess / (variance + 1) / 2
}
