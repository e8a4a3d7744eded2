package parallel

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestForRunsEveryChunkOnce(t *testing.T) {
	for _, threadCount := range []int{1, 2, 9} {
		t.Run(fmt.Sprint("threads=", threadCount), func(t *testing.T) {
			callCounts := make([]int, 100)
			err := For(WithThreads(t.Context(), threadCount), len(callCounts), func(chunk int) error { callCounts[chunk]++; return nil })
			if err != nil || slices.Min(callCounts) != 1 || slices.Max(callCounts) != 1 {
				t.Errorf("%d threads: runs %v, error %v", threadCount, callCounts, err)
			}
		})
	}
}

func TestForEachRangeCoversEveryItemOnce(t *testing.T) {
	for _, n := range []int{0, 1, 3, 63, 1000} {
		t.Run(fmt.Sprint("n=", n), func(t *testing.T) {
			for _, cycles := range []float64{1, 1e3, 1e9} {
				callCounts := make([]int, n)
				err := ForEachRange(t.Context(), n, cycles, func(from, to int) error {
					for i := from; i < to; i++ {
						callCounts[i]++
					}
					return nil
				})
				if err != nil || !slices.Equal(callCounts, slices.Repeat([]int{1}, n)) {
					t.Errorf("%d items of %g cycles: runs %v, error %v", n, cycles, callCounts, err)
				}
			}
		})
	}
}

func TestForReturnsErrorOfLowestChunk(t *testing.T) {
	for range 200 {
		err := For(WithThreads(t.Context(), 4), 50, func(chunk int) error {
			if chunk >= 7 {
				return fmt.Errorf("chunk %d", chunk)
			}
			return nil
		})
		if err == nil || err.Error() != "chunk 7" {
			t.Fatal(err)
		}
	}
}

func TestForStopsAfterCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(WithThreads(t.Context(), 1))
	defer cancel()
	callCount := 0
	err := For(ctx, 10, func(int) error { callCount++; cancel(); return nil })
	if !errors.Is(err, context.Canceled) || callCount != 1 {
		t.Errorf("%d runs, error %v", callCount, err)
	}
}

func TestForStartsNoWorkerWhenOversubscribed(t *testing.T) {
	for range ThreadCount() + 1 {
		defer AcquireCore()()
	}
	var running, maxRunning atomic.Int64
	_ = For(t.Context(), 20, func(int) error {
		maxRunning.Store(max(maxRunning.Load(), running.Add(1)))
		time.Sleep(time.Millisecond)
		running.Add(-1)
		return nil
	})
	if maxRunning.Load() != 1 {
		t.Errorf("%d chunks ran concurrently, want 1", maxRunning.Load())
	}
}

func TestForPropagatesPanic(t *testing.T) {
	defer func() {
		if recovered, _ := recover().(string); !strings.Contains(recovered, "boom") {
			t.Errorf("recovered %q", recovered)
		}
	}()
	_ = For(WithThreads(t.Context(), 4), 8, func(int) error { panic("boom") })
}

func TestForRunsFirstChunkOnCaller(t *testing.T) {
	for range 5000 {
		_ = For(WithThreads(t.Context(), 8), 8, func(chunk int) error {
			if chunk == 0 && !strings.Contains(string(debug.Stack()), "testing.tRunner") {
				t.Error("chunk 0 ran on a worker goroutine")
			}
			return nil
		})
	}
}

func ExampleFor() {
	squares := make([]int, 4)
	err := For(context.Background(), len(squares), func(chunk int) error {
		squares[chunk] = chunk * chunk
		return nil
	})
	fmt.Println(squares, err)
	// Output: [0 1 4 9] <nil>
}

func TestStepperRunsEveryChunkAndStopsAfterCancellation(t *testing.T) {
	for name, stepper := range map[string]*Stepper{"parallel": {}, "serial": {serialUntil: time.Now().Add(time.Hour)}} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(WithThreads(t.Context(), 2))
			defer cancel()
			callCounts := make([]int, 4)
			countCall := func(chunk int) error { callCounts[chunk]++; return nil }
			if err := stepper.For(ctx, len(callCounts), countCall); err != nil {
				t.Fatal(err)
			}
			cancel()
			err := stepper.For(ctx, len(callCounts), countCall)
			if !errors.Is(err, context.Canceled) || !slices.Equal(callCounts, []int{1, 1, 1, 1}) {
				t.Errorf("call counts %v, error %v", callCounts, err)
			}
		})
	}
}
