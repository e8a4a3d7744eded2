package dataset

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// CleanName returns name without leading and trailing white space, in Unicode normalization form C.
func CleanName(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

// FindName returns the index of target in names, or −1. It tries an exact match, then CleanName(target), and then a
// case-insensitive match.
func FindName(names []string, target string) int {
	cleanTarget := CleanName(target)
	for _, candidate := range []string{target, cleanTarget} {
		if i := slices.Index(names, candidate); i >= 0 {
			return i
		}
	}
	return slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, cleanTarget) })
}

// FindColumn is FindName for columnCount columns. If names is nil, target is a decimal index.
func FindColumn(names []string, columnCount int, target string) int {
	if index, err := strconv.Atoi(target); err == nil && names == nil && index >= 0 && index < columnCount {
		return index
	}
	return FindName(names, target)
}
