package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	"latentd/internal/monitor"
	"latentd/internal/monitor/lease"
	"latentd/internal/monitor/notify"
	"latentd/internal/monitor/outbound"
	"latentd/internal/monitor/source"
)

// integrations are the clients of the systems that monitors read from and notify.
type integrations struct {
	// prometheus is nil without LATENTD_PROMETHEUS_URL.
	prometheus   *source.Client
	destinations []notify.Destination
}

// newIntegrations validates the settings of outbound requests. Its errors omit the values, which may be secret.
func (s settings) newIntegrations() (clients integrations, err error) {
	var prometheusURL, alertmanagerURL, webhookURL *url.URL
	for _, setting := range []struct {
		name, text string
		address    **url.URL
	}{
		{"PROMETHEUS_URL", s.PrometheusURL, &prometheusURL},
		{"ALERTMANAGER_URL", s.AlertmanagerURL, &alertmanagerURL},
		{"WEBHOOK_URL", s.WebhookURL, &webhookURL},
	} {
		if setting.text == "" {
			continue
		}
		if *setting.address, err = outbound.ParseURL(setting.text); err != nil {
			return clients, fmt.Errorf("%s_%s %w", settingPrefix, setting.name, err)
		}
	}
	if prometheusURL != nil {
		if clients.prometheus, err = source.NewClient(prometheusURL); err != nil {
			return clients, fmt.Errorf("LATENTD_PROMETHEUS_URL: %w", err)
		}
	}
	if alertmanagerURL != nil {
		clients.destinations = append(clients.destinations, notify.NewAlertmanager(alertmanagerURL))
	}
	if webhookURL != nil {
		webhook, err := notify.NewWebhook(webhookURL, s.WebhookSecret)
		if err != nil {
			return clients, fmt.Errorf("LATENTD_WEBHOOK_URL needs LATENTD_WEBHOOK_SECRET, which %w", err)
		}
		clients.destinations = append(clients.destinations, webhook)
	} else if s.WebhookSecret != "" {
		return clients, errors.New("LATENTD_WEBHOOK_SECRET needs LATENTD_WEBHOOK_URL")
	}
	return clients, nil
}

// configure returns config with the fields that depend on the integrations.
func (i integrations) configure(config monitor.Config) monitor.Config {
	for _, destination := range i.destinations {
		config.Destinations = append(config.Destinations, destination.Name())
	}
	if i.prometheus != nil {
		config.CheckSource = i.prometheus.CheckSource
	}
	return config
}

// start runs the sources and one dispatcher for each destination until stop is called.
func (i integrations) start(config settings, service *monitor.Service) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	elector := lease.Elector{Store: service.Store, Duration: config.ReplicaTimeout}
	var group sync.WaitGroup
	for _, destination := range i.destinations {
		dispatcher := &notify.Dispatcher{Outbox: service, Destination: destination, Metrics: service.Metrics, Log: service.Log}
		group.Go(func() { elector.Run(ctx, "notify/"+destination.Name(), dispatcher.Run) })
	}
	if i.prometheus != nil {
		sourceConfig := source.Config{
			Client: i.prometheus, Delay: config.PrometheusDelay, Memory: service.Memory, Metrics: service.Metrics, Log: service.Log,
		}
		group.Go(func() { source.Run(ctx, sourceConfig, service, elector) })
	}
	return func() {
		cancel()
		group.Wait()
	}
}
