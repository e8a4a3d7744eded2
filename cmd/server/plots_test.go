package main

import (
	"encoding/xml"
	"fmt"
	"image/png"
	"slices"
	"strconv"
	"strings"
	"testing"

	"latentd/internal/catalog"
)

// svgGroup holds the text, path and group elements of an SVG.
type svgGroup struct {
	Texts []string `xml:"text"`
	Paths []struct {
		Data  string `xml:"d,attr"`
		Style string `xml:"style,attr"`
	} `xml:"path"`
	Groups []svgGroup `xml:"g"`
}

func (s svgGroup) flatten() svgGroup {
	for _, group := range s.Groups {
		group = group.flatten()
		s.Texts, s.Paths = append(s.Texts, group.Texts...), append(s.Paths, group.Paths...)
	}
	return s
}

func (s svgGroup) countCrosses() (count int) {
	for _, shape := range s.Paths {
		if strings.Contains(shape.Style, "stroke:#A50F15") && strings.Count(shape.Data, "M") == 2 {
			count++
		}
	}
	return count
}

// getSVG returns the flattened plot at path, after checking that it is well formed and has finite coordinates.
func (s *service) getSVG(path string) svgGroup {
	s.t.Helper()
	var plot svgGroup
	s.requireNoError(xml.Unmarshal([]byte(s.mustCall(200, "GET "+path, "").body), &plot))
	plot = plot.flatten()
	for _, shape := range plot.Paths {
		if strings.Contains(shape.Data, "NaN") || strings.Contains(shape.Data, "Inf") {
			s.t.Fatalf("%s has the path %.200s", path, shape.Data)
		}
	}
	return plot
}

// assertPlot checks that a plot renders as both SVG and PNG, and that the SVG contains each of texts.
func (s *service) assertPlot(path, query string, texts ...string) {
	s.t.Helper()
	plotText := strings.Join(s.getSVG(path+"/plot.svg?"+query).Texts, " ")
	for _, text := range texts {
		if !strings.Contains(plotText, text) {
			s.t.Errorf("%s?%s does not contain %q: %.600s", path, query, text, plotText)
		}
	}
	plot, err := png.DecodeConfig(strings.NewReader(s.mustCall(200, "GET "+path+"/plot.png?width=300&"+query, "").body))
	if err != nil || plot.Width != 600 {
		s.t.Errorf("%s?%s is %d pixels wide: %v", path, query, plot.Width, err)
	}
}

func TestEveryKindHasPlotAndPage(t *testing.T) {
	s := startParallelServer(t)
	s.mustCall(201, "PUT /v1/datasets/alarms", readFile(t, "../../examples/alarms.txt"), "Content-Type: text/plain")
	s.mustCall(201, "PUT /v1/datasets/pump", generateReadings(60), csvType)
	s.mustCall(201, "PUT /v1/datasets/counts", "faults,open\n"+strings.Repeat("0,1\n3,0\n1,1\n9,1\n7,0\n", 6), csvType)
	untestedKinds := catalog.Kinds()
	for i, c := range []struct{ fit, dataset, modelText, dataText string }{
		{"gmm?components=2", "pump", "component 1 (50%)", "in 60 rows"},
		{"gmm?columns=pressure&covariance_type=auto", "pump", "density", "all together"},
		{"gmm?components=2&lags=1", "pump", "marginals of the current row", "p-value"},
		{"bayesian-gmm?covariance_type=diag", "pump", "temperature", "in 60 rows"},
		{"gaussian?window=3", "pump", "95% of its distribution", "p-value"},
		{"hmm?states=2", "pump", "from state", "time"},
		{"hmm?states=2&emission=gmm&components=2&columns=pressure", "pump", "density", "p-value"},
		{"hmm?states=2&emission=poisson", "counts", "faults", "open"},
		{"hmm?states=2&emission=bernoulli&columns=open", "counts", "probability of a 1", "p-value"},
		{"hmm?states=2&restarts=1", "alarms", "low-flow", "p-value"},
		{"mixture?family=student-t&components=2", "pump", "95% of its distribution", "in 60 rows"},
		{"mixture?family=bernoulli&components=2&columns=open", "counts", "probability of a 1", "component"},
		{"student-t?columns=pressure", "pump", "density", "rows"},
		{"mixed?window=3", "pump", "temperature", "p-value"},
		{"poisson?columns=faults", "counts", "probability", "rows"},
		{"bernoulli?columns=open", "counts", "open", "share of the rows"},
		{"categorical?pseudocount=1", "alarms", "refill", "share of the rows"},
		{"regression?target=temperature&basis=gaussian", "pump", "relevance vector", "95% of new rows"},
		{"regression?target=temperature&columns=time,pressure", "pump", "prediction", "prediction from all inputs"},
		{"vae?epochs=2", "pump", "2,000 samples", "60 rows"},
		{"diffusion?epochs=2&steps=10&columns=pressure", "pump", "2,000 samples", "rows"},
		{"kde?columns=pressure", "pump", "2,000 samples", "rows"},
		{"language-model?epochs=1", "alarms", "Samples", "p-value"},
		{"auto?ordered=true", "pump", "Fitted to 60 rows", "expected band"},
		{"auto?ordered=false", "pump", "pressure, temperature", "expected band"},
		{"auto?seed=1", "alarms", "Fitted to", "p-value"},
		{"mean-field?distribution=m0", "", "temperature", ""},
	} {
		name, data := fmt.Sprint("m", i), ""
		if c.dataset != "" {
			data = "&dataset=" + c.dataset
		}
		job := s.mustCall(200, "POST /v1/fit/"+c.fit+data+"&wait=60&name="+name, "")
		untestedKinds = slices.DeleteFunc(untestedKinds, func(kind string) bool { return kind == job.getValue("/kind") })
		s.getSVG("/v1/jobs/" + job.getValue("/id") + "/plot.svg")
		s.assertPlot("/v1/models/"+name, "", name+"@1", c.modelText)
		s.mustCall(200, "GET /console/job?id="+job.getValue("/id"), "").assertContains("Parameters")
		if c.dataset != "" {
			s.assertPlot("/v1/jobs/"+job.getValue("/id"), data[1:], c.dataText)
			s.mustCall(200, "GET /console/score?model="+name+data, "").assertContains("Download all scores")
		}
	}
	if len(untestedKinds) > 0 {
		t.Errorf("no plot was rendered for %q", untestedKinds)
	}
}

