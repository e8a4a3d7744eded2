package monitor

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"unsafe"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/stream"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/models"
)

const (
	// A candidate is validated on the newest rows: holdoutFraction of the history, within these bounds.
	holdoutFraction                = 0.2
	minHoldoutRows, maxHoldoutRows = 20, 2000
	// validationRate is the p-value at which two models' false alarms are counted.
	validationRate = 0.01
	// maxLogDensityGain bounds the weight of one row in the comparison of two models, in nats.
	maxLogDensityGain = 5
)

// candidate is a fitted model with a stream that has read the entity's history.
type candidate struct {
	scoringState
	text []byte
}

// fitModel fits a model to the history of e, and makes it the entity's unless the present one validates better. It
// reports false if it must be called again later, because memory is not available now.
func (w *writer) fitModel(m *Monitor, e *entity) (isDone bool, err error) {
	ctx := w.Memory.NewContext(context.Background())
	defer ctx.Reservation.Release()
	rowBytes := 2*int(unsafe.Sizeof(logRow{})) + 3*(rowHeaderBytes+8*m.countOwnColumns())
	if err := ctx.Reserve(m.countHistoryRows(e) * int64(rowBytes)); err != nil {
		return w.skipFit(m, e, err)
	}
	h, err := w.readHistory(m, e)
	if err != nil {
		return false, err
	}
	var fitted *candidate
	if e.scoring == nil {
		fitted, err = fitCandidate(ctx, h, len(h.rows))
	} else {
		fitted, err = fitReplacement(ctx, h, e)
	}
	e.trainingRowCount = int64(len(h.rows))
	if err != nil {
		return w.skipFit(m, e, err)
	}
	e.fitRowCount, e.fitTime = e.rowCount, e.lastTime
	if fitted != nil {
		e.replaceModel(m, fitted)
	}
	return true, nil
}

// replaceModel makes fitted the model of e, which keeps its open incidents.
func (e *entity) replaceModel(m *Monitor, fitted *candidate) {
	if e.scoring != nil && slices.Equal(e.scoring.columnIndices, fitted.columnIndices) {
		fitted.stream.Tracker = e.scoring.stream.Tracker
	}
	fitted.rowCount, fitted.lastTime, fitted.snapshotCount = e.rowCount, e.lastTime, e.snapshotCount
	fitted.streamBytes = fitted.stream.Size()
	e.scoring = new(fitted.scoringState)
	e.pending.monitor, e.pending.model, e.pending.needsSnapshot = m, fitted.text, true
}

// skipFit handles the failure of a fit. The entity keeps its model, and its observations are accepted.
func (w *writer) skipFit(m *Monitor, e *entity, cause error) (isDone bool, err error) {
	if isClientError(cause, apierror.Busy) {
		return false, nil
	}
	w.fitWarnings.Do(func() {
		w.Log.Warn("an entity's model was not fitted, and will be after more observations", "monitor", m.Name, "entity", e.labels, "error", cause)
	})
	e.fitRowCount, e.fitTime = e.rowCount, e.lastTime
	return true, nil
}

var errNoTrainingRows = errors.New("incidents and silences cover all of the history")

// fitCandidate fits "auto" to the first rowCount rows of h.
func fitCandidate(ctx context.Context, h *history, rowCount int) (*candidate, error) {
	data := h.selectTrainingData(rowCount)
	if data == nil {
		return nil, errNoTrainingRows
	}
	options := new(fields.Set)
	options.Check("ordered", options.AddText("ordered", "true"))
	fit, err := catalog.PrepareFit("auto", options, nil)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(memory.Reserve(ctx, fit.EstimateMemory(data)), fit.Check(data)); err != nil {
		return nil, err
	}
	document, _, err := fit.Run(memory.WithoutReservation(ctx), data, func(models.Progress) {})
	if err != nil {
		return nil, err
	}
	fitted := &candidate{scoringState: scoringState{columnIndices: h.columnIndices}}
	if fitted.text, err = document.MarshalJSON(); err != nil {
		return nil, err
	}
	fitted.stream = fitted.setOwnModel(document, len(fitted.text))
	return fitted, nil
}

// fitReplacement returns a candidate for an entity that has a model, or nil if that model is to stay. The candidate is
// fitted without the newest rows, and then scores them as the present model did when they arrived.
func fitReplacement(ctx context.Context, h *history, e *entity) (*candidate, error) {
	hasSameColumns := slices.Equal(h.columnIndices, e.scoring.columnIndices)
	if !hasSameColumns && len(e.openIncidents) == 0 { // densities of different columns cannot be compared
		return fitCandidate(ctx, h, len(h.rows))
	}
	if !hasSameColumns {
		return nil, nil
	}
	holdout := h.findHoldout()
	fitted, err := fitCandidate(ctx, h, holdout.From)
	if err != nil {
		return nil, err
	}
	data := h.Slice(holdout)
	data.Schema = fitted.ownModel.Schema
	result, err := fitted.ownModel.ScoreStreams(memory.WithoutReservation(ctx), data, []*stream.Stream{fitted.stream}, detector.ScoreOptions{FalseAlarmRate: validationRate})
	if err != nil || !isNoWorse(&result, h.rows[holdout.From:], h.isExcluded[holdout.From:]) {
		return nil, err
	}
	return fitted, nil
}

// findHoldout returns the newest rows of h. Its size counts only those that are not excluded.
func (h *history) findHoldout() dataset.Span {
	remainingCount := max(minHoldoutRows, min(maxHoldoutRows, int(holdoutFraction*float64(len(h.rows)))))
	from := len(h.rows)
	for ; from > len(h.rows)/2 && remainingCount > 0; from-- {
		if !h.isExcluded[from-1] {
			remainingCount--
		}
	}
	return dataset.Span{From: from, To: len(h.rows)}
}

// isNoWorse reports whether a candidate's result for rows has at least the log-likelihood of the model that scored them,
// and no more false alarms than that model had or than a calibrated one may have.
func isNoWorse(result *detector.Result, rows []logRow, isExcluded []bool) bool {
	var rowCount, gain, candidateAlarmCount, presentAlarmCount float64
	for i, row := range rows {
		rowGain := result.LogDensities[i] - float64(row.logDensity)
		if isExcluded[i] || math.IsNaN(rowGain) || math.IsNaN(result.Rows.Flags[i]) {
			continue
		}
		rowCount++
		gain += max(-maxLogDensityGain, min(rowGain, maxLogDensityGain))
		candidateAlarmCount += result.Rows.Flags[i]
		if row.flags&isRare != 0 {
			presentAlarmCount++
		}
	}
	expectedCount := validationRate * rowCount
	calibratedLimit := expectedCount + 2*math.Sqrt(expectedCount) // two standard deviations of a Poisson count
	return rowCount >= minHoldoutRows/2 && gain >= 0 && candidateAlarmCount <= max(presentAlarmCount, calibratedLimit)
}
