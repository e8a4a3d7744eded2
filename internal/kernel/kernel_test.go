package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// forEachISA runs test as a subtest with each dispatch table that the CPU supports.
func forEachISA(t *testing.T, test func(t *testing.T, random *rand.Rand)) {
	defer func(original kernelTable) { active = original }(active)
	for _, active = range append(detectSIMDKernels(), genericKernels) {
		t.Run(active.name, func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) })
	}
}

// forEachCase runs test as a subtest for each dispatch table and each of sizes. Every subtest has its own seed.
func forEachCase(t *testing.T, label string, sizes []int, test func(t *testing.T, random *rand.Rand, size int)) {
	forEachISA(t, func(t *testing.T, _ *rand.Rand) {
		for _, size := range sizes {
			t.Run(fmt.Sprintf("%s=%d", label, size), func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, uint64(size))), size) })
		}
	})
}

const canary = -7.25e77

// newGuardedPanel returns an unaligned panel of standard normal samples, with canary values before, between and after
// its columns. The test fails at cleanup if a canary was overwritten.
func newGuardedPanel(t *testing.T, random *rand.Rand, rows, columns int) Panel {
	const padding = 11
	backing := slices.Repeat([]float64{canary}, padding+columns*(rows+padding))
	p := Panel{backing[padding:], rows, columns, rows + padding}
	for j := range columns {
		for i := range rows {
			p.Column(j)[i] = random.NormFloat64()
		}
	}
	t.Cleanup(func() {
		for i, value := range backing {
			if i%p.Stride < padding && value != canary {
				t.Fatalf("%d×%d: the canary at index %d was overwritten", rows, columns, i)
			}
		}
	})
	return p
}

func newGuardedSlice(t *testing.T, random *rand.Rand, n int) []float64 {
	return newGuardedPanel(t, random, n, 1).Column(0)
}

func assertNear(t *testing.T, label string, got, want, tolerance float64) {
	t.Helper()
	if got != want && !(math.Abs(got-want) <= tolerance) {
		t.Fatalf("%s = %v, want %v", label, got, want)
	}
}

// testColumnCounts covers every partial tile size, with and without full tiles.
var testColumnCounts = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 18, 31}

func TestQuadraticFormsEvaluate(t *testing.T) {
	forEachCase(t, "columns", testColumnCounts, func(t *testing.T, random *rand.Rand, d int) {
		for _, diagonal := range []bool{false, true} {
			rows, count := Lanes*(1+random.IntN(3)), 1+random.IntN(3)
			x, out, want := newGuardedPanel(t, random, rows, d), newGuardedPanel(t, random, rows, count), NewPanel(rows, count)
			x.Column(0)[5], x.Column(d - 1)[5] = math.MaxFloat64, -math.MaxFloat64
			forms := NewQuadraticForms(count, d, diagonal)
			for k := range count {
				mean, factor := newGuardedSlice(t, random, d), newGuardedSlice(t, random, d*d)
				forms.Set(k, float64(k), mean, factor)
				for row := range rows {
					want.Column(k)[row] = float64(k)
					for i := range d {
						z := factor[i] * (x.Column(i)[row] - mean[i])
						if !diagonal {
							z = 0
							for j := range i + 1 {
								z += factor[i*d+j] * (x.Column(j)[row] - mean[j])
							}
						}
						want.Column(k)[row] -= z * z
					}
				}
				want.Column(k)[5] = math.Inf(-1)
			}
			forms.Evaluate(out, x, new(Scratch))
			for k := range count {
				for row, got := range out.Column(k) {
					assertNear(t, "form", got, want.Column(k)[row], 1e-10)
				}
			}
		}
	})
}

func TestExpAndLogRelativeError(t *testing.T) {
	forEachISA(t, func(t *testing.T, random *rand.Rand) {
		const rows = 400 * Lanes
		p, x, logs := newGuardedPanel(t, random, rows, 2), newGuardedSlice(t, random, rows), newGuardedSlice(t, random, rows)
		clear(p.Column(0))
		clear(logs)
		for i := range rows {
			p.Column(1)[i] = -699 * math.Pow(random.Float64(), 4)
			x[i] = math.Exp(700 * math.Pow(2*random.Float64()-1, 9))
		}
		exponents := slices.Clone(p.Column(1))
		ExpShifted(p, newGuardedSlice(t, random, rows), newGuardedSlice(t, random, rows))
		AddLog(logs, x)
		for i := range rows {
			assertNear(t, "exp", p.Column(1)[i]/math.Exp(exponents[i]), 1, 7e-16)
			assertNear(t, "log", logs[i], math.Log(x[i]), 7e-16*math.Abs(logs[i]))
		}
	})
}

