package table

import (
	"slices"
	"strings"
)

// Keywords of a column that describes the source of the readings, in lower case.
var (
	// identityKeywords denote a code, which is not a quantity even if it changes.
	identityKeywords = []string{"id", "uid", "serial", "serialno", "serialnumber", "imei", "firmware", "fw", "version", "revision"}
	// attributeKeywords denote metadata only if the column is constant: a vehicle's latitude is a measurement.
	attributeKeywords = []string{
		"latitude", "lat", "longitude", "lon", "lng", "long", "elevation", "elev", "altitude", "alt", "sn", "ver", "rev", "model", "address",
		"port", "channel", "zip", "postcode", "batch", "lot", "run", "job", "program", "site", "plant", "line", "interval",
	}
	// sourceKeywords denote the equipment that a row comes from.
	sourceKeywords = []string{
		"device", "machine", "host", "hostname", "server", "instance", "node", "asset", "equipment", "station", "sensor", "logger",
		"gateway", "turbine", "inverter", "vehicle", "engine", "serial", "serialno", "serialnumber", "deviceid", "machineid", "imei",
	}
	// suffixKeywords may follow the keyword that says what a column is: "Serial No", "device_name", "lat_deg".
	suffixKeywords = []string{"no", "nr", "num", "number", "code", "name", "deg", "m", "ft"}
)

// tokenizeWithoutSuffix returns the tokens of a column name, without a unit in brackets and without suffixKeywords at its end.
func tokenizeWithoutSuffix(name string) []string {
	if index := strings.IndexAny(name, "(["); index > 0 {
		name = name[:index]
	}
	tokens := tokenizeName(name)
	for len(tokens) > 1 && slices.Contains(suffixKeywords, tokens[len(tokens)-1]) {
		tokens = tokens[:len(tokens)-1]
	}
	return tokens
}

// endsWithKeyword reports whether the last of tokens, which is the noun that the others qualify, is one of keywords. A
// "serial_errors" column counts errors.
func endsWithKeyword(tokens, keywords []string) bool {
	return len(tokens) > 0 && slices.Contains(keywords, tokens[len(tokens)-1])
}

// isSourceHeader reports whether name denotes the equipment that a row comes from, such as "host" or "Device ID".
func isSourceHeader(name string) bool {
	tokens := tokenizeWithoutSuffix(name)
	if len(tokens) > 1 && tokens[len(tokens)-1] == "id" {
		tokens = tokens[:len(tokens)-1]
	}
	return endsWithKeyword(tokens, sourceKeywords) && !strings.ContainsAny(name, "0123456789") // "sensor 2" is a reading
}

// holdsSourceNumbers reports whether column holds integers that identify equipment, as under "Station No" or "machine".
// A name such as "sensor" or "main engine" may be that of a reading.
func (s *selector) holdsSourceNumbers(column int) bool {
	name := s.columnName(column)
	tokens := tokenizeName(name)
	isNumbered := endsWithKeyword(tokens, []string{"id", "no", "nr", "num", "number", "code"})
	isBare := len(tokens) == 1 && !slices.Contains([]string{"sensor", "engine", "turbine", "inverter"}, tokens[0])
	return (isNumbered || isBare) && isSourceHeader(name) && s.columns[column].declaredType == "" && !s.columns[column].hasFractions()
}

// isMetadata reports whether a numeric column describes the source of the readings. Its values cannot show that, because a
// sensor that is constant in training must raise an alarm when it changes, so its name must.
func (s *selector) isMetadata(column int) bool {
	c, name := &s.columns[column], s.columnName(column)
	if c.declaredType != "" || !s.isNumeric(column) {
		return false
	}
	tokens := tokenizeWithoutSuffix(name)
	switch {
	case endsWithKeyword(tokens, identityKeywords):
		return tokens[len(tokens)-1] != "id" || !c.hasFractions() // "motor Id" is a direct-axis current
	case endsWithKeyword(tokens, attributeKeywords) || strings.EqualFold(name, "s/n"):
	case s.holdsSourceNumbers(column):
	default:
		return false
	}
	stepCount := 0
	for step := range s.iterateSteps(column) {
		if step != 0 {
			return false
		}
		stepCount++
	}
	return stepCount > 0
}
