package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"latentd/internal/testbed"
)

var monitorKillCount = flag.Int("monitor-kills", 8, "how often TestMonitorLosesNothingWhenKilled kills the server")

// monitorWorkload is the batches of several collectors, each with its own machines, which have a fault now and then.
type monitorWorkload struct {
	batches    [][]string
	batchCount int
}

// The short warm-up and period put fits, snapshots and the expiry of history among the writes that a kill interrupts.
const workloadDefinition = `{"entity_columns": ["machine"], "warmup": 60, "stale_after": "1d", "retrain": {"every": "3h", "history": "8h"}}`

func newMonitorWorkload(minBatchCount int) monitorWorkload {
	const collectorCount, minRowCount, maxBatchRows, faultPeriod, faultRows = 3, 420, 12, 170, 6
	w, random := monitorWorkload{batches: make([][]string, collectorCount)}, rand.New(rand.NewPCG(1, 2))
	getOffset := func(machine string, row int) float64 {
		if (row+int(machine[0])+7*int(machine[1]))%faultPeriod < faultRows && row > 70 {
			return 4
		}
		return 0
	}
	for collector := range w.batches {
		machines := []string{fmt.Sprint("a", collector), fmt.Sprint("z", collector)}
		for from := 0; from < minRowCount || len(w.batches[collector]) < minBatchCount/collectorCount; w.batchCount++ {
			to := from + 1 + random.IntN(maxBatchRows)
			w.batches[collector], from = append(w.batches[collector], generateMachineRows(machines, from, to, getOffset)), to
		}
	}
	return w
}

// send sends each collector's batches in order, each until it is acknowledged, and counts them in sentCount. getClient
// returns the client for the next attempt.
func (w monitorWorkload) send(t *testing.T, sentCount *atomic.Int64, getClient func() *service) {
	var group sync.WaitGroup
	for _, batches := range w.batches {
		group.Go(func() {
			for i := 0; i < len(batches) && !t.Failed(); {
				got, err := getClient().tryCall(observePumps+"?fields=late", batches[i], csvType)
				switch {
				case err != nil || got.status == http.StatusServiceUnavailable:
					time.Sleep(5 * time.Millisecond)
				case got.status != http.StatusOK || !strings.Contains(got.body, `"late":0`):
					t.Errorf("a batch returned %d: %s", got.status, got.body)
				default:
					sentCount.Add(1)
					i++
				}
			}
		})
	}
	group.Wait()
}

// readMonitorState returns every entity and incident as sorted lines of JSON without the ids, and the ids of the
// notifications that the incidents imply.
func (s *service) readMonitorState() (lines []string, notificationIDs []string) {
	for _, path := range []string{"/v1/monitors/pumps/entities", "/v1/incidents"} {
		for cursor := ""; cursor != "<nil>"; {
			var page struct{ Entities, Incidents []map[string]any }
			got := s.mustCall(200, "GET "+path+"?limit=1000&cursor="+cursor, "")
			s.requireNoError(json.Unmarshal([]byte(got.body), &page))
			for _, item := range slices.Concat(page.Entities, page.Incidents) {
				if item["id"] != nil {
					notificationIDs = append(notificationIDs, fmt.Sprint(item["id"], "-open"), fmt.Sprint(item["id"], "-", item["status"]))
				}
				delete(item, "id")
				line, err := json.Marshal(item)
				s.requireNoError(err)
				lines = append(lines, string(line))
			}
			cursor = got.getValue("/next_cursor")
		}
	}
	slices.Sort(lines)
	slices.Sort(notificationIDs)
	return lines, slices.Compact(notificationIDs)
}

// waitForNotifications returns the types of each machine's notifications in the order of their first delivery, once all
// of ids, and no others, have arrived.
func (r *webhookReceiver) waitForNotifications(t *testing.T, ids []string) map[string][]string {
	var delivered []webhookMessage
	testbed.WaitUntil(t, "every notification arrives", func() bool {
		_, delivered = r.getMessages()
		return len(delivered) >= len(ids)
	})
	types := map[string][]string{}
	for _, message := range delivered {
		if !slices.Contains(ids, message.id) {
			t.Errorf("the notification %s belongs to no incident", message.id)
		}
		types[message.Data.Entity["machine"]] = append(types[message.Data.Entity["machine"]], message.Type)
	}
	return types
}

