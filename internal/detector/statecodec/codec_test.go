package statecodec

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"testing"

	"latentd/internal/models"
)

// record has a field for each method of Codec.
type record struct {
	count    int
	flag     bool
	integer  int64
	numbers  []float64
	singles  [1]float32
	array    [2]byte
	content  []byte
	text     string
	optional *float64
}

func (r *record) code(c *Codec) {
	c.Count(&r.count, 300)
	c.Bool(&r.flag)
	c.Int64(&r.integer)
	c.Float64s(&r.numbers)
	c.Float32Array(r.singles[:])
	c.Array(r.array[:])
	c.Bytes(&r.content)
	c.String(&r.text)
	if c.Optional(&r.optional) {
		c.Float64(r.optional)
	}
}

func encodeRecord(r record) []byte {
	c := NewEncoder(nil)
	r.code(c)
	return c.Buffer()
}

func decodeRecord(content []byte) (r record, err error) {
	c := NewDecoder(content)
	r.code(c)
	return r, c.Close()
}

var exampleRecord = record{300, true, -2, []float64{1}, [1]float32{-2}, [2]byte{7, 8}, []byte{9}, "é", new(math.Inf(1))}

// exampleEncoding follows from the definitions of a varint and of little-endian IEEE 754.
const exampleEncoding = "\xac\x02" + "\x01" + "\xfe\xff\xff\xff\xff\xff\xff\xff" + "\x01\x00\x00\x00\x00\x00\x00\xf0\x3f" +
	"\x00\x00\x00\xc0" + "\x07\x08" + "\x01\x09" + "\x02é" + "\x01\x00\x00\x00\x00\x00\x00\xf0\x7f"

func TestCodecMatchesSpecifiedEncoding(t *testing.T) {
	if actual := encodeRecord(exampleRecord); string(actual) != exampleEncoding {
		t.Errorf("encoding = %x, expected %x", actual, exampleEncoding)
	}
	if actual, err := decodeRecord([]byte(exampleEncoding)); err != nil || !reflect.DeepEqual(actual, exampleRecord) {
		t.Errorf("decoded %+v with error %v, expected %+v", actual, err, exampleRecord)
	}
}

func TestDecoderRejectsCorruptInput(t *testing.T) {
	const listOffset = 11
	for name, content := range map[string]string{
		"trailing byte":          exampleEncoding + "\x00",
		"count above maximum":    "\xad" + exampleEncoding[1:],
		"boolean above 1":        exampleEncoding[:2] + "\x02" + exampleEncoding[3:],
		"varint overflow":        "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f" + exampleEncoding[2:],
		"list longer than input": exampleEncoding[:listOffset] + "\xff\xff\xff\xff\xff\x7f" + exampleEncoding[listOffset+1:],
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := decodeRecord([]byte(content)); !errors.Is(err, models.ErrCorruptState) {
				t.Errorf("error = %v, expected ErrCorruptState", err)
			}
		})
	}
	for length := range len(exampleEncoding) {
		if _, err := decodeRecord([]byte(exampleEncoding[:length])); !errors.Is(err, models.ErrCorruptState) {
			t.Errorf("error for a prefix of %d bytes = %v, expected ErrCorruptState", length, err)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add([]byte(exampleEncoding))
	f.Fuzz(func(t *testing.T, content []byte) {
		decoded, err := decodeRecord(content)
		if err != nil {
			return
		}
		encoded := encodeRecord(decoded)
		if decoded, err = decodeRecord(encoded); err != nil || !bytes.Equal(encodeRecord(decoded), encoded) {
			t.Fatalf("%x does not round-trip: %v", content, err)
		}
	})
}
