package stream

import (
	"bytes"
	"testing"

	"latentd/internal/detector/incident"
)

func FuzzStreamUnmarshalBinary(f *testing.F) {
	for _, s := range []*Stream{
		{ID: "a", Rows: []float64{1, 2}, WindowScores: []float64{-3}, Phase: 4},
		{Symbols: []string{"x", ""}, lastTime: 1e18, hasLastTime: true},
		{Tracker: new(incident.Tracker), ModelState: &EncodedState{Content: []byte{1, 2}, IsForeign: true}},
	} {
		content, _ := s.AppendBinary(nil)
		if err := new(Stream).UnmarshalBinary(content); err != nil {
			f.Fatalf("seed %+v does not decode: %v", s, err)
		}
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		var first, second Stream
		if first.UnmarshalBinary(content) != nil {
			return
		}
		expected, _ := first.AppendBinary(nil)
		err := second.UnmarshalBinary(expected)
		if actual, _ := second.AppendBinary(nil); err != nil || !bytes.Equal(actual, expected) {
			t.Fatalf("encoding after a round trip = %x with error %v, expected %x", actual, err, expected)
		}
	})
}