func TestJobPlotShowsConvergenceAndModelSelection(t *testing.T) {
	s := startServer(t)
	job := s.mustCall(200, "POST /v1/fit/gmm?components=1,2,3&wait=60", generateReadings(100), csvType).header.Get("Location")
	s.assertPlot(job, "", "converged", "iteration", "log-likelihood", "components", "BIC", "chosen")
	s.assertPlot(job, "x=TEMPERATURE", "density", "temperature")
	s.assertPlot(job, "x=1&y=0", "pressure", "temperature")
	for query, pointer := range map[string]string{
		"x=presure": "/x", "y=2": "/y", "y=-1": "/y", "view=timeline": "/dataset", "view=fit&x=0": "/x", "width=10": "/width",
		"false_alarm_rate=0.1": "/false_alarm_rate", "colour=red": "/colour",
	} {
		s.mustCall(422, "GET "+job+"/plot.svg?"+query, "").assertValue("/pointer", pointer)
	}
	s.mustCall(404, "GET "+job+"/plot.svg?dataset=absent", "")
	s.mustCall(404, "GET /v1/models/absent/plot.png", "")
	s.mustCall(409, "GET "+s.startEndlessFit("")+"/plot.svg", "").assertContains("running")
}

func TestPlotHandlesDegenerateModelsAndData(t *testing.T) {
	s := startParallelServer(t)
	for name, rows := range map[string]string{
		"one": `[[1, 2]]`, "same": `[[5, 5], [5, 5], [5, 5]]`, "missing": `[[null, 1], [null, null], [null, 3]]`,
		"extreme": `[[1e308, 0], [-1e308, 1], [0, 5e-324], [1, 1]]`, "fine": `[[1e15, 1e-300], [1000000000000001, 2e-300]]`,
	} {
		s.mustCall(201, "PUT /v1/datasets/"+name, `{"data": `+rows+`}`)
	}
	for i, document := range []string{
		`{"kind": "gaussian", "mean": [1e15, -1e-200], "variance": [1e-100, 1e100]}`,
		`{"kind": "gmm", "weights": [1, 0], "means": [[0, 0], [1e9, 1]], "covariances": [1e-12, 1], "covariance_type": "spherical"}`,
		`{"kind": "hmm", "initial": [1, 0], "transition": [[0, 1], [0, 1]], "emissions": [{"kind": "gaussian", "mean": [0, 0], "variance": [1, 1]},
			{"kind": "gmm", "weights": [1], "means": [[1, 1]], "covariances": [[[1, 0.999999], [0.999999, 1]]]}]}`,
		`{"kind": "regression", "basis": "polynomial", "degree": 3, "coefficients": [1, 2, 3], "noise_precision": 1, "target": 1}`,
		`{"kind": "regression", "coefficients": [0, 2], "noise_precision": 1e200}`,
	} {
		model := fmt.Sprint("/v1/models/m", i)
		s.mustCall(201, "PUT "+model, document)
		s.assertPlot(model, "")
		for _, dataset := range []string{"one", "same", "missing", "extreme", "fine"} {
			if dataset == "missing" && strings.Contains(document, "regression") {
				s.mustCall(422, "GET "+model+"/plot.svg?dataset=missing", "").assertValue("/pointer", "/data/0/0")
				continue
			}
			for _, query := range []string{"", "&x=0", "&x=1", "&view=timeline"} {
				s.getSVG(model + "/plot.svg?dataset=" + dataset + query)
			}
		}
	}
}

