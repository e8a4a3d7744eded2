package kernel

import (
	"encoding/binary"
	"math/big"
	"strconv"
)

// The SIMD kernels format the numbers 0.d₁d₂… × 10ᵖ whose decimal point position p lies in this range.
const minPointPosition, maxPointPosition = -307, 15

// scaleTable is indexed by the biased binary exponent of a number. Let u be its ulp (the value of its last mantissa bit), scaled
// by a power of ten into [1, 10). Then high + low is u/10⁸ as a double-double, and layoutIndex is the index in
// layoutTable if the scaled number has 17 digits. Entries are zero for subnormal numbers and for those from 2⁴⁹ up.
type scaleTable [0x800]struct {
	high, low   float64
	layoutIndex int
}

var decimalScales = func() (table scaleTable) {
	// With this many bits, accumulated rounding error stays far below the precision of a double-double.
	const precision = 256
	u, pointPosition := new(big.Float).SetPrec(precision).SetInt64(1), 17 // the values for 2⁵², whose ulp is 1
	for exponent := 1023 + 52; exponent > 0; exponent-- {
		if pointPosition <= maxPointPosition {
			scale, exact := &table[exponent], new(big.Float).Quo(u, big.NewFloat(1e8))
			scale.high, _ = exact.Float64()
			scale.low, _ = exact.Sub(exact, big.NewFloat(scale.high)).Float64()
			scale.layoutIndex = pointPosition - minPointPosition
		}
		u.SetMantExp(u, -1)
		if u.MantExp(nil) < 1 {
			u, pointPosition = u.Mul(u, big.NewFloat(10)), pointPosition-1
		}
	}
	return table
}()

// layoutTable describes the JSON text for each decimal point position: leading digits, a separator such as "." or
// "0.00", the remaining digits, and an exponent suffix. The separator is omitted if no digit follows it. Strings are
// packed little-endian, and offsets count from the end of the sign.
type layoutTable [maxPointPosition - minPointPosition + 1]struct {
	separator, exponent                                              uint64
	separatorOffset, fractionOffset, separatorLength, exponentLength uint32
}

var decimalLayouts = func() (table layoutTable) {
	packString := func(text string) uint64 { return binary.LittleEndian.Uint64(append([]byte(text), make([]byte, 8)...)) }
	for i := range table {
		pointPosition, layout := i+minPointPosition, &table[i]
		separatorOffset, separator, exponent := pointPosition, ".", ""
		if pointPosition < -5 {
			separatorOffset, exponent = 1, "e"+strconv.Itoa(pointPosition-1)
		} else if pointPosition < 1 {
			separatorOffset, separator = 0, "0.00000"[:2-pointPosition]
		}
		layout.separator, layout.separatorLength = packString(separator), uint32(len(separator))
		layout.exponent, layout.exponentLength = packString(exponent), uint32(len(exponent))
		layout.separatorOffset, layout.fractionOffset = uint32(separatorOffset), uint32(separatorOffset+len(separator))
	}
	return table
}()
