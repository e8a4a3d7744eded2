package product

import (
	"context"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/family/gaussian"
)

// Family implements family.Family.
type Family struct{}

// Traits implements family.Family.
func (Family) Traits() family.Traits {
	return family.Traits{Kind: kind, Purpose: "Numeric columns together with independent category columns.", ValueType: dataset.Mixed, HasCovariance: true}
}

// Join implements family.Family.
func (Family) Join(distributions []family.Components) (family.Components, error) {
	joined := &Components{columnSplit: distributions[0].(*Components).columnSplit}
	for k, distribution := range distributions {
		if !slices.Equal(distribution.(*Components).isCategory, joined.isCategory) {
			return nil, apierror.InvalidItem(k, "this distribution has the category columns %v, and the first has %v",
				distribution.(*Components).categoryColumns, joined.categoryColumns)
		}
	}
	var err error
	if joined.numericColumns != nil {
		joined.gaussians, err = joinFactor(distributions, func(c *Components) *gaussian.Components { return c.gaussians })
	}
	joined.categoricals = make([]*discrete.Categoricals, len(joined.categoryColumns))
	for i := 0; i < len(joined.categoricals) && err == nil; i++ {
		joined.categoricals[i], err = joinFactor(distributions, func(c *Components) *discrete.Categoricals { return c.categoricals[i] })
	}
	return joined, err
}

// joinFactor joins the same factor of each of distributions.
func joinFactor[Factor family.Components](distributions []family.Components, getFactor func(*Components) Factor) (Factor, error) {
	factors := make([]family.Components, len(distributions))
	for k, distribution := range distributions {
		factors[k] = getFactor(distribution.(*Components))
	}
	joined, err := family.Join(factors)
	factor, _ := joined.(Factor)
	return factor, err
}

// findCategoryColumns reports whether each column of data is a category column.
func findCategoryColumns(data *dataset.Data) []bool {
	isCategory := make([]bool, data.ColumnCount())
	for j, categories := range data.Categories {
		isCategory[j] = categories != nil
	}
	return isCategory
}

// selectColumns returns a view of some columns of data as numbers.
func selectColumns(data *dataset.Data, columns []int) *dataset.Data {
	view := &dataset.Data{Weights: data.Weights, LagView: data.LagView}
	for _, j := range columns {
		view.Values = append(view.Values, data.Values[j])
		if data.Columns != nil {
			view.Columns = append(view.Columns, data.Columns[j])
		}
	}
	if data.Locate != nil {
		view.Locate = func(row, column int) apierror.Location { return data.Locate(row, columns[column]) }
	}
	return view
}

// selectSymbols returns a view of a category column of data as symbols.
func selectSymbols(data *dataset.Data, column int) *dataset.Data {
	view := selectColumns(data, []int{column})
	view.Symbols = data.Categories[column]
	return view
}

// CheckData implements family.Family.
func (Family) CheckData(_ family.Options, data *dataset.Data) error {
	for j, categories := range data.Categories {
		if categories != nil && (len(categories) == 0 || len(categories) > models.MaxSymbols) {
			return apierror.InvalidValue("%s has %d categories, and must have from 1 to %d: list it in \"ignore\"", data.ColumnName(j), len(categories), models.MaxSymbols)
		}
	}
	return nil
}

// ComponentSize implements family.Family.
func (Family) ComponentSize(options family.Options, data *dataset.Data) int {
	split := newColumnSplit(findCategoryColumns(data))
	size := gaussian.Layout{Dim: len(split.numericColumns), Diagonal: options.CovarianceType.IsDiagonal()}.Size()
	for _, categories := range data.Categories {
		size += len(categories)
	}
	return size
}

// Bind implements family.Family.
func (Family) Bind(ctx context.Context, options family.Options, data *dataset.Data) (family.Binding, error) {
	e := &estimator{columnSplit: newColumnSplit(findCategoryColumns(data))}
	init, _ := options.Init.(*Components)
	projected, columns := &Components{columnSplit: e.columnSplit}, slices.Clone(data.Values)
	var numericLayout family.StatsLayout
	if e.numericColumns != nil {
		if init != nil {
			options.Init = init.gaussians
		}
		binding, err := gaussian.Family{}.Bind(ctx, options, selectColumns(data, e.numericColumns))
		if err != nil {
			return binding, err
		}
		e.gaussians, numericLayout = binding.Estimator.(*gaussian.Estimator), binding.Estimator.StatsLayout()
		projected.gaussians, _ = binding.Init.(*gaussian.Components)
	}
	categoryCount := 0
	for i, j := range e.categoryColumns {
		if init != nil {
			options.Init = init.categoricals[i]
		}
		binding, err := discrete.Categorical{}.Bind(ctx, options, selectSymbols(data, j))
		if err != nil {
			return binding, err
		}
		e.categoricals, columns[j] = append(e.categoricals, binding.Estimator), binding.Columns[0]
		categoryCount += binding.Estimator.StatsLayout().Size()
		if init != nil {
			projected.categoricals = append(projected.categoricals, binding.Init.(*discrete.Categoricals))
		}
	}
	e.layout = newLayout(categoryCount, numericLayout)
	binding := family.Binding{Estimator: e, Columns: columns}
	if init != nil {
		binding.Init = projected
	}
	return binding, nil
}
