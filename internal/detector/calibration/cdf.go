// Package calibration estimates the distribution of a model's scores on normal data, from held-out rows or from samples,
// so that a score can be converted to a p-value.
package calibration

import (
	"context"
	"math"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/models"
)

// ScoreCDF is the cumulative distribution function of scores on normal data. It is linear between its knots, 1 above
// them, and a generalized Pareto tail below them: p₀(1 + shape·distance/scale)^(−1/shape).
type ScoreCDF struct {
	// Count is the number of scores that it was estimated from.
	Count     int       `json:"count"`
	Scores    []float64 `json:"scores"`
	PValues   []float64 `json:"p_values"`
	TailScale float64   `json:"tail_scale"`
	TailShape float64   `json:"tail_shape"`
}

// Calibration is a model document's "calibration".
type Calibration struct {
	Source string `json:"source"`
	// Rows is the CDF of a row's score, or of a window's mean score.
	Rows *ScoreCDF `json:"rows"`
	// Sequences is the CDF of a SequenceScore, or nil. SequenceReference is the reference of that score, or nil.
	Sequences         *ScoreCDF `json:"sequences,omitzero"`
	SequenceReference *float64  `json:"sequence_reference,omitzero"`
	// RareComponents is nil if no component's scores are bounded.
	RareComponents *RareComponents `json:"rare_components,omitzero"`
	// Marginal is nil if only the model's density is tested.
	Marginal *MarginalTest `json:"marginal,omitzero"`
}

// The sources of a calibration's scores.
const (
	sourceHeldOut = "held-out"
	sourceSamples = "samples"
)

// ConvertToPValues replaces each score by the value of the CDF at it. NaN stays NaN.
func (c *ScoreCDF) ConvertToPValues(scores []float64) {
	knots, pValues := c.Scores, c.PValues
	var buffer [64]int
	for block := range slices.Chunk(scores, len(buffer)) {
		// The block's binary searches are branchless and interleaved, which hides the latency of their loads.
		lowerKnots := buffer[:len(block)]
		clear(lowerKnots)
		for size := len(knots) - 1; size > 1; size -= size / 2 {
			half := size / 2
			for j, i := range lowerKnots {
				lowerKnots[j] = i + half&^int(int64(math.Float64bits(block[j]-knots[i+half]))>>63)
			}
		}
		for j, i := range lowerKnots {
			score := block[j]
			switch {
			case score >= knots[len(knots)-1]:
				block[j] = 1
			case score >= knots[0]:
				block[j] = pValues[i] + (pValues[i+1]-pValues[i])*((score-knots[i])/(knots[i+1]-knots[i]))
			default:
				block[j] = c.evaluateTail(score)
			}
		}
	}
}

func (c *ScoreCDF) evaluateTail(score float64) float64 {
	distance := (c.Scores[0] - score) / c.TailScale
	if c.TailShape > 0 {
		distance = math.Log1p(c.TailShape*distance) / c.TailShape
	}
	return c.PValues[0] * math.Exp(-distance)
}

// computeQuantile returns the score whose p-value is p, but at least −maxAbsScore.
func (c *ScoreCDF) computeQuantile(p float64) float64 {
	i, _ := slices.BinarySearch(c.PValues, p)
	switch i {
	case len(c.PValues):
		return c.Scores[i-1]
	case 0:
		distance := math.Log(c.PValues[0] / p)
		if c.TailShape > 0 {
			distance = math.Expm1(c.TailShape*distance) / c.TailShape
		}
		return max(c.Scores[0]-distance*c.TailScale, -maxAbsScore)
	}
	return c.Scores[i] - (c.Scores[i]-c.Scores[i-1])*(c.PValues[i]-p)/(c.PValues[i]-c.PValues[i-1])
}

