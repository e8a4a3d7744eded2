package table

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// blockBytes is the length encoded or decoded at a time, small enough to stay in cache.
const blockBytes = 128 << 10

// A codec is an encoder or a decoder, so that one function defines a storage format for both directions. Integers and
// floats are 8 bytes, little-endian; a list is prefixed by its length; a CRC-32C of all preceding bytes comes last.
// Encoding never writes to the values, which other goroutines may be reading.
type codec interface {
	// transferInt encodes value and returns it, or returns the decoded value.
	transferInt(value int) int
	transferBytes(list *[]byte)
	transferFloats(list *[]float64)
	// transferChecksum encodes or verifies the checksum of all preceding bytes.
	transferChecksum()
	hasFailed() bool
	formatVersion() byte
}

// storageVersion is the newest version of the formats, which is the byte after the signature. Every earlier version stays readable.
// Version 2 added the units and declared types of a Table, and the categories, times and schema of a dataset.Data.
// Version 3 added the schema and default options of a Table, and the decimal separator of a schema.
const storageVersion = 3

var castagnoliTable = crc32.MakeTable(crc32.Castagnoli)

func transferInteger[Integer ~int | ~int64 | ~byte](c codec, value *Integer) {
	stored := Integer(c.transferInt(int(*value)))
	if stored != *value {
		*value = stored
	}
}

func transferBool(c codec, value *bool) {
	bit := 0
	if *value {
		bit = 1
	}
	if c.transferInt(bit) != bit {
		*value = !*value
	}
}

func transferString[Text ~string](c codec, value *Text) {
	stored := []byte(*value)
	c.transferBytes(&stored)
	if Text(stored) != *value {
		*value = Text(stored)
	}
}

// transferList encodes a nil list as length -1, because dataset.Data distinguishes nil from empty.
func transferList[Item any](c codec, list *[]Item, transfer func(codec, *Item)) {
	length := len(*list)
	if *list == nil {
		length = -1
	}
	length = c.transferInt(length)
	if length >= 0 && *list == nil {
		*list = []Item{}
	}
	for i := 0; i < length && !c.hasFailed(); i++ {
		if i == len(*list) {
			*list = append(*list, *new(Item))
		}
		transfer(c, &(*list)[i])
	}
}

type encoder struct {
	writer       io.Writer
	version      byte
	buffer       []byte
	checksum     uint32
	writtenBytes int64
	err          error
}

// encodeBlob writes signature, version, the values that transfer visits and the checksum to w. It returns the byte count.
func encodeBlob(w io.Writer, signature string, version byte, transfer func(codec)) (int64, error) {
	e := &encoder{writer: w, version: version, buffer: append([]byte(signature), version)}
	transfer(e)
	e.transferChecksum()
	e.flush()
	return e.writtenBytes, e.err
}

func (e *encoder) transferChecksum() {
	e.transferInt(int(crc32.Update(e.checksum, castagnoliTable, e.buffer)))
}

func (e *encoder) flush() {
	if e.err == nil {
		var n int
		n, e.err = e.writer.Write(e.buffer)
		e.writtenBytes += int64(n)
	}
	e.checksum, e.buffer = crc32.Update(e.checksum, castagnoliTable, e.buffer), e.buffer[:0]
}

// growBuffer appends n bytes to the output, and returns them for the caller to fill.
func (e *encoder) growBuffer(n int) []byte {
	if len(e.buffer) >= blockBytes {
		e.flush()
	}
	e.buffer = slices.Grow(e.buffer, n)[:len(e.buffer)+n]
	return e.buffer[len(e.buffer)-n:]
}

func (e *encoder) formatVersion() byte { return e.version }

func (e *encoder) hasFailed() bool { return e.err != nil }

func (e *encoder) transferInt(value int) int {
	binary.LittleEndian.PutUint64(e.growBuffer(8), uint64(value))
	return value
}

func (e *encoder) transferBytes(list *[]byte) {
	e.transferInt(len(*list))
	for block := range slices.Chunk(*list, blockBytes) {
		copy(e.growBuffer(len(block)), block)
	}
}

