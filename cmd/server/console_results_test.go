package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

const unitGaussian = `{"kind": "gaussian", "columns": ["pressure", "temperature"], "mean": [0, 0], "variance": [1, 1]}`

// generateMachineReadings returns a CSV table of one machine, a row a minute. getOffset is added to the temperature, and
// the column "fault" is 1 where it is not 0.
func generateMachineReadings(machine string, rowCount int, getOffset func(row int) float64) (rows string) {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Date(2026, 3, 1, 22, 0, 0, 0, time.UTC)
	var table strings.Builder
	for row := range rowCount {
		offset := getOffset(row)
		fmt.Fprintf(&table, "%s,%s,%.3f,%.3f,%t\n", start.Add(time.Duration(row)*time.Minute).Format(time.RFC3339), machine,
			random.Float64()-0.5, random.Float64()-0.5+offset, offset != 0)
	}
	return table.String()
}

const machineHeader = "time,machine,pressure,temperature,fault\n"

// newFault returns an offset for generateMachineReadings in the rows from firstRow up to endRow.
func newFault(firstRow, endRow int, offset float64) func(row int) float64 {
	return func(row int) float64 {
		if row >= firstRow && row < endRow {
			return offset
		}
		return 0
	}
}

func TestConsoleListsEveryFaultAndZooms(t *testing.T) {
	b := startBrowser(t)
	b.mustCall(201, "PUT /v1/models/unit", unitGaussian)
	b.mustCall(201, "PUT /v1/datasets/plant", machineHeader+
		generateMachineReadings("north", 400, newFault(50, 250, 30))+generateMachineReadings("south", 400, newFault(300, 302, 8)), csvType)
	b.navigate("/console/score?model=unit&dataset=plant&sequence_column=machine")
	b.waitForText("h1", "2 incidents and 202 anomalies")
	b.waitForText("#incidents tbody tr:last-child", "south", "700 to 701", "temperature is")
	b.waitForText("#anomalies tbody tr:last-child", "701", "south")

	assertZoom := func(query string) {
		t.Helper()
		b.waitForExpression(fmt.Sprintf("%s.currentSrc.endsWith('machine%s&width=920')", buildQuerySelector("#timeline img"), query))
	}
	b.click("#zoom-in")
	assertZoom("&from_row=200&to_row=599")
	b.click("#later-rows")
	assertZoom("&from_row=400&to_row=799")
	b.click("#incidents tbody tr:last-child button")
	assertZoom("&from_row=690&to_row=709")
	b.click("#all-rows")
	assertZoom("")

	b.uploadFile("blank.csv", machineHeader+"2026-03-01T00:00:00Z,north,,,false\n2026-03-01T00:01:00Z,north,,,false\n")
	b.waitForText("h1", "None of the 2 rows could be tested")
}

func TestTimelineShowsDatesAndResponsibleTracks(t *testing.T) {
	const path, columnName = "/v1/models/unit", "temperature of the second inlet bearing"
	s := startParallelServer(t)
	s.mustCall(201, "PUT "+path, strings.Replace(unitGaussian, "temperature", columnName, 1))
	s.mustCall(201, "PUT /v1/datasets/north", strings.Replace(machineHeader, "temperature", columnName, 1)+generateMachineReadings("north", 400, newFault(100, 101, 30)), csvType)
	s.assertPlot(path, "dataset=north&view=timeline", "expected band", "1 incident", "23:00 Mar 2 01:00", "from 2026-03-01 22:00 UTC", columnName)
	s.assertPlot(path, "dataset=north&view=timeline&from_row=90&to_row=110", "23:30", "23:4")
	s.mustCall(422, "GET "+path+"/plot.svg?dataset=north&view=timeline&from_row=400", "").assertValue("/pointer", "/from_row")
	// The legend and the track of p-values have a cross each.
	for query, expectedCount := range map[string]int{"y=0": 2, "y=1": 3, "y=1&from_row=101": 1} {
		if count := s.getSVG(path + "/plot.svg?dataset=north&view=timeline&" + query).countCrosses(); count != expectedCount {
			t.Errorf("%s has %d crosses, expected %d", query, count, expectedCount)
		}
	}
}

func TestConsoleJobPageOutlivesDataset(t *testing.T) {
	b := startBrowser(t)
	b.mustCall(201, "PUT /v1/datasets/north", machineHeader+generateMachineReadings("north", 200, newFault(0, 0, 0)), csvType)
	b.mustCall(200, "POST /v1/fit/auto?dataset=north&name=pump&columns=pressure,temperature&wait=60", "").assertValue("/dataset", "north")
	b.navigate("/console/model?name=pump")
	b.waitForText("#pipeline", "the rows have times")
	b.waitForText("#validation", "nominal false alarm rate")
	b.navigate("/console/jobs")
	b.waitForText("tbody", "pump", "north")
	b.click("tbody a")
	b.waitForExpression(buildQuerySelector("#plot img") + ".currentSrc.includes('dataset=north')")
	b.waitForLayout()

	b.mustCall(204, "DELETE /v1/datasets/north", "")
	b.navigate(b.evaluate("location.pathname + location.search") + "&dataset=north")
	b.waitForText("#plot", "north is no longer stored")
	b.waitForExpression(buildQuerySelector("#plot img") + ".naturalWidth > 0")
}

