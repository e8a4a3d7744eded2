package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestModelAlertsOnServerMetrics scrapes the server once per simulated minute, and replays the samples in promtool.
func TestModelAlertsOnServerMetrics(t *testing.T) {
	t.Parallel()
	const minuteCount = 70
	random := rand.New(rand.NewPCG(3, 4))
	drawNormal := func() string { return fmt.Sprintf("%f", random.NormFloat64()) }
	drawShifted := func() string { return fmt.Sprintf("%f", 6+random.NormFloat64()) }
	drawRareCount := func() string { return fmt.Sprint(random.IntN(10) / 9) }
	generateCSV := func(rowCount int, draw func() string) string {
		rows := []string{"x"}
		for range rowCount {
			rows = append(rows, draw())
		}
		return strings.Join(rows, "\n") + "\n"
	}
	sources := []struct {
		model, kind           string
		drawTraining, drawNew func() string
		rowsPerMinute         int
	}{
		{"healthy", "gaussian", drawNormal, drawNormal, 1},
		{"discrete", "poisson", drawRareCount, drawRareCount, 50},
		{"faulty", "gaussian", drawNormal, drawShifted, 1},
	}

	p := startProcess(t, newStore(t))
	for _, source := range sources {
		p.mustCall(200, "POST /v1/fit/"+source.kind+"?wait=60&name="+source.model, generateCSV(1000, source.drawTraining), csvType)
	}
	scoringSample := regexp.MustCompile(`(?m)^(latentd_\w+\{model="\w+"\}) (\S+)$`)
	valuesBySeries := map[string][]string{}
	for range minuteCount {
		for _, source := range sources {
			p.mustCall(200, "POST /v1/score?model="+source.model, generateCSV(source.rowsPerMinute, source.drawNew), csvType)
		}
		for _, match := range scoringSample.FindAllStringSubmatch(p.mustCall(200, "GET /metrics", "").body, -1) {
			valuesBySeries[match[1]] = append(valuesBySeries[match[1]], match[2])
		}
	}

	var inputSeries []string
	for series, values := range valuesBySeries {
		inputSeries = append(inputSeries, fmt.Sprintf("{series: %q, values: %q}", series, strings.Join(values, " ")))
	}
	rulesPath, err := filepath.Abs("../../deploy/prometheus/alerts.yml")
	p.requireNoError(err)
	testPath := filepath.Join(t.TempDir(), "test.yml")
	p.requireNoError(os.WriteFile(testPath, fmt.Appendf(nil, `
rule_files: [%q]
tests:
  - interval: 1m
    input_series: [%s]
    promql_expr_test:
      - expr: group by (alertname, model) (count_over_time(ALERTS{model!="", alertstate="firing"}[1d]))
        eval_time: %dm
        exp_samples:
          - {labels: '{alertname="LatentdAnomalyRateHigh", model="faulty"}', value: 1}
          - {labels: '{alertname="LatentdDrift", model="faulty"}', value: 1}
`, rulesPath, strings.Join(inputSeries, ", "), minuteCount-1), 0o600))
	runPromtool(t, "", "test", "rules", testPath)
}
