package table

import (
	"slices"
	"strconv"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
)

// selectColumns returns the indices of the columns that the model reads, in its order, and whether it reads them as
// symbols.
func (s *selector) selectColumns(selection Selection) (selected []int, isSymbolic bool, err error) {
	candidates := make([]int, len(s.columns))
	for i := range candidates {
		candidates[i] = i
	}
	requestedNames := selection.columns
	if !s.isNamed && requestedNames != nil {
		if err := s.assignNames(requestedNames, candidates); err != nil {
			return nil, false, err
		}
		requestedNames = nil
	}
	if err := s.resolveLayout(&selection, candidates); err != nil {
		return nil, false, err
	}
	if requestedNames != nil {
		if candidates, err = s.findColumns(`"columns" names`, requestedNames, candidates); err != nil {
			return nil, false, apierror.InField("columns", err)
		}
	}
	if s.targetColumn != noIndex && !slices.Contains(candidates, s.targetColumn) {
		candidates = append(candidates, s.targetColumn)
	}
	candidates = slices.DeleteFunc(candidates, func(column int) bool { return s.isUsed[column] })
	// Fast path: most tables have exactly the model's columns, which are distinct, so the quadratic searches are
	// skipped.
	isExactMatch := s.input.Columns != nil && s.hasNames() &&
		slices.EqualFunc(candidates, s.input.Columns, func(column int, name string) bool { return s.columnName(column) == name })
	switch {
	case isExactMatch:
		selected = candidates
	case s.input.Columns != nil && s.hasNames():
		selected, err = s.findColumns("the model needs", s.input.Columns, candidates)
		err = apierror.WithPointerPrefix(s.pointer, err)
	case requestedNames != nil:
		selected = candidates
	default:
		selected, err = s.selectDefaultColumns(candidates)
	}
	if err == nil && !isExactMatch {
		err = s.checkDistinctNames(selected)
	}
	if err != nil {
		return nil, false, err
	}
	if isSymbolic, err = s.readsSymbols(selected); err != nil {
		return nil, false, err
	}
	if err := s.checkDeclaredTypes(selected, isSymbolic); err != nil {
		return nil, false, err
	}
	if err := s.checkColumnCount(selected, isSymbolic); err != nil {
		return nil, false, err
	}
	isDefaultSelection := requestedNames == nil && s.input.Columns == nil
	if isDefaultSelection {
		if err := s.checkColumnOrder(selected); err != nil {
			return nil, false, err
		}
	}
	return selected, isSymbolic, s.checkMisspelledColumns(selected, isDefaultSelection)
}

// resolveLayout applies the declared types, and finds the columns of candidates that have another role than a feature.
func (s *selector) resolveLayout(selection *Selection, candidates []int) error {
	if err := s.declareTypes(selection.types); err != nil {
		return err
	}
	if err := s.checkTextLines(); err != nil {
		return err
	}
	if err := s.resolveSpecialColumns(*selection, candidates); err != nil {
		return err
	}
	if err := s.resolveTimeColumn(selection); err != nil {
		return err
	}
	return s.inferSequenceColumn(selection)
}

// assignNames assigns names to all columns, or to the numeric columns if the counts differ.
func (s *selector) assignNames(names []string, columns []int) error {
	if len(names) != len(columns) {
		columns = filterColumns(columns, s.isNumeric)
	}
	if len(names) != len(columns) {
		return apierror.InvalidField("columns", "\"columns\" gives %s, but the data has %s without names: "+
			"name each, and drop any with \"ignore\"", formatCount(len(names), "name"), formatCount(len(s.columns), "column"))
	}
	s.assignedNames = make([]string, len(s.columns))
	for i, column := range columns {
		s.assignedNames[column] = dataset.CleanName(names[i])
	}
	return nil
}

// resolveSpecialColumns marks the ignored, sequence and weight columns as used, and finds the target column.
func (s *selector) resolveSpecialColumns(selection Selection, candidates []int) error {
	var err error
	// markUsed marks the named columns and returns the last, or noIndex. It does nothing after an error.
	markUsed := func(field string, names []string) int {
		if err != nil || len(names) == 0 {
			return noIndex
		}
		columns, findErr := s.findColumns(strconv.Quote(field)+" names", names, candidates)
		if findErr != nil {
			err = apierror.InField(field, findErr)
			return noIndex
		}
		for _, column := range columns {
			s.isUsed[column] = true
		}
		return columns[len(columns)-1]
	}
	markUsed("ignore", selection.ignore)
	s.sequenceColumn = markUsed("sequence_column", selection.sequenceColumn)
	s.weightColumn = markUsed("weight_column", selection.weightColumn)
	s.targetColumn, s.stateLabelColumn = noIndex, noIndex
	if s.input.LabelColumn != "" {
		s.stateLabelColumn = markUsed("label_column", []string{s.input.LabelColumn})
	}
	if err == nil && s.input.Target != "" && s.hasNames() {
		s.targetColumn, err = s.findColumn(s.input.Target, candidates)
	}
	return err
}

// filterColumns returns a new slice of the columns that satisfy predicate.
func filterColumns(columns []int, predicate func(column int) bool) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return !predicate(column) })
}

// checkDistinctNames returns an error if there are too many selected columns, or if two have the same name, which a
// later request could not match.
func (s *selector) checkDistinctNames(selected []int) error {
	if len(selected) > models.MaxColumns {
		return apierror.Errorf(apierror.TooLarge, "the model would read %d columns, but the limit is %d: select fewer with "+
			"\"columns\", or transpose the data if each column is an observation", len(selected), models.MaxColumns)
	}
	for i := 0; i < len(selected) && s.hasNames(); i++ {
		for _, previous := range selected[:i] {
			if s.columnName(previous) == s.columnName(selected[i]) {
				return apierror.InvalidAt(s.pointer, "the model would read two columns named %s: "+
					"give each a distinct name, and list it once", s.formatName(previous))
			}
		}
	}
	return nil
}

func (s *selector) checkColumnCount(selected []int, isSymbolic bool) error {
	expectedCount := s.input.ColumnCount
	if isSymbolic {
		expectedCount = 1
	}
	hint := "select the model's columns with \"columns\", or drop others with \"ignore\""
	switch {
	case len(selected) == 0:
		return apierror.InvalidAt(s.pointer, "no column is left for the model to read: change \"columns\" or \"ignore\"")
	case expectedCount == 0 || len(selected) == expectedCount:
		return nil
	case s.format == formatValues && s.rowCount == expectedCount:
		hint = "a flat list is one column, so write a single row as [[…]]"
	case len(selected) < expectedCount:
		hint = "send a value for each, or a missing value"
	case isSymbolic && s.format == formatRows:
		hint = "send a flat list, or several under \"sequences\""
	}
	return apierror.InvalidAt(s.pointer, "the model reads %s, but the data gives %d (%s): %s",
		formatCount(expectedCount, "column"), len(selected), s.formatNames(selected), hint)
}
