package table

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"latentd/internal/floattext"
)

// quality is what a cell of a quality column says about its values.
type quality int

const (
	unknownQuality quality = iota
	noQuality              // an empty cell
	goodQuality
	okQuality    // good, in a keyword that also describes the state of a machine
	badQuality   // a keyword that also describes a product or a machine
	faultQuality // bad, in a keyword that only describes data
	rating       // a keyword that shows the column to be a rating, such as that of air quality
)

// qualityPrefixes classifies the status texts of OPC DA, OPC UA and historians, as normalizeKeyword gives them.
var qualityPrefixes = []struct {
	quality  quality
	prefixes []string
}{
	{goodQuality, []string{"good"}},
	{okQuality, []string{"ok", "valid", "normal", "localoverride"}},
	{faultQuality, []string{
		"uncertain", "questionable", "doubtful", "suspect", "stale", "commfail", "commerr", "commloss", "communication", "iotimeout",
		"notconnect", "disconnect", "outofserv", "outofrange", "overrange", "underrange", "configur", "devicefail", "sensorfail",
		"scanoff", "scantimeout", "nodata", "nosample", "lastknown", "lastusable", "calcfailed", "intfshut", "ptcreated", "unavailable",
		"arcoffline", "noresult", "burnout", "overflow", "underflow",
	}},
	{badQuality, []string{"bad", "invalid", "error", "fail", "timeout", "shutdown", "unknown", "missing", "offline"}},
	{rating, []string{"poor", "fair", "moderate", "excellent", "average", "medium", "verygood", "unhealthy", "satisfactory", "pass"}},
}

// translatedQualities classifies the statuses of localized exports, in lower case. Some are too short to match as prefixes.
var translatedQualities = map[string]quality{
	"gut": goodQuality, "bon": goodQuality, "bonne": goodQuality, "bueno": goodQuality, "buena": goodQuality, "buono": goodQuality,
	"buona": goodQuality, "bom": goodQuality, "boa": goodQuality, "goed": goodQuality, "良好": goodQuality, "好": goodQuality,
	"gültig": okQuality, "正常": okQuality,
	"schlecht": badQuality, "mauvais": badQuality, "mauvaise": badQuality, "malo": badQuality, "mala": badQuality, "cattivo": badQuality,
	"cattiva": badQuality, "ruim": badQuality, "slecht": badQuality, "不良": badQuality, "坏": badQuality, "ungültig": badQuality,
	"異常": badQuality, "异常": badQuality,
	"unsicher": faultQuality, "incertain": faultQuality, "incierto": faultQuality, "incerto": faultQuality,
}

// normalizeKeyword appends the first ASCII letters and digits of text to buffer, in lower case, up to its capacity.
func normalizeKeyword[Text string | []byte](buffer []byte, text Text) []byte {
	for i := 0; i < len(text) && len(buffer) < cap(buffer); i++ {
		if lower := text[i] | 0x20; lower-'a' < 26 || text[i]-'0' < 10 {
			buffer = append(buffer, lower)
		}
	}
	return buffer
}

// maxKeywordBytes exceeds the length of every keyword that a normalized text is compared with.
const maxKeywordBytes = 24

// appendLowerCase is bytes.ToLower into buffer.
func appendLowerCase(buffer, text []byte) []byte {
	for _, r := range string(text) {
		buffer = utf8.AppendRune(buffer, unicode.ToLower(r))
	}
	return buffer
}

func classifyQualityText(token []byte) quality {
	token = bytes.TrimSpace(token)
	if isDefaultMissingToken(token) {
		return noQuality
	}
	token = token[:min(len(token), utf8.UTFMax*maxKeywordBytes)]
	if slices.ContainsFunc(token, func(b byte) bool { return b >= utf8.RuneSelf }) {
		token = norm.NFKC.Bytes(token) // maps full-width letters to ASCII
	}
	if class, isTranslated := translatedQualities[string(appendLowerCase(make([]byte, 0, maxKeywordBytes), token))]; isTranslated {
		return class
	}
	keyword := bytes.TrimLeft(normalizeKeyword(make([]byte, 0, maxKeywordBytes), token), "0123456789") // a code may precede it: 192 (Good)
	for _, class := range qualityPrefixes {
		for _, prefix := range class.prefixes {
			if len(keyword) >= len(prefix) && string(keyword[:len(prefix)]) == prefix {
				return class.quality
			}
		}
	}
	return unknownQuality
}

