package console

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strconv"
	"strings"

	"latentd/internal/apierror"
	"latentd/internal/numeric"
)

// An object holds the encoded members of a JSON object, in insertion order.
type object []string

func encodeJSON[Value string | []string](value Value) string {
	encoded, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.SpaceAfterComma(true)) // cannot fail for strings
	return string(encoded)
}

func (o *object) add(name, encoded string) { *o = append(*o, encodeJSON(name)+": "+encoded) }

func (o object) has(name string) bool {
	return slices.ContainsFunc(o, func(component string) bool { return strings.HasPrefix(component, encodeJSON(name)+":") })
}

// addText adds a string, unless it is empty.
func (o *object) addText(name, text string) {
	if text != "" {
		o.add(name, encodeJSON(text))
	}
}

// addFormValue adds form input as a number, a list of comma-separated numbers, a JSON object or list, or else a string.
func (o *object) addFormValue(name, input string) {
	input = strings.TrimSpace(input)
	numbers := strings.Split(input, ",")
	switch value := jsontext.Value(input); {
	case (value.Kind() == '{' || value.Kind() == '[') && value.IsValid():
		o.add(name, input)
	case !normalizeNumbers(numbers):
		o.addText(name, input)
	case len(numbers) == 1:
		o.add(name, numbers[0])
	default:
		o.add(name, "["+strings.Join(numbers, ", ")+"]")
	}
}

// normalizeNumbers rewrites texts such as .05 as JSON numbers, and reports whether all of them are finite numbers.
func normalizeNumbers(texts []string) bool {
	for i := range texts {
		texts[i] = strings.TrimSpace(texts[i])
		number, err := strconv.ParseFloat(texts[i], 64)
		if err != nil || !numeric.IsFinite(number) {
			return false
		}
		if !jsontext.Value(texts[i]).IsValid() {
			texts[i] = strconv.FormatFloat(number, 'g', -1, 64)
		}
	}
	return true
}

// addMembers adds the members of a JSON object that the user typed, which may be blank.
func (o *object) addMembers(text string) error {
	var members map[string]jsontext.Value
	if json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(text), "{}")), &members) != nil {
		return apierror.Errorf(apierror.Malformed, `the other options are not a JSON object: write them as {"name": value, "name2": value2}`)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if o.has(name) {
			return apierror.Errorf(apierror.Invalid, "%q is given twice: remove it from the other options", name)
		}
		o.add(name, string(members[name]))
	}
	return nil
}

func (o object) String() string { return "{" + strings.Join(o, ", ") + "}" }
