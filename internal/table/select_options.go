package table

import (
	"slices"
	"strconv"
	"strings"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/models"
)

// maxMissingTokens bounds the cost of the missing-value check, which runs on every cell.
const maxMissingTokens = 100

// Selection holds the client's column options. The zero value selects the defaults.
type Selection struct {
	// NoLabels omits Data.RowLabels, which avoids formatting them.
	NoLabels bool
	// Reserver, unless nil, is charged for the memory that SelectionBytes cannot predict, such as that of a pivot.
	Reserver memory.Reserver

	isSchemaOnly    bool // Select needs only Data.Schema
	long            longOptions
	excludedColumns []int // indices of the columns that Select has consumed, such as quality columns

	columns, ignore, missing     []string
	sequenceColumn, weightColumn []string // one name, or nil
	rowWeights                   []float64
	types                        DeclaredTypes

	time timeOptions
}

func (s *Selection) reserve(byteCount int64) error {
	if s.Reserver == nil {
		return nil
	}
	return s.Reserver.Reserve(byteCount)
}

// ReadSelection reads "columns", "ignore", "missing", "types", "sequence_column", "weight_column" and "row_weights" from set,
// and records any error in set.
func ReadSelection(set *fields.Set, input dataset.InputSpec) Selection {
	columns, ignore := readList(set, "columns", models.MaxColumns), readList(set, "ignore", models.MaxColumns)
	missing := readList(set, "missing", maxMissingTokens)
	selection := ReadLayoutOptions(set)
	selection.columns, selection.ignore, selection.missing = columns, ignore, missing
	if set.Has("columns") && len(selection.columns) == 0 {
		set.Fail("columns", "\"columns\" is empty: list at least one, or omit the field")
	}
	if !input.AllowsWeights {
		const reason = "here: weights are for a fit of independent rows"
		set.RejectIfSet("weight_column", reason)
		set.RejectIfSet("row_weights", reason)
		return selection
	}
	selection.weightColumn, selection.rowWeights = readColumnName(set, "weight_column"), set.Floats("row_weights")
	if selection.weightColumn != nil {
		set.RejectIfSet("row_weights", "together with \"weight_column\": give one of them")
	}
	return selection
}

func readList(set *fields.Set, field string, maxLength int) []string {
	list := set.Strings(field)
	if len(list) > maxLength {
		set.Fail(field, "%q lists %d items, but the limit is %d", field, len(list), maxLength)
		return nil
	}
	return list
}

func readColumnName(set *fields.Set, field string) []string { return set.ColumnName(field) }

// missingValues holds the client's additional tokens for a missing value, and the values of the numeric ones.
type missingValues struct {
	tokens    []string
	sentinels []float64
}

func newMissingValues(modelTokens, requestTokens []string) (m missingValues) {
	for _, token := range slices.Concat(modelTokens, requestTokens) {
		token = strings.TrimSpace(token)
		if token == "" || slices.Contains(m.tokens, token) {
			continue
		}
		m.tokens = append(m.tokens, token)
		if value, err := strconv.ParseFloat(strings.Replace(token, ",", ".", 1), 64); err == nil {
			m.sentinels = append(m.sentinels, value)
			rounded := float64(float32(value))
			if rounded != value && value != float64(int64(value)) {
				m.sentinels = append(m.sentinels, rounded) // the value as stored in a float32 array
			}
		}
	}
	return m
}

func (m *missingValues) matchesToken(token []byte) bool {
	return isDefaultMissingToken(token) || slices.ContainsFunc(m.tokens, func(candidate string) bool { return candidate == string(token) })
}

func (m *missingValues) matchesNumber(value float64) bool { return slices.Contains(m.sentinels, value) }
