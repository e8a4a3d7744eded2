package table

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode"

	"latentd/internal/dataset"
)

// qualityKeywords are the keywords of a header that denote quality. genericKeywords may accompany them in a header that does not
// refer to one column.
var (
	qualityKeywords = []string{
		"quality", "qual", "questionable", "isgood", "validity", "dataquality", "opcquality", "dataintegrity", "qualität", "qualité",
		"qualità", "qualidade", "calidad", "kwaliteit",
	}
	statusKeywords  = []string{"status", "flag", "flags", "q", "qc", "qf", "statuscode"}
	genericKeywords = []string{"data", "opc", "signal", "tag", "value", "val", "code", "text", "string", "point", "sample", "pv", "detail"}
)

// parseQualityHeader returns a column name without its quality, status and generic keywords, and which of those it has.
func parseQualityHeader(name string) (stem string, hasQualityKeyword, hasStatusKeyword bool) {
	tokens := tokenizeName(name)
	if slices.Contains(qualityKeywords, strings.Join(tokens, "")) && !strings.ContainsFunc(name, unicode.IsDigit) {
		return "", true, false
	}
	for _, token := range tokens {
		switch {
		case slices.Contains(qualityKeywords, token):
			hasQualityKeyword = true
		case slices.Contains(statusKeywords, token):
			hasStatusKeyword = true
		case !slices.Contains(genericKeywords, token):
			stem += token
		}
	}
	for _, r := range name { // tokenizeName omits the digits, which distinguish T1 from T2
		if unicode.IsDigit(r) {
			stem += string(r)
		}
	}
	return stem, hasQualityKeyword, hasStatusKeyword
}

// mayHoldQuality is a test without allocations that most other columns fail at their first cell.
func (c *column) mayHoldQuality() bool {
	const sampleSize = 8
	header := normalizeKeyword(make([]byte, 0, 4*maxKeywordBytes), c.name)
	for _, part := range [...]string{"qual", "calidad", "kwaliteit", "questionable", "isgood", "validity", "integrity", "status", "flag"} {
		if bytes.Contains(header, []byte(part)) {
			return true
		}
	}
	for row := range min(len(c.cells), sampleSize) {
		if token := c.token(row); len(token) > 0 && token[0] > '9' {
			return classifyQualityText(token) != unknownQuality
		}
	}
	return false
}

// detectQualityColumn reports whether column holds the quality of other columns. The less its header says so, the more its
// cells must: a wine's quality of 3 to 8, an air quality of Good or Poor, and a status of OK or Error are measurements.
// goodValue is the value of dataset.Column.GoodValue.
func (r *reshaper) detectQualityColumn(column int) (isQuality bool, goodValue string) {
	c := &r.columns[column]
	if r.hasRequestedRole(column) {
		return false, ""
	}
	if trained := r.findTrainingColumn(c.name); trained.Role != dataset.UnusedRole {
		return trained.Role == dataset.QualityRole, trained.GoodValue
	}
	stem, hasQualityKeyword, hasStatusKeyword := parseQualityHeader(c.name)
	refersToData := !strings.ContainsFunc(stem, unicode.IsLetter) || // pandas renames a repeated header to Quality.1
		r.findStemColumns(column, stem) != nil
	counts := c.countQualities("")
	if hasQualityKeyword && refersToData && counts[goodQuality]+counts[okQuality] == 0 && counts[badQuality]+counts[faultQuality] > 0 {
		// Only the statuses that are not good are known, so the usual one is good.
		majority := c.findMajorityText()
		if classifyQualityText([]byte(majority)) == unknownQuality {
			goodValue, counts = majority, c.countQualities(majority)
		}
	}
	knownCount := counts[goodQuality] + counts[okQuality] + counts[badQuality] + counts[faultQuality]
	switch {
	case counts[rating] > 0 || knownCount <= counts[unknownQuality] || lookupRole(c.name) == outcomeRole:
		return false, ""
	case len(c.text) == 0: // codes
		return hasQualityKeyword && refersToData && counts[goodQuality] > 0 && counts[unknownQuality] == 0, ""
	case hasQualityKeyword && refersToData, !r.isNamed && hasQualityRole(r.input.Schema):
		return true, goodValue
	}
	return counts[goodQuality] > 0 && (hasStatusKeyword && refersToData || counts[faultQuality] > 0 && counts[unknownQuality] == 0), ""
}

// countQualities returns the number of cells of c with each quality, up to the first rating.
func (c *column) countQualities(goodValue string) (counts [rating + 1]int) {
	c.forEachQuality(goodValue, func(_ int, class quality) bool { counts[class]++; return class != rating })
	return counts
}

