package table

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"latentd/internal/dataset"
)

var (
	trainingInput = dataset.InputSpec{IsTraining: true, AllowsMissing: true, AllowsWeights: true}
	mixedInput    = dataset.InputSpec{Type: dataset.Mixed, IsTraining: true, AllowsMissing: true}
)

const typedCSV = "inlet,pump,mode,flow\n20.5 °C,on,auto,3\n-1 °C,OFF,manual,4\nNA,on,auto,6\n"

// generateCSV returns a header and 40 rows. Each row ends with a measurement in a column named y.
func generateCSV(header string, formatRow func(row int) string) string {
	text := header + ",y\n"
	for row := range 40 {
		text += fmt.Sprintf("%s,%d.5\n", formatRow(row), row*7%11)
	}
	return text
}

func newTrainingRequest(query, body string) request {
	return newCSVRequest(query, body).withInput(trainingInput)
}

// summarizeSchema formats each column of schema as name:type:role, followed by any unit.
func summarizeSchema(schema *dataset.Schema) string {
	var columns []string
	for _, c := range schema.Columns {
		columns = append(columns, strings.TrimSuffix(fmt.Sprintf("%s:%s:%s:%s", c.Name, c.Type, c.Role, c.Unit), ":"))
	}
	return strings.Join(columns, " ")
}

// fitInput returns the input spec of a model that was fitted to the data of r.
func (r request) fitInput(t *testing.T) dataset.InputSpec {
	data := r.mustRead(t)
	return dataset.InputSpec{ColumnCount: data.ColumnCount(), Columns: data.Columns, Schema: data.Schema, AllowsMissing: true}
}

func TestSelectInfersColumnTypes(t *testing.T) {
	formatWith := func(format string, value func(row int) int) func(int) string {
		return func(row int) string { return fmt.Sprintf(format, value(row)) }
	}
	formatInteger := func(value func(row int) int) func(int) string { return formatWith("%d", value) }
	identity, scatter := func(row int) int { return row }, func(row int) int { return 1 + row*5%7 }
	cycle := func(texts ...string) func(int) string { return func(row int) string { return texts[row%len(texts)] } }
	const feature, identifier, elapsed, text = "number:feature", "identifier:unused", "timestamp:unused", "category:unused"
	for _, test := range []struct {
		name, header string
		formatRow    func(row int) string
		want         string
	}{
		{"record number", "n", formatInteger(func(row int) int { return 300 + row }), identifier},
		{"record number as a float", "n", formatWith("%d.0", identity), identifier},
		{"zero-padded record number", "n", formatWith("%04d", identity), identifier},
		{"descending record number", "n", formatInteger(func(row int) int { return 90 - row }), identifier},
		{"shuffled record number", "n", formatInteger(func(row int) int { return row * 7 % 40 }), identifier},
		{"dropped records", "n", formatInteger(func(row int) int { return row + row/15*3 }), identifier},
		{"restarted record number", "RECORD", formatInteger(func(row int) int { return row % 24 }), identifier},
		{"hour of the day", "hour", formatInteger(func(row int) int { return row % 24 }), feature},
		{"cumulative meter", "kWh", formatInteger(func(row int) int { return 5000 + row + row/3 }), feature},
		{"ramp", "setpoint", formatWith("%d.5", identity), feature},
		{"elapsed seconds", "Time (s)", formatWith("%d.25", identity), elapsed},
		{"elapsed, newest first", "Time (s)", formatWith("%d.5", func(row int) int { return 90 - row }), elapsed},
		{"elapsed with ties", "Elapsed", formatInteger(func(row int) int { return row / 4 * 5 }), elapsed},
		{"elapsed in camel case", "runTimeMs", formatWith("%d00", func(row int) int { return row + 1 }), elapsed},
		{"duration", "response_time", formatInteger(scatter), feature},
		{"temperature named T", "T", formatInteger(scatter), feature},
		{"unit", "x", formatWith("%d.5 °C", scatter), feature + ":°C"},
		{"unit without a space", "x", formatWith("%dkPa", scatter), feature + ":kPa"},
		{"unit with digits", "x", formatWith("%de-3 m3/h", scatter), feature + ":m3/h"},
		{"percentage", "x", formatWith("%d%%", scatter), feature + ":%"},
		{"codes", "x", cycle("1A", "1B", "2A"), text},
		{"hexadecimal code", "x", cycle("5F3A"), text},
		{"address", "x", cycle("12 Main St"), text},
		{"unique text", "x", formatWith("order-%d", identity), identifier},
		{"true and false", "x", cycle("TRUE", "false", ""), "boolean:feature"},
		{"on and off", "x", cycle("On", "off"), "boolean:feature"},
		{"a third state", "x", cycle("on", "off", "fault"), text},
	} {
		t.Run(test.name, func(t *testing.T) {
			data := newTrainingRequest("", generateCSV(test.header, test.formatRow)).mustRead(t)
			if got, want := summarizeSchema(data.Schema), test.header+":"+test.want+" y:"+feature; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if isPlain := test.want == feature; isPlain != (len(data.Notes) == 0) {
				t.Errorf("got the notes %q", data.Notes)
			}
		})
	}
}

