package info_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/models/info"
	. "latentd/internal/models/modeltest"
	"latentd/internal/numeric"
)

func TestListsMatchGonum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{2, 31, 64, 1025, 40_000} {
		for _, noiseScale := range []float64{5, 0.04, 0.01} {
			p, q := make([]float64, n), make([]float64, n)
			for i := range p {
				q[i] = random.ExpFloat64()
				p[i] = q[i] * math.Exp(noiseScale*random.NormFloat64())
				if noiseScale > 1 && i%3 == 2 {
					p[i] = 0
				}
			}
			request := fmt.Sprintf(`{"p": %s, "q": %s, "normalize": true}`, marshalJSON(p), marshalJSON(q))
			p, q = numeric.Normalize(p), numeric.Normalize(q)
			assertRelativelyNear(t, "kl", runOperation(t, "kl", nil, "%s", request)["kl"], stat.KullbackLeibler(p, q), 1e-9)
			assertRelativelyNear(t, "cross-entropy", runOperation(t, "cross-entropy", nil, "%s", request)["cross_entropy"], stat.CrossEntropy(p, q), 1e-12)
			assertRelativelyNear(t, "bits", runOperation(t, "entropy", nil, `{"p": %s, "base": 2}`, marshalJSON(p))["entropy"], stat.Entropy(p)/math.Ln2, 1e-12)
		}
	}
}

// Each pair is a step δ apart, where the KL is the Fisher information times δ²/2, with a relative error of about δ.
func TestSmallKLIsAccurate(t *testing.T) {
	for _, step := range []float64{0x1p-15, 0x1p-30, 0x1p-45} {
		correlated := `{"kind": "gaussian", "mean": [5, 5], "covariance": [[1, %[1]v], [%[1]v, 1]]}`
		for _, c := range []struct {
			p, q   string
			fisher float64
		}{
			{fmt.Sprintf("[%v, %v]", 0.25+step, 0.75-step), "[0.25, 0.75]", 16.0 / 3},
			{string(marshalJSON(slices.Repeat([]float64{(0.25 + step) / 64, (0.75 - step) / 64}, 64))), string(marshalJSON(slices.Repeat([]float64{0.25 / 64, 0.75 / 64}, 64))), 16.0 / 3},
			{fmt.Sprintf(`{"kind": "bernoulli", "p": %v}`, 0.25+step), `{"kind": "bernoulli", "p": 0.25}`, 16.0 / 3},
			{fmt.Sprintf(`{"kind": "poisson", "rates": [%v]}`, 3+step), `{"kind": "poisson", "rates": [3]}`, 1.0 / 3},
			{formatGaussian(1+step, 3), formatGaussian(1, 3), 1.0 / 3},
			{formatGaussian(1, 3+step), formatGaussian(1, 3), 1.0 / 18},
			{fmt.Sprintf(correlated, 0.5+step), fmt.Sprintf(correlated, 0.5), 1.25 / (0.75 * 0.75)},
		} {
			assertRelativelyNear(t, c.p, runComparison(t, "kl", c.p, c.q)["kl"], c.fisher*step*step/2, 4*step+1e-13)
			AssertNear(t, c.p+" from itself", runComparison(t, "kl", c.p, c.p)["kl"], 0, 0)
		}
	}
	AssertNear(t, "proportional counts", runOperation(t, "kl", nil, `{"p": [1, 2, 7], "q": [3, 6, 21], "normalize": true}`)["kl"], 0, 0)
}

