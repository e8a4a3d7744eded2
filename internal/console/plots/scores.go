package plots

import (
	"context"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/incident"
	"latentd/internal/memory"
	"latentd/internal/models"
)

// rowScores holds the per-row results. A field is nil if the model does not compute it.
type rowScores struct {
	assignments, logDensities, pValues []float64
	// anomalies lists the rows that are drawn as crosses, and mild the anomalies that are drawn as small dots.
	anomalies, mild []int
	crossLegend     string
	// The other fields are set only for a timeline. responsibleColumns is indexed by row.
	band               *detector.Band
	incidents          []incident.Incident
	responsibleColumns map[int][]int
}

// CanScore reports whether a model can score a table by itself, which a regression on a list of targets cannot.
func CanScore(document *catalog.Document) bool {
	if _, ok := document.Model.(Regressor); ok {
		return document.Model.Input().Target != ""
	}
	return document.CanScore()
}

// ScoreDataset reserves memory and scores data as new streams, without recording metrics.
func ScoreDataset(ctx context.Context, document *catalog.Document, data *dataset.Data, options detector.ScoreOptions) (detector.Result, error) {
	if err := memory.Reserve(ctx, catalog.EstimateInferenceMemory(data, document.Input().HistoryLength)); err != nil {
		return detector.Result{}, err
	}
	return document.Score(ctx, data, "", options)
}

// assignGroups sets the most probable component or state of each row, if the model has either.
func (d *drawing) assignGroups() error {
	var infer func(context.Context, *dataset.Data, models.InferenceOptions) (*models.Posterior, error)
	switch model := d.Document.Model.(type) {
	case models.Classifier:
		infer = model.Classify
	case models.SequenceModel:
		infer = model.Viterbi
	default:
		return nil
	}
	if err := memory.Reserve(d.ctx, catalog.EstimateInferenceMemory(d.Data, d.Document.Input().HistoryLength)); err != nil {
		return err
	}
	posterior, err := infer(d.ctx, d.Data, models.InferenceOptions{Fields: models.FieldMask{"component", "path"}})
	if err == nil {
		d.assignments = posterior.Assignments
	}
	return err
}

// scoreRows assigns and scores the rows.
func (d *drawing) scoreRows() error {
	if err := d.assignGroups(); err != nil || !CanScore(d.Document) {
		return err
	}
	options := d.Detection
	options.Fields = models.FieldMask{"log_density", "p_value", "anomaly"}
	if d.hasTimeline() && d.Document.IsCalibrated() {
		options.Incidents, options.Explain, options.Band = true, d.Document.CanExplain() && len(d.names) > 1, d.canDrawBand()
	}
	result, err := ScoreDataset(d.ctx, d.Document, d.Data, options)
	if err != nil {
		return err
	}
	if d.Document.HasFailedValidation() {
		d.addNote("No anomalies are marked, because the model failed forward validation.")
	}
	if !d.Document.IsCalibrated() {
		d.logDensities = result.LogDensities
		return nil
	}
	d.pValues = result.Rows.PValues
	d.classifyAnomalies(result.Rows.Flags)
	d.band, d.incidents = result.Band, result.Incidents
	d.indexResponsibleColumns(result.Explanations)
	if options.Incidents {
		d.addNote("%s.", FormatCount(len(d.incidents), "incident", "incidents"))
	}
	return nil
}

// classifyAnomalies keeps the false alarms of a large dataset from hiding the faults. If there are too many anomalies for
// crosses, it classifies as mild those whose p-value a few dozen normal rows are expected to reach.
func (d *drawing) classifyAnomalies(flags []float64) {
	const maxCrosses, expectedFalseAlarms = 300, 50
	limit, rows := 1.0, d.Data.RowCount()
	if floats.Count(func(flag float64) bool { return flag == 1 }, flags) > maxCrosses {
		limit = math.Pow10(int(math.Floor(math.Log10(expectedFalseAlarms / float64(rows)))))
	}
	for row, flag := range flags {
		if flag == 1 && d.pValues[row] <= limit {
			d.anomalies = append(d.anomalies, row)
		} else if flag == 1 {
			d.mild = append(d.mild, row)
		}
	}
	d.crossLegend = "anomaly"
	if d.mild != nil {
		d.crossLegend += ", p ≤ " + formatPowerOfTen(math.Round(math.Log10(limit)))
	}
	d.addNote("%s in %s, at a false alarm rate of %g.",
		FormatCount(len(d.anomalies)+len(d.mild), "anomaly", "anomalies"), FormatCount(rows, "row", "rows"), d.Detection.FalseAlarmRate)
}

// getRowColor returns nil for a mild anomaly, because the row's dot would hide its marker.
func (d *drawing) getRowColor(row int) color.Color {
	if _, mild := slices.BinarySearch(d.mild, row); mild {
		return nil
	}
	if d.assignments == nil {
		return slate
	}
	return tintColor(getPaletteColor(int(d.assignments[row])), 0.55)
}

// addRows draws the rows in the plane of two columns. Their crosses are added later, over the model.
func (d *drawing) addRows(p *panel, xs, ys []float64) {
	if d.assignments == nil {
		d.addLegendEntry("rows", dot, slate)
	}
	if len(xs) > maxScatterPoints {
		d.addNote("The rows are downsampled, except for outliers and anomalies.")
	}
	d.addMildAnomalies(p, func(row int) (x, y float64) { return xs[row], ys[row] })
	p.add(func(s surface) { s.drawScatter(xs, ys, d.getRowColor) })
}

func (d *drawing) newRowLocator(horizontal, vertical int) func(row int) (x, y float64) {
	return func(row int) (x, y float64) { return d.Data.Values[horizontal][row], d.Data.Values[vertical][row] }
}

func (d *drawing) addMildAnomalies(p *panel, position func(row int) (x, y float64)) {
	if d.mild != nil {
		d.addLegendEntry("mild anomaly", smallDot, tintColor(alarm, 0.6))
		p.add(func(s surface) { s.markAll(d.mild, position, smallDot, tintColor(alarm, 0.6)) })
	}
}

func (d *drawing) addCrosses(p *panel, position func(row int) (x, y float64)) {
	if d.anomalies != nil {
		d.addLegendEntry(d.crossLegend, cross, alarm)
		p.add(func(s surface) { s.markAll(d.anomalies, position, cross, alarm) })
	}
}

func (d *drawing) addAnomalies(p *panel, position func(row int) (x, y float64)) {
	d.addMildAnomalies(p, position)
	d.addCrosses(p, position)
}

// addTrackAnomalies marks, on a track of the timeline, the visible anomalies for which column is responsible.
func (d *drawing) addTrackAnomalies(p *panel, column int, position func(row int) (x, y float64)) {
	d.addAnomalies(p, func(row int) (x, y float64) {
		if !d.isRowVisible(row) || !d.isResponsible(row, column) {
			return math.NaN(), math.NaN()
		}
		return position(row)
	})
}
