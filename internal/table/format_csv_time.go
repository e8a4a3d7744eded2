package table

import "regexp"

// timePattern matches the start of a date or a clock time. Format detection sees cells that a candidate delimiter may have
// split wrongly, so it cannot require a complete timestamp.
var timePattern = regexp.MustCompile(`^(\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|\d\d?:\d\d|` +
	`\d\d?[- ][A-Z][a-z]{2,8}[- ]\d{2,4}|[A-Z][a-z]{2,8} \d\d?, \d{4}|[A-Z][a-z]{2}  ?\d\d? \d\d:\d\d|\d{4}-[01]\d$)($|[ T,:日])`)

func looksLikeTime(token []byte) bool { return timePattern.Match(token) }
