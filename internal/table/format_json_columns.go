package table

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"slices"

	"latentd/internal/apierror"
	"latentd/internal/fields"
	"latentd/internal/timestamp"
)

const orientHint = `send a list of records, as pandas writes with to_json(orient="records"), or one list for each column`

// errNestedValue stops readRecord at a member whose value is a list or an object. The value is not consumed.
var errNestedValue = errors.New("the member is not a cell")

// readObject reads one record, an object with one list per column, or a Prometheus reply. It starts as for a record,
// which is the hot path, and changes parser at the first nested value.
func (r *jsonReader) readObject() error {
	t := r.table
	if t.format == formatColumns {
		if _, err := r.decoder.ReadToken(); err != nil {
			return err
		}
		return r.readColumns(nil)
	}
	r.allowsNestedValue = t.rowCount == 0
	err := r.readRow()
	r.allowsNestedValue = false
	if !errors.Is(err, errNestedValue) {
		t.singleRecordRows = append(t.singleRecordRows, t.rowCount-1)
		return err
	}
	key := t.columns[len(t.columns)-1].key
	switch {
	case t.pointer != "/sequences" && r.isPrometheusReply():
		return r.readPrometheusReply()
	case len(t.columns) > 1 && r.decoder.PeekKind() == '[':
		return apierror.InvalidField(key, "%.80q is a list, but %.80q is a single value: a cell must be a number, a string, true, false "+
			"or null, so give a list for every column or for none", key, t.columns[0].key)
	}
	t.format = formatColumns
	return r.readColumns(&t.columns[len(t.columns)-1])
}

// readColumns reads the rest of an object with one list per column, and appends the rows. Unless first is nil, the key
// of that column has been consumed.
func (r *jsonReader) readColumns(first *column) error {
	t := r.table
	for c, position := first, 0; c != nil || r.decoder.PeekKind() != '}'; c, position = nil, position+1 {
		if c == nil {
			key, err := r.readKey()
			if err != nil {
				return err
			}
			if c, err = r.findOrAddColumn(key, position); err != nil {
				return err
			}
		}
		if len(c.cells) > t.rowCount {
			return apierror.InvalidField(c.key, "the object has %.80q twice: give it once", c.key)
		}
		if err := r.readColumn(c); err != nil {
			return r.locateError(fields.Pointer(c.key), err)
		}
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	return r.commitColumns()
}

// commitColumns checks that the lists that were just read have one length, and fills the columns that had no list.
func (r *jsonReader) commitColumns() error {
	t := r.table
	index := slices.IndexFunc(t.columns, func(c column) bool { return len(c.cells) > t.rowCount })
	if index < 0 {
		return apierror.InvalidValue("the object is empty: give one list for each column")
	}
	first := &t.columns[index]
	for i := range t.columns {
		c := &t.columns[i]
		if len(c.cells) == t.rowCount {
			if err := r.addAbsentCells(len(first.cells) - t.rowCount); err != nil {
				return err
			}
			for len(c.cells) < len(first.cells) {
				c.addEmpty()
			}
		}
		if len(c.cells) != len(first.cells) {
			return apierror.InvalidField(c.key, "%.80q has %s, but %.80q has %d: give every column one length, with null for a missing value",
				c.key, formatCount(len(c.cells)-t.rowCount, "value"), first.key, len(first.cells)-t.rowCount)
		}
	}
	t.rowCount = len(first.cells)
	return nil
}

// readColumn appends the next list to c. It parses the list as a table of one column, to use the fast path for rows.
func (r *jsonReader) readColumn(c *column) error {
	if r.decoder.PeekKind() != '[' {
		return r.rejectNextValue("a column must be a list, and a cell must be a number, a string, true, false or null: %s", orientHint)
	}
	outer, list := r.table, &builder{format: formatValues, columns: []column{{preserveText: c.preserveText}}}
	r.table, r.splitter = list, splitter{}
	defer func() { r.table = outer }()
	err := r.forEachItem(']', func(int) error {
		if r.isNestedValueNext() {
			return r.locateError(apierror.IndexPointer(list.rowCount), r.rejectNextValue("a cell must be a number, a string, true, false or null: %s", orientHint))
		}
		if err := r.readCell(&list.columns[0]); err != nil {
			return r.locateError(apierror.IndexPointer(list.rowCount), err)
		}
		list.rowCount++
		r.continueFast()
		return nil
	})
	if err == nil && list.rowCount == 0 {
		return apierror.InvalidValue("the list is empty: send at least one row")
	}
	c.appendColumn(&list.columns[0]) // a copy, because the capacity of the list was planned for the entire body
	return err
}

func (r *jsonReader) isNestedValueNext() bool {
	kind := r.decoder.PeekKind()
	return kind == '[' || kind == '{'
}

// orientDetector recognizes a body that DataFrame.to_json wrote with another orient than "records", from its top-level
// members other than "data". The zero value has seen no member.
type orientDetector struct {
	memberCount int
	// indexedCount is the number of members that are objects whose first key is a row index.
	indexedCount int
	// dataOrient is the orient that a member implies if the body also has "data".
	dataOrient, dataOrientField string
}

// addMember returns an error for orient="index", whose keys are row indices and thus never options.
func (d *orientDetector) addMember(name string, value jsontext.Value) error {
	d.memberCount++
	switch kind := value.Kind(); {
	case kind == '[' && name == "index":
		d.dataOrient, d.dataOrientField = "split", name
	case kind != '{':
	case name == "schema":
		d.dataOrient, d.dataOrientField = "table", name
	case isRowIndex([]byte(name)):
		return newOrientError(name, "index")
	default:
		key, isQuoted := bytes.CutPrefix(bytes.TrimLeft(value[1:], " \t\r\n"), []byte(`"`))
		key, _, _ = bytes.Cut(key, []byte(`"`))
		if isQuoted && isRowIndex(key) {
			d.indexedCount++
		}
	}
	return nil
}

// check returns an error if the members are those of a pandas orient. Some options are also objects with integer keys,
// but they accompany data, a dataset or a model.
func (d *orientDetector) check(hasTable bool, set *fields.Set) error {
	switch {
	case hasTable && d.dataOrient != "":
		return newOrientError(d.dataOrientField, d.dataOrient)
	case hasTable || d.indexedCount == 0 || d.indexedCount < d.memberCount || set.Has("dataset"):
		return nil
	case d.indexedCount == 1 && set.Has("model"):
		return nil
	}
	return apierror.InvalidValue("the body has an object for each column, as pandas writes with orient=\"columns\": %s", orientHint)
}

func newOrientError(field, orient string) error {
	return apierror.InvalidField(field, "the body has the member %.80q, as pandas writes with orient=%q: %s", field, orient, orientHint)
}

// isRowIndex reports whether key is an integer or a date.
func isRowIndex(key []byte) bool {
	if len(key) == 0 || key[0] < '0' || key[0] > '9' {
		return false
	}
	hasDate, _ := timestamp.Classify(key)
	return hasDate || len(bytes.TrimLeft(key, "0123456789")) == 0
}
