package discrete

import "gonum.org/v1/gonum/stat/distuv"

// MarginalDensity implements family.MarginalDensity.
func (b *Bernoullis) MarginalDensity(k, column int, x float64) float64 {
	return distuv.Bernoulli{P: b.P[k][column]}.Prob(x)
}

// MarginalDensity implements family.MarginalDensity.
func (p *Poissons) MarginalDensity(k, column int, x float64) float64 {
	rate := p.Rates[k][column]
	if rate == 0 && x == 0 {
		return 1 // distuv would evaluate 0 · log 0
	}
	return distuv.Poisson{Lambda: rate}.Prob(x)
}
