package main

import "testing"

func TestInformationRepliesNameTheirUnit(t *testing.T) {
	s := startServer(t)
	requests := map[string]string{
		"entropy":            `{"p": [0.5, 0.5]}`,
		"cross-entropy":      `{"p": [0.5, 0.5], "q": [0.9, 0.1]}`,
		"kl":                 `{"p": [0.5, 0.5], "q": [0.9, 0.1]}`,
		"mutual-information": `{"joint": [[0.4, 0.1], [0.1, 0.4]]}`,
		"perplexity":         `{"probabilities": [0.5, 0.25]}`,
	}
	for operation, body := range requests {
		for query, unit := range map[string]string{"": "nats", "?base=2&fields=unit": "bits", "?base=10": "hartleys", "?base=3": "base-3 units"} {
			s.mustCall(200, "POST /v1/"+operation+query, body).assertValue("/unit", unit)
		}
		s.mustCall(200, "POST /v1/"+operation+"?base=2", body, "Accept: text/csv").assertHeader("Latentd-Unit", "bits")
	}
	s.mustCall(200, "POST /v1/elbo", `{"model": {"kind": "gmm", "weights": [1], "means": [[0]], "covariances": [[[1]]]}, "data": [1]}`).
		assertValue("/unit", "nats")
}
