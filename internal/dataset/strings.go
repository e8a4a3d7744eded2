package dataset

import "strings"

// GetStrings returns the symbols or categories that the values of a column are indices into, or nil if they are numbers.
func (d *Data) GetStrings(column int) []string {
	if d.Categories != nil {
		return d.Categories[column]
	}
	return d.Symbols
}

// NormalizeSymbol returns an integer without its zero fraction, so that 1.0 is the symbol 1, and other text unchanged.
// Exporters write integers as floats once a column has a missing value.
func NormalizeSymbol(text string, decimalSeparator byte) string {
	index := strings.LastIndexByte(text, decimalSeparator)
	if index < 0 || index == len(text)-1 || strings.Trim(text[index+1:], "0") != "" {
		return text
	}
	digits := strings.TrimPrefix(text[:index], "-")
	if digits == "" || strings.Trim(digits, "0123456789") != "" || len(digits) > 1 && digits[0] == '0' {
		return text
	}
	return text[:index]
}
