package events

import (
	"context"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/incident"
	"latentd/internal/detector/stream"
	"latentd/internal/memory"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// cancellationInterval is the number of events between checks of the context.
const cancellationInterval = 1 << 12

// unseenScore is the minimum anomaly score of an unseen event, which opens an incident at the default interval. The
// training data may be too short to prove so small a p-value: it is the prior that a program emits no new type of event.
var unseenScore = math.Log10(2 * incident.DefaultInterval)

// scoringPass is one call of Assess.
type scoringPass struct {
	*Model
	*detector.Assessment
	data *dataset.Data
	// transitions has one element per row. It is zero for a missing value.
	transitions []transition
	states      []*state
}

// Assess implements detector.CalibratedModel. Events have no band.
func (m *Model) Assess(ctx context.Context, data *dataset.Data, streams []*stream.Stream, options detector.AssessOptions) (_ *detector.Assessment, err error) {
	const valuesPerRow, valuesPerStream = 16, 96
	if err := memory.Reserve(ctx, memory.Float64Bytes(valuesPerRow*data.RowCount()+valuesPerStream*len(streams))); err != nil {
		return nil, err
	}
	p := scoringPass{m, new(detector.Assessment), data, make([]transition, data.RowCount()), make([]*state, len(streams))}
	for i, s := range streams {
		if p.states[i], err = m.openState(s); err != nil {
			return nil, err
		}
	}
	if options.Sequences {
		if p.PreviousSequenceScores, err = p.scoreSequences(ctx); err != nil {
			return nil, err
		}
	}
	if err := p.scoreEvents(ctx); err != nil {
		return nil, err
	}
	if options.Sequences {
		if p.SequenceScores, err = p.scoreSequences(ctx); err != nil {
			return nil, err
		}
		for sequence := range streams {
			p.WorstSteps = append(p.WorstSteps, p.findWorstStep(sequence))
		}
	}
	if options.BandPValue > 0 {
		if p.Band, err = detector.NewBand(ctx, data.RowCount(), 1); err != nil {
			return nil, err
		}
	}
	return p.Assessment, p.collectEvidence(ctx, options.MinEvidenceScore)
}

// scoreEvents sets the log densities and the scores of the rows, and advances the states.
func (p *scoringPass) scoreEvents(ctx context.Context) error {
	events, statistics := p.encodeSymbols(p.data.Symbols), numeric.NewColumns(len(eventViews), p.data.RowCount())
	p.LogDensities = make([]float64, p.data.RowCount())
	for sequence, s := range p.states {
		rows := p.data.SequenceSpan(sequence)
		for row := rows.From; row < rows.To; row++ {
			if row%cancellationInterval == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			if math.IsNaN(p.data.Values[0][row]) {
				statistics[0][row] = math.NaN()
				continue
			}
			p.transitions[row] = transition{p.getPrefix(s), events[int(p.data.Values[0][row])]}
			var surprisal float64
			surprisal, statistics[0][row], statistics[1][row] = p.advance(s, p.transitions[row].event)
			p.LogDensities[row] = -surprisal
		}
	}
	p.Scores = p.events.ensemble.ComputeAnomalyScores(statistics)
	for sequence, s := range p.states {
		rows := p.data.SequenceSpan(sequence)
		for row := rows.From; row < rows.To; row++ {
			if p.events.flagsUnseen && p.transitions[row].event == unknown {
				p.Scores[row] = max(p.Scores[row], unseenScore)
			}
			if p.Scores[row] > s.maxScore {
				s.maxScore = p.Scores[row]
			}
		}
	}
	return nil
}

// scoreSequences returns the anomaly score of each state, or NaN for one without events. A model of streams has only the
// Bonferroni bound on the smallest p-value of the events.
func (p *scoringPass) scoreSequences(ctx context.Context) ([]float64, error) {
	scores, statistics := slices.Repeat([]float64{math.NaN()}, len(p.states)), make([][]float64, len(sequenceViews))
	var tested []int
	for i, s := range p.states {
		switch {
		case s.length == 0:
		case p.sequences == nil:
			scores[i] = max(0, s.maxScore-math.Log10(float64(s.length)))
		case ctx.Err() != nil:
			return nil, ctx.Err()
		default:
			p.appendSequenceStatistics(statistics, s)
			tested = append(tested, i)
		}
	}
	flagsUnseen := p.events.flagsUnseen
	if p.sequences != nil {
		flagsUnseen = p.sequences.flagsUnseen
		for k, score := range p.sequences.ensemble.ComputeAnomalyScores(statistics) {
			scores[tested[k]] = score
		}
	}
	for i, s := range p.states {
		if flagsUnseen && s.unseenCount > 0 {
			scores[i] = max(scores[i], unseenScore+math.Log10(float64(s.unseenCount)))
		}
	}
	return scores, nil
}

// findWorstStep returns the least probable step of a sequence in this call, or its first unseen event if it has one.
func (p *scoringPass) findWorstStep(sequence int) detector.WorstStep {
	rows := p.data.SequenceSpan(sequence)
	step, worst := detector.WorstStep{Index: rows.To - rows.From, Observed: models.EndSymbol, Probability: 1}, transition{p.getPrefix(p.states[sequence]), boundary}
	if p.sequences != nil {
		step.Probability, _ = p.trigrams.computeProbability(worst)
	}
	for row := rows.From; row < rows.To && worst.event != unknown; row++ {
		t, probability := p.transitions[row], math.Exp(p.LogDensities[row])
		if t.event == unknown || probability < step.Probability {
			worst, step = t, detector.WorstStep{Index: row - rows.From, Observed: p.data.Symbols[int(p.data.Values[0][row])], Probability: probability}
		}
	}
	for _, expected := range p.trigrams.predictEvents(worst.prefix) {
		step.Expected = append(step.Expected, models.SymbolProbability{Symbol: p.getSymbol(expected.event), Probability: expected.probability})
	}
	return step
}

// collectEvidence adds the evidence of each row whose score is at least minScore.
func (p *scoringPass) collectEvidence(ctx context.Context, minScore float64) error {
	for row, t := range p.transitions {
		if !(p.Scores[row] >= minScore) {
			continue
		}
		cause := incident.Deviation
		if t.event == unknown {
			cause = incident.UnseenEvent
		}
		column := incident.Column{
			Contribution: math.Expm1(-p.LogDensities[row]), // z² of an indicator with probability q: (1 − q)/q
			Value:        math.NaN(), Expected: math.NaN(),
			Symbol: p.data.Symbols[int(p.data.Values[0][row])], ExpectedSymbol: p.getSymbol(p.trigrams.predictEvents(t.prefix)[0].event),
		}
		if err := p.AddEvidence(ctx, row, cause, []incident.Column{column}); err != nil {
			return err
		}
	}
	return nil
}
