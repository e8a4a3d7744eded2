package fields_test

import (
	"slices"
	"strings"
	"testing"

	"latentd/internal/fields"
	. "latentd/internal/models/modeltest"
)

// newQuerySet returns a set of query parameters from alternating names and values.
func newQuerySet(t testing.TB, pairs ...string) *fields.Set {
	set := new(fields.Set)
	for pair := range slices.Chunk(pairs, 2) {
		if err := set.AddText(pair[0], pair[1]); err != nil {
			t.Fatal(err)
		}
	}
	return set
}

func TestSetReadsBodyQueryAndSavedFields(t *testing.T) {
	body := Fields(t, `{"n": 3.0, "x": -2.5e-1, "on": true, "word": "a\u00e9", "seed": 18446744073709551615,
		"list": [1, 2.5], "names": ["a", 7], "rows": [[1], [2, 3]], "inner": {"k": 4}, "nothing": null}`)
	querySet := newQuerySet(t, "n", "3", "x", "-.25", "on", "true", "word", "aé", "seed", "18446744073709551615",
		"list", "1, 2.5", "names", "a,7", "rows", "[[1],[2,3]]", "inner", `{"k":4}`)
	for _, set := range []*fields.Set{body, querySet, Must(fields.Restore(Must(body.Save()))), Must(fields.Restore(Must(querySet.Save())))} {
		k := 0
		set.Object("inner", func(inner *fields.Set) { k = inner.Int("k", 0, 0, 9) })
		if !set.IsList("list") || set.IsList("inner") || set.Depth("rows") != 2 || set.Has("nothing") {
			t.Error("IsList, Depth or Has returned an incorrect result")
		}
		if set.Int("n", 0, 0, 3) != 3 || set.Float("x", 0, -1, 1) != -0.25 || !set.Bool("on", false) || set.String("word", "") != "aé" ||
			set.Seed() != 1<<64-1 || k != 4 || set.Int("absent", 7, 0, 9) != 7 || !slices.Equal(set.Strings("names"), []string{"a", "7"}) {
			t.Errorf("incorrect value in %s", Must(set.Save()))
		}
		AssertAllNear(t, "list", set.Floats("list"), []float64{1, 2.5}, 0)
		AssertAllNear(t, "second row", set.Matrix("rows")[1], []float64{2, 3}, 0)
		if err := set.Done(); err != nil {
			t.Error(err)
		}
	}
}

func TestSetErrorPointers(t *testing.T) {
	readers := map[string]func(*fields.Set){
		"int":      func(s *fields.Set) { s.Int("x", 0, 1, 9) },
		"float":    func(s *fields.Set) { s.Float("x", 0, 0, 1) },
		"positive": func(s *fields.Set) { s.Positive("x", 1) },
		"bool":     func(s *fields.Set) { s.Bool("x", false) },
		"choice":   func(s *fields.Set) { s.Choice("x", "a", "a", "b") },
		"floats":   func(s *fields.Set) { s.Floats("x") },
		"logs":     func(s *fields.Set) { s.Logs("x") },
		"ints":     func(s *fields.Set) { s.Ints("x", 0, 9) },
		"strings":  func(s *fields.Set) { s.Strings("x") },
		"matrices": func(s *fields.Set) { s.Matrices("x") },
		"object":   func(s *fields.Set) { s.Object("x", func(inner *fields.Set) { inner.Bool("a", false) }) },
		"none":     func(*fields.Set) {},
	}
	for _, c := range []struct{ reader, value, pointer string }{
		{"int", `1.5`, "/x"}, {"int", `10`, "/x"}, {"int", `"3"`, "/x"},
		{"float", `1e999`, "/x"}, {"float", `-1`, "/x"}, {"float", `2`, "/x"}, {"positive", `0`, "/x"},
		{"bool", `"yes"`, "/x"}, {"choice", `"c"`, "/x"}, {"choice", `1`, "/x"},
		{"floats", `[1, null, 2]`, "/x/1"}, {"floats", `[1, [2, 3]]`, "/x/1"}, {"floats", `[1e999, 1]`, "/x/0"},
		{"floats", `[0, "-Infinity"]`, "/x/1"}, {"floats", `{"a": 1}`, "/x"},
		{"logs", `["-Infinity", "Infinity"]`, "/x/1"}, {"ints", `[1, 2, 2.5]`, "/x/2"}, {"strings", `["a,]", {}]`, "/x/1"},
		{"matrices", `[[[1]], [[1], [2, true]]]`, "/x/1/1/1"}, {"matrices", `[[1]]`, "/x/0/0"},
		{"object", `{"a/b": 1}`, "/x/a~1b"}, {"object", `[]`, "/x"}, {"none", `1`, "/x"},
	} {
		t.Run(c.reader+" "+c.value, func(t *testing.T) {
			set := Fields(t, `{"x": %s}`, c.value)
			readers[c.reader](set)
			AssertErrorAt(t, set.Done(), c.pointer)
		})
	}
}

func TestSetKeepsFirstError(t *testing.T) {
	set := Fields(t, `{"a": "x", "b": "y"}`)
	set.Int("b", 0, 0, 1)
	set.Int("a", 0, 0, 1)
	AssertErrorAt(t, set.Done(), "/b")
}

func TestAddJSONRejectsDuplicateField(t *testing.T) {
	AssertErrorAt(t, newQuerySet(t, "seed", "1").AddJSON("seed", []byte("1")), "/seed")
}

func TestDoneSuggestsNearestName(t *testing.T) {
	set := Fields(t, `{"Tolerrance": 1}`)
	set.Seed()
	set.Positive("tolerance", 1)
	if err := set.Done(); err == nil || !strings.Contains(err.Error(), `did you mean "tolerance"`) {
		t.Error(err)
	}
}
