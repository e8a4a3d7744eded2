package memory

import (
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

func TestGCPercentFollowsLargeReservations(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	synctest.Test(t, func(t *testing.T) {
		checkGCPercent := func(phase string, want int) {
			synctest.Wait()
			if got := debug.SetGCPercent(want); got != want {
				t.Errorf("%s GOGC is %d, want %d", phase, got, want)
			}
		}
		b := NewBudget(MinLimit)
		b.StartGCTuning()
		reservation := b.NewReservation()
		checkGCPercent("at the start", highGCPercent)
		requireErrorCode(t, reservation.Grow(maxSmallBytes), "")
		checkGCPercent("for a small request", highGCPercent)
		requireErrorCode(t, reservation.Grow(largeThresholdBytes), "")
		checkGCPercent("for a large one", lowGCPercent)
		time.Sleep(3 * gcTuningInterval)
		checkGCPercent("while it is reserved", lowGCPercent)
		reservation.Release()
		time.Sleep(gcTuningInterval)
		checkGCPercent("afterwards", highGCPercent)
	})
}
