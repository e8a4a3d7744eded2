package kernel

import (
	"encoding/json/jsontext"
	"math"
	"math/rand/v2"
	"testing"
)

func assertFormatsLikeJSON(t *testing.T, values ...float64) {
	s := new(FloatFormatter)
	for size := 1; len(values) > 0; size = size%FloatBatchSize + 1 {
		n := copy(s.Values[:size], values)
		s.Format(n)
		for i, value := range values[:n] {
			got, want := s.Texts[i].Text[:s.Texts[i].Length], jsontext.AppendFloat(nil, value, 64)
			if string(got) != string(want) {
				t.Fatalf("%x formatted as %s, want %s", value, got, want)
			}
		}
		values = values[n:]
	}
}

func finiteFromBits(bits uint64) float64 {
	value := math.Float64frombits(bits)
	if math.Abs(value) <= math.MaxFloat64 {
		return value
	}
	return 0
}

func TestFloatFormatterMatchesJSON(t *testing.T) {
	forEachISA(t, func(t *testing.T, random *rand.Rand) {
		values := []float64{0, math.Copysign(0, -1)}
		for exponent := -1074; exponent < 1024; exponent++ {
			power := math.Pow10(exponent * 3 / 10)
			for _, edge := range []float64{math.Ldexp(1, exponent), power, 5 * power} {
				values = append(values, edge, -math.Nextafter(edge, 0), math.Nextafter(edge, math.Inf(1)))
			}
		}
		for range 200_000 {
			values = append(values,
				finiteFromBits(random.Uint64()),
				random.NormFloat64()*math.Pow10(random.IntN(30)-12),
				float64(random.Int64()>>random.IntN(64))/math.Pow10(random.IntN(25)),
				math.Ldexp(float64(random.Int64()>>random.IntN(64)), -random.IntN(70)))
		}
		assertFormatsLikeJSON(t, values...)
	})
}

func TestSIMDFormatterHandlesTypicalValues(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), new(FloatFormatter)
	for i := range s.Values {
		s.Values[i] = math.Exp(5 * random.NormFloat64())
	}
	s.Values[0], s.Values[1] = 1, -0.5
	for _, kernels := range detectSIMDKernels() {
		fallbackCount := kernels.formatFloats(s, FloatBatchSize, &decimalScales, &decimalLayouts)
		assertNear(t, kernels.name+" fallback count", float64(fallbackCount), 0, 0)
	}
}

func FuzzFloatFormatter(f *testing.F) {
	f.Add(math.Float64bits(0.3))
	f.Fuzz(func(t *testing.T, bits uint64) { assertFormatsLikeJSON(t, finiteFromBits(bits)) })
}
