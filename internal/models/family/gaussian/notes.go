package gaussian

import (
	"fmt"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/linalg"
	"latentd/internal/models/family"
)

// describeFlooredVariances returns notes on the distributions that have a variance at its floor, one for each distinct
// set of affected columns.
func describeFlooredVariances(distributions []Distribution, data *dataset.Data, formatName func(k int) string) (notes []string) {
	var columnLists []string
	namesByColumnList := map[string][]string{}
	for k, distribution := range distributions {
		var columns []string
		for j := range distribution.Dim {
			// A column is reported if its loading in a floored direction exceeds half of the uniform loading 1/√d.
			if slices.ContainsFunc(distribution.Floored, func(f linalg.FlooredDirection) bool {
				return math.Abs(f.Direction[j]) > 0.5/math.Sqrt(float64(distribution.Dim))
			}) {
				columns = append(columns, data.ColumnName(j))
			}
		}
		columnList := apierror.JoinList(columns)
		if columnList != "" {
			if namesByColumnList[columnList] == nil {
				columnLists = append(columnLists, columnList)
			}
			namesByColumnList[columnList] = append(namesByColumnList[columnList], formatName(k))
		}
	}
	for _, columnList := range columnLists {
		notes = append(notes, fmt.Sprintf("the variance of %s is at its floor in %s: the rows there are few, repeated, "+
			"rounded or collinear (see \"variance_floor\")", apierror.JoinList(namesByColumnList[columnList]), columnList))
	}
	return notes
}

// Notes implements family.Diagnoser.
func (e *Estimator) Notes(components family.Components, data *dataset.Data, formatName func(int) string) []string {
	distributions := components.(*Components).Distributions
	if formatName != nil {
		return slices.Concat(e.Scale.Notes, describeFlooredVariances(distributions, data, formatName))
	}
	formatName = func(int) string { return "the Gaussian" }
	return slices.Concat(e.Scale.Notes, describeFlooredVariances(distributions, data, formatName), e.describeInflation(distributions[0], data))
}

// describeInflation returns a note on the column, if any, whose standard deviation most exceeds its robust scale.
func (e *Estimator) describeInflation(distribution Distribution, data *dataset.Data) (notes []string) {
	const minReportedRatio = 20.0 // far above what heavy tails alone produce
	if e.CovarianceType == family.Spherical {
		return nil
	}
	maxRatio := minReportedRatio
	for j, scale := range e.Scale.Scales[:data.CurrentColumnCount()] {
		ratio := math.Sqrt(distribution.Variance(j)) / scale
		if ratio > maxRatio {
			maxRatio = ratio
			notes = []string{fmt.Sprintf("the Gaussian is %.3g times as wide in %s as the robust scale of the rows, which masks smaller anomalies: "+
				"remove any outliers or list them in \"missing\", or fit a \"gmm\" if there are several modes", ratio, data.ColumnName(j))}
		}
	}
	return notes
}
