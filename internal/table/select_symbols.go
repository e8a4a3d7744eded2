package table

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"latentd/internal/apierror"
	"latentd/internal/dataset"
	"latentd/internal/floattext"
	"latentd/internal/models"
	"latentd/internal/parallel"
)

// readSymbols returns the sorted distinct symbols of column, and each row's index into them, with NaN for a missing
// value.
func (s *selector) readSymbols(column int) (values []float64, symbols []string, err error) {
	const maxChunks, minChunkRows = 4, 25_000 // each chunk may add every symbol to the sort
	values = make([]float64, s.rowCount)
	symbols, err = s.encodeSymbols(values, column, max(1, min(maxChunks, parallel.ThreadCount(), s.rowCount/minChunkRows)))
	if err != nil || len(symbols) > models.MaxSymbols {
		_, err = s.encodeSymbols(values, column, 1) // a single chunk reports the first invalid row
		return nil, nil, err
	}
	return values, symbols, nil
}

// encodeSymbols sets values to the symbol indices of column, and returns the sorted symbols. It encodes chunkCount row
// ranges concurrently, each with a separate dictionary, and then merges the dictionaries.
func (s *selector) encodeSymbols(values []float64, column, chunkCount int) (symbols []string, err error) {
	chunkTexts := make([][]string, chunkCount)
	err = parallel.For(context.Background(), chunkCount, func(chunkIndex int) (err error) {
		from, to := parallel.ChunkRange(s.rowCount, chunkCount, chunkIndex)
		chunkTexts[chunkIndex], err = s.encodeRows(values, column, from, to)
		return err
	})
	if err != nil {
		return nil, err
	}
	symbols, ranks := mergeDictionaries(chunkTexts)
	return symbols, parallel.For(context.Background(), chunkCount, func(chunkIndex int) error {
		from, to := parallel.ChunkRange(s.rowCount, chunkCount, chunkIndex)
		chunkValues, ranks := values[from:to], ranks[chunkIndex]
		for i, code := range chunkValues {
			chunkValues[i] = ranks[int(code)+1]
		}
		return nil
	})
}

// encodeRows dictionary-encodes the rows [from, to) of column into codes, and returns the text of each code.
func (s *selector) encodeRows(codes []float64, column, from, to int) (texts []string, err error) {
	c, symbols := &s.columns[column], dictionary{codes: make(map[string]int)}
	for row := from; row < to; row++ {
		code := symbols.lookupInteger(c.smallInteger(row))
		if code == noIndex {
			cell := c.cells[row]
			isMissing := math.IsNaN(cell) && s.missing.matchesToken(c.token(row)) || s.missing.matchesNumber(cell)
			if !isMissing {
				code, err = symbols.encodeCell(s, row, column)
			} else if !s.input.AllowsMissing {
				err = s.newMissingValueError(row, column)
			}
			if err != nil {
				return nil, err
			}
			if code == models.MaxSymbols {
				return nil, newLocatedError(apierror.TooLarge, s.locateCell(row, column), "there are more than %d distinct symbols: "+
					"merge the rare ones, or use a numeric model", models.MaxSymbols)
			}
		}
		codes[row] = float64(code)
	}
	if !s.input.KeepsSymbolText {
		decimalSeparator, isCategory := byte('.'), s.input.Type == dataset.Mixed || s.input.Type == dataset.Categories
		if s.numberFormat.decimalSeparator == ',' {
			decimalSeparator = ','
		}
		for code, text := range symbols.texts { // mergeDictionaries removes the duplicates
			symbols.texts[code] = dataset.NormalizeSymbol(text, decimalSeparator)
			// Python, Excel and JSON each write a boolean in another case.
			if isCategory && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")) {
				symbols.texts[code] = strings.ToLower(text)
			}
		}
	}
	return symbols.texts, nil
}