// randomGaussian returns a document with the columns in the given order, and the same distribution in the plain order.
func randomGaussian(random *rand.Rand, order []int, diagonal bool) (string, *distmv.Normal) {
	d := len(order)
	mean, covariance := make([]float64, d), mat.NewSymDense(d, nil)
	for j := range d {
		mean[j] = random.NormFloat64()
		covariance.SetSym(j, j, 0.1+random.Float64())
	}
	for i := 0; i < d && !diagonal; i++ {
		covariance.SymRankOne(covariance, 1, mat.NewVecDense(d, Map(mean, func(float64) float64 { return random.NormFloat64() })))
	}
	rows, variances := make([][]float64, d), make([]float64, d)
	for i, column := range order {
		rows[i], variances[i] = numeric.Gather(mat.Row(nil, column, covariance), order), covariance.At(column, column)
	}
	covarianceField := fmt.Sprintf(`"covariance": %s`, marshalJSON(rows))
	if diagonal {
		covarianceField = fmt.Sprintf(`"variance": %s`, marshalJSON(variances))
	}
	truth, _ := distmv.NewNormal(mean, covariance, nil)
	return fmt.Sprintf(`{"kind": "gaussian", "columns": %s, "mean": %s, %s}`, marshalJSON(order), marshalJSON(numeric.Gather(mean, order)), covarianceField), truth
}

func TestGaussiansMatchGonumInAnyColumnOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for trial := range 80 {
		d := 1 + random.IntN(9)
		p, first := randomGaussian(random, random.Perm(d), trial%2 == 0)
		q, second := randomGaussian(random, random.Perm(d), trial%4 < 2)
		kl := distmv.KullbackLeibler{}.DistNormal(first, second)
		assertRelativelyNear(t, "kl", runComparison(t, "kl", p, q)["kl"], kl, 1e-10)
		assertRelativelyNear(t, "cross-entropy", runComparison(t, "cross-entropy", p, q)["cross_entropy"], kl+first.Entropy(), 1e-10)
	}
}

func TestMixtureToGaussianCrossEntropyIsExact(t *testing.T) {
	totals := runComparison(t, "cross-entropy", formatBimodalGMM(0.5, 3), formatGaussian(0, 10))
	AssertNear(t, "cross-entropy", totals["cross_entropy"], math.Log(2*math.Pi*math.E*10)/2, 1e-14)
	AssertNear(t, "standard error", totals["standard_error"], 0, 0)
}

func TestPoissonsMatchTheirSums(t *testing.T) {
	for _, rate := range []float64{0.01, 4, 299, 301, 2000} {
		var entropy, kl float64
		p, q := distuv.Poisson{Lambda: rate}, distuv.Poisson{Lambda: 1.5 * rate}
		for k := 0.0; k < 2*rate+60; k++ {
			entropy, kl = entropy-p.Prob(k)*p.LogProb(k), kl+p.Prob(k)*(p.LogProb(k)-q.LogProb(k))
		}
		const document = `{"kind": "poisson", "rates": [%v]}`
		assertRelativelyNear(t, "entropy", runOperation(t, "entropy", nil, `{"p": `+document+`}`, rate)["entropy"], entropy, 1e-10)
		assertRelativelyNear(t, "kl", runComparison(t, "kl", fmt.Sprintf(document, rate), fmt.Sprintf(document, 1.5*rate))["kl"], kl, 1e-10)
	}
}

