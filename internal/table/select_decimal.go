package table

import "latentd/internal/dataset"

// getDecimalName returns the value of Schema.Decimal for f.
func (f numberFormat) getDecimalName() string {
	if f.decimalSeparator == ',' {
		return dataset.DecimalComma
	}
	return ""
}

// applySchemaDecimal returns t with the decimal comma of the model's training data, if t is a CSV file whose own cells do
// not show the separator, such as the single row 3,001. Otherwise it returns t.
func (t *Table) applySchemaDecimal(schema *dataset.Schema) *Table {
	if schema == nil || schema.Decimal != dataset.DecimalComma || t.format != formatCSV || t.numberFormat.allowsGrouping {
		return t
	}
	for i := range t.columns {
		if t.columns[i].hasFractions() || len(t.columns[i].decimals) > 0 { // these were parsed with a decimal point
			return t
		}
	}
	result := *t
	result.numberFormat = decimalCommaFormat
	if t.isCommaDelimited && !t.isNamed && len(t.columns) == 2 && len(schema.Columns) == 1 { // one number, split at its decimal comma
		result.columns = make([]column, 1)
		var text []byte
		for row := range t.rowCount {
			text = append(t.columns[0].appendRawText(text[:0], row, ','), ',')
			result.columns[0].addCell(t.columns[1].appendRawText(text, row, ','), ',')
		}
	}
	return &result
}
