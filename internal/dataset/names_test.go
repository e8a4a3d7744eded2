package dataset

import (
	"fmt"
	"testing"
)

func TestFindNameIgnoresCaseSpacesAndUnicodeForm(t *testing.T) {
	names := []string{"T", "t", "flow", "d\u00e9bit", " raw "}
	for target, want := range map[string]int{"T": 0, "t ": 1, " FLOW": 2, "De\u0301bit": 3, " raw ": 4, "f low": -1} {
		t.Run(target, func(t *testing.T) {
			if got := FindName(names, target); got != want {
				t.Errorf("FindName(%q) = %d, want %d", target, got, want)
			}
		})
	}
}

func ExampleData_Column() {
	series := []float64{1, 2, 3, 10, 20} // two sequences, of 3 and 2 rows
	data := &Data{Values: [][]float64{series[1:], series[:4]}, Lags: 1, RowIndices: RowIndices{0, 1, 3}}
	fmt.Println(data.ColumnName(0), data.Column(0))
	fmt.Println(data.ColumnName(1), data.Column(1))
	// Output:
	// column 0 [2 3 20]
	// column 0 at lag 1 [1 2 10]
}