// CapScores lowers scores, the log densities of the rows of data under model, for rows in a rare component or with an
// extreme cell. histories is as in models.InferenceOptions.
func (c *Calibration) CapScores(ctx context.Context, model models.Model, data *dataset.Data, histories []models.StreamHistory, scores []float64) error {
	if c.Marginal != nil && len(c.Marginal.Scales) == data.ColumnCount() {
		c.Marginal.capScores(data, c.Rows, scores)
	}
	return c.RareComponents.capScores(ctx, model, data, histories, scores)
}

// Read reads a document's "calibration". It returns nil if there is none.
func Read(document *fields.Set) (c *Calibration) {
	document.Object("calibration", func(set *fields.Set) {
		set.Require("rows")
		c = &Calibration{Source: set.Choice("source", sourceHeldOut, sourceHeldOut, sourceSamples)}
		set.Object("rows", func(cdf *fields.Set) { c.Rows = readCDF(cdf) })
		set.Object("sequences", func(cdf *fields.Set) { c.Sequences = readCDF(cdf) })
		set.Object("rare_components", func(rare *fields.Set) { c.RareComponents = readRareComponents(rare) })
		set.Object("marginal", func(marginal *fields.Set) { c.Marginal = readMarginalTest(marginal) })
		if set.Has("sequence_reference") {
			c.SequenceReference = new(set.Float("sequence_reference", 0, -maxAbsScore, maxAbsScore))
		}
	})
	return c
}

func readMarginalTest(set *fields.Set) *MarginalTest {
	set.Require("centers", "scales", "cdf")
	m := &MarginalTest{Centers: set.Floats("centers"), Scales: set.Floats("scales"), PValueFactor: set.Positive("p_value_factor", 1)}
	set.Object("cdf", func(cdf *fields.Set) { m.Scores = readCDF(cdf) })
	if len(m.Scales) != len(m.Centers) {
		set.Fail("scales", "there are %d scales for %d centers%s", len(m.Scales), len(m.Centers), editHint)
	}
	return m
}

func readRareComponents(set *fields.Set) *RareComponents {
	set.Require("indices", "max_scores")
	r := &RareComponents{Indices: set.Ints("indices", 0, math.MaxInt32), MaxScores: set.Floats("max_scores")}
	if len(r.Indices) > maxListLength || len(r.MaxScores) != len(r.Indices) {
		set.Fail("max_scores", "there must be at most %d indices, and a score for each%s", maxListLength, editHint)
	}
	return r
}

// maxListLength bounds the knots of a ScoreCDF and the rare components, and so the cost of scoring a row.
const maxListLength = 1000

// editHint completes the error for an invalid calibration.
const editHint = ": leave \"calibration\" as the fit wrote it, or remove it"

// maxAbsScore keeps differences of scores finite.
const maxAbsScore = 1e300

func readCDF(set *fields.Set) *ScoreCDF {
	set.Require("scores", "p_values", "tail_scale")
	c := &ScoreCDF{
		Count: set.Int("count", 0, 0, math.MaxInt32), Scores: set.Floats("scores"), PValues: set.Floats("p_values"),
		TailScale: set.Positive("tail_scale", 1), TailShape: set.Float("tail_shape", 0, 0, 10),
	}
	if len(c.Scores) < 1 || len(c.Scores) > maxListLength || len(c.PValues) != len(c.Scores) {
		set.Fail("scores", "there must be from 1 to %d scores, and a p-value for each%s", maxListLength, editHint)
		return nil
	}
	for i, score := range c.Scores {
		if math.Abs(score) > maxAbsScore || (i > 0 && score <= c.Scores[i-1]) {
			set.Check("scores", apierror.InvalidAt(apierror.IndexPointer(i), "scores must be strictly increasing and within ±%v%s", maxAbsScore, editHint))
		}
		p := c.PValues[i]
		if p <= 0 || p > 1 || (i > 0 && p < c.PValues[i-1]) {
			set.Check("p_values", apierror.InvalidAt(apierror.IndexPointer(i), "p-values must be above 0, at most 1, and non-decreasing%s", editHint))
		}
	}
	return c
}
