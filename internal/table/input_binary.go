package table

import (
	"bytes"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"

	"latentd/internal/apierror"
)

// maxSniffedBytes is the length of the prefix that is searched for a file signature.
const maxSniffedBytes = 3 << 10

// checkBinaryContent returns an error that names the format if prefix, the start of a body declared as text, is a known
// binary format. Valid text is never sniffed, because a column name may equal a short file signature.
func checkBinaryContent(prefix []byte) error {
	if bytes.IndexByte(prefix, 0) < 0 || utf8.Valid(prefix) && !bytes.ContainsAny(prefix, "\x01\x02\x03\x04\x15") {
		return nil
	}
	detected := mimetype.Detect(prefix)
	if detected.Extension() == "" {
		return nil
	}
	for ancestor := detected; ancestor != nil; ancestor = ancestor.Parent() {
		if ancestor.Is("text/plain") {
			return nil
		}
	}
	hint := "convert it to CSV"
	switch detected.Extension() {
	case ".parquet":
		hint = "send it with the Content-Type " + parquetMediaType
	case ".npy":
		hint = "send it with the Content-Type application/x-npy"
	case ".xlsx", ".zip": // the prefix of a workbook may identify only its archive format
		hint = "send a workbook with the Content-Type " + xlsxMediaType + ", or convert it to CSV"
	}
	return apierror.Errorf(apierror.Unsupported, "the body is not text but a binary %s file (%s): %s", detected.Extension(), detected, hint)
}
