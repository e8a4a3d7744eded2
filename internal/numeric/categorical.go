package numeric

import "math/rand/v2"

// SampleCategorical returns index k with probability probabilities[k], by a linear scan of the inverse CDF. It does not
// allocate, so it suits a distribution that is sampled once; CategoricalSampler suits one that is sampled repeatedly.
func SampleCategorical(probabilities []float64, random *rand.Rand) int {
	u, last := random.Float64(), len(probabilities)-1
	for k, probability := range probabilities[:last] {
		u -= probability
		if u < 0 {
			return k
		}
	}
	return last
}
