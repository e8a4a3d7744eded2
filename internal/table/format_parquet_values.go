package table

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// A valueAppender appends a value that is not null to c. It may use scratch, and returns it for reuse.
type valueAppender func(c *column, value parquet.Value, scratch []byte) []byte

// newValueAppender returns the conversion for a Parquet type. A value that is not a float becomes the cell that its text
// would give in a CSV file, so that both formats get the same column types.
func newValueAppender(valueType parquet.Type) valueAppender {
	var logicalType format.LogicalTypeValue
	if valueType.LogicalType() != nil {
		logicalType = valueType.LogicalType().Value
	}
	switch logicalType := logicalType.(type) {
	case *format.TimestampType:
		layout := "2006-01-02T15:04:05.999999999"
		if logicalType.IsAdjustedToUTC {
			layout = time.RFC3339Nano
		}
		return newTimeAppender(layout, logicalType.Unit.Value.Duration())
	case *format.TimeType:
		return newTimeAppender("15:04:05.999999999", logicalType.Unit.Value.Duration())
	case *format.DateType:
		return newTextAppender(func(value parquet.Value, text []byte) []byte {
			return time.Unix(0, 0).UTC().AddDate(0, 0, int(value.Int32())).AppendFormat(text, time.DateOnly)
		})
	case *format.DecimalType:
		return newFloatAppender(func(value parquet.Value) float64 {
			return getUnscaledDecimal(value) / math.Pow10(int(logicalType.Scale))
		})
	case *format.Float16Type:
		return newFloatAppender(func(value parquet.Value) float64 { return decodeFloat16(binary.LittleEndian.Uint16(value.ByteArray())) })
	case *format.IntType:
		if !logicalType.IsSigned && logicalType.BitWidth == 64 {
			return newTextAppender(func(value parquet.Value, text []byte) []byte { return strconv.AppendUint(text, value.Uint64(), 10) })
		} else if !logicalType.IsSigned {
			return newFloatAppender(func(value parquet.Value) float64 { return float64(value.Uint32()) })
		}
	}
	return newPhysicalAppender(valueType.Kind())
}

func newPhysicalAppender(kind parquet.Kind) valueAppender {
	switch kind {
	case parquet.Double:
		return newFloatAppender(parquet.Value.Double)
	case parquet.Float:
		return newFloatAppender(func(value parquet.Value) float64 { return float64(value.Float()) })
	case parquet.Int32, parquet.Int64:
		return newTextAppender(func(value parquet.Value, text []byte) []byte { return strconv.AppendInt(text, getInteger(value), 10) })
	case parquet.Boolean:
		return newTextAppender(func(value parquet.Value, text []byte) []byte { return strconv.AppendBool(text, value.Boolean()) })
	case parquet.Int96: // Spark's timestamps: nanoseconds of the day, and then the Julian day
		return newTextAppender(func(value parquet.Value, text []byte) []byte {
			const julianDayOfUnixEpoch, secondsPerDay = 2_440_588, 86_400
			limbs := value.Int96()
			return time.Unix((int64(limbs[2])-julianDayOfUnixEpoch)*secondsPerDay, int64(limbs[1])<<32|int64(limbs[0])).UTC().AppendFormat(text, time.RFC3339Nano)
		})
	}
	return newTextAppender(func(value parquet.Value, text []byte) []byte {
		if !utf8.Valid(value.ByteArray()) {
			return hex.AppendEncode(append(text, `\x`...), value.ByteArray())
		}
		return append(text, value.ByteArray()...)
	})
}

func newFloatAppender(convert func(parquet.Value) float64) valueAppender {
	return func(c *column, value parquet.Value, scratch []byte) []byte {
		c.cells = append(c.cells, convert(value))
		return scratch
	}
}

func newTextAppender(appendText func(value parquet.Value, text []byte) []byte) valueAppender {
	return func(c *column, value parquet.Value, scratch []byte) []byte {
		scratch = appendText(value, scratch)
		c.addCell(scratch, '.')
		return scratch
	}
}

// newTimeAppender formats a count of unit, which is at most a second, since the Unix epoch.
func newTimeAppender(layout string, unit time.Duration) valueAppender {
	unitsPerSecond := int64(time.Second / unit)
	return newTextAppender(func(value parquet.Value, text []byte) []byte {
		count := getInteger(value)
		return time.Unix(count/unitsPerSecond, count%unitsPerSecond*int64(unit)).UTC().AppendFormat(text, layout)
	})
}

func getInteger(value parquet.Value) int64 {
	if value.Kind() == parquet.Int32 {
		return int64(value.Int32())
	}
	return value.Int64()
}

// getUnscaledDecimal returns the integer of a decimal, which a byte array holds in big-endian two's complement.
func getUnscaledDecimal(value parquet.Value) float64 {
	if value.Kind() == parquet.Int32 || value.Kind() == parquet.Int64 {
		return float64(getInteger(value))
	}
	encoded := value.ByteArray()
	integer := new(big.Int).SetBytes(encoded)
	if len(encoded) > 0 && encoded[0] >= 0x80 {
		integer.Sub(integer, new(big.Int).Lsh(big.NewInt(1), uint(8*len(encoded))))
	}
	result, _ := integer.Float64()
	return result
}
