package main

import (
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"latentd/internal/testbed"
)

var buildDirectory string

// parallelTestCount exceeds the cores of a small machine, because the parallel tests mostly wait for other processes.
const parallelTestCount = 4

func TestMain(m *testing.M) {
	// m.Run parses the command line, which overrides this.
	_ = flag.Set("test.parallel", fmt.Sprint(max(parallelTestCount, runtime.GOMAXPROCS(0))))
	m.Run()
	stopSharedBrowser()
	os.RemoveAll(buildDirectory)
}

var buildBinary = sync.OnceValue(func() (err error) {
	if buildDirectory, err = os.MkdirTemp("", "latentd"); err != nil {
		return err
	}
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", buildDirectory, ".").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
})

func getBinaryPath(t *testing.T) string {
	if err := buildBinary(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(buildDirectory, "server")
}

// process is the server running as a child process, which can be killed.
type process struct {
	*service
	command *exec.Cmd
	wait    func() error

	mutex     sync.Mutex
	logBuffer bytes.Buffer
}

func (p *process) Write(text []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.logBuffer.Write(text)
}

func (p *process) getLog() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.logBuffer.String()
}

// spawnProcess starts a command that runs the program, with these settings and no others. It does not wait for it to listen.
func spawnProcess(t *testing.T, command *exec.Cmd, overrides ...string) *process {
	t.Helper()
	p := &process{service: &service{t: t, client: &http.Client{Transport: new(http.Transport), Timeout: time.Minute}}, command: command}
	command.Dir, command.Stderr = os.TempDir(), p
	command.Env = []string{"LATENTD_ADDR=127.0.0.1:0", "PATH=" + os.Getenv("PATH")}
	for _, override := range overrides {
		command.Env = append(command.Env, "LATENTD_"+override)
	}
	p.requireNoError(command.Start())
	p.wait = sync.OnceValue(command.Wait)
	p.stop = func() {
		p.client.CloseIdleConnections()
		p.requireNoError(command.Process.Signal(syscall.SIGTERM))
		p.requireNoError(p.wait())
	}
	t.Cleanup(func() {
		p.kill()
		if log := p.getLog(); strings.Contains(log, testbed.Password) || strings.Contains(log, "goroutine ") {
			t.Errorf("the log contains the password or a stack trace:\n%.4000s", log)
		} else if t.Failed() {
			t.Logf("the log ends:\n%s", log[max(0, len(log)-1500):])
		}
	})
	return p
}

func (p *process) waitUntilListening() *process {
	p.t.Helper()
	testbed.WaitUntil(p.t, "the server listens", func() bool {
		log := p.getLog()
		if strings.HasPrefix(log, "latentd: ") {
			p.t.Fatal(log)
		}
		if match := listeningPattern.FindStringSubmatch(log); match != nil {
			p.url = match[1]
		}
		return p.url != ""
	})
	return p
}

func startProcess(t *testing.T, overrides ...string) *process {
	t.Helper()
	return spawnProcess(t, exec.Command(getBinaryPath(t)), overrides...).waitUntilListening()
}

// startParallelServer is startServer with a child process, which shares no environment or runtime settings with other
// tests. It calls t.Parallel.
func startParallelServer(t *testing.T, overrides ...string) *service {
	t.Helper()
	t.Parallel()
	p := startProcess(t, addDefaultStore(t, overrides)...)
	p.stop = sync.OnceFunc(p.stop)
	t.Cleanup(p.stop)
	return p.service
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // it may have ended
	_ = p.wait()
}
