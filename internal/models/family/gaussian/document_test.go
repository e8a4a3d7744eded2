package gaussian

import "testing"

func TestReadMatrixAcceptsOnlyRoundingAsymmetry(t *testing.T) {
	for _, c := range []struct {
		name         string
		upper, lower float64
		isAccepted   bool
	}{
		{"printed float32", 3.0001, 3.0002, true},
		{"float32 after cancellation", float64(float32(3.01)), float64(float32(3.04)), true},
		{"different float64 values", 3.01, 3.04, false},
		{"different float32 values", 3, 3.25, false},
		{"triangular", 3, 0, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			covariance, err := ReadMatrix([][]float64{{4, c.upper}, {c.lower, 9}}, 2)
			if (err == nil) != c.isAccepted {
				t.Fatalf("got error %v, expected accepted = %v", err, c.isAccepted)
			}
			if mean := (c.upper + c.lower) / 2; c.isAccepted && (covariance.Values[1] != mean || covariance.Values[2] != mean) {
				t.Errorf("got %v, expected %v off the diagonal", covariance.Values, mean)
			}
		})
	}
}
