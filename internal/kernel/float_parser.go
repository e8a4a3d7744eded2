package kernel

// ByteRange is the range of byte offsets [Start, End) in a text.
type ByteRange struct{ Start, End uint32 }

// FloatParser parses decimal numbers in batches. It accepts JSON numbers without an exponent, of at most 24 bytes, and
// of at most 15 digits if they are integers. It marks all other input as Unparsed, for the caller to parse, and also
// a number that is close to a rounding boundary or to either end of the text.
//
// The assembly depends on the field offsets: see gen/float_parser.go.
type FloatParser struct {
	// Values holds the correctly rounded results.
	Values [FloatBatchSize]float64
	// Status is at least Unparsed if the number was not parsed. Otherwise it is the number of fraction digits if the
	// last of them is 0 and the number has at most 15 digits, and 0 if not.
	Status [FloatBatchSize]uint64
	// Scratch memory of the SIMD kernels.
	_ [5][FloatBatchSize]uint64
}

// Unparsed is the minimum Status of a number that was not parsed.
const Unparsed = 256

// Parse parses the numbers in text at ranges[0], ranges[stride], and so on, with the given decimal separator. It
// returns the number of results, at most FloatBatchSize, which the next call overwrites.
func (f *FloatParser) Parse(text []byte, ranges []ByteRange, stride int, separator byte) int {
	// The SIMD kernels load the 24 bytes before the end of a number and the 4 at its start. A batch that does not fill
	// an AVX2 register is left to the caller.
	const windowBytes, minSIMDCount = 24 + 4, 4
	n := min((len(ranges)+stride-1)/stride, FloatBatchSize)
	if len(text) < windowBytes || n < minSIMDCount {
		parseFloatsGeneric(f, text, ranges, stride, n, 0)
	} else {
		active.parseFloats(f, text, ranges, stride, n, separator)
	}
	return n
}

// parseFloatsGeneric marks all n numbers as Unparsed.
func parseFloatsGeneric(f *FloatParser, _ []byte, _ []ByteRange, _, n int, _ byte) {
	for i := range n {
		f.Status[i] = Unparsed
	}
}