func TestOutcomesAreMatchedAcrossKinds(t *testing.T) {
	const categorical, poisson = `{"kind": "categorical", "symbols": ["ok", "alarm"], "probabilities": [0.75, 0.25]}`, `{"kind": "poisson", "rates": [1]}`
	klFromUniform := 0.75*math.Log(1.5) + 0.25*math.Log(0.5)
	for _, c := range []struct {
		p, q string
		want float64
	}{
		{categorical, `{"kind": "categorical", "symbols": ["alarm", "ok"], "probabilities": [0.25, 0.75]}`, 0},
		{categorical, `{"kind": "categorical", "symbols": ["alarm", "off", "ok"], "probabilities": [0.125, 0.5, 0.375]}`, math.Ln2},
		{categorical, `{"kind": "categorical", "symbols": ["ok"], "probabilities": [1]}`, math.Inf(1)},
		{categorical, `[0.5, 0.5]`, klFromUniform},
		{`{"kind": "bernoulli", "p": 0.25}`, `[0.75, 0.25]`, 0},
		{`[0.25, 0.75]`, `{"kind": "categorical", "symbols": ["1", "0"], "probabilities": [0.75, 0.25]}`, 0},
		{`[0.5, 0.5]`, `[1, 0]`, math.Inf(1)},
		{`[1, 0]`, `[0.5, 0.5]`, math.Ln2},
		{`[0.5, 0.5]`, poisson, 1 - math.Ln2},
		{`{"kind": "bernoulli", "p": 0.5}`, poisson, 1 - math.Ln2},
		{poisson, `{"kind": "bernoulli", "p": 0.5}`, math.Inf(1)},
		{poisson, `[0.5, 0.5]`, math.Inf(1)},
		{poisson, `{"kind": "poisson", "rates": [0]}`, math.Inf(1)},
		{categorical, poisson, math.Inf(1)},
	} {
		t.Run(c.p+" from "+c.q, func(t *testing.T) {
			AssertNear(t, c.p+" from "+c.q, runComparison(t, "kl", c.p, c.q)["kl"], c.want, 1e-15)
		})
	}
}

func TestEntropyIsInvariantToCountScale(t *testing.T) {
	for _, scale := range []float64{5e-324, 1e-200, 1, 8e307} {
		counts := []float64{2, 1, 1}
		floats.Scale(scale, counts)
		AssertNear(t, "entropy", runOperation(t, "entropy", nil, `{"p": %s, "normalize": true, "base": 2}`, marshalJSON(counts))["entropy"], 1.5, 1e-15)
	}
}

func TestMutualInformationMatchesItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 30 {
		rows, columns := 1+random.IntN(12), 1+random.IntN(12)
		var x, y []int
		cells, marginalX, marginalY := make([]float64, rows*columns), make([]float64, rows), make([]float64, columns)
		for i := range 200 {
			x = append(x, random.IntN(rows))
			y = append(y, (x[i]+random.IntN(3))%columns)
			cells[x[i]*columns+y[i]]++
			marginalX[x[i]]++
			marginalY[y[i]]++
		}
		hx, hy, jointEntropy := stat.Entropy(numeric.Normalize(marginalX)), stat.Entropy(numeric.Normalize(marginalY)), stat.Entropy(numeric.Normalize(cells))
		for _, totals := range []map[string]float64{
			runOperation(t, "mutual-information", nil, `{"x": %s, "y": %s}`, marshalJSON(x), marshalJSON(y)),
			runOperation(t, "mutual-information", nil, `{"joint": %s, "normalize": true}`, marshalJSON(slices.Collect(slices.Chunk(cells, columns)))),
		} {
			for name, want := range map[string]float64{
				"mutual_information": hx + hy - jointEntropy, "entropy_x": hx, "entropy_y": hy, "entropy_x_given_y": jointEntropy - hy, "entropy_y_given_x": jointEntropy - hx,
			} {
				AssertNear(t, name, totals[name], want, 1e-13)
				if totals[name] < 0 {
					t.Fatalf("%s = %v", name, totals[name])
				}
			}
		}
	}
	const step = 0x1p-30
	weakDependence := runOperation(t, "mutual-information", nil, `{"joint": [[%[1]v, %[2]v], [%[2]v, %[1]v]]}`, 0.25+step, 0.25-step)
	assertRelativelyNear(t, "a weak dependence", weakDependence["mutual_information"], 8*step*step, 1e-9)
}

func ExampleKL() {
	p := &info.Distribution{List: Must(info.NewList([]float64{1, 0}, false))}
	q := &info.Distribution{List: Must(info.NewList([]float64{0.5, 0.5}, false))}
	fmt.Printf("%.4f nats\n", Must(info.KL(context.Background(), p, q, info.SamplingOptions{})).Value)
	// Output: 0.6931 nats
}
