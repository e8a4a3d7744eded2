package fields

import "latentd/internal/models"

// decodeColumnName reads an option of the type models.ColumnName.
func (s *Set) decodeColumnName(field string) models.ColumnName {
	names := s.ColumnName(field)
	if names == nil || names[0] == "" {
		s.Fail(field, "%q must name one column", field)
		return ""
	}
	return models.ColumnName(names[0])
}

// ColumnName reads a column name, or the index of an unnamed column, as a list of one. It returns nil if field is absent.
func (s *Set) ColumnName(field string) []string {
	if name, ok := s.ScalarString(field); ok {
		return []string{name}
	}
	names := s.Strings(field)
	if s.Has(field) && len(names) != 1 {
		s.Fail(field, "%q must name one column", field)
		return nil
	}
	return names
}
