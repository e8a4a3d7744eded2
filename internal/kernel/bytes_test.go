package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAppendIndicesAnyAndCountAny(t *testing.T) {
	forEachISA(t, func(t *testing.T, random *rand.Rand) {
		targets := [8]byte{254, 255, 0, 3, 2, 2, 130, 9}
		for range 200 {
			text, alphabetSize := make([]byte, random.IntN(10_000)>>random.IntN(8)), 3+random.IntN(254)>>random.IntN(9)
			offsets, count := []uint32{7}, 0
			for i := range text {
				text[i] = byte(254 + random.IntN(alphabetSize))
				if slices.Contains(targets[:3], text[i]) {
					offsets = append(offsets, uint32(i))
				}
				if slices.Contains(targets[:], text[i]) {
					count++
				}
			}
			got := AppendIndicesAny([]uint32{7}, text, (*[3]byte)(targets[:]))
			if !slices.Equal(got, offsets) {
				t.Fatalf("offsets = %v, want %v", got, offsets)
			}
			assertNear(t, "count", float64(CountAny(text, &targets)), float64(count), 0)
		}
	})
}
