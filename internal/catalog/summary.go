package catalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// maxRowReduction is the largest factor by which a new version may reduce the number of training rows.
const maxRowReduction = 10

// heldOutSource is the "source" of a calibration on held-out rows.
const heldOutSource = "held-out"

// Summary holds the properties that decide whether one version of a model may replace another.
type Summary struct {
	Kind        string   `json:"kind"`
	Columns     []string `json:"columns,omitempty"`
	ColumnCount int      `json:"width"`
	// TrainingRows is 0 if it is unknown.
	TrainingRows int  `json:"training_rows"`
	HeldOut      bool `json:"held_out"`
	// HeldOutRows is the number of rows in a held-out calibration, and so a lower bound on the training rows.
	HeldOutRows int `json:"held_out_rows"`
	// Excluded is nil if the request that fitted the model is unknown.
	Excluded *ExcludedColumns `json:"excluded,omitzero"`
}

// Summarize returns the document's Summary.
func (d *Document) Summarize() *Summary {
	input := d.Input()
	summary := &Summary{Kind: d.Kind, Columns: input.Columns, ColumnCount: input.ColumnCount, TrainingRows: d.TrainingRows}
	if d.Calibration != nil && d.Calibration.Source == heldOutSource {
		summary.HeldOut, summary.HeldOutRows = true, d.Calibration.Rows.Count
	}
	if _, isCalibratedModel := d.Model.(detector.CalibratedModel); isCalibratedModel {
		summary.HeldOut, summary.HeldOutRows = true, d.TrainingRows
	}
	return summary
}

// InferTrainingRows solves BIC = −2 log L + p log n and AIC = −2 log L + 2p for n. It returns 0 if the report does
// not determine n.
func InferTrainingRows(report *models.Report) int {
	if report.LogLikelihood == nil || report.BIC == nil || report.AIC == nil {
		return 0
	}
	deviance := -2 * *report.LogLikelihood
	parameterCount := math.Round((*report.AIC - deviance) / 2)
	if parameterCount < 1 {
		return 0
	}
	return roundRowCount(math.Exp((*report.BIC - deviance) / parameterCount))
}

// roundRowCount rounds and clamps rowCount, so that multiplying it by maxRowReduction cannot overflow.
func roundRowCount(rowCount float64) int {
	return int(max(1, min(math.Round(rowCount), maxExactInteger)))
}

// countTrainingRows returns the smallest total weight of observed values in any column of data, so that neither empty
// rows nor a nearly empty column count as training data.
func countTrainingRows(data *dataset.Data) int {
	minWeight := data.TotalWeight()
	for _, column := range data.Values {
		if !dataset.HasMissing(column) {
			continue
		}
		var observedWeight float64
		for row, value := range column {
			switch {
			case math.IsNaN(value):
			case data.Weights == nil:
				observedWeight++
			default:
				observedWeight += data.Weights[row]
			}
		}
		minWeight = min(minWeight, observedWeight)
	}
	return roundRowCount(minWeight)
}

// exclusionFields are the request fields that ReadExcludedColumns needs in a Fit's Options.
var exclusionFields = []string{"columns", "ignore", "sequence_column", "weight_column"}

// namingField is the saved option that marks "columns" as naming unnamed data. A request cannot set it.
const namingField = "columns_are_names"

// RecordColumnNaming saves in Options that "columns" only named the columns of data, if so, and thus excluded none.
func (f *Fit) RecordColumnNaming(data *dataset.Data) error {
	if !data.IsNamedByRequest {
		return nil
	}
	return f.addOption(namingField, "true")
}

// ExcludedColumns describes the input columns that a fit's request explicitly excluded from the model.
type ExcludedColumns struct {
	// AllUnlisted is set if "columns" selected the columns to use.
	AllUnlisted bool `json:"all_unlisted,omitzero"`
	// Names holds distinct column names or, for unnamed data, indices.
	Names []string `json:"names,omitempty"`
}

// ReadExcludedColumns decodes the exclusions in a Fit's Options. It returns nil if options is empty.
func ReadExcludedColumns(options []byte) (*ExcludedColumns, error) {
	if len(options) == 0 {
		return nil, nil
	}
	set, err := fields.Restore(options)
	if err != nil {
		return nil, err
	}
	names := set.Strings("ignore")
	for _, field := range []string{"sequence_column", "weight_column"} {
		if name, ok := set.ScalarString(field); ok {
			names = append(names, name)
		} else {
			names = append(names, set.Strings(field)...)
		}
	}
	for i, name := range names {
		names[i] = dataset.CleanName(name)
	}
	slices.Sort(names)
	return &ExcludedColumns{AllUnlisted: set.Has("columns") && !set.Has(namingField), Names: slices.Compact(names)}, set.Err()
}

// FindRegression returns a phrase that says how s is worse than current, or "" if it may replace current.
func (s *Summary) FindRegression(current *Summary) string {
	if loss := s.findColumnLoss(current); loss != "" {
		return loss
	}
	currentRowCount := cmp.Or(current.TrainingRows, current.HeldOutRows)
	// Held-out counts substitute for an unknown training count. The held-out fraction depends on the kind.
	compareHeldOut := (s.TrainingRows == 0 || current.TrainingRows == 0) && s.HeldOutRows > 0 && s.Kind == current.Kind
	switch {
	case s.TrainingRows > 0 && s.TrainingRows*maxRowReduction < currentRowCount:
		return fmt.Sprintf("has %d training rows, under a tenth of %d", s.TrainingRows, currentRowCount)
	case compareHeldOut && s.HeldOutRows*maxRowReduction < current.HeldOutRows:
		return fmt.Sprintf("was calibrated on %d training rows, under a tenth of %d", s.HeldOutRows, current.HeldOutRows)
	case current.HeldOut && !s.HeldOut:
		return "lacks a held-out calibration"
	}
	return ""
}

// findColumnLoss describes the columns of current that s neither reads nor excluded, or returns "".
func (s *Summary) findColumnLoss(current *Summary) string {
	excluded := cmp.Or(s.Excluded, new(ExcludedColumns))
	if excluded.AllUnlisted {
		return ""
	}
	// Columns are matched by position if current has no names, or if s has a single unnamed one.
	if current.Columns == nil || (s.Columns == nil && s.ColumnCount == 1 && current.ColumnCount == 1) {
		// An exclusion that the current version also had does not account for a missing column.
		newExclusionCount := 0
		if current.Excluded != nil {
			newExclusionCount = max(0, len(excluded.Names)-len(current.Excluded.Names))
		}
		if s.ColumnCount+newExclusionCount < current.ColumnCount {
			return fmt.Sprintf("lost a column: it has %d of %d", s.ColumnCount, current.ColumnCount)
		}
		return ""
	}
	// Each name accounts for one column, because current may have names that differ only in case.
	lost := slices.Clone(current.Columns)
	for _, name := range slices.Concat(s.Columns, excluded.Names) {
		if i := dataset.FindName(lost, name); i >= 0 {
			lost = slices.Delete(lost, i, i+1)
		}
	}
	switch len(lost) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("lost the column %.80q", lost[0])
	}
	const maxListedColumns = 10 // keeps the message short for a wide table
	return fmt.Sprintf("lost %d columns, including %.80q", len(lost), lost[:min(len(lost), maxListedColumns)])
}
