package fields

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"latentd/internal/models"
)

// Option describes one field of an options struct. It is derived from these struct tags:
//
//	option   the name in a request; a field without this tag is not decoded
//	min max  inclusive bounds of a number or of each item of a list
//	above    "0" for a number that must be positive
//	choices  the allowed strings, separated by spaces
//	keyword  a string that is accepted instead of a value, and selects the zero value
//	advanced "true" for an option that forms do not offer
//
// A struct overrides its tags at run time with the methods Accepts(name string) bool and Choices(name string) []string.
type Option struct {
	Name    string
	Choices []string
	// Min and Max are infinite if there is no bound.
	Min, Max   float64
	IsAdvanced bool

	field reflect.StructField
}

// Unmarshaler is implemented by the type of an option that has several JSON forms.
type Unmarshaler interface {
	// UnmarshalField reads the field called name, which may be absent, and records any error in set.
	UnmarshalField(set *Set, name string)
}

// ListOptions returns the options of the struct that target points to, including those of its embedded structs.
func ListOptions(target any) (options []Option) {
	filter, hasFilter := target.(interface{ Accepts(name string) bool })
	provider, hasChoices := target.(interface{ Choices(name string) []string })
	for _, field := range reflect.VisibleFields(reflect.TypeOf(target).Elem()) {
		name := field.Tag.Get("option")
		if name == "" || (hasFilter && !filter.Accepts(name)) {
			continue
		}
		choices := strings.Fields(field.Tag.Get("choices"))
		if hasChoices {
			choices = append(choices, provider.Choices(name)...)
		}
		options = append(options, Option{
			Name: name, Choices: choices, Min: parseBound(field, "min", math.Inf(-1)), Max: parseBound(field, "max", math.Inf(1)),
			IsAdvanced: field.Tag.Get("advanced") == "true", field: field,
		})
	}
	return options
}

// parseBound returns the number in a tag of field, or fallback if there is no such tag. It panics on a malformed tag.
func parseBound(field reflect.StructField, key string, fallback float64) float64 {
	text, ok := field.Tag.Lookup(key)
	if !ok {
		return fallback
	}
	bound, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(err)
	}
	return bound
}

// Decode reads options into the struct that target points to. An absent option keeps its value, which is its default.
// If the struct embeds models.FitOptions, the names of the options that are present are appended to its Explicit.
func (s *Set) Decode(target any) {
	fit, isFit := target.(models.FitOptionsHolder)
	for _, option := range ListOptions(target) {
		s.decodeOption(option, reflect.ValueOf(target).Elem().FieldByIndex(option.field.Index))
		if isFit && s.Has(option.Name) {
			fit.Common().Explicit = append(fit.Common().Explicit, option.Name)
		}
	}
}

func (s *Set) decodeOption(option Option, value reflect.Value) {
	name, keyword := option.Name, option.field.Tag.Get("keyword")
	if s.consume(name) == nil {
		return
	}
	if text, isKeyword := s.PeekKeyword(name); isKeyword && keyword != "" {
		if text != keyword {
			s.Fail(name, "%q must be numeric or %q, not %.40q", name, keyword, text)
		}
		value.SetZero()
		return
	}
	minInt, maxInt := int(max(option.Min, math.MinInt32)), int(min(option.Max, math.MaxInt32))
	switch target := value.Addr().Interface().(type) {
	case Unmarshaler:
		target.UnmarshalField(s, name)
	case *bool:
		*target = s.Bool(name, *target)
	case *int:
		*target = s.Int(name, *target, minInt, maxInt)
	case **int:
		*target = new(s.Int(name, 0, minInt, maxInt))
	case *uint64:
		*target = s.readUint64(name)
	case *float64:
		if option.field.Tag.Get("above") == "0" {
			s.Positive(name, *target)
		}
		*target = s.Float(name, *target, option.Min, option.Max)
	case *time.Duration:
		*target = time.Duration(min(s.Positive(name, target.Seconds()), models.MaxSeconds) * float64(time.Second))
	case *[]int:
		*target = s.Ints(name, minInt, maxInt)
		if len(*target) == 0 {
			s.Fail(name, "%q must list at least one integer", name)
		}
	case *models.ColumnName:
		*target = s.decodeColumnName(name)
	case *[]float64:
		*target = s.Floats(name)
	case *[]string:
		*target = s.Strings(name)
	case *map[string]bool:
		*target = map[string]bool{}
		for _, item := range s.Strings(name) {
			if !slices.Contains(option.Choices, item) {
				s.Fail(name, "%q takes any of %q, not %.40q", name, option.Choices, item)
			}
			(*target)[item] = true
		}
	default: // a string type with choices, or a pointer to a nested options struct
		if value.Kind() == reflect.String {
			value.SetString(s.Choice(name, value.String(), option.Choices...))
			return
		}
		value.Set(reflect.New(value.Type().Elem()))
		s.Object(name, func(nested *Set) { nested.Decode(value.Interface()) })
	}
}
