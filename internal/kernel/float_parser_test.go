package kernel

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var simpleDecimalPattern = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// assertParsesLikeStrconv parses tokens joined by delimiter, compares the results with strconv.ParseFloat, and returns
// the number of supported tokens that were left unparsed.
func assertParsesLikeStrconv(t *testing.T, delimiter string, tokens ...string) (unparsedCount int) {
	text, f := []byte(strings.Repeat("7", 24)), new(FloatParser)
	var ranges []ByteRange
	for _, token := range tokens {
		text = append(text, delimiter...)
		ranges = append(ranges, ByteRange{uint32(len(text)), uint32(len(text) + len(token))}, ByteRange{})
		text = append(text, token...)
	}
	text = append(text, delimiter+"    "...)
	for len(tokens) > 0 {
		n := f.Parse(text, ranges, 2, '.')
		for i, token := range tokens[:n] {
			_, fraction, _ := strings.Cut(token, ".")
			digits := len(token) - strings.Count(token, "-") - strings.Count(token, ".")
			isSupported := simpleDecimalPattern.MatchString(token) && len(token) <= 24 && (digits <= 15 || fraction != "")
			if f.Status[i] >= Unparsed {
				if isSupported {
					unparsedCount++
				}
				continue
			}
			want, _ := strconv.ParseFloat(token, 64)
			if digits > 15 || !strings.HasSuffix(fraction, "0") {
				fraction = ""
			}
			if !isSupported || math.Float64bits(f.Values[i]) != math.Float64bits(want) || int(f.Status[i]) != len(fraction) {
				t.Fatalf("%q parsed as %v with status %d", token, f.Values[i], f.Status[i])
			}
		}
		tokens, ranges = tokens[n:], ranges[2*n:]
	}
	return unparsedCount
}

func TestFloatParserMatchesStrconv(t *testing.T) {
	forEachISA(t, func(t *testing.T, random *rand.Rand) {
		var typical, edgeCases []string
		for range 15_000 {
			value := random.NormFloat64() * math.Pow10(random.IntN(18)-6)
			typical = append(typical, strconv.FormatFloat(value, 'f', -1, 64), strconv.FormatFloat(value, 'f', random.IntN(12), 64))
			halfway := new(big.Float).SetPrec(60).SetFloat64(value)
			halfway.Add(halfway, big.NewFloat((math.Nextafter(value, 0)-value)/2))
			noise := make([]byte, random.IntN(27)>>random.IntN(4))
			for i := range noise {
				noise[i] = "0000123456789999-..e+ /:\xb0\x00"[random.IntN(16+random.IntN(2)*random.IntN(11))]
			}
			edgeCases = append(edgeCases, halfway.Text('f', random.IntN(23)), string(noise))
		}
		unparsedCount := assertParsesLikeStrconv(t, ",", typical...)
		if active.name != "portable" && unparsedCount > 10 {
			t.Errorf("%d typical numbers were not parsed, want at most 10", unparsedCount)
		}
		for _, delimiter := range []string{",", "", "-", "."} {
			t.Run("delimiter="+delimiter, func(t *testing.T) { assertParsesLikeStrconv(t, delimiter, edgeCases...) })
		}
	})
}

func TestFloatParserSkipsOutOfBoundsRanges(t *testing.T) {
	forEachISA(t, func(t *testing.T, _ *rand.Rand) {
		f, ranges := new(FloatParser), []ByteRange{{0, 1}, {20, 23}, {37, 38}, {30, 29}, {1000, 1001}, {30, 1 << 31}, {24, 24}}
		n := f.Parse([]byte(strings.Repeat("1", 40)), ranges, 1, '.')
		if slices.Min(f.Status[:n]) < Unparsed {
			t.Errorf("statuses = %v, want all at least Unparsed", f.Status[:n])
		}
	})
}

func FuzzFloatParser(f *testing.F) {
	f.Add(",", "-0.1250")
	f.Fuzz(func(t *testing.T, delimiter, token string) {
		assertParsesLikeStrconv(t, delimiter, token, token, "1", token)
	})
}
