package family

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/kernel"
	"latentd/internal/models"
	"latentd/internal/numeric"
	"latentd/internal/parallel"
)

// Impute returns data with each missing value replaced by its conditional mean, and the conditional standard
// deviations. A missing symbol or category is replaced by the mode.
func Impute(ctx context.Context, components Components, data *dataset.Data, responsibilities Responsibilities) (*models.Imputation, error) {
	columnCount := components.Input().ColumnCount
	if err := models.ReserveResult(ctx, data.RowCount(), 2*columnCount, "send fewer rows"); err != nil {
		return nil, err
	}
	if symbolic, ok := components.(Symbolic); ok {
		return imputeSymbols(symbolic, data, responsibilities), nil
	}
	filled, sds := numeric.NewColumns(columnCount, data.RowCount()), numeric.NewColumns(columnCount, data.RowCount())
	for j := range filled {
		copy(filled[j], data.Values[j])
	}
	categories := imputeCategories(components, data, responsibilities, filled)
	err := forEachImputedBlock(ctx, components, data, responsibilities, columnCount, func(from, to int, moments *ImputedMoments) {
		for j, column := range filled {
			for row := from; row < to; row++ {
				if math.IsNaN(column[row]) {
					column[row], sds[j][row] = moments.getCellMoments(row-from, j)
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for j := range columnCount {
		for _, column := range [][]float64{filled[j], sds[j]} {
			if dataset.HasMissing(column) {
				return nil, data.InvalidCell(slices.IndexFunc(column, math.IsNaN), j,
					"this value cannot be imputed, because a value that it depends on causes an overflow: correct that value, or list it in \"missing\"")
			}
		}
	}
	return &models.Imputation{Values: filled, SD: sds, Categories: categories}, nil
}

// findMode returns the index of the most probable symbol under the responsibilities of row.
func findMode(components Symbolic, responsibilities Responsibilities, row int) int {
	weights := []float64{1}
	if responsibilities != nil {
		weights = make([]float64, len(responsibilities))
		for k, column := range responsibilities {
			weights[k] = column[row]
		}
	}
	probabilities, _ := MixtureMoments(components, weights)
	return floats.MaxIdx(probabilities)
}

func imputeSymbols(components Symbolic, data *dataset.Data, responsibilities Responsibilities) *models.Imputation {
	filled := &models.Imputation{Values: [][]float64{slices.Clone(data.Values[0])}}
	filled.Symbols = slices.Concat(data.Symbols, components.SymbolVocabulary().Symbols)
	for _, row := range dataset.FindEmptyRows(data.Values) {
		filled.Values[0][row] = float64(len(data.Symbols) + findMode(components, responsibilities, row))
	}
	return filled
}

// Explain imputes each cell of the rows at rowIndices in turn, as if only it were missing. priors has one row for each
// index, with the probabilities of the components before that row is observed.
func Explain(ctx context.Context, components Components, data *dataset.Data, rowIndices []int, priors Responsibilities) (*models.Expectation, error) {
	if symbolic, ok := components.(Symbolic); ok {
		expected := &models.Expectation{Modes: make([]string, len(rowIndices))}
		for i := range rowIndices {
			expected.Modes[i] = symbolic.SymbolVocabulary().Symbols[findMode(symbolic, priors, i)]
		}
		return expected, nil
	}
	columnCount := components.Input().ColumnCount
	expected := &models.Expectation{Mean: numeric.NewColumns(columnCount, len(rowIndices)), SD: numeric.NewColumns(columnCount, len(rowIndices))}
	categoryDistributions := GetCategoryDistributions(components)
	if categoryDistributions != nil {
		expected.Categories = make([][]models.CategoryExpectation, columnCount)
	}
	for j, distribution := range categoryDistributions {
		if distribution != nil {
			expected.Mean[j], expected.SD[j], expected.Categories[j] = nil, nil, make([]models.CategoryExpectation, len(rowIndices))
		}
	}
	cellCount := columnCount * len(rowIndices)
	blockCount := countBlocks(cellCount)
	return expected, ForEachItem(ctx, blockCount, parallel.ChunkCount(imputeCostFactor*components.Cost()*float64(cellCount), blockCount), func(_, block int, space *Workspace) {
		firstCell := block * kernel.BlockRows
		x := space.Rows.Panel(kernel.PaddedRows(min(kernel.BlockRows, cellCount-firstCell)), data.ColumnCount())
		cellRows, cellColumns := make([]int, x.Rows), make([]int, x.Rows)
		for i := range x.Rows {
			cell := min(firstCell+i, cellCount-1) // column-major order, so that adjacent rows share a missing-value pattern
			cellRows[i], cellColumns[i] = cell%len(rowIndices), cell/len(rowIndices)
			for j, column := range data.Values {
				x.Values[j*x.Stride+i] = column[rowIndices[cellRows[i]]]
			}
			x.Values[cellColumns[i]*x.Stride+i] = math.NaN()
		}
		posteriors := computePosteriors(components, x, numeric.GatherRows(priors, cellRows), space)
		moments, weights := imputeBlock(components, columnCount, x, posteriors, space), make([]float64, posteriors.Columns)
		for i := range min(x.Rows, cellCount-firstCell) {
			row, j := cellRows[i], cellColumns[i]
			if expected.Mean[j] != nil {
				expected.Mean[j][row], expected.SD[j][row] = moments.getCellMoments(i, j)
				continue
			}
			for k := range weights {
				weights[k] = posteriors.Column(k)[i]
			}
			expected.Categories[j][row] = explainCategory(categoryDistributions[j], weights, data.Categories[j], data.Values[j][rowIndices[row]])
		}
	})
}

// computePosteriors returns the posterior probability of each component given each row of x.
func computePosteriors(components Components, x kernel.Panel, priors Responsibilities, space *Workspace) kernel.Panel {
	if len(priors) == 0 {
		return kernel.Panel{Values: kernel.Ones, Rows: x.Rows, Columns: 1}
	}
	responsibilities := space.Densities.Panel(x.Rows, len(priors))
	components.LogDensities(responsibilities, x, space)
	for k, column := range priors {
		floats.Add(responsibilities.Column(k), numeric.Logs(column))
	}
	ComputeResponsibilities(responsibilities, kernel.Ones, space.Totals.Panel(x.Rows, 1).Column(0), func(k, row int) float64 { return priors[k][row] }, space)
	return responsibilities
}
