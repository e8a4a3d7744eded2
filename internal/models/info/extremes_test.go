package info_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"latentd/internal/apierror"
	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/models"
	. "latentd/internal/models/modeltest"
)

// fillWithExtremes fills a template with numbers from the whole range: S for a positive scale, R for a real, P for a probability, and
// W for a pair of weights.
func fillWithExtremes(random *rand.Rand, template string) string {
	chooseValue := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	var filled strings.Builder
	for _, letter := range template {
		scale, probability := chooseValue(5e-324, 1e-300, 1e-150, 1e-9, 1, 1, 1, 3, 1e9, 1e150, 1e300, 1.7e308), chooseValue(0, 5e-324, 1e-200, 1e-17, 0.3, 0.5, 1)
		switch letter {
		case 'S':
			fmt.Fprint(&filled, scale)
		case 'R':
			fmt.Fprint(&filled, scale*chooseValue(-1, 0, 1))
		case 'P':
			fmt.Fprint(&filled, probability)
		case 'W':
			fmt.Fprint(&filled, probability, ",", 1-probability)
		default:
			filled.WriteRune(letter)
		}
	}
	return filled.String()
}

var (
	continuousTemplates = []string{
		`{"kind": "gaussian", "mean": [R, R], "variance": [S, S]}`,
		`{"kind": "gaussian", "mean": [R, R], "covariance": [[S, 0.5], [0.5, S]]}`,
		`{"kind": "gmm", "covariance_type": "spherical", "weights": [W], "means": [[R, 0], [1, R]], "covariances": [S, 1]}`,
		`{"kind": "bayesian-gmm", "covariance_type": "spherical", "weights": [W], "means": [[R, 0], [1, 1]], "covariances": [S, 1],
			"mean_precision": 1, "degrees_of_freedom": 3}`,
	}
	discrete = []string{
		`[W]`, `{"kind": "bernoulli", "p": P}`, `{"kind": "poisson", "rates": [S]}`, `{"kind": "categorical", "probabilities": [W]}`,
		`{"kind": "hmm", "initial": [W], "transition": [[W], [W]], "emissions": [{"kind": "poisson", "rates": [S]}, {"kind": "poisson", "rates": [P]}]}`,
	}
)

func assertNilOrClientError(t *testing.T, request string, err error) {
	t.Helper()
	if _, isClientError := errors.AsType[*apierror.Error](err); err != nil && !isClientError {
		t.Errorf("%s: %v", request, err)
	}
}

func TestExtremeInputsReturnNumberOrClientError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	chooseTemplate := func(templates []string) string { return templates[random.IntN(len(templates))] }
	requestCounts, successCounts := map[string]int{}, map[string]int{}
	countOutcome := func(group string, err error) {
		requestCounts[group]++
		if err == nil {
			successCounts[group]++
		}
	}
	for range 600 {
		for templateIndex, c := range [][2]string{
			{chooseTemplate([]string{"kl", "cross-entropy"}), `{"samples": 2, "p": ` + chooseTemplate(continuousTemplates) + `, "q": ` + chooseTemplate(continuousTemplates) + `}`},
			{chooseTemplate([]string{"kl", "cross-entropy"}), `{"samples": 2, "p": ` + chooseTemplate(discrete) + `, "q": ` + chooseTemplate(discrete) + `}`},
			{"kl", `{"normalize": true, "p": [S, P, S], "q": [S, S, P]}`},
			{"mutual-information", `{"normalize": true, "joint": [[S, P], [P, S]]}`},
			{"perplexity", `{"logits": [[R, R, R], [R, R, R]], "targets": [0, 2]}`},
			{"elbo", `{"responsibilities": [[W], [W]], "model": ` + chooseTemplate(continuousTemplates[2:]) + `}`},
			{"elbo", `{"model": ` + chooseTemplate(continuousTemplates) + `}`},
		} {
			var data *dataset.Data
			if c[0] == "elbo" {
				data = &dataset.Data{Values: Fields(t, "%s", fillWithExtremes(random, `{"x": [[R, R], [R, R]]}`)).Matrix("x")}
			}
			request := fillWithExtremes(random, c[1])
			totals, err := tryOperation(t.Context(), t, c[0], data, "%s", request)
			assertNilOrClientError(t, request, err)
			countOutcome(fmt.Sprintf("%s, template %d", c[0], templateIndex), err)
			if err == nil && len(totals) == 0 {
				t.Errorf("%s of %s returned no totals", c[0], request)
			}
			for name, value := range totals {
				if math.IsNaN(value) || (value < 0 && (name == "kl" || c[0] == "mutual-information")) {
					t.Errorf("%s of %s, %v: %s = %v", c[0], request, data, name, value)
				}
			}
		}
		request := fillWithExtremes(random, `{"samples": 1024, "restarts": 3, "direction": `+chooseTemplate([]string{`"reverse"`, `"forward"`})+`, "distribution": `+chooseTemplate(continuousTemplates[:3])+`}`)
		fit, err := catalog.PrepareFit("mean-field", Fields(t, "%s", request), nil)
		if err == nil {
			var report *models.Report
			if _, report, err = fit.Run(t.Context(), nil, func(models.Progress) {}); err == nil {
				_, err = json.Marshal(report) // which takes only finite numbers
			}
		}
		assertNilOrClientError(t, request, err)
		countOutcome("mean-field", err)
	}
	// Rejecting a request is allowed, but the checks above are vacuous unless each group also has results.
	const minSuccessFraction = 0.5
	for group, requestCount := range requestCounts {
		if float64(successCounts[group]) < minSuccessFraction*float64(requestCount) {
			t.Errorf("%s: %d of %d requests succeeded, want a fraction of at least %v", group, successCounts[group], requestCount, minSuccessFraction)
		}
	}
}
