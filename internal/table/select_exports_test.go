package table

import (
	"errors"
	"slices"
	"testing"

	"github.com/xuri/excelize/v2"

	"latentd/internal/dataset"
)

const (
	annotatedHeader = "#group,false,false,true,false,false,true\n#datatype,string,long,dateTime,dateTime,double,string\n#default,_result,,,,,\n" +
		",result,table,_start,_time,_value,_field\n"
	loggerHeader = "TOA5,Site,CR1000,1234,Std.32,met.CR1,5521,Ten\nTIMESTAMP,RECORD,a,b\nTS,RN,Deg C,W/m^2\n,,Avg,Avg\n"
)

func TestSelectReadsShortExcerpts(t *testing.T) {
	const firstRowSummary = "[[1.5] [10]] columns[a b] labels[2026-05-04T00:00]"
	runValidCases(t, []validCase{
		{"logger header", newDatedRequest("", loggerHeader+"@0,400,1.5,10\n").withInput(wideModelInput), firstRowSummary, "units"},
		{"annotations", newDatedRequest("", annotatedHeader+",,0,@0,@0,1.5,a\n,,1,@0,@0,10,b\n").withInput(wideModelInput), firstRowSummary, ""},
		{"long preamble", newCSVRequest("", "Export\t\nVersion\t2\nReader\t2\nSeparator\tTab\nOperator\tAnn\nRevision\t1\nEnd\t\nSamples\t1\t1\t\n"+
			"X_Value\ta\tb\tComment\n0.3\t1.5\t10\n").withInput(wideModelInput), "[[1.5] [10]] columns[a b]", "8 lines"},
		{"index that starts above 0", newCSVRequest("", ",0,1\n300,1.5,2\n"), "[[1.5] [2]] columns[0 1] labels[300]", ""},
		{"index above integers", newCSVRequest("", ",0,1\n300,7,2\n301,8,4\n"), "[[7 8] [2 4]] columns[0 1] labels[300 301]", ""},
		{"index of times", newDatedRequest("", ",0,1\n@0,7,2\n"), "[[7] [2]] columns[0 1] labels[2026-05-04T00:00]", ""},
		{"missing first value", newCSVRequest("", ",0,1\n2.5,1,0\n"), "[[NaN 2.5] [0 1] [1 0]]", ""},
		{"status alone", newDatedRequest("", "time,tag,value\n@0,a,unavailable\n@0,b,10\n").withInput(longModelInput),
			"[[NaN] [10]] columns[a b] labels[2026-05-04T00:00]", "status"},
	})
}

func TestSelectReadsExports(t *testing.T) {
	const firstBlock, secondBlock = ",,0,@0,@0,1,a\n,,0,@0,@1,2,a\n", ",,1,@0,@0,10,b\n,,1,@0,@1,20,b\n"
	runValidCases(t, []validCase{
		{"constant time before the time column", newDatedRequest("", annotatedHeader+firstBlock+secondBlock), wideSummary, ""},
		{"header above each block", newDatedRequest("", annotatedHeader+firstBlock+"\n"+annotatedHeader+secondBlock), wideSummary, ""},
		{"constant beside unusual headers", newDatedRequest("", "what,when,x,valid\na,@0,1,1\nb,@0,10,1\na,@1,2,1\nb,@1,20,1\n"), wideSummary, ""},
		{"one name with a status", newDatedRequest("", "entity_id,state,last_changed\na,1,@0\na,unavailable,@1\n"),
			"[[1 NaN]] columns[a]" + twoTimeLabels, "status"},
		{"boolean with a status", newDatedRequest("", "time,tag,value\n@0,a,1\n@0,b,on\n@1,a,2\n@1,b,unavailable\n").
			withInput(dataset.InputSpec{IsTraining: true, AllowsMissing: true}), "[[1 2] [1 NaN]] columns[a b]" + twoTimeLabels, "status"},
		{"parts of a date", newCSVRequest("", "Year,Month,Day,Hour,a\n2026,5,4,0,1.5\n2026,5,4,1,2\n"), "[[1.5 2]] columns[a]", "parts of a date"},
		{"parts named as a pattern", newCSVRequest("", "YY,MM,DD,hh,mm,a\n2026,5,4,0,0,1.5\n2026,5,4,1,30,2\n"), "[[1.5 2]] columns[a]", "parts of a date"},
		{"millimetres beside a date", newCSVRequest("", "Year,Month,Day,mm,a\n2026,5,4,7,1.5\n2026,5,5,1,2\n"), "[[7 1] [1.5 2]] columns[mm a]", ""},
		{"milliseconds", newDatedRequest("", "time,Millisecond,a\n@0,812,1.5\n@1,77,2\n"), "[[1.5 2]] columns[a]" + twoTimeLabels, "milliseconds"},
		{"hour without a date", newCSVRequest("", "Month,Hour,a\n5,3,1.5\n5,1,2\n"), "[[5 5] [3 1] [1.5 2]] columns[Month Hour a]", ""},
	})
}

