package series

import "math"

// season is a periodic profile, which is linear between equally spaced knots.
type season struct {
	// Period is in sampling intervals, as is Origin, the position of knot 0.
	Period    float64 `json:"period"`
	Origin    float64 `json:"origin"`
	KnotCount int     `json:"knot_count"`
}

// knotWeights is a position between two knots.
type knotWeights struct {
	lower, upper int
	upperWeight  float64
}

// locate returns the knots on either side of a position on the clock, which counts sampling intervals.
func (s season) locate(clock float64) knotWeights {
	cycles := (clock - s.Origin) / s.Period
	position := (cycles - math.Floor(cycles)) * float64(s.KnotCount)
	lower := min(int(position), s.KnotCount-1)
	upper := lower + 1
	if upper == s.KnotCount {
		upper = 0
	}
	return knotWeights{lower, upper, position - float64(lower)}
}

// minEdgeZ is the size of an edge, in standard deviations of the residuals, from which it is not noise.
const minEdgeZ = 3

// measureEdge returns the size of a step that the knots about w are too coarse to locate: their largest second difference.
func measureEdge[Knot float32 | float64](s season, knots []Knot, w knotWeights) float64 {
	const minRowsPerKnot = 1.5
	if s.Period < minRowsPerKnot*float64(s.KnotCount) {
		return 0
	}
	before, after := w.lower-1, w.upper+1
	if before < 0 {
		before = s.KnotCount - 1
	}
	if after == s.KnotCount {
		after = 0
	}
	slope := knots[w.upper] - knots[w.lower]
	return max(math.Abs(float64(knots[w.lower]-knots[before]-slope)), math.Abs(float64(knots[after]-knots[w.upper]-slope)))
}

// evaluateSeasons returns the sum of the column's profiles, whose knots are concatenated in profiles, and that of their edges.
func (c *column) evaluateSeasons(profiles []float32, clock float64) (sum, edge float64) {
	for _, s := range c.Seasons {
		w := s.locate(clock)
		sum += (1-w.upperWeight)*float64(profiles[w.lower]) + w.upperWeight*float64(profiles[w.upper])
		edge += measureEdge(s, profiles, w)
		profiles = profiles[s.KnotCount:]
	}
	return sum * c.MinScale, edge * c.MinScale
}

// updateSeasons moves the profiles toward a residual. Each averages its last few cycles, or more of them if they are short.
func (c *column) updateSeasons(profiles []float32, clock, residual, learnedRows float64) {
	const minMemoryCycles, minMemoryRows = 6, 1500
	for _, s := range c.Seasons {
		cycleCount := min(learnedRows/s.Period+1, max(minMemoryCycles, minMemoryRows/s.Period))
		w, step := s.locate(clock), clip(residual/c.MinScale, maxFactor)/cycleCount*min(1, float64(s.KnotCount)/s.Period)
		profiles[w.lower] = roundKnot(float64(profiles[w.lower]) + step*(1-w.upperWeight))
		profiles[w.upper] = roundKnot(float64(profiles[w.upper]) + step*w.upperWeight)
		profiles = profiles[s.KnotCount:]
	}
}

// roundKnot converts a knot to the precision in which it is stored, without overflow.
func roundKnot(knot float64) float32 { return float32(clip(knot, maxFactor)) }

func (c *column) countKnots() (knotCount int) {
	for _, s := range c.Seasons {
		knotCount += s.KnotCount
	}
	return knotCount
}
