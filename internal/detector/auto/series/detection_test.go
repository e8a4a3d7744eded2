package series_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/detector"
	"latentd/internal/detector/incident"
	"latentd/internal/models/modeltest"
)

// listStrongIncidents omits the incidents that normal rows open at the default interval.
func listStrongIncidents(result detector.Result) []incident.Incident {
	return slices.DeleteFunc(slices.Clone(result.Incidents), func(i incident.Incident) bool { return i.MaxScore < 6 })
}

func TestFalseAlarmsAndIncidentsOnNormalStreams(t *testing.T) {
	const trainingRows, testRows, seedCount, incidentInterval = 2000, 20_000, 3, 1000
	for name, newSources := range map[string]func(seed uint64) []source{
		"Gaussian":       func(seed uint64) []source { return []source{newNoise(seed)} },
		"autoregression": func(seed uint64) []source { return []source{newAutoregression(seed, 0.9)} },
		"daily cycle":    func(seed uint64) []source { return []source{newTraffic(seed)} },
		"three columns": func(seed uint64) []source {
			return []source{newNoise(seed), newAutoregression(seed+10, 0.5), newTraffic(seed + 20)}
		},
		"log-normal": func(seed uint64) []source {
			noise := newNoise(seed)
			return []source{func(row int) float64 { return math.Exp(noise(row)) }}
		},
		"Student-t": func(seed uint64) []source {
			random := rand.New(rand.NewPCG(seed, 2))
			return []source{func(int) float64 {
				return random.NormFloat64() / math.Sqrt((random.ExpFloat64()+random.ExpFloat64())/2)
			}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			var rate, incidentRatio float64
			options := detector.ScoreOptions{FalseAlarmRate: 0.01, Incidents: true, FalseIncidentInterval: dataset.Extent{Rows: incidentInterval}}
			for seed := range uint64(seedCount) {
				data := simulate(trainingRows+testRows, newSources(seed)...)
				document, _ := catalogtest.Fit(t, "auto", "", sliceRows(data, 0, trainingRows))
				result := modeltest.Must(document.Score(t.Context(), sliceRows(data, trainingRows, data.RowCount()), "", options))
				rate += measureFlagRate(result, 0, testRows) / seedCount
				incidentRatio += float64(len(result.Incidents)) * incidentInterval / testRows / seedCount
			}
			t.Logf("false alarms %.4f, incidents %.2f", rate, incidentRatio)
			if rate < 0.005 || rate > 0.015 || incidentRatio < 0.5 || incidentRatio > 2 {
				t.Errorf("got %.2f%% false alarms at 1%%, and %.2f times the requested false incidents", 100*rate, incidentRatio)
			}
		})
	}
}

func TestEachFaultIsOneIncidentOfItsColumn(t *testing.T) {
	const trainingRows = 7 * rowsPerDay
	faults := []struct {
		column, from, to int
		offset           float64
	}{{0, 200, 201, 10}, {1, 500, 530, -8}, {2, 900, 948, -30}, {0, 1300, 1400, 3}, {0, 1700, 1701, 10}, {0, 2000, 2001, 10}}
	sources := []source{newNoise(1), newNoise(2), newTraffic(3)}
	for _, f := range faults {
		sources[f.column] = addOffset(sources[f.column], trainingRows+f.from, trainingRows+f.to, f.offset)
	}
	incidents := listStrongIncidents(fitAndScore(t, simulate(trainingRows+2200, sources...), trainingRows))
	if len(incidents) != len(faults) {
		t.Fatalf("got %d incidents, want %d: %+v", len(incidents), len(faults), incidents)
	}
	for i, f := range faults {
		got, main := incidents[i], incidents[i].Columns[0]
		if got.Opened.Row < f.from || got.Opened.Row > f.from+10 || got.End.Row > f.to+30 || got.IsOpen || main.Index != f.column || (main.Value-main.Expected)*f.offset <= 0 {
			t.Errorf("the fault %+v gave the incident %+v", f, got)
		}
	}
}

func TestNightLevelTrafficInTheEveningIsAnIncident(t *testing.T) {
	const trainingRows, sevenPM, threeAM, fourHours = 14 * rowsPerDay, 19 * 12, 3 * 12, 48
	data := simulate(trainingRows+2*rowsPerDay, newTraffic(1))
	day := data.Values[0][trainingRows:]
	copy(day[sevenPM:sevenPM+fourHours], day[threeAM-fourHours/2:])
	incidents := listStrongIncidents(fitAndScore(t, data, trainingRows))
	if len(incidents) != 1 || incidents[0].Opened.Row != sevenPM {
		t.Errorf("got the incidents %+v, want one that opens at row %d", incidents, sevenPM)
	}
}

