package floattext

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// checkNumber compares Scan and Skip with the grammar of encoding/json and the values of strconv.
func checkNumber(t *testing.T, text string) {
	n := Scan([]byte(text), '.')
	if end := Skip([]byte("x"+text), 1); end != 1+n.Length {
		t.Fatalf("%q: skipped %d bytes, and scanned %d", text, end-1, n.Length)
	}
	isNumber := json.Valid([]byte(text)) && strings.Trim(text, "0123456789+-.eE") == ""
	if isFullyParsed := n.Length > 0 && n.Length == len(text); isFullyParsed != isNumber {
		t.Fatalf("%q: read %d bytes", text, n.Length)
	}
	if !isNumber {
		return
	}
	want, _ := strconv.ParseFloat(text, 64)
	embedded := Scan([]byte(strings.Replace(text, ".", ",", 1)+";12345678"), ',')
	if math.Float64bits(n.Value) != math.Float64bits(want) || embedded != n {
		t.Fatalf("%q: got %+v, and in a line %+v, want %v", text, n, embedded, want)
	}
}

func TestScanRoundsCorrectly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		value := random.NormFloat64() * math.Pow10(random.IntN(50)-30)
		checkNumber(t, strconv.FormatFloat(value, "efg"[random.IntN(3)], random.IntN(23)-1, 64))
		// The midpoint between two floats, and a value on each side of it.
		integerPart := strconv.FormatUint(1<<52+random.Uint64N(1<<52), 10)
		checkNumber(t, integerPart+[]string{".5", ".499", ".501"}[random.IntN(3)])
	}
}

func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		"0", "-0", "-0.0", "01", "1.", ".5", "-", "1e", "1e+", "1E5", "1e-400", "1e400", "0e-25", "4.9e-324", "1.50",
		"9007199254740993", "18446744073709551616", "0.00000000000000000000123", "0.18446744073709551616", "1.2345678é",
	} {
		f.Add(seed)
	}
	f.Fuzz(checkNumber)
}

func ExampleScan() {
	number := Scan([]byte("12,50;3"), ',')
	fmt.Println(number.Value, number.Length, number.Decimals)
	// Output: 12.5 5 2
}
