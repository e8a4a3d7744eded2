package notify

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"latentd/internal/monitor"
	"latentd/internal/monitor/outbound"
)

// webhook sends each notification as a Standard Webhooks message.
type webhook struct {
	address *url.URL
	client  *http.Client
	signer  *standardwebhooks.Webhook
}

// NewWebhook returns the destination at address. secret is the signing key in base64, with an optional "whsec_" prefix.
// The error does not contain it.
func NewWebhook(address *url.URL, secret string) (Destination, error) {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, errors.New(`must be "whsec_" followed by a key in base64, such as the output of "openssl rand -base64 32"`)
	}
	return &webhook{address, outbound.NewClient(requestTimeout), signer}, nil
}

func (*webhook) Name() string                         { return "webhook" }
func (*webhook) batchSize() int                       { return 1 }
func (*webhook) resend(context.Context, Outbox) error { return nil }

func (w *webhook) send(ctx context.Context, batch []monitor.Notification) error {
	notification := batch[0]
	body, err := json.Marshal(struct {
		Type      string           `json:"type"`
		Timestamp time.Time        `json:"timestamp"`
		Data      monitor.Incident `json:"data"`
	}{notification.Type, notification.Time.UTC(), notification.Incident}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	// Receivers reject an old signature as a replay, so each attempt is signed with its own time.
	attemptTime := time.Now()
	signature, err := w.signer.Sign(notification.ID, attemptTime, body)
	if err != nil {
		return err
	}
	header := http.Header{}
	header.Set(standardwebhooks.HeaderWebhookID, notification.ID)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(attemptTime.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return outbound.PostJSON(ctx, w.client, w.address, header, body)
}