func TestConsoleShowsTrainingShareOfStates(t *testing.T) {
	b := startBrowser(t)
	b.resizeViewport(360)
	columnName := strings.Repeat("very long name ", 8) + "end"
	b.mustCall(201, "PUT /v1/datasets/shift", strings.Replace(machineHeader, "temperature", columnName, 1)+generateMachineReadings("north", 100, newFault(28, 100, 9)), csvType)
	b.mustCall(200, "POST /v1/fit/hmm?dataset=shift&states=2&name=shift&ignore=machine,fault&wait=60", "")
	b.navigate("/console/model?name=shift")
	b.waitForText("#parameters", "72%", "28%")
	b.assertExpression("[...document.querySelectorAll('#parameters :is(.caption, th)')].every((cell) => cell.offsetWidth <= innerWidth)", "true")
}

func TestConsoleConvergenceChartSeparatesSampleFromFullData(t *testing.T) {
	b := startBrowser(t, "WORKERS=0")
	b.mustCall(201, "PUT /v1/datasets/queued", generateReadings(30), csvType)
	b.navigate("/console/job?id=" + b.mustCall(202, "POST /v1/fit/gmm?dataset=queued&name=pump", "").getValue("/id"))
	b.waitForText("h1", "pump")
	b.waitForText(".lead", "gmm fit to queued")
	// A real fit passes through its sample too quickly to observe, so the page's chart gets these events.
	b.evaluate(`import("/console/files/convergence.js").then(({watchJob}) => {
		const events = new EventTarget();
		window.EventSource = function () { return events; };
		watchJob(document.querySelector("#convergence"));
		for (const [iteration, value, rows] of [[0, -20, 10], [1, -10, 10], [0, -200, 100], [1, -100, 100]]) {
			events.dispatchEvent(new MessageEvent("iteration", {data: JSON.stringify({iteration, value, rows})}));
		}
	})`)
	b.waitForText("#rows", "100")
	b.assertExpression("['#low', '#high'].map((id) => document.querySelector(id).innerText)", "-200,-100")
}

func TestConsoleComparesVersionsWithLabels(t *testing.T) {
	b := startBrowser(t)
	b.mustCall(201, "PUT /v1/models/unit", unitGaussian)
	b.mustCall(201, "PUT /v1/models/unit", strings.Replace(unitGaussian, "[1, 1]", "[1, 1e4]", 1))
	b.navigate("/console/model?name=unit")
	b.click("#compare")
	b.waitForText("h1", "Compare versions")
	b.uploadFile("labelled.csv", machineHeader+generateMachineReadings("north", 100, newFault(40, 50, 30)))
	b.selectOption("[name=label_column]", "fault")
	b.waitForText("#metrics", "unit@1\tunit@2", "recall\t1\t0", "events detected\t1\t0")
	b.runDisplayedCommand("#metrics", "").assertValue("/models/0/recall", "1")
	b.click(`[value="unit@1"]`)
	b.waitForText("#metrics", "recall\t0")
}

func TestConsoleMonitorAndIncidentActions(t *testing.T) {
	const machine = "<img src=x>'$(id)"
	b := startBrowser(t)
	b.resizeViewport(360)
	b.mustCall(201, "PUT /v1/models/unit", unitGaussian)
	b.navigate("/console/monitors")
	b.typeText("#name", "pumps")
	b.selectOption("[name=model]", "unit")
	b.typeText("[name=entity_columns]", "machine")
	b.click("#start")
	b.waitForText("#entities", "No observation")

	b.mustCall(200, "POST /v1/monitors/pumps/observations", machineHeader+
		generateMachineReadings("north", 30, newFault(0, 0, 0))+generateMachineReadings(machine, 30, newFault(25, 30, 30)), csvType)
	b.waitForText("#entities", "machine="+machine, "incident 1", "normal 1")
	b.click("#open-incidents tbody a")
	b.waitForText("#columns", "temperature")
	b.click("#mark-normal")
	b.waitForText("#feedback h2", "normal")
	b.mustCall(200, "GET /v1/incidents", "").assertValue("/incidents/0/feedback", "normal")

	b.typeText("[name=comment]", "<i>repair")
	b.click("#silence")
	b.waitForText("#silences", machine, "<i>repair")
	b.assertExpression("document.querySelectorAll('main img, main i').length", "0")
	b.mustCall(200, "GET /v1/monitors/pumps/silences", "").assertValue("/silences/0/entity/machine", machine)
	b.click("#silences .danger")
	b.waitForExpression(buildQuerySelector("#silences") + ".hidden")

	b.navigate("/console/incidents?status=open")
	b.click("tbody a")
	b.waitForText("#rebaseline", "Rebaseline")
	b.answerConfirmations(true)
	b.click("#rebaseline")
	b.waitForText("h1", "resolved")
	b.navigate("/console/monitor?name=pumps")
	b.answerConfirmations(true)
	b.click("#delete")
	b.waitForText(".empty", "no monitor")
}

func TestConsoleReportsObjectiveOfStoredModel(t *testing.T) {
	s := startServer(t)
	job := s.mustCall(200, "POST /v1/fit/language-model?epochs=1&wait=60", readFile(t, "../../examples/alarms.txt"), "Content-Type: text/plain")
	formatValue := func(pointer string) string {
		value, err := strconv.ParseFloat(job.getValue(pointer), 64)
		s.requireNoError(err)
		return strconv.FormatFloat(value, 'g', 5, 64)
	}
	pages := s.mustCall(200, "GET /console/jobs", "").body + s.mustCall(200, "GET /console/job?id="+job.getValue("/id"), "").body
	if stored, training := formatValue("/result/log_likelihood"), formatValue("/progress/value"); !strings.Contains(pages, stored) || strings.Contains(pages, training) {
		t.Errorf("expected the log-likelihood %s of the model and not the training objective %s: %s", stored, training, pages)
	}
}
