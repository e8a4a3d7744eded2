package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"latentd/internal/dataset"
)

func TestEncodeSymbolsIsIndependentOfChunkCount(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	tokens := make([]string, 3000)
	for row := range tokens { // later rows introduce new symbols
		tokens[row] = fmt.Sprintf([]string{"%d", "%d.50", "PUMP_ALARM_%d", "-%d1"}[random.IntN(4)], 1+random.IntN(1+row/20))
	}
	tokens[0], tokens[2000] = "NA", "NA"
	want := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(tokens))), func(token string) bool { return token == "NA" })
	table, _, err := newCSVRequest("header=false", strings.Join(tokens, "\n")).readTable()
	if err != nil {
		t.Fatal(err)
	}
	for chunkCount := 1; chunkCount <= 4; chunkCount++ {
		values := make([]float64, len(tokens))
		symbols, err := (&selector{Table: table, input: dataset.InputSpec{AllowsMissing: true}}).encodeSymbols(values, 0, chunkCount)
		if err != nil || !slices.Equal(symbols, want) {
			t.Fatalf("%d chunks gave %d symbols for %d: %v", chunkCount, len(symbols), len(want), err)
		}
		for row, token := range tokens {
			if missing := math.IsNaN(values[row]); missing != (token == "NA") || !missing && symbols[int(values[row])] != token {
				t.Fatalf("in %d chunks, %q on row %d became %v", chunkCount, token, row, values[row])
			}
		}
	}
}
