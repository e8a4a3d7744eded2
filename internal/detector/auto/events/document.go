package events

import (
	"cmp"
	"encoding/json/v2"
	"maps"
	"math"
	"slices"

	"latentd/internal/detector/calibration"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// Mode is the "mode" of a document.
const Mode = "events"

const (
	// transitionSize is the number of integers of one transition in a document: its prefix, its event and its count.
	transitionSize = 4
	// maxCount and maxWeight keep the sums of a document's counts and weights finite.
	maxCount, maxWeight = 1<<31 - 1, 1e6
)

type testDocument struct {
	Ensemble    *calibration.Ensemble `json:"ensemble"`
	FlagsUnseen bool                  `json:"flags_unseen"`
}

type sequenceDocument struct {
	testDocument
	EventWeights []float64 `json:"event_weights"`
	// CountVectors holds pairs of an event and its count. Each vector ends with the pair 0, 0.
	CountVectors []int `json:"count_vectors"`
}

// MarshalJSON implements models.Model.
func (m *Model) MarshalJSON() ([]byte, error) {
	var transitions []int
	for _, t := range slices.SortedFunc(maps.Keys(m.trigrams.transitions), compareTransitions) {
		transitions = append(transitions, int(t.prefix[0]), int(t.prefix[1]), int(t.event), m.trigrams.transitions[t])
	}
	var bursts [][3]float64
	for _, b := range m.bursts[firstSymbol:] {
		bursts = append(bursts, [3]float64{b.count, b.sum, b.sumOfSquares})
	}
	return json.Marshal(struct {
		Kind         string            `json:"kind"`
		Mode         string            `json:"mode"`
		Symbols      []string          `json:"symbols"`
		Trigrams     []int             `json:"trigrams"`
		Bursts       [][3]float64      `json:"bursts"`
		EventTest    testDocument      `json:"event_test"`
		SequenceTest *sequenceDocument `json:"sequence_test,omitzero"`
	}{"auto", Mode, m.symbols, transitions, bursts, testDocument{m.events.ensemble, m.events.flagsUnseen}, m.sequences.toDocument()}, json.Deterministic(true))
}

// compareTransitions puts the transitions without a context last, because only those are added to a full table.
func compareTransitions(a, b transition) int {
	getRank := func(p prefix) uint64 {
		if p == (prefix{unknown, unknown}) {
			return math.MaxUint64
		}
		return p.key()
	}
	return cmp.Or(cmp.Compare(getRank(a.prefix), getRank(b.prefix)), cmp.Compare(a.event, b.event))
}

func (s *sequenceModel) toDocument() *sequenceDocument {
	if s == nil {
		return nil
	}
	document := &sequenceDocument{testDocument: testDocument{s.ensemble, s.flagsUnseen}, EventWeights: s.counts.weights}
	for _, reference := range s.counts.references {
		for _, c := range reference {
			document.CountVectors = append(document.CountVectors, int(c.event), c.count)
		}
		document.CountVectors = append(document.CountVectors, int(boundary), 0)
	}
	return document
}

// Decode reads the parameters of a document. If they are invalid, it records an error in document and returns nil.
func Decode(document *fields.Set) models.Model {
	document.Require("symbols", "trigrams", "bursts", "event_test")
	m := &Model{symbols: document.Strings("symbols"), trigrams: newTrigramModel()}
	if len(m.symbols) < 1 || len(m.symbols) > models.MaxSymbols || !slices.IsSorted(m.symbols) || len(slices.Compact(slices.Clone(m.symbols))) < len(m.symbols) {
		document.Fail("symbols", `"symbols" must list 1 to %d distinct strings in increasing order`, models.MaxSymbols)
		return nil
	}
	m.bursts = make([]burstStats, int(firstSymbol)+len(m.symbols))
	m.readBursts(document)
	m.readTrigrams(document)
	document.Object("event_test", func(set *fields.Set) { m.events = readTest(set, eventViews) })
	document.Object("sequence_test", func(set *fields.Set) {
		set.Require("event_weights", "count_vectors")
		m.sequences = &sequenceModel{readTest(set, sequenceViews), readCountModel(set, len(m.bursts))}
	})
	if document.Err() != nil {
		return nil
	}
	m.trigrams.rankSuccessors()
	return m
}

func readTest(set *fields.Set, views []calibration.View) test {
	set.Require("flags_unseen")
	return test{calibration.ReadEnsemble(set, "ensemble", views), set.Bool("flags_unseen", false)}
}

func (m *Model) readBursts(document *fields.Set) {
	rows := document.Matrix("bursts")
	isInvalid := func(row []float64) bool {
		return len(row) != 3 || row[0] < 1 || slices.Min(row) < 0 || slices.Max(row) > maxCount*windowLength*windowLength
	}
	if len(rows) != len(m.symbols) || slices.ContainsFunc(rows, isInvalid) {
		document.Fail("bursts", `"bursts" must have, for each of the %d symbols, a count of at least 1 and two sums that are not negative`, len(m.symbols))
		return
	}
	for i, row := range rows {
		m.bursts[int(firstSymbol)+i] = burstStats{row[0], row[1], row[2]}
	}
}

func (m *Model) readTrigrams(document *fields.Set) {
	values := document.Ints("trigrams", 0, maxCount)
	if len(values) == 0 || len(values)%transitionSize != 0 {
		document.Fail("trigrams", `the length of "trigrams" must be a positive multiple of %d, but is %d`, transitionSize, len(values))
		return
	}
	for item := range slices.Chunk(values, transitionSize) {
		if slices.Max(item[:3]) >= len(m.bursts) || event(item[2]) == unknown || item[3] < 1 {
			document.Fail("trigrams", "a trigram has three events below %d, the last not %d, and a count of at least 1, but one is %v", len(m.bursts), unknown, item)
			return
		}
		m.trigrams.add(transition{prefix{event(item[0]), event(item[1])}, event(item[2])}, item[3])
	}
}

func readCountModel(set *fields.Set, eventLimit int) *countModel {
	m, values := &countModel{weights: set.Floats("event_weights")}, set.Ints("count_vectors", 0, maxCount)
	if len(m.weights) != eventLimit || slices.Min(m.weights) < 0 || slices.Max(m.weights) > maxWeight {
		set.Fail("event_weights", `"event_weights" must have %d numbers from 0 to %v`, eventLimit, maxWeight)
	}
	var vector countVector
	isValid := len(values)%2 == 0 && len(values) <= 2*(maxReferenceEntries+maxReferenceCount)
	for i := 0; isValid && i < len(values); i += 2 {
		c := eventCount{event(values[i]), values[i+1]}
		if c == (eventCount{}) {
			m.references, vector = append(m.references, vector), nil
			continue
		}
		isValid = c.event >= firstSymbol && int(c.event) < eventLimit && c.count > 0 && (vector == nil || c.event > vector[len(vector)-1].event)
		vector = append(vector, c)
	}
	if !isValid || vector != nil || len(m.references) < 1 || len(m.references) > maxReferenceCount {
		set.Fail("count_vectors", `"count_vectors" must hold 1 to %d vectors, each of pairs of an event and a positive count in increasing order of event, and then 0, 0`, maxReferenceCount)
	}
	return m
}
