package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"latentd/internal/testbed"
)

// runDisplayedCommand runs the curl command shown under selector. It returns its output, or the content of outputFile
// if that is set.
func (b *browserTab) runDisplayedCommand(selector, outputFile string) testResponse {
	b.t.Helper()
	testbed.FindProgram(b.t, "curl")
	command := b.getText(selector + " .curl code")
	command += " --fail --silent --show-error --noproxy '*'"
	if outputFile != "" {
		command += " && cat " + outputFile
	}
	shell := exec.Command("sh", "-c", command)
	shell.Dir, shell.Env = b.t.TempDir(), append(os.Environ(), "LATENTD_KEY="+consoleKey)
	output, err := shell.CombinedOutput()
	if err != nil {
		b.t.Fatalf("%s: %v: %s", command, err, output)
	}
	return testResponse{t: b.t, body: string(output)}
}

const consoleKey = "a-key-for-the-console-0123456789"

func TestConsoleFitScoreAndRollback(t *testing.T) {
	b := startBrowser(t)
	b.navigate("/")
	b.click("#example")
	b.waitForText("#columns", "pressure", "time column", "for holding times")
	if usedColumns := b.evaluate("[...document.querySelectorAll('[name=use]:checked')].map((box) => box.value)"); usedColumns != "pressure,temperature,vibration" {
		t.Errorf("the selected columns are %s", usedColumns)
	}
	b.waitForText("#command", "/v1/fit/auto")
	b.assertExpression("[...document.querySelectorAll('[name=lags], [name=window]')].some((field) => field.checkVisibility())", "false")
	b.click("#kind-hmm")
	b.waitForText("#command", "/v1/fit/hmm")
	b.click("#start")

	b.waitForText("h1", "example-pump@1", "succeeded")
	b.waitForText("#parameters", "state 1", "temperature", "±")
	b.waitForText(".notes", "for holding times")
	b.click("#parameters a[download]")
	if saved := b.waitForDownload("example-pump@1.json"); saved != b.mustCall(200, "GET /v1/models/example-pump@1", "").body {
		t.Errorf("the model was saved as %.200s", saved)
	}
	b.click("#score #example")

	b.waitForText("h1", "anomalies in 120 rows")
	b.waitForText("#anomalies", "2026-03-03", "temperature is", "expected")
	b.click("#download")
	saved := b.waitForDownload("example-pump-faulty-scores.csv")
	if byCurl := b.runDisplayedCommand(".action:has(#download)", "example-pump-faulty-scores.csv"); byCurl.body != saved {
		t.Errorf("the button saved %.200s, and its command %.200s", saved, byCurl.body)
	}
	scores, err := csv.NewReader(strings.NewReader(saved)).ReadAll()
	b.requireNoError(err)
	var anomalous []string
	for row, cells := range scores[1:] {
		if cells[slices.Index(scores[0], "anomaly")] == "true" {
			anomalous = append(anomalous, strconv.Itoa(row))
		}
	}
	listed := b.evaluate("[...document.querySelectorAll('#anomalies tbody tr')].map((row) => parseInt(row.innerText))")
	if len(anomalous) < 10 || listed != strings.Join(anomalous, ",") {
		t.Errorf("the page lists the rows %s, and the download marks %v", listed, anomalous)
	}
	if metrics := b.mustCall(200, "GET /metrics", "").body; strings.Contains(metrics, "latentd_scored_rows_total{") {
		t.Error("previewing a file was counted in the scoring metrics")
	}

	b.navigate("/?dataset=example-pump")
	b.waitForText("#fit-warning", "example-pump exists")
	b.answerConfirmations(true)
	b.click("#kind-gmm")
	b.waitForText("#command", "/v1/fit/gmm")
	b.click("#use-3")
	b.waitForText("#command", `"columns": ["pressure", "temperature"]`)
	b.click("#start")
	b.waitForText("h1", "example-pump@2")
	b.mustCall(200, "GET /v1/models/example-pump", "").assertValue("/kind", "gmm").assertValue("/columns", "[pressure temperature]")

	b.click(`nav [href="/console/jobs"]`)
	b.waitForText("table", "hmm", "gmm", "succeeded")
	b.click(`nav [href="/console/models"]`)
	b.click("tbody a")
	b.waitForText("#promote-1", "Roll back to version 1")
	b.click("#promote-1")
	b.waitForText("h1", "example-pump@1", "current")
	b.mustCall(200, "GET /v1/models/example-pump", "").assertValue("/kind", "hmm")
	b.runDisplayedCommand(".action:has(#promote-2)", "").assertValue("/current", "2")

	b.click(`nav [href="/console/datasets"]`)
	b.waitForText("h1", "Datasets")
	b.answerConfirmations(true)
	b.click(`[aria-label="Delete example-pump-faulty"]`)
	b.waitForExpression("document.querySelectorAll('.entries li').length === 1")
	b.mustCall(404, "GET /v1/datasets/example-pump-faulty", "")
}

