package table

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"latentd/internal/floattext"
)

// numberFormat describes the separators in a table's numbers.
type numberFormat struct {
	// decimalSeparator is '.', ',' or unknownSeparator.
	decimalSeparator byte
	// allowsGrouping is true if decimalSeparator is certain, so that the other character is a thousands separator.
	allowsGrouping bool
}

// unknownSeparator never occurs in UTF-8, so only integers parse with it.
const unknownSeparator = 0xff

var (
	decimalPointFormat = numberFormat{decimalSeparator: '.', allowsGrouping: true}
	decimalCommaFormat = numberFormat{decimalSeparator: ',', allowsGrouping: true}

	groupedPointPattern = regexp.MustCompile(`^[-+]?[1-9](\d{0,2}([, ']\d{3})+|\d?(,\d\d)+,\d{3})(\.\d*)?$`)
	groupedCommaPattern = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?$`)
	punctuationReplacer = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "\u2019", "'")
)

// parseNumber parses the forms that floattext.Scan rejects: +1, .5, 007, −3, 1,234.5, full-width digits and infinities.
func (f numberFormat) parseNumber(token []byte) (value float64, ok bool) {
	token = bytes.TrimSpace(token)
	if value, ok = f.parseUngrouped(token); ok {
		return value, true
	}
	text := punctuationReplacer.Replace(width.Fold.String(string(token)))
	if len(text) > 1 && (text[0] == '+' || text[0] == '-') { // a fixed-width field has its sign at the left
		text = text[:1] + strings.TrimLeft(text[1:], " ")
	}
	pattern, separators := groupedPointPattern, ", '"
	if f.decimalSeparator == ',' {
		pattern, separators = groupedCommaPattern, ". '"
	}
	if !f.allowsGrouping {
		separators = separators[1:]
	}
	if pattern.MatchString(text) {
		text = strings.Map(func(r rune) rune {
			if strings.ContainsRune(separators, r) {
				return -1
			}
			return r
		}, text)
	}
	switch strings.ToLower(strings.TrimLeft(text, "+-")) {
	case "inf", "infinity", "∞":
		return math.Inf(1), true
	}
	return f.parseUngrouped([]byte(text))
}

// parseUngrouped parses an ASCII number without thousands separators.
func (f numberFormat) parseUngrouped(token []byte) (value float64, ok bool) {
	var buffer [32]byte
	normalized := buffer[:0]
	for _, b := range token {
		switch {
		case b == f.decimalSeparator:
			b = '.'
		case !floattext.IsDigit(b) && b != '+' && b != '-' && b|0x20 != 'e': // ParseFloat would also accept hexadecimal, "inf" and "nan"
			return 0, false
		}
		normalized = append(normalized, b)
	}
	value, err := strconv.ParseFloat(string(normalized), 64)
	return value, err == nil || math.IsInf(value, 0)
}

// tryDecimalSeparators reports whether token is a number with a decimal point, and whether it is one with a decimal
// comma.
func tryDecimalSeparators(token []byte) (isValidWithPoint, isValidWithComma bool) {
	if number := floattext.Scan(token, '.'); number.Length > 0 && number.Length == len(token) {
		pointIndex := bytes.IndexByte(token, '.')
		return true, pointIndex < 0 || pointIndex == len(token)-4 && groupedCommaPattern.Match(token)
	}
	_, isValidWithPoint = decimalPointFormat.parseNumber(token)
	_, isValidWithComma = decimalCommaFormat.parseNumber(token)
	return isValidWithPoint, isValidWithComma
}

// looksLikeNumber reports whether token is a number in any format, including (3.50) and 12%. A column of such tokens
// causes an error at its first cell, instead of being dropped as text.
func looksLikeNumber(token []byte) bool {
	isValidWithPoint, isValidWithComma := tryDecimalSeparators(bytes.Trim(token, "()<>-%$€£¥ \u00a0"))
	return isValidWithPoint || isValidWithComma
}

// isDefaultMissingToken reports whether token is empty or a built-in token for a missing value.
func isDefaultMissingToken(token []byte) bool {
	if len(token) < 2 || len(token) > 4 {
		return len(token) == 0
	}
	text := string(token)
	return text == "NA" || text == "null" || text == "NULL" ||
		strings.EqualFold(text, "N/A") || strings.EqualFold(text, "NaN")
}

// parseBoolean parses the keywords from which a boolean column is inferred.
func parseBoolean(token []byte) (value float64, ok bool) {
	if equalsAnyFold(token, "true", "on") {
		return 1, true
	}
	return 0, equalsAnyFold(token, "false", "off")
}

// parseDeclaredBoolean parses a token of a column that is known to be boolean.
func parseDeclaredBoolean(token []byte) (value float64, ok bool) {
	if equalsAnyFold(token, "yes", "y", "t") {
		return 1, true
	}
	if equalsAnyFold(token, "no", "n", "f") {
		return 0, true
	}
	return parseBoolean(token)
}

func equalsAnyFold(token []byte, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool {
		return len(keyword) == len(token) && strings.EqualFold(keyword, string(token))
	})
}
