package series

import (
	"context"
	"math"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/detector/incident"
	"latentd/internal/models"
	"latentd/internal/parallel"
	"latentd/internal/timestamp"
)

// Options overrides the choices of Fit. The zero value overrides none.
type Options struct {
	// Transforms is nil, or has one element per column, which is empty for an automatic choice.
	Transforms []Transform
	// Seasons is nil for an automatic choice.
	Seasons []dataset.Extent
	// HalfLife, unless zero, is that of every level. IsFixed disables adaptation.
	HalfLife dataset.Extent
	IsFixed  bool
}

// minRowsForChoices is the number of readings below which a column gets no transform and no season.
const minRowsForChoices = 20

// history describes the training rows.
type history struct {
	sequences []dataset.Span
	// isStart is set for the first row of each sequence.
	isStart []bool
	// clocks holds the position of each row on the local clock, and steps its distance from the previous row.
	clocks, steps      []float64
	minClock, maxClock float64
	// firstRecent is the first of the rows that the baselines and the calibration start from.
	firstRecent int
	// lastClock is the position of the last row, without the offset of the time zone.
	lastClock float64
}

func (h *history) startsSequence(row int) bool { return h.isStart[row] }

// newModel returns a model without baselines or views, whose clock suits data.
func newModel(data *dataset.Data, options Options) *Model {
	const (
		// A shift is accepted after acceptanceDuration, within these bounds in rows.
		acceptanceDuration, minAcceptanceRows, maxAcceptanceRows = 12 * time.Hour, 48, 1000
		// calibrationHalfLife is in rows, and suits the default "false_incident_interval".
		calibrationHalfLife = 10_000
	)
	m := &Model{parameters: parameters{Baselines: make([]column, data.ColumnCount()), AcceptanceRows: maxAcceptanceRows}}
	if !options.IsFixed {
		m.CalibrationHalfLife = calibrationHalfLife
	}
	interval := data.GapInterval()
	if interval == 0 {
		return m
	}
	m.Interval, m.Timezone = interval.Seconds(), data.Schema.Timezone
	m.location, _ = timestamp.LoadLocation(m.Timezone)
	m.AcceptanceRows = max(minAcceptanceRows, min(m.AcceptanceRows, int(acceptanceDuration/interval)))
	for _, instant := range data.Times {
		if instant != timestamp.Missing {
			m.Epoch = float64(instant / int64(time.Second))
			break
		}
	}
	return m
}

// countRecentRows returns the number of last rows that the baselines and the calibration start from. They forget the
// earlier ones anyway, which count only toward the transforms and the seasons.
func countRecentRows(data *dataset.Data) int {
	const maxRows, minRows, maxValues = 20_000, 3000, 600_000
	return min(data.RowCount(), max(minRows, min(maxRows, maxValues/data.ColumnCount())))
}

func (m *Model) readHistory(data *dataset.Data) *history {
	rowCount := data.RowCount()
	h := &history{isStart: make([]bool, rowCount), clocks: make([]float64, rowCount), steps: make([]float64, rowCount), minClock: math.Inf(1), maxClock: math.Inf(-1)}
	h.firstRecent = rowCount - countRecentRows(data)
	for sequence := range data.SequenceEnds() {
		rows := data.SequenceSpan(sequence)
		h.sequences, h.isStart[rows.From], h.lastClock = append(h.sequences, rows), true, -1
		for row := rows.From; row < rows.To; row++ {
			clock := m.readClock(data, row, h.lastClock)
			h.clocks[row], h.steps[row], h.lastClock = m.convertToLocal(clock), clock-h.lastClock, clock
			h.minClock, h.maxClock = min(h.minClock, h.clocks[row]), max(h.maxClock, h.clocks[row])
		}
	}
	return h
}

// fitModel fits a model to data, and returns it with the choices that it made.
func fitModel(ctx context.Context, data *dataset.Data, options Options) (*Model, []models.PipelineStep, error) {
	m := newModel(data, options)
	h := m.readHistory(data)
	fits := make([]*columnFit, data.ColumnCount())
	const cyclesPerRow = 2000
	err := parallel.ForEachRange(ctx, len(fits), cyclesPerRow*float64(data.RowCount()), func(from, to int) error {
		for j := from; j < to && ctx.Err() == nil; j++ {
			fits[j] = m.fitColumn(data, j, h, options)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, nil, err
	}
	m.chooseViews()
	m.initial = m.allocateState()
	m.initial.clock, m.initial.learnedRows = h.lastClock, float64(data.RowCount())
	var steps []models.PipelineStep
	runLengths := incident.MeasureRunLengths(data)
	profiles := m.initial.profiles[:0]
	for j, fit := range fits {
		fit.StuckLimits = runLengths.FindStuckLimits(j)
		m.initial.columns[j], profiles, steps = fit.state, append(profiles, fit.profiles...), append(steps, fit.steps...)
	}
	m.recordSequenceLevels(data, fits)
	if err := m.calibrate(ctx, fits); err != nil {
		return nil, nil, err
	}
	return m, append(steps, m.describeEnsemble()...), nil
}

// maxSequenceLevelCount bounds the numbers in SequenceLevels.
const maxSequenceLevelCount = 100_000

// recordSequenceLevels prepares the initial state for a new stream, if the training data has several sequences.
func (m *Model) recordSequenceLevels(data *dataset.Data, fits []*columnFit) {
	if len(data.SequenceEnds()) == 1 {
		return
	}
	const maxLevelSD = 0.3 // of the sequences, in units of the scale, for them to share a level
	levelsDiffer := false
	for j, fit := range fits {
		state := &m.initial.columns[j]
		state.last, state.lastClock = math.NaN(), unknownClock
		m.Baselines[j].resetFeatures(state)
		mean, sd := estimateMoments(fit.sequenceLevels, grossOutlierZ)
		state.level = mean
		if sd > maxLevelSD*state.scale || fit.Drift != nil {
			state.levelWeight, levelsDiffer = 0, true
		}
	}
	if m.Interval == 0 {
		m.initial.clock = -1 // a new sequence starts its seasons as the training sequences did
	}
	if !levelsDiffer {
		return
	}
	m.SequenceLevels = map[string][]float64{}
	for sequence, id := range data.SequenceIDs[:min(len(data.SequenceIDs), maxSequenceLevelCount/len(fits))] {
		for _, fit := range fits {
			m.SequenceLevels[id] = append(m.SequenceLevels[id], fit.sequenceLevels[sequence])
		}
	}
}
