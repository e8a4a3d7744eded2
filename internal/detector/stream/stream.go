package stream

import (
	"bytes"
	"math"
	"strings"
	"unsafe"

	"latentd/internal/detector/incident"
	"latentd/internal/detector/statecodec"
	"latentd/internal/models"
	"latentd/internal/timestamp"
)

// Stream is the state of one stream. The zero value is a stream with no rows.
type Stream struct {
	ID string
	models.StreamHistory
	// WindowScores holds the last scores, at most window − 1. Phase is the number of earlier scores, modulo the window.
	WindowScores []float64
	Phase        int
	// MinScore holds the calibration.SequenceScore of the windowed scores so far.
	MinScore []float64
	// Tracker is nil until a call requests incidents, or a filter on an ordered model.
	Tracker *incident.Tracker
	// ModelState is the state of a model that calibrates itself, or nil. The model replaces an *EncodedState by its own type.
	ModelState ModelState

	// lastTime is the time of the last row, if hasLastTime is set.
	lastTime    int64
	hasLastTime bool
}

// ModelState is what a model keeps for one stream.
type ModelState interface {
	// Encode writes the state.
	Encode(c *statecodec.Codec)
	// Size returns the bytes that the state retains.
	Size() int
}

// EncodedState is a ModelState that its model has not decoded yet.
type EncodedState struct {
	Content []byte
	// IsForeign is set if another model of the same columns wrote Content, which may then be in any format.
	IsForeign bool
}

// Encode implements ModelState.
func (e *EncodedState) Encode(c *statecodec.Codec) { c.Array(e.Content) }

// Size implements ModelState.
func (e *EncodedState) Size() int { return len(e.Content) }

// EncodeState returns the encoding of state, which may be nil.
func EncodeState(state ModelState) EncodedState {
	switch state := state.(type) {
	case nil:
		return EncodedState{}
	case *EncodedState:
		return *state
	}
	c := statecodec.NewEncoder(make([]byte, 0, state.Size()))
	state.Encode(c)
	return EncodedState{Content: c.Buffer()}
}

// getVersion returns the lowest version of the encoding that holds s.
func (s *Stream) getVersion() uint64 {
	switch {
	case s.Tracker != nil || s.ModelState != nil:
		return versionWithIncidents
	case s.hasLastTime:
		return versionWithTimes
	}
	return baseVersion
}

// code writes or reads the record of s. A decoder keeps the last maxSymbols symbols, and reuses the slices of s.
func (s *Stream) code(c *statecodec.Codec, version uint64, maxSymbols int) {
	c.String(&s.ID)
	c.Count(&s.Phase, math.MaxInt32)
	for _, values := range s.listSlices() {
		c.Float64s(values)
	}
	s.codeSymbols(c, maxSymbols)
	if version >= versionWithTimes {
		if !s.hasLastTime {
			s.lastTime = timestamp.Missing
		}
		c.Int64(&s.lastTime)
		s.hasLastTime = s.lastTime != timestamp.Missing
	}
	if version < versionWithIncidents {
		return
	}
	if c.Optional(&s.Tracker) {
		s.Tracker.Code(c)
	}
	encoded := EncodeState(s.ModelState)
	c.Bytes(&encoded.Content)
	c.Bool(&encoded.IsForeign)
	if c.IsDecoding() {
		s.ModelState = nil
	}
	if c.IsDecoding() && len(encoded.Content) > 0 {
		s.ModelState = new(encoded)
	}
}

func (s *Stream) codeSymbols(c *statecodec.Codec, maxSymbols int) {
	if !c.IsDecoding() {
		c.List(&s.Symbols, 1, c.String)
		return
	}
	s.Symbols = s.Symbols[:0]
	for remaining := c.Length(0, 1); remaining > 0; remaining-- {
		var symbol string
		c.String(&symbol)
		if remaining <= maxSymbols {
			s.Symbols = append(s.Symbols, symbol)
		}
	}
}

func (s *Stream) listSlices() [4]*[]float64 {
	return [...]*[]float64{&s.Rows, &s.LogFilterState, &s.WindowScores, &s.MinScore}
}

// cloneStream returns a copy of stream that has its own slices, nil where they are empty.
func cloneStream(stream Stream) *Stream {
	for _, values := range stream.listSlices() {
		*values = append([]float64(nil), *values...)
	}
	stream.Symbols = append([]string(nil), stream.Symbols...)
	return &stream
}

// AppendBinary implements encoding.BinaryAppender. It never fails.
func (s *Stream) AppendBinary(buffer []byte) ([]byte, error) {
	c, version := statecodec.NewEncoder(buffer), s.getVersion()
	c.Uint(&version)
	s.code(c, version, 0)
	return c.Buffer(), nil
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (s *Stream) UnmarshalBinary(content []byte) error {
	c, version := statecodec.NewDecoder(bytes.Clone(content)), uint64(0)
	c.Uint(&version)
	c.Require(version >= baseVersion && version <= versionWithIncidents)
	*s = Stream{}
	s.code(c, version, math.MaxInt)
	s.ID = strings.Clone(s.ID) // so that the content is not retained once the model state is decoded
	return c.Close()
}

// Size returns the bytes that s retains.
func (s *Stream) Size() int {
	size := int(unsafe.Sizeof(*s)) + len(s.ID) + cap(s.Symbols)*int(unsafe.Sizeof(""))
	for _, values := range s.listSlices() {
		size += 8 * cap(*values)
	}
	if s.Tracker != nil {
		size += s.Tracker.Size()
	}
	if s.ModelState != nil {
		size += s.ModelState.Size()
	}
	return size
}

// Adopt prepares s for another model of the same columns. It keeps the history rows and the incidents.
func (s *Stream) Adopt() {
	s.LogFilterState, s.WindowScores, s.Phase, s.MinScore = nil, nil, 0, nil
	if s.ModelState != nil {
		s.ModelState = &EncodedState{Content: EncodeState(s.ModelState).Content, IsForeign: true}
	}
}
