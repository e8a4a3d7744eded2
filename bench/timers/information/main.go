// Command information times a KL or a perplexity, without HTTP or parsing.
//
// It is run as "information kl|perplexity FILE WIDTH" on a file of float64 rows: p and q, or logits whose row i has
// the target i mod WIDTH. It prints the best time in seconds, and the result.
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"math"
	"os"
	"strconv"
	"time"

	"latentd/internal/models/info"
)

func main() {
	content, columnCount := must(os.ReadFile(os.Args[2])), must(strconv.Atoi(os.Args[3]))
	values := make([]float64, len(content)/8)
	must(binary.Decode(content, binary.LittleEndian, values))
	measure := map[string]func([]float64, int) float64{"kl": computeKL, "perplexity": computePerplexity}[os.Args[1]]
	bestSeconds, result := math.Inf(1), 0.0
	for range 7 {
		start := time.Now()
		result = measure(values, columnCount)
		bestSeconds = min(bestSeconds, time.Since(start).Seconds())
	}
	fmt.Println(bestSeconds, result)
}

func computeKL(values []float64, columnCount int) float64 {
	p, q := must(info.NewList(values[:columnCount], false)), must(info.NewList(values[columnCount:], false))
	return must(info.KL(context.Background(), &info.Distribution{List: p}, &info.Distribution{List: q}, info.SamplingOptions{})).Value
}

func computePerplexity(values []float64, columnCount int) float64 {
	targets := make([]int, len(values)/columnCount)
	for row := range targets {
		targets[row] = row % columnCount
	}
	readRow := func(buffer []float64, row int) ([]float64, error) {
		return append(buffer[:0], values[row*columnCount:][:columnCount]...), nil
	}
	likelihood := must(info.LikelihoodFromLogits(context.Background(), readRow, targets))
	return math.Exp(likelihood.CrossEntropy(likelihood.Tokens))
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
