package table

import (
	"bytes"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
)

// minInferenceRows is the minimum row count from which a column's values alone show that it is an identifier.
const minInferenceRows = 20

// minSerialNumberDigits is the length from which an integer exceeds 2^53, the limit of exact integers in a float64.
const minSerialNumberDigits = 17

// columnProfile is what the cells of a column imply about its type.
type columnProfile struct {
	// columnType is NumberColumn, BooleanColumn or CategoryColumn.
	columnType dataset.ColumnType
	// unit is the suffix of the values, or empty.
	unit string
	// isEmpty is true if every value is missing. hasUniqueText is true if most values are text that occurs once.
	isEmpty, hasUniqueText bool
}

// profileColumn returns the memoized profile of column. It is not safe for concurrent use.
func (s *selector) profileColumn(column int) columnProfile {
	c := &s.columns[column]
	if len(c.text) == 0 {
		return columnProfile{columnType: dataset.NumberColumn, isEmpty: !c.hasNumbers()}
	}
	if s.profiles == nil {
		s.profiles = make([]columnProfile, len(s.columns))
	}
	if s.profiles[column].columnType == "" {
		s.profiles[column] = s.profileTokens(column)
	}
	return s.profiles[column]
}

func (c *column) hasNumbers() bool {
	return slices.ContainsFunc(c.cells, func(cell float64) bool { return !math.IsNaN(cell) })
}

// profileTokens classifies a sample of the tokens of column, and returns the type of the majority of its values.
func (s *selector) profileTokens(column int) columnProfile {
	const maxExactTokens = 200 // classifying a token is slow, so beyond this count the stride grows
	c := &s.columns[column]
	var units unitCounter
	var numberCount, tokenCount, sampleSize, numericSampleCount, booleanCount, statusCount, nextSample int
	var texts, longIntegers [][]byte
	for row, cell := range c.cells {
		if !math.IsNaN(cell) {
			numberCount++
			if 2*numberCount > s.rowCount {
				return columnProfile{columnType: dataset.NumberColumn}
			}
			continue
		}
		tokenCount++
		if tokenCount <= nextSample {
			continue
		}
		token := bytes.TrimSpace(c.token(row))
		if s.missing.matchesToken(token) {
			tokenCount--
			continue
		}
		sampleSize++
		nextSample = tokenCount + tokenCount/maxExactTokens
		units.addToken(token)
		if _, isBoolean := parseBoolean(token); isBoolean {
			booleanCount++
		} else if looksLikeNumber(token) {
			numericSampleCount++
			if len(token) >= minSerialNumberDigits && len(bytes.Trim(token, "0123456789")) == 0 {
				longIntegers = append(longIntegers, token)
			}
		} else {
			texts = append(texts, token)
			if isStatusText(token) {
				statusCount++
			}
		}
	}
	profile := columnProfile{columnType: dataset.NumberColumn, isEmpty: numberCount+tokenCount == 0}
	// estimateCount scales a count in the sample to the column.
	estimateCount := func(sampleCount int) int { return sampleCount * tokenCount / max(sampleSize, 1) }
	switch valueCount := numberCount + tokenCount; {
	case units.findUnit() != "" && 2*estimateCount(units.quantityCount) >= valueCount:
		profile.unit = units.findUnit()
	case numberCount == 0 && sampleSize >= minInferenceRows && len(longIntegers) == sampleSize &&
		2*len(slices.CompactFunc(longIntegers, bytes.Equal)) <= sampleSize: // a repeated serial number
		profile = columnProfile{columnType: dataset.CategoryColumn}
	case 2*(numberCount+estimateCount(numericSampleCount)) >= valueCount:
	case numberCount > 0 && statusCount > 0 && statusCount == len(texts) && booleanCount == 0: // a sensor that is mostly offline
	case booleanCount == sampleSize || numberCount == 0 && booleanCount >= minInferenceRows*(sampleSize-booleanCount):
		profile = columnProfile{columnType: dataset.BooleanColumn}
	default:
		slices.SortFunc(texts, bytes.Compare)
		distinctCount := len(slices.CompactFunc(texts, bytes.Equal))
		profile = columnProfile{columnType: dataset.CategoryColumn, hasUniqueText: sampleSize >= minInferenceRows && 10*distinctCount >= 9*sampleSize}
	}
	return profile
}

