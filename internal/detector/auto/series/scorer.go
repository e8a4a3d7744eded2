package series

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/incident"
	"latentd/internal/detector/stream"
	"latentd/internal/numeric"
)

// scorer holds the results for one row at a time.
type scorer struct {
	*Model
	state *state
	data  *dataset.Data

	localClock float64
	// These have one element per column. A residual is NaN if the row gives none, and expected is before the inverse transform.
	residuals, expected, previousReadings, stepCounts []float64
	features                                          [featureCount][]float64
	// missing lists the columns that have no residual.
	missing []int
	// bins holds the row's bin in each distribution.
	bins       []byte
	workspaces []viewWorkspace
	// mainView is the index of the view with the smallest p-value.
	mainView int
}

// scorerPool holds scorers without a model, because a monitor scores one row at a time.
var scorerPool = sync.Pool{New: func() any { return new(scorer) }}

// acquireScorer returns a scorer from scorerPool, which the caller must release.
func (m *Model) acquireScorer(data *dataset.Data) *scorer {
	s := scorerPool.Get().(*scorer)
	if len(s.residuals) != len(m.Baselines) {
		columns := numeric.NewColumns(4+featureCount, len(m.Baselines))
		s.residuals, s.expected, s.previousReadings, s.stepCounts = columns[0], columns[1], columns[2], columns[3]
		s.features = [featureCount][]float64(columns[4:])
	}
	s.Model, s.data, s.bins = m, data, slices.Grow(s.bins[:0], len(m.Views)+1)[:len(m.Views)+1]
	return s
}

func (s *scorer) release() {
	s.Model, s.state, s.data, s.workspaces = nil, nil, nil, nil
	scorerPool.Put(s)
}

// Assess implements detector.CalibratedModel.
func (m *Model) Assess(ctx context.Context, data *dataset.Data, streams []*stream.Stream, options detector.AssessOptions) (_ *detector.Assessment, err error) {
	results := numeric.NewColumns(2, data.RowCount())
	assessment, s := &detector.Assessment{LogDensities: results[0], Scores: results[1]}, m.acquireScorer(data)
	defer s.release()
	if options.BandPValue > 0 {
		if assessment.Band, err = detector.NewBand(ctx, data.RowCount(), data.ColumnCount()); err != nil {
			return nil, err
		}
	}
	for sequence := range streams {
		if s.state, err = m.loadState(ctx, streams[sequence]); err != nil {
			return nil, err
		}
		if err := s.assessRows(ctx, assessment, data.SequenceSpan(sequence), options); err != nil {
			return nil, err
		}
	}
	return assessment, nil
}

func (s *scorer) assessRows(ctx context.Context, assessment *detector.Assessment, rows dataset.Span, options detector.AssessOptions) error {
	const valuesPerCheck = 4096 // between checks for cancellation
	rowsPerCheck, bandRatio := max(1, valuesPerCheck/len(s.Baselines)), 0.0
	if assessment.Band != nil {
		bandRatio = distuv.UnitNormal.Quantile(options.BandPValue/2) / distuv.UnitNormal.Quantile(bandQuantile)
	}
	var columns []incident.Column
	for row := rows.From; row < rows.To; row++ {
		if row%rowsPerCheck == rowsPerCheck-1 && ctx.Err() != nil {
			return ctx.Err()
		}
		hasReading := s.computeFeatures(row)
		if assessment.Band != nil {
			s.writeBand(assessment.Band, row, bandRatio)
		}
		if !hasReading {
			assessment.Scores[row] = math.NaN()
			continue
		}
		score := s.computeScore()
		assessment.Scores[row], assessment.LogDensities[row] = score, s.computeLogDensity(row)
		needsEvidence := score >= options.MinEvidenceScore
		if needsEvidence {
			columns = s.attribute(columns[:0], row)
		}
		cause := incident.Deviation
		if s.isAdaptive() && s.adapt(score) {
			cause = incident.LevelShift
		}
		if needsEvidence {
			if err := assessment.AddEvidence(ctx, row, cause, columns); err != nil {
				return err
			}
		}
	}
	return nil
}

// computeFeatures reads a row into s, and reports whether it has any reading.
func (s *scorer) computeFeatures(row int) (hasReading bool) {
	clock := s.readClock(s.data, row, s.state.clock)
	s.state.clock, s.localClock, s.missing = clock, s.convertToLocal(clock), s.missing[:0]
	profiles := s.state.profiles
	for j := range s.Baselines {
		c, state, reading := &s.Baselines[j], &s.state.columns[j], s.data.Values[j][row]
		seasonal, edge := c.evaluateSeasons(profiles, s.localClock)
		profiles = profiles[c.countKnots():]
		stepCount := clock - state.lastClock
		if state.lastClock == unknownClock {
			stepCount = 1
		}
		s.previousReadings[j], s.stepCounts[j], s.expected[j], s.residuals[j] = state.last, stepCount, state.level+seasonal, math.NaN()
		var result features
		if !math.IsNaN(reading) {
			value := c.readValue(state, reading, clock, stepCount)
			hasReading = true
			if !math.IsNaN(value) {
				if edge > minEdgeZ*state.scale {
					seasonal += clip(c.computeResidual(value, s.expected[j]), edge)
				}
				s.residuals[j] = c.observe(state, &result, value-seasonal, seasonal, stepCount)
				s.expected[j] = state.level + seasonal
			}
		}
		if math.IsNaN(s.residuals[j]) {
			s.missing = append(s.missing, j)
		}
		for f, feature := range result {
			s.features[f][j] = feature
		}
	}
	return hasReading
}

// computeScore returns the anomaly score of the features, and sets s.bins and s.mainView.
func (s *scorer) computeScore() float64 {
	var combination combination
	var distance float64
	for i := range s.Views {
		v := &s.Views[i]
		if v.Smoothing != nil {
			distance = v.Smoothing.update(&s.state.smoothedDistance, distance)
		} else {
			distance = v.convertToDistance(v.measure(s.features[v.Feature], s.missing, s.getWorkspace(i, s.missing)), len(s.missing))
		}
		position := findPosition(distance)
		s.bins[i] = byte(position)
		combination.add(i, v.Weight*s.state.distributions[i].computeSurprisal(v, distance, position))
	}
	surprisal, last := combination.getSurprisal(), len(s.Views)
	position := findPosition(surprisal)
	s.bins[last], s.mainView = byte(position), combination.mainView
	return convertToScore(s.state.distributions[last].computeSurprisal(&combinedView, surprisal, position))
}

// getWorkspace returns the buffers that a view needs for the given missing columns, or nil if there are none.
func (s *scorer) getWorkspace(view int, missing []int) *viewWorkspace {
	if len(missing) == 0 || s.Views[view].factored == nil {
		return nil
	}
	if s.workspaces == nil {
		s.workspaces = make([]viewWorkspace, len(s.Views))
	}
	return &s.workspaces[view]
}

// computeLogDensity returns the log density of the row's readings if their residuals are independent Gaussians.
func (s *scorer) computeLogDensity(row int) (sum float64) {
	for j, residual := range s.residuals {
		if math.IsNaN(residual) {
			continue
		}
		c, scale := &s.Baselines[j], s.state.columns[j].scale
		z := clip(residual/scale, maxAbsValue)
		switch c.Transform { // the Jacobian
		case Log:
			scale *= math.Hypot(s.data.Values[j][row], c.Parameter)
		case Rate, Difference:
			scale *= s.stepCounts[j]
		}
		sum -= (z*z+numeric.Log2Pi)/2 + math.Log(scale)
	}
	return sum
}
