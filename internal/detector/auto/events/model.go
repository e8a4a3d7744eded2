// Package events is the mode of "auto" for symbols, as complete sequences or as endless streams. It tests an event by its
// transition and its recent repetitions, and a sequence by its event counts and its transitions.
package events

import (
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/detector/calibration"
	"latentd/internal/models"
)

// eventViews lists the statistics of an event, in the order of Model.advance.
var eventViews = []calibration.View{{Name: "transition", Weight: 1}, {Name: "burst", Weight: 0.3}}

// sequenceViews lists the statistics of a sequence, in the order of Model.appendSequenceStatistics. Concurrent steps
// interleave in rare orders in normal sequences too, so the counts get most of the false-alarm rate. They imply the length.
var sequenceViews = []calibration.View{
	{Name: "event_counts", Weight: 1}, {Name: "worst_transition", Weight: 0.2}, {Name: "mean_transition", Weight: 0.05},
}

// Model implements detector.CalibratedModel.
type Model struct {
	// symbols is sorted.
	symbols  []string
	trigrams *trigramModel
	// bursts is indexed by event.
	bursts []burstStats
	events test
	// sequences is nil unless the training data had enough complete sequences.
	sequences *sequenceModel
}

// test calibrates the statistics of events or of sequences.
type test struct {
	ensemble *calibration.Ensemble
	// flagsUnseen is set if symbols outside the vocabulary are rare enough that each is an anomaly.
	flagsUnseen bool
}

type sequenceModel struct {
	test
	counts *countModel
}

// Input implements models.Model.
func (m *Model) Input() dataset.InputSpec {
	return dataset.InputSpec{Type: dataset.Symbols, ColumnCount: 1, Ordered: true, AllowsMissing: true}
}

// encodeSymbols returns the event of each of symbols.
func (m *Model) encodeSymbols(symbols []string) []event {
	events := make([]event, len(symbols))
	for i, symbol := range symbols {
		events[i] = unknown
		if index, exists := slices.BinarySearch(m.symbols, symbol); exists {
			events[i] = firstSymbol + event(index)
		}
	}
	return events
}

// getSymbol returns the text of an event other than unknown.
func (m *Model) getSymbol(e event) string {
	if e == boundary {
		return models.EndSymbol
	}
	return m.symbols[e-firstSymbol]
}

// getPrefix returns the prefix of the next event of s.
func (m *Model) getPrefix(s *state) prefix {
	if m.sequences != nil {
		return s.getPrefix(boundary)
	}
	return s.getPrefix(unknown)
}

// isUnseen reports whether no training row that m currently counts holds e.
func (m *Model) isUnseen(e event) bool { return m.bursts[e].count == 0 }

// advance appends e to s, and returns its negative log probability and its statistics.
func (m *Model) advance(s *state, e event) (surprisal, transitionStatistic, burstStatistic float64) {
	if m.isUnseen(e) {
		e = unknown
		s.unseenCount++
	}
	surprisal, transitionStatistic = m.trigrams.computeStatistic(transition{m.getPrefix(s), e})
	s.maxSurprisal, s.totalSurprisal = max(s.maxSurprisal, transitionStatistic), s.totalSurprisal+transitionStatistic
	if m.sequences != nil {
		s.counts.increment(e)
	}
	return surprisal, transitionStatistic, m.bursts[e].computeStatistic(s.push(e))
}

// appendSequenceStatistics appends to each view's slice the statistic of s, as if it ended here.
func (m *Model) appendSequenceStatistics(statistics [][]float64, s *state) {
	_, distance := m.sequences.counts.findNearest(s.counts, -1)
	_, endSurprisal := m.trigrams.computeStatistic(transition{m.getPrefix(s), boundary})
	for v, value := range [...]float64{distance, max(s.maxSurprisal, endSurprisal), (s.totalSurprisal + endSurprisal) / float64(s.length+1)} {
		statistics[v] = append(statistics[v], value)
	}
}
