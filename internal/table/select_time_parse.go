package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"latentd/internal/apierror"
	"latentd/internal/timestamp"
)

// parseTimeColumns returns the times of columns, which is the result of findTimeColumns.
func (s *selector) parseTimeColumns(columns []int, options *timeOptions) (timeColumn, error) {
	column := columns[0]
	isNumeric := !s.columns[column].containsTimes() && !math.IsNaN(s.findFirstEpoch(column))
	if len(columns) == 1 && (options.format.EpochUnit != 0 || isNumeric && !s.isCompactDateColumn(column) && options.format.Order == "") {
		return s.parseEpochColumn(column, options)
	}
	result := timeColumn{columns: columns}
	source, parseOptions := s.newTimeSource(columns), options.resolve(s.input.Schema)
	parsed, err := timestamp.Parse(context.Background(), source, s.rowCount, parseOptions)
	invalid, isInvalid := errors.AsType[timestamp.InvalidRowError](err)
	if isInvalid && options.columnNames == nil && options.format.Order == "" && !options.isStrict {
		// The client did not ask for times, so a footer or a corrupt cell does not fail the request.
		parsed, err = timestamp.Parse(context.Background(), timestamp.SkipInvalid(source), s.rowCount, parseOptions)
		result.notes = append(result.notes, s.newInvalidTimeError(source, invalid.Row, column, "such rows have no time").Error())
		invalid, isInvalid = errors.AsType[timestamp.InvalidRowError](err)
		if isInvalid && !s.input.Ordered {
			return timeColumn{columns: columns}, nil
		}
	}
	if isInvalid {
		return timeColumn{}, s.newInvalidTimeError(source, invalid.Row, column,
			"write every date in one order, correct \"time_format\" or \"time_column\", or drop the column with \"ignore\"")
	}
	result.times, result.alternative, result.order = parsed.Times, parsed.Alternative, parsed.Order
	if parsed.Alternative == nil { // a guess must not become the default for later data
		result.format = string(parsed.Order)
	}
	if parseOptions.Location != nil {
		result.timezone = parseOptions.Location.String()
	}
	if parsed.ClockChangeCount > 0 {
		result.notes = append(result.notes, fmt.Sprintf("%s repeats an hour, which was read as the end of daylight saving time: "+
			"set \"timezone\" to get exact times", s.formatNames(columns)))
	}
	return result, err
}

// parseEpochColumn reads numbers in the unit of "time_format", or else in the unit that their magnitude implies. Numbers
// too small for an epoch are seconds.
func (s *selector) parseEpochColumn(column int, options *timeOptions) (timeColumn, error) {
	unit := cmp.Or(options.format.EpochUnit, s.inferEpochUnit(column))
	if unit == 0 && s.input.Schema != nil {
		format, _ := timestamp.ParseFormat(s.input.Schema.TimeFormat)
		unit = format.EpochUnit
	}
	format := timestamp.Format{EpochUnit: cmp.Or(unit, time.Second)}
	times, invalidCount := s.convertEpochs(column, format.EpochUnit)
	result := timeColumn{columns: []int{column}, times: times, format: format.String()}
	if invalidCount == 0 {
		return result, nil
	}
	source, row := s.newTimeSource(result.columns), 0
	for times[row] != timestamp.Missing || len(source(nil, row)) == 0 {
		row++
	}
	if options.columnNames != nil || options.format.EpochUnit != 0 || options.isStrict {
		return timeColumn{}, s.newInvalidTimeError(source, row, column, fmt.Sprintf("it was read as %s, so correct it or \"time_format\"", format))
	}
	result.notes = []string{s.newInvalidTimeError(source, row, column, "such rows have no time").Error()}
	return result, nil
}

// newTimeSource returns the text of each row's time: its cell, or its date and its time of day joined by a space.
func (s *selector) newTimeSource(columns []int) timestamp.Source {
	table, missing := s.Table, s.missing
	readCell := func(buffer []byte, column, row int) []byte {
		c := &table.columns[column]
		token := c.token(row)
		if token == nil && !missing.matchesNumber(c.cells[row]) {
			return c.appendRawText(buffer, row, '.')
		}
		token = bytes.TrimSpace(token)
		if (len(token) > 0 && token[0]-'0' > 9 || missing.tokens != nil) && missing.matchesToken(token) || string(token) == missingTimeToken {
			return nil
		}
		return slices.Clip(token)
	}
	if len(columns) == 1 {
		return func(buffer []byte, row int) []byte { return readCell(buffer, columns[0], row) }
	}
	return func(buffer []byte, row int) []byte {
		date := timestamp.TrimClock(readCell(buffer, columns[0], row))
		text := append(append(buffer, date...), ' ')
		clock := readCell(text[len(text):], columns[1], row)
		if len(date) == 0 || len(clock) == 0 {
			return nil
		}
		return append(text, clock...)
	}
}

func (s *selector) newInvalidTimeError(source timestamp.Source, row, column int, hint string) error {
	return newLocatedError(apierror.Invalid, s.locateCell(row, column), "in the time column %s, %.40q is not a valid timestamp: %s",
		s.formatName(column), source(nil, row), hint)
}
