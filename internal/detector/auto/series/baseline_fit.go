package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	// driftBlockCount is the number of consecutive blocks whose means show drift. A column drifts if they carry more than
	// maxDriftShare of the variance.
	driftBlockCount, maxDriftShare = 8, 0.15
	// The half-life of a level that does not drift is the training length, within these bounds in rows.
	minSteadyHalfLife, maxSteadyHalfLife = 200, 2000
	// A step is held for this many half-lives, in which smooth or irregular drift stays small.
	smoothHalfLives, irregularHalfLives = 6, 1.5
)

// runLevel calls visit with each recent value, after which it updates the level of f.state as a stream does.
func (f *columnFit) runLevel(visit func(index int, value, stepCount float64) (residual float64)) {
	const startHalfLives = 2 // a drifting level starts from the median of its first values
	h, s := f.history, &f.state
	for sequence, rows := range h.sequences {
		from, stepCount := max(rows.From, h.firstRecent), 0.0
		if from >= rows.To {
			continue
		}
		s.level, s.levelWeight = f.sequenceMeans[sequence], float64(rows.To-rows.From)
		if f.Drift != nil {
			s.level = getQuantile(sortSample(f.values[from:min(rows.To, from+1+int(startHalfLives/f.Gain))]), 0.5)
		}
		f.resetFeatures(s)
		for row := from; row < rows.To; row++ {
			if row > from {
				stepCount += h.steps[row]
			}
			if math.IsNaN(f.values[row]) {
				continue
			}
			residual := visit(row-h.firstRecent, f.values[row], stepCount)
			if f.Gain > 0 {
				f.updateLevel(s, residual)
			}
			stepCount = 0
		}
		f.sequenceLevels[sequence] = s.level
	}
}

// computeResiduals returns the residuals of the recent rows under the present gain, and updates the scale from them.
func (f *columnFit) computeResiduals() (residuals []float64, mean float64) {
	residuals = slices.Repeat([]float64{math.NaN()}, len(f.seasonal))
	f.runLevel(func(index int, value, stepCount float64) float64 {
		residuals[index] = f.advanceLevel(&f.state, value, stepCount)
		return residuals[index]
	})
	mean, sd := estimateMoments(residuals, f.outlierLimit)
	f.state.scale = max(math.Hypot(mean, sd), f.MinScale)
	return residuals, mean
}

// estimateFirstScale sets the scale, its lower bound and the mean of each sequence from the values.
func (f *columnFit) estimateFirstScale() {
	const (
		roundingSD = 0.3 // in units of the resolution: 1/√12
		// Residuals below these fractions of the readings, or of a profile, are rounding errors.
		relativePrecision, profilePrecision = 1e-14, 1e-6
		maxMagnitude                        = 1e3 // in standard deviations, so that an outlier does not set the precision
	)
	recent := f.values[f.history.firstRecent:]
	sorted := sortSample(recent)
	_, sd := estimateMoments(recent, f.outlierLimit)
	magnitude := math.Abs(getQuantile(sorted, 0.5))
	for _, fit := range f.seasonFits {
		magnitude = max(magnitude, slices.Max(fit.profile)*profilePrecision/relativePrecision)
	}
	extreme := min(max(-getQuantile(sorted, 0), getQuantile(sorted, 1)), maxMagnitude*sd)
	f.MinScale = max(min(roundingSD*findResolution(sorted), sd), relativePrecision*cmp.Or(magnitude, extreme, 1), math.SmallestNonzeroFloat64)
	f.IsConstant, f.state.scale = sd == 0 && len(f.Seasons) == 0, max(sd, f.MinScale)
	for _, rows := range f.history.sequences {
		mean, _ := estimateMoments(f.values[rows.From:rows.To], f.outlierLimit)
		f.sequenceMeans = append(f.sequenceMeans, mean)
	}
	f.sequenceLevels = slices.Clone(f.sequenceMeans)
}

