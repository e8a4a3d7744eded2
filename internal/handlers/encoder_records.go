package handlers

// countRecordCells returns the size of one record, in cells of cellBytes.
func (e *resultEncoder) countRecordCells() (cellCount int) {
	for i := range e.Records {
		cellCount += 1 + countRowCells(&e.Records[i]) // the name and the value
	}
	return cellCount
}

// writeJSONRecords writes one object for each record.
func (e *resultEncoder) writeJSONRecords(out *bodyWriter) {
	out.writeJSONList(countRows(&e.Records[0]), e.countRecordCells(), func(out *textBuffer, record int) {
		out.writeByte('{')
		for i := range e.Records {
			out.writeSeparator(i)
			out.writeJSONName(e.Records[i].Name)
			out.writeRow(&e.Records[i], record, jsonFormat)
		}
		out.writeByte('}')
	})
}