func TestLastingShiftIsOneIncidentAndThenNormal(t *testing.T) {
	const trainingRows, shiftRow, testRows = 2000, 300, 3000
	for name, test := range map[string]struct {
		source source
		offset float64
	}{"small": {newNoise(1), 3}, "large": {newNoise(2), -50}, "drifting": {newTraffic(3), 25}} {
		t.Run(name, func(t *testing.T) {
			result := fitAndScore(t, simulate(trainingRows+testRows, addOffset(test.source, trainingRows+shiftRow, math.MaxInt, test.offset)), trainingRows)
			incidents := listStrongIncidents(result)
			if len(incidents) != 1 || incidents[0].Cause != incident.LevelShift || incidents[0].IsOpen {
				t.Errorf("got the incidents %+v, want one resolved level shift", incidents)
			}
			if rate := measureFlagRate(result, shiftRow+200, testRows); rate > 0.02 {
				t.Errorf("%.1f%% of the rows at the new level are flagged", 100*rate)
			}
		})
	}
}

func TestStuckAndMissingColumnsAreIncidents(t *testing.T) {
	const trainingRows, from, to = 1000, 100, 160
	for cause, value := range map[incident.Cause]float64{incident.Stuck: 0.25, incident.Missing: math.NaN()} {
		t.Run(string(cause), func(t *testing.T) {
			data := simulate(trainingRows+400, newNoise(1), newNoise(2))
			copy(data.Values[1][trainingRows+from:], slices.Repeat([]float64{value}, to-from))
			incidents := listStrongIncidents(fitAndScore(t, data, trainingRows))
			if len(incidents) != 1 || incidents[0].Cause != cause || incidents[0].Start.Row != from || incidents[0].End.Row != to-1 || incidents[0].Columns[0].Index != 1 {
				t.Errorf("got the incidents %+v, want one in column 1 from row %d to %d", incidents, from, to-1)
			}
		})
	}
}

func TestTrainingOutliersHideNoFault(t *testing.T) {
	const trainingRows, spikeRow = 2000, 100
	for name, test := range map[string]struct {
		period         int
		outlier, spike float64
	}{"1% at 20 sd": {100, 20, 7}, "2% at 50 sd": {50, -50, -7}, "error code": {500, -9999, -9999}} {
		t.Run(name, func(t *testing.T) {
			data, random := simulate(trainingRows+200, addOffset(newNoise(1), trainingRows+spikeRow, trainingRows+spikeRow+1, test.spike)), rand.New(rand.NewPCG(1, 2))
			for range trainingRows / test.period {
				data.Values[0][random.IntN(trainingRows)] = test.outlier
			}
			result := fitAndScore(t, data, trainingRows)
			if result.AnomalyScores[spikeRow] < 4 || measureFlagRate(result, 0, 200) > 0.05 {
				t.Errorf("the spike has the score %v, and %.0f%% of the rows are flagged", result.AnomalyScores[spikeRow], 100*measureFlagRate(result, 0, 200))
			}
		})
	}
}

func TestBrokenCorrelationIsAnIncident(t *testing.T) {
	const trainingRows, faultRow = 1000, 50
	data := simulate(trainingRows+100, newNoise(1), newNoise(2))
	for row, value := range data.Values[0] {
		data.Values[1][row] = value + 0.1*data.Values[1][row]
	}
	data.Values[0][trainingRows+faultRow], data.Values[1][trainingRows+faultRow] = 1, -1
	if incidents := listStrongIncidents(fitAndScore(t, data, trainingRows)); len(incidents) != 1 || incidents[0].Opened.Row != faultRow {
		t.Errorf("got the incidents %+v, want one at row %d", incidents, faultRow)
	}
}

func TestBandCoversNormalReadings(t *testing.T) {
	const trainingRows, testRows = 2000, 4000
	noise, total, increments := newNoise(2), 0.0, newNoise(3)
	data := simulate(trainingRows+testRows, newTraffic(1), func(row int) float64 { return math.Exp(1.5 * noise(row)) }, func(row int) float64 {
		total += 20 + increments(row)
		return total
	})
	band := fitAndScore(t, data, trainingRows).Band
	for j, column := range data.Values {
		outsideCount := 0
		for row, value := range column[trainingRows:] {
			if !(band.Lower[j][row] <= value && value <= band.Upper[j][row]) {
				outsideCount++
			}
		}
		if outsideCount < testRows/400 || outsideCount > testRows/50 {
			t.Errorf("column %d: %d of %d readings are outside the band at 1%%", j, outsideCount, testRows)
		}
	}
}