// mergeDictionaries returns the sorted distinct texts of lists, never nil. ranks[i][code+1] is the index in texts of
// lists[i][code], and ranks[i][0], for noIndex, is NaN.
func mergeDictionaries(lists [][]string) (texts []string, ranks [][]float64) {
	type entry struct {
		prefix     uint64 // first 8 bytes, big-endian, which decide most comparisons
		list, code int32
	}
	var entries []entry
	for i, list := range lists {
		entries, ranks = slices.Grow(entries, len(list)), append(ranks, slices.Repeat([]float64{math.NaN()}, 1+len(list)))
		for code, text := range list {
			var prefix [8]byte
			copy(prefix[:], text)
			entries = append(entries, entry{binary.BigEndian.Uint64(prefix[:]), int32(i), int32(code)})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return strings.Compare(lists[a.list][a.code], lists[b.list][b.code])
	})
	texts = make([]string, 0, len(lists[0]))
	for _, item := range entries {
		if text := lists[item.list][item.code]; len(texts) == 0 || text != texts[len(texts)-1] {
			texts = append(texts, text)
		}
		ranks[item.list][1+item.code] = float64(len(texts) - 1)
	}
	return texts, ranks
}

// noteSimilarSymbols adds a note for the first two symbols that differ only in case, character width, or surrounding
// spaces and periods.
func (s *selector) noteSimilarSymbols(symbols []string) {
	seen := make(map[string]string)
	for _, symbol := range symbols {
		folded := strings.ToLower(strings.Trim(width.Fold.String(symbol), " ."))
		if other, ok := seen[folded]; ok && len(folded) > 1 { // single letters often differ only in case
			s.addNote("%.40q and %.40q are different symbols; use identical text if they are the same symbol", other, symbol)
			return
		}
		seen[folded] = symbol
	}
}

// dictionary assigns consecutive codes to the distinct cell texts of a column, in order of first appearance.
type dictionary struct {
	texts []string
	codes map[string]int
	// integerCodes[n] is 1 + the code of the small integer n, or 0 if n has not occurred. It avoids formatting n.
	integerCodes []int32
	buffer       []byte
}

// smallInteger returns the value in row if its raw text is a small non-negative integer, and otherwise noIndex.
func (c *column) smallInteger(row int) int {
	const smallIntegerLimit = 1 << 17
	integer := int(c.cells[row])
	if uint(integer) >= smallIntegerLimit || float64(integer) != c.cells[row] || row < len(c.decimals) && c.decimals[row] > 0 {
		return noIndex
	}
	return integer
}

// lookupInteger returns the code of integer, or noIndex if it has none.
func (d *dictionary) lookupInteger(integer int) int {
	if uint(integer) >= uint(len(d.integerCodes)) {
		return noIndex
	}
	return int(d.integerCodes[integer]) - 1
}

// encodeCell returns the code of a cell's text in Unicode normalization form C, adding it if it is new. It returns
// noIndex for an empty cell.
func (d *dictionary) encodeCell(s *selector, row, column int) (int, error) {
	c := &s.columns[column]
	if integer := c.smallInteger(row); integer != noIndex {
		if d.lookupInteger(integer) == noIndex {
			d.texts = append(d.texts, strconv.Itoa(integer))
			d.integerCodes = append(d.integerCodes, make([]int32, max(0, integer+1-len(d.integerCodes)))...)
			d.integerCodes[integer] = int32(len(d.texts))
		}
		return d.lookupInteger(integer), nil
	}
	if value := c.cells[row]; math.Abs(value) >= floattext.ExactIntegers {
		return 0, s.newCellError(row, column, "%v is too large for float64 to represent every integer exactly (the limit is 2^53): send it as text", value)
	}
	raw := c.token(row)
	if raw == nil {
		d.buffer = c.appendRawText(d.buffer[:0], row, s.numberFormat.decimalSeparator)
		raw = d.buffer
	}
	if len(raw) == 0 {
		return noIndex, nil
	}
	code, ok := d.codes[string(raw)]
	if !ok {
		normalized := norm.NFC.String(string(raw))
		if code, ok = d.codes[normalized]; !ok {
			code, d.texts = len(d.texts), append(d.texts, normalized)
			d.codes[normalized] = code
		}
	}
	return code, nil
}
