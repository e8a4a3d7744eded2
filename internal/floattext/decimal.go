// Package floattext parses and formats decimal numbers several times as fast as strconv, with identical results.
package floattext

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// ExactIntegers is the bound below which a float64 holds every integer.
const ExactIntegers = 1 << 53

const (
	exactDigits = 15 // any decimal of this many digits round-trips through float64
	maxDigits   = 19 // any integer of this many digits fits in a uint64
)

// Fidelity says whether the text of a number can be reconstructed after parsing.
type Fidelity uint8

// The values of Fidelity.
const (
	Recoverable    Fidelity = iota // the text follows from Value and Decimals
	Lost                           // a long fraction, or scientific notation
	LikeIdentifier                 // lost, and possibly an identifier: 20 digits, or 12e45
)

// Number is the result of a scan.
type Number struct {
	Value    float64
	Length   int   // in bytes; 0 if there was no number
	Decimals uint8 // the number of fraction digits if the last is 0, and otherwise 0
	Fidelity Fidelity
}

// Scan parses the number at the start of text, in JSON's grammar but with decimalSeparator, and rounds it correctly.
// It finds the end and the value in a single pass.
func Scan(text []byte, decimalSeparator byte) (n Number) {
	if len(text) == 0 {
		return Number{}
	}
	start := 0
	if text[0] == '-' {
		start = 1
	}
	var mantissa uint64
	end := start
	for ; end < len(text) && IsDigit(text[end]); end++ {
		mantissa = 10*mantissa + uint64(text[end]-'0')
	}
	digitCount, fractionDigits := end-start, 0
	if digitCount == 0 || digitCount > 1 && text[start] == '0' {
		return Number{}
	}
	if end+1 < len(text) && text[end] == decimalSeparator && IsDigit(text[end+1]) {
		mantissa, fractionDigits = scanDigits(text[end+1:], mantissa)
		end += 1 + fractionDigits
		digitCount += fractionDigits
	}
	exponent := 0
	hasExponent := end+1 < len(text) && text[end]|0x20 == 'e'
	switch {
	case hasExponent:
		var length int
		exponent, length = scanExponent(text[end+1:])
		if length == 0 {
			return Number{}
		}
		n.Fidelity = Lost
		if fractionDigits == 0 && IsDigit(text[end+1]) {
			n.Fidelity = LikeIdentifier
		}
		end += 1 + length
	case digitCount > exactDigits && fractionDigits == 0:
		n.Fidelity = LikeIdentifier
	case digitCount > exactDigits:
		n.Fidelity = Lost
	case fractionDigits > 0 && text[end-1] == '0':
		n.Decimals = uint8(fractionDigits)
	}
	n.Length = end
	for i := start; digitCount > maxDigits && i < end && (text[i] == '0' || text[i] == decimalSeparator); i++ {
		if text[i] == '0' {
			digitCount--
		}
	}
	switch scale := fractionDigits - exponent; {
	case digitCount > maxDigits || scale < 0 || scale >= len(powersOfFive):
		n.Value = parseSlowPath(text[start:end], decimalSeparator)
		if math.IsInf(n.Value, 0) {
			n.Fidelity = LikeIdentifier
		}
	case mantissa < ExactIntegers && scale < len(powersOfTen): // both are exact, so the quotient is rounded once
		n.Value = float64(int64(mantissa)) / powersOfTen[scale]
	default:
		n.Value = divideByPowerOfTen(mantissa, scale)
	}
	n.Value *= float64(1 - 2*start) // branch-free, because signs are unpredictable
	return n
}

// IsDigit reports whether b is one of 0 … 9.
func IsDigit(b byte) bool { return b-'0' <= 9 }

// byteOnes has 1 in each byte. Multiplying by it broadcasts a byte for SWAR (SIMD within a register) arithmetic.
const byteOnes = 0x0101010101010101

// countLeadingDigits returns the number of low bytes of lanes before the first that is greater than 9.
func countLeadingDigits(lanes uint64) int {
	return bits.TrailingZeros64((lanes+0x76*byteOnes|lanes)&(0x80*byteOnes)) / 8
}

// scanDigits appends text's leading digits to mantissa, eight at a time where it can. The result may overflow.
func scanDigits(text []byte, mantissa uint64) (extended uint64, length int) {
	for len(text)-length >= 8 {
		lanes := binary.LittleEndian.Uint64(text[length:]) ^ '0'*byteOnes
		digitCount := countLeadingDigits(lanes)
		lanes <<= 64 - 8*uint(digitCount)
		lanes = (lanes*10 + lanes>>8) & 0x00ff00ff00ff00ff
		lanes = (lanes*100 + lanes>>16) & 0x0000ffff0000ffff
		lanes = (lanes*10000 + lanes>>32) & 0xffffffff
		mantissa = mantissa*powersOfFive[digitCount]<<digitCount + lanes
		length += digitCount
		if digitCount < 8 {
			return mantissa, length
		}
	}
	for ; length < len(text) && IsDigit(text[length]); length++ {
		mantissa = 10*mantissa + uint64(text[length]-'0')
	}
	return mantissa, length
}

// scanExponent reads a signed integer from text, which is not empty. It saturates far outside float64's range.
func scanExponent(text []byte) (exponent, length int) {
	if text[0] == '+' || text[0] == '-' {
		length = 1
	}
	for ; length < len(text) && IsDigit(text[length]); length++ {
		exponent = min(10*exponent+int(text[length]-'0'), 1<<27)
	}
	switch {
	case length == 0 || !IsDigit(text[length-1]):
		return 0, 0
	case text[0] == '-':
		return -exponent, length
	}
	return exponent, length
}

// powersOfTen holds the powers of ten that are exact in float64.
var powersOfTen = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

var powersOfFive = func() (powers [28]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 5 * powers[i-1]
	}
	return powers
}()

// divideByPowerOfTen returns mantissa / 10^scale = mantissa / 5^scale / 2^scale. The integer quotient has 62 or 63
// bits, and its last records any remainder, so converting it rounds as the exact quotient would.
func divideByPowerOfTen(mantissa uint64, scale int) float64 {
	mantissaShift, divisorShift := bits.LeadingZeros64(mantissa), bits.LeadingZeros64(powersOfFive[scale])
	mantissa <<= mantissaShift
	quotient, remainder := bits.Div64(mantissa>>2, mantissa<<62, powersOfFive[scale]<<divisorShift)
	if remainder != 0 {
		quotient |= 1
	}
	powerOfTwo := math.Float64frombits(uint64(1023+divisorShift-mantissaShift-62-scale) << 52)
	return float64(int64(quotient)) * powerOfTwo
}

// parseSlowPath parses a well-formed number with many digits or a large exponent. It returns ±Inf on overflow.
func parseSlowPath(text []byte, decimalSeparator byte) float64 {
	var buffer [32]byte
	text = append(buffer[:0], text...)
	if separatorIndex := bytes.IndexByte(text, decimalSeparator); separatorIndex >= 0 {
		text[separatorIndex] = '.'
	}
	value, _ := strconv.ParseFloat(string(text), 64)
	return value
}
