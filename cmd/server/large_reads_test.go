package main

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestConcurrentLargeReadsStayWithinMemoryLimit(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the peak resident size is read from /proc")
	}
	const limitBytes, readerCount = 512 << 20, 64
	p := startProcess(t, newStore(t), fmt.Sprint("MEMORY_BYTES=", limitBytes))
	var table strings.Builder
	table.WriteString("event\n")
	for i := range 70_000 { // the symbols make a document of 14 MB
		fmt.Fprintf(&table, "e%0180d\n", i)
	}
	fitted, err := p.tryCall("POST /v1/fit/categorical?name=events&columns=event&wait=60", table.String(), csvType)
	if err != nil || fitted.status != 200 {
		t.Fatalf("the fit returned %d (%v): %.300s", fitted.status, err, fitted.body)
	}
	jobPath := fitted.header.Get("Location")
	for _, path := range []string{jobPath + "?wait=1", jobPath + "/events", jobPath + "/plot.svg", "/v1/models/events",
		"/console/job?id=" + strings.TrimPrefix(jobPath, "/v1/jobs/"), "/console/model?name=events"} {
		var readers sync.WaitGroup
		var successCount atomic.Int32
		for range readerCount {
			readers.Go(func() {
				got, err := p.tryCall("GET "+path, "")
				if err != nil || (got.status != 200 && got.status != 429) {
					t.Errorf("GET %s returned %d (%v): %.300s", path, got.status, err, got.body)
				} else if got.status == 200 {
					successCount.Add(1)
				}
			})
		}
		readers.Wait()
		peakBytes := p.readMemoryStat("VmHWM")
		t.Logf("GET %s: %d succeeded, peak RSS %d MiB", path, successCount.Load(), peakBytes>>20)
		if peakBytes > limitBytes {
			t.Fatalf("peak RSS exceeds %d MiB", limitBytes>>20)
		}
	}
	if got, err := p.tryCall("GET "+jobPath, ""); err != nil || got.status != 200 {
		t.Errorf("a single read returned %d (%v)", got.status, err)
	}
}
