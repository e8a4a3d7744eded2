package dataset

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math"
	"slices"
	"time"

	"latentd/internal/apierror"
)

// ColumnType is the type of a table's column.
type ColumnType string

// The column types.
const (
	NumberColumn     ColumnType = "number"
	BooleanColumn    ColumnType = "boolean"
	CategoryColumn   ColumnType = "category"
	TimestampColumn  ColumnType = "timestamp"
	IdentifierColumn ColumnType = "identifier"
)

// ColumnTypes lists the column types.
var ColumnTypes = []ColumnType{NumberColumn, BooleanColumn, CategoryColumn, TimestampColumn, IdentifierColumn}

// ColumnRole is what a column is used for.
type ColumnRole string

// The column roles.
const (
	FeatureRole  ColumnRole = "feature"
	TimeRole     ColumnRole = "time"
	SequenceRole ColumnRole = "sequence"
	WeightRole   ColumnRole = "weight"
	QualityRole  ColumnRole = "quality"
	LabelRole    ColumnRole = "label"
	UnusedRole   ColumnRole = "unused"
)

var columnRoles = []ColumnRole{FeatureRole, TimeRole, SequenceRole, WeightRole, QualityRole, LabelRole, UnusedRole}

// Column describes one column of a table.
type Column struct {
	// Name is empty for an unnamed column.
	Name string     `json:"name"`
	Type ColumnType `json:"type"`
	Role ColumnRole `json:"role"`
	// Unit is the suffix or currency prefix of every value, such as °C, or the column's entry in a row of units.
	Unit string `json:"unit,omitzero"`
	// GoodValue is the text that means good in a quality column, if that is not a standard status.
	GoodValue string `json:"good_value,omitzero"`
}

// Schema records how a table was read, so that later data for the same model is read in the same way.
type Schema struct {
	// Columns lists the columns in table order. For long-format data, they are those of its wide form.
	Columns []Column `json:"columns"`
	// NameColumn and ValueColumn are empty unless the data was in long format.
	NameColumn  string `json:"name_column,omitzero"`
	ValueColumn string `json:"value_column,omitzero"`
	// TimeFormat and Timezone are the values of the request options that reproduce the times. Either may be empty.
	TimeFormat string `json:"time_format,omitzero"`
	Timezone   string `json:"timezone,omitzero"`
	// Decimal is DecimalComma if the numbers had that separator, and otherwise empty.
	Decimal string `json:"decimal,omitzero"`
	// SamplingInterval is the median step between the times of a sequence, or 0 if it is unknown. Its JSON form is
	// "sampling_interval", in seconds.
	SamplingInterval time.Duration `json:"-"`
}

// DecimalComma is the value of Schema.Decimal, and of the option "decimal", for numbers such as 1,5.
const DecimalComma = "comma"

// schemaFields is Schema without its JSON methods.
type schemaFields Schema

type schemaDocument struct {
	schemaFields
	IntervalSeconds float64 `json:"sampling_interval,omitzero"`
}

// MarshalJSONTo implements json.MarshalerTo.
func (s *Schema) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, schemaDocument{schemaFields(*s), s.SamplingInterval.Seconds()})
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (s *Schema) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var document schemaDocument
	if err := json.UnmarshalDecode(decoder, &document); err != nil {
		return err
	}
	const maxSeconds = math.MaxInt64/float64(time.Second) - 1
	*s = Schema(document.schemaFields)
	s.SamplingInterval = time.Duration(math.Round(max(-maxSeconds, min(document.IntervalSeconds, maxSeconds)) * float64(time.Second)))
	return nil
}

// Validate returns a client error for an unknown type, role or decimal separator, or a negative interval. Its pointer is relative to s.
func (s *Schema) Validate() error {
	for i, column := range s.Columns {
		pointer := "/columns" + apierror.IndexPointer(i)
		if !slices.Contains(ColumnTypes, column.Type) {
			return apierror.InvalidAt(pointer+"/type", `"type" must be one of %q, not %.40q`, ColumnTypes, column.Type)
		}
		if !slices.Contains(columnRoles, column.Role) {
			return apierror.InvalidAt(pointer+"/role", `"role" must be one of %q, not %.40q`, columnRoles, column.Role)
		}
	}
	if s.Decimal != "" && s.Decimal != DecimalComma {
		return apierror.InvalidField("decimal", `"decimal" must be %q or absent, not %.40q`, DecimalComma, s.Decimal)
	}
	if s.SamplingInterval < 0 {
		return apierror.InvalidField("sampling_interval", `"sampling_interval" must not be negative, and is %v`, s.SamplingInterval)
	}
	return nil
}
