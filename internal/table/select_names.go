package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
)

// columnRole is the purpose of a column. Roles from rowNameRole upward can label rows.
type columnRole int

const (
	valueRole columnRole = iota
	outcomeRole
	rowNameRole
	idRole
	timeRole
)

var rolesByName = []struct {
	name string
	role columnRole
}{
	{"time", timeRole}, {"timestamp", timeRole}, {"date", timeRole}, {"datetime", timeRole},
	{"id", idRole},
	{"index", rowNameRole}, {"rownames", rowNameRole}, {"", rowNameRole},
	{"unnamed: 0", rowNameRole}, // pandas's name for an empty header cell
	{"label", outcomeRole}, {"class", outcomeRole}, {"anomaly", outcomeRole}, {"changepoint", outcomeRole},
}

func lookupRole(name string) columnRole {
	for _, entry := range rolesByName {
		if len(name) == len(entry.name) && strings.EqualFold(name, entry.name) {
			return entry.role
		}
	}
	return valueRole
}

// detectRole returns the role implied by the declared type or the name of column, or timeRole if its cells are dates or
// times.
func (s *selector) detectRole(column int) columnRole {
	if declaredType := s.columns[column].declaredType; declaredType != "" {
		return rolesByDeclaredType[declaredType]
	}
	role := valueRole
	if s.hasNames() {
		role = lookupRole(s.columnName(column))
	}
	if slices.Contains(s.time.columns, column) || (role == valueRole || role == rowNameRole) && s.holdsTimes(column) {
		return timeRole
	}
	return role
}

// WithColumns returns a copy of an unnamed table with the given column names. The copy shares the cells.
func (t *Table) WithColumns(names []string) (*Table, error) {
	switch {
	case t.isNamed:
		return nil, apierror.InvalidField("columns", "the columns have names already, and all are stored: "+
			"omit \"columns\" here, and use it to select columns in each fit or inference request")
	case len(names) != len(t.columns):
		return nil, apierror.InvalidField("columns", "\"columns\" gives %s, but the data has %s: name each",
			formatCount(len(names), "name"), formatCount(len(t.columns), "column"))
	}
	result, seen := *t, make(map[string]bool)
	result.columns, result.isNamed = slices.Clone(t.columns), true
	for i, name := range names {
		name = dataset.CleanName(name)
		if seen[name] {
			return nil, apierror.InvalidField("columns", "\"columns\" repeats %.80q: give each column a distinct name", name)
		}
		result.columns[i].name, seen[name] = name, true
	}
	return &result, nil
}

func (s *selector) hasNames() bool { return s.isNamed || s.assignedNames != nil }

func (s *selector) columnName(column int) string {
	if s.assignedNames != nil {
		return s.assignedNames[column]
	}
	return s.columns[column].name
}

// formatName returns the quoted name of column, or its index if it is unnamed, for use in a message.
func (s *selector) formatName(column int) string {
	if s.columnName(column) == "" {
		return strconv.Itoa(column)
	}
	return fmt.Sprintf("%.80q", s.columnName(column))
}

// formatNames returns an abbreviated list of the names of columns.
func (s *selector) formatNames(columns []int) string {
	const maxListedNames = 12
	var names []string
	for _, column := range columns[:min(len(columns), maxListedNames)] {
		names = append(names, s.formatName(column))
	}
	if len(columns) > maxListedNames {
		names = append(names, fmt.Sprintf("and %d more", len(columns)-maxListedNames))
	}
	return strings.Join(names, ", ")
}

// findColumn returns the column in candidates that has the given name, or noIndex. An exact match takes precedence over
// a case-insensitive one, and an ambiguous match is an error. The name of an unnamed column is its index.
func (s *selector) findColumn(name string, candidates []int) (int, error) {
	name = dataset.CleanName(name)
	found := noIndex
	for pass := 0; pass < 2 && found == noIndex; pass++ {
		for _, column := range candidates {
			candidateName := s.columnName(column)
			if !s.hasNames() {
				candidateName = strconv.Itoa(column)
			}
			if candidateName != name && (pass == 0 || !strings.EqualFold(candidateName, name)) {
				continue
			}
			if found != noIndex {
				return noIndex, apierror.InvalidValue("columns %d and %d, counted from 0, are both named %.80q: rename or remove one",
					found, column, name)
			}
			found = column
		}
	}
	return found, nil
}

// findColumns is findColumn for each of names, with an error for an absent one. subject begins the error message.
func (s *selector) findColumns(subject string, names []string, candidates []int) ([]int, error) {
	var columns []int
	for _, name := range names {
		column, err := s.findColumn(name, candidates)
		if err == nil && column == noIndex {
			err = apierror.InvalidValue("%s the column %.80q, %s", subject, name, s.describeAbsentColumn(name, candidates))
		}
		if err != nil {
			return nil, err
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// describeAbsentColumn returns the end of the error message for a name that is not in candidates.
func (s *selector) describeAbsentColumn(name string, candidates []int) string {
	if !s.hasNames() {
		return fmt.Sprintf("but the columns have no names: give an index from 0 to %d, or name them all with \"columns\"",
			len(s.columns)-1)
	}
	names := make([]string, len(candidates))
	for i, column := range candidates {
		names[i] = s.columnName(column)
	}
	if nearest, ok := fields.FindNearestName(name, names); ok && nearest != "" {
		return fmt.Sprintf("which is not in the data: did you mean %.80q?", nearest)
	}
	if len(candidates) == 0 {
		return "but no column is left: ignore fewer"
	}
	message := "which is not in the data: its columns are " + s.formatNames(candidates)
	if s.format == formatCSV {
		message += "; if those are not its column names, set \"header\" or \"delimiter\""
	}
	return message
}