// noteUnappliedQuality adds a note, for a fit, on the unused text columns that are headed as the quality of the values.
func (s *selector) noteUnappliedQuality() {
	for column := 0; column < len(s.columns) && s.input.IsTraining; column++ {
		c := &s.columns[column]
		if s.isUsed[column] || len(c.text) == 0 || c.declaredType != "" {
			continue
		}
		stem, hasQualityKeyword, _ := parseQualityHeader(c.name)
		if hasQualityKeyword && stem == "" && !c.isConstant() {
			s.addNote("%s made no value missing, because its texts are not statuses such as Good and Bad: "+
				"if it is the quality of the values, replace its texts by those", s.formatName(column))
		}
	}
}

// findStemColumns returns the columns other than qualityColumn whose headers have the given stem.
func (r *reshaper) findStemColumns(qualityColumn int, stem string) []int {
	if r.columnsByStem == nil {
		r.columnsByStem = make(map[string][]int)
		for column := range r.columns {
			if stem, hasQualityKeyword, hasStatusKeyword := parseQualityHeader(r.columns[column].name); !hasQualityKeyword && !hasStatusKeyword {
				r.columnsByStem[stem] = append(r.columnsByStem[stem], column)
			}
		}
	}
	if columns := r.columnsByStem[stem]; stem != "" && !slices.Contains(columns, qualityColumn) {
		return columns
	}
	return nil
}

// findQualityColumns sets r.qualityColumns and r.goodValues.
func (r *reshaper) findQualityColumns() {
	for column := range r.columns {
		if r.findTrainingColumn(r.columns[column].name).Role != dataset.QualityRole && !r.columns[column].mayHoldQuality() {
			continue
		}
		isQuality, goodValue := r.detectQualityColumn(column)
		if isQuality {
			r.qualityColumns, r.goodValues = append(r.qualityColumns, column), append(r.goodValues, goodValue)
		}
	}
}

// findQualifiedColumns returns the columns that r.qualityColumns[index] refers to: the one that its header names, or
// else the numeric ones. If several quality columns alternate with values, each refers to those since the previous one.
func (r *reshaper) findQualifiedColumns(index int) []int {
	column := r.qualityColumns[index]
	stem, _, _ := parseQualityHeader(r.columns[column].name)
	if named := r.findStemColumns(column, stem); named != nil {
		return named
	}
	first, last := r.qualityColumns[0], r.qualityColumns[len(r.qualityColumns)-1]
	from, to := 0, len(r.columns)
	if last-first >= len(r.qualityColumns) {
		to = column
		if index > 0 {
			from = r.qualityColumns[index-1] + 1
		}
	}
	var columns []int
	for other := from; other < to; other++ {
		if r.isMeasurement(other) && (isValueHeader(r.columns[other].name) || r.isNumeric(other) && !isNameHeader(r.columns[other].name)) {
			columns = append(columns, other)
		}
	}
	return columns
}

// applyQuality replaces the table by one in which the values that are not good are empty. Only the columns that change
// are copied.
func (r *reshaper) applyQuality() error {
	masked, maskedCount := *r.Table, 0
	masked.columns = slices.Clone(r.columns)
	for index, qualityColumn := range r.qualityColumns {
		var badRows []int32
		r.columns[qualityColumn].forEachQuality(r.goodValues[index], func(row int, class quality) bool {
			if class != goodQuality && class != okQuality && class != noQuality {
				badRows = append(badRows, int32(row))
			}
			return true
		})
		if r.goodValues[index] != "" && r.input.IsTraining {
			r.addNote("read %.40q in %s as good, because most rows have it", r.goodValues[index], r.formatName(qualityColumn))
		}
		if badRows == nil {
			continue
		}
		for _, column := range r.findQualifiedColumns(index) {
			if err := r.reserve(8 * int64(r.rowCount)); err != nil {
				return err
			}
			c := &masked.columns[column]
			c.cells = slices.Clone(c.cells)
			for _, row := range badRows {
				if !c.isEmpty(int(row)) {
					c.cells[row], maskedCount = math.NaN(), maskedCount+1
				}
			}
		}
	}
	r.addNote("read %s as the quality of the values, which made %s missing; list it in \"ignore\" to keep values that are not good",
		r.formatNames(r.qualityColumns), formatCount(maskedCount, "value"))
	if maskedCount > 0 {
		masked.missingValueHint = "; a value counts as missing unless it is good in " + r.formatNames(r.qualityColumns)
	}
	r.Table = &masked
	return nil
}
