package series_test

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"latentd/internal/catalog/catalogtest"
	"latentd/internal/dataset"
	"latentd/internal/models"
)

// listChoices returns the choices of the given steps.
func listChoices(report *models.Report, steps ...string) (choices []string) {
	for _, step := range report.Pipeline {
		if slices.Contains(steps, step.Step) {
			choices = append(choices, step.Choice)
		}
	}
	return choices
}

func TestFitChoosesTransformsAndSeasons(t *testing.T) {
	const trainingRows, testRows = 21 * rowsPerDay, 2000
	noise, total := newNoise(1), 0.0
	for _, test := range []struct {
		name, options string
		source        source
		want          []string
	}{
		{"noise", "", noise, nil},
		{"random walk", "", newAutoregression(2, 1), nil},
		{"daily cycle", "", newTraffic(3), []string{"1d"}},
		{"weekends", "", func(row int) float64 { return noise(row) - 6*float64(row/rowsPerDay%7/5) }, []string{"1w"}},
		{"counter with resets", "", func(row int) float64 {
			if row%1500 == 0 {
				total = 0
			}
			total += 20 + noise(row)
			return total
		}, []string{"rate"}},
		{"skew", "", func(row int) float64 { return math.Exp(1.2 * noise(row)) }, []string{"log"}},
		{"angle about north", "", func(row int) float64 { return math.Mod(360+15*noise(row), 360) }, []string{"circular"}},
		{"overrides", `"transforms": {"0": "difference"}, "seasons": ["2h"]`, newAutoregression(4, 1), []string{"difference", "2h"}},
		{"half-life below a row", `"adapt": "1s"`, noise, nil},
		{"no seasons", `"seasons": []`, newTraffic(5), nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			data := simulate(trainingRows+testRows, test.source)
			document, report := catalogtest.Fit(t, "auto", test.options, sliceRows(data, 0, trainingRows))
			if got := listChoices(report, "transform", "season"); !slices.Equal(got, test.want) {
				t.Errorf("got the choices %q, want %q", got, test.want)
			}
			rate := measureFlagRate(score(t, document, sliceRows(data, trainingRows, data.RowCount()), ""), 0, testRows)
			if !(rate <= 0.025) || !report.Validation.Passed {
				t.Errorf("got %.1f%% false alarms, and the validation %+v", 100*rate, report.Validation)
			}
		})
	}
}

func TestFitFindsPeriodWithoutTimes(t *testing.T) {
	for _, period := range []float64{2, 7, 37.3, 250} {
		noise := newNoise(1)
		data := simulate(3000, func(row int) float64 { return 5*math.Cos(2*math.Pi*float64(row)/period) + noise(row) })
		_, report := catalogtest.Fit(t, "auto", "", &dataset.Data{Values: data.Values})
		choices := listChoices(report, "season")
		got, err := strconv.ParseFloat(strings.TrimSuffix(strings.Join(choices, ""), " rows"), 64)
		if err != nil || math.Abs(got/period-1) > 0.002 {
			t.Errorf("got the seasons %q, want %v rows", choices, period)
		}
	}
}

func TestSequencesKeepTheirOwnLevels(t *testing.T) {
	const rowCount = 500
	data := simulate(2*rowCount, addOffset(newNoise(1), rowCount, 2*rowCount, 100))
	data.SequenceOffsets, data.SequenceIDs = []int{rowCount, 2 * rowCount}, []string{"low", "high"}
	document, _ := catalogtest.Fit(t, "auto", "", data)
	for _, test := range []struct {
		id               string
		level            float64
		minRate, maxRate float64
	}{{"low", 0, 0, 0.05}, {"high", 100, 0, 0.05}, {"new", -40, 0, 0.05}, {"low", 100, 0.95, 1}} {
		later := simulate(100, addOffset(newNoise(2), 0, 100, test.level))
		later.SequenceOffsets, later.SequenceIDs = []int{100}, []string{test.id}
		if rate := measureFlagRate(score(t, document, later, ""), 0, 100); rate < test.minRate || rate > test.maxRate+1e-9 {
			t.Errorf("%+v: %.0f%% of the rows are flagged", test, 100*rate)
		}
	}
}

func TestScoresDoNotDependOnUnits(t *testing.T) {
	data := simulate(1500, newTraffic(1), addOffset(newNoise(2), 1200, 1210, 8))
	want := fitAndScore(t, data, 1000).AnomalyScores
	for _, factor := range []float64{0x1p-200, 0x1p200} {
		scaled := sliceRows(data, 0, data.RowCount())
		scaled.Values[0] = slices.Clone(data.Values[0])
		for row := range scaled.Values[0] {
			scaled.Values[0][row] *= factor
		}
		if got := fitAndScore(t, scaled, 1000).AnomalyScores; !slices.Equal(got, want) {
			t.Errorf("the scores change if a column is multiplied by %g", factor)
		}
	}
}

func TestExtremeReadingsGiveFiniteScoresAndValidStates(t *testing.T) {
	extremes := []float64{0, math.MaxFloat64, -math.MaxFloat64, math.SmallestNonzeroFloat64, 1e-300, 1}
	for name, training := range map[string]source{
		"constant": func(int) float64 { return 5 }, "zero": func(int) float64 { return 0 }, "noise": newNoise(1),
		"extremes": func(row int) float64 { return []float64{1, 2, 3, 4, 5, 6, extremes[row%len(extremes)]}[row%7] }, "counter": func(row int) float64 { return float64(row) },
	} {
		for _, options := range []string{"", `"transforms": "log"`, `"transforms": "circular", "seasons": [5]`} {
			document, _ := catalogtest.Fit(t, "auto", options, simulate(200, training, newNoise(2)))
			later := sliceRows(simulate(700, func(row int) float64 { return extremes[row/60%len(extremes)] }, newNoise(3)), 200, 700)
			result := score(t, document, later, score(t, document, later, "").StreamState)
			if i := slices.IndexFunc(result.AnomalyScores, func(s float64) bool { return !(s >= 0 && s <= math.MaxFloat64) }); i >= 0 {
				t.Errorf("%s with {%s}: row %d has the score %v", name, options, i, result.AnomalyScores[i])
			}
		}
	}
}

func TestFitRejectsInvalidOptions(t *testing.T) {
	data := &dataset.Data{Values: simulate(100, newAutoregression(1, 0.9)).Values}
	for options, want := range map[string]string{
		`"seasons": ["1d"]`: "no time column", `"seasons": [80]`: "must cover it", `"seasons": ["soon"]`: "a duration such as",
		`"adapt": "1h"`: "no time column", `"transforms": {"flow": "log"}`: `"flow"`, `"transforms": "sqrt"`: "must be one of",
		`"ordered": false, "seasons": [5]`: "ordered=false", `"window": 5`: "window",
	} {
		if _, _, err := catalogtest.TryFit(t, "auto", options, nil, data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s}: got the error %v, want one with %q", options, err, want)
		}
	}
}

func TestFitRejectsExtremeUnits(t *testing.T) {
	noise := newNoise(1)
	for _, unit := range []float64{1e-300, 1e150} {
		_, _, err := catalogtest.TryFit(t, "auto", "", nil, simulate(100, func(row int) float64 { return unit * noise(row) }))
		if err == nil || !strings.Contains(err.Error(), "change its unit") {
			t.Errorf("the unit %g gave the error %v", unit, err)
		}
	}
}
