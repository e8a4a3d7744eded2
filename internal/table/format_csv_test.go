package table

import (
	"strings"
	"testing"
	"unicode/utf16"
)

const (
	cleanCSV   = "temp,rpm\n1.5,1200\n-2.25,14\n3,11\n"
	cleanRows  = "[[1.5 -2.25 3] [1200 14 11]]"
	cleanTable = cleanRows + " columns[temp rpm]"
)

func encodeUTF16LE(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func editCleanCSV(oldNew ...string) request {
	return newCSVRequest("", strings.NewReplacer(oldNew...).Replace(cleanCSV))
}

var validCSVCases = []validCase{
	{"clean", newCSVRequest("", cleanCSV), cleanTable, ""},
	{"byte-order mark and CRLF", editCleanCSV("temp", "\ufefftemp", "\n", "\r\n"), cleanTable, ""},
	{"CR", editCleanCSV("\n", "\r"), cleanTable, ""},
	{"no last line feed", editCleanCSV("11\n", "11"), cleanTable, ""},
	{"end-of-file mark", editCleanCSV("11\n", "11\n\x1a"), cleanTable, ""},
	{"UTF-16", newCSVRequest("", encodeUTF16LE("\ufeff"+cleanCSV)), cleanTable, ""},
	{"charset", editCleanCSV("temp", "\xb0C").withContentType("text/csv; charset=ISO-8859-1"), cleanRows + " columns[°C rpm]", ""},
	{"tabs and spaces", editCleanCSV(",", " \t "), cleanTable, ""},
	{"TSV with commas", editCleanCSV(",", "\t", ".", ",").withContentType("text/tab-separated-values"), cleanTable, ""},
	{"pipes", editCleanCSV(",", "|"), cleanTable, ""},
	{"aligned by spaces", newCSVRequest("delimiter=space", "  1.5  1200 \n-2.25    14 \n    3    11\n"), cleanRows, ""},
	{"decimal commas", editCleanCSV(",", ";", ".", ","), cleanTable, ""},
	{"quoted decimal commas", editCleanCSV("1.5", `"1,5"`, "-2.25", `"-2,25"`), cleanTable, ""},
	{"thousands commas", editCleanCSV("1200", `"1,200"`), cleanTable, ""},
	{"thousands points", editCleanCSV(",", ";", ".", ",", "1200", "1.200"), cleanTable, ""},
	{"thousands spaces", editCleanCSV("1200", "1\u00a0200"), cleanTable, ""},
	{"a list with three decimals", newCSVRequest("ignore=tags", "a,tags\n1.234,\"1,2\"\n"), "[[1.234]] columns[a]", ""},
	{"other number formats", editCleanCSV("1.5", "+.15E1", "-", "−", "14", "１４", "11", "011."), cleanTable, ""},
	{"all quoted", newCSVRequest("", `"temp", "rpm"`+"\n\"1.5\", \"1200\"\n\"-2.25\",\"14\"\n\"3\",\"11\""), cleanTable, ""},
	{"separator line", editCleanCSV("temp", "sep=;\ntemp", ",", ";"), cleanTable, ""},
	{"title", editCleanCSV("temp", "Pump 7, 5\" pipe\n\ntemp"), cleanTable, "Pump 7"},
	{"padded title", editCleanCSV("temp", "Pump 7,\ntemp"), cleanTable, "Pump 7"},
	{"metadata lines", newCSVRequest("", "Rows:,2\nBy:,Ann\n\na,b,c\n1,2,3\n4,5,6"), "[[1 4] [2 5] [3 6]] columns[a b c]", "2 lines"},
	{"title and no header", editCleanCSV("temp,rpm", "Pump 7\n"), cleanRows, "Pump 7"},
	{"empty rows", editCleanCSV("14\n", "14\n\n  \n"), cleanTable, "first on line 4"},
	{"empty columns", editCleanCSV("\n", ",,\n"), cleanTable, ""},
	{"delimiter after the rows only", editCleanCSV("rpm\n", "rpm\n", "\n", ",\n"), cleanTable, ""},
	{"delimiter after the header only", editCleanCSV("rpm", "rpm,"), cleanTable, ""},
	{"no header", editCleanCSV("temp,rpm\n", ""), cleanRows, ""},
	{"numbers as column names", newCSVRequest("header=true", "400,410\n1,2\n"), "[[1] [2]] columns[400 410]", ""},
	{"numbers with a time column name", newCSVRequest("", "time,400\n7,2\n"), "[[2]] columns[400] labels[7]", ""},
	{"pandas's unnamed columns", newCSVRequest("", ",0,1\n0,1.5,2\n"), "[[1.5] [2]] columns[0 1] labels[0]", ""},
	{"numeric first line declared as data", newCSVRequest("header=false", "0,1\n1.5,2\n"), "[[0 1.5] [1 2]]", ""},
	{"comments", editCleanCSV("temp", "#type,double\n#rate,5\ntemp"), cleanTable, "2 lines"},
	{"metadata with numbers", editCleanCSV("temp", "Logger,7,B,2\ntemp"), cleanTable, "Logger"},
	{"units row", editCleanCSV("rpm\n", "rpm\n°C,1/min\n"), cleanTable, "units"},
	{"uniform header line", editCleanCSV("temp", "Pump,Pump\ntemp"), cleanTable, "lines 1 to 2"},
	{"joined header lines", newCSVRequest("", "A,A,B\nx,y,x\n1,2,3\n"), "[[1] [2] [3]] columns[A x A y B x]", "lines 1 to 2"},
	{"text formulas", editCleanCSV("14", `="14"`), cleanTable, ""},
	{"repeated serial number", newCSVRequest("", "meter,a\n"+strings.Repeat("=\"541000000000000001\",1\n", 20)),
		"[[1" + strings.Repeat(" 1", 19) + "]] columns[a]", "meter"},
	{"serial number that the model names", newCSVRequest("", "temp,rpm\n"+strings.Repeat("541000000000000001,1\n", 20)).withInput(pumpInput),
		"[[5.41e+17" + strings.Repeat(" 5.41e+17", 19) + "] [1" + strings.Repeat(" 1", 19) + "]] columns[temp rpm]", ""},
	{"omitted comment cell", editCleanCSV("rpm", "rpm,Comment", "14", "14,checked"), cleanTable, "Comment"},
	{"delimiters below the header", newCSVRequest("", ",\na,b\n,\n1,2\n3,4\n"), "[[NaN 1 3] [NaN 2 4]] columns[a b]", ""},
	{"delimiters between rows", newCSVRequest("", "a,b\n1,2\n,\n3,4\n,\n,\n"), "[[1 NaN 3] [2 NaN 4]] columns[a b]", ""},
	{"row names", newCSVRequest("", "\"a\",\"b\"\n\"1\",5,10\n\"2\",6,14\n"), "[[5 6] [10 14]] columns[a b] labels[1 2]", ""},
	{"unquoted row names", newCSVRequest("decimal=point", "a,b\nr1,5,10\nr2,6,14\n"), "[[5 6] [10 14]] columns[a b] labels[r1 r2]", ""},
	{"time before index", newCSVRequest("", ",Timestamp,a\n0,1767225600.50,1\n1,1767225601123456789,2\n"),
		"[[1 2]] columns[a] labels[1767225600.50 1767225601123456789]", `0, "Timestamp"`},
	{"dates under any column name", newCSVRequest("", "Datum;a;;\n01.03.2026;1,5;;\n;;;\n"), "[[1.5]] columns[a] labels[01.03.2026]", "Datum"},
	{"text column", newCSVRequest("", "a,note\n1,\"x,\ny\"\n2,z;w\n"), "[[1 2]] columns[a]", `"note"`},
	{"missing values", newCSVRequest("", "a,b\n,1\nNA,2\nn/a,NaN\n4,null\n"), "[[NaN NaN NaN 4] [1 2 NaN NaN]] columns[a b]", ""},
	{"missing in one column", newCSVRequest("", "a\n1\n\"\"\n3\n"), "[[1 NaN 3]] columns[a]", ""},
	{"custom missing tokens", newCSVRequest("missing=-200,?", "a\n-200.0\n?\n3\n"), "[[NaN NaN 3]] columns[a] missing[-200 ?]", ""},
	{"one column of decimal commas", newCSVRequest("decimal=comma", "a\n1,5\n2,25\n"), "[[1.5 2.25]] columns[a]", ""},
	{"explicit decimal point", newCSVRequest("decimal=point", "a;b\n1,234;5\n"), "[[1234] [5]] columns[a b]", ""},
	{"explicit decimal comma", newCSVRequest("decimal=,", "a;b\n1,234;5\n"), "[[1.234] [5]] columns[a b]", ""},
	{"symbols keep their raw text except for a zero fraction", newCSVRequest("", "code\n007\n1.0\n1\n12e3\n7\n1.0\n").withInput(symbolicInput),
		"[[0 1 1 2 3 1]] columns[code] symbols[007 1 12e3 7]", ""},
	{"symbols that differ in case", newCSVRequest("", "state\nok\nOK.\n").withInput(symbolicInput), "[[1 0]] columns[state] symbols[OK. ok]", "different symbols"},
	{"tokens under a header", newCSVRequest("", "state\nok\nhot\n").withInput(symbolicInput), "[[1 0]] columns[state] symbols[hot ok]", "header=false"},
	{"tokens without a header", newCSVRequest("", "ok\nhot\nok\n").withInput(symbolicInput), "[[1 0 1]] symbols[hot ok]", "header=true"},
	{"tokens with header disabled", newCSVRequest("header=false", "ok\nhot\n").withInput(symbolicInput), "[[1 0]] symbols[hot ok]", ""},
	{"a token, then a number, with header disabled", newCSVRequest("", "ok\n1\n").withContentType("text/csv; header=absent").withInput(symbolicInput), "[[1 0]] symbols[1 ok]", ""},
}

func TestReadBodyParsesCSV(t *testing.T) { runValidCases(t, validCSVCases) }

var invalidCSVCases = []errorCase{
	{"non-numeric token", editCleanCSV("14", "ERR"), "invalid 3:2", `"rpm", "ERR" is not a number`},
	{"after a cell of two lines", newCSVRequest("", "a,b\n1,\"x\ny\"\n\n2,z\n0x1,z\n"), "invalid 6:1", "0x1"},
	{"a number turned into a date", editCleanCSV("1.5", "01.05.2026"), "invalid 2:1", "not a number"},
	{"true among numbers", editCleanCSV("14", "true"), "invalid 3:2", "not a number"},
	{"infinity", editCleanCSV("14", "-inf"), "invalid 3:2", "infinite"},
	{"overflow", editCleanCSV("14", "1e+999"), "invalid 3:2", "infinite"},
	{"too few cells", editCleanCSV(",14", ""), "invalid 3:2", "1 cell where the table has 2"},
	{"too few cells, quoted", editCleanCSV(",14", "", "11", `"11"`), "invalid 3:2", "1 cell"},
	{"too many cells", editCleanCSV("1200", "1,200"), "invalid 2:3", "3 cells"},
	{"a short first row", newCSVRequest("", "1\n2,3\n4,5\n"), "invalid 2:2", "2 cells"},
	{"comma is ambiguous", newCSVRequest("", "a,b\n\"1,234\",5\n"), "invalid 2:1", "decimal=point or decimal=comma"},
	{"point is ambiguous", newCSVRequest("", "a;b\n5;1.234\n"), "invalid 2:2", "decimal=point or decimal=comma"},
	{"both decimal separators", newCSVRequest("", "a;b\n1.5;2,5\n"), "invalid 2:2", "different decimal separator"},
	{"numbers split at their commas", newCSVRequest("", "a,b\n1,5,10\n2,25,14\n"), "invalid 2:0", "decimal commas"},
	{"columns between spaces", newCSVRequest("", "a b\n1 2\n3 4\n"), "invalid 2:1", "delimiter=space"},
	{"percentages", newCSVRequest("", "a,b\n1,5%\n2,6%\n"), "invalid 2:2", "without units"},
	{"error codes in the first row", editCleanCSV("rpm\n", "rpm\nERR,ERR\n"), "invalid 2:1", "ERR"},
	{"pandas header without an index", newCSVRequest("", "0,1\n1.5,2\n"), "invalid 1:0", "header=true"},
	{"quoted numeric header", editCleanCSV("temp,rpm", `"400","410"`), "invalid 1:0", "header=true"},
	{"numeric header outside the range", newCSVRequest("", "400,410\n"+strings.Repeat("1,2\n3,4\n", 4)), "invalid 1:0", "header=true"},
	{"line breaks removed", editCleanCSV("\n", ""), "invalid 1:0", "--data-binary"},
	{"totals", newCSVRequest("", "site,a\nx,1.5\ny,2\nTotal,3.5\n"), "invalid 4:0", "totals"},
	{"open quote", editCleanCSV("14", `"14`), "invalid 3:0", "quote"},
	{"header alone", newCSVRequest("", "a,b\n"), "invalid 1:0", "no rows"},
	{"Latin-1 undeclared", editCleanCSV("14", "\xb0"), "invalid 3:0", "charset="},
	{"UTF-16 undeclared", newCSVRequest("", encodeUTF16LE(cleanCSV)), "invalid 1:0", "charset="},
	{"unknown charset", editCleanCSV().withContentType("text/csv; charset=x"), "unsupported", "charset"},
	{"unknown type", editCleanCSV().withContentType("image/png"), "unsupported", "text/csv"},
	{"sent as JSON", editCleanCSV().withContentType(formMediaType), "malformed", "text/csv"},
	{"unknown delimiter", newCSVRequest("delimiter=x", cleanCSV), "invalid /delimiter", "semicolon"},
	{"repeated column name", editCleanCSV("rpm", "temp"), "invalid", "two columns named"},
}

func TestReadBodyRejectsInvalidCSV(t *testing.T) { runErrorCases(t, invalidCSVCases) }
