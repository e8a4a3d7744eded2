package table

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"

	"latentd/internal/fields"
)

// checkLongList compares ReadBody with encoding/json on a list in which middle is repeated many times.
func checkLongList(t *testing.T, prefix, middle, suffix string) {
	list := "[" + prefix + strings.Repeat(middle, 600/(1+len(middle))) + suffix + "]"
	body := `{"before": 1, "x" : ` + list + `, "after": [2, 3]}`
	set := new(fields.Set)
	_, err := ReadBody(context.Background(), strings.NewReader(body), -1, "", set)
	switch {
	case !json.Valid([]byte(body)):
		if err == nil {
			t.Fatalf("%q was accepted", body)
		}
	case json.Valid([]byte(list)) && strings.ToValidUTF8(list, "") == list && !strings.Contains(list, `\u`):
		if err != nil || string(set.JSON("x")) != list || string(set.JSON("after")) != "[2, 3]" {
			t.Fatalf("%q gave %q, %v", body, set.JSON("x"), err)
		}
	}
}

func FuzzLongList(f *testing.F) {
	for _, seed := range [][3]string{
		{"", "-1.25e-7, ", "0"}, {"[", "1,2],\n[3,", "4]"}, {"", "1,2],[3,", "4"}, {"", "1,", ""}, {"", "1,", "01"},
		{"", `"a,1,2",`, "3"}, {"", `{"a":1,"b":[2,3]},`, "4"}, {`{"a":[`, "1,2],[3,", "4]}"}, {"", `1,2,"-Infinity",`, "3"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(checkLongList)
}

func TestReadBodyReportsErrorOffsetInLongList(t *testing.T) {
	body := []byte(`{"x": [` + strings.Repeat("[0.125, 3e5], ", 40_000) + `[1]]}`)
	set := new(fields.Set)
	if _, err := ReadBody(context.Background(), bytes.NewReader(body), int64(len(body)), "", set); err != nil || len(set.Matrix("x")) != 40_001 {
		t.Fatal(err, set.Err())
	}
	body[7+14*30_000+1] = 'x'
	_, err := ReadBody(context.Background(), bytes.NewReader(body), int64(len(body)), "", new(fields.Set))
	if err == nil || !strings.Contains(err.Error(), "at byte 420008:") {
		t.Error(err)
	}
}
