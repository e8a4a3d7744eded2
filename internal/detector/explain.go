package detector

import (
	"cmp"
	"context"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/models"
)

// Explanation lists how far each cell of a row is from its expected value: first the causes of the anomaly, and then
// the other columns by decreasing |Z|.
type Explanation struct {
	Row     int
	Columns []Deviation
}

// Deviation is one cell of an Explanation.
type Deviation struct {
	// Column is the column index, or the column count for a regression target that was sent separately.
	Column             int
	Value, Expected, Z float64
	// Mode is the most probable symbol, which replaces Expected in a column of symbols or categories.
	Mode string
}

// explainRows returns the explanation of each of rows, which are sorted and have p-values of at most falseAlarmRate.
func (d *Detector) explainRows(ctx context.Context, data *dataset.Data, histories []models.StreamHistory, rows []int, logDensities []float64, falseAlarmRate float64) ([]Explanation, error) {
	explanations := make([]Explanation, 0, len(rows))
	if len(rows) == 0 {
		return explanations, nil
	}
	err := models.ReserveResult(ctx, len(rows), 8*data.ColumnCount(), "send fewer rows, or leave \"explain\" out")
	if err != nil {
		return nil, err
	}
	a := &attribution{Detector: d, data: data, histories: histories, falseAlarmRate: falseAlarmRate}
	visit := func(rows, causes []int) error {
		group, err := a.explainGroup(ctx, rows, causes, logDensities)
		explanations = append(explanations, group...)
		return err
	}
	if data.ColumnCount() == 1 || !d.Model.Input().AllowsMissing {
		err = visit(rows, nil)
	} else if err = a.estimateLagInformation(ctx); err == nil {
		err = a.attributeRows(ctx, rows, nil, visit)
	}
	slices.SortFunc(explanations, func(a, b Explanation) int { return a.Row - b.Row })
	return explanations, err
}

// explainGroup explains rows whose anomalies have the same causes. No expectation depends on another column that is a cause.
func (a *attribution) explainGroup(ctx context.Context, rows, causes []int, logDensities []float64) ([]Explanation, error) {
	selection := &excerpt{a.data, a.histories, rows}
	if len(causes) > 0 {
		selection = a.extractContext(rows, 1)
	}
	expected, err := a.computeExpectation(ctx, selection.removeColumns(causes))
	if err != nil {
		return nil, err
	}
	explanations := make([]Explanation, len(rows))
	for i, row := range rows {
		explanations[i].Row = row
		if expected.Modes != nil {
			// The z-score of a Bernoulli(p) indicator that equals 1: (1 − p)/√(p(1 − p)).
			z := math.Sqrt(max(0, math.Expm1(-logDensities[row])))
			explanations[i].Columns = []Deviation{{Value: a.data.Values[0][row], Mode: expected.Modes[i], Z: z}}
		} else {
			explanations[i].Columns = computeDeviations(a.data, row, expected, i)
		}
	}
	withoutCauses := expected
	for _, cause := range slices.Backward(causes) {
		// A spike deviates from the column's own past, and a lasting fault from the other columns: the larger is reported.
		// The probability of a category also needs the column's own value.
		if a.Model.Input().Ordered || a.data.GetStrings(cause) != nil {
			others := slices.DeleteFunc(slices.Clone(causes), func(column int) bool { return column == cause })
			if expected, err = a.computeExpectation(ctx, selection.removeColumns(others)); err != nil {
				return nil, err
			}
		}
		for i, row := range rows {
			source := expected
			if hasFaultyPast(a.data.Values[cause][row], expected, withoutCauses, cause, i) {
				source = withoutCauses
			}
			explanations[i].moveToFront(cause, computeDeviations(a.data, row, source, i))
		}
	}
	return explanations, nil
}

// hasFaultyPast reports whether the mean of a cell given its column's past is implausible, as after a spike: it is far
// from the mean without that past, and much farther than value is. i indexes the rows of the expectations.
func hasFaultyPast(value float64, withPast, withoutPast *models.Expectation, column, i int) bool {
	const maxPlausibleZ, maxDistanceRatio = 4, 2
	if withoutPast.Mean[column] == nil {
		return false
	}
	mean, sd := withoutPast.Mean[column][i], withoutPast.SD[column][i]
	return math.Abs(withPast.Mean[column][i]-mean) > max(maxPlausibleZ*sd, maxDistanceRatio*math.Abs(value-mean))
}

func (a *attribution) computeExpectation(ctx context.Context, e *excerpt) (*models.Expectation, error) {
	return a.Model.(models.Explainer).Explain(ctx, e.data, models.InferenceOptions{Histories: e.histories}, e.targets)
}

// moveToFront lists column first, with its element of alternatives if that deviates more or is a category.
func (e *Explanation) moveToFront(column int, alternatives []Deviation) {
	isColumn := func(deviation Deviation) bool { return deviation.Column == column }
	index, alternativeIndex := slices.IndexFunc(e.Columns, isColumn), slices.IndexFunc(alternatives, isColumn)
	if index < 0 {
		return
	}
	deviation := e.Columns[index]
	if alternativeIndex >= 0 && (deviation.Mode != "" || math.Abs(alternatives[alternativeIndex].Z) > math.Abs(deviation.Z)) {
		deviation = alternatives[alternativeIndex]
	}
	copy(e.Columns[1:], e.Columns[:index])
	e.Columns[0] = deviation
}

// computeDeviations compares the cells of row with element i of expected. It skips missing cells, and those whose
// conditional mean overflowed.
func computeDeviations(data *dataset.Data, row int, expected *models.Expectation, i int) []Deviation {
	columns := make([]Deviation, 0, data.ColumnCount())
	for j, means := range expected.Mean {
		values := expected.TargetValues
		if j < data.ColumnCount() {
			values = data.Values[j]
		}
		if expected.Categories != nil && expected.Categories[j] != nil && !math.IsNaN(values[row]) {
			category := expected.Categories[j][i]
			columns = append(columns, Deviation{Column: j, Value: values[row], Mode: category.Mode, Z: math.Sqrt(max(0, 1/category.Probability-1))})
		}
		if means == nil || math.IsNaN(values[row]) || math.IsNaN(means[i]) {
			continue
		}
		value := values[row]
		z := (value - means[i]) / expected.SD[j][i]
		if math.IsNaN(z) { // 0/0: the value equals a mean of zero variance
			z = 0
		}
		columns = append(columns, Deviation{Column: j, Value: value, Expected: means[i], Z: z})
	}
	slices.SortStableFunc(columns, func(a, b Deviation) int { return cmp.Compare(math.Abs(b.Z), math.Abs(a.Z)) })
	return columns
}
