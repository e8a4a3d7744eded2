package events

import (
	"context"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector/calibration"
	"latentd/internal/models"
	"latentd/internal/parallel"
)

const (
	// foldCount is also the minimum number of events, and of sequences from which their ends and counts are modeled.
	foldCount = 10
	// A fold is scored up to these numbers of events and sequences, beyond which the calibration gains little.
	maxFoldEvents, maxFoldSequences = 20_000, 1000
	// Unseen events are anomalies unless at least minCommonCount held-out items have one, and that exceeds these rates. A
	// sequence has many events, of which any may be unseen.
	minCommonCount, maxUnseenEventRate, maxUnseenSequenceRate = 5, 0.01, 0.05
)

// Check returns a client error if Fit cannot use data, which has Symbols.
func Check(data *dataset.Data) error {
	if data.Weights != nil {
		return apierror.InvalidField("weights", `"weights" does not apply to events: repeat the sequences instead`)
	}
	eventCount := data.RowCount() - len(dataset.FindEmptyRows(data.Values))
	if eventCount < foldCount {
		return apierror.InvalidField("data", `"auto" needs at least %d events, but there are %d`, foldCount, eventCount)
	}
	return nil
}

// EstimateMemory is as in models.MemoryEstimator.
func EstimateMemory(data *dataset.Data) (workspaceSize, parameterCount float64) {
	// A transition may have an entry of its own in each order, in maps that grow by doubling.
	const valuesPerRow, valuesPerHeldOutRow, valuesPerSequence, valuesPerTransition, valuesPerSymbol = 6, 16, 16, 56, 16
	symbolCount, rowCount, sequenceCount := float64(len(data.Symbols)), float64(data.RowCount()), float64(len(data.SequenceOffsets))
	transitionCount := min(rowCount+sequenceCount, (symbolCount+1)*(symbolCount+1)*(symbolCount+1), maxTransitions+symbolCount)
	return valuesPerRow*rowCount + valuesPerHeldOutRow*min(rowCount, foldCount*maxFoldEvents) + valuesPerSequence*sequenceCount +
		valuesPerTransition*transitionCount + valuesPerSymbol*symbolCount, 4*transitionCount + 5*symbolCount + 2*min(rowCount, maxReferenceEntries)
}

// segment is the events of one sequence from firstIndex on. The earlier ones, at most windowLength, only give the context.
type segment struct {
	events     []event
	firstIndex int
}

func countEvents(fold []segment) (count int) {
	for _, segment := range fold {
		count += len(segment.events) - segment.firstIndex
	}
	return count
}

// heldOutSample holds the statistics of events or sequences by view. unseenCount counts the sequences that have an unseen
// event or, because events come in bursts, the distinct unseen symbols.
type heldOutSample struct {
	statistics  [][]float64
	unseenCount int
}

func (h *heldOutSample) calibrate(views []calibration.View, maxUnseenRate float64) test {
	isCommon := h.unseenCount >= minCommonCount && float64(h.unseenCount) > maxUnseenRate*float64(len(h.statistics[0]))
	return test{calibration.FitEnsemble(views, h.statistics), !isCommon}
}

// Fit returns the model of data, which has passed Check.
func Fit(ctx context.Context, data *dataset.Data) (*Model, *models.Report, error) {
	m := &Model{trigrams: newTrigramModel()}
	sequences := m.readSequences(data)
	m.bursts = make([]burstStats, int(firstSymbol)+len(m.symbols))
	if len(sequences) >= foldCount {
		m.sequences = new(sequenceModel)
	}
	eventCount := data.RowCount() - len(dataset.FindEmptyRows(data.Values))
	folds := m.splitFolds(sequences, eventCount)
	for _, fold := range folds {
		if err := m.addCounts(ctx, fold, 1); err != nil {
			return nil, nil, err
		}
	}
	heldOutEvents, heldOutSequences := &heldOutSample{statistics: make([][]float64, len(eventViews))}, &heldOutSample{statistics: make([][]float64, len(sequenceViews))}
	vectors := m.computeCountVectors(sequences)
	for i, fold := range folds {
		if m.sequences != nil {
			from, to := parallel.ChunkRange(len(vectors), foldCount, i)
			m.sequences.counts = fitCountModel(slices.Concat(vectors[:from], vectors[to:]), len(m.bursts))
		}
		if err := m.addCounts(ctx, fold, -1); err != nil {
			return nil, nil, err
		}
		m.trigrams.heldOutFraction = float64(countEvents(fold)) / float64(eventCount)
		m.scoreFold(fold, heldOutEvents, heldOutSequences)
		if err := m.addCounts(ctx, fold, 1); err != nil {
			return nil, nil, err
		}
	}
	m.trigrams.heldOutFraction = 0
	m.trigrams.rankSuccessors()
	m.events = heldOutEvents.calibrate(eventViews, maxUnseenEventRate)
	if m.sequences != nil {
		m.sequences.counts, m.sequences.test = fitCountModel(vectors, len(m.bursts)), heldOutSequences.calibrate(sequenceViews, maxUnseenSequenceRate)
	}
	return m, &models.Report{
		Objective: models.LogLikelihood, Stop: models.Converged, Pipeline: m.describePipeline(heldOutEvents, heldOutSequences),
		Validation: calibration.ValidateEnsemble(eventViews, heldOutEvents.statistics),
	}, nil
}

