package main

import (
	"fmt"
	"strings"
	"testing"
)

// newLabeledLevels returns 100 rows of two typical columns. The rows 10 to 13 are a fault that shifts "a" from row 11 on, and
// row 60 is a spike of "a" that is labeled normal. Row 99 has no label.
func newLabeledLevels() string {
	lines := []string{"a,b,fault"}
	for row := range 100 {
		a, label := 0, "0"
		if (row >= 11 && row <= 13) || row == 60 {
			a = 50
		}
		if row >= 10 && row <= 13 {
			label = "1"
		} else if row == 99 {
			label = ""
		}
		lines = append(lines, fmt.Sprintf("%d,0,%s", a, label))
	}
	return strings.Join(lines, "\n")
}

func putStandardNormal(s *service, name, column string) {
	s.mustCall(201, "PUT /v1/models/"+name, `{"kind": "gaussian", "mean": [0], "variance": [1], "columns": ["`+column+`"]}`)
}

func TestEvaluateRows(t *testing.T) {
	s := startServer(t)
	putStandardNormal(s, "a", "a")
	putStandardNormal(s, "b", "b")
	s.mustCall(201, "PUT /v1/datasets/levels", newLabeledLevels(), csvType)
	reply := s.mustCall(200, "POST /v1/evaluate", `{"models": ["a", "b@1"], "dataset": "levels", "label_column": "fault"}`)
	// Under "a", 3 of the 4 faulty rows tie with 1 of the 95 normal rows, and the other faulty row ties with the rest.
	for pointer, want := range map[string]any{
		"0/model": "a@1", "0/unit": "rows", "0/precision": 0.75, "0/recall": 0.75, "0/f1": 0.75, "0/false_alarm_rate": 1.0 / 95,
		"0/average_precision": (3*0.75 + 4.0/99) / 4, "0/roc_auc": (3*94.5 + 47) / (4 * 95),
		"0/events": 1, "0/events_detected": 1, "0/median_delay_rows": 1, "0/false_incidents": 1,
		"1/model": "b@1", "1/precision": nil, "1/recall": 0, "1/roc_auc": 0.5, "1/events_detected": 0, "1/median_delay_rows": nil,
	} {
		reply.assertValue("/models/"+pointer, fmt.Sprint(want))
	}
	reply.assertContains("1 rows have no label")
	s.mustCall(200, "POST /v1/evaluate?models=a,b&label_column=fault&fields=recall", newLabeledLevels(), csvType, "Accept: text/csv").
		assertContains("model,unit,recall\na@1,rows,0.75\nb@1,rows,0\n")
	s.mustCall(200, "POST /v1/evaluate?models=a&label_column=fault&direction=down", newLabeledLevels(), csvType).assertValue("/models/0/recall", "0")
}

func TestEvaluateSequences(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/auto?name=log&wait=60", strings.Repeat("open read close\nopen read read close\n", 100), "Content-Type: text/plain")
	const lines = "open read close\nopen panic close\nopen read read close\nopen read close\n"
	s.mustCall(200, "POST /v1/evaluate?models=log&labels=0,1,0,1", lines, "Content-Type: text/plain").assertValue("/models/0/unit", "sequences").
		assertValue("/models/0/precision", "1").assertValue("/models/0/recall", "0.5").assertValue("/models/0/events_detected", "1")
	// The rows of the two sessions alternate, so grouping them reorders the rows and their labels.
	const table = "session,event,fault\nx,open,0\ny,open,0\nx,read,0\ny,panic,1\nx,close,0\n"
	for query, unit := range map[string]string{"label_column=fault": "rows", "labels=0,0,0,1,0&ignore=fault": "rows", "label_column=fault&unit=sequences": "sequences"} {
		s.mustCall(200, "POST /v1/evaluate?models=log&sequence_column=session&"+query, table, csvType).
			assertValue("/models/0/unit", unit).assertValue("/models/0/f1", "1")
	}
}

func TestEvaluateRejectsInvalidRequests(t *testing.T) {
	s := startServer(t)
	putStandardNormal(s, "a", "a")
	const table = "a,fault,sign\n0,0,1\n9,1,-1\n"
	for query, pointer := range map[string]string{
		"label_column=fault":                                          "/models",
		"models=a":                                                    "/label_column",
		"models=a&label_column=absent":                                "/label_column",
		"models=a&label_column=sign":                                  "/label_column",
		"models=a&label_column=fault&labels=0,1":                      "/labels",
		"models=a&labels=0,1,1":                                       "/labels",
		"models=a&label_column=fault&unit=sequences":                  "/unit",
		"models=a" + strings.Repeat(",a", 20) + "&label_column=fault": "/models",
	} {
		s.mustCall(422, "POST /v1/evaluate?"+query, table, csvType).assertValue("/pointer", pointer)
	}
	s.mustCall(404, "POST /v1/evaluate?models=a,absent&label_column=fault", table, csvType).assertValue("/pointer", "/models/1")
}
