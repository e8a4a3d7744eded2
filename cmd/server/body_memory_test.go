package main

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func requireProcFilesystem(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("peak RSS is read from /proc")
	}
}

func TestOversizedBodyIsRejectedBeforeParsing(t *testing.T) {
	t.Parallel()
	requireProcFilesystem(t)
	// Parsing maxBodyBytes of these bodies would take several times maxGrowthBytes.
	const maxBodyBytes, maxGrowthBytes = 32 << 20, 64 << 20
	lines := strings.Repeat("1\n", maxBodyBytes/2+1)
	jsonList := "[" + strings.Repeat("1,", maxBodyBytes/2) + "1]"
	for _, test := range []struct{ name, header, body string }{
		{"CSV", csvType, lines},
		{"text", "Content-Type: text/plain", lines},
		{"NDJSON", "Content-Type: application/x-ndjson", lines},
		{"JSON without Content-Type", "", jsonList},
		{"npy", npyType, strings.Replace(formatNPYHeader(fmt.Sprint(len(lines), ",")), "<f8", "|u1", 1) + lines},
	} {
		for _, encoding := range []string{"gzip", "identity"} {
			t.Run(test.name+"/"+encoding, func(t *testing.T) {
				p := startProcess(t, newStore(t), fmt.Sprint("MAX_BODY_BYTES=", maxBodyBytes))
				body := io.MultiReader(strings.NewReader(test.body)) // hides the length, so it is sent chunked
				if encoding == "gzip" {
					body = strings.NewReader(compressGzip(test.body))
				}
				initialPeak := p.readMemoryStat("VmHWM")
				got := p.sendRequest(p.newRequest("PUT /v1/datasets/d", body, test.header, "Content-Encoding: "+encoding))
				got.assertContains("LATENTD_MAX_BODY_BYTES")
				if growth := p.readMemoryStat("VmHWM") - initialPeak; got.status != 413 || growth > maxGrowthBytes {
					t.Errorf("got status %d and %d MiB more RSS, want 413 and at most %d MiB", got.status, growth>>20, maxGrowthBytes>>20)
				}
			})
		}
	}
}

func TestGzipBodyAtLimitIsAccepted(t *testing.T) {
	const rowCount = 1 << 20
	s := startServer(t, fmt.Sprint("MAX_BODY_BYTES=", 2*rowCount))
	compressed := compressGzip(strings.Repeat("1\n", rowCount))
	s.mustCall(201, "PUT /v1/datasets/d", compressed, csvType, "Content-Encoding: gzip").assertValue("/rows", fmt.Sprint(float64(rowCount)))
	s.mustCall(400, "PUT /v1/datasets/truncated", compressed[:len(compressed)-4], csvType, "Content-Encoding: gzip")
}

func TestConcurrentFleetStatesStayWithinMemoryLimit(t *testing.T) {
	t.Parallel()
	requireProcFilesystem(t)
	const memoryBytes, streamCount, clientCount = 512 << 20, 300_000, 16
	const route = "POST /v1/forward?model=chain&sequence_column=id&fields=log_density,stream_state"
	p := startProcess(t, newStore(t), fmt.Sprint("MEMORY_BYTES=", memoryBytes))
	p.mustCall(201, "PUT /v1/models/chain", twoStateHMM)
	var fleet strings.Builder
	fleet.WriteString("id,value\n")
	for i := range streamCount {
		fmt.Fprintf(&fleet, "fleet-machine-%06d,%d\n", i, i%4)
	}
	state := p.mustCall(200, route, fleet.String(), csvType).getValue("/stream_state")
	body := `{"data": {"id": "fleet-machine-000007", "value": 2}, "stream_state": "` + state + `"}`

	continued := p.mustCall(200, route, body)
	continued.assertValue("/log_density/0", p.mustCall(200, route, "id,value\na,3\na,2\n", csvType).getValue("/log_density/1"))
	if got := len(continued.getValue("/stream_state")); got != len(state) {
		t.Errorf("the next state has %d bytes, want %d", got, len(state))
	}
	var clients sync.WaitGroup
	for range clientCount {
		clients.Go(func() {
			for range 3 {
				got, err := p.tryCall(route, body)
				if err != nil || got.status != 200 && got.status != 429 {
					t.Errorf("got status %d and error %v, want 200 or 429", got.status, err)
				}
			}
		})
	}
	clients.Wait()
	if peak := p.readMemoryStat("VmHWM"); peak > memoryBytes {
		t.Errorf("peak RSS is %d MiB, want at most %d MiB", peak>>20, memoryBytes>>20)
	}
}