// readSequences sets the vocabulary to the symbols that occur in data, and returns its sequences without missing values.
func (m *Model) readSequences(data *dataset.Data) (sequences [][]event) {
	occurs := make([]bool, len(data.Symbols))
	for _, value := range data.Values[0] {
		if !math.IsNaN(value) {
			occurs[int(value)] = true
		}
	}
	for index, symbol := range data.Symbols {
		if occurs[index] {
			m.symbols = append(m.symbols, symbol)
		}
	}
	events, buffer := m.encodeSymbols(data.Symbols), make([]event, 0, data.RowCount())
	for sequence := range data.SequenceEnds() {
		rows, from := data.SequenceSpan(sequence), len(buffer)
		for _, value := range data.Values[0][rows.From:rows.To] {
			if !math.IsNaN(value) {
				buffer = append(buffer, events[int(value)])
			}
		}
		if len(buffer) > from {
			sequences = append(sequences, buffer[from:])
		}
	}
	return sequences
}

// splitFolds divides complete sequences, or else the events of streams, into foldCount contiguous folds.
func (m *Model) splitFolds(sequences [][]event, eventCount int) (folds [foldCount][]segment) {
	for i := range folds {
		if m.sequences != nil {
			from, to := parallel.ChunkRange(len(sequences), foldCount, i)
			for _, sequence := range sequences[from:to] {
				folds[i] = append(folds[i], segment{events: sequence})
			}
			continue
		}
		from, to := parallel.ChunkRange(eventCount, foldCount, i)
		for _, sequence := range sequences {
			first, end := max(from, 0), min(to, len(sequence))
			if first < end {
				contextLength := min(first, windowLength)
				folds[i] = append(folds[i], segment{sequence[first-contextLength : end], contextLength})
			}
			from, to = from-len(sequence), to-len(sequence)
		}
	}
	return folds
}

// addCounts adds the events of fold to the transition and burst counts if delta is 1, and removes them if it is −1.
func (m *Model) addCounts(ctx context.Context, fold []segment, delta int) error {
	for _, segment := range fold {
		var s state
		for i, e := range segment.events {
			if i%cancellationInterval == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			t, repetitions := transition{m.getPrefix(&s), e}, s.push(e)
			if i >= segment.firstIndex {
				m.trigrams.add(t, delta)
				m.bursts[e].add(repetitions, delta)
			}
		}
		if m.sequences != nil {
			m.trigrams.add(transition{m.getPrefix(&s), boundary}, delta)
		}
	}
	return nil
}

// computeCountVectors returns nil for a model of streams.
func (m *Model) computeCountVectors(sequences [][]event) []countVector {
	if m.sequences == nil {
		return nil
	}
	vectors := make([]countVector, len(sequences))
	for i, sequence := range sequences {
		for _, e := range sequence {
			vectors[i].increment(e)
		}
	}
	return vectors
}

// scoreFold appends the statistics of fold, which m does not count, to events and sequences.
func (m *Model) scoreFold(fold []segment, events, sequences *heldOutSample) {
	eventCount, unseenEvents := 0, make(map[event]bool)
	for _, segment := range fold[:min(len(fold), maxFoldSequences)] {
		var s state
		for i, e := range segment.events {
			_, surprisal, burst := m.advance(&s, e)
			if i < segment.firstIndex || eventCount >= maxFoldEvents {
				continue
			}
			events.statistics[0], events.statistics[1] = append(events.statistics[0], surprisal), append(events.statistics[1], burst)
			eventCount++
			if m.isUnseen(e) {
				unseenEvents[e] = true
			}
		}
		if m.sequences != nil {
			m.appendSequenceStatistics(sequences.statistics, &s)
			sequences.unseenCount += min(s.unseenCount, 1)
		}
	}
	events.unseenCount += len(unseenEvents)
}
