package neural

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"latentd/internal/numeric"
)

// NewAntitheticNoise returns dim columns that hold pairCount antithetic pairs (ε, −ε) of standard normal vectors. Every
// row is scored with the same noise, so its score is independent of the batch. The Monte Carlo error therefore does not
// average out over rows, and is reduced in two more ways: consecutive directions are orthogonal, and the norms of each
// group of strataCount pairs are stratified.
func NewAntitheticNoise(pairCount, dim, strataCount int) [][]float64 {
	random, noise := numeric.NewRandom(0, 0), numeric.NewColumns(dim, 2*pairCount)
	var directions [][]float64
	var norms []float64
	for pair := range pairCount {
		if len(directions) == min(dim, BlockSize) {
			directions = nil
		}
		if len(norms) == 0 {
			norms = sampleStratifiedNorms(min(strataCount, pairCount-pair), dim, random)
		}
		direction := sampleOrthogonalDirection(directions, dim, random)
		for j, x := range direction {
			noise[j][2*pair], noise[j][2*pair+1] = norms[0]*x, -norms[0]*x
		}
		directions, norms = append(directions, direction), norms[1:]
	}
	return noise
}

// AddNoise adds independent N(0, sd²) noise to each of values.
func AddNoise(values []float64, sd float64, random *rand.Rand) {
	for i := range values {
		values[i] += sd * random.NormFloat64()
	}
}

// sampleStratifiedNorms returns count equally spaced quantiles of the chi distribution with dim degrees of freedom, in
// random order, rescaled so that their mean square is exactly dim.
func sampleStratifiedNorms(count, dim int, random *rand.Rand) []float64 {
	norms := make([]float64, count)
	for i, stratum := range random.Perm(count) {
		norms[i] = math.Sqrt(distuv.ChiSquared{K: float64(dim)}.Quantile((float64(stratum) + 0.5) / float64(count)))
	}
	floats.Scale(math.Sqrt(float64(count*dim))/floats.Norm(norms, 2), norms)
	return norms
}

// sampleOrthogonalDirection returns a random unit vector orthogonal to the orthonormal basis, by Gram–Schmidt.
func sampleOrthogonalDirection(basis [][]float64, dim int, random *rand.Rand) []float64 {
	direction := make([]float64, dim)
	for j := range direction {
		direction[j] = random.NormFloat64()
	}
	for _, basisVector := range basis {
		floats.AddScaled(direction, -floats.Dot(direction, basisVector), basisVector)
	}
	floats.Scale(1/floats.Norm(direction, 2), direction)
	return direction
}
