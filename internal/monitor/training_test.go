package monitor

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/detector"
	"latentd/internal/models"
	"latentd/internal/store"
)

// inspectEntity calls inspect with the restored entity of a monitor without entity columns.
func (f *fixture) inspectEntity(inspect func(*writer, *Monitor, *entity) error) {
	f.t.Helper()
	m := f.getMonitor()
	_, err := f.runByLabels(f.t.Context(), m, []string{"{}"}, createNone, getUnitWeight, func(w *writer, e *entity, _ int) error {
		if err := w.restoreStream(m, e, nil); err != nil {
			return err
		}
		return inspect(w, m, e)
	})
	requireNoError(f.t, err)
}

func (f *fixture) getTrainingRows() (rowCount int) {
	f.inspectEntity(func(_ *writer, _ *Monitor, e *entity) error {
		rowCount = e.scoring.ownModel.TrainingRows
		return nil
	})
	return rowCount
}

// formatSeason returns rows of a season of 8 hours, with a fault at faultRow.
func formatSeason(from, to, faultRow int) string {
	return formatRows("value", from, to, func(row int) string {
		level := 20 + 6*math.Sin(2*math.Pi*float64(row)/480)
		if row >= faultRow && row < faultRow+20 {
			level += 40
		}
		return fmt.Sprint(level + getNoise(1, row))
	})
}

func TestOwnModelsDoNotDependOnBatches(t *testing.T) {
	const rowCount, faultRow = 2000, 700
	f := newFixture(t)
	var pValues [2][]float64
	var summaries [2]string
	for i, maxSize := range []int{rowCount, 97} {
		f.put(`{"warmup": 100, "retrain": {"every": "6h", "history": "20h"}}`)
		for from, size := 0, maxSize; from < rowCount; from, size = from+size, (size*31)%maxSize+1 {
			pValues[i] = append(pValues[i], f.observe(formatSeason(from, min(from+size, rowCount), faultRow)).PValues...)
			if size%2 == 0 {
				f.evictAll()
			}
		}
		summaries[i] = fmt.Sprint(f.getTrainingRows())
		requireNoError(t, f.Delete(t.Context(), "m", store.Conditions{}))
	}
	if !floats.Same(pValues[0], pValues[1]) || summaries[0] != summaries[1] {
		t.Errorf("the results depend on the batches, and the models have %s training rows", summaries)
	}
	if !math.IsNaN(pValues[0][99]) || math.IsNaN(pValues[0][100]) || pValues[0][faultRow] > 1e-4 {
		t.Errorf("the p-values are %v at the end of the warm-up and %v at the fault", pValues[0][99:101], pValues[0][faultRow])
	}
}

func TestRetrainingLearnsSeason(t *testing.T) {
	const rowCount, measuredRows = 12_000, 2000
	f := newFixture(t)
	f.put(`{}`)
	got := f.observe(formatSeason(0, rowCount, rowCount))
	// The density of the noise alone is the best possible, which takes a model that has learned the season.
	var regret float64
	for row := rowCount - measuredRows; row < rowCount; row++ {
		regret += (-(math.Pow(getNoise(1, row), 2)+math.Log(2*math.Pi))/2 - got.LogDensities[row]) / measuredRows
	}
	if trainingRows := f.getTrainingRows(); trainingRows < 1000 || regret > 0.04 {
		t.Errorf("the model has %d training rows, and a mean log density %.3f below the true one", trainingRows, regret)
	}
}

func TestWorseCandidateIsRejected(t *testing.T) {
	f := newFixture(t)
	f.put(`{"warmup": 300}`)
	f.observe(formatLevel(0, 300, 0))
	f.observe(formatLevel(300, 440, 0))
	f.inspectEntity(func(w *writer, m *Monitor, e *entity) error {
		h, err := w.readHistory(m, e)
		if err != nil {
			return err
		}
		floats.Scale(30, h.Values[0][:h.findHoldout().From]) // as if the history had been much noisier
		fitted, err := fitReplacement(t.Context(), h, e)
		if fitted != nil {
			t.Error("the candidate was accepted")
		}
		return err
	})
}

