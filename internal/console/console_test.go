package console

import (
	"cmp"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"latentd/internal/catalog"
	"latentd/internal/fields"
	"latentd/internal/testbed"
)

func TestFitFormMatchesCatalog(t *testing.T) {
	for _, name := range catalog.Kinds() {
		if name != "mean-field" && !slices.ContainsFunc(catalog.DescribeKinds(), func(k catalog.Kind) bool { return k.Name == name && k.Purpose != "" }) {
			t.Errorf("%s is not offered", name)
		}
	}
	for _, o := range fitOptions {
		if o.Kinds == "" && o.Name != "sequence_column" {
			t.Errorf("no kind accepts %s", o.Name)
		}
		if o.Type == columnOption {
			continue
		}
		for kindName := range strings.FieldsSeq(o.Kinds) {
			for _, input := range slices.Concat(o.Choices, []string{"2"})[:max(len(o.Choices), 1)] {
				var body object
				body.addFormValue(o.Name, input)
				if kindName == "regression" {
					body.addText("target", "y")
				}
				if o.Name == "degree" {
					body.addText("basis", "polynomial")
				} else if input == "polynomial" {
					body.addFormValue("degree", "2")
				}
				set, err := fields.Parse([]byte(body.String()))
				if err == nil {
					_, err = catalog.PrepareFit(kindName, set, nil)
				}
				if err = cmp.Or(err, set.Done()); err != nil {
					t.Errorf("%s rejects %s: %v", kindName, body, err)
				}
			}
		}
	}
}

func TestAddFormValueEncodesJSON(t *testing.T) {
	for input, expected := range map[string]string{
		"": `{}`, " 3 ": `{"n": 3}`, "2, 3": `{"n": [2, 3]}`, ".05": `{"n": 0.05}`, "+2., 3": `{"n": [2, 3]}`, "inf": `{"n": "inf"}`, `{"a": 1}`: `{"n": {"a": 1}}`,
		"1e-3": `{"n": 1e-3}`, "auto": `{"n": "auto"}`, `1], "x": [2`: `{"n": "1], \"x\": [2"}`,
	} {
		var body object
		body.addFormValue("n", input)
		if body.String() != expected {
			t.Errorf("%q became %s, expected %s", input, body, expected)
		}
	}
}

func TestQuoteShellWordRoundTrip(t *testing.T) {
	shell := testbed.FindProgram(t, "sh")
	for _, word := range []string{"pump@3", "", "it's", `$HOME "a" \n`, "`id`; a&b *", "two\nlines", "~", "温度"} {
		if got, err := exec.Command(shell, "-c", "printf %s "+quoteShellWord(word)).Output(); err != nil || string(got) != word {
			t.Errorf("%q was read as %q: %v", word, got, err)
		}
	}
}
