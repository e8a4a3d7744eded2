package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"latentd/internal/memory"
	"latentd/internal/testbed"
)

func TestDocumentedLimitsAreEnforced(t *testing.T) {
	s, manual := startServer(t, "WORKERS=0"), readFile(t, "../../docs/limits.md")
	s.mustCall(201, "PUT /v1/models/chain", twoStateHMM)
	s.mustCall(201, "PUT /v1/datasets/d", generateReadings(50), csvType)
	for field, line := range map[string]string{
		"components": "fit/gmm?dataset=d", "states": "fit/hmm?dataset=d", "restarts": "fit/gmm?dataset=d",
		"max_iterations": "fit/gmm?dataset=d", "lags": "fit/gaussian?dataset=d", "window": "fit/gaussian?dataset=d",
		"degree": "fit/regression?dataset=d&target=pressure&basis=polynomial", "hidden": "fit/vae?dataset=d",
		"epochs": "fit/vae?dataset=d", "batch_size": "fit/vae?dataset=d", "latent": "fit/vae?dataset=d",
		"steps": "fit/diffusion?dataset=d", "context": "fit/language-model?dataset=d&columns=time",
		"horizon": "forecast?model=chain", "samples": "entropy?p=chain",
	} {
		row := regexp.MustCompile("(?m)^\\| (`\\w+`, )?`" + field + "`(, `\\w+`)? \\| ([\\d,]*\\d)").FindStringSubmatch(manual)
		if row == nil {
			t.Fatalf("the manual has no limit on %s", field)
		}
		limit, err := strconv.Atoi(strings.ReplaceAll(row[3], ",", ""))
		s.requireNoError(err)
		s.mustCall(422, fmt.Sprintf("POST /v1/%s&%s=%d", line, field, limit+1), "").assertContains(`"/`+field, " "+strconv.Itoa(limit))
		s.mustCall(422, fmt.Sprintf("POST /v1/%s&%s=1e30", line, field), "").assertContains(`"/` + field)
	}
	s.mustCall(200, "GET /v1/jobs", "").assertValue("/jobs", "[]")
}

func TestOversizedWorkIsRejectedBeforeAllocation(t *testing.T) {
	t.Parallel()
	p := startProcess(t, newStore(t), "MEMORY_BYTES=268435456")
	buildWideBody := func(columns int) string { return `{"data": ` + repeatJSONList(repeatJSONList("1", columns), 20) + `}` }
	wideGaussian := `{"kind": "gaussian", "mean": ` + repeatJSONList("0", 2000) + `, "variance": ` + repeatJSONList("1", 2000)
	p.mustCall(201, "PUT /v1/models/chain", twoStateHMM)
	p.mustCall(201, "PUT /v1/models/many", `{"kind": "gmm", "weights": `+repeatJSONList("0.001", 1000)+`, "means": `+repeatJSONList("[0]", 1000)+
		`, "covariances": `+repeatJSONList("[[1]]", 1000)+`}`)
	before := p.getMetric("go_memstats_alloc_bytes_total")
	for _, c := range []struct{ line, body, header string }{
		{"POST /v1/sample?model=chain&count=1e15", "", ""},
		{"POST /v1/sample?model=chain&count=4e7", "", ""},
		{"POST /v1/forecast?model=chain&horizon=1e6", `{"sequences": ` + repeatJSONList("[1]", 20) + `}`, ""},
		{"POST /v1/predict?model=many", `{"data": ` + repeatJSONList("1", 90_000) + `}`, ""},
		{"POST /v1/fit/gmm?components=2", buildWideBody(2000), ""},
		{"POST /v1/fit/gmm?components=20&restarts=1000", buildWideBody(100), ""},
		{"POST /v1/fit/gaussian", buildWideBody(2001), ""},
		{"POST /v1/fit/hmm?states=1000", `{"data": ` + repeatJSONList("1", 50_000) + `}`, ""},
		{"POST /v1/fit/gaussian?lags=1000", `{"sequences": ` + repeatJSONList(repeatJSONList("1", 20_000), 3) + `}`, ""},
		{"POST /v1/fit/vae?hidden=1024,1024,1024", buildWideBody(1), ""},
		{"POST /v1/fit/regression?target=0&basis=polynomial&degree=30", buildWideBody(60), ""},
		{"POST /v1/fit/gmm", formatNPYHeader("1000000000000, 4"), npyType},
		{"POST /v1/fit/gmm", formatNPYHeader("1, 1000000000"), npyType},
		{"POST /v1/fit/gmm", `{"data": ` + strings.Repeat("[", 100_000), ""},
		{"POST /v1/sample", `{"model": ` + strings.Repeat(`{"kind": "hmm", "initial": [1], "transition": [[1]], "emissions": [`, 3000) +
			unitGMM + strings.Repeat("]}", 3000) + `}`, ""},
		{"PUT /v1/models/m", wideGaussian + `, "window": 100000}`, ""},
		{"PUT /v1/models/m", `{"kind": "gmm", "covariance_type": "tied", "weights": ` + repeatJSONList("0.002", 500) +
			`, "means": ` + repeatJSONList(repeatJSONList("0", 300), 500) + `, "covariances": ` + formatIdentityMatrix(300) + `}`, ""},
		{"POST /v1/sample?count=40000", `{"model": ` + wideGaussian + `}}`, ""},
	} {
		got := p.sendRequest(p.newRequest(c.line, strings.NewReader(c.body), c.header))
		after := p.getMetric("go_memstats_alloc_bytes_total")
		if !slices.Contains([]int{400, 413, 422}, got.status) || after-before > 20<<20 {
			t.Errorf("%s with %.60q allocated %.0f MiB, and returned %d %.300s", c.line, c.body, (after-before)/(1<<20), got.status, got.body)
		}
		before = after
	}
}

