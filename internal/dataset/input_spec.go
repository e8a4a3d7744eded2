package dataset

// ValueType is the type of the cells that a model reads.
type ValueType int

// The value types.
const (
	Numbers ValueType = iota
	Symbols
	// NumbersOrSymbols selects Numbers if any column is numeric, and otherwise Symbols.
	NumbersOrSymbols
	// Mixed reads numeric columns and category columns together, and Categories reads every column as a category.
	Mixed
	Categories
	// NoData is for a fit that takes no data.
	NoData
)

// InputSpec describes the data that a model or a trainer accepts.
type InputSpec struct {
	Type ValueType
	// ColumnCount is the number of columns, or 0 for any.
	ColumnCount int
	// Columns and MissingTokens are those of the training data. Either may be nil.
	Columns       []string
	MissingTokens []string
	// IsCategory, unless nil, says which of the columns of a Mixed model are categories.
	IsCategory []bool
	// Schema is that of the training data, or nil.
	Schema *Schema
	// IsTraining is true for the data of a fit, which gets a Data.Schema.
	IsTraining bool
	// AllowsCounters is true if record numbers and elapsed times are read by default, as the inputs of a regression.
	AllowsCounters bool
	// KeepsSymbolText is true for a model without a schema, for which 1.0 and 1 may be different symbols.
	KeepsSymbolText bool
	// AmbiguityField, unless empty, is the option that a client must set if NumbersOrSymbols data consists of integers
	// that may be either. If it is empty, they are symbols.
	AmbiguityField string
	// Target, unless empty, names a column that is always read, even if "columns" omits it or its name suggests an id.
	Target string
	// LabelColumn, unless empty, names the column that Data.Labels is read from.
	LabelColumn string
	// Ordered is true if the order of rows matters, so that each sequence is read in time order.
	Ordered bool
	// HistoryLength is the number of preceding rows that a row's results depend on, which a stream keeps between calls.
	HistoryLength int
	// HasWindow is true if the scores of consecutive rows are averaged.
	HasWindow bool
	// AllowsWeights, AllowsMissing and AllowsLags say whether row weights, missing values and "lags" are accepted.
	AllowsLags    bool
	AllowsWeights bool
	AllowsMissing bool
}

// RestartsAtGaps reports whether a gap in time affects the results, which takes lags or a window.
func (s *InputSpec) RestartsAtGaps() bool { return s.HistoryLength > 0 || s.HasWindow }
