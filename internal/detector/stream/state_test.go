package stream

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"latentd/internal/dataset"
)

// The fuzzer's bytes get a valid checksum, so that they reach the parser.
func FuzzState(f *testing.F) {
	example, streams := state{fingerprint: 7, columnCount: 2}, []*Stream{
		{ID: "a", Rows: []float64{1, 2}, LogFilterState: []float64{0}, WindowScores: []float64{-3}, Phase: 4, MinScore: []float64{-3}},
		{ID: "b", Symbols: []string{"x", ""}},
	}
	encodedBytes, _ := base64.RawURLEncoding.DecodeString(example.encode(slices.Values(streams)))
	f.Add(encodedBytes[:len(encodedBytes)-crc32.Size])
	f.Add(encodedBytes[:len(encodedBytes)/2])
	streams[0].lastTime, streams[0].hasLastTime = 1e18, true
	encodedBytes, _ = base64.RawURLEncoding.DecodeString(example.encode(slices.Values(streams)))
	f.Add(encodedBytes[:len(encodedBytes)-crc32.Size])
	f.Fuzz(func(t *testing.T, content []byte) {
		text := base64.RawURLEncoding.EncodeToString(binary.LittleEndian.AppendUint32(content, crc32.ChecksumIEEE(content)))
		spec := ModelSpec{InputSpec: dataset.InputSpec{ColumnCount: 2, HistoryLength: 2}, Fingerprint: func() uint64 { return 7 }, IsStateful: true}
		session, err := Open(t.Context(), text, spec, nil)
		if err != nil {
			return
		}
		for _, stream := range session.Streams {
			if len(stream.Rows)%2 != 0 || len(stream.Rows) > 4 || stream.Phase < 0 {
				t.Fatalf("invalid decoded stream %+v", stream)
			}
		}
		encoded := session.state.encode(slices.Values(session.Streams))
		reopened, err := Open(t.Context(), encoded, spec, nil)
		if err != nil || reopened.state.encode(slices.Values(reopened.Streams)) != encoded {
			t.Fatalf("the state does not round-trip: %v", err)
		}
	})
}
