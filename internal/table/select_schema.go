package table

import (
	"cmp"
	"slices"

	"latentd/internal/dataset"
)

// describeColumns sets the columns of Data.Schema, for a fit.
func (s *selector) describeColumns(selected []int) {
	if !s.input.IsTraining {
		return
	}
	columns := make([]dataset.Column, len(s.columns))
	for i, column := range selected {
		columns[column] = dataset.Column{Type: dataset.CategoryColumn, Role: dataset.FeatureRole}
		if s.data.GetStrings(i) == nil {
			columns[column] = s.describeNumericFeature(i, column)
		}
	}
	for column := range columns {
		description := &columns[column]
		description.Name = s.columnName(column)
		if description.Role == "" {
			description.Type, description.Role = s.detectColumnType(column), s.findSchemaRole(column)
			description.Unit = cmp.Or(s.columns[column].unit, s.profileColumn(column).unit)
		}
	}
	if s.data.Schema == nil {
		s.data.Schema = new(dataset.Schema)
	}
	s.data.Schema.Columns, s.data.Schema.Decimal = columns, s.numberFormat.getDecimalName()
}

// findSchemaRole returns the role of a column that the model does not read.
func (s *selector) findSchemaRole(column int) dataset.ColumnRole {
	switch column {
	case s.sequenceColumn:
		return dataset.SequenceRole
	case s.weightColumn:
		return dataset.WeightRole
	case s.stateLabelColumn:
		return dataset.LabelRole
	}
	if slices.Contains(s.time.columns, column) {
		return dataset.TimeRole
	}
	return dataset.UnusedRole
}

// describeNumericFeature returns the type and unit with which column, the model's column featureIndex, is read as
// numbers. Those of a fitted model take precedence, and one that recorded no unit accepts no suffix.
func (s *selector) describeNumericFeature(featureIndex, column int) dataset.Column {
	c := &s.columns[column]
	description := dataset.Column{Type: dataset.NumberColumn, Role: dataset.FeatureRole, Unit: c.unit}
	if trained := s.findTrainedColumn(featureIndex); trained != nil {
		description.Unit = cmp.Or(trained.Unit, c.unit)
		if trained.Type == dataset.BooleanColumn {
			description.Type = trained.Type
		}
	}
	if s.input.IsTraining {
		description.Unit = cmp.Or(description.Unit, s.profileColumn(column).unit)
	}
	if c.declaredType == dataset.BooleanColumn || s.input.IsTraining && s.isBoolean(column) {
		description.Type = dataset.BooleanColumn
	}
	return description
}

// findTrainedColumn returns the description of the model's column featureIndex in its schema, or nil.
func (s *selector) findTrainedColumn(featureIndex int) *dataset.Column {
	index := s.findTrainedIndex(featureIndex)
	if index == noIndex {
		return nil
	}
	return &s.input.Schema.Columns[index]
}

// findTrainedIndex returns the index in the training table of the model's column featureIndex, or noIndex.
func (s *selector) findTrainedIndex(featureIndex int) int {
	if s.input.Schema == nil {
		return noIndex
	}
	featureCount := 0
	for index := range s.input.Schema.Columns {
		column := &s.input.Schema.Columns[index]
		if column.Role != dataset.FeatureRole {
			continue
		}
		isMatch := featureCount == featureIndex
		if column.Name != "" && featureIndex < len(s.input.Columns) {
			isMatch = column.Name == s.input.Columns[featureIndex]
		}
		if isMatch {
			return index
		}
		featureCount++
	}
	return noIndex
}

// matchTrainedLayout returns the model's columns in unnamed data that has the layout of the training table, or nil. A
// short request cannot show by its values that a column is a record number.
func (s *selector) matchTrainedLayout(candidates []int) []int {
	schema := s.input.Schema
	if schema == nil || s.hasNames() || len(schema.Columns) != len(s.columns) || len(candidates) <= s.input.ColumnCount ||
		s.input.Columns != nil && s.format != formatCSV { // only a CSV file can be the training table without its header
		return nil
	}
	featureCount := 0
	for _, column := range schema.Columns {
		if column.Role == dataset.FeatureRole {
			featureCount++
		}
	}
	if featureCount != s.input.ColumnCount {
		return nil
	}
	var selected []int
	for featureIndex := range s.input.ColumnCount {
		column := s.findTrainedIndex(featureIndex)
		if !slices.Contains(candidates, column) || s.detectRole(column) != valueRole ||
			schema.Columns[column].Type == dataset.NumberColumn && s.isCategory(column) {
			return nil
		}
		selected = append(selected, column)
	}
	return selected
}

// noteConversions adds one note for the columns with unit suffixes, and one for the booleans, for a fit.
func (s *selector) noteConversions(selected []int) {
	if !s.input.IsTraining {
		return
	}
	var withUnits, booleans []int
	for i, column := range selected {
		switch {
		case s.data.GetStrings(i) != nil:
		case s.isBoolean(column):
			booleans = append(booleans, column)
		case s.profileColumn(column).unit != "":
			withUnits = append(withUnits, column)
		}
	}
	if withUnits != nil {
		s.addNote("read %s as numbers with a unit, which \"schema\" records: %s", formatCount(len(withUnits), "column"), s.formatNames(withUnits))
	}
	if booleans != nil {
		s.addNote("read %s of booleans as 1 and 0: %s", formatCount(len(booleans), "column"), s.formatNames(booleans))
	}
}