func TestConsoleKeyboardNavigationInNarrowViewport(t *testing.T) {
	b := startBrowser(t, "API_KEYS="+consoleKey)
	b.resizeViewport(360)
	b.runActions(chromedp.Navigate(strings.Replace(b.url, "//", "//anyone:"+consoleKey+"@", 1)))
	b.uploadFile("readings.csv", generateReadings(10_000))
	b.focusAndType("#kind-auto", kb.ArrowDown+kb.ArrowDown)
	b.waitForText("#command", "/v1/fit/hmm")
	b.focusAndType("#kind-hmm", kb.ArrowUp)
	b.focusAndType("[name=components]", "8")
	b.focusAndType("#more", `{"tolerance": 0, "max_iterations": 1000000, "accelerate": false}`+kb.Enter)

	b.waitForText("h1", "running")
	b.waitForText("#rows", "10,000")
	b.waitForExpression(buildQuerySelector("#latest") + ".getAttribute('d')?.includes('L')")
	b.waitForExpression(fmt.Sprintf("%s.innerText !== %q", buildQuerySelector("#iteration"), b.getText("#iteration")))
	b.focusAndType("#cancel", kb.Enter)
	b.waitForText("h1", "canceled")
	b.runDisplayedCommand("main", "").assertValue("/status", "canceled")

	b.navigate("/?dataset=readings&kind=gmm&components=2&name=pump")
	b.focusAndType("#start", kb.Enter)
	b.waitForText("h1", "pump@1")
	b.focusAndType("[name=y]", "t")
	b.waitForExpression(buildQuerySelector("#plot img") + ".currentSrc.endsWith('y=temperature&width=360')")
	b.uploadFile("later.csv", generateReadings(50)+"50,9,80\n")
	b.waitForText("#anomalies", "pressure is 9")
	b.focusAndType("#download", kb.Enter)
	b.waitForDownload("later-scores.csv")
	for _, page := range []string{"/", "/console/jobs", "/console/models", "/console/model?name=pump", "/console/datasets", "/console/monitors", "/docs"} {
		b.navigate(page)
		b.waitForLayout()
	}
	b.waitForText("#reference", "/v1/fit/gmm")
}

func TestConsoleEscapesInputAndShowsAPIErrors(t *testing.T) {
	const columnName, other = `<img src=x onerror=alert(1)>'$(id)`, "温度, °C"
	b := startBrowser(t)
	b.navigate("/")
	b.dropFile("broken.csv", "a,b\n1,2\n3,4,5\n")
	b.waitForText(".error", b.mustCall(422, "PUT /v1/datasets/broken", "a,b\n1,2\n3,4,5\n", csvType).getValue("/detail"))

	b.mustCall(201, "PUT /v1/datasets/b-it-s", generateReadings(30), csvType)
	content := strings.Replace(generateReadings(200), "pressure,temperature", columnName+`,"`+other+`"`, 1)
	b.dropFile("<b> it's.csv", content)
	b.waitForText("#columns", columnName, other)
	b.waitForText(".lead", "b-it-s-2")
	b.mustCall(200, "GET /v1/datasets/b-it-s", "").assertValue("/rows", "30")

	b.click("#kind-gmm")
	b.typeText("[name=components]", "<i>"+kb.Enter)
	b.waitForText("#fit-status", b.mustCall(422, "POST /v1/fit/gmm", `{"dataset": "b-it-s-2", "components": "<i>"}`).getValue("/detail"))
	b.typeText("[name=components]", "2"+kb.Tab)
	b.waitForExpression("!" + buildQuerySelector("#fit-status .error"))
	b.click("#use-2")
	b.waitForText("#command", `"columns"`)
	job := b.runDisplayedCommand("#command", "").getValue("/id")
	b.mustCall(200, "GET /v1/jobs/"+job+"?wait=60", "").assertValue("/result/model/columns/0", columnName)

	b.navigate("/console/job?id=" + job + "&dataset=b-it-s")
	b.waitForText("#plot .error", b.mustCall(422, "GET /v1/jobs/"+job+"/plot.svg?dataset=b-it-s", "").getValue("/detail"))
	b.waitForText("#parameters", columnName)
	b.uploadFile("later.csv", content+"200,40,80\n")
	b.waitForText("#anomalies", columnName+" is 40")
	b.waitForLayout()
	if injectedCount := b.evaluate("document.querySelectorAll('main img:not(picture img), main i').length"); injectedCount != "0" {
		t.Errorf("a column name became %s elements", injectedCount)
	}
	b.navigate("/console/model?name=absent")
	b.waitForText(".error", b.mustCall(404, "GET /v1/models/absent", "").getValue("/detail"))
}

func TestAPIReferenceWorksWithoutExternalResources(t *testing.T) {
	b := startBrowser(t)
	b.navigate("/docs")
	b.click("#operations-Service-health .opblock-summary-control")
	b.click(".try-out__btn")
	b.click(".execute")
	b.waitForText(".live-responses-table", `"ok"`)
}

func TestConsoleSecurityPolicyAndCaching(t *testing.T) {
	s := startServer(t)
	for _, path := range []string{"/", "/console/jobs", "/console/models", "/console/datasets", "/console/monitors", "/console/incidents", "/docs"} {
		policy := s.mustCall(200, "GET "+path, "").header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'; script-src 'self'; style-src 'self';") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
	tag := s.mustCall(200, "GET /console/files/console.js", "").header.Get("ETag")
	s.mustCall(304, "GET /console/files/console.js", "", "If-None-Match: "+tag)
	s.mustCall(200, "GET /console/files/console.css", "", "If-None-Match: "+tag)
	s.mustCall(404, "GET /console/files/console.go", "")
}