func (e *encoder) transferFloats(list *[]float64) {
	e.transferInt(len(*list))
	for block := range slices.Chunk(*list, blockBytes/8) {
		raw := e.growBuffer(8 * len(block))
		for i, value := range block {
			binary.LittleEndian.PutUint64(raw[8*i:8*i+8], math.Float64bits(value))
		}
	}
}

type decoder struct {
	reader *bufio.Reader
	// unreadBytes bounds the allocation that a corrupt length can cause.
	unreadBytes int64
	checksum    uint32
	version     byte
	intBuffer   [8]byte
	err         error
}

var errCorrupt = errors.New("the stored data is corrupt or truncated")

// newDecoder returns a decoder for the size bytes that encodeBlob wrote, after it has verified the signature.
func newDecoder(r io.Reader, size int64, signature string) (*decoder, error) {
	d := &decoder{reader: bufio.NewReader(r), unreadBytes: size}
	header := make([]byte, len(signature)+1)
	d.readFull(header)
	d.version = header[len(signature)]
	if d.err == nil && (string(header[:len(signature)]) != signature || d.version == 0 || d.version > storageVersion) {
		return nil, errors.New("the stored data is corrupt, or was written by a later release")
	}
	return d, d.err
}

// decodeBlob reads the size bytes that encodeBlob wrote, and verifies the signature and the checksum.
func decodeBlob(r io.Reader, size int64, signature string, transfer func(*decoder)) error {
	d, err := newDecoder(r, size, signature)
	if err != nil {
		return err
	}
	transfer(d)
	d.transferChecksum()
	return d.err
}

func (d *decoder) transferChecksum() {
	computedChecksum := int(d.checksum)
	if computedChecksum != d.transferInt(0) && d.err == nil {
		d.err = errCorrupt
	}
}

// readFull fills buffer in blocks, so that each block is still in cache for the checksum.
func (d *decoder) readFull(buffer []byte) {
	for block := range slices.Chunk(buffer, blockBytes) {
		if d.hasFailed() {
			return
		}
		// A connection error may wrap these errors, so only the unwrapped ones mean truncated input.
		_, d.err = io.ReadFull(d.reader, block)
		if d.err == io.EOF || d.err == io.ErrUnexpectedEOF { //nolint:errorlint // as above
			d.err = errCorrupt
		}
		d.checksum, d.unreadBytes = crc32.Update(d.checksum, castagnoliTable, block), d.unreadBytes-int64(len(block))
	}
}

func (d *decoder) formatVersion() byte { return d.version }

func (d *decoder) hasFailed() bool { return d.err != nil }

func (d *decoder) transferInt(int) int {
	d.readFull(d.intBuffer[:])
	if d.hasFailed() {
		return 0
	}
	return int(binary.LittleEndian.Uint64(d.intBuffer[:]))
}

// readLength reads and validates the length of a list whose items take itemBytes each.
func (d *decoder) readLength(itemBytes int64) int {
	length := d.transferInt(0)
	if length != 0 && (length < 0 || int64(length) > d.unreadBytes/itemBytes) {
		d.err = errCorrupt
		return 0
	}
	return length
}

func (d *decoder) transferBytes(list *[]byte) {
	length := d.readLength(1)
	if length > 0 {
		*list = make([]byte, length)
		d.readFull(*list)
	}
}

func (d *decoder) transferFloats(list *[]float64) {
	length := d.readLength(8)
	if length > 0 {
		*list = make([]float64, length)
		raw := unsafe.Slice((*byte)(unsafe.Pointer(&(*list)[0])), 8*length)
		d.readFull(raw)
		if cpu.IsBigEndian {
			decodeFloats(*list, raw, 8)
		}
	}
}

// skipList discards a list whose items take itemBytes each, using scratch as the read buffer.
func (d *decoder) skipList(itemBytes int64, scratch []byte) {
	for remainingBytes := int(itemBytes) * d.readLength(itemBytes); remainingBytes > 0; remainingBytes -= len(scratch) {
		d.readFull(scratch[:min(remainingBytes, len(scratch))])
	}
}
