package auto

import (
	"maps"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/detector/auto/series"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// Options overrides the choices of a fit.
type Options struct {
	models.FitOptions
	Transforms transformsOption `option:"transforms" advanced:"true"`
	Seasons    seasonsOption    `option:"seasons" advanced:"true"`
	Adapt      adaptOption      `option:"adapt" advanced:"true"`
	Ordered    optionalBool     `option:"ordered" advanced:"true"`
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options { return Options{FitOptions: models.DefaultFitOptions()} }

// optionalBool is a boolean that may be unset.
type optionalBool int

const (
	isFalse optionalBool = 1 + iota
	isTrue
)

// UnmarshalField implements fields.Unmarshaler.
func (b *optionalBool) UnmarshalField(set *fields.Set, name string) {
	*b = isFalse
	if set.Bool(name, false) {
		*b = isTrue
	}
}

// transformsOption is one transform for all columns, or an object of transforms by column.
type transformsOption struct {
	all      series.Transform
	byColumn map[string]series.Transform
}

// UnmarshalField implements fields.Unmarshaler.
func (t *transformsOption) UnmarshalField(set *fields.Set, name string) {
	if !set.IsObject(name) {
		t.all = set.Choice(name, "", series.Transforms...)
		return
	}
	t.byColumn = map[string]series.Transform{}
	set.Object(name, func(object *fields.Set) {
		for column := range object.Texts {
			t.byColumn[column] = object.Choice(column, "", series.Transforms...)
		}
	})
}

// seasonsOption is nil if the seasons are to be chosen.
type seasonsOption []dataset.Extent

// UnmarshalField implements fields.Unmarshaler.
func (s *seasonsOption) UnmarshalField(set *fields.Set, name string) {
	texts := set.Strings(name)
	*s = seasonsOption{}
	if len(texts) > series.MaxSeasons {
		set.Fail(name, "%q has %d items, and the limit is %d", name, len(texts), series.MaxSeasons)
		return
	}
	for _, text := range texts {
		if text != "" { // "seasons=" is the empty list
			*s = append(*s, set.ParseExtent(name, text))
		}
	}
	*s = slices.Compact(*s)
}

// adaptOption is a half-life, or a boolean.
type adaptOption struct {
	halfLife dataset.Extent
	isFixed  bool
}

// UnmarshalField implements fields.Unmarshaler.
func (a *adaptOption) UnmarshalField(set *fields.Set, name string) {
	if text, _ := set.PeekKeyword(name); text == "true" || text == "false" {
		a.isFixed = text == "false"
	} else {
		a.halfLife = set.Extent(name)
	}
}

// findSeriesOption returns the name of an option that is set and that only a time series takes, or "".
func (o Options) findSeriesOption() string {
	switch {
	case o.Transforms.all != "" || len(o.Transforms.byColumn) > 0:
		return "transforms"
	case len(o.Seasons) > 0:
		return "seasons"
	case o.Adapt.halfLife != dataset.Extent{}:
		return "adapt"
	}
	return ""
}

func (o Options) validate(init models.Model) error {
	if init != nil {
		return apierror.InvalidField("init", `"init" does not apply to "auto", which adapts as it scores: fit it to the whole history`)
	}
	if name := o.findSeriesOption(); name != "" && o.Ordered == isFalse {
		return apierror.InvalidField(name, "%q does not apply with ordered=false", name)
	}
	return nil
}

// resolveSeries matches the options with the columns and the times of data.
func (o Options) resolveSeries(data *dataset.Data) (series.Options, error) {
	resolved := series.Options{Seasons: o.Seasons, HalfLife: o.Adapt.halfLife, IsFixed: o.Adapt.isFixed}
	resolved.Transforms = slices.Repeat([]series.Transform{o.Transforms.all}, data.ColumnCount())
	for _, name := range slices.Sorted(maps.Keys(o.Transforms.byColumn)) {
		column := dataset.FindColumn(data.Columns, data.ColumnCount(), name)
		if column < 0 {
			return resolved, apierror.InvalidField("transforms", `"transforms" names the column %.40q, which is not among those modelled`, name)
		}
		resolved.Transforms[column] = o.Transforms.byColumn[name]
	}
	return resolved, series.Check(data, resolved)
}
