package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	csvType      = "Content-Type: text/csv"
	npyType      = "Content-Type: application/x-npy"
	unitGMM      = `{"kind": "gmm", "weights": [1], "means": [[0]], "covariances": [[[1]]]}`
	smallFitBody = `{"data": [1, 2, 3, 4, 8, 9, 10], "components": 2}`
	twoStateHMM  = `{"kind": "hmm", "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]],
		"emissions": [{"kind": "gaussian", "mean": [0], "variance": [1]}, {"kind": "gaussian", "mean": [3], "variance": [1]}]}`
	twoComponentGMM = `{"kind": "gmm", "weights": [0.5, 0.5], "means": [[0], [3]], "covariances": [[[1]], [[1]]]}`
	// endlessFitQuery makes a fit run until it is stopped.
	endlessFitQuery = "components=8&tolerance=0&max_iterations=1000000&accelerate=false"
)

// generateReadings returns a CSV table with two clusters, around (3, 81) and (5, 95).
func generateReadings(rowCount int) string {
	var text strings.Builder
	text.WriteString("time,pressure,temperature\n")
	for i := range rowCount {
		group := float64(i % 2)
		fmt.Fprintf(&text, "%d,%.3f,%.3f\n", i, 2.8+2*group+float64(i*37%101)/250, 80+14*group+float64(i*53%97)/48)
	}
	return text.String()
}

// repeatJSONList repeats an item in a JSON list.
func repeatJSONList(item string, count int) string {
	return "[" + strings.Join(slices.Repeat([]string{item}, count), ",") + "]"
}

func formatIdentityMatrix(dimension int) string {
	rows := make([]string, dimension)
	for i := range rows {
		rows[i] = "[" + strings.Repeat("0,", i) + "1" + strings.Repeat(",0", dimension-1-i) + "]"
	}
	return "[" + strings.Join(rows, ",") + "]"
}

// formatNPYHeader returns the header of an npy file of float64 values with the given shape.
func formatNPYHeader(shape string) string {
	return fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-117s\n", "{'descr': '<f8', 'fortran_order': False, 'shape': ("+shape+"), }")
}

func compressGzip(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	fmt.Fprint(writer, text)
	writer.Close()
	return compressed.String()
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
