package table

import (
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// DeclaredTypes maps column names, or the indices of unnamed columns, to the types that override inference.
type DeclaredTypes map[string]dataset.ColumnType

// ReadDeclaredTypes reads "types", which is an object or a list of name:type pairs, and records any error in set.
func ReadDeclaredTypes(set *fields.Set) DeclaredTypes {
	const formMessage = `"types" must map column names to types, as in {"valve": "category"} or types=valve:category`
	if !set.Has("types") {
		set.Strings("types") // registers the field, for the hint on a misspelled one
		return nil
	}
	var types DeclaredTypes
	if set.IsObject("types") {
		if err := json.Unmarshal(set.JSON("types"), &types); err != nil {
			set.Fail("types", formMessage)
		}
	} else if pairs := set.Strings("types"); pairs != nil {
		types = make(DeclaredTypes)
		for _, pair := range pairs {
			name, columnType, isPair := strings.CutLast(pair, ":")
			if _, isRepeated := types[name]; !isPair || isRepeated {
				set.Fail("types", formMessage)
			}
			types[name] = dataset.ColumnType(columnType)
		}
	}
	if len(types) == 0 {
		return nil
	}
	if len(types) > models.MaxColumns {
		set.Fail("types", `"types" lists %d columns, but the limit is %d`, len(types), models.MaxColumns)
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if !slices.Contains(dataset.ColumnTypes, types[name]) {
			set.Fail("types", "the type of column %.80q must be one of %q, not %.40q", name, dataset.ColumnTypes, types[name])
		}
	}
	return types
}

// WithTypes returns a copy of the table with declared column types. The copy shares the cells.
func (t *Table) WithTypes(types DeclaredTypes) (*Table, error) {
	s := &selector{Table: t}
	err := s.declareTypes(types)
	return s.Table, err
}

// declareTypes replaces s.Table with a copy whose columns have the given types.
func (s *selector) declareTypes(types DeclaredTypes) error {
	if len(types) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(types))
	columns, err := s.findColumns(`"types" names`, names, numeric.Range(len(s.columns)))
	if err != nil {
		return apierror.InField("types", err)
	}
	typed := *s.Table
	typed.columns = slices.Clone(typed.columns)
	for i, column := range columns {
		typed.columns[column].declaredType = types[names[i]]
	}
	s.Table = &typed
	return nil
}

// rolesByDeclaredType holds the role of each declared type that is not that of a value.
var rolesByDeclaredType = map[dataset.ColumnType]columnRole{dataset.TimestampColumn: timeRole, dataset.IdentifierColumn: idRole}

func (s *selector) isDeclaredCategory(column int) bool {
	return s.columns[column].declaredType == dataset.CategoryColumn
}

// checkDeclaredTypes returns an error if a fit would read a column that is declared a category as numbers.
func (s *selector) checkDeclaredTypes(selected []int, isSymbolic bool) error {
	if isSymbolic || !s.input.IsTraining {
		return nil
	}
	for i, column := range selected {
		if s.isDeclaredCategory(column) && !s.isCategoryFeature(i, column) {
			return apierror.InvalidField("types", "column %s has the type category, but the model reads it as numbers: "+
				"leave it out, or fit a mixture with the family \"mixed\"", s.formatName(column))
		}
	}
	return nil
}