func TestAutoSelectionRespectsMemoryBudget(t *testing.T) {
	t.Parallel()
	p := startProcess(t, newStore(t), fmt.Sprint("MEMORY_BYTES=", memory.MinLimit))
	p.mustCall(201, "PUT /v1/datasets/d", generateReadings(100_000), csvType)
	p.mustCall(413, "POST /v1/fit/hmm?dataset=d&states=2,64", "")
	p.mustCall(422, "POST /v1/fit/hmm?dataset=d&size_cap=2", "")
	p.mustCall(200, "POST /v1/fit/hmm?dataset=d&wait=60&max_iterations=5", "").assertContains("by the memory budget")
}

func TestClientDisconnectCancelsOperation(t *testing.T) {
	t.Parallel()
	p := startProcess(t, newStore(t))
	p.mustCall(200, "POST /v1/fit/diffusion?name=slow&steps=2000&epochs=1&hidden=16&wait=60", generateReadings(10), csvType)
	calls := []string{"sample?model=slow&count=1e7", "entropy?p=slow&samples=1e8"} // each is hours of work
	for _, call := range calls {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		if response, err := p.client.Do(p.newRequest("POST /v1/"+call, nil).WithContext(ctx)); err == nil {
			response.Body.Close()
			t.Errorf("%s returned %s", call, response.Status)
		}
		cancel()
	}
	testbed.WaitUntil(t, "the calls have ended", func() bool {
		return strings.Count(p.mustCall(200, "GET /metrics", "").body, `_count{code="499"`) == len(calls)
	})
}

