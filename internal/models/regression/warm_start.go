package regression

import (
	"context"
	"slices"
)

// precisionsFromInit returns α = 1/E w² and β of the "init" model, in the standardized units of s.
func (f *fitState) precisionsFromInit(b basis, s *normalEquations) precisions {
	coefficients, secondMoments := f.init.predictionWeights().Coefficients, make([]float64, b.termCount())
	sds := make([]float64, len(coefficients))
	if u := f.init.Posterior; u != nil {
		for i, term := range u.Terms {
			sds[term] = u.SD[i]
		}
	}
	scale := s.scales[s.targetIndex()]
	for term, coefficient := range coefficients {
		j, exists := term, true
		if kernels, ok := b.(gaussianBasis); ok {
			j, exists = slices.BinarySearchFunc(kernels.centers, f.init.RelevanceVectors[term], slices.Compare)
		}
		if exists {
			mean, sd := coefficient*s.scales[j]/scale, sds[term]*s.scales[j]/scale
			secondMoments[j] = min(mean*mean+sd*sd, 1e6) // a weaker prior could make the precision singular for collinear terms
		}
	}
	start, total := precisions{beta: min(clampPrecision(f.init.NoisePrecision*scale*scale), maxInitialBeta)}, 0.0
	for _, j := range s.varyingTerms {
		total += secondMoments[j]
		if secondMoments[j] > 0 {
			start.terms, start.alpha = append(start.terms, j), append(start.alpha, clampPrecision(1/secondMoments[j]))
		}
	}
	if f.Method == methodEvidence {
		return evidenceLearner{normalEquations: s}.newSharedPrecisions(float64(len(s.varyingTerms))/max(total, 0.01), start.beta)
	}
	return start
}

// warmStartLearner overrides the starts of a learner with a single start.
type warmStartLearner struct {
	learner
	start precisions
}

func (s warmStartLearner) generateStarts(context.Context) ([]precisions, error) {
	return []precisions{s.start}, nil
}

// projectPrecisions removes the constant terms from start, and limits its β to maxBeta.
func (s *normalEquations) projectPrecisions(start precisions) precisions {
	projected := precisions{beta: min(start.beta, s.maxBeta)}
	for i, term := range start.terms {
		if _, varies := slices.BinarySearch(s.varyingTerms, term); varies {
			projected.terms, projected.alpha = append(projected.terms, term), append(projected.alpha, start.alpha[i])
		}
	}
	return projected
}
