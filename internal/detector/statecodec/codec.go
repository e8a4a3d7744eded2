// Package statecodec is the binary encoding of stream state. One function lists the fields of a type, and a Codec either
// writes or reads them, so the two directions cannot disagree. Numbers are written as their bits and round-trip exactly.
package statecodec

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"latentd/internal/models"
)

// Codec writes or reads fields. After invalid input it reads zero values, and Err returns an error.
type Codec struct {
	// buffer holds the output so far, or the remaining input.
	buffer                []byte
	isDecoding, isCorrupt bool
}

// NewEncoder returns a Codec that appends to buffer.
func NewEncoder(buffer []byte) *Codec { return &Codec{buffer: buffer} }

// NewDecoder returns a Codec that reads content. Decoded strings and byte slices alias content, which must not change.
func NewDecoder(content []byte) *Codec { return &Codec{buffer: content, isDecoding: true} }

// IsDecoding reports whether c reads.
func (c *Codec) IsDecoding() bool { return c.isDecoding }

// Buffer returns the output of an encoder, or the remaining input of a decoder.
func (c *Codec) Buffer() []byte { return c.buffer }

// Require marks the input as corrupt unless isValid is true.
func (c *Codec) Require(isValid bool) { c.isCorrupt = c.isCorrupt || (c.isDecoding && !isValid) }

// Err returns models.ErrCorruptState if the input so far was invalid.
func (c *Codec) Err() error {
	if c.isCorrupt {
		return models.ErrCorruptState
	}
	return nil
}

// Close is Err, and also rejects unread input.
func (c *Codec) Close() error {
	c.Require(len(c.buffer) == 0)
	return c.Err()
}

// advance returns the next byteCount bytes, to be filled or read. It returns nil if the input is shorter or corrupt.
func (c *Codec) advance(byteCount int) (window []byte) {
	if !c.isDecoding {
		c.buffer = slices.Grow(c.buffer, byteCount)[:len(c.buffer)+byteCount]
		return c.buffer[len(c.buffer)-byteCount:]
	}
	c.Require(byteCount <= len(c.buffer))
	if !c.isCorrupt {
		window, c.buffer = c.buffer[:byteCount:byteCount], c.buffer[byteCount:]
	}
	return window
}

// Uint codes an unsigned integer as a varint.
func (c *Codec) Uint(value *uint64) {
	if !c.isDecoding {
		c.buffer = binary.AppendUvarint(c.buffer, *value)
		return
	}
	decoded, size := binary.Uvarint(c.buffer)
	c.Require(size > 0)
	*value, c.buffer = decoded, c.buffer[max(size, 0):]
}

// Count codes an integer from 0 to maximum.
func (c *Codec) Count(value *int, maximum int) {
	wide := uint64(*value)
	c.Uint(&wide)
	if c.isDecoding {
		c.Require(wide <= uint64(maximum))
		*value = int(min(wide, uint64(maximum)))
	}
}

// Bool codes a boolean.
func (c *Codec) Bool(value *bool) {
	count := 0
	if *value {
		count = 1
	}
	c.Count(&count, 1)
	if c.isDecoding {
		*value = count == 1
	}
}

// Int64 codes an integer in 8 bytes.
func (c *Codec) Int64(value *int64) {
	switch window := c.advance(8); {
	case !c.isDecoding:
		binary.LittleEndian.PutUint64(window, uint64(*value))
	case window == nil:
		*value = 0
	default:
		*value = int64(binary.LittleEndian.Uint64(window))
	}
}

// Float64 codes each of values.
func (c *Codec) Float64(values ...*float64) {
	for _, value := range values {
		c.Int64((*int64)(unsafe.Pointer(value)))
	}
}

// Length codes the length of a list whose items take at least itemSize bytes, and returns it. A decoded length is at most
// what the remaining input can hold.
func (c *Codec) Length(length, itemSize int) int {
	c.Count(&length, len(c.buffer)/itemSize)
	if c.isCorrupt {
		return 0
	}
	return length
}

// Float64s codes a list of numbers. A decoder reuses the capacity of values.
func (c *Codec) Float64s(values *[]float64) {
	c.List(values, 8, func(value *float64) { c.Float64(value) })
}

// Float32Array codes numbers whose count is known to the decoder.
func (c *Codec) Float32Array(values []float32) {
	window := c.advance(4 * len(values))
	for i := range len(window) / 4 {
		if c.isDecoding {
			values[i] = math.Float32frombits(binary.LittleEndian.Uint32(window[4*i:]))
		} else {
			binary.LittleEndian.PutUint32(window[4*i:], math.Float32bits(values[i]))
		}
	}
}

// Array codes bytes whose count is known to the decoder.
func (c *Codec) Array(content []byte) {
	if window := c.advance(len(content)); c.isDecoding {
		copy(content, window)
	} else {
		copy(window, content)
	}
}

// Bytes codes a byte slice with its length.
func (c *Codec) Bytes(content *[]byte) {
	window := c.advance(c.Length(len(*content), 1))
	if c.isDecoding {
		*content = window
	} else {
		copy(window, *content)
	}
}

// String codes a string with its length.
func (c *Codec) String(text *string) {
	window := c.advance(c.Length(len(*text), 1))
	if c.isDecoding {
		*text = unsafe.String(unsafe.SliceData(window), len(window))
	} else {
		copy(window, *text)
	}
}

// List codes the length of items, and then each item with codeItem, which codes at least itemSize bytes. A decoder reuses
// the capacity of items.
func (c *Codec) List[Item any](items *[]Item, itemSize int, codeItem func(*Item)) {
	length := c.Length(len(*items), itemSize)
	if c.isDecoding {
		*items = slices.Grow((*items)[:0], length)[:length]
		clear(*items)
	}
	for i := range *items {
		codeItem(&(*items)[i])
	}
}

// Optional codes whether *pointer is nil, and reports whether the caller must code its target, which a decoder allocates.
func (c *Codec) Optional[Value any](pointer **Value) bool {
	isPresent := *pointer != nil
	c.Bool(&isPresent)
	if c.isDecoding {
		*pointer = nil
	}
	if c.isDecoding && isPresent {
		*pointer = new(Value)
	}
	return isPresent
}
