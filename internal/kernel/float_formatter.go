package kernel

import (
	"encoding/json/jsontext"
	"math"
)

// FloatBatchSize is the capacity of FloatParser and FloatFormatter. It is a multiple of Lanes.
const FloatBatchSize = 4 * Lanes

// FloatFormatter formats batches of numbers in JSON syntax, with the shortest decimal that parses back to the same
// float64. The assembly depends on the field offsets: see gen/float_formatter.go.
type FloatFormatter struct {
	Values [FloatBatchSize]float64
	// Scratch memory of the SIMD kernels: the double-double scale and the digit record of each value.
	_ [2][FloatBatchSize]float64
	_ [FloatBatchSize][32]byte
	// Texts holds the results. It has one extra element because the kernels' fixed-size stores overrun each text.
	Texts [FloatBatchSize + 1]FloatText
}

// FloatText is a formatted number, Text[:Length]. The remaining bytes are unspecified.
type FloatText struct {
	Text   [31]byte
	Length uint8
}

// Format sets Texts[:n] from Values[:n], which must be finite.
func (s *FloatFormatter) Format(n int) {
	if len(s.Values[:n]) == 0 || active.formatFloats(s, n, &decimalScales, &decimalLayouts) == 0 {
		return
	}
	for i, value := range s.Values[:n] {
		switch text := &s.Texts[i]; {
		case text.Length > 0:
		case math.Float64bits(value) == 0:
			text.Text[0], text.Length = '0', 1
		default:
			text.Length = uint8(len(jsontext.AppendFloat(text.Text[:0], value, 64)))
		}
	}
}

// formatFloatsGeneric formats no values. Every implementation sets Length to 0 for each value that it leaves to the
// scalar fallback in Format, and returns their count.
func formatFloatsGeneric(s *FloatFormatter, n int, _ *scaleTable, _ *layoutTable) (fallbackCount int) {
	clear(s.Texts[:n])
	return n
}
