package auto

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/detector/auto/events"
	"latentd/internal/detector/auto/independent"
	"latentd/internal/detector/auto/series"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// mode is one way to model the rows. Its models implement detector.CalibratedModel.
type mode struct {
	name           string
	check          func(*dataset.Data, Options) error
	estimateMemory func(*dataset.Data) (workspaceSize, parameterCount float64)
	fit            func(context.Context, *dataset.Data, Options) (models.Model, *models.Report, error)
	decode         func(*fields.Set) models.Model
}

var seriesMode = mode{
	name: series.Mode, estimateMemory: series.EstimateMemory, decode: series.Decode,
	check: func(data *dataset.Data, options Options) error {
		_, err := options.resolveSeries(data)
		return err
	},
	fit: func(ctx context.Context, data *dataset.Data, options Options) (models.Model, *models.Report, error) {
		resolved, err := options.resolveSeries(data)
		if err != nil {
			return nil, nil, err
		}
		return series.Fit(ctx, data, resolved)
	},
}

var independentMode = mode{
	name: independent.Mode, estimateMemory: independent.EstimateMemory, decode: independent.Decode,
	check: func(data *dataset.Data, _ Options) error { return independent.Check(data) },
	fit: func(ctx context.Context, data *dataset.Data, options Options) (models.Model, *models.Report, error) {
		return independent.Fit(ctx, data, options.Seed)
	},
}

var eventsMode = mode{
	name: events.Mode, estimateMemory: events.EstimateMemory, decode: events.Decode,
	check: func(data *dataset.Data, options Options) error {
		return cmp.Or(options.RejectIf(true, "to events", "transforms", "seasons", "adapt"),
			options.RejectIf(options.Ordered == isFalse, "to events, which are always ordered", "ordered"), events.Check(data))
	},
	fit: func(ctx context.Context, data *dataset.Data, _ Options) (models.Model, *models.Report, error) {
		return events.Fit(ctx, data)
	},
}

var modes = map[string]*mode{seriesMode.name: &seriesMode, independentMode.name: &independentMode, eventsMode.name: &eventsMode}

// Decode reads the parameters of a document, and records any error in it.
func Decode(document *fields.Set) models.Model {
	document.Require("mode")
	name := document.Choice("mode", "", slices.Sorted(maps.Keys(modes))...)
	if document.Err() != nil {
		return nil
	}
	return modes[name].decode(document)
}

// chooseMode returns the mode of data, and the reason for it.
func (t *trainer) chooseMode(data *dataset.Data) (*mode, string) {
	switch {
	case data.Symbols != nil:
		return &eventsMode, "the data holds symbols"
	case t.options.Ordered == isFalse:
		return &independentMode, `"ordered" is false`
	case t.options.Ordered == isTrue:
		return &seriesMode, `"ordered" is true`
	case t.options.findSeriesOption() != "":
		return &seriesMode, fmt.Sprintf("%q is set", t.options.findSeriesOption())
	case data.Times != nil:
		return &seriesMode, "the rows have times"
	case data.SequenceOffsets != nil:
		return &seriesMode, "the rows form sequences"
	}
	if column, lag, correlation := series.FindSerialCorrelation(data); column >= 0 {
		return &seriesMode, fmt.Sprintf("%s has an autocorrelation of %.2f at lag %d", data.ColumnName(column), correlation, lag)
	}
	return &independentMode, "the rows have no times, and no column depends on its previous rows"
}
