package family

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

// Categorized is implemented by Components that may have category columns, which are independent given the component.
type Categorized interface {
	// CategoryDistributions returns the marginal distributions of each column, or nil for a numeric column.
	CategoryDistributions() []Symbolic
}

// GetCategoryDistributions returns the CategoryDistributions of components, or nil unless they are Categorized.
func GetCategoryDistributions(components Components) []Symbolic {
	if categorized, ok := components.(Categorized); ok {
		return categorized.CategoryDistributions()
	}
	return nil
}

// CategoryNames returns the categories that the samples of each column are indices into, as in dataset.Data.Categories.
func CategoryNames(components Components) (names [][]string) {
	for _, distribution := range GetCategoryDistributions(components) {
		if distribution == nil {
			names = append(names, nil)
		} else {
			names = append(names, distribution.SymbolVocabulary().Symbols)
		}
	}
	return names
}

// imputeCategories replaces each missing value in the category columns of filled by its mode, and returns what those
// columns are indices into.
func imputeCategories(components Components, data *dataset.Data, responsibilities Responsibilities, filled [][]float64) (categories [][]string) {
	categories = slices.Clone(data.Categories)
	for j, distribution := range GetCategoryDistributions(components) {
		if distribution != nil {
			column := imputeSymbols(distribution, &dataset.Data{Values: data.Values[j : j+1], Symbols: data.Categories[j]}, responsibilities)
			filled[j], categories[j] = column.Values[0], column.Symbols
		}
	}
	return categories
}

// explainCategory returns the most probable category under the mixture of distribution with the given weights, and the
// probability of the observed one, which is an index into categories or NaN.
func explainCategory(distribution Symbolic, weights []float64, categories []string, observed float64) models.CategoryExpectation {
	probabilities, _ := MixtureMoments(distribution, weights)
	vocabulary := distribution.SymbolVocabulary()
	expected := models.CategoryExpectation{Mode: vocabulary.Symbols[floats.MaxIdx(probabilities)], Probability: math.NaN()}
	if math.IsNaN(observed) {
		return expected
	}
	if index := vocabulary.Find(categories[int(observed)]); index >= 0 {
		expected.Probability = probabilities[index]
	} else {
		expected.Probability = floats.Dot(weights, distribution.UnseenProbabilities())
	}
	return expected
}

// HasNumericColumn reports whether data has a column that is not a category column.
func HasNumericColumn(data *dataset.Data) bool {
	return data.Categories == nil || slices.ContainsFunc(data.Categories, func(categories []string) bool { return categories == nil })
}

// FindCategoryModes returns the index of the most probable category of each column under the mixture of components with
// the given weights, or −1 for a numeric column. It returns nil unless components are Categorized.
func FindCategoryModes(components Components, weights []float64) (modes []int) {
	for _, distribution := range GetCategoryDistributions(components) {
		mode := -1
		if distribution != nil {
			probabilities, _ := MixtureMoments(distribution, weights)
			mode = floats.MaxIdx(probabilities)
		}
		modes = append(modes, mode)
	}
	return modes
}
