package memory

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// GOGC values. Large reservations are mostly pointer-free float64 data, which is cheap to mark, so frequent collections
// cost little. Otherwise collections should be rare, because each one delays all small requests.
const (
	lowGCPercent  = 25
	highGCPercent = 75
)

// gcTuningInterval is the minimum time at lowGCPercent, because each change of GOGC stops the world.
const gcTuningInterval = time.Second

// gcTuner is the state of the switching between lowGCPercent and highGCPercent.
type gcTuner struct {
	mutex         sync.Mutex
	isHighPercent atomic.Bool
	timer         *time.Timer
}

// StartGCTuning makes the budget set GOGC: lowGCPercent while over largeThresholdBytes are reserved, and highGCPercent
// otherwise.
func (b *Budget) StartGCTuning() {
	b.gcTuner.mutex.Lock()
	defer b.gcTuner.mutex.Unlock()
	b.gcTuner.timer = time.AfterFunc(0, b.updateGCPercent)
}

// hasLargeReservations discounts cached state, which has many pointers and so makes each collection expensive.
func (b *Budget) hasLargeReservations() bool {
	cachedBytes := b.cachedBytes.Load()
	return b.largeReserved.Load()-cachedBytes > max(largeThresholdBytes, cachedBytes/4)
}

func (b *Budget) updateGCPercent() {
	b.gcTuner.mutex.Lock()
	defer b.gcTuner.mutex.Unlock()
	b.gcTuner.isHighPercent.Store(true) // set first, so that a concurrent reservation triggers another update
	if !b.hasLargeReservations() {
		debug.SetGCPercent(highGCPercent)
		return
	}
	b.gcTuner.isHighPercent.Store(false)
	debug.SetGCPercent(lowGCPercent)
	b.gcTuner.timer.Reset(gcTuningInterval)
}