// assertSameAsUninterrupted compares the monitor of s, and what receiver got, with a run of w on one server.
func (w monitorWorkload) assertSameAsUninterrupted(s *service, receiver *webhookReceiver) {
	t := s.t
	referenceReceiver := startWebhookReceiver(t)
	referenceReceiver.isAvailable.Store(true)
	reference := startProcess(t, append(referenceReceiver.settings, "DATA_DIR="+t.TempDir())...)
	reference.mustCall(201, "PUT /v1/monitors/pumps", workloadDefinition)
	w.send(t, new(atomic.Int64), func() *service { return reference.service })

	want, wantIDs := reference.readMonitorState()
	got, gotIDs := s.readMonitorState()
	if !slices.Equal(got, want) || len(wantIDs) < 20 {
		t.Fatalf("the entities and incidents are\n%.5000s\nwant, with at least 10 incidents,\n%.5000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	gotTypes, wantTypes := receiver.waitForNotifications(t, gotIDs), referenceReceiver.waitForNotifications(t, wantIDs)
	if !maps.EqualFunc(gotTypes, wantTypes, slices.Equal) {
		t.Errorf("the notifications are %v, want %v", gotTypes, wantTypes)
	}
	t.Logf("%d batches gave %d entities and incidents, and %d notifications", w.batchCount, len(got), len(gotIDs))
}

func TestMonitorLosesNothingWhenKilled(t *testing.T) {
	const batchesPerKill = 12
	t.Parallel()
	w, receiver := newMonitorWorkload(*monitorKillCount*batchesPerKill), startWebhookReceiver(t)
	settings := append([]string{newStore(t), shortLease}, receiver.settings...)
	var server atomic.Pointer[process]
	server.Store(startProcess(t, settings...))
	server.Load().mustCall(201, "PUT /v1/monitors/pumps", workloadDefinition)

	var sentCount atomic.Int64
	var sender sync.WaitGroup
	sender.Go(func() { w.send(t, &sentCount, func() *service { return server.Load().service }) })
	defer sender.Wait()
	for kill := range *monitorKillCount {
		receiver.isAvailable.Store(kill%4 >= 2)
		// The kills are spread over the workload, at random times relative to its requests.
		target := int64((float64(kill) + rand.Float64()) / float64(*monitorKillCount+1) * float64(w.batchCount))
		for sentCount.Load() < target && !t.Failed() {
			time.Sleep(100 * time.Microsecond)
		}
		time.Sleep(rand.N(2 * time.Millisecond))
		server.Load().kill()
		server.Store(startProcess(t, settings...))
	}
	receiver.isAvailable.Store(true)
	sender.Wait()
	w.assertSameAsUninterrupted(server.Load().service, receiver)
}

func TestMonitorReplicasShareEntities(t *testing.T) {
	t.Parallel()
	w, receiver := newMonitorWorkload(0), startWebhookReceiver(t)
	receiver.isAvailable.Store(true)
	settings := append([]string{"DATABASE_URL=" + testbed.StartPostgres(t).NewDatabase(t), shortLease}, receiver.settings...)
	replicas := []*process{startProcess(t, settings...), startProcess(t, settings...), startProcess(t, settings...)}
	replicas[2].mustCall(201, "PUT /v1/monitors/pumps", workloadDefinition)

	// Every batch is sent twice at the same time, each copy to a random replica.
	var sentCount atomic.Int64
	var senders sync.WaitGroup
	defer senders.Wait()
	for range 2 {
		senders.Go(func() { w.send(t, &sentCount, func() *service { return replicas[rand.IntN(len(replicas))].service }) })
	}
	testbed.WaitUntil(t, "half of the batches are sent", func() bool { return sentCount.Load() >= int64(w.batchCount) })
	replicas[0].kill() // it started first, so it holds the leases
	senders.Wait()
	w.assertSameAsUninterrupted(replicas[1].service, receiver)
}