// getValueType returns the declared type of column, or else the type of its cells. It disregards the column's name.
func (s *selector) getValueType(column int) dataset.ColumnType {
	if declaredType := s.columns[column].declaredType; declaredType != "" {
		return declaredType
	}
	return s.profileColumn(column).columnType
}

func (s *selector) isEmptyColumn(column int) bool { return s.profileColumn(column).isEmpty }

func (s *selector) isNumeric(column int) bool {
	return s.getValueType(column) == dataset.NumberColumn && !s.isEmptyColumn(column)
}

func (s *selector) isBoolean(column int) bool { return s.getValueType(column) == dataset.BooleanColumn }

func (s *selector) isCategory(column int) bool {
	return s.getValueType(column) == dataset.CategoryColumn
}

// readsCategories reports whether the model accepts several category columns.
func (s *selector) readsCategories() bool {
	return s.input.Type == dataset.Mixed || s.input.Type == dataset.Categories
}

// isCategoryFeature reports whether column, which is the model's column featureIndex, belongs in Data.Categories. A
// boolean does, because a categorical distribution describes two values exactly and a Gaussian does not.
func (s *selector) isCategoryFeature(featureIndex, column int) bool {
	switch {
	case s.input.Type != dataset.Mixed:
		return s.input.Type == dataset.Categories
	case s.input.IsCategory != nil:
		return s.input.IsCategory[featureIndex]
	}
	return s.getValueType(column) != dataset.NumberColumn
}

// readsSymbols reports whether the model reads selected as one column of symbols.
func (s *selector) readsSymbols(selected []int) (bool, error) {
	if s.input.Type != dataset.NumbersOrSymbols {
		return s.input.Type == dataset.Symbols, nil
	}
	if !slices.ContainsFunc(selected, s.isNumeric) {
		return len(selected) == 1 || len(filterColumns(selected, s.isBoolean)) < len(selected), nil
	}
	if !s.holdsIntegerEvents() {
		return false, nil
	}
	if s.input.AmbiguityField != "" {
		return false, apierror.InvalidField(s.input.AmbiguityField, "the text holds a few distinct integers, which may be event ids or "+
			"measurements: set %q to \"categorical\" for events, \"poisson\" for counts or \"gaussian\" for measurements", s.input.AmbiguityField)
	}
	s.addNote("read the integers as event ids, because their values recur; if they are measurements, set \"types\" to 0:number")
	return true, nil
}

// holdsIntegerEvents reports whether the table is plain text of recurring integers, as in a log of event ids. Lines of
// unequal length suggest sessions, so they may have more distinct values, unless the client would have to confirm that.
func (s *selector) holdsIntegerEvents() bool {
	maxEventCount := 100
	if s.input.AmbiguityField == "" && hasUnequalLengths(s.sequenceEnds) {
		maxEventCount = models.MaxSymbols
	}
	c := &s.columns[0]
	if s.format != formatTextLines || c.declaredType != "" {
		return false
	}
	events := make(map[float64]bool)
	for row, cell := range c.cells {
		if math.IsNaN(cell) {
			continue
		}
		events[cell] = true
		if cell != math.Trunc(cell) || len(events) > maxEventCount || row < len(c.decimals) && c.decimals[row] > 0 {
			return false
		}
	}
	return 2*len(events) <= s.rowCount
}

// hasUnequalLengths reports whether sequences with these exclusive ends differ in length. It ignores the last, which may be
// the remainder of a wrapped list.
func hasUnequalLengths(ends []int) bool {
	for i := 1; i < len(ends)-1; i++ {
		if ends[i]-ends[i-1] != ends[0] {
			return true
		}
	}
	return false
}
