package table

import (
	"bytes"
	"encoding/binary"
	"math"
	"regexp"
	"slices"
	"strconv"

	"latentd/internal/apierror"
)

// npyHeader describes an array in NumPy's format (numpy.lib.format). npyio is not used, because it allocates whatever
// length a header declares, and panics on a corrupt header.
type npyHeader struct {
	decode                npyDecoder
	itemSize              int
	isBigEndian           bool
	isColumnMajor         bool
	rowCount, columnCount int
	format                inputFormat
}

var (
	npyTypePattern  = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([a-zA-Z]\d*)[^'"]*['"]`)
	npyOrderPattern = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShapePattern = regexp.MustCompile(`['"]shape['"]\s*:\s*\(\s*(\d+)L?\s*,\s*(?:(\d+)L?\s*,?\s*)?\)`)
)

func newMalformedNPYError(format string, args ...any) error {
	return apierror.Errorf(apierror.Malformed, "invalid npy file: "+format+"; send the output of numpy.save", args...)
}

// readNPYDictionary consumes the magic string, version and header, and returns the header's Python dict literal.
func readNPYDictionary(input *inputBuffer) ([]byte, error) {
	const magic, maxHeaderBytes = "\x93NUMPY", 1 << 16
	prefix := input.consume(len(magic) + 2)
	if len(prefix) < len(magic)+2 || !bytes.HasPrefix(prefix, []byte(magic)) {
		return nil, newMalformedNPYError("the magic string is missing")
	}
	var length [4]byte
	switch version := prefix[len(magic)]; version {
	case 1:
		copy(length[:], input.consume(2))
	case 2, 3:
		copy(length[:], input.consume(4))
	default:
		return nil, newMalformedNPYError("version %d is not supported (expected 1, 2 or 3)", version)
	}
	declaredLength := binary.LittleEndian.Uint32(length[:])
	dictionary := input.consume(int(min(declaredLength, maxHeaderBytes)))
	if declaredLength == 0 || uint32(len(dictionary)) != declaredLength {
		return nil, newMalformedNPYError("the header is truncated")
	}
	return dictionary, nil
}

func readNPYHeader(input *inputBuffer) (*npyHeader, error) {
	dictionary, err := readNPYDictionary(input)
	if err != nil {
		return nil, err
	}
	dtype, order, shape := npyTypePattern.FindSubmatch(dictionary), npyOrderPattern.FindSubmatch(dictionary), npyShapePattern.FindSubmatch(dictionary)
	switch {
	case order == nil:
		return nil, newMalformedNPYError("the header has no valid fortran_order")
	case dtype == nil || npyDecoders[string(dtype[2])] == nil:
		return nil, apierror.InvalidValue(
			"the array must contain booleans, integers or floats of up to 64 bits: convert it with astype(float)")
	case shape == nil:
		return nil, apierror.InvalidValue("the array must have one or two dimensions: reshape it to rows by columns")
	}
	h := &npyHeader{
		decode: npyDecoders[string(dtype[2])], itemSize: int(dtype[2][1] - '0'), isBigEndian: string(dtype[1]) == ">",
		isColumnMajor: string(order[1]) == "True", columnCount: 1, format: formatValues,
	}
	h.rowCount, _ = strconv.Atoi(string(shape[1])) // on overflow, Atoi returns the largest int
	if shape[2] != nil {
		h.columnCount, _ = strconv.Atoi(string(shape[2]))
		h.format = formatRows
	}
	switch {
	case h.rowCount == 0 || h.columnCount == 0:
		return nil, apierror.InvalidValue("the array is empty: send at least one row and one column")
	case h.columnCount > maxColumnCount:
		return nil, newColumnLimitError(apierror.Location{})
	case h.rowCount > math.MaxInt/8/h.columnCount || input.declaredSize >= 0 && int64(h.rowCount*h.columnCount*h.itemSize) > input.declaredSize:
		return nil, h.newLengthError("fewer")
	}
	return h, nil
}

func (h *npyHeader) newLengthError(comparison string) error {
	return newMalformedNPYError("it contains %s than the %d × %d values that its header declares", comparison, h.rowCount, h.columnCount)
}

func readNPY(input *inputBuffer) (*Table, error) {
	h, err := readNPYHeader(input)
	if err != nil {
		return nil, err
	}
	if err := input.reserveColumns(0, h.columnCount); err != nil {
		return nil, err
	}
	t := &Table{format: h.format, rowCount: h.rowCount, columns: make([]column, h.columnCount), numberFormat: numberFormat{decimalSeparator: '.'}}
	interleavedCount := h.columnCount
	if h.isColumnMajor {
		interleavedCount = 1
	}
	for columns := range slices.Chunk(t.columns, interleavedCount) {
		if !h.readColumns(input, columns) {
			return nil, h.newLengthError("fewer")
		}
	}
	if len(input.peek(1)) > 0 {
		return nil, h.newLengthError("more")
	}
	return t, nil
}

// readColumns fills columns, whose values are interleaved in input. It reports whether input held all the values.
func (h *npyHeader) readColumns(input *inputBuffer, columns []column) bool {
	// A block stays in cache while it is transposed. It has at least minBlockRows rows, to fill entire cache lines of
	// each column.
	const minBlockRows = 16
	rowBytes := len(columns) * h.itemSize
	blockRows := max(blockBytes/2/rowBytes, minBlockRows)
	for firstRow := 0; firstRow < h.rowCount; {
		batchRows := min(max(input.sizes.batch/rowBytes, minBlockRows), h.rowCount-firstRow)
		raw := input.peek(batchRows * rowBytes)
		if len(raw) < batchRows*rowBytes {
			return false
		}
		receivedRows := min((int(input.consumedBytes)+len(raw))/rowBytes, h.rowCount)
		for i := range columns {
			cells := columns[i].cells
			if cap(cells) < firstRow+batchRows {
				cells = ensureCapacity(cells, planCapacity(receivedRows, h.rowCount))
			}
			columns[i].cells = cells[:firstRow+batchRows]
		}
		input.runWithReadAhead((batchRows+blockRows-1)/blockRows, func(block int) {
			from, to := block*blockRows, min(batchRows, (block+1)*blockRows)
			h.decodeRows(columns, firstRow+from, firstRow+to, raw[from*rowBytes:to*rowBytes])
		})
		input.discard(len(raw))
		firstRow += batchRows
	}
	return true
}

// decodeRows decodes raw into the rows [from, to) of columns. It byte-swaps big-endian input in place.
func (h *npyHeader) decodeRows(columns []column, from, to int, raw []byte) {
	if h.isBigEndian {
		for item := range slices.Chunk(raw, h.itemSize) {
			slices.Reverse(item)
		}
	}
	for j := range columns {
		h.decode(columns[j].cells[from:to], raw[j*h.itemSize:], len(columns)*h.itemSize)
	}
}

// An npyDecoder fills output from little-endian elements that start every stride bytes in raw.
type npyDecoder func(output []float64, raw []byte, stride int)

// npyDecoders is keyed by NumPy's dtype code: the kind and the size in bytes.
var npyDecoders = map[string]npyDecoder{
	"f8": decodeFloats,
	"f4": func(output []float64, raw []byte, stride int) {
		for i := range output {
			output[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(raw[i*stride:])))
		}
	},
	"f2": func(output []float64, raw []byte, stride int) {
		for i := range output {
			output[i] = decodeFloat16(binary.LittleEndian.Uint16(raw[i*stride:]))
		}
	},
	"i1": decodeIntegers[int8], "i2": decodeIntegers[int16], "i4": decodeIntegers[int32], "i8": decodeIntegers[int64],
	"u1": decodeIntegers[uint8], "u2": decodeIntegers[uint16], "u4": decodeIntegers[uint32], "u8": decodeIntegers[uint64],
	"b1": decodeIntegers[uint8],
}

func decodeFloats(output []float64, raw []byte, stride int) {
	offset := 0
	for i := range output {
		output[i] = math.Float64frombits(binary.LittleEndian.Uint64(raw[offset : offset+8]))
		offset += stride
	}
}

func decodeIntegers[Integer int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](output []float64, raw []byte, stride int) {
	for i := range output {
		var item [8]byte
		if remaining := raw[i*stride:]; len(remaining) >= len(item) {
			item = [8]byte(remaining) // the conversion to Integer discards the bytes of later elements
		} else {
			copy(item[:], remaining)
		}
		output[i] = float64(Integer(binary.LittleEndian.Uint64(item[:])))
	}
}

// decodeFloat16 converts IEEE 754 binary16: a sign bit, 5 exponent bits and 10 fraction bits.
func decodeFloat16(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	}
	return math.NaN()
}