func TestPlotDownsamplingKeepsAnomalies(t *testing.T) {
	const rowCount, spikeCount = 300_000, 12
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/unit", `{"kind": "gaussian", "mean": [0, 0], "variance": [1, 1]}`)
	var table strings.Builder
	for row := range rowCount {
		if row%(rowCount/spikeCount) == 777 {
			fmt.Fprintf(&table, "%d,9\n", row/(rowCount/spikeCount)-6)
		} else {
			fmt.Fprintf(&table, "%.3f,%.3f\n", float64(row*37%1009)/505-1, float64(row*53%997)/499-1)
		}
	}
	s.mustCall(201, "PUT /v1/datasets/many", table.String(), csvType)
	// The legend has a cross too. A timeline has one in the tracks of the second column and the p-value, and in that of
	// the first column for the 7 spikes where it is at least 3 from its mean.
	for view, want := range map[string]int{"model": spikeCount + 1, "timeline": 2*spikeCount + 7 + 1} {
		plot := s.getSVG("/v1/models/unit/plot.svg?dataset=many&view=" + view)
		if crossCount := plot.countCrosses(); crossCount != want || len(plot.Paths) > 5000 || !strings.Contains(strings.Join(plot.Texts, " "), strconv.Itoa(spikeCount)+" anomalies in 300,000 rows") {
			t.Errorf("the %s has %d crosses, want %d, among %d shapes: %q", view, crossCount, want, len(plot.Paths), plot.Texts)
		}
	}
}

func TestPlotDistinguishesSevereFromMildAnomalies(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/unit", `{"kind": "gaussian", "mean": [0], "variance": [1]}`)
	s.mustCall(201, "PUT /v1/datasets/many", strings.Repeat(strings.Repeat("0\n", 99)+"3\n", 1000)+"9\n", csvType)
	s.assertPlot("/v1/models/unit", "dataset=many", "1,001 anomalies", "mild anomaly", "p ≤ 1e-4")
	if crossCount := s.getSVG("/v1/models/unit/plot.svg?dataset=many").countCrosses(); crossCount != 2 {
		t.Errorf("there are %d crosses, want the fault's and the legend's", crossCount)
	}
}

func TestTimelineShowsAnomalousColumn(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/unit", `{"kind": "gaussian", "mean": [0, 0, 0, 0, 0, 0], "variance": [1, 1, 1, 1, 1, 1]}`)
	s.mustCall(201, "PUT /v1/datasets/wide", strings.Repeat("0,0,0,0,0,0\n1,1,1,1,1,1\n", 20)+"1,1,1,1,1,9\n", csvType)
	s.assertPlot("/v1/models/unit", "dataset=wide&view=timeline", "column 5", "1 anomaly")
}

func TestPlotEscapesColumnNames(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/m", `{"kind": "gaussian", "mean": [0, 0], "variance": [1, 1], "columns": ["</text><a>&\u0001\uffff]]>", "الضغط 圧力"]}`)
	s.assertPlot("/v1/models/m", "", "</text><a>&  ]]>", "الضغط 圧力")
	// All text is visible <text>, whatever its script.
	if plot := s.mustCall(200, "GET /v1/models/m/plot.svg", "").body; strings.Contains(plot, `fill-opacity:0">`) {
		t.Errorf("%.2000s", plot)
	}
}

func TestScorePagePassesColumnOrder(t *testing.T) {
	s := startServer(t)
	s.mustCall(201, "PUT /v1/models/unit", `{"kind": "gaussian", "mean": [0, 100], "variance": [1, 1]}`)
	s.mustCall(201, "PUT /v1/datasets/swapped", "b,a\n100,0\n101,1\n", csvType)
	const path = "GET /console/score?model=unit&dataset=swapped"
	s.mustCall(200, path, "").assertContains("Column order")
	page := s.mustCall(200, path+"&columns=a,+b", "")
	for _, expected := range []string{"0 anomalies in 2 rows", "columns=a%2Cb", "[&#34;a&#34;, &#34;b&#34;]"} {
		page.assertContains(expected)
	}
	s.assertPlot("/v1/models/unit", "view=timeline&dataset=swapped&columns=a%2Cb", "0 anomalies")
}
