package events

import (
	"cmp"
	"math"
	"slices"
)

// An event is boundary, unknown, or firstSymbol plus an index into Model.symbols.
type event int32

const (
	// boundary precedes and ends a sequence.
	boundary event = iota
	// unknown is a symbol outside the vocabulary, and what precedes a stream.
	unknown
	firstSymbol
)

const (
	// maxTransitions bounds the distinct transitions that have a context, and so the size of a document.
	maxTransitions = 500_000
	// rankedCount is the number of most probable events that a context lists.
	rankedCount = 3
)

// prefix holds the two events before a step, oldest first.
type prefix [2]event

// transition is an event with its prefix.
type transition struct {
	prefix prefix
	event  event
}

// listContexts returns the contexts of p from order 0 up. A shorter context is padded with unknown.
func (p prefix) listContexts() (contexts [3]prefix, count int) {
	contexts = [3]prefix{{unknown, unknown}, {unknown, p[1]}, p}
	switch {
	case p[1] == unknown:
		return contexts, 1
	case p[0] == unknown:
		return contexts, 2
	}
	return contexts, 3
}

// eventBits is enough for models.MaxSymbols events. Maps are fastest and smallest with integer keys.
const eventBits = 20

func (p prefix) key() uint64 { return uint64(p[0])<<eventBits | uint64(p[1]) }

func (p prefix) keyWith(e event) uint64 { return p.key()<<eventBits | uint64(e) }

// successors summarizes the events after one context.
type successors struct {
	total, distinctCount int
	// mostFrequent is set by rankSuccessors, up to distinctCount.
	mostFrequent [rankedCount]event
}

// trigramModel predicts an event from its prefix, with Witten–Bell interpolation:
// P(e|h) = (c(h, e) + T(h)·P(e|h′))/(c(h) + T(h)), where T(h) is the number of distinct events after the context h, and h′
// is h without its oldest event.
type trigramModel struct {
	// transitions holds the training counts, from which the others are derived. counts is by context and event.
	transitions map[transition]int
	counts      map[uint64]int
	contexts    map[uint64]successors
	// heldOutFraction is the part of the data that is subtracted while a fold is scored, or 0. That lowers the totals but
	// seldom a small count, so rare events would be more probable than under the final model unless their totals are restored.
	heldOutFraction float64
}

func newTrigramModel() *trigramModel {
	return &trigramModel{transitions: make(map[transition]int), counts: make(map[uint64]int), contexts: make(map[uint64]successors)}
}

// add changes the count of t by delta. Once the table is full, a new transition counts only as its event.
func (m *trigramModel) add(t transition, delta int) {
	if _, exists := m.transitions[t]; !exists && len(m.transitions) >= maxTransitions {
		t.prefix = prefix{unknown, unknown}
	}
	m.transitions[t] += delta
	contexts, count := t.prefix.listContexts()
	for _, context := range contexts[:count] {
		s, previous := m.contexts[context.key()], m.counts[context.keyWith(t.event)]
		s.total += delta
		s.distinctCount += min(previous+delta, 1) - min(previous, 1)
		m.contexts[context.key()], m.counts[context.keyWith(t.event)] = s, previous+delta
	}
}

// computeProbability returns P(t.event | t.prefix), and whether the event has followed the longest context of the prefix. All
// the events that were not counted share one outcome, which has the weight unseenWeight.
func (m *trigramModel) computeProbability(t transition) (probability float64, isObserved bool) {
	const unseenWeight = 0.5
	contexts, count := t.prefix.listContexts()
	for order, context := range contexts[:count] {
		s := m.contexts[context.key()]
		if s.total == 0 {
			return probability, false
		}
		observed, distinct, total := float64(m.counts[context.keyWith(t.event)]), float64(s.distinctCount), float64(s.total)
		if observed < foldCount {
			total /= 1 - m.heldOutFraction
		}
		if order == 0 {
			probability = max(observed, unseenWeight) / (total + unseenWeight)
		} else {
			probability = (observed + distinct*probability) / (total + distinct)
		}
		isObserved = observed > 0
	}
	return probability, isObserved
}

// computeStatistic returns −log P(t), and the test statistic of t. That is the same, except for a known transition after
// an incomplete prefix, whose probability is low only because it is not conditioned on two events.
func (m *trigramModel) computeStatistic(t transition) (surprisal, statistic float64) {
	probability, isObserved := m.computeProbability(t)
	surprisal = -math.Log(probability)
	if isObserved && slices.Contains(t.prefix[:], unknown) {
		return surprisal, 0
	}
	return surprisal, surprisal
}

// rankSuccessors prepares predictEvents, once the counts are final.
func (m *trigramModel) rankSuccessors() {
	type entry struct {
		key   uint64
		count int
	}
	entries := make([]entry, 0, len(m.counts))
	for key, count := range m.counts {
		entries = append(entries, entry{key, count})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.key>>eventBits, b.key>>eventBits), b.count-a.count, cmp.Compare(a.key, b.key))
	})
	rank := 0
	for i, e := range entries {
		if i > 0 && e.key>>eventBits != entries[i-1].key>>eventBits {
			rank = 0
		}
		if rank < rankedCount {
			s := m.contexts[e.key>>eventBits]
			s.mostFrequent[rank] = event(e.key % (1 << eventBits))
			m.contexts[e.key>>eventBits] = s
		}
		rank++
	}
}

// prediction is an event with its probability.
type prediction struct {
	event       event
	probability float64
}

// predictEvents returns at most rankedCount events after p, most probable first, from the most frequent of each context.
func (m *trigramModel) predictEvents(p prefix) []prediction {
	contexts, count := p.listContexts()
	predictions := make([]prediction, 0, count*rankedCount)
	for _, context := range contexts[:count] {
		s := m.contexts[context.key()]
		for _, e := range s.mostFrequent[:min(s.distinctCount, rankedCount)] {
			if !slices.ContainsFunc(predictions, func(p prediction) bool { return p.event == e }) {
				probability, _ := m.computeProbability(transition{p, e})
				predictions = append(predictions, prediction{e, probability})
			}
		}
	}
	slices.SortStableFunc(predictions, func(a, b prediction) int { return cmp.Compare(b.probability, a.probability) })
	return predictions[:min(len(predictions), rankedCount)]
}
