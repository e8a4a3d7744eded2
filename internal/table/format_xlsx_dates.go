package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// dateMarker, a private-use character, precedes the index in isoLayouts and the serial number of a date or time cell.
// The library's own date formatting would drop fractions of a second.
const dateMarker = "\uE000"

const timeLayout = "15:04:05.999"

// isoLayouts is indexed by the parts that a cell displays: 1 for the date plus 2 for the time.
var isoLayouts = [...]string{1: time.DateOnly, 2: timeLayout, 3: time.DateOnly + " " + timeLayout}

// normalizeNumberFormats makes every style print numbers unrounded, and dates and times for formatSerialDate.
func normalizeNumberFormats(workbook *excelize.File) error {
	const undefinedFormatID = 163 // the last ID before the custom ones, for which the library returns the stored value
	if workbook.Styles == nil || workbook.Styles.CellXfs == nil {
		return nil
	}
	formatIDs := [len(isoLayouts)]*int{new(undefinedFormatID)}
	for index := range len(workbook.Styles.CellXfs.Xf) {
		style, err := workbook.GetStyle(index)
		if err != nil {
			return err
		}
		layoutIndex := findLayoutIndex(style)
		if formatIDs[layoutIndex] == nil {
			code := fmt.Sprintf(`"%s%c"0.0000000000`, dateMarker, 'a'+layoutIndex)
			markerIndex, err := workbook.NewStyle(&excelize.Style{CustomNumFmt: &code})
			if err != nil {
				return err
			}
			formatIDs[layoutIndex] = workbook.Styles.CellXfs.Xf[markerIndex].NumFmtID
		}
		workbook.Styles.CellXfs.Xf[index].NumFmtID = formatIDs[layoutIndex]
	}
	return nil
}

// formatLiteralPattern matches the parts of a number format code that are not placeholders.
var formatLiteralPattern = regexp.MustCompile(`"[^"]*"|\[[^]]*]|[\\_*].|general`)

// findLayoutIndex returns the index in isoLayouts for the parts that style displays, or 0 for a number.
// The IDs are the built-in formats of ECMA-376 Part 1, 18.8.30.
func findLayoutIndex(style *excelize.Style) (index int) {
	id := style.NumFmt
	hasDate := id >= 14 && id <= 17 || id == 22 || id >= 27 && id <= 31 || id == 36 || id >= 50 && id <= 58
	hasTime := id >= 18 && id <= 22 || id >= 32 && id <= 35 || id == 45 || id == 47
	if style.CustomNumFmt != nil {
		code := strings.ToLower(*style.CustomNumFmt)
		placeholders := formatLiteralPattern.ReplaceAllString(code, "")
		hasDate, hasTime = strings.ContainsAny(placeholders, "dy"), strings.ContainsAny(placeholders, "hs") && !strings.Contains(code, "[h")
	}
	if hasDate {
		index++
	}
	if hasTime {
		index += 2
	}
	return index
}

// getDateEpoch returns the date whose serial number is 0. In the 1900 system, it is exact from March 1900 on.
func getDateEpoch(workbook *excelize.File) time.Time {
	properties, err := workbook.GetWorkbookProps()
	if err == nil && properties.Date1904 != nil && *properties.Date1904 {
		return time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
}

// formatSerialDate converts a cell that starts with dateMarker to ISO 8601, to the millisecond. It returns any other
// cell unchanged.
func formatSerialDate(cell string, epoch time.Time) string {
	const millisecondsPerDay = 86_400_000
	encoded, isDate := strings.CutPrefix(cell, dateMarker)
	if !isDate || encoded == "" || int(encoded[0]-'a') >= len(isoLayouts) {
		return cell
	}
	days, err := strconv.ParseFloat(encoded[1:], 64)
	if err != nil {
		return cell
	}
	milliseconds, layout := int64(math.Round(days*millisecondsPerDay)), isoLayouts[encoded[0]-'a']
	if layout == time.DateOnly && milliseconds%millisecondsPerDay != 0 { // the style hides a time of day
		layout += " " + timeLayout
	}
	return time.UnixMilli(epoch.UnixMilli() + milliseconds).UTC().Format(layout)
}
