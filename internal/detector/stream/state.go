// Package stream implements "stream_state", the opaque token with which a client continues streams of rows across calls.
// The token holds the entire state, so any replica can continue from it.
package stream

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"strings"

	"latentd/internal/detector/statecodec"
	"latentd/internal/models"
)

// state is a decoded header and the encoded streams. A decoded Stream takes several times the memory, and a call may need
// only one stream of many.
type state struct {
	// fingerprint identifies the model that wrote the state. History rows need only the same columnCount and columnsHash.
	fingerprint, columnCount, columnsHash uint64
	// records holds the encoded streams. It is never modified, since decoded strings share its bytes.
	records []byte
	version uint64
}

// EstimateMemory returns the bytes that a call may need for a "stream_state" of textLength bytes: the text in the
// request, the new text and its copy in the reply (1 each), and the records and the decoded values (3/4 each).
func EstimateMemory(textLength int) int64 { return int64(textLength) * 9 / 2 }

// The versions of the encoding. Each appends fields to a record, and a state is written in the lowest that holds it.
const (
	baseVersion = 1 + iota
	versionWithTimes
	versionWithIncidents
)

func (s *state) codeHeader(c *statecodec.Codec) {
	for _, field := range [...]*uint64{&s.version, &s.fingerprint, &s.columnCount, &s.columnsHash} {
		c.Uint(field)
	}
	c.Require(s.version >= baseVersion && s.version <= versionWithIncidents)
}

// encode returns the header of s followed by streams, as text that is safe in a URL. It iterates over streams twice,
// first to find the version and to allocate once.
func (s *state) encode(streams iter.Seq[*Stream]) string {
	const maxHeaderBytes = 4 * binary.MaxVarintLen64
	header, byteCount, record := *s, maxHeaderBytes+crc32.Size, make([]byte, 0, 256)
	header.version = baseVersion
	encodeRecord := func(stream *Stream, version uint64) []byte {
		c := statecodec.NewEncoder(record[:0])
		stream.code(c, version, 0)
		record = c.Buffer()
		return record
	}
	for stream := range streams {
		byteCount, header.version = byteCount+len(encodeRecord(stream, versionWithIncidents)), max(header.version, stream.getVersion())
	}
	var text strings.Builder
	text.Grow(base64.RawURLEncoding.EncodedLen(byteCount))
	encoder := base64.NewEncoder(base64.RawURLEncoding, &text)
	var checksum uint32
	writeBytes := func(content []byte) {
		checksum = crc32.Update(checksum, crc32.IEEETable, content)
		_, _ = encoder.Write(content) // a strings.Builder never fails
	}
	c := statecodec.NewEncoder(record[:0])
	header.codeHeader(c)
	writeBytes(c.Buffer())
	for stream := range streams {
		writeBytes(encodeRecord(stream, header.version))
	}
	writeBytes(binary.LittleEndian.AppendUint32(record[:0], checksum))
	_ = encoder.Close()
	return text.String()
}

// decodeState verifies the checksum of text and reads its header. decodeStreams validates the records.
func decodeState(text string) (s state, err error) {
	content, err := base64.RawURLEncoding.Strict().DecodeString(text)
	end := len(content) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(content[:end]) != binary.LittleEndian.Uint32(content[end:]) {
		return s, models.ErrCorruptState
	}
	c := statecodec.NewDecoder(content[:end])
	s.codeHeader(c)
	s.records = c.Buffer()
	return s, c.Err()
}

// decodeStreams yields each stream with its last maxSymbols symbols, or models.ErrCorruptState at the first invalid record.
// The next iteration overwrites the slices of a yielded stream.
func (s *state) decodeStreams(maxSymbols int) iter.Seq2[Stream, error] {
	return func(yield func(Stream, error) bool) {
		var stream Stream
		for c := statecodec.NewDecoder(s.records); len(c.Buffer()) > 0; {
			stream.code(c, s.version, maxSymbols)
			if !yield(stream, c.Err()) || c.Err() != nil {
				return
			}
		}
	}
}
