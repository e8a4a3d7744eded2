package table

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"latentd/internal/floattext"
)

func checkRawTextRoundTrip(t *testing.T, raw string) {
	n := floattext.Scan([]byte(raw), '.')
	if n.Length == 0 || n.Length < len(raw) || n.Fidelity == floattext.Lost || raw == "-0" {
		return
	}
	var c column
	c.addCell([]byte(raw), '.')
	if got := string(c.appendRawText(nil, 0, '.')); got != raw {
		t.Fatalf("the raw text of %q is %q", raw, got)
	}
}

func TestAppendRawTextRestoresNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		value := random.NormFloat64() * math.Pow10(random.IntN(50)-30)
		checkRawTextRoundTrip(t, strconv.FormatFloat(value, "efg"[random.IntN(3)], random.IntN(23)-1, 64))
	}
}

func FuzzRawTextRoundTrip(f *testing.F) {
	for _, seed := range []string{"0", "-0.0", "1E5", "1e400", "1.50", "9007199254740993", "18446744073709551616", "0.00000000000000000000123"} {
		f.Add(seed)
	}
	f.Fuzz(checkRawTextRoundTrip)
}
