package table

import "testing"

func TestReadBodyRejectsBinaryContentSentAsText(t *testing.T) {
	runErrorCases(t, []errorCase{
		{"gzip as CSV", newCSVRequest("", "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03"), "unsupported", ".gz"},
		{"zip as text", newCSVRequest("", "PK\x03\x04\x14\x00\x00\x00\x08\x00").withContentType(textMediaType), "unsupported", ".zip"},
		{"Parquet as CSV", newCSVRequest("", "PAR1\x15\x00\x15\xb0PAR1"), "unsupported", ".parquet"},
	})
}
