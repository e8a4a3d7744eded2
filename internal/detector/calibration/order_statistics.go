package calibration

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// scoreSample holds scores of normal data in row order.
type scoreSample struct {
	scores, weights []float64 // weights may be nil
	// isDistance is set if a score is the negative of a distance. A log density is like that of a squared distance.
	isDistance bool
}

// addScores appends the scores of the rows starting at from, skipping NaN, −∞ and zero-weight rows. weights has one
// element per row of the dataset, or is nil.
func (s *scoreSample) addScores(scores, weights []float64, from int) {
	s.scores = slices.Grow(s.scores, len(scores))
	for i, score := range scores {
		if !(score >= -maxAbsScore) || (weights != nil && weights[from+i] == 0) {
			continue
		}
		s.scores = append(s.scores, score)
		if weights != nil {
			s.weights = append(s.weights, weights[from+i])
		}
	}
}

// orderStatistics holds distinct scores in increasing order. ranks[i] is the number of rows that score at most
// scores[i], allowing for rounding error.
type orderStatistics struct{ scores, ranks []float64 }

// estimateUnitWeight returns the weight that counts as one row, from the lowest scores, which determine the tail. It is
// their mean weight if that is below 1, and otherwise their smallest but at least 1, since such weights count repeated rows.
func (s scoreSample) estimateUnitWeight(order []uint32) float64 {
	const lowScoreCount = 20
	if s.weights == nil {
		return 1
	}
	mean, minimum := 0.0, math.Inf(1)
	for i, row := range order[:min(len(order), lowScoreCount)] {
		mean, minimum = mean+(s.weights[row]-mean)/float64(i+1), min(minimum, s.weights[row])
	}
	return min(mean, max(1, minimum))
}

func (s scoreSample) computeOrderStatistics() (r orderStatistics) {
	order := argsort(s.scores)
	unit, rank := s.estimateUnitWeight(order), 0.0
	r = orderStatistics{make([]float64, 0, len(order)), make([]float64, 0, len(order))}
	for _, row := range order {
		if s.weights == nil {
			rank++
		} else {
			rank += s.weights[row] / unit
		}
		last := len(r.scores) - 1
		if last >= 0 && subtractTolerance(s.scores[row]) <= r.scores[last] {
			r.ranks[last] = rank
		} else {
			r.scores, r.ranks = append(r.scores, s.scores[row]), append(r.ranks, rank)
		}
	}
	return r
}

// argsort returns the indices that sort values in increasing order. It radix-sorts on the leading bits of the distance
// from the maximum, then sorts equal keys by comparison.
func argsort(values []float64) []uint32 {
	const bits = 11
	maxScore := slices.Max(values)
	keys, buffer := make([]uint64, len(values)), make([]uint64, len(values))
	for i, value := range values {
		keys[i] = uint64(^math.Float32bits(float32(maxScore-value))>>(31-2*bits)&(1<<(2*bits)-1))<<32 | uint64(i)
	}
	for shift := 32; shift < 32+2*bits; shift += bits {
		var starts [1 << bits]uint32
		for _, key := range keys {
			starts[key>>shift%(1<<bits)]++
		}
		start := uint32(0)
		for digit, count := range starts {
			starts[digit], start = start, start+count
		}
		for _, key := range keys {
			buffer[starts[key>>shift%(1<<bits)]] = key
			starts[key>>shift%(1<<bits)]++
		}
		keys, buffer = buffer, keys
	}
	order, from := make([]uint32, len(keys)), 0
	for i, key := range keys {
		order[i] = uint32(key)
		if i+1 < len(keys) && keys[i+1]>>32 == key>>32 {
			continue
		}
		if i > from {
			slices.SortFunc(order[from:i+1], func(a, b uint32) int { return cmp.Compare(values[a], values[b]) })
		}
		from = i + 1
	}
	return order
}

func (r orderStatistics) totalRank() float64 { return r.ranks[len(r.ranks)-1] }

// findRank returns the index of the first score whose rank is at least rank, or the last index.
func (r orderStatistics) findRank(rank float64) int {
	return min(sort.SearchFloat64s(r.ranks, rank), len(r.ranks)-1)
}

// estimateClusterSize returns the number of low scores that are as informative as an independent one: the integrated
// autocorrelation time 1 + 2Σₖρₖ of the indicator of the √n lowest of n scores, summed up to the first insignificant ρₖ.
func (s scoreSample) estimateClusterSize(r orderStatistics) float64 {
	const minStandardErrors = 2
	if s.weights != nil {
		return 1 // weighted rows are independent, and often sorted
	}
	threshold := r.scores[r.findRank(math.Sqrt(r.totalRank()))]
	isLow, lowRows := make([]bool, len(s.scores)), []int{}
	for row, score := range s.scores {
		// A repeated score counts once, because in discrete data all the typical rows of a fold can tie.
		if score < threshold && (row == 0 || score != s.scores[row-1]) {
			isLow[row], lowRows = true, append(lowRows, row)
		}
	}
	rowCount, lowCount, clusterSize := float64(len(isLow)), float64(len(lowRows)), 1.0
	for lag := 1; lag < len(isLow); lag++ {
		pairCount := 0.0
		for _, row := range lowRows {
			if row >= lag && isLow[row-lag] {
				pairCount++
			}
		}
		expectedCount := lowCount * lowCount / rowCount
		if pairCount <= expectedCount+minStandardErrors*math.Sqrt(expectedCount) {
			break
		}
		clusterSize += 2 * (pairCount - expectedCount) / (lowCount - expectedCount)
	}
	return clusterSize
}
