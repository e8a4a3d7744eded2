package main

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"latentd/internal/testbed"
)

func runPromtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.Command(testbed.FindProgram(t, "promtool"), args...)
	command.Dir, command.Stdin = "../../deploy/prometheus", strings.NewReader(input)
	command.Env = append(os.Environ(), "GOGC=800") // rule tests allocate quickly, and keep little
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

// startScrapedProcess starts a server and a Prometheus that scrapes it. It returns when the server has every metric of
// monitors.
func startScrapedProcess(t *testing.T) (p *process, prometheus *service) {
	targetsPath := filepath.Join(t.TempDir(), "targets.yml")
	server := testbed.StartPrometheus(t, fmt.Sprintf(
		`{global: {scrape_interval: 500ms}, scrape_configs: [{job_name: latentd, file_sd_configs: [{files: [%q], refresh_interval: 1s}]}]}`, targetsPath))
	p = startProcess(t, append(startWebhookReceiver(t).settings, newStore(t), "PROMETHEUS_URL="+server.URL)...)
	p.requireNoError(os.WriteFile(targetsPath, fmt.Appendf(nil, "[{targets: [%q]}]", strings.TrimPrefix(p.url, "http://")), 0o600))

	p.mustCall(201, "PUT /v1/monitors/targets", `{"source": {"query": "up", "backfill": "1m"}}`)
	p.mustCall(200, "POST /v1/fit/gmm?components=2&name=monitored&wait=60", generateReadings(100), csvType)
	p.mustCall(201, "PUT /v1/monitors/pumps", `{"model": "monitored"}`)
	p.mustCall(200, "POST /v1/monitors/pumps/observations", generateReadings(20)+strings.Repeat("20,9,9\n", 20), csvType)
	testbed.WaitUntil(t, "a notification and a query have been sent", func() bool {
		metricsText := p.mustCall(200, "GET /metrics", "").body
		return strings.Contains(metricsText, "latentd_notifications_total") && strings.Contains(metricsText, "latentd_source_queries_total")
	})
	return p, &service{t: t, url: server.URL, client: p.client}
}

// generateTraffic updates every metric of fits and scores, and returns the ID of a fit.
func (s *service) generateTraffic() string {
	s.mustCall(200, "POST /v1/fit/bayesian-gmm?components=3&wait=60", generateReadings(100), csvType)
	id := s.mustCall(200, "POST /v1/fit/gmm?components=2&name=pump&wait=60", generateReadings(100), csvType).getValue("/id")
	s.mustCall(200, "POST /v1/score?model=pump", generateReadings(20)+"20,9,9\n", csvType)
	return id
}

func TestMetricsMatchAlertRulesAndDocs(t *testing.T) {
	t.Parallel()
	p, _ := startScrapedProcess(t)
	p.generateTraffic()
	metricsText, manual := p.mustCall(200, "GET /metrics", "").body, readFile(t, "../../docs/metrics.md")
	for _, name := range regexp.MustCompile(`:?latentd_\w+`).FindAllString(readFile(t, "../../deploy/prometheus/alerts.yml")+manual, -1) {
		if strings.HasPrefix(name, ":") { // part of the name of a recording rule
			continue
		}
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `\b`).MatchString(metricsText) {
			t.Errorf("there is no metric %s", name)
		}
	}
	for _, metric := range regexp.MustCompile(`# TYPE (latentd_\w+)`).FindAllStringSubmatch(metricsText, -1) {
		if !strings.Contains(manual, "`"+metric[1]+"`") {
			t.Errorf("the documentation does not mention %s", metric[1])
		}
	}
	runPromtool(t, metricsText, "check", "metrics")
	runPromtool(t, "", "check", "config", "--syntax-only", "prometheus.yml")
	runPromtool(t, "", "check", "rules", "alerts.yml")
	runPromtool(t, "", "test", "rules", "alerts_test.yml", "model_alerts_test.yml", "monitor_alerts_test.yml")
	if output, err := exec.Command(testbed.FindProgram(t, "amtool"), "check-config", "../../deploy/alertmanager/alertmanager.yml").CombinedOutput(); err != nil {
		t.Errorf("amtool: %v\n%s", err, output)
	}
}

func TestDashboardQueriesReturnData(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	p, prometheus := startScrapedProcess(t)
	p.requireNoError(json.Unmarshal([]byte(readFile(t, "../../deploy/grafana/dashboards/latentd.json")), &dashboard))

	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" { // translate Grafana's label_values and query_result to PromQL
			query := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).ReplaceAllString(variable.Query, `$1{$2!=""}`)
			queries = append(queries, strings.TrimPrefix(query, "query_result"))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	variables := strings.NewReplacer("$__rate_interval", "1m", "$model", "pump", "$monitor", ".*", "$fit", p.generateTraffic())
	queryPrometheus := func(query string) (value string) {
		got, err := prometheus.tryCall("GET /api/v1/query?query="+url.QueryEscape(variables.Replace(query)), "")
		if err != nil || got.status != 200 {
			return "<nil>"
		}
		return got.getValue("/data/result/0/value/1")
	}
	// A rate needs a scrape on each side of some work.
	testbed.WaitUntil(t, "Prometheus has scraped the first work", func() bool { return queryPrometheus("latentd_scored_rows_total") != "<nil>" })
	p.generateTraffic()
	for _, query := range queries {
		testbed.WaitUntil(t, query+" returns a value", func() bool {
			value := queryPrometheus(query)
			return value != "<nil>" && value != "NaN"
		})
	}
}
