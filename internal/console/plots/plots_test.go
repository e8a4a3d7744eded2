package plots

import (
	"image"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"

	"latentd/internal/linalg"
	"latentd/internal/models/family"
	"latentd/internal/models/family/discrete"
	"latentd/internal/models/family/gaussian"
	"latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func TestPNGTextHasDistinctGlyphs(t *testing.T) {
	style := newTextHandler(true).newStyle(textSize, ink, text.XLeft, text.YBottom)
	for _, word := range []string{"давлениЖ", "πίεση", "温度压力", "あつリョク", "압력온도", "الضغط", "לחץ", "ճնշում", "წნევა", "áệđ"} {
		t.Run(word, func(t *testing.T) {
			if escaped := escapeMissingGlyphs(word); escaped != word {
				t.Errorf("escaped as %s", escaped)
			}
			seen := map[string]bool{}
			for _, r := range " " + word {
				canvas := vgimg.New(48, 48)
				style.Handler.Draw(canvas, string(r), style, vg.Point{X: 8, Y: 8})
				bitmap := canvas.Image().(*image.RGBA)
				if seen[string(bitmap.Pix)] {
					t.Errorf("%c is blank or identical to another glyph", r)
				}
				seen[string(bitmap.Pix)] = true
			}
		})
	}
}

func TestEscapeMissingGlyphs(t *testing.T) {
	const want = "[U+20BB7]田 [U+1F692]"
	if got := escapeMissingGlyphs("𠮷田 🚒"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEllipseContains95Percent(t *testing.T) {
	g := gaussian.Distribution{Mean: []float64{1, 2, 3}, Covariance: linalg.NewCovariance([]float64{4, 1, -3, 1, 2, 0, -3, 0, 9}, 3, false)}
	marginal := linalg.NewCovariance([]float64{9, -3, -3, 4}, 2, false)
	xs, ys := computeEllipse(g, 2, 0)
	for i := range xs {
		const chiSquared95 = 5.991465
		if squared := marginal.SquaredMahalanobis([]float64{xs[i], ys[i]}, []float64{3, 1}); math.Abs(squared-chiSquared95) > 1e-5 {
			t.Fatalf("a point is at the squared distance %v", squared)
		}
	}
}

func TestMarginalOfHeterogeneousEmissions(t *testing.T) {
	states := family.Unpack(family.Heterogeneous{discrete.NewPoissons([][]float64{{4}}), discrete.NewBernoullis([][]float64{{0.75}})})
	for state, want := range []float64{4 * math.Exp(-4), 0.75} {
		modeltest.AssertNear(t, "P(1)", newMarginal(states[state], 0).density(1), want, 1e-12)
	}
}

func TestTicksAreDistinctAndInsideAnySpan(t *testing.T) {
	style, random := newTextHandler(false).newStyle(textSize, ink, text.XCenter, text.YTop), numeric.NewRandom(1, 0)
	for range 300 {
		center := random.NormFloat64() * math.Pow10(random.IntN(600)-300)
		a := axis{interval: emptySpan.extend(center, center*(1+math.Pow10(1-random.IntN(20)))).pad()}
		ticks := a.computeTicks(style, 400, random.IntN(2) == 0, 400)
		for i, tick := range ticks {
			if a.clamp(tick.Value) != tick.Value || i > 0 && tick.Label == ticks[i-1].Label {
				t.Fatalf("%v has the ticks %v", a.interval, ticks)
			}
		}
		if len(ticks) < 2 || len(ticks) > 20 {
			t.Fatalf("%v has the ticks %v", a.interval, ticks)
		}
	}
}

func TestDownsamplingKeepsExtremaAndGaps(t *testing.T) {
	values := make([]float64, 10_000)
	values[1234], values[1235], values[9999] = 7, -7, 3
	floats.AddConst(math.NaN(), values[5000:5100])
	rows, kept := downsampleMinMax(values, 100)
	for row, want := range map[float64]float64{1234: 7, 1235: -7, 9999: 3} {
		if i := slices.Index(rows, row); i < 0 || kept[i] != want {
			t.Errorf("row %v is lost", row)
		}
	}
	if len(rows) > 200 || !slices.IsSorted(rows) || !floats.HasNaN(kept) {
		t.Errorf("kept %v at %v", kept, rows)
	}
}

func TestHistogramOfRoundedValuesIsUniform(t *testing.T) {
	var values []float64
	for i := range 1300 {
		values = append(values, 20+float64(i%130)/10)
	}
	b := chooseBins(axis{interval: emptySpan.extend(values...).pad()}, values)
	var heights []float64
	for _, stack := range b.computeHeights(values, nil) {
		if stack[0] > 0 {
			heights = append(heights, stack[0])
		}
	}
	if inner := heights[1 : len(heights)-1]; floats.Max(inner) != floats.Min(inner) || math.Abs(floats.Sum(heights)*b.width-1) > 1e-9 {
		t.Errorf("the bars are %v", heights)
	}
}

func TestAxisRangeExcludesOutlier(t *testing.T) {
	values := append(floats.Span(make([]float64, 100), 0, 1), 1e12)
	if extent, clipped := emptySpan.extendToInliers(values); !clipped || extent.low != 0 || extent.high > 3 {
		t.Errorf("the axis is %v", extent)
	}
}
