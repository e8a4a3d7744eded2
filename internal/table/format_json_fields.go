package table

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"

	"latentd/internal/fields"
	"latentd/internal/floattext"
)

// listChunkBytes is the length of a long list that is validated at once, small enough to stay in cache until it is
// copied.
const listChunkBytes = 128 << 10

// readField returns a copy of the next value, which is valid JSON.
func (r *jsonReader) readField(name string) (jsontext.Value, error) {
	isSmallBody := r.input.declaredSize >= 0 && r.input.declaredSize < listChunkBytes
	if !isSmallBody && r.decoder.PeekKind() == '[' {
		list, err := r.readLongList()
		return list, r.locateError(fields.Pointer(name), err)
	}
	value, err := r.decoder.ReadValue()
	if syntaxError, ok := errors.AsType[*jsontext.SyntacticError](err); ok && syntaxError.JSONPointer.Parent() != "" {
		// The decoder reads the names in its pointer from a buffer that it may have refilled. Decoding again from
		// memory gives the correct pointer.
		_, retryErr := jsontext.NewDecoder(bytes.NewBuffer(r.peekBufferedValue()), decoderOptions...).ReadValue()
		if retryError, ok := errors.AsType[*jsontext.SyntacticError](retryErr); ok {
			syntaxError.JSONPointer = jsontext.Pointer(fields.Pointer(name)) + retryError.JSONPointer
		}
	}
	return value.Clone(), err
}

// peekBufferedValue returns the part of the next member value that is in the decoder's buffer.
func (r *jsonReader) peekBufferedValue() []byte {
	return bytes.TrimLeft(r.decoder.UnreadBuffer(), ": \t\r\n")
}

// readLongList is ReadValue for a list that may be most of the body. The decoder never buffers the entire list, and
// runs of numbers bypass it.
func (r *jsonReader) readLongList() (jsontext.Value, error) {
	r.listChunks = [][]byte{bytes.Clone(r.peekBufferedValue())}
	defer func() { r.listChunks = nil }()
	for outerDepth := r.decoder.StackDepth(); ; {
		if _, err := r.decoder.ReadToken(); err != nil {
			return nil, err
		}
		depth, unread := r.decoder.StackDepth(), r.decoder.UnreadBuffer()
		if depth == outerDepth {
			text := bytes.Join(r.listChunks, nil)
			return text[:len(text)-len(unread)], nil
		}
		if len(unread) == 1 && unread[0] == ',' && r.isListAtDepth(depth) {
			r.copyNumbers(r.isListAtDepth(depth - 1))
		}
	}
}

func (r *jsonReader) isListAtDepth(depth int) bool {
	kind, _ := r.decoder.StackIndex(depth)
	return kind == '['
}

// recordListChunk truncates text after its last comma, if any, appends a copy to r.listChunks and returns the truncated
// text.
func (r *jsonReader) recordListChunk(text []byte) []byte {
	if end := findLastEnd(text, ","); end > 0 {
		text = text[:end]
	}
	r.listChunks = append(r.listChunks, bytes.Clone(text))
	return text
}

// copyNumbers moves numbers from the input to r.listChunks, bypassing the decoder, which must have buffered only the
// comma before them.
func (r *jsonReader) copyNumbers(isNested bool) {
	for {
		text := r.input.peek(min(listChunkBytes, r.input.sizes.batch))
		length := scanNumbers(text, isNested)
		if length == 0 {
			return
		}
		r.listChunks = append(r.listChunks, bytes.Clone(r.input.consume(length)))
		r.bypassedBytes += int64(length)
	}
}

// scanNumbers returns the length of the longest prefix of text that consists of numbers, each followed by a comma. If
// isNested, "], [" may replace any comma but the last, because it leaves the decoder's nesting depth unchanged.
func scanNumbers(text []byte, isNested bool) (length int) {
	var parser fastRowParser
	for offset := 0; ; {
		offset = parser.skipSpace(text, offset)
		end := floattext.Skip(text, offset)
		if end == offset || end == len(text) {
			return length
		}
		if text[end] == ',' {
			offset, length = end+1, end+1
			continue
		}
		offset = end
		for _, expected := range []byte("],[") {
			offset = parser.skipByte(text, offset, expected)
		}
		if !isNested || offset > len(text) {
			return length
		}
	}
}
