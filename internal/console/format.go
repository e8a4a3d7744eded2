package console

import (
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"

	"latentd/internal/console/plots"
	"latentd/internal/detector/incident"
)

var templateFuncs = template.FuncMap{
	"link": buildURL, "number": formatNumber, "count": plots.FormatCount, "hasPrefix": strings.HasPrefix, "hasAnyValue": hasAnyValue, "cause": formatIdentifier[incident.Cause], "words": formatIdentifier[string], "percent": plots.FormatPercent, "size": formatByteSize,
	"reasons": listIncidentReasons, "pValue": formatPValue, "score": formatAnomalyScore,
	"timestamp": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
}

// formatNumber formats value with five significant digits, or as an integer if it is large.
func formatNumber(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return "missing"
	case size >= 1e5 && size < 1e15:
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 5, 64)
}

// formatWithUncertainty formats value and uncertainty to the given significant digits of uncertainty.
func formatWithUncertainty(value, uncertainty, digits float64) (string, string) {
	decimals := digits - 1 - math.Floor(math.Log10(uncertainty))
	if !(math.Abs(decimals) < 9 && math.Abs(value) < 1e15) {
		return formatNumber(value), formatNumber(uncertainty)
	}
	return strconv.FormatFloat(value, 'f', max(int(decimals), 0), 64), strconv.FormatFloat(uncertainty, 'f', max(int(decimals), 0), 64)
}

// formatIdentifier formats a value of the API, such as level_shift, as words.
func formatIdentifier[Identifier ~string](identifier Identifier) string {
	return strings.ReplaceAll(string(identifier), "_", " ")
}

// formatAnomalyScore formats −log₁₀ p, with the same bound as formatPValue.
func formatAnomalyScore(score float64) string {
	if score > 99 {
		return "> 99"
	}
	return strconv.FormatFloat(score, 'f', 1, 64)
}

func formatByteSize(bytes int64) string {
	if bytes < 1e6 {
		return strconv.FormatInt((bytes+999)/1000, 10) + " kB"
	}
	return strconv.FormatFloat(float64(bytes)/1e6, 'f', 1, 64) + " MB"
}

// keyValue is a named value.
type keyValue struct{ Name, Value string }

// dataTable is a table of text, whose first column names its rows.
type dataTable struct {
	Caption  string
	Headings []string
	Rows     [][]string
}
