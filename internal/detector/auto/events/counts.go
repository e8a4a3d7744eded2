package events

import (
	"encoding/binary"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The bounds on the reference vectors and on their total length, to which the cost of testing a sequence is proportional.
const maxReferenceCount, maxReferenceEntries = 1024, 1 << 17

// countVector holds the number of times that each event occurs in a sequence, sorted by event and without zeros.
type countVector []eventCount

type eventCount struct {
	event event
	count int
}

func (v *countVector) increment(e event) {
	index, exists := slices.BinarySearchFunc(*v, e, func(c eventCount, e event) int { return int(c.event - e) })
	if !exists {
		*v = slices.Insert(*v, index, eventCount{event: e})
	}
	(*v)[index].count++
}

// compareCounts calls visit with |a − b|/(a + b) for each event whose counts differ, until visit returns false.
func compareCounts(a, b countVector, visit func(e event, difference float64) bool) {
	for continues := true; continues && len(a)+len(b) > 0; {
		switch {
		case len(b) == 0 || (len(a) > 0 && a[0].event < b[0].event):
			continues, a = visit(a[0].event, 1), a[1:]
		case len(a) == 0 || b[0].event < a[0].event:
			continues, b = visit(b[0].event, 1), b[1:]
		default:
			if a[0].count != b[0].count {
				continues = visit(a[0].event, math.Abs(float64(a[0].count-b[0].count))/float64(a[0].count+b[0].count))
			}
			a, b = a[1:], b[1:]
		}
	}
}

// countModel measures the weighted Canberra distance Σₑ wₑ·|aₑ − bₑ|/(aₑ + bₑ) to the nearest count vector of the training data.
type countModel struct {
	// references holds distinct vectors, most frequent first. weights is indexed by event.
	references []countVector
	weights    []float64
}

// findNearest returns the reference that is nearest to v, other than that at excludedIndex, and its distance.
func (m *countModel) findNearest(v countVector, excludedIndex int) (nearest countVector, minDistance float64) {
	minDistance = math.Inf(1)
	for index, reference := range m.references {
		if index == excludedIndex {
			continue
		}
		distance := 0.0
		compareCounts(v, reference, func(e event, difference float64) bool {
			distance += m.weights[e] * difference
			return distance < minDistance
		})
		if distance < minDistance {
			nearest, minDistance = reference, distance
		}
		if minDistance == 0 {
			break
		}
	}
	return nearest, minDistance
}

// fitCountModel returns the model of vectors, whose events are below eventCount.
func fitCountModel(vectors []countVector, eventCount int) *countModel {
	type variant struct {
		vector    countVector
		frequency int
	}
	var variants []*variant
	var key []byte
	byKey := make(map[string]*variant)
	for _, v := range vectors {
		key = key[:0]
		for _, c := range v {
			key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(c.event)), uint64(c.count))
		}
		known := byKey[string(key)]
		if known == nil {
			known = &variant{vector: v}
			byKey[string(key)], variants = known, append(variants, known)
		}
		known.frequency++
	}
	slices.SortStableFunc(variants, func(a, b *variant) int { return b.frequency - a.frequency })
	m, entryCount, repeatedCount := &countModel{}, 0, 0
	for _, v := range variants[:min(len(variants), maxReferenceCount)] {
		entryCount += len(v.vector)
		if entryCount > maxReferenceEntries {
			break
		}
		m.references = append(m.references, v.vector)
		if v.frequency > 1 {
			repeatedCount++
		}
	}
	m.fitWeights(eventCount, repeatedCount)
	return m
}

// fitWeights makes the weight of an event inversely proportional to its part in the differences between the references
// that occurred once, from firstUnique on, and their nearest neighbors. Those show how new normal sequences differ from known
// ones: in retries and optional steps, say, but not in the events that must balance.
func (m *countModel) fitWeights(eventCount, firstUnique int) {
	const (
		// minRelativeResidual gives an event that never differs 11 times the weight of an average one.
		minRelativeResidual = 0.1
		// The nearest neighbors depend on the weights, and change little after roundCount rounds.
		roundCount, maxUniqueCount = 2, 128
	)
	m.weights = slices.Repeat([]float64{1 / minRelativeResidual}, eventCount)
	for range roundCount {
		residuals := make([]float64, eventCount)
		for index := firstUnique; index < min(len(m.references), firstUnique+maxUniqueCount); index++ {
			nearest, _ := m.findNearest(m.references[index], index)
			compareCounts(m.references[index], nearest, func(e event, difference float64) bool {
				residuals[e] += difference
				return true
			})
		}
		meanResidual := floats.Sum(residuals) / float64(eventCount-int(firstSymbol))
		if meanResidual == 0 {
			return
		}
		for e, residual := range residuals {
			m.weights[e] = 1 / (residual/meanResidual + minRelativeResidual)
		}
	}
}
