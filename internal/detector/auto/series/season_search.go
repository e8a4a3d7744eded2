package series

import (
	"fmt"
	"math"
	"slices"
	"time"

	"latentd/internal/dataset"
)

// chooseSeasons removes from f.values the given seasons or, if that is nil, those that predict held-out cycles.
func (f *columnFit) chooseSeasons(seasons []dataset.Extent) {
	const (
		minCalendarCycles, minRowsPerCycle = 1.8, 3
		// A period that was searched for needs more evidence than a day or a week.
		minCalendarGain, minPeriodGain = 0.1, 0.4
	)
	interval, h := f.model.getInterval(), f.history
	for _, extent := range seasons {
		f.addSeason(fitSeason(f.values, h, extent.CountRows(interval)), `set by "seasons"`)
	}
	if seasons != nil || len(f.values) < minRowsForChoices {
		return
	}
	trySeason := func(period, minGain float64) {
		if fit := fitSeason(f.values, h, period); fit.gain >= minGain {
			f.addSeason(fit, fmt.Sprintf("it removes %.0f%% of the variance of held-out cycles", 100*fit.gain))
		}
	}
	for _, duration := range [...]time.Duration{24 * time.Hour, 7 * 24 * time.Hour} {
		if period := (dataset.Extent{Duration: duration}).CountRows(interval); period >= minRowsPerCycle && h.maxClock-h.minClock >= minCalendarCycles*period {
			trySeason(period, minCalendarGain)
		}
	}
	longest := slices.MaxFunc(h.sequences, func(a, b dataset.Span) int { return (a.To - a.From) - (b.To - b.From) })
	if period := findPeriod(f.values[longest.From:longest.To]); period > 0 {
		trySeason(period, minPeriodGain)
	}
}

func (f *columnFit) addSeason(fit *seasonFit, reason string) {
	for row := range f.values {
		seasonal := fit.predictHeldOut(f.history.clocks[row])
		f.values[row] -= seasonal
		if measureEdge(fit.season, fit.profile, fit.locate(f.history.clocks[row])) > minEdgeZ*fit.residualSD {
			f.values[row] = math.NaN() // a stream tolerates the error at an edge
		}
		if row >= f.history.firstRecent {
			f.seasonal[row-f.history.firstRecent] += seasonal
		}
	}
	f.Seasons, f.seasonFits = append(f.Seasons, fit.season), append(f.seasonFits, fit)
	f.addStep("season", f.model.formatRows(fit.Period), reason)
}
