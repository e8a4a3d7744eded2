package table

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"latentd/internal/floattext"
)

// quantity is a cell that consists of a number and a unit, such as 22.0 °C or $2.82.
type quantity struct {
	number, unit []byte
	// isDistinctive is false for an integer that is directly followed by a letter, such as 12A, which may be a code.
	isDistinctive bool
}

// splitQuantity splits token, which has no surrounding spaces, into a number and a unit. It does not parse the number.
func splitQuantity(token []byte) (q quantity, ok bool) {
	const maxUnitBytes = 16
	if q, ok = splitCurrencyPrefix(token); ok {
		return q, true
	}
	unsigned := bytes.TrimLeft(token, "+-\u2212")
	rest := bytes.TrimLeft(unsigned, "0123456789.,' \u00a0\u202f\u2009")
	if len(rest) > 1 && rest[0]|0x20 == 'e' {
		exponent := bytes.TrimLeft(rest[1:], "+-")
		if len(exponent) > 0 && floattext.IsDigit(exponent[0]) {
			rest = bytes.TrimLeft(exponent, "0123456789 \u00a0\u202f\u2009")
		}
	}
	q = quantity{number: bytes.TrimSpace(token[:len(token)-len(rest)]), unit: rest}
	if len(q.unit) == 0 || len(q.unit) > maxUnitBytes || !bytes.ContainsAny(q.number, "0123456789") {
		return q, false
	}
	first, _ := utf8.DecodeRune(q.unit)
	isSymbol := first == '%' || first == '‰' || unicode.In(first, unicode.So, unicode.Sc)
	q.isDistinctive = isSymbol || len(q.number)+len(q.unit) < len(token) || bytes.ContainsAny(q.number, ".,")
	if !isSymbol && !unicode.IsLetter(first) || bytes.ContainsAny(q.unit, ":_") {
		return q, false
	}
	if bytes.IndexByte(q.unit, ' ') >= 0 && !isSymbol && !bytes.HasPrefix(bytes.ToLower(q.unit), []byte("deg")) {
		return q, false // several tokens, such as a street address
	}
	isZeroPadded := unsigned[0] == '0' && floattext.IsDigit(unsigned[1])
	return q, q.isDistinctive || !isZeroPadded && !bytes.ContainsAny(q.unit, "0123456789-")
}

// splitCurrencyPrefix is splitQuantity for an amount such as $2.82, -€ 3 or R$-4.
func splitCurrencyPrefix(token []byte) (q quantity, ok bool) {
	const maxCountryLetters = 2
	unsigned := bytes.TrimLeft(token, "+-\u2212")
	symbolAndNumber := bytes.TrimLeftFunc(unsigned, unicode.IsUpper)
	symbol, symbolBytes := utf8.DecodeRune(symbolAndNumber)
	if !unicode.Is(unicode.Sc, symbol) || len(unsigned)-len(symbolAndNumber) > maxCountryLetters {
		return q, false
	}
	number := symbolAndNumber[symbolBytes:]
	q = quantity{number: bytes.TrimSpace(number), unit: unsigned[:len(unsigned)-len(number)], isDistinctive: true}
	if len(unsigned) < len(token) {
		q.number = slices.Concat(token[:len(token)-len(unsigned)], q.number)
	}
	return q, len(q.number) > 0 && floattext.IsDigit(q.number[len(q.number)-1]) && !bytes.ContainsFunc(q.number, unicode.IsLetter)
}

// parseQuantity returns the value of q. Cells with units do not take part in inferring the decimal separator, so unless
// that is certain, a number that is valid with only the other separator is accepted too.
func (f numberFormat) parseQuantity(q quantity) (value float64, ok bool) {
	if number := floattext.Scan(q.number, f.decimalSeparator); number.Length == len(q.number) && number.Fidelity != floattext.LikeIdentifier {
		return number.Value, true
	}
	value, ok = f.parseNumber(q.number)
	if ok || f.allowsGrouping {
		return value, ok
	}
	pointValue, isValidWithPoint := decimalPointFormat.parseNumber(q.number)
	commaValue, isValidWithComma := decimalCommaFormat.parseNumber(q.number)
	if isValidWithPoint {
		return pointValue, !isValidWithComma
	}
	return commaValue, isValidWithComma
}

var unitReplacer = strings.NewReplacer(" ", "", "º", "°", "˚", "°", "deg", "°", "Deg", "°", "DEG", "°")

// isSameUnit reports whether a and b are spellings of one unit: °C, ℃ and Deg C are, and mW and MW are not.
func isSameUnit(a, b string) bool {
	return a == b || norm.NFKC.String(unitReplacer.Replace(a)) == norm.NFKC.String(unitReplacer.Replace(b))
}

// unitCounter counts the unit suffixes in a sample of tokens.
type unitCounter struct {
	units                           []string
	counts                          []int
	quantityCount, distinctiveCount int
}

// maxUnitCount is the most units that a numeric column may appear to have. Dashboards scale a unit with the value (W,
// kW, MW), and such a column must cause an error instead of being dropped as text.
const maxUnitCount = 4

func (u *unitCounter) addToken(token []byte) {
	q, ok := splitQuantity(token)
	if !ok || len(u.units) > maxUnitCount {
		return
	}
	index := slices.IndexFunc(u.units, func(unit string) bool { return unit == string(q.unit) || isSameUnit(unit, string(q.unit)) })
	if index < 0 {
		index, u.units, u.counts = len(u.units), append(u.units, string(q.unit)), append(u.counts, 0)
	}
	u.counts[index]++
	u.quantityCount++
	if q.isDistinctive {
		u.distinctiveCount++
	}
}

// findUnit returns the most frequent unit, or "" if the tokens are more probably codes or text than quantities.
func (u *unitCounter) findUnit() string {
	if len(u.units) == 0 || len(u.units) > maxUnitCount || len(u.units) > 1 && 2*u.distinctiveCount < u.quantityCount {
		return ""
	}
	return u.units[slices.Index(u.counts, slices.Max(u.counts))]
}
