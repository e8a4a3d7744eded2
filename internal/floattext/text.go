package floattext

import (
	"math"
	"slices"

	"latentd/internal/kernel"
)

// Text is a byte buffer that formats numbers as JSON does. Numbers are queued, formatted in batches on the SIMD
// kernels, and then inserted at their offsets. The zero value is empty.
type Text struct {
	// Bytes may be appended to at any time. It lacks the pending numbers, so call Finish before any other use.
	Bytes []byte

	pendingCount int
	offsets      [kernel.FloatBatchSize]int
	formatter    kernel.FloatFormatter
	literals     []byte
}

const maxNumberLength = len(kernel.FloatText{}.Text)

// AppendNumber appends value, which must be finite.
func (t *Text) AppendNumber(value float64) {
	t.offsets[t.pendingCount], t.formatter.Values[t.pendingCount] = len(t.Bytes), value
	t.pendingCount++
	if t.pendingCount == kernel.FloatBatchSize {
		t.Finish()
	}
}

// Finish inserts the pending numbers, and returns Bytes.
func (t *Text) Finish() []byte {
	if t.pendingCount == 0 {
		return t.Bytes
	}
	t.formatter.Format(t.pendingCount)
	firstOffset, copiedCount := t.offsets[0], 0
	t.literals = append(t.literals[:0], t.Bytes[firstOffset:]...)
	text := slices.Grow(t.Bytes, t.pendingCount*maxNumberLength)[:firstOffset]
	for i, offset := range t.offsets[:t.pendingCount] {
		text = appendFormatted(append(text, t.literals[copiedCount:offset-firstOffset]...), &t.formatter.Texts[i])
		copiedCount = offset - firstOffset
	}
	text = append(text, t.literals[copiedCount:]...)
	t.Bytes, t.pendingCount = text, 0
	return t.Bytes
}

// appendFormatted appends formatted to text, which must have maxNumberLength bytes of free capacity: a copy of fixed
// length is faster.
func appendFormatted(text []byte, formatted *kernel.FloatText) []byte {
	*(*[maxNumberLength]byte)(text[len(text):cap(text)]) = formatted.Text
	return text[:len(text)+int(formatted.Length)]
}

// AppendRows appends finite values as rows of columnCount numbers, separated by commas. Each row is followed by rowEnd,
// which has at most four bytes. It is several times as fast as AppendNumber.
func (t *Text) AppendRows(values []float64, columnCount int, rowEnd string) {
	var terminator [4]byte
	copy(terminator[:], rowEnd)
	text, column := t.Finish(), 0
	for batch := range slices.Chunk(values, kernel.FloatBatchSize) {
		text = slices.Grow(text, len(batch)*(maxNumberLength+len(terminator)))
		if columnCount == 1 && len(rowEnd) == 1 && areSingleDigits(batch) {
			for _, digit := range batch {
				text = append(text, '0'+byte(digit), terminator[0])
			}
			continue
		}
		t.formatter.Format(copy(t.formatter.Values[:], batch))
		for i := range batch {
			text = append(appendFormatted(text, &t.formatter.Texts[i]), ',')
			column++
			if column == columnCount {
				text, column = append(text[:len(text)-1], terminator[0], terminator[1], terminator[2], terminator[3])[:len(text)-1+len(rowEnd)], 0
			}
		}
	}
	t.Bytes = text
}

func areSingleDigits(values []float64) bool {
	for _, value := range values {
		if digit := byte(int64(value)); digit > 9 || math.Float64bits(float64(digit)) != math.Float64bits(value) {
			return false
		}
	}
	return true
}
