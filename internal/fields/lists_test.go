package fields_test

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"latentd/internal/fields"
	"latentd/internal/models"
	. "latentd/internal/models/modeltest"
)

func TestFloatsParsesLongListsAndLocatesFirstError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	want, items := make([]float64, 60_000), make([]string, 60_000)
	for i := range want {
		want[i] = random.NormFloat64() * math.Pow10(random.IntN(80)-40)
		items[i] = strconv.FormatFloat(want[i], 'g', -1, 64)
	}
	for _, separator := range []string{",", ", ", ",\n    ", "\t,\r\n"} {
		AssertAllNear(t, "list", Fields(t, `{"x": [ %s ]}`, strings.Join(items, separator)).Floats("x"), want, 0)
	}
	for _, index := range []int{59_999, 30_000, 12_345, 0} {
		items[index] = `[1, "a,b", 2]`
		set := Fields(t, `{"x": [%s]}`, strings.Join(items, ","))
		set.Floats("x")
		AssertErrorAt(t, set.Err(), "/x/"+strconv.Itoa(index))
	}
}

func TestParseLogsReusesBuffer(t *testing.T) {
	buffer := make([]float64, 3)
	logs := Must(fields.ParseLogs(buffer, []byte(`["-Infinity", -1]`)))
	if AssertAllNear(t, "logs", logs, []float64{math.Inf(-1), -1}, 0); &logs[0] != &buffer[0] {
		t.Error("ParseLogs did not reuse buffer")
	}
}

func TestSymbolsComparesText(t *testing.T) {
	codes, distinct := Fields(t, `{"x": [1, "a,b", "1", 1.0, 10, 10.00, "\u0061,b", true, "1.0", 1.0e10, 1.0e1]}`).Symbols("x")
	if !slices.Equal(codes, []int32{0, 1, 0, 0, 2, 2, 1, 3, 4, 5, 6}) || distinct != 7 {
		t.Error(codes, distinct)
	}
	if codes, _ = newQuerySet(t, "x", "b,a,b").Symbols("x"); !slices.Equal(codes, []int32{0, 1, 0}) {
		t.Error(codes)
	}
	tooMany := Fields(t, `{"x": %s}`, Must(json.Marshal(rand.Perm(models.MaxSymbols+1))))
	tooMany.Symbols("x")
	AssertErrorAt(t, tooMany.Err(), "/x")
}

// assertMatchesStandardDecoder compares a reader of a JSON array with encoding/json, which decodes null as zero.
func assertMatchesStandardDecoder[Value any](t *testing.T, text []byte, read func(*fields.Set, string) Value) {
	set := new(fields.Set)
	if err := set.AddJSON("x", text); err != nil {
		t.Fatal(err)
	}
	var want Value
	got, valid := read(set, "x"), json.Unmarshal(text, &want) == nil && !bytes.Contains(text, []byte("null"))
	if (set.Err() == nil) != valid || (valid && fmt.Sprint(got) != fmt.Sprint(want)) {
		t.Fatalf("%s: got %v (%v), want %v (valid: %v)", text, got, set.Err(), want, valid)
	}
}

func FuzzLists(f *testing.F) {
	for _, seed := range []string{
		`[]`, `[ 1 , -2.5e3 ]`, `[[1,2],[]]`, `[[[1]],[[2],[3]]]`, `["a\",]", "\\", 1]`, `[{"a":[1,"]"]},2]`, `[1e999,0]`,
		`[null]`, `[["]"],1]`, `["-Infinity"]`, `1,,2`, `0x1p3,1_0`, `[1,`, `{"a":1}`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		querySet := newQuerySet(t, "x", string(text)) // any text may come in a query
		querySet.Strings("x")
		querySet.Symbols("x")
		querySet.Matrices("x")
		for _, value := range querySet.Logs("x") {
			if !(value < math.Inf(1)) {
				t.Fatalf("%q gave %v", text, value)
			}
		}
		if text = bytes.TrimSpace(text); !jsontext.Value(text).IsValid() || text[0] != '[' {
			return
		}
		assertMatchesStandardDecoder(t, text, (*fields.Set).Floats)
		assertMatchesStandardDecoder(t, text, (*fields.Set).Matrix)
		assertMatchesStandardDecoder(t, text, (*fields.Set).Matrices)
		var want []json.RawMessage
		err := json.Unmarshal(text, &want)
		got := Fields(t, `{"x": %s}`, text).Values("x")
		if err != nil || len(got) != len(want) {
			t.Fatalf("%s: %d items, want %d (%v)", text, len(got), len(want), err)
		}
		for i, item := range got {
			if !bytes.Equal(item, want[i]) {
				t.Fatalf("%s: item %d is %s, want %s", text, i, item, want[i])
			}
		}
	})
}
