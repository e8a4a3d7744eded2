package family

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
)

// ConditionalComponents is the distribution of the leading columns x given the remaining columns y:
// p(x | y) = p(x, y)/p(y). The methods that it does not override are those of the joint distribution.
type ConditionalComponents struct {
	Components
	marginal    Components
	columnCount int
}

// Marginalizer is implemented by Components that have a closed-form marginal distribution of their trailing columns.
type Marginalizer interface {
	// Marginal returns the components with their first columnCount columns marginalized out.
	Marginal(columns int) Components
}

// NewConditionalComponents conditions the first columnCount columns of joint, which must be a Marginalizer, on the others.
func NewConditionalComponents(joint Components, columnCount int) *ConditionalComponents {
	return &ConditionalComponents{joint, joint.(Marginalizer).Marginal(columnCount), columnCount}
}

// Input implements Components.
func (c *ConditionalComponents) Input() dataset.InputSpec {
	return dataset.InputSpec{ColumnCount: c.columnCount, AllowsMissing: true}
}

// Cost implements Components.
func (c *ConditionalComponents) Cost() float64 { return c.Components.Cost() + c.marginal.Cost() }

// Prepare implements Components.
func (c *ConditionalComponents) Prepare(*dataset.Data) (Components, error) { return c, nil }

// LogDensities implements Components.
func (c *ConditionalComponents) LogDensities(out, x kernel.Panel, space *Workspace) {
	marginal := space.marginal.Panel(x.Rows, out.Columns)
	c.Components.LogDensities(out, x, space)
	c.marginal.LogDensities(marginal, x.SliceColumns(c.columnCount, x.Columns), space)
	for k := range out.Columns {
		column := out.Column(k)
		floats.Sub(column, marginal.Column(k))
		if kernel.Dot(column, kernel.Ones) < math.MaxFloat64 {
			continue
		}
		for i, logDensity := range column {
			if !(logDensity < math.MaxFloat64) { // the condition has density 0, which gave NaN or +Inf
				column[i] = math.Inf(-1)
			}
		}
	}
}

// AddImputedMoments implements Components. The correction is that of the joint density minus that of the marginal, so
// it also covers missing values in the conditioning columns.
func (c *ConditionalComponents) AddImputedMoments(moments *ImputedMoments, x, weights kernel.Panel, space *Workspace) {
	marginal := ImputedMoments{Corrections: space.marginal.Slice(x.Rows)}
	clear(marginal.Corrections)
	c.Components.AddImputedMoments(moments, x, weights, space)
	c.marginal.AddImputedMoments(&marginal, x.SliceColumns(c.columnCount, x.Columns), weights, space)
	floats.Sub(moments.Corrections, marginal.Corrections)
}
