package detector

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/dataset"
	"latentd/internal/detector/incident"
	"latentd/internal/detector/stream"
	"latentd/internal/models"
	"latentd/internal/numeric"
)

// Direction is the sign of the deviations that count as anomalies.
type Direction string

// The directions.
const (
	Both Direction = "both"
	Up   Direction = "up"
	Down Direction = "down"
)

// GetSamplingInterval returns the interval between the training rows, or 0 if it is unknown.
func (d *Detector) GetSamplingInterval() time.Duration {
	if d.Schema == nil {
		return 0
	}
	return d.Schema.SamplingInterval
}

func (d *Detector) computeThresholds(options ScoreOptions) incident.Thresholds {
	interval := options.FalseIncidentInterval.CountRows(d.GetSamplingInterval())
	window := d.Window
	if model, isAdaptive := d.Model.(AdaptiveModel); isAdaptive {
		window = model.GetClusterWindow()
	}
	return incident.NewThresholds(cmp.Or(interval, incident.DefaultInterval), window)
}

func (o ScoreOptions) hasFilters() bool { return o.Directions != nil || o.MinDeviations != nil }

// getMinEvidenceScore returns the anomaly score from which options need the columns of a row.
func (d *Detector) getMinEvidenceScore(options ScoreOptions) float64 {
	score := math.Inf(1)
	if options.Incidents {
		score = d.computeThresholds(options).Extend
	}
	if options.Explain || options.hasFilters() {
		score = min(score, math.Nextafter(-math.Log10(options.FalseAlarmRate), 0))
	}
	return score
}

// applyFilters reduces the score of each row that has evidence to the fraction that comes from the deviations that count.
func (d *Detector) applyFilters(streams []*stream.Stream, data *dataset.Data, assessment *Assessment, o ScoreOptions) {
	if !o.hasFilters() {
		return
	}
	isIgnored := func(c incident.Column) bool {
		deviation := c.Value - c.Expected // NaN, for a symbol, always counts
		if c.Index < len(o.Directions) && ((o.Directions[c.Index] == Up && deviation <= 0) || (o.Directions[c.Index] == Down && deviation >= 0)) {
			return true
		}
		return c.Index < len(o.MinDeviations) && math.Abs(deviation) < o.MinDeviations[c.Index]
	}
	filter := &incident.Filter{Scores: assessment.Scores, Evidence: assessment.Evidence, IsExcluded: isIgnored, HasMemory: d.Input().Ordered}
	if !filter.HasMemory { // the session may have no streams
		new(incident.Tracker).ApplyFilter(filter, dataset.Span{To: data.RowCount()})
		return
	}
	for sequence, s := range streams {
		ensureTracker(s).ApplyFilter(filter, data.SequenceSpan(sequence))
	}
}

// ensureTracker returns the tracker of s, which it creates if there is none.
func ensureTracker(s *stream.Stream) *incident.Tracker {
	if s.Tracker == nil {
		s.Tracker = new(incident.Tracker)
	}
	return s.Tracker
}

// trackIncidents advances the tracker of each stream, and returns the incidents if options request them.
func (d *Detector) trackIncidents(streams []*stream.Stream, data *dataset.Data, assessment *Assessment, options ScoreOptions, raisesScores bool) []incident.Incident {
	input := &incident.Input{
		Thresholds: d.computeThresholds(options), Data: data, Scores: assessment.Scores, Evidence: assessment.Evidence,
		RunLengths: d.RunLengths, RaisesScores: raisesScores,
	}
	incidents := []incident.Incident{}
	for sequence, s := range streams {
		incidents = ensureTracker(s).Track(incidents, input, sequence)
	}
	if !options.Incidents {
		return nil
	}
	return incidents
}

// addAssessment completes the result of a model that has a Calibration with the filters, the incidents and the band.
func (d *Detector) addAssessment(ctx context.Context, result *Result, session *stream.Session, data *dataset.Data, histories []models.StreamHistory, options ScoreOptions) (err error) {
	if options.Band {
		if result.Band, err = d.computeBand(ctx, data, histories, options.FalseAlarmRate); err != nil {
			return err
		}
	}
	if !options.Incidents && !options.hasFilters() {
		return nil
	}
	options.Explain = false
	assessment := &Assessment{Scores: result.AnomalyScores}
	explainer := d
	if options.hasFilters() && d.Window > 1 {
		// The state holds no earlier rows of the window, so an attribution over it would make scores depend on the chunks.
		explainer = new(*d)
		explainer.Window = 1
	}
	if err := explainer.collectEvidence(ctx, assessment, data, histories, result.LogDensities, d.getMinEvidenceScore(options)); err != nil {
		return err
	}
	if options.hasFilters() {
		d.applyFilters(session.Streams, data, assessment, options)
		result.Rows = decideScores(assessment.Scores, options.FalseAlarmRate)
	}
	if options.Incidents {
		result.Incidents = d.trackIncidents(session.Streams, data, assessment, options, false)
	}
	return nil
}

