package floattext

import (
	"encoding/json/jsontext"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTextMatchesJSONFormatting(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 2)), new(Text)
	var want []byte
	for range 2000 {
		literal := strings.Repeat("w", random.IntN(3)*random.IntN(30))
		text.Bytes, want = append(text.Bytes, literal...), append(want, literal...)
		columnCount, rowEnd := 1+random.IntN(3), []string{",", "],["}[random.IntN(2)]
		values, useSingleDigits := make([]float64, columnCount*random.IntN(200)), random.IntN(2) == 0
		for i := range values {
			values[i] = random.NormFloat64()
			if useSingleDigits {
				values[i] = math.Round(4.4 + 1.5*values[i]) // occasionally −0, −1 or 10
			}
		}
		asRows := random.IntN(2) == 0
		for i, value := range values {
			separator := ","
			if i%columnCount == columnCount-1 {
				separator = rowEnd
			}
			want = append(jsontext.AppendFloat(want, value, 64), separator...)
			if !asRows {
				text.AppendNumber(value)
				text.Bytes = append(text.Bytes, separator...)
			}
		}
		if asRows {
			text.AppendRows(values, columnCount, rowEnd)
		}
	}
	if got := text.Finish(); string(got) != string(want) {
		t.Errorf("wrote %d bytes that differ from the %d expected", len(got), len(want))
	}
}