func TestSoftmax(t *testing.T) {
	forEachCase(t, "columns", testColumnCounts, func(t *testing.T, random *rand.Rand, count int) {
		const rows = 3 * Lanes
		p, weights, logSums := newGuardedPanel(t, random, rows, count), newGuardedSlice(t, random, rows), newGuardedSlice(t, random, rows)
		original := NewPanel(rows, count)
		for k := range count {
			p.Column(k)[0] = math.Inf(-1)
			if k > 0 {
				p.Column(k)[1], p.Column(k)[2], p.Column(k)[3] = math.Inf(-1), -1e300, -750
			}
			copy(original.Column(k), p.Column(k))
		}
		Softmax(p, weights, logSums, new(Scratch))
		for row := range rows {
			total := 0.0
			for k := range count {
				total += math.Exp(original.Column(k)[row])
			}
			assertNear(t, "log sum", logSums[row], math.Log(total), 1e-14)
			for k := range count {
				assertNear(t, "probability", p.Column(k)[row], weights[row]*math.Exp(original.Column(k)[row])/max(total, 1e-300), 1e-14)
			}
		}
	})
}

func TestAddProductsAndDot(t *testing.T) {
	forEachCase(t, "aColumns", testColumnCounts, func(t *testing.T, random *rand.Rand, aColumns int) {
		for _, bColumns := range testColumnCounts {
			a, b, stride := newGuardedPanel(t, random, 2*Lanes, aColumns), newGuardedPanel(t, random, 2*Lanes, bColumns), ProductStride(bColumns)
			got := newGuardedSlice(t, random, aColumns*stride)
			want := slices.Clone(got)
			AddProducts(got, a, b)
			for cell := range want {
				i, j := cell/stride, cell%stride
				if j < bColumns {
					sum := 0.0
					for row := range a.Rows {
						sum += a.Column(i)[row] * b.Column(j)[row]
					}
					assertNear(t, "dot", Dot(a.Column(i), b.Column(j)), sum, 1e-12)
					want[cell] += sum
				}
				assertNear(t, "product", got[cell], want[cell], 1e-12)
			}
		}
	})
}

func TestMomentLayoutAccumulate(t *testing.T) {
	scratch := new(Scratch)
	forEachCase(t, "columns", testColumnCounts, func(t *testing.T, random *rand.Rand, d int) {
		for _, density := range []float64{1, 0.3, 0.04, 0} {
			rows := Lanes * (1 + random.IntN(BlockRows/Lanes))
			x, weights, mean := newGuardedPanel(t, random, rows, d), newGuardedSlice(t, random, rows), newGuardedSlice(t, random, d)
			for i := range weights {
				weights[i] = random.Float64()
				if random.Float64() >= density {
					weights[i] *= 1e-30
				}
			}
			computeMoment := func(columns ...int) (sum float64) {
				for row, term := range weights {
					for _, j := range columns {
						term *= x.Column(j)[row] - mean[j]
					}
					sum += term
				}
				return 2 * sum
			}
			for _, layout := range []MomentLayout{{d, false}, {d, true}} {
				sums := newGuardedSlice(t, random, layout.Size())
				clear(sums)
				layout.Accumulate(sums, x, weights, mean, scratch)
				layout.Accumulate(sums, x, weights, mean, scratch)
				assertNear(t, "total weight", layout.TotalWeight(sums), computeMoment(), 1e-11)
				for i := range d {
					assertNear(t, "first moment", layout.FirstMoment(sums)[i], computeMoment(i), 1e-11)
					if layout.Diagonal {
						assertNear(t, "diagonal second moment", layout.SecondMomentRow(sums, 0)[i], computeMoment(i, i), 1e-11)
						continue
					}
					for j := range i + 1 {
						assertNear(t, "second moment", layout.SecondMomentRow(sums, i)[j], computeMoment(i, j), 1e-11)
					}
				}
			}
		}
	})
}

func TestScaleRowsPanicsOnInvalidShape(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("ScaleRows did not panic on a panel that exceeds its Values")
		}
	}()
	ScaleRows(Panel{make([]float64, 2*Lanes-1), Lanes, 2, Lanes}, Ones)
}
