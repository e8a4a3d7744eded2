package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"codeberg.org/sbinet/npyio/npy"
	"gonum.org/v1/gonum/mat"
)

func newNPYRequest(descr, fortranOrder, shape, values string) request {
	header := fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", descr, fortranOrder, shape)
	start := binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))
	return request{npyMediaType, "", string(start) + header + values, numericInput}
}

func encodeWithNpyio(t testing.TB, array any) request {
	var file bytes.Buffer
	if err := npy.Write(&file, array); err != nil {
		t.Fatal(err)
	}
	return request{npyMediaType, "", file.String(), numericInput}
}

func TestReadBodyParsesNPY(t *testing.T) {
	sentinel := encodeWithNpyio(t, []float32{1.5, -999.9})
	sentinel.query = "missing=-999.9"
	runValidCases(t, []validCase{
		{"matrix", encodeWithNpyio(t, mat.NewDense(2, 3, []float64{1, 2, 3, 4, math.NaN(), 6})), "[[1 4] [2 NaN] [3 6]]", ""},
		{"float32", sentinel, "[[1.5 NaN]] missing[-999.9]", ""},
		{"bool", encodeWithNpyio(t, []bool{true, false}), "[[1 0]]", ""},
		{"int8", encodeWithNpyio(t, []int8{-128, 1, 2, 3, 4, 5, 6, 7, 127}), "[[-128 1 2 3 4 5 6 7 127]]", ""},
		{"int16", encodeWithNpyio(t, []int16{-300, 2}), "[[-300 2]]", ""},
		{"int32", encodeWithNpyio(t, []int32{-70000, 2}), "[[-70000 2]]", ""},
		{"int64", encodeWithNpyio(t, []int64{-5e12, 2}), "[[-5e+12 2]]", ""},
		{"uint8", encodeWithNpyio(t, []uint8{255, 2}), "[[255 2]]", ""},
		{"uint16", encodeWithNpyio(t, []uint16{65535, 2}), "[[65535 2]]", ""},
		{"uint32", encodeWithNpyio(t, []uint32{4e9, 2}), "[[4e+09 2]]", ""},
		{"uint64", encodeWithNpyio(t, []uint64{1e19, 2}), "[[1e+19 2]]", ""},
		{"float16", newNPYRequest("'<f2'", "False", "(4,)", "\x00\xc1\xff\x7b\x01\x00\x00\x7e"), "[[-2.5 65504 5.960464477539063e-08 NaN]]", ""},
		{"big-endian", newNPYRequest("'>i2'", "False", "(2,)", "\x01\x00\xff\xfe"), "[[256 -2]]", ""},
		{"column-major", newNPYRequest("'|u1'", "True", "(3, 2)", "\x01\x02\x03\x04\x05\x06"), "[[1 2 3] [4 5 6]]", ""},
		{"a NaN that looks like a token", encodeWithNpyio(t, []float64{1, math.Float64frombits(tokenTag | 99)}), "[[1 NaN]]", ""},
		{"symbols", encodeWithNpyio(t, []float64{10, 2, 10}).withInput(symbolicInput), "[[0 1 0]] symbols[10 2]", ""},
	})
}

func TestReadBodyRejectsInvalidNPY(t *testing.T) {
	runErrorCases(t, []errorCase{
		{"infinity", encodeWithNpyio(t, mat.NewDense(2, 2, []float64{1, 2, math.Inf(1), 4})), "invalid /1/0", "infinite"},
		{"rounded symbols", encodeWithNpyio(t, []int64{1, 1<<60 + 1}).withInput(symbolicInput), "invalid /1", "as text"},
		{"not npy", newCSVRequest("", cleanCSV).withContentType(npyMediaType), "malformed", "numpy.save"},
		{"oversized header", newCSVRequest("", "\x93NUMPY\x02\x00\xff\xff\xff\xff{").withContentType(npyMediaType), "malformed", "truncated"},
		{"too few values", newNPYRequest("'|u1'", "False", "(3,)", "\x01\x02"), "malformed", "fewer"},
		{"too many values", newNPYRequest("'|u1'", "False", "(1,)", "\x01\x02"), "malformed", "more"},
		{"overflowing shape", newNPYRequest("'<f8'", "False", "(2305843009213693952, 8)", ""), "malformed", "fewer"},
		{"three dimensions", newNPYRequest("'|u1'", "False", "(1, 1, 1)", "\x01"), "invalid", "reshape"},
		{"no rows", newNPYRequest("'<f8'", "False", "(0, 2)", ""), "invalid", "empty"},
		{"objects", newNPYRequest("'|O'", "False", "(1,)", "x"), "invalid", "astype"},
		{"structured", newNPYRequest("[('a', '<f8')]", "False", "(1,)", "12345678"), "invalid", "astype"},
	})
}
