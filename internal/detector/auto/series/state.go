package series

import (
	"math"
	"slices"
	"unsafe"

	"latentd/internal/detector/statecodec"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// state is what a stream changes. Its size does not depend on the number of rows.
type state struct {
	// transforms identifies the transform of each column, for a later model that inherits the levels.
	transforms []byte
	columns    []columnState
	// clock is the position of the last row. learnedRows counts the rows so far, including the training rows.
	clock, learnedRows float64
	// profiles holds the knots of every season of every column, in units of the column's MinScale.
	profiles []float32
	// distributions has one element for each view, and a last one for their combination.
	distributions []distribution
	// smoothedDistance is the moving average of the view that has a smoothing.
	smoothedDistance float64
	// pendingBins holds, row by row, the bin in each distribution of the rows that have not been added to it yet.
	pendingBins []byte
	excursion   excursion
}

// stateMarker begins an encoded state, and distinguishes it from that of another mode.
const stateMarker = "series/1"

// codeBaselines writes or reads the part of s that any model can read.
func (s *state) codeBaselines(c *statecodec.Codec) {
	const columnBytes = 14 * 8
	marker := stateMarker
	c.String(&marker)
	c.Bytes(&s.transforms)
	c.List(&s.columns, columnBytes, func(column *columnState) {
		c.Float64(&column.last)
		c.Count(&column.runLength, math.MaxInt32)
		for _, value := range [...]*float64{
			&column.lastClock, &column.level, &column.scale, &column.levelWeight, &column.minGain, &column.previous, &column.previousInlier,
			&column.fastMean, &column.slowMean, &column.volatility, &column.shift, &column.spread, &column.outlierCount,
		} {
			c.Float64(value)
			c.Require(!isExcessive(*value))
		}
		c.Require(column.scale > 0 && column.levelWeight >= 0 && column.minGain <= 1 && column.outlierCount >= 0 && !math.IsInf(column.last, 0))
	})
	c.Require(marker == stateMarker && len(s.transforms) == len(s.columns))
}

// maxStateValue bounds the numbers of a decoded state.
const maxStateValue = maxAbsValue * 1e20

// Encode implements stream.ModelState. With a decoder, it reads into profiles and distributions of the right lengths.
func (s *state) Encode(c *statecodec.Codec) {
	s.codeBaselines(c)
	c.Float64(&s.clock, &s.learnedRows, &s.smoothedDistance)
	c.Float32Array(s.profiles)
	for i := range s.distributions {
		c.Float32Array(s.distributions[i].survival[:])
	}
	c.Bytes(&s.pendingBins)
	s.excursion.code(c)
}

// Size implements stream.ModelState.
func (s *state) Size() int {
	return int(unsafe.Sizeof(*s)) + len(s.columns)*int(unsafe.Sizeof(columnState{})) + 4*len(s.profiles) +
		len(s.distributions)*int(unsafe.Sizeof(distribution{})) + cap(s.pendingBins) + cap(s.excursion.peakBins)
}

func (s *state) clone() *state {
	clone := *s
	clone.columns, clone.profiles, clone.distributions = slices.Clone(s.columns), slices.Clone(s.profiles), slices.Clone(s.distributions)
	clone.pendingBins, clone.excursion.peakBins = slices.Clone(s.pendingBins), slices.Clone(s.excursion.peakBins)
	return &clone
}

// allocateState returns a zero state of the model's shape.
func (m *Model) allocateState() *state {
	return &state{
		transforms: m.listTransforms(), columns: make([]columnState, len(m.Baselines)),
		profiles: make([]float32, m.countKnots()), distributions: make([]distribution, len(m.Views)+1),
	}
}

func (m *Model) countKnots() (knotCount int) {
	for j := range m.Baselines {
		knotCount += m.Baselines[j].countKnots()
	}
	return knotCount
}

// estimateStateBytes returns the memory of one state with its copies in an encoded "stream_state".
func (m *Model) estimateStateBytes() int64 {
	const copyCount = 5
	return copyCount * int64(len(m.Baselines)*int(unsafe.Sizeof(columnState{}))+4*m.countKnots()+(len(m.Views)+1)*int(unsafe.Sizeof(distribution{})))
}

func (m *Model) listTransforms() []byte {
	codes := make([]byte, len(m.Baselines))
	for j := range codes {
		codes[j] = byte(slices.Index(Transforms, m.Baselines[j].Transform))
	}
	return codes
}

// decodeState reads and validates a state of this model. It does not retain content.
func (m *Model) decodeState(content []byte) (*state, error) {
	s, c := m.allocateState(), statecodec.NewDecoder(content)
	s.Encode(c)
	s.transforms, s.pendingBins, s.excursion.peakBins = m.listTransforms(), slices.Clone(s.pendingBins), slices.Clone(s.excursion.peakBins)
	if err := c.Close(); err != nil || !m.isValidState(s) {
		return nil, models.ErrCorruptState
	}
	m.fitTails(s)
	return s, nil
}

func (m *Model) isValidState(s *state) bool {
	width, e := len(s.distributions), &s.excursion
	isInvalidBin := func(bin byte) bool { return bin >= binCount }
	isInvalidDistribution := func(d distribution) bool {
		isDecreasing := slices.IsSortedFunc(d.survival[:], func(a, b float32) int { return int(math.Copysign(1, float64(b-a))) })
		return !isDecreasing || !(d.survival[binCount-1] >= 0 && d.survival[0] >= 1 && d.survival[0] <= 1e15) ||
			slices.ContainsFunc(d.survival[:], func(weight float32) bool { return math.IsNaN(float64(weight)) })
	}
	return len(s.columns) == len(m.Baselines) && !isExcessive(s.clock) && numeric.IsFinite(s.smoothedDistance) && s.learnedRows >= 0 &&
		!slices.ContainsFunc(s.profiles, func(knot float32) bool { return !numeric.IsFinite(float64(knot)) }) &&
		!slices.ContainsFunc(s.distributions, isInvalidDistribution) &&
		len(s.pendingBins)%width == 0 && !slices.ContainsFunc(s.pendingBins, isInvalidBin) &&
		(e.rowCount == 0 || (len(e.peakBins) == width && e.firstPending*width <= len(s.pendingBins))) && !slices.ContainsFunc(e.peakBins, isInvalidBin)
}

// getView returns the view of a distribution.
func (m *Model) getView(index int) *view {
	if index == len(m.Views) {
		return &combinedView
	}
	return &m.Views[index]
}

func (m *Model) fitTails(s *state) {
	for i := range s.distributions {
		s.distributions[i].fitTail(m.getView(i))
	}
}

// startState returns the state of a new stream with the given id.
func (m *Model) startState(id string) *state {
	s := m.initial.clone()
	if m.SequenceLevels == nil {
		return s
	}
	for j, level := range m.SequenceLevels[id] {
		s.columns[j].level, s.columns[j].levelWeight = level, s.learnedRows
	}
	return s
}

// inheritState copies to s what another model's encoded state knows of the stream: the last reading of each column and,
// if their transforms have the same units, its level.
func (m *Model) inheritState(s *state, content []byte) {
	previous, c := new(state), statecodec.NewDecoder(content)
	previous.codeBaselines(c)
	if c.Err() != nil || len(previous.columns) != len(s.columns) {
		return
	}
	for j, column := range previous.columns {
		// The clocks of two models differ, so the next row is taken to follow the last reading directly.
		s.columns[j].last, s.columns[j].lastClock = column.last, unknownClock
		if previous.transforms[j] == s.transforms[j] && m.Baselines[j].Transform != Log {
			s.columns[j].level, s.columns[j].levelWeight = column.level, column.levelWeight
		}
	}
}

// unknownClock is a lastClock that stands for the row before the next one.
const unknownClock = -maxAbsValue
