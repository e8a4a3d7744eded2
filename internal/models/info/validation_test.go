package info_test

import (
	"fmt"
	"testing"

	. "latentd/internal/models/modeltest"
)

func TestValidationErrorPointers(t *testing.T) {
	const named = `{"kind": "gaussian", "mean": [0], "variance": [1], "columns": ["%s"]}`
	const countsOrReals = `{"kind": "hmm", "initial": [1, 0], "transition": [[0.5, 0.5], [0.5, 0.5]],
		"emissions": [{"kind": "poisson", "rates": [4]}, {"kind": "gaussian", "mean": [0], "variance": [1]}]}`
	for _, c := range []struct{ call, request, pointer string }{
		{"entropy", `{}`, "/p"},
		{"entropy", `{"p": []}`, "/p"},
		{"entropy", `{"p": 1}`, "/p"},
		{"entropy", `{"p": [0.5, 0.4]}`, "/p"},
		{"entropy", `{"p": [1.5, -0.5]}`, "/p/1"},
		{"entropy", `{"p": [0, 0], "normalize": true}`, "/p"},
		{"entropy", `{"p": [1], "base": 1}`, "/base"},
		{"entropy", `{"p": [1], "q": [1]}`, "/q"},
		{"entropy", `{"p": ` + formatGaussian(0, 1) + `, "normalize": true}`, "/normalize"},
		{"entropy", `{"p": ` + countsOrReals + `}`, "/p"},
		{"kl", `{"p": ` + formatGaussian(0, 1) + `, "q": ` + countsOrReals + `}`, "/q"},
		{"kl", `{"p": [0.5, 0.5], "q": [1]}`, "/q"},
		{"kl", `{"p": [1], "q": ` + formatGaussian(0, 1) + `}`, "/q"},
		{"kl", `{"p": ` + formatGaussian(0, 1) + `, "q": ` + formatGaussian(0, -1) + `}`, "/q/variance/0"},
		{"kl", `{"p": ` + formatGaussian(0, 1) + `, "q": {"kind": "gaussian", "mean": [0, 0], "variance": [1, 1]}}`, "/q"},
		{"kl", fmt.Sprintf(`{"p": `+named+`, "q": `+named+`}`, "a", "b"), "/q"},
		{"mutual-information", `{"joint": [[0.5, 0.5], [0]]}`, "/joint/1"},
		{"mutual-information", `{"joint": [[1, 0.5], [-0.5, 0]]}`, "/joint/1/0"},
		{"mutual-information", `{"joint": [[]]}`, "/joint"},
		{"mutual-information", `{"joint": [[1]], "x": [1]}`, "/x"},
		{"mutual-information", `{"x": [1, 2], "y": [1]}`, "/y"},
		{"mutual-information", `{"x": [1, null], "y": [1, 2]}`, "/x/1"},
		{"perplexity", `{}`, "/probabilities"},
		{"perplexity", `{"probabilities": [0.5, -2]}`, "/probabilities/1"},
		{"perplexity", `{"log_probabilities": [-1, 2]}`, "/log_probabilities/1"},
		{"perplexity", `{"logits": [1, 2], "targets": [0]}`, "/logits"},
		{"perplexity", `{"logits": [[1, 2]], "targets": [0, 1]}`, "/targets"},
		{"perplexity", `{"logits": [[1, 2]], "targets": [2]}`, "/targets/0"},
		{"perplexity", `{"logits": [[1, 2], [1]], "targets": [0, 1]}`, "/logits/1"},
		{"perplexity", `{"logits": [[1, 2], [1, null]], "targets": [0, 1]}`, "/logits/1/1"},
		{"perplexity", `{"logits": [["-Infinity"]], "targets": [0]}`, "/logits/0"},
		{"elbo", `{"model": {"kind": "poisson", "rates": [1]}}`, "/model"},
		{"elbo", `{"model": ` + formatBimodalGMM(0.5, 1) + `, "responsibilities": [[1, 0], [1]]}`, "/responsibilities/1"},
		{"elbo", `{"model": ` + formatBimodalGMM(0.5, 1) + `, "responsibilities": [[2, -1]]}`, "/responsibilities/0/1"},
	} {
		t.Run(c.call+c.request, func(t *testing.T) {
			_, err := tryOperation(t.Context(), t, c.call, nil, "%s", c.request)
			AssertErrorAt(t, err, c.pointer)
		})
	}
}
