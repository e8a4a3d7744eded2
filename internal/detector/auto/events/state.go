package events

import (
	"math"
	"unsafe"

	"latentd/internal/detector/statecodec"
	"latentd/internal/detector/stream"
	"latentd/internal/numeric"
)

// maxLength bounds a decoded count, so that sums of counts cannot overflow.
const maxLength = math.MaxInt >> 2

// state implements stream.ModelState. Its size is bounded by that of the vocabulary.
type state struct {
	// length counts the events so far, and unseenCount those that did not occur in the training data.
	length, unseenCount int
	// window holds the last events. Event i of the stream is at index i mod windowLength.
	window [windowLength]event
	// counts is empty unless the model has complete sequences.
	counts                                 countVector
	maxSurprisal, totalSurprisal, maxScore float64
}

// getPrefix returns the last events. padding stands for those before the first.
func (s *state) getPrefix(padding event) prefix {
	p := prefix{padding, padding}
	for age := 1; age <= min(len(p), s.length); age++ {
		p[len(p)-age] = s.window[(s.length-age)%windowLength]
	}
	return p
}

// push appends e to the window, and returns the number of times that the window held it before.
func (s *state) push(e event) (repetitions int) {
	for _, previous := range &s.window {
		if previous == e { // unused elements are boundary
			repetitions++
		}
	}
	s.window[s.length%windowLength] = e
	s.length++
	return repetitions
}

// Encode implements stream.ModelState.
func (s *state) Encode(c *statecodec.Codec) { s.code(c, math.MaxInt32) }

// Size implements stream.ModelState.
func (s *state) Size() int {
	return int(unsafe.Sizeof(*s)) + cap(s.counts)*int(unsafe.Sizeof(eventCount{}))
}

// code writes or reads s, whose events are below eventLimit.
func (s *state) code(c *statecodec.Codec, eventLimit int) {
	codeEvent := func(e *event) {
		value := int(*e)
		c.Count(&value, eventLimit-1)
		if c.IsDecoding() {
			*e = event(value)
		}
	}
	c.Count(&s.length, maxLength)
	c.Count(&s.unseenCount, s.length)
	for i := range min(s.length, windowLength) {
		codeEvent(&s.window[i])
	}
	previous := boundary
	c.List((*[]eventCount)(&s.counts), 2, func(item *eventCount) {
		codeEvent(&item.event)
		c.Count(&item.count, s.length)
		c.Require(item.event > previous && item.count > 0)
		previous = item.event
	})
	for _, value := range [...]*float64{&s.maxSurprisal, &s.totalSurprisal, &s.maxScore} {
		c.Float64(value)
		c.Require(numeric.IsFinite(*value) && *value >= 0)
	}
}

// openState returns the state of s, which it decodes or creates if needed. Another model's events mean nothing to m.
func (m *Model) openState(s *stream.Stream) (*state, error) {
	if opened, isOpen := s.ModelState.(*state); isOpen {
		return opened, nil
	}
	opened := new(state)
	if encoded, isEncoded := s.ModelState.(*stream.EncodedState); isEncoded && !encoded.IsForeign {
		c := statecodec.NewDecoder(encoded.Content)
		opened.code(c, len(m.bursts))
		if err := c.Close(); err != nil {
			return nil, err
		}
	}
	s.ModelState = opened
	return opened, nil
}