func TestSelectRejectsUnitChangeInLongFormat(t *testing.T) {
	runErrorCases(t, []errorCase{
		{"second row of a name", newDatedRequest("", "time,tag,value,unit\n@0,a,20,°C\n@0,b,3,bar\n@1,a,68,°F\n@1,b,4,bar\n"), "invalid 4:4", `"°F"`},
	})
}

func TestSelectAppliesQualityWithoutHeader(t *testing.T) {
	input := newDatedRequest("", "time,a,a Quality,b,b Quality\n@0,1,Good,10,Good\n@1,2,Good,20,Good\n").withInput(trainingInput).fitInput(t)
	runValidCases(t, []validCase{
		{"bad value", newDatedRequest("", "@0,1,Good,0,Bad\n@1,2,Good,20,Good\n").withInput(input), "[[1 2] [NaN 20]] columns[a b]" + twoTimeLabels, "quality"},
		{"model columns alone", newCSVRequest("", "1,10\n").withInput(input), "[[1] [10]]", ""},
	})
}

func TestSelectSortsRepeatedHourNewestFirst(t *testing.T) {
	cells := []string{"03:30", "03:00", "02:30", "02:00", "02:30", "02:00", "01:30", "01:00"}
	for i := range cells {
		cells[i] = "2026-10-25 " + cells[i]
	}
	for _, query := range []string{"", "timezone=Europe/Berlin"} {
		t.Run(query, func(t *testing.T) {
			actual, expected := newTimeRequest(query, "t", cells...).mustRead(t).InputPositions, []int{7, 6, 5, 4, 3, 2, 1, 0}
			if !slices.Equal(actual, expected) {
				t.Errorf("got the order %v, expected %v", actual, expected)
			}
		})
	}
}

func TestSelectKeepsTiesInInputOrder(t *testing.T) {
	for name, test := range map[string]struct {
		query, date string
		clocks      []string
		expected    []int
	}{
		"minutes":               {"", "2026-10-25", []string{"10:03", "10:02", "10:02", "10:01"}, []int{3, 1, 2, 0}},
		"night of a weekday":    {"", "2026-10-21", []string{"03:00", "02:00", "02:00", "01:00"}, []int{3, 1, 2, 0}},
		"Sunday without change": {"timezone=Europe/Berlin", "2026-10-18", []string{"03:00", "02:00", "02:00", "01:00"}, []int{3, 1, 2, 0}},
		"every time twice":      {"", "2026-10-25", []string{"03:00", "03:00", "02:00", "02:00", "01:00", "01:00"}, []int{4, 5, 2, 3, 0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			var cells []string
			for _, clock := range test.clocks {
				cells = append(cells, test.date+" "+clock)
			}
			if got := newTimeRequest(test.query, "t", cells...).mustRead(t).InputPositions; !slices.Equal(got, test.expected) {
				t.Errorf("got the order %v, expected %v", got, test.expected)
			}
		})
	}
	t.Run("long format", func(t *testing.T) {
		data := newDatedRequest("name_column=tag", "time,tag,value\n@2,a,4\n@1,a,2\n@1,a,3\n@0,a,1\n").mustRead(t)
		if expected := []float64{1, 2, 3, 4}; !slices.Equal(data.Values[0], expected) {
			t.Errorf("got %v, expected %v", data.Values[0], expected)
		}
	})
}

func TestSelectNotesPooledSeries(t *testing.T) {
	runValidCases(t, []validCase{
		{"two value columns", newDatedRequest("", "time,device,a,b\n@0,x,1,5\n@0,y,2,6\n@1,x,3,7\n@1,y,4,8\n").withInput(trainingInput),
			"[[1 2 3 4] [5 6 7 8]] columns[a b] labels[2026-05-04T00:00 2026-05-04T00:00 2026-05-04T00:01 2026-05-04T00:01]", `4 rows share 2 times`},
	})
}

func TestXLSXKeepsTimeOfDayUnderDateStyle(t *testing.T) {
	const shortDateFormatID = 14
	workbook := excelize.NewFile()
	defer workbook.Close()
	style, styleErr := workbook.NewStyle(&excelize.Style{NumFmt: shortDateFormatID})
	err := errors.Join(styleErr,
		workbook.SetSheetCol("Sheet1", "A1", &[]any{"when", 46085, 46085.5}),
		workbook.SetSheetCol("Sheet1", "B1", &[]any{"a", 1.5, 2.5}),
		workbook.SetCellStyle("Sheet1", "A2", "A3", style))
	content, writeErr := workbook.WriteToBuffer()
	if err := errors.Join(err, writeErr); err != nil {
		t.Fatal(err)
	}
	actual := formatTimes(request{xlsxMediaType, "", content.String(), orderedTrainingInput}.mustRead(t).Times)
	const expected = "2026-03-04T00:00:00 2026-03-04T12:00:00"
	if actual != expected {
		t.Errorf("got the times %s, expected %s", actual, expected)
	}
}