// collectEvidence adds evidence for each row whose score is at least minScore, with columns if the model can explain it.
func (d *Detector) collectEvidence(ctx context.Context, assessment *Assessment, data *dataset.Data, histories []models.StreamHistory, logDensities []float64, minScore float64) (err error) {
	var rows []int
	for row, score := range assessment.Scores {
		if score >= minScore {
			rows = append(rows, row)
		}
	}
	explanations := make([]Explanation, len(rows))
	if d.CanExplain() {
		if explanations, err = d.explainRows(ctx, data, histories, rows, logDensities, math.Pow(10, -minScore)); err != nil {
			return err
		}
	}
	var columns []incident.Column
	for i, row := range rows {
		cause := incident.Deviation
		if d.isUnseenSymbol(data, row, logDensities) {
			cause = incident.UnseenEvent
		}
		columns = convertDeviations(columns[:0], explanations[i].Columns, data)
		if err := assessment.AddEvidence(ctx, row, cause, columns); err != nil {
			return err
		}
	}
	return nil
}

// isUnseenSymbol reports whether a row holds a symbol that is not in the model's vocabulary.
func (d *Detector) isUnseenSymbol(data *dataset.Data, row int, logDensities []float64) bool {
	if data.Symbols == nil || math.IsNaN(data.Values[0][row]) {
		return false
	}
	if vocabulary, hasVocabulary := d.Model.(models.Vocabulary); hasVocabulary {
		return !vocabulary.HasSymbol(data.Symbols[int(data.Values[0][row])])
	}
	return math.IsInf(logDensities[row], -1)
}

// convertDeviations appends the columns of an explanation. A contribution is z², raised as needed to keep their order.
func convertDeviations(columns []incident.Column, deviations []Deviation, data *dataset.Data) []incident.Column {
	var contribution float64
	for _, deviation := range slices.Backward(deviations) {
		contribution = max(math.Nextafter(contribution, math.Inf(1)), deviation.Z*deviation.Z)
		column := incident.Column{Index: deviation.Column, Contribution: contribution, Value: deviation.Value, Expected: deviation.Expected}
		if symbols := data.GetStrings(deviation.Column); symbols != nil {
			column.Symbol, column.ExpectedSymbol = symbols[int(deviation.Value)], deviation.Mode
			column.Value, column.Expected = math.NaN(), math.NaN()
		}
		columns = append(columns, column)
	}
	return columns
}

// convertEvidence returns the explanation of each row of assessment that is flagged at falseAlarmRate.
func convertEvidence(assessment *Assessment, data *dataset.Data, falseAlarmRate float64) []Explanation {
	explanations := []Explanation{}
	for _, evidence := range assessment.Evidence {
		if !(math.Exp(-assessment.Scores[evidence.Row]*math.Ln10) <= falseAlarmRate) {
			continue
		}
		explanation := Explanation{Row: evidence.Row}
		for _, c := range evidence.Columns {
			z := math.Sqrt(c.Contribution)
			if c.Value < c.Expected {
				z = -z
			}
			explanation.Columns = append(explanation.Columns, Deviation{c.Index, data.Values[c.Index][evidence.Row], c.Expected, z, c.ExpectedSymbol})
		}
		explanations = append(explanations, explanation)
	}
	return explanations
}

// computeBand returns the mean of each cell given the row's other cells and the history, ± its Gaussian quantile.
func (d *Detector) computeBand(ctx context.Context, data *dataset.Data, histories []models.StreamHistory, pValue float64) (*Band, error) {
	band, err := NewBand(ctx, data.RowCount(), data.ColumnCount()+1)
	if err != nil {
		return nil, err
	}
	expected, err := d.Model.(models.Explainer).Explain(ctx, data, models.InferenceOptions{Histories: histories}, numeric.Range(data.RowCount()))
	if err != nil {
		return nil, err
	}
	z, columnCount := -distuv.UnitNormal.Quantile(pValue/2), max(data.ColumnCount(), len(expected.Mean))
	for j, means := range expected.Mean {
		for row, mean := range means {
			halfWidth := z * expected.SD[j][row]
			band.Expected[j][row], band.Lower[j][row], band.Upper[j][row] = mean, mean-halfWidth, mean+halfWidth
		}
	}
	return &Band{band.Expected[:columnCount], band.Lower[:columnCount], band.Upper[:columnCount]}, nil
}
