package table

import (
	"io"
	"slices"

	"latentd/internal/dataset"
)

// The signatures of the two storage formats.
const (
	tableSignature = "latentd table\n"
	dataSignature  = "latentd data\n"
)

// WriteTo encodes the table, including the input locations of its cells, for Load. It writes the oldest version that
// can hold the table, because stored idempotency keys refer to a digest of these bytes.
func (t *Table) WriteTo(w io.Writer) (int64, error) {
	version := byte(1)
	if slices.ContainsFunc(t.columns, func(c column) bool { return c.unit != "" || c.declaredType != "" }) {
		version = 2
	}
	if t.schema != nil {
		version = 3
	}
	return encodeBlob(w, tableSignature, version, t.transferFields)
}

// Load reads the size bytes that WriteTo wrote.
func Load(r io.Reader, size int64) (*Table, error) {
	t := new(Table)
	if err := decodeBlob(r, size, tableSignature, func(d *decoder) { t.transferFields(d) }); err != nil {
		return nil, err
	}
	return t, nil
}

// Cells returns the cell slice of each column, which the caller must not modify. Select returns the same slice for a
// column whose values need no conversion or reordering.
func (t *Table) Cells() [][]float64 {
	cells := make([][]float64, len(t.columns))
	for i := range t.columns {
		cells[i] = t.columns[i].cells
	}
	return cells
}

// LoadCells is Load followed by Cells, but allocates only the columns in columnIndices, and leaves the others nil.
func LoadCells(r io.Reader, size int64, columnIndices []int) ([][]float64, error) {
	t := new(Table)
	err := decodeBlob(r, size, tableSignature, func(d *decoder) {
		t.transferFields(&cellDecoder{decoder: d, columnIndices: columnIndices, scratch: make([]byte, blockBytes)})
	})
	if err != nil {
		return nil, err
	}
	return t.Cells(), nil
}

// cellDecoder skips a table's text, and the columns that are not in columnIndices.
type cellDecoder struct {
	*decoder
	columnIndices []int
	nextColumn    int
	scratch       []byte
}

func (d *cellDecoder) transferBytes(*[]byte) { d.skipList(1, d.scratch) }

func (d *cellDecoder) transferFloats(cells *[]float64) {
	if slices.Contains(d.columnIndices, d.nextColumn) {
		d.decoder.transferFloats(cells)
	} else {
		d.skipList(8, d.scratch)
	}
	d.nextColumn++
}

// WriteData encodes data, except for RowLabels and Locate, for LoadData.
func WriteData(w io.Writer, data *dataset.Data) error {
	_, err := encodeBlob(w, dataSignature, storageVersion, func(c codec) {
		transferData(c, data)
		transferLabels(c, data, data.Labels != nil)
	})
	return err
}

// LoadData reads the size bytes that WriteData wrote.
func LoadData(r io.Reader, size int64) (*dataset.Data, error) {
	data := new(dataset.Data)
	err := decodeBlob(r, size, dataSignature, func(d *decoder) {
		transferData(d, data)
		transferLabels(d, data, d.unreadBytes > checksumBytes)
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// transferFields defines the storage format of a Table.
func (t *Table) transferFields(c codec) {
	transferSchemaSection(c, &t.schema)
	if c.formatVersion() >= 3 {
		t.defaults.transferFields(c)
	}
	transferInteger(c, &t.rowCount)
	transferInteger(c, &t.format)
	transferInteger(c, &t.numberFormat.decimalSeparator)
	transferBool(c, &t.numberFormat.allowsGrouping)
	transferBool(c, &t.isNamed)
	transferString(c, &t.pointer)
	transferList(c, &t.notes, transferString)
	for _, list := range []*[]int{&t.sequenceEnds, &t.singleRecordRows, &t.lines.rows, &t.lines.lines} {
		transferList(c, list, transferInteger)
	}
	transferList(c, &t.columns, func(c codec, column *column) {
		transferString(c, &column.key)
		transferString(c, &column.name)
		c.transferFloats(&column.cells)
		c.transferBytes(&column.text)
		c.transferBytes(&column.decimals)
		if c.formatVersion() >= 2 {
			transferString(c, &column.unit)
			transferString(c, &column.declaredType)
		}
	})
}

// transferData defines the storage format of a dataset.Data.
func transferData(c codec, data *dataset.Data) {
	for _, list := range []*[]string{&data.Columns, &data.Symbols, &data.MissingTokens, &data.SequenceIDs, &data.Notes} {
		transferList(c, list, transferString)
	}
	transferList(c, &data.SequenceOffsets, transferInteger)
	transferList(c, &data.InputPositions, transferInteger)
	c.transferFloats(&data.Weights)
	transferList(c, &data.Values, codec.transferFloats)
	if c.formatVersion() < 2 {
		return
	}
	transferList(c, &data.Categories, func(c codec, categories *[]string) { transferList(c, categories, transferString) })
	transferList(c, &data.Times, transferInteger)
	transferOptionalSchema(c, &data.Schema)
}

func transferOptionalSchema(c codec, schema **dataset.Schema) {
	hasSchema := *schema != nil
	transferBool(c, &hasSchema)
	if hasSchema && *schema == nil {
		*schema = new(dataset.Schema)
	}
	if hasSchema {
		transferSchema(c, *schema)
	}
}

func transferSchema(c codec, schema *dataset.Schema) {
	transferList(c, &schema.Columns, func(c codec, column *dataset.Column) {
		transferString(c, &column.Name)
		transferString(c, &column.Type)
		transferString(c, &column.Role)
		if column.Role == dataset.QualityRole { // it has no unit
			transferString(c, &column.GoodValue)
		} else {
			transferString(c, &column.Unit)
		}
	})
	for _, text := range []*string{&schema.NameColumn, &schema.ValueColumn, &schema.TimeFormat, &schema.Timezone} {
		transferString(c, text)
	}
	transferInteger(c, &schema.SamplingInterval)
	if c.formatVersion() >= 3 {
		transferString(c, &schema.Decimal)
	}
}
