package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestConsoleActsOnUncommittedInput(t *testing.T) {
	b := startBrowser(t)
	b.mustCall(201, "PUT /v1/datasets/readings", generateReadings(200), csvType)
	b.mustCall(200, "POST /v1/fit/gaussian?dataset=readings&name=pump&wait=60", "")
	b.navigate("/?dataset=readings")
	b.waitForExpression("navigator.clipboard.writeText = async (text) => { window.copied = text; }")
	b.typeText("#name", "typed")
	b.runActions(chromedp.Click(chromedp.CSS("#command [data-copy]")))
	b.waitForExpression("window.copied")
	b.assertExpression(`window.copied.includes('"name": "typed"')`, "true")

	b.answerConfirmations(false)
	b.typeText("#name", "pump"+kb.Enter)
	b.waitForExpression("window.question?.includes('pump exists') && !document.querySelector('[aria-busy]')")
	b.mustCall(200, "GET /v1/jobs", "").assertValue("/jobs/0/kind", "gaussian")

	b.navigate("/console/score?model=pump&dataset=readings")
	b.waitForLayout()
	b.typeText("[name=false_alarm_rate]", ".5")
	b.runActions(chromedp.Click(chromedp.CSS("#download")))
	expectedCount := strings.Count(b.mustCall(200, "POST /v1/score?model=pump&dataset=readings&false_alarm_rate=0.5&fields=anomaly", "").body, "true")
	if count := strings.Count(b.waitForDownload("readings-scores.csv"), ",true"); count != expectedCount || count == 0 {
		t.Errorf("the download flags %d rows, expected %d", count, expectedCount)
	}

	b.uploadFile("later.csv", generateReadings(30))
	b.waitForText("h1", "in 30 rows")
	b.assertExpression(buildQuerySelector("[name=false_alarm_rate]")+".value", ".5")
}

func TestConsoleRefreshKeepsFocusAndScrollPosition(t *testing.T) {
	const columnCount = 80
	b := startBrowser(t)
	var table strings.Builder
	for row := range 12 {
		for column := range columnCount {
			if row == 0 {
				fmt.Fprintf(&table, "sensor%d,", column)
			} else {
				fmt.Fprintf(&table, "%d.5,", row*row*(column+3)%17)
			}
		}
		table.WriteString("\n")
	}
	b.mustCall(201, "PUT /v1/datasets/wide", strings.ReplaceAll(table.String(), ",\n", "\n"), csvType)
	b.navigate("/?dataset=wide")
	b.click("#use-79")
	b.waitForText("#columns label:has(#use-79)", "not used")
	b.assertExpression("[document.activeElement.id, "+buildQuerySelector("#columns .cards")+".scrollTop > 0]", "use-79,true")
}

func TestConsoleUploadDetectsFormatAndReportsErrors(t *testing.T) {
	b := startBrowser(t)
	readings := generateReadings(30)
	for _, c := range []struct{ fileName, content, expectedText string }{
		{"spaces.dat", strings.ReplaceAll(readings, ",", "  "), "pressure\n2.8 to"},
		{"commas.txt", readings, "pressure\n2.8 to"},
		{"events.txt", readFile(t, "../../examples/alarms.txt"), "6 different symbols"},
	} {
		b.navigate("/")
		b.uploadFile(c.fileName, c.content)
		b.waitForText("#columns", c.expectedText)
	}

	b.navigate("/")
	b.uploadFile("nothing.csv", "")
	b.waitForText(".error", "nothing.csv is empty")
	b.uploadFile("ambiguous.csv", "\"1\",\"2\"\n"+strings.Repeat("1.5,2.5\n2.5,0.5\n", 10))
	b.waitForText(".error", "set header=true")
	b.selectOption("[name=header]", "true")
	b.click("#retry")
	b.waitForText(".lead", "ambiguous, 20 rows")
	b.waitForText("main > .curl", "header=true")

	b.navigate("/")
	b.uploadFile("bad.csv", readings+"30,broken,81\n")
	b.waitForText("#fit-status", `"broken" is not a number`)
	b.assertExpression(buildQuerySelector("#fit-status")+".getBoundingClientRect().bottom <= innerHeight", "true")
	b.typeText("[name=missing]", "broken")
	b.waitForText("#columns", "1 missing")

	b.mustCall(201, "PUT /v1/datasets/example-pump", readings, csvType)
	b.navigate("/")
	b.click("#example")
	b.waitForText(".lead", "example-pump-2")
	b.mustCall(200, "GET /v1/datasets/example-pump", "").assertValue("/rows", "30")
}

func TestConsoleDescribesColumnRoles(t *testing.T) {
	b := startBrowser(t)
	var rows strings.Builder
	for row := range 40 {
		fmt.Fprintf(&rows, "%d,%d.5,%d.25\n", row/20, row*7%11, row*5%13)
	}
	b.mustCall(201, "PUT /v1/datasets/bare", rows.String(), csvType)
	b.mustCall(201, "PUT /v1/datasets/named", "unit,load,speed\n"+rows.String(), csvType)
	b.navigate("/?dataset=bare")
	b.click("#use-1")
	b.waitForText("#command", `"ignore": ["1"]`)
	b.waitForText("#columns", "column 1\nnot used", "column 2\n0.25 to 12.25")

	b.navigate("/?dataset=named&kind=regression&target=speed")
	b.waitForText("#columns", "speed\ntarget")
	b.click("#kind-hmm")
	b.selectOption("[name=sequence_column]", "unit")
	b.waitForText("#columns", "unit\nsequence column", "speed\n0.25 to 12.25")
	b.click("#kind-gmm")
	b.selectOption("[name=sequence_column]", "")
	b.selectOption("[name=label_column]", "unit")
	b.waitForText("#columns", "unit\nlabel column", "load\n0.5 to 10.5")
	b.waitForText("#command", `"label_column": "unit"`)
}

func TestConsoleImportsAndDeletesModels(t *testing.T) {
	b := startBrowser(t)
	for _, version := range []string{"unit@1", "unit@2"} {
		b.navigate("/console/models")
		b.answerConfirmations(true)
		b.uploadFile("unit@7.json", unitGMM)
		b.waitForText("h1", version)
	}
	b.answerConfirmations(true)
	b.click("#delete-1")
	b.waitForText(".lead", "1 version")
	b.mustCall(404, "GET /v1/models/unit@1", "")
	b.answerConfirmations(true)
	b.click("#delete")
	b.waitForText(".empty", "No model is stored")
}
