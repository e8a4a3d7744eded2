package kernel

import "math/bits"

// negligibleWeight is the weight, relative to min(1, Σw so far), up to which a row may be omitted from the moments.
// The resulting error is comparable to rounding error.
const negligibleWeight = 1e-14

// MomentLayout describes how a slice stores the Gaussian sufficient statistics about a center μ: Σw, Σw(x−μ), and the
// lower triangle of Σw(x−μ)(x−μ)ᵀ, or only its diagonal if Diagonal is set. The caller owns the slice. Statistics with
// the same center merge by elementwise addition.
type MomentLayout struct {
	Columns  int
	Diagonal bool
}

func (m MomentLayout) stride() int { return ProductStride(m.Columns) }

// Size returns the length of one set of statistics, including padding.
func (m MomentLayout) Size() int {
	if m.Diagonal {
		return tileSize + 2*m.stride()
	}
	return tileSize + (1+m.Columns)*m.stride()
}

// TotalWeight returns Σw.
func (m MomentLayout) TotalWeight(sums []float64) float64 { return sums[0] }

// FirstMoment returns Σw(x−μ) as a view of sums.
func (m MomentLayout) FirstMoment(sums []float64) []float64 { return sums[tileSize:][:m.Columns] }

// SecondMomentRow returns a view of sums that starts with the i+1 values of row i of Σw(x−μ)(x−μ)ᵀ. If m.Diagonal is
// set, i must be 0 and the view starts with the diagonal.
func (m MomentLayout) SecondMomentRow(sums []float64, i int) []float64 {
	return sums[tileSize+(1+i)*m.stride():]
}

// Accumulate adds the weighted rows of x, centered at mean, to sums. x has at most BlockRows rows.
func (m MomentLayout) Accumulate(sums []float64, x Panel, weights, mean []float64, scratch *Scratch) {
	m.AccumulateEach(sums, x, Panel{weights, x.Rows, 1, 0}, [][]float64{mean}, scratch)
}

// AccumulateEach is Accumulate for len(means) sets of statistics that are consecutive in sums. Set k uses column k of
// weights and means[k]. If few rows of a set have non-negligible weight, it gathers and processes only those.
func (m MomentLayout) AccumulateEach(sums []float64, x, weights Panel, means [][]float64, scratch *Scratch) {
	x.mustHaveShape(x.Rows, m.Columns)
	weights.mustHaveShape(x.Rows, len(means))
	size, maxGatherRows, denseSets := m.Size(), m.maxGatherRows(x.Rows), scratch.denseSets[:0]
	for k, mean := range means {
		setSums, column := sums[k*size:][:size], weights.Column(k)
		setSums[0] += active.dot(column, Ones[:x.Rows])
		count := x.Rows
		if maxGatherRows > 0 {
			count = active.selectAbove(scratch.rowIndices[:x.Rows+cacheLineFloats], column, negligibleWeight*min(1, setSums[0]), &bitIndexTable)
		}
		if count > maxGatherRows {
			denseSets = append(denseSets, k)
		} else if count > 0 {
			gathered, gatheredWeights := gatherRows(x, column, scratch.rowIndices[:count], &scratch.gathered)
			m.accumulateSet(setSums, &gathered, gatheredWeights, mean, scratch)
		}
	}
	if m.Diagonal {
		m.accumulateDiagonals(sums, &x, &weights, means, denseSets, scratch)
	} else {
		for _, k := range denseSets {
			m.accumulateSet(sums[k*size:], &x, weights.Column(k), means[k], scratch)
		}
	}
	scratch.denseSets, scratch.views = denseSets, [3]Panel{} // do not keep x reachable
}

// accumulateDiagonals adds the first and diagonal second moments of the sets with the given indices. The work is
// memory-bound, so it updates every set from two tiles of columns while they are in the L1 cache.
func (m MomentLayout) accumulateDiagonals(sums []float64, x, weights *Panel, means [][]float64, sets []int, scratch *Scratch) {
	// QuadraticForms.Evaluate prefetches the first half of the next block, and this function the second.
	size, stride, fractionPerColumn := m.Size(), m.stride(), 0.5/float64(m.Columns*len(sets))
	for from := 0; from < m.Columns; from += 2 * tileSize {
		columns := scratch.views[0].setColumnView(x, from, min(from+2*tileSize, m.Columns))
		for i, k := range sets {
			first := sums[k*size+tileSize+from:]
			prefetch, prefetchStep := planPrefetch(x, len(sets), 0.5+fractionPerColumn*float64(from*len(sets)+i*columns.Columns))
			active.addDiagonalMoments(first, first[stride:], columns, weights.Values[k*weights.Stride:], means[k][from:m.Columns], prefetch, prefetchStep)
		}
	}
}