func TestSelectKeepsRequestedCounters(t *testing.T) {
	counted := generateCSV("n", func(row int) string { return fmt.Sprint(row) })
	interleaved := generateCSV("unit,n", func(row int) string { return fmt.Sprintf("%c,%d", 'a'+row%2, row/2) })
	regression := trainingInput
	regression.AllowsCounters = true
	for _, test := range []struct {
		name string
		request
		want string
	}{
		{"default", newTrainingRequest("", counted), "[y]"},
		{"columns", newTrainingRequest("columns=n,y", counted), "[n y]"},
		{"types", newTrainingRequest("types=n:number", counted), "[n y]"},
		{"regression", newCSVRequest("", counted).withInput(regression), "[n y]"},
		{"only column", newTrainingRequest("ignore=y", counted), "[n]"},
		{"few rows", newTrainingRequest("", "n,y\n1,5\n2,3\n3,4\n"), "[n y]"},
		{"named by the model", newCSVRequest("", counted).withInput(dataset.InputSpec{ColumnCount: 2, Columns: []string{"n", "y"}}), "[n y]"},
		{"counted within each sequence", newTrainingRequest("sequence_column=unit", interleaved), "[y]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := fmt.Sprint(test.mustRead(t).Columns); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestSelectConvertsTypedValues(t *testing.T) {
	fitted := newTrainingRequest("", typedCSV).fitInput(t)
	newScoringRequest := func(records string) request { return newJSONRequest("", "["+records+"]").withInput(fitted) }
	const columns = " columns[inlet pump flow]"
	runValidCases(t, []validCase{
		{"fit", newTrainingRequest("", typedCSV), "[[20.5 -1 NaN] [1 0 1] [3 4 6]]" + columns, "with a unit"},
		{"decimal comma", newTrainingRequest("", "a;b\n20,5 °C;1\n21 °C;3\n"), "[[20.5 21] [1 3]] columns[a b]", ""},
		{"missing value with a unit", newTrainingRequest("missing=-999", "a\n-999 V\n2 V\n"), "[[NaN 2]] columns[a] missing[-999]", ""},
		{"declared boolean", newTrainingRequest("types=a:boolean", "a,b\nyes,1\nNo,2\n1,4\n"), "[[1 0 1] [1 2 4]] columns[a b]", "booleans"},
		{"scoring", newScoringRequest(`{"inlet": "95℃", "pump": true, "flow": 1}, {"inlet": 7, "pump": 0, "flow": 2}`), "[[95 7] [1 0] [1 2]]" + columns, ""},
		{"model without a schema", newCSVRequest("header=false", "1,on,2,3 V\n").withInput(twoColumnInput), "[[1] [2]]", "booleans or units"},
	})
	runErrorCases(t, []errorCase{
		{"another unit in scoring", newScoringRequest(`{"inlet": "95 °F", "pump": 1, "flow": 1}`), "invalid /0/inlet", `"°F", but the column's unit is "°C"`},
		{"a unit that the model lacks", newScoringRequest(`{"inlet": 1, "pump": 1, "flow": "1 L/s"}`), "invalid /0/flow", "has none"},
		{"scaled units", newTrainingRequest("", "a,b\n900 W,1\n1.2 kW,2\n800 W,4\n"), "invalid 3:1", `"kW"`},
		{"one unit among numbers", newTrainingRequest("", "a\n1\n2 V\n3\n"), "invalid 3:1", "has none"},
		{"number in a declared boolean", newTrainingRequest("types=a:boolean", "a\n1\n2\n"), "invalid 3:1", "not a boolean"},
	})
}

func TestSelectRejectsAnotherUnitInRowOfUnits(t *testing.T) {
	fitted := newTrainingRequest("", "inlet\n20 °C\n").fitInput(t)
	for unit, isValid := range map[string]bool{"Deg C": true, "Deg F": false} {
		table, _, _ := newCSVRequest("", "inlet\n20\n").readTable()
		table.columns[0].unit = unit
		if _, err := table.Select(Selection{}, fitted); (err == nil) != isValid {
			t.Errorf("%s: got the error %v", unit, err)
		}
	}
}

func TestSelectAppliesDeclaredTypes(t *testing.T) {
	const body = "serial,valve,label,x\n71,1,5,0.5\n93,2,6,0.25\n"
	object := url.QueryEscape(`{"valve": "category", "serial": "identifier"}`)
	runValidCases(t, []validCase{
		{"object", newTrainingRequest("types="+object, body), "[[0.5 0.25]] columns[x] labels[71 93]", `numbers: "valve"`},
		{"overrides the name", newTrainingRequest("types=LABEL:number&ignore=serial,valve", body), "[[5 6] [0.5 0.25]] columns[label x]", ""},
		{"by index", newJSONRequest("types=0:identifier", `[[7, 1]]`), "[[1]] labels[7]", ""},
		{"selects the symbols", newCSVRequest("types=valve:category", body).withInput(symbolicInput), "[[0 1]] columns[valve] symbols[1 2]", ""},
	})
	runErrorCases(t, []errorCase{
		{"unknown type", newTrainingRequest("types=valve:text", body), "invalid /types", "must be one of"},
		{"unknown column", newTrainingRequest("types=vavle:category", body), "invalid /types", `did you mean "valve"`},
		{"no type", newTrainingRequest("types=valve", body), "invalid /types", "must map"},
		{"not a string", newJSONRequest("", `{"data": [1], "types": {"0": 1}}`), "invalid /types", "must map"},
		{"category as numbers", newTrainingRequest("types=valve:category&columns=valve,x", body), "invalid /types", "mixed"},
	})
}

func TestSelectReadsCategoryColumns(t *testing.T) {
	fitted := dataset.InputSpec{Type: dataset.Mixed, ColumnCount: 2, Columns: []string{"x", "valve"}, IsCategory: []bool{false, true}}
	orders := generateCSV("order", func(row int) string { return fmt.Sprint("order-", row) })
	for _, test := range []struct {
		name string
		request
		want string
	}{
		{"inferred", newCSVRequest("", typedCSV).withInput(mixedInput), "[inlet pump mode flow] [[] [OFF on] [auto manual] []]"},
		{"declared", newCSVRequest("types=valve:category", "valve,x\n2.0,1\n1,2\n2,4\n").withInput(mixedInput), "[valve x] [[1 2] []]"},
		{"fitted", newCSVRequest("", "valve,x\n2,1\n").withInput(fitted), "[x valve] [[] [2]]"},
		{"all", newCSVRequest("", "a,b\n1,x\n").withInput(dataset.InputSpec{Type: dataset.Categories}), "[a b] [[1] [x]]"},
		{"identifier", newCSVRequest("", orders).withInput(mixedInput), "[y] [[]]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			data := test.mustRead(t)
			if got := fmt.Sprint(data.Columns, data.Categories); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestSelectMatchesUnnamedDataToTrainingLayout(t *testing.T) {
	_, rows, _ := strings.Cut(generateCSV("n,x", func(row int) string { return fmt.Sprintf("%d,%d", row+7, row*3%5) }), "\n")
	fitted := newTrainingRequest("header=false", rows).fitInput(t)
	runValidCases(t, []validCase{
		{"whole row", newJSONRequest("", `[[50, 1, 2]]`).withInput(fitted), "[[1] [2]]", ""},
		{"missing value", newCSVRequest("", "50,,2\n").withInput(fitted), "[[NaN] [2]]", ""},
		{"features alone", newJSONRequest("", `[[1, 2]]`).withInput(fitted), "[[1] [2]]", ""},
	})
}

func TestSelectNormalizesIntegerSymbols(t *testing.T) {
	const body = "code\n1\n1.0\n1.10\n-2.00\n01.0\n"
	verbatimInput := symbolicInput
	verbatimInput.KeepsSymbolText = true
	runValidCases(t, []validCase{
		{"default", newCSVRequest("", body).withInput(symbolicInput), "[[2 2 3 0 1]] columns[code] symbols[-2 01.0 1 1.10]", ""},
		{"model without a schema", newCSVRequest("", body).withInput(verbatimInput), "[[2 3 4 0 1]] columns[code] symbols[-2.00 01.0 1 1.0 1.10]", ""},
	})
}

func TestSelectDetectsIntegerEvents(t *testing.T) {
	newRequest := func(body, field string) request {
		return request{textMediaType, "", body, dataset.InputSpec{Type: dataset.NumbersOrSymbols, AmbiguityField: field}}
	}
	runErrorCases(t, []errorCase{{"option required", newRequest("5 9 5\n9 9\n", "emission"), "invalid /emission", "categorical"}})
	runValidCases(t, []validCase{
		{"no option", newRequest("5 9 5\n9 9\n", ""), "[[0 1 0 1 1]] symbols[5 9] ends[3 5]", "event ids"},
		{"fractions", newRequest("5 9.5 5 5 5\n", "emission"), "[[5 9.5 5 5 5]] ends[5]", ""},
		{"distinct integers", newRequest("5 9 7 4\n", "emission"), "[[5 9 7 4]] ends[4]", ""},
	})
}

func TestSelectDetectsManyIntegerEvents(t *testing.T) {
	var line strings.Builder
	for event := range 150 {
		fmt.Fprint(&line, event, " ")
	}
	newBody := func(extra string) string { return line.String() + "\n" + line.String() + extra + "\n1 2\n" }
	for name, c := range map[string]struct {
		body, ambiguityField string
		wantSymbolCount      int
	}{
		"unequal lines":   {newBody("7"), "", 150},
		"equal lines":     {newBody(""), "", 0},
		"option required": {newBody("7"), "emission", 0},
	} {
		t.Run(name, func(t *testing.T) {
			data, err := request{textMediaType, "", c.body, dataset.InputSpec{Type: dataset.NumbersOrSymbols, AmbiguityField: c.ambiguityField}}.readData()
			if err != nil || len(data.Symbols) != c.wantSymbolCount {
				t.Errorf("got %v and %v, want %d symbols", data, err, c.wantSymbolCount)
			}
		})
	}
}
