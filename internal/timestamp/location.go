package timestamp

import (
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // the container image and Windows have no zone database
)

// offsetPattern matches a fixed offset. An unescaped + in a query string arrives as a space.
var offsetPattern = regexp.MustCompile(`^(?:UTC|GMT)?([-+ ]\d\d?(?::?\d\d)?)$`)

// locationCache maps a name to its *time.Location, because time.LoadLocation reads the zone database on every call.
var locationCache sync.Map

// LoadLocation returns the zone with an IANA name or a fixed offset such as +05:30, or nil for an empty name, and
// reports whether name is valid. "Local" is not: a result must not depend on the server's zone.
func LoadLocation(name string) (*time.Location, bool) {
	if name == "" {
		return nil, true
	}
	if cached, found := locationCache.Load(name); found {
		return cached.(*time.Location), true
	}
	if match := offsetPattern.FindStringSubmatch(name); match != nil {
		s := scanner{text: []byte(strings.Replace(match[1], " ", "+", 1))}
		isValid := s.scanOffset()
		return time.FixedZone(strings.Replace(name, " ", "+", 1), int(s.offset.Seconds())), isValid
	}
	// Rejecting other spellings of one path bounds the cache.
	if name == "Local" || name == "localtime" || strings.Contains(name, ".") || strings.Contains(name, "//") {
		return nil, false
	}
	location, err := time.LoadLocation(strings.Clone(name))
	if err != nil {
		return nil, false
	}
	locationCache.Store(location.String(), location)
	return location, true
}