// accumulateSet adds the first and second moments of all rows of x to one set of statistics.
func (m MomentLayout) accumulateSet(sums []float64, x *Panel, weights, mean []float64, scratch *Scratch) {
	first, stride, tile, preceding, weighted := sums[tileSize:], m.stride(), &scratch.views[0], &scratch.views[1], &scratch.views[2]
	second := first[stride:]
	mean = mean[:m.Columns]
	if m.Diagonal {
		active.addDiagonalMoments(first, second, tile.setColumnView(x, 0, m.Columns), weights, mean, &x.Values[0], 0)
		return
	}
	weighted.Rows, weighted.Columns, weighted.Stride = x.Rows, 0, x.Rows|cacheLineFloats
	weighted.Values = scratch.weighted.Slice(tileSize * weighted.Stride)
	for from := 0; from < m.Columns; from += tileSize {
		to, rows := min(from+tileSize, m.Columns), second[from*stride:]
		if from > 0 {
			weighted.Columns = to - from
		}
		active.addMomentTile(first[from:], rows[from:], stride, tile.setColumnView(x, from, to), weights, mean[from:], weighted)
		if from > 0 {
			active.addCenteredTile(rows, stride, weighted, preceding.setColumnView(x, 0, from), mean)
		}
	}
}

// maxGatherRows returns the largest number of selected rows for which gathering them is faster than processing the
// whole block, which has the given number of rows. It returns 0 if a row costs less than a cycle.
func (m MomentLayout) maxGatherRows(rows int) int {
	// Approximate cycles per value: to gather it, to update its first and diagonal moments, and one cycle for every
	// productsPerCycle columns of a full second moment.
	const copyCycles, diagonalCycles, productsPerCycle = 0.9, 0.14, 30
	arithmeticCycles := diagonalCycles
	if !m.Diagonal {
		arithmeticCycles += float64(m.Columns) / productsPerCycle
	}
	if arithmeticCycles*float64(m.Columns) < 1 {
		return 0
	}
	return int(float64(rows) * arithmeticCycles / (arithmeticCycles + copyCycles))
}

// gatherRows copies the rows of x and weights with the given indices into buffer, and pads them with zero-weight rows
// to a multiple of cacheLineFloats. It appends the padding indices to rows, using its extra capacity.
func gatherRows(x Panel, weights []float64, rows []uint8, buffer *Buffer) (Panel, []float64) {
	count := len(rows)
	out := buffer.Panel(roundUp(count, cacheLineFloats), x.Columns+1)
	gatheredWeights := out.Column(x.Columns)
	for i, row := range rows {
		gatheredWeights[i] = weights[row]
	}
	clear(gatheredWeights[count:])
	for len(rows)%cacheLineFloats != 0 {
		rows = append(rows, rows[0])
	}
	for i := 0; i < len(rows); i += 4 {
		r0, r1, r2, r3 := int(rows[i]), int(rows[i+1]), int(rows[i+2]), int(rows[i+3])
		for j := range x.Columns {
			source, target := x.Values[j*x.Stride:], out.Values[j*out.Stride+i:][:4]
			target[0], target[1], target[2], target[3] = source[r0], source[r1], source[r2], source[r3]
		}
	}
	return Panel{out.Values, len(rows), x.Columns, out.Stride}, gatheredWeights
}

// bitIndexTable maps an 8-bit mask to the indices of its set bits, packed one per byte from the lowest byte.
var bitIndexTable = func() (table [256]uint64) {
	for mask := range table {
		for remaining, shift := uint8(mask), 0; remaining != 0; remaining, shift = remaining&(remaining-1), shift+8 {
			table[mask] |= uint64(bits.TrailingZeros8(remaining)) << shift
		}
	}
	return table
}()

// selectAboveGeneric writes to rows each index i with x[i] > threshold, and returns the count. Every implementation
// may overwrite up to eight elements beyond that count.
func selectAboveGeneric(rows []uint8, x []float64, threshold float64, _ *[256]uint64) int {
	count := 0
	for i, value := range x {
		rows[count] = uint8(i)
		if value > threshold {
			count++
		}
	}
	return count
}

// addMomentTileGeneric adds Σw(x−μ) to first, and the lower triangle of Σw(x−μ)(x−μ)ᵀ to second, which has the given
// row stride. x has at most tileSize columns. If weighted has any columns, it receives w(x−μ).
func addMomentTileGeneric(first, second []float64, stride int, x *Panel, weights, mean []float64, weighted *Panel) {
	var workspace [tileSize + 1][BlockRows]float64
	for i := range x.Columns {
		deviations, products, sum := workspace[i][:x.Rows], workspace[tileSize][:x.Rows], 0.0
		for row, value := range x.Column(i) {
			deviations[row] = value - mean[i]
			products[row] = weights[row] * deviations[row]
			sum += products[row]
		}
		first[i] += sum
		for j := range i + 1 {
			second[i*stride+j] += dotGeneric(products, workspace[j][:])
		}
		if weighted.Columns > 0 {
			copy(weighted.Column(i), products)
		}
	}
}

// addDiagonalMomentsGeneric adds Σw(x−μ) to first and Σw(x−μ)² to second, for each column of x. The last two
// parameters come from planPrefetch.
func addDiagonalMomentsGeneric(first, second []float64, x *Panel, weights, mean []float64, _ *float64, _ int) {
	for j := range x.Columns {
		var sum, squares float64
		for row, value := range x.Column(j) {
			deviation := value - mean[j]
			product := weights[row] * deviation
			sum += product
			squares += product * deviation
		}
		first[j] += sum
		second[j] += squares
	}
}
