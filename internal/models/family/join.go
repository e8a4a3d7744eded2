package family

import (
	"slices"

	"latentd/internal/apierror"
)

// Join combines single distributions into one Components, which is Heterogeneous unless they have the same family. The
// JSON pointer of an error is relative to the list.
func Join(distributions []Components) (Components, error) {
	for k, distribution := range distributions {
		got, want := distribution.Input(), distributions[0].Input()
		if got.Type != want.Type {
			return nil, apierror.InvalidItem(k, "the distributions must be all over symbols, all over numbers, or all \"mixed\" with the same category columns")
		}
		if got.ColumnCount != want.ColumnCount {
			return nil, apierror.InvalidItem(k, "this distribution has %d columns, and the first has %d", got.ColumnCount, want.ColumnCount)
		}
	}
	if slices.ContainsFunc(distributions, func(distribution Components) bool { return distribution.Family() != distributions[0].Family() }) {
		return Heterogeneous(distributions), nil
	}
	return distributions[0].Family().Join(distributions)
}

// CollectFirst returns the first of parameters(distribution) for each of distributions, which have the type Concrete.
func CollectFirst[Concrete Components, Item any](distributions []Components, parameters func(Concrete) []Item) []Item {
	items := make([]Item, len(distributions))
	for k, distribution := range distributions {
		items[k] = parameters(distribution.(Concrete))[0]
	}
	return items
}
