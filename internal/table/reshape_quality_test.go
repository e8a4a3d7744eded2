package table

import (
	"bytes"
	"testing"
)

const customQualityCSV = "a,Quality\n1,Reliable\n2,Bad\n3,Reliable\n4,Manual\n5,Reliable\n"

func TestSelectReadsQualityVariants(t *testing.T) {
	const masked = "[[1 NaN 3]] columns[a]"
	runValidCases(t, []validCase{
		{"full-width letters", newCSVRequest("", "a,Quality\n1,Ｇｏｏｄ\n2,Bad\n3,Good\n"), masked, ""},
		{"leading code", newCSVRequest("", "a,Quality\n1,192 (Good)\n2,24 (Bad)\n3,192 (Good)\n"), masked, ""},
		{"German", newCSVRequest("", "a,Qualität\n1,Gut\n2,UNGÜLTIG\n3,Gut\n"), masked, ""},
		{"unknown good status", newTrainingRequest("", customQualityCSV), "[[1 NaN 3 NaN 5]] columns[a]", `"Reliable" in "Quality" as good`},
		{"no known status", newTrainingRequest("", "a,Quality\n1,A\n2,B\n3,A\n"), "[[1 2 3]] columns[a]", "made no value missing"},
		{"inspection result", newCSVRequest("", "a,Quality\n1,Pass\n2,Fail\n3,Pass\n"), "[[1 2 3]] columns[a]", ""},
	})
}

func TestSelectUsesGoodValueOfSchema(t *testing.T) {
	custom := newTrainingRequest("", customQualityCSV).fitInput(t)
	standard := newTrainingRequest("", "a,Quality\n1,Good\n2,Bad\n").fitInput(t)
	runValidCases(t, []validCase{
		{"recorded status", newCSVRequest("", "a,Quality\n1,Reliable\n").withInput(custom), "[[1]] columns[a]", ""},
		{"other status", newCSVRequest("", "a,Quality\n1,Manual\n").withInput(custom), "[[NaN]] columns[a]", ""},
		{"no recorded status", newCSVRequest("", "a,Quality\n1,Reliable\n").withInput(standard), "[[NaN]] columns[a]", ""},
	})
}

func TestWriteDataKeepsGoodValue(t *testing.T) {
	var blob bytes.Buffer
	if err := WriteData(&blob, newTrainingRequest("", customQualityCSV).mustRead(t)); err != nil {
		t.Fatal(err)
	}
	loaded, err := LoadData(&blob, int64(blob.Len()))
	if err != nil {
		t.Fatal(err)
	}
	if got := loaded.Schema.Columns[1].GoodValue; got != "Reliable" {
		t.Errorf("got the good value %q, expected Reliable", got)
	}
}