// chooseGain sets how quickly the level adapts.
func (f *columnFit) chooseGain(options Options) {
	const (
		// independentHalfLife is enough rows to average independent noise. It grows with the correlation time.
		independentHalfLife = 250
		// A smooth stationary series also has large block means. They count as drift only above this fraction of
		// what its autocorrelation predicts, or above certainDriftShare.
		stationaryFraction, certainDriftShare = 0.7, 0.55
		maxAutocorrelation                    = 0.9999
	)
	given, rowCount := options.HalfLife.CountRows(f.model.getInterval()), float64(len(f.seasonal))
	if options.IsFixed {
		return
	}
	halfLife := max(minSteadyHalfLife, min(rowCount, maxSteadyHalfLife))
	if given > 0 {
		f.useHalfLife(max(1, given))
		return
	}
	f.Gain = computeGain(halfLife)
	residuals, _ := f.computeResiduals()
	share, correlation := measureDrift(residuals, f.state.scale), max(0, min(estimateAutocorrelation(residuals, f.state.scale), maxAutocorrelation))
	stationaryShare := 2 * correlation / (1 - correlation) * driftBlockCount / rowCount
	if share <= min(certainDriftShare, max(maxDriftShare, stationaryFraction*stationaryShare)) {
		f.Gain = computeGain(min(halfLife, independentHalfLife*(1+correlation)/(1-correlation)))
		return
	}
	halfLife = f.fitDrift(min(halfLife, rowCount/driftBlockCount))
	f.addStep("baseline", "half-life "+f.model.formatRows(halfLife), fmt.Sprintf("the column drifts: changes of level carry %.0f%% of its variance", 100*share))
}

// useHalfLife gives the level a half-life that the client chose. A short one declares that the column drifts.
func (f *columnFit) useHalfLife(halfLife float64) {
	f.Gain = computeGain(halfLife)
	f.computeResiduals()
	if halfLife < minSteadyHalfLife {
		f.setDrift(smoothHalfLives * halfLife)
	}
	f.addStep("baseline", "half-life "+f.model.formatRows(halfLife), `set by "adapt"`)
}

// setDrift makes the column drifting, with steps that are large for the present scale and held for acceptanceRows.
func (f *columnFit) setDrift(acceptanceRows float64) {
	const stepZ = 7
	f.Drift = &drift{stepZ * f.state.scale, min(f.model.AcceptanceRows, max(quickAcceptanceRows, int(acceptanceRows)))}
}

// fitDrift finds the longest half-life below maxHalfLife at which the residuals do not drift. It gives the level a shorter
// one, which it returns, because later drift is often faster.
func (f *columnFit) fitDrift(maxHalfLife float64) float64 {
	const (
		halfLifeRatio = 3
		// If independent noise remains, the drift is smooth. Otherwise the column moves at every time scale.
		maxNoiseCorrelation, smoothMargin, irregularMargin = 0.2, 2, 30
	)
	f.Drift = new(drift)
	halfLife, residuals := maxHalfLife, []float64(nil)
	for residuals == nil || (halfLife > 1 && measureDrift(residuals, f.state.scale) > maxDriftShare) {
		halfLife = max(1, math.Round(halfLife/halfLifeRatio))
		residuals = f.setDriftHalfLife(halfLife)
	}
	margin, acceptanceHalfLives := float64(irregularMargin), irregularHalfLives
	if estimateAutocorrelation(residuals, f.state.scale) < maxNoiseCorrelation {
		margin, acceptanceHalfLives = smoothMargin, smoothHalfLives
	}
	f.setDrift(acceptanceHalfLives * halfLife)
	halfLife = max(1, math.Round(halfLife/margin))
	f.setDriftHalfLife(halfLife)
	return halfLife
}

// setDriftHalfLife sets the gain and the trend, and returns the residuals.
func (f *columnFit) setDriftHalfLife(halfLife float64) []float64 {
	const trendZ = 0.7 // a steady trend leaves a mean residual of at least this, which the level can anticipate
	f.Gain, f.Trend = computeGain(halfLife), 0
	f.computeResiduals() // updates the scale at which the next pass clips
	residuals, mean := f.computeResiduals()
	if math.Abs(mean) > trendZ*f.state.scale {
		f.Trend = f.Gain * mean
		residuals, _ = f.computeResiduals()
	}
	return residuals
}

// measureDrift returns the fraction of the residuals' mean square that the means of consecutive blocks carry, less that of noise.
func measureDrift(residuals []float64, scale float64) float64 {
	const noiseMargin = 2 // independent rows give a fraction of about the block count over the row count
	var between, total, count float64
	for block := range slices.Chunk(residuals, (len(residuals)+driftBlockCount-1)/driftBlockCount) {
		var sum, blockCount float64
		for _, residual := range block {
			if !math.IsNaN(residual) {
				z := clip(residual/scale, outlierZ)
				sum, total, blockCount = sum+z, total+z*z, blockCount+1
			}
		}
		between, count = between+sum*sum/max(1, blockCount), count+blockCount
	}
	if total == 0 {
		return 0
	}
	return between/total - noiseMargin*driftBlockCount/count
}
