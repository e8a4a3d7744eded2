package table

import (
	"encoding/binary"
	"slices"
	"strconv"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/numeric"
)

// SelectEntities is Select with one sequence for each combination of values in entityColumns, which it also returns for
// each sequence. entityColumns must not be empty.
func (t *Table) SelectEntities(selection Selection, input dataset.InputSpec, entityColumns []string) (*dataset.Data, [][]string, error) {
	s := &selector{Table: t, isUsed: make([]bool, len(t.columns))}
	if !t.isNamed || t.sequenceEnds != nil || selection.sequenceColumn != nil {
		return nil, nil, apierror.InvalidAt(t.pointer, `the monitor's "entity_columns" are %q: send one table with named columns, `+
			`without "sequences" or "sequence_column"`, entityColumns)
	}
	columns, err := s.findColumns(`the monitor's "entity_columns" names`, entityColumns, numeric.Range(len(t.columns)))
	if err != nil {
		return nil, nil, apierror.WithPointerPrefix(t.pointer, err)
	}
	if err := selection.reserve(int64(t.rowCount) * int64(bytesPerSequenceRow*len(columns))); err != nil {
		return nil, nil, err
	}
	codes, entities, err := s.encodeEntities(columns)
	if err != nil {
		return nil, nil, err
	}

	// The first entity column is replaced by the codes, so that every other column keeps its location in the input.
	coded := *t
	coded.columns = slices.Clone(t.columns)
	coded.columns[columns[0]] = column{key: t.columns[columns[0]].key, name: t.columns[columns[0]].name, cells: codes}
	selection.sequenceColumn = entityColumns[:1]
	if len(columns) > 1 {
		selection.ignore = slices.Concat(selection.ignore, entityColumns[1:])
	}
	if err := selection.reserve(coded.SelectionBytes(selection, input)); err != nil {
		return nil, nil, err
	}
	data, err := coded.Select(selection, input)
	if err != nil {
		return nil, nil, err
	}
	values := make([][]string, len(data.SequenceIDs))
	for sequence, id := range data.SequenceIDs {
		code, err := strconv.Atoi(id)
		if err != nil {
			return nil, nil, err
		}
		values[sequence] = entities[code]
	}
	return data, values, nil
}

// encodeEntities returns the distinct combinations of values in columns, and the index of each row's combination.
func (s *selector) encodeEntities(columns []int) (codes []float64, entities [][]string, err error) {
	dictionaries, codeByKey := make([]dictionary, len(columns)), map[string]int{}
	for i := range dictionaries {
		dictionaries[i].codes = make(map[string]int, min(s.rowCount, 1024)/len(columns))
	}
	codes = make([]float64, s.rowCount)
	var key []byte
	var values []string
	for row := range codes {
		code := 0
		key, values = key[:0], values[:0]
		for i, column := range columns {
			if code, err = dictionaries[i].encodeCell(s, row, column); err != nil {
				return nil, nil, err
			}
			if code == noIndex {
				return nil, nil, s.newCellError(row, column, `the value is missing, and the monitor's "entity_columns" needs it on every row`)
			}
			key, values = binary.AppendUvarint(key, uint64(code)), append(values, dictionaries[i].texts[code])
		}
		if len(columns) > 1 {
			var isKnown bool
			if code, isKnown = codeByKey[string(key)]; !isKnown {
				code = len(entities)
				codeByKey[string(key)] = code
			}
		}
		if code == len(entities) {
			entities = append(entities, slices.Clone(values))
		}
		codes[row] = float64(code)
	}
	return codes, entities, nil
}
