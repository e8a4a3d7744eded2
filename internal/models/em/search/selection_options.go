package search

import (
	"cmp"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/models/em"
)

// Criterion is the score by which component counts are compared.
type Criterion string

// The criteria.
const (
	BIC     Criterion = "bic"
	AIC     Criterion = "aic"
	Holdout Criterion = "holdout"
)

// MaxAutoComponents is the largest component count that "auto" tries.
const MaxAutoComponents = 64

// SelectionOptions lists the component counts to select from.
type SelectionOptions struct {
	// Field is the name of the option that gave them.
	Field string
	// Counts is ascending, or nil to add components while the criterion improves.
	Counts    []int
	Criterion Criterion
	// MaxCount is the largest count that "auto" may try within the memory budget, or 0.
	MaxCount int
	// MinCount is the number of labels, each of which needs a component.
	MinCount int
}

// NewSelectionOptions returns the selection among counts, which the option called field gave. initCount is the component
// count of the initial model, which overrides counts, or 0.
func NewSelectionOptions(field string, counts []int, criterion Criterion, initCount int) SelectionOptions {
	if initCount > 0 {
		counts = []int{initCount}
	}
	return SelectionOptions{Field: field, Counts: slices.Compact(slices.Sorted(slices.Values(counts))), Criterion: cmp.Or(criterion, BIC)}
}

// ValidateSelection checks the arguments of NewSelectionOptions.
func ValidateSelection(o em.Options, field string, counts []int, initCount int) error {
	const maxCandidates = 100
	counts = slices.Compact(slices.Sorted(slices.Values(counts)))
	if len(counts) > maxCandidates {
		return apierror.InvalidField(field, "%q must be a number, \"auto\", or a list of 1 to %d numbers", field, maxCandidates)
	}
	if initCount > 0 && o.IsExplicit(field) && !slices.Equal(counts, []int{initCount}) {
		return apierror.InvalidField(field, "\"init\" has %d %s: omit %q", initCount, field, field)
	}
	return o.RejectIf(initCount > 0, `with "init", which has its own size`, "criterion")
}

// LargestCount returns the largest component count that must be fitted.
func (c SelectionOptions) LargestCount() int {
	if c.Counts == nil {
		return max(1, c.MinCount)
	}
	return c.Counts[len(c.Counts)-1]
}

// Check rejects counts that rowCount rows cannot support, if each component needs rowsPerComponent.
func (c SelectionOptions) Check(rowCount, rowsPerComponent int) error {
	if c.Criterion == Holdout && len(c.Counts) != 1 && rowCount < 2*rowsPerComponent*c.LargestCount() {
		return apierror.InvalidField("criterion", "\"holdout\" fits to half of the rows, and %d are too few: use \"bic\"", rowCount)
	}
	if rowCount < rowsPerComponent*c.LargestCount() {
		return apierror.InvalidField(c.Field, "%d %s need at least %d rows, and there are %d: reduce %[2]q",
			c.LargestCount(), c.Field, rowsPerComponent*c.LargestCount(), rowCount)
	}
	return c.checkLabelCount()
}

// MaxComponentCount returns the largest count that the selection may try, if the data supports at most supportedCount.
func (c SelectionOptions) MaxComponentCount(supportedCount int) int {
	if c.Counts == nil {
		return max(c.LargestCount(), min(cmp.Or(c.MaxCount, MaxAutoComponents), supportedCount))
	}
	return c.LargestCount()
}
