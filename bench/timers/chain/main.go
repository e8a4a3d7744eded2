// Command chain times an HMM's forward pass and its Viterbi pass, without HTTP or parsing.
//
// It reads {"model", "columns", "symbols", "ends"}, and prints each call's best time in seconds and its total.
package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/catalog"
	"latentd/internal/dataset"
	"latentd/internal/models"
)

type inferenceFunc func(context.Context, *dataset.Data, models.InferenceOptions) (*models.Posterior, error)

func main() {
	var input struct {
		Model   jsontext.Value `json:"model"`
		Columns [][]float64    `json:"columns"`
		Symbols []string       `json:"symbols"`
		Ends    []int          `json:"ends"`
	}
	if err := json.UnmarshalRead(os.Stdin, &input); err != nil {
		log.Fatal(err)
	}
	document, err := catalog.Decode(input.Model)
	if err != nil {
		log.Fatal(err)
	}
	model, data := document.Model.(models.SequenceModel), &dataset.Data{Values: input.Columns, Symbols: input.Symbols, SequenceOffsets: input.Ends}
	printBestTime(model.Forward, data, "log_likelihood")
	printBestTime(model.Viterbi, data, "log_probability", "path")
}

func printBestTime(infer inferenceFunc, data *dataset.Data, fields ...string) {
	bestSeconds, total := math.Inf(1), 0.0
	for range 7 {
		start := time.Now()
		posterior, err := infer(context.Background(), data, models.InferenceOptions{Fields: fields})
		if err != nil {
			log.Fatal(err)
		}
		bestSeconds, total = min(bestSeconds, time.Since(start).Seconds()), posterior.LogLikelihood()+floats.Sum(posterior.PathLogProbabilities) // each call sets only one
	}
	fmt.Println(bestSeconds, total)
}
