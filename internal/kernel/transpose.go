package kernel

// GatherTranspose sets row i of out to column indices[i] of source. An index that is NaN or too large selects the
// last column. out.Rows need only be a multiple of 4, and the columns of source may overlap.
func GatherTranspose(out, source Panel, indices []float64) {
	if out.Rows <= 0 || out.Rows%4 != 0 || out.Columns <= 0 || out.Columns != source.Rows || source.Columns <= 0 {
		panic(invalidShapeMessage)
	}
	// Bounds-check the last element of each panel.
	_, _ = out.Values[(out.Columns-1)*out.Stride+out.Rows-1], source.Values[(source.Columns-1)*source.Stride+source.Rows-1]
	active.gatherTranspose(out, source, indices[:out.Rows])
}

func gatherTransposeGeneric(out, source Panel, indices []float64) {
	for i, index := range indices {
		column := source.Columns - 1
		if index < float64(column) {
			column = int(index)
		}
		for j, value := range source.Column(column) {
			out.Values[j*out.Stride+i] = value
		}
	}
}
