package family

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
)

// imputeCostFactor is the approximate cost of imputing a row relative to that of its density.
const imputeCostFactor = 10

// ImputedMoments accumulates the conditional mean and variance of each missing cell in the leading columns of a block,
// over the components of a mixture.
type ImputedMoments struct {
	// Corrections holds each row's expected log density of its missing cells.
	Corrections []float64
	// Each panel has one element for each cell. scatter is the variance times the total weight.
	weights, means, scatter kernel.Panel
	// columns, unless nil, maps the column indices that Add receives to those of the panels.
	columns []int
}

// imputeBlock returns the moments of the missing cells in the first columnCount columns of x. The result is stored in space.
func imputeBlock(components Density, columnCount int, x, weights kernel.Panel, space *Workspace) *ImputedMoments {
	buffer := space.imputed.Panel(x.Rows, 1+3*columnCount)
	clear(buffer.Values)
	moments := &ImputedMoments{
		Corrections: buffer.Column(3 * columnCount), weights: buffer.SliceColumns(0, columnCount),
		means: buffer.SliceColumns(columnCount, 2*columnCount), scatter: buffer.SliceColumns(2*columnCount, 3*columnCount),
	}
	components.AddImputedMoments(moments, x, weights, space)
	return moments
}

// NewImputedMoments returns an empty accumulator for a single row.
func NewImputedMoments(columnCount int) *ImputedMoments {
	newRow := func() kernel.Panel {
		return kernel.Panel{Values: make([]float64, columnCount), Rows: 1, Columns: columnCount, Stride: 1}
	}
	return &ImputedMoments{weights: newRow(), means: newRow(), scatter: newRow()}
}

// Row returns the means and variances of a single row.
func (m *ImputedMoments) Row() (mean, variance []float64) {
	return m.means.Values, floats.DivTo(make([]float64, m.means.Columns), m.scatter.Values, m.weights.Values)
}

// Add merges one component's mean and variance for a cell, by the weighted form of Welford's update.
func (m *ImputedMoments) Add(row, column int, weight, mean, variance float64) {
	if m.columns != nil {
		column = m.columns[column]
	}
	if column >= m.means.Columns || !(weight > 0) {
		return
	}
	index := column*m.means.Stride + row
	previousWeight, delta := m.weights.Values[index], mean-m.means.Values[index]
	fraction := weight / (previousWeight + weight)
	m.weights.Values[index] += weight
	m.means.Values[index] += fraction * delta
	m.scatter.Values[index] += weight*variance + previousWeight*fraction*delta*delta
}

func (m *ImputedMoments) getCellMoments(row, column int) (mean, sd float64) {
	index := column*m.means.Stride + row
	return m.means.Values[index], math.Sqrt(m.scatter.Values[index] / m.weights.Values[index])
}

// Responsibilities holds one column for each component, with its posterior probability at each row. It is nil for a
// single distribution.
type Responsibilities [][]float64

// forEachImputedBlock calls visit concurrently with the result of imputeBlock for each block [from, to) of data that
// has missing values.
func forEachImputedBlock(ctx context.Context, components Density, data *dataset.Data, responsibilities Responsibilities, columnCount int, visit func(from, to int, m *ImputedMoments)) error {
	return ForEachBlock(ctx, data.Values, imputeCostFactor*components.Cost(), func(from, to int, x kernel.Panel, space *Workspace) {
		if !HasMissing(x) {
			return
		}
		weights := kernel.Panel{Values: kernel.Ones, Rows: x.Rows, Columns: 1}
		if responsibilities != nil {
			weights = space.Densities.Panel(x.Rows, len(responsibilities))
			LoadPanel(weights, responsibilities, from)
		}
		visit(from, to, imputeBlock(components, columnCount, x, weights, space))
	})
}

// ColumnCount returns the number of leading columns whose moments are collected.
func (m *ImputedMoments) ColumnCount() int { return m.means.Columns }

// SelectColumns returns a view of m for a distribution over the given columns.
func (m *ImputedMoments) SelectColumns(columns []int) *ImputedMoments {
	view := *m
	view.columns = columns
	return &view
}
