package table

import (
	"time"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/timestamp"
)

// timeOptions holds "time_column", "time_format" and "timezone". The zero value infers everything.
type timeOptions struct {
	// columnNames holds one name, the names of a date column and a time-of-day column, or nil.
	columnNames []string
	format      timestamp.Format
	// location is nil unless the request has "timezone".
	location *time.Location
	// keepsWallClock is timestamp.Options.KeepsWallClock.
	keepsWallClock bool
	// isStrict makes an invalid time an error even if the time column is inferred.
	isStrict bool
}

// RequireValidTimes makes an invalid time an error, where the row would otherwise be read as having none.
func (s *Selection) RequireValidTimes() { s.time.isStrict = true }

// readTimeOptions reads the time options from set, and records any error in set.
func readTimeOptions(set *fields.Set) (options timeOptions) {
	if name, ok := set.ScalarString("time_column"); ok {
		options.columnNames = []string{name}
	} else {
		options.columnNames = set.Strings("time_column")
	}
	if set.Has("time_column") && (len(options.columnNames) == 0 || len(options.columnNames) > 2) {
		set.Fail("time_column", "\"time_column\" must name one column, or a date column and a time-of-day column")
	}
	formatText, zoneName := set.String("time_format", ""), set.String("timezone", "")
	var isValid bool
	options.format, isValid = timestamp.ParseFormat(formatText)
	if !isValid {
		set.Fail("time_format", "\"time_format\" is %.40q, but must be dmy, mdy, ymd, unix, unix_ms, unix_us, unix_ns, excel, "+
			"or a pattern with the year, month and day, such as DD/MM/YYYY", formatText)
	}
	options.location, isValid = timestamp.LoadLocation(zoneName)
	if !isValid {
		set.Fail("timezone", "\"timezone\" is %.40q, but must be an IANA zone such as Europe/Berlin, or an offset such as -05:00", zoneName)
	}
	return options
}

// resolve returns the options for parsing text, with the date order and zone of schema, which may be nil, as defaults.
func (o *timeOptions) resolve(schema *dataset.Schema) timestamp.Options {
	options := timestamp.Options{Order: o.format.Order, Location: o.location, KeepsWallClock: o.keepsWallClock}
	if schema == nil {
		return options
	}
	if format, ok := timestamp.ParseFormat(schema.TimeFormat); ok {
		options.PreferredOrder = format.Order
	}
	if location, ok := timestamp.LoadLocation(schema.Timezone); ok && o.location == nil {
		options.Location = location
	}
	return options
}
