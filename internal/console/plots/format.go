package plots

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"latentd/internal/models"
)

// Formatting of numbers and stop reasons. The console's pages share the exported functions with the plots.

// groupThousands inserts thousands separators into a formatted number.
func groupThousands(number string) string {
	end, first := strings.IndexByte(number+".", '.'), strings.IndexAny(number, "0123456789")
	for end -= 3; end > first; end -= 3 {
		number = number[:end] + "," + number[end:]
	}
	return number
}

// FormatCount formats n with the singular or plural noun: "1 row", "1,200 rows".
func FormatCount(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return groupThousands(strconv.Itoa(n)) + " " + many
}

// FormatPercent formats a fraction as a percentage with about two significant digits.
func FormatPercent(fraction float64) string {
	if fraction >= 0.1 {
		return strconv.FormatFloat(100*fraction, 'f', 0, 64) + "%"
	}
	return strconv.FormatFloat(100*fraction, 'g', 2, 64) + "%"
}

// formatProbability formats a probability in a few characters, and never rounds it to exactly 0 or 1.
func formatProbability(probability float64) string {
	switch {
	case probability == 0 || probability == 1:
		return strconv.Itoa(int(probability))
	case probability < 0.001:
		return "<.001"
	case probability > 0.999:
		return ">.999"
	case probability < 0.1 || probability > 0.9:
		return strings.TrimPrefix(strconv.FormatFloat(probability, 'f', 3, 64), "0")
	}
	return strings.TrimPrefix(strconv.FormatFloat(probability, 'f', 2, 64), "0")
}

func formatPowerOfTen(power float64) string {
	if power >= -3 {
		return strconv.FormatFloat(math.Pow10(int(power)), 'f', -1, 64)
	}
	return "1e" + strconv.Itoa(int(power))
}

// FormatObjective returns the display name of an objective.
func FormatObjective(objective models.Objective) string {
	if objective == models.ELBO {
		return "ELBO"
	}
	return cmp.Or(strings.ReplaceAll(string(objective), "_", "-"), "objective")
}

// DescribeStop describes the stop reason of a fit.
func DescribeStop(report *models.Report) string {
	how := map[models.StopReason]string{models.Converged: "converged", models.MaxIterationsReached: "stopped", models.TimeLimitReached: "ran out of time"}
	return how[report.Stop] + " after " + FormatCount(report.Iterations, "iteration", "iterations")
}
