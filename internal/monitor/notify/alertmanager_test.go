package notify

import (
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"latentd/internal/monitor"
	"latentd/internal/testbed"
)

func TestAlertmanagerHasOneAlertForAnIncident(t *testing.T) {
	t.Parallel()
	server := testbed.StartAlertmanager(t)
	outbox := new(memoryOutbox)
	startDispatcher(t, outbox, NewAlertmanager(mustParseURL(t, server.URL+"/")))
	const text = "{{ .x }} \"<b>\"\n北"
	for _, c := range []struct {
		name     string
		incident monitor.Incident
		want     map[string]string
	}{
		{
			"series",
			monitor.Incident{Entity: map[string]string{"__name__": "load", "job": text, "empty": ""}, Labels: map[string]string{"team": "a"}, OpenedTime: time.Now().Add(-time.Hour)},
			map[string]string{"alertname": "LatentdIncident", "metric": "load", "job": text, "team": "a"},
		},
		{
			"invalid and conflicting names, and a timestamp in the future",
			monitor.Incident{
				Entity:        map[string]string{"monitor": "1", "a b": "2", "a_b": "3", "9é": "4", "team": "5", "alertname": "6", "": "\xff"},
				Labels:        map[string]string{"team": "7", "alertname": "Pump"},
				OpeningColumn: "pressure", OpenedTime: time.Now().Add(48 * time.Hour),
			},
			map[string]string{
				"alertname": "Pump", "metric": "pressure", "team": "7", "exported_monitor": "1", "exported_a_b": "2", "a_b": "3",
				"_9_": "4", "exported_team": "5", "exported_alertname": "6", "_": "\ufffd",
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.incident.ID, c.incident.Monitor, c.incident.Cause = c.name, "pumps", "deviation"
			c.want["incident_id"], c.want["monitor"] = c.name, "pumps"
			outbox.addNotification("opened", c.incident)
			c.incident.Cause, c.incident.Columns = "level_shift", []monitor.IncidentColumn{
				{Name: "flow", Value: 3, Expected: 1.5}, {Name: "speed", Value: math.NaN()}, {Index: 2, Symbol: "off", ExpectedSymbol: "on"},
			}
			outbox.addNotification("opened", c.incident)
			outbox.waitForPendingCount(t, 0)
			alerts := server.ListAlerts()
			if len(alerts) != 1 || !maps.Equal(alerts[0].Labels, c.want) {
				t.Fatalf("the alerts are %q, want the labels %q", alerts, c.want)
			}
			want := map[string]string{"cause": "level_shift", "summary": "pumps: level_shift in flow, speed, 2", "description": `flow is 3, expected 1.5; 2 is "off", expected "on"`}
			if !maps.Equal(alerts[0].Annotations, want) {
				t.Errorf("the annotations are %q, want %q", alerts[0].Annotations, want)
			}
			outbox.addNotification("resolved", c.incident)
			testbed.WaitUntil(t, "the alert is resolved", func() bool { return len(server.ListAlerts()) == 0 })
		})
	}
}

func TestResendRestoresAlertsAfterAlertmanagerRestart(t *testing.T) {
	t.Parallel()
	const openCount = 2*alertsPerRequest + 1
	server := testbed.StartAlertmanager(t)
	newIncident := func(index int) monitor.Incident {
		return monitor.Incident{ID: fmt.Sprint(index), Monitor: "pumps", OpenedTime: time.Now()}
	}
	destination := NewAlertmanager(mustParseURL(t, server.URL)).(*alertmanager)
	outbox := new(memoryOutbox)
	for index := range openCount {
		outbox.firing = append(outbox.firing, newIncident(index))
	}
	runPass := func() {
		for isFirst := true; isFirst || destination.hasMorePages; isFirst = false {
			if err := destination.resend(t.Context(), outbox); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := destination.send(t.Context(), []monitor.Notification{{Type: "incident.resolved", Incident: newIncident(-1)}}); err != nil {
		t.Fatal(err)
	}
	runPass()
	server.Kill()
	server.Restart()
	destination.nextPassTime = time.Now()
	runPass()
	if got := len(server.ListAlerts()); got != openCount {
		t.Errorf("there are %d alerts, want %d", got, openCount)
	}
	response, err := http.Get(server.URL + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), `alertmanager_alerts_received_total{status="resolved",version="v2"} 1`) {
		t.Error("the resolved alert was not sent again")
	}

	outbox.firing[0].IsMuted, destination.nextPassTime = true, time.Now()
	runPass()
	testbed.WaitUntil(t, "the silenced incident's alert ends", func() bool { return len(server.ListAlerts()) == openCount-1 })
}
