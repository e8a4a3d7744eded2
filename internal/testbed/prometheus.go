package testbed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"
)

// Server is a Prometheus or an Alertmanager for one test, on a free loopback port.
type Server struct {
	// URL is the base URL, which stays the same after a restart.
	URL string

	t       *testing.T
	args    []string
	process *exec.Cmd
	exited  chan struct{}
}

// StartPrometheus starts a server that accepts remote writes, with the YAML configuration config and additional flags.
func StartPrometheus(t *testing.T, config string, flags ...string) *Server {
	t.Helper()
	flags = append(flags, "--storage.tsdb.path="+t.TempDir(), "--web.enable-remote-write-receiver")
	return startServer(t, FindProgram(t, "prometheus"), config, flags...)
}

// StartAlertmanager starts a server that has no receiver and no cluster listener.
func StartAlertmanager(t *testing.T) *Server {
	t.Helper()
	return startServer(t, FindProgram(t, "prometheus-alertmanager", "alertmanager"), "{route: {receiver: none}, receivers: [{name: none}]}",
		"--storage.path="+t.TempDir(), "--cluster.listen-address=")
}

// maxStartAttempts allows for another process taking a free port before the server binds it.
const maxStartAttempts = 3

func startServer(t *testing.T, program, config string, flags ...string) *Server {
	t.Helper()
	configPath := filepath.Join(t.TempDir(), "config.yml")
	requireNoError(t, os.WriteFile(configPath, []byte(config), 0o600))
	s := &Server{t: t}
	t.Cleanup(s.Kill)
	var err error
	for range maxStartAttempts {
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		requireNoError(t, listenErr)
		requireNoError(t, listener.Close())
		s.URL = "http://" + listener.Addr().String()
		s.args = append([]string{program, "--config.file=" + configPath, "--web.listen-address=" + listener.Addr().String()}, flags...)
		if err = s.start(); err == nil {
			break
		}
	}
	requireNoError(t, err)
	return s
}

// Restart starts a server that has been killed, with the same address and storage.
func (s *Server) Restart() {
	s.t.Helper()
	requireNoError(s.t, s.start())
}

func (s *Server) start() (err error) {
	var output bytes.Buffer
	process, exited := exec.Command(s.args[0], s.args[1:]...), make(chan struct{})
	process.Stderr = &output
	requireNoError(s.t, process.Start())
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // the output has the cause
		close(exited)
	}()
	WaitUntil(s.t, s.args[0]+" is ready", func() bool {
		select {
		case <-exited:
			err = fmt.Errorf("%s exited: %s", s.args[0], &output)
			return true
		default:
		}
		response, getErr := http.Get(s.URL + "/-/ready")
		return getErr == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return err
}

// Kill ends the server with SIGKILL.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill() // it may have exited
		<-s.exited
	}
}

// Alert is an active alert of Alertmanager.
type Alert struct {
	Labels, Annotations map[string]string
}

// ListAlerts returns the alerts of an Alertmanager that are not resolved.
func (s *Server) ListAlerts() (alerts []Alert) {
	s.t.Helper()
	response, err := http.Get(s.URL + "/api/v2/alerts")
	requireNoError(s.t, err)
	defer response.Body.Close()
	requireNoError(s.t, json.NewDecoder(response.Body).Decode(&alerts))
	return alerts
}

// StaleMarker is the NaN that ends a series in Prometheus.
var StaleMarker = math.Float64frombits(0x7ff0000000000002)

// WriteSamples appends one series to a Prometheus, by remote write 1.0. values[i] has the time start + i*step.
func (s *Server) WriteSamples(labels map[string]string, start time.Time, step time.Duration, values []float64) {
	s.t.Helper()
	appendField := func(message []byte, number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
	}
	var series []byte
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		series = appendField(series, 1, appendField(appendField(nil, 1, []byte(name)), 2, []byte(labels[name])))
	}
	for i, value := range values {
		sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(value))
		sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(start.Add(time.Duration(i)*step).UnixMilli()))
		series = appendField(series, 2, sample)
	}
	response, err := http.Post(s.URL+"/api/v1/write", "application/x-protobuf", bytes.NewReader(snappy.Encode(nil, appendField(nil, 1, series))))
	requireNoError(s.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		body, _ := io.ReadAll(response.Body)
		s.t.Fatalf("the remote write returned %s: %s", response.Status, body)
	}
}
