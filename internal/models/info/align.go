package info

import (
	"slices"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/models/family"
	"latentd/internal/numeric"
)

// support is the set of outcomes of a distribution, in order from widest to narrowest.
type support int

const (
	continuousSupport support = iota
	countSupport              // without an upper bound
	finiteSupport             // symbols, or 0 and 1
)

// widestSupport returns the widest support of d's emissions.
func (d *Distribution) widestSupport() support { return slices.Min(d.listSupports()) }

// hasMixedSupport reports whether d is an HMM with continuous emissions in some states and discrete ones in others.
func (d *Distribution) hasMixedSupport() bool {
	supports := d.listSupports()
	return slices.Min(supports) == continuousSupport && slices.Max(supports) != continuousSupport
}

// listSupports returns the support of each of d's emissions.
func (d *Distribution) listSupports() (supports []support) {
	if d.List != nil || d.Model.Input().Type == dataset.Symbols || d.Model.Input().Type == dataset.Categories {
		return []support{finiteSupport}
	}
	components := getEmissions(d.Model)
	if composite, ok := d.Model.(family.Composite); ok && components == nil {
		components = composite.Composition().Components
	}
	if components == nil {
		return []support{continuousSupport}
	}
	for _, component := range family.Unpack(components) {
		supports = append(supports, getSupport(component))
	}
	return supports
}

// getSupport returns the support of one numeric distribution. Counts with a mean of 0 are always 0.
func getSupport(distribution family.Components) support {
	countDistribution, ok := distribution.(family.Counts)
	if !ok {
		return continuousSupport
	}
	mean, _ := distribution.Moments(0)
	if countDistribution.MaxCount() > 1 && slices.Max(mean) > 0 {
		return countSupport
	}
	return finiteSupport
}

func (d *Distribution) columnCount() int {
	if d.List != nil {
		return 1
	}
	return d.Model.Input().ColumnCount
}

func (c *comparison) alignColumns() (err error) {
	const mixedSupportMessage = "the model has both continuous and discrete emissions, which have no common base measure: " +
		"make all of them continuous or all discrete"
	switch {
	case c.p.hasMixedSupport():
		return apierror.InvalidField("p", mixedSupportMessage)
	case c.q.hasMixedSupport():
		return apierror.InvalidField("q", mixedSupportMessage)
	case (c.p.widestSupport() == continuousSupport) != (c.q.widestSupport() == continuousSupport):
		return apierror.InvalidField("q", "one of \"p\" and \"q\" is continuous and the other is discrete: "+
			"compare two continuous or two discrete distributions")
	}
	c.columnOrder, err = MatchColumns(c.p, c.q, "p", "q")
	for j, column := range c.columnOrder {
		if c.q.isCategoryColumn(j) != c.p.isCategoryColumn(column) {
			return apierror.InvalidField("q", "column %d of \"q\" is a category column in only one of \"p\" and \"q\": both must have the same column types", j)
		}
	}
	return apierror.InField("q", err)
}

func (d *Distribution) isCategoryColumn(column int) bool {
	if d.List != nil {
		return false
	}
	isCategory := d.Model.Input().IsCategory
	return isCategory != nil && isCategory[column]
}

// MatchColumns returns the index in p of each column of q: by name, or by position if either has no names. pField and
// qField name the distributions in errors.
func MatchColumns(p, q *Distribution, pField, qField string) ([]int, error) {
	if p.columnCount() != q.columnCount() {
		return nil, apierror.InvalidValue("%q has %d columns and %q has %d: both must describe the same columns", pField, p.columnCount(), qField, q.columnCount())
	}
	order := numeric.Range(q.columnCount())
	if p.Columns == nil || q.Columns == nil || slices.Equal(p.Columns, q.Columns) {
		return order, nil
	}
	names := make([]string, len(p.Columns))
	for i, name := range p.Columns {
		names[i] = dataset.CleanName(name)
	}
	for j, name := range q.Columns {
		order[j] = dataset.FindName(names, name)
		if order[j] < 0 || slices.Contains(order[:j], order[j]) {
			return nil, apierror.InvalidValue("the column %.80q of %q has no match in %q, which has %.200s: both must describe the same columns",
				name, qField, pField, strings.Join(names, ", "))
		}
	}
	return order, nil
}