// classifyQualityCode classifies an OPC DA quality byte QQSSSSLL. QQ is 11 for good, 01 for uncertain and 00 for bad,
// SSSS is a substatus and LL a limit.
func classifyQualityCode(code float64) quality {
	switch {
	case code != math.Trunc(code):
	case code >= 192 && code < 196 || code >= 216 && code < 220:
		return goodQuality
	case code >= 0 && code < 36 || code >= 64 && code < 92:
		return badQuality
	}
	return unknownQuality
}

// forEachQuality calls visit with the quality in each row of c, until it returns false. goodValue, unless empty, is a
// further text that is good.
func (c *column) forEachQuality(goodValue string, visit func(row int, class quality) bool) {
	isInverted := strings.EqualFold(c.name, "questionable")
	var previous []byte
	previousClass := noQuality
	for row, cell := range c.cells {
		token := c.token(row)
		if !bytes.Equal(token, previous) {
			previous, previousClass = token, classifyQualityText(token)
			if previousClass == unknownQuality && strings.EqualFold(string(bytes.TrimSpace(token)), goodValue) {
				previousClass = goodQuality
			}
			if value, isBoolean := parseBoolean(token); isBoolean {
				previousClass = badQuality
				if (value == 0) == isInverted {
					previousClass = okQuality
				}
			}
		}
		class := previousClass
		if !math.IsNaN(cell) {
			class = classifyQualityCode(cell)
		}
		if !visit(row, class) {
			return
		}
	}
}

// findMajorityText returns the text that over half of the non-empty cells of c have, or "" if there is none (Boyer–Moore
// majority vote).
func (c *column) findMajorityText() string {
	var candidate []byte
	lead, cellCount, matchCount := 0, 0, 0
	for row := range c.cells {
		if c.isEmpty(row) {
			continue
		}
		cellCount++
		if lead == 0 {
			candidate = c.token(row)
		}
		if bytes.Equal(c.token(row), candidate) {
			lead++
		} else {
			lead--
		}
	}
	for row := range c.cells {
		if bytes.Equal(c.token(row), candidate) {
			matchCount++
		}
	}
	if 2*matchCount <= cellCount {
		return ""
	}
	return string(bytes.TrimSpace(candidate))
}

// placeholderPattern matches what displays, spreadsheets and databases write for no value: punctuation alone, an error such
// as #DIV/0!, a null, or a message after its code in brackets.
var placeholderPattern = regexp.MustCompile(`^([-+*?#_.]+|[–—]|#[A-Z][A-Z/0]+[!?]?|\\N|(?i:none|nil|undefined|n/e|n\.a\.)|\[-?\d+\] [A-Za-z].*)$`)

// isStatusText reports whether token is a status that a historian writes in place of a value, such as "I/O Timeout" or
// "unavailable".
func isStatusText(token []byte) bool {
	if len(token) == 0 || floattext.IsDigit(token[0]) {
		return false
	}
	if placeholderPattern.Match(token) {
		return true
	}
	class := classifyQualityText(token)
	return class == badQuality || class == faultQuality
}

// hasUnlistedStatus reports whether column has a status text that is not a missing-value token.
func (s *selector) hasUnlistedStatus(column int) bool {
	c := &s.columns[column]
	for row := 0; row < len(c.cells) && len(c.text) > 0; row++ {
		if isStatusText(c.token(row)) && !s.missing.matchesToken(c.token(row)) {
			return true
		}
	}
	return false
}

// clearStatusTexts empties the cells that hold a status text, and returns their number. Unless isNumericModel, it does
// not change a column without numbers, whose statuses may be categories. c must not share its cells.
func (c *column) clearStatusTexts(isNumericModel bool) (clearedCount int) {
	if len(c.text) == 0 || !isNumericModel && !c.hasNumbers() {
		return 0
	}
	for row := range c.cells {
		if isStatusText(c.token(row)) {
			c.cells[row], clearedCount = math.NaN(), clearedCount+1
		}
	}
	return clearedCount
}