func TestIsNoWorse(t *testing.T) {
	const rowCount = 200
	for _, test := range []struct {
		name                           string
		gain                           float64
		candidateAlarms, presentAlarms int
		want                           bool
	}{
		{"better", 0.1, 2, 2, true},
		{"lower likelihood", -0.01, 0, 2, false},
		{"more alarms, within the calibration", 0.1, 4, 0, true},
		{"too many alarms", 0.1, 9, 2, false},
		{"fewer alarms than a miscalibrated model", 0.1, 9, 20, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			result := detector.Result{Scores: &models.Scores{LogDensities: slices.Repeat([]float64{test.gain}, rowCount)}}
			result.Rows.Flags = make([]float64, rowCount)
			floats.AddConst(1, result.Rows.Flags[:test.candidateAlarms])
			rows := make([]logRow, rowCount)
			for i := range test.presentAlarms {
				rows[i].flags = isRare
			}
			if got := isNoWorse(&result, rows, make([]bool, rowCount)); got != test.want {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestRetrainKeepsOpenIncident(t *testing.T) {
	f := newFixture(t)
	f.put(`{"false_incident_interval": 1e6}`)
	f.observe(formatSeason(0, 440, 1000))
	id := f.observe(formatLevel(440, 445, 100)).Incidents[0].ID
	f.inspectEntity(func(w *writer, m *Monitor, e *entity) error {
		h, err := w.readHistory(m, e)
		if err != nil {
			return err
		}
		fitted, err := fitCandidate(t.Context(), h, len(h.rows))
		if err == nil {
			e.replaceModel(m, fitted)
		}
		return err
	})
	f.evictAll()
	got := f.observe(formatLevel(445, 446, 100)).Incidents
	if trainingRows := f.getTrainingRows(); trainingRows != 440 || len(got) != 1 || got[0].ID != id || got[0].EndRow != 445 {
		t.Errorf("a model of %d rows reports %+v, want one of 440 to extend the incident %s", trainingRows, got, id)
	}
}

func TestHistoryExcludesIncidentsAndSilences(t *testing.T) {
	f := newFixture(t)
	f.put(`{"false_incident_interval": 1e6}`)
	f.observe(formatLevel(0, 320, 0))
	id := f.observe(formatLevel(320, 330, 50)).Incidents[0].ID
	f.observe(formatLevel(330, 400, 0))
	requireNoError(t, f.AddSilence("m", Silence{Start: getRowTime(10), End: getRowTime(14), CreatedAt: time.Now()}))
	found, err := f.GetIncident(t.Context(), id)
	requireNoError(t, err)
	incidentRows := int(found.EndRow - found.StartRow + 1)
	for _, test := range []struct {
		feedback Feedback
		want     int
	}{{"", 395 - incidentRows}, {Normal, 395}, {Fault, 395 - incidentRows}} {
		_, err := f.SetFeedback(t.Context(), id, test.feedback)
		requireNoError(t, err)
		f.inspectEntity(func(w *writer, m *Monitor, e *entity) error {
			h, err := w.readHistory(m, e)
			if err != nil {
				return err
			}
			data := h.selectTrainingData(len(h.rows))
			if hasFault := floats.Max(data.Values[0]) > 40; data.RowCount() != test.want || hasFault != (test.feedback == Normal) {
				t.Errorf("with the feedback %q there are %d training rows up to %v, want %d", test.feedback, data.RowCount(), floats.Max(data.Values[0]), test.want)
			}
			return nil
		})
	}
}

func TestOwnModelOmitsEmptyColumns(t *testing.T) {
	f := newFixture(t)
	f.put(`{"columns": ["a", "b"], "warmup": 100}`)
	formatCells := func(row int) string { return fmt.Sprint(",", getNoise(1, row)+float64(row/120*100)) }
	f.observe(formatRows("a,b", 0, 110, formatCells))
	f.observe(formatRows("a,b", 110, 120, formatCells))
	f.evictAll()
	got := f.observe(formatRows("a,b", 120, 121, formatCells)).Incidents
	if len(got) != 1 || got[0].OpeningColumn != "b" {
		t.Errorf("the incidents are %+v, want one in the column b", got)
	}
}

func TestOwnModelsReadUntimedRowsAndEvents(t *testing.T) {
	for name, formatCell := range map[string]func(row int) string{
		"numbers": func(row int) string { return fmt.Sprint(getNoise(1, row) + float64(row/299*100)) },
		"events":  func(row int) string { return []string{"open", "read", "close", "crash"}[max(row%3, row/299*3)] },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.put(`{"warmup": 100}`)
			var got *Observations
			for from := 0; from < 300; from += 30 {
				text := "value\n"
				for row := from; row < from+30; row++ {
					text += formatCell(row) + "\n"
				}
				f.evictAll()
				got = f.observe(text)
			}
			if got.Flags[29] != 1 || floats.Sum(got.Flags) > 4 {
				t.Errorf("the flags are %v, want the last row anomalous", got.Flags)
			}
		})
	}
}

func TestRebaselineAcceptsLevel(t *testing.T) {
	f := newFixture(t)
	f.put(`{"false_incident_interval": 1e6}`)
	f.observe(formatLevel(0, 300, 0))
	f.observe(formatLevel(300, 340, 30))
	described, err := f.Rebaseline(t.Context(), f.getMonitor(), nil)
	requireNoError(t, err)
	f.evictAll()
	if got := f.observe(formatLevel(340, 400, 30)); described.Status != "normal" || len(got.Incidents) > 0 {
		t.Errorf("the entity is %s, and then has the incidents %+v", described.Status, got.Incidents)
	}
	f.assertNotifications("opened deviation", "resolved deviation")
}
