package family

// PrefixedLayout is the layout of a family that wraps another: each component has some counts, which include its
// weight, and then the statistics of the inner family.
type PrefixedLayout struct {
	Prefix CountLayout
	// Inner may have the Size 0.
	Inner StatsLayout
}

// Size implements StatsLayout.
func (l PrefixedLayout) Size() int { return l.Prefix.Length + l.Inner.Size() }

// Weight implements StatsLayout.
func (l PrefixedLayout) Weight(values []float64) float64 { return l.Prefix.Weight(values) }

// Add implements StatsLayout.
func (l PrefixedLayout) Add(out, a, b []float64) {
	n := l.Prefix.Length
	l.Prefix.Add(out[:n], a[:n], b[:n])
	l.Inner.Add(out[n:], a[n:], b[n:])
}

// Subtract implements StatsLayout.
func (l PrefixedLayout) Subtract(out, total, subset []float64) {
	n := l.Prefix.Length
	l.Prefix.Subtract(out[:n], total[:n], subset[:n])
	l.Inner.Subtract(out[n:], total[n:], subset[n:])
}

// Scale implements StatsLayout.
func (l PrefixedLayout) Scale(out, values []float64, factor float64) {
	n := l.Prefix.Length
	l.Prefix.Scale(out[:n], values[:n], factor)
	l.Inner.Scale(out[n:], values[n:], factor)
}

// InverseStandardErrors implements StatsLayout.
func (l PrefixedLayout) InverseStandardErrors(out, values []float64) {
	l.Inner.InverseStandardErrors(out[l.Prefix.Length:], values[l.Prefix.Length:])
}

// Combine interleaves the prefixes of all components with their inner statistics.
func (l PrefixedLayout) Combine(prefixes []float64, inner SufficientStats) SufficientStats {
	n, innerSize := l.Prefix.Length, l.Inner.Size()
	values := make([]float64, 0, len(prefixes)+len(inner.Values))
	for k := range len(prefixes) / n {
		values = append(append(values, prefixes[k*n:][:n]...), inner.Values[k*innerSize:][:innerSize]...)
	}
	return SufficientStats{l, values}
}

// Separate is the inverse of Combine. It returns copies.
func (l PrefixedLayout) Separate(stats SufficientStats) (prefixes []float64, inner SufficientStats) {
	inner.Layout = l.Inner
	for k := range stats.Count() {
		values := stats.getComponent(k)
		prefixes, inner.Values = append(prefixes, values[:l.Prefix.Length]...), append(inner.Values, values[l.Prefix.Length:]...)
	}
	return prefixes, inner
}

// SubtractFold is the function SubtractFold with the rule of innerEstimator. Where that keeps more of a component than
// plain subtraction does, the component's prefix is that of total, scaled to the weight that it keeps.
func (l PrefixedLayout) SubtractFold(innerEstimator Estimator, total, fold SufficientStats) SufficientStats {
	_, innerTotal := l.Separate(total)
	_, innerFold := l.Separate(fold)
	inner := SubtractFold(innerEstimator, innerTotal, innerFold)
	prefixes, plain := l.Separate(total.Subtract(fold))
	totalWeights, plainWeights, n := innerTotal.Weights(), plain.Weights(), l.Prefix.Length
	for k, weight := range inner.Weights() {
		if weight > plainWeights[k] || prefixes[k*n] == 0 {
			l.Prefix.Scale(prefixes[k*n:][:n], total.getComponent(k)[:n], weight/max(totalWeights[k], MinWeight))
		}
	}
	return l.Combine(prefixes, inner)
}
