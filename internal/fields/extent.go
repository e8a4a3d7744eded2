package fields

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"latentd/internal/dataset"
)

// Extent reads a number of rows, at least 1, or a duration. It returns the zero value if the field is absent.
func (s *Set) Extent(name string) dataset.Extent {
	f := s.consume(name)
	if f == nil {
		return dataset.Extent{}
	}
	return s.ParseExtent(name, f.unquotedText())
}

// ParseExtent is Extent for text, which is the value or an item of the named field.
func (s *Set) ParseExtent(name, text string) dataset.Extent {
	text = strings.TrimSpace(text)
	if rows, err := strconv.ParseFloat(text, 64); err == nil && rows >= 1 && rows <= math.MaxInt64 {
		return dataset.Extent{Rows: rows}
	}
	if duration, err := model.ParseDuration(text); err == nil && duration > 0 {
		return dataset.Extent{Duration: time.Duration(duration)}
	}
	s.Fail(name, `%q must be a number of rows, at least 1, or a duration such as "90s", "12h" or "7d", not %.40q`, name, text)
	return dataset.Extent{}
}

// FormatDuration returns text that Extent reads as duration, such as "1d".
func FormatDuration(duration time.Duration) string { return model.Duration(duration).String() }
