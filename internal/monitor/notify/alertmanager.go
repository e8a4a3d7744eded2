package notify

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"latentd/internal/monitor"
	"latentd/internal/monitor/outbound"
)

const (
	// resendInterval bounds the time for which a restarted Alertmanager, which stores no alerts, lacks the firing ones.
	resendInterval = 30 * time.Second
	// firingDuration is how long Alertmanager keeps an alert firing without a resend. It is long enough that an outage of
	// latentd does not resolve an incident and page again. A resolution does not wait for it.
	firingDuration = time.Hour
	// resolvedResendDuration is how long Alertmanager's API documentation asks clients to repeat a resolved alert.
	resolvedResendDuration = 5 * time.Minute
	// alertsPerRequest keeps a request of typical alerts far below the 1 MiB that reverse proxies accept by default.
	alertsPerRequest = 64
)

// alertmanager keeps one alert firing for each open incident.
type alertmanager struct {
	address *url.URL
	client  *http.Client

	// resolved holds the alerts that were resolved within resolvedResendDuration.
	resolved []alert
	// A resend pass starts at nextPassTime. It sends pendingResolved, and then the pages from cursor if hasMorePages is set.
	nextPassTime    time.Time
	pendingResolved []alert
	cursor          string
	hasMorePages    bool
}

// NewAlertmanager returns the destination whose base URL is address.
func NewAlertmanager(address *url.URL) Destination {
	return &alertmanager{address: address.JoinPath("api/v2/alerts"), client: outbound.NewClient(requestTimeout)}
}

func (*alertmanager) Name() string   { return "alertmanager" }
func (*alertmanager) batchSize() int { return alertsPerRequest }

func (a *alertmanager) send(ctx context.Context, batch []monitor.Notification) error {
	var alerts, resolved []alert
	for _, notification := range batch {
		if notification.Type == "incident.resolved" {
			resolved = append(resolved, newAlert(notification.Incident, time.Now()))
			alerts = append(alerts, resolved[len(resolved)-1])
		} else {
			alerts = append(alerts, newFiringAlert(notification.Incident))
		}
	}
	if err := a.postAlerts(ctx, alerts); err != nil {
		a.nextPassTime = time.Time{} // Alertmanager may be restarting
		return err
	}
	a.resolved = append(a.resolved, resolved...)
	return nil
}

func newFiringAlert(incident monitor.Incident) alert {
	return newAlert(incident, time.Now().Add(firingDuration))
}

// resend reads each page just before it sends it, on the goroutine that calls send. So a firing alert is never sent after
// its resolution.
func (a *alertmanager) resend(ctx context.Context, outbox Outbox) error {
	if !a.hasMorePages {
		if time.Now().Before(a.nextPassTime) {
			return nil
		}
		a.resolved = slices.DeleteFunc(a.resolved, func(resolved alert) bool { return time.Since(resolved.EndsAt) > resolvedResendDuration })
		a.nextPassTime, a.pendingResolved, a.hasMorePages = time.Now().Add(resendInterval), a.resolved, true
	}
	if count := min(len(a.pendingResolved), alertsPerRequest); count > 0 {
		alerts := a.pendingResolved[:count]
		a.pendingResolved = a.pendingResolved[count:] // a failure is repeated by the next pass
		return a.postAlerts(ctx, alerts)
	}
	incidents, nextCursor, err := outbox.ListFiringIncidents(ctx, a.cursor, alertsPerRequest)
	if err != nil {
		return err
	}
	var alerts []alert
	for _, incident := range incidents {
		if incident.IsMuted { // a silence began after the alert was sent
			alerts = append(alerts, newAlert(incident, time.Now()))
		} else {
			alerts = append(alerts, newFiringAlert(incident))
		}
	}
	err = a.postAlerts(ctx, alerts)
	if err == nil || isContentRejection(err) {
		a.cursor, a.hasMorePages = nextCursor, nextCursor != ""
	}
	return err
}

func (a *alertmanager) postAlerts(ctx context.Context, alerts []alert) error {
	if len(alerts) == 0 {
		return nil
	}
	body, err := json.Marshal(alerts)
	if err != nil {
		return err
	}
	return outbound.PostJSON(ctx, a.client, a.address, nil, body)
}