func TestTransferTimeoutReleasesSlowClients(t *testing.T) {
	t.Parallel()
	p := startProcess(t, newStore(t), "TRANSFER_TIMEOUT=500ms")
	p.mustCall(201, "PUT /v1/models/unit", unitGMM)
	dialAndWrite := func(text string) net.Conn {
		connection, err := net.Dial("tcp", strings.TrimPrefix(p.url, "http://"))
		p.requireNoError(err)
		t.Cleanup(func() { connection.Close() })
		p.requireNoError(connection.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(connection, text)
		p.requireNoError(err)
		return connection
	}
	dialAndWrite("POST /v1/sample?model=unit&count=2000000 HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n") // and never read
	for _, stalled := range []string{"GET /healthz HTTP/1.1\r\nHo", "POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"} {
		_, err := io.ReadAll(dialAndWrite(stalled))
		p.requireNoError(err)
	}
	testbed.WaitUntil(t, "the unread response times out", func() bool {
		return strings.Contains(p.mustCall(200, "GET /metrics", "").body, `route="/v1/sample"`) && p.getMetric("latentd_memory_reserved_bytes") == 0
	})
}

// readMemoryStat returns the value of field in /proc/PID/status, in bytes.
func (p *process) readMemoryStat(field string) int {
	match := regexp.MustCompile(field + `:\s*(\d+) kB`).FindStringSubmatch(readFile(p.t, fmt.Sprintf("/proc/%d/status", p.command.Process.Pid)))
	kibibytes, err := strconv.Atoi(match[1])
	p.requireNoError(err)
	return kibibytes << 10
}

var overloadTime = flag.Duration("overload", 3*time.Second, "how long the mixed overload lasts")

func TestMixedOverloadStaysWithinMemoryLimit(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	const limit, scoreOneRow = 256 << 20, "POST /v1/score?model=bumps"
	p := startProcess(t, newStore(t), fmt.Sprint("MEMORY_BYTES=", limit), "QUEUE_SIZE=4")
	p.mustCall(201, "PUT /v1/models/bumps", twoComponentGMM)
	p.mustCall(201, "PUT /v1/models/chain", twoStateHMM)
	idleRSS, table, numbers := p.readMemoryStat("VmRSS"), generateReadings(150_000), `{"data": `+repeatJSONList("1", 500_000)+`}`
	p.mustCall(201, "PUT /v1/datasets/d", table, csvType)
	loads := [][]string{
		{scoreOneRow, `{"data": [1]}`},
		{"POST /v1/fit/gmm?components=8&time_limit=0.3", table, csvType},
		{"POST /v1/fit/hmm?dataset=d&states=20&time_limit=0.3", ""},
		{"POST /v1/fit/hmm?dataset=d&states=900", ""},
		{"POST /v1/score?model=bumps&explain=true", numbers},
		{"POST /v1/smooth?model=chain", numbers},
		{"POST /v1/sample?model=bumps&count=3000000&fields=component", ""},
		{"POST /v1/forecast?model=chain&horizon=1000000&fields=sd", ""},
		{"POST /v1/kl?p=chain&q=bumps&samples=2000000", ""},
		{"POST /v1/entropy?normalize=true", `{"p": ` + repeatJSONList("1", 1_000_000) + `}`},
		{"PUT /v1/datasets/bomb", compressGzip(strings.Repeat("1\n", 50<<20)), csvType, "Content-Encoding: gzip"},
	}
	var clients sync.WaitGroup
	var mutex sync.Mutex
	statuses, deadline := map[int]int{}, time.Now().Add(*overloadTime)
	for _, load := range slices.Repeat(loads, 4) {
		clients.Go(func() {
			for ; time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
				got, err := p.tryCall(load[0], load[1], load[2:]...)
				if err != nil || (got.status >= 300 && (load[0] == scoreOneRow || got.status != 413 && got.status != 429)) {
					t.Errorf("%s returned %d %.300s (%v)", load[0], got.status, got.body, err)
					return
				}
				mutex.Lock()
				statuses[got.status]++
				mutex.Unlock()
			}
		})
	}
	clients.Wait()
	p.waitUntilIdle()
	peak := p.readMemoryStat("VmHWM")
	if failed := p.getMetric("latentd_fit_failures_total"); peak > limit || failed > 0 || statuses[429] == 0 {
		t.Errorf("the peak was %d MiB, %v fits failed, and the statuses were %v", peak>>20, failed, statuses)
	}
	t.Parallel() // the rest is a wait
	testbed.WaitUntil(t, "the memory is released", func() bool {
		return p.getMetric("latentd_memory_reserved_bytes") == 0 && p.readMemoryStat("VmRSS") < idleRSS+40<<20
	})
	t.Logf("%d MiB at rest, %d at the peak, %d afterwards; statuses %v", idleRSS>>20, peak>>20, p.readMemoryStat("VmRSS")>>20, statuses)
}