func TestStuckSeasonalColumnOpensNoSecondIncident(t *testing.T) {
	const trainingRows, from = 7 * rowsPerDay, 100
	data := simulate(trainingRows+rowsPerDay, newTraffic(1), newTraffic(2), newTraffic(3))
	stuck := data.Values[1][trainingRows+from:]
	copy(stuck, slices.Repeat(stuck[:1], len(stuck)))
	if incidents := fitAndScore(t, data, trainingRows).Incidents; len(incidents) != 1 || incidents[0].Cause != incident.Stuck {
		t.Errorf("got the incidents %+v, want one stuck column", incidents)
	}
}

func TestFaultInOneColumnOfAWideTableIsAnIncident(t *testing.T) {
	const trainingRows, columnCount, faultyColumn = 2000, 40, 17
	for _, fault := range []struct {
		length int
		offset float64
	}{{1, 12}, {60, 4}} {
		var sources []source
		for seed := range uint64(columnCount) {
			sources = append(sources, newNoise(seed))
		}
		sources[faultyColumn] = addOffset(sources[faultyColumn], trainingRows+50, trainingRows+50+fault.length, fault.offset)
		incidents := fitAndScore(t, simulate(trainingRows+200, sources...), trainingRows).Incidents
		if len(incidents) != 1 || incidents[0].Columns[0].Index != faultyColumn {
			t.Errorf("the fault %+v gave the incidents %+v", fault, incidents)
		}
	}
}

func TestSharpSeasonalEdgesOpenNoIncident(t *testing.T) {
	const trainingRows = 28 * rowsPerDay
	traffic := newTraffic(1)
	data := simulate(trainingRows+21*rowsPerDay, func(row int) float64 { return traffic(row) - 15*float64(row/rowsPerDay%7/5) })
	if incidents := listStrongIncidents(fitAndScore(t, data, trainingRows)); len(incidents) > 0 {
		t.Errorf("the weekends gave the incidents %+v", incidents)
	}
}

func TestRecoveryOfAStuckColumnOpensNoIncident(t *testing.T) {
	const trainingRows, from, to = 7 * rowsPerDay, 100, 400
	noise, total := newNoise(2), 0.0
	for name, s := range map[string]source{"daily cycle": newTraffic(1), "counter": func(row int) float64 {
		total += 20 + noise(row)
		return total
	}} {
		data := simulate(trainingRows+600, s, newTraffic(3))
		copy(data.Values[0][trainingRows+from:], slices.Repeat(data.Values[0][trainingRows+from:][:1], to-from))
		if incidents := listStrongIncidents(fitAndScore(t, data, trainingRows)); len(incidents) != 1 || incidents[0].Cause != incident.Stuck {
			t.Errorf("%s: got the incidents %+v, want one stuck column", name, incidents)
		}
	}
}

func TestSpikeIsAShortIncidentAtAnyOffset(t *testing.T) {
	const trainingRows, spikeRow = 1000, 50
	for name, s := range map[string]source{"constant": func(int) float64 { return 5 }, "large offset": addOffset(newNoise(1), 0, math.MaxInt, 1e12)} {
		incidents := fitAndScore(t, simulate(trainingRows+200, addOffset(s, trainingRows+spikeRow, trainingRows+spikeRow+1, 15)), trainingRows).Incidents
		if len(incidents) != 1 || incidents[0].Opened.Row != spikeRow || incidents[0].End.Row > spikeRow+5 {
			t.Errorf("%s: got the incidents %+v, want one at row %d", name, incidents, spikeRow)
		}
	}
}

func TestDriftThatBeginsAfterTrainingIsLearned(t *testing.T) {
	const trainingRows, testRows, slope = 2000, 6000, 0.01
	noise := newNoise(1)
	result := fitAndScore(t, simulate(trainingRows+testRows, func(row int) float64 { return noise(row) + slope*float64(max(0, row-trainingRows)) }), trainingRows)
	if rate := measureFlagRate(result, 1500, testRows); rate > 0.03 {
		t.Errorf("%.0f%% of the later rows are flagged", 100*rate)
	}
}

func TestEndOfAnUpwardShiftIsNoDownwardIncident(t *testing.T) {
	const trainingRows = 2000
	options := detector.ScoreOptions{FalseAlarmRate: 0.01, Incidents: true, Directions: slices.Repeat([]detector.Direction{detector.Down}, 3)}
	for seed := range uint64(4) {
		data := simulate(trainingRows+200, addOffset(newNoise(seed), trainingRows+50, trainingRows+110, 6), newNoise(seed+10), newNoise(seed+20))
		document, _ := catalogtest.Fit(t, "auto", "", sliceRows(data, 0, trainingRows))
		result := modeltest.Must(document.Score(t.Context(), sliceRows(data, trainingRows, data.RowCount()), "", options))
		if incidents := listStrongIncidents(result); len(incidents) > 0 {
			t.Errorf("seed %d: got the incidents %+v", seed, incidents)
		}
	}
}
