package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// forEachPass splits the height rows of a tile into the largest ranges whose accumulators fit in registers, and calls
// pass for each range.
func (s isa) forEachPass(height int, pass func(from, to int)) {
	for from, maxRows := 0, s.unrollFactor(); from < height; from += maxRows {
		pass(from, min(from+maxRows, height))
	}
}

// addTile adds the horizontal sums of tile[i] to row from+i of the matrix at corner, whose row stride is the
// parameter stride.
func (s isa) addTile(tile [][]reg.VecPhysical, from int, corner reg.Register, alloc *registerAllocator) {
	rowBytes, row := Load(Param("stride"), GP64()), copyRegister(corner)
	SHLQ(U8(3), rowBytes)
	for i := range from + len(tile) {
		if i >= from {
			s.addHorizontalSums(tile[i-from], memoryAt(row, 0), alloc)
		}
		ADDQ(rowBytes, row)
	}
}

// emitAddProductTile emits a kernel that adds aᵀb to dst. If centered is set, the kernel subtracts the column means
// from b as it loads it, which is cheaper than storing the differences.
func (s isa) emitAddProductTile(name string, centered bool) {
	signature := "func(dst []float64, stride int, a, b Panel)"
	if centered {
		signature = "func(dst []float64, stride int, a, b *Panel, mean []float64)"
	}
	s.emitFunction(name, signature, func() {
		a, b, corner := loadPanel("a"), loadPanel("b"), loadSliceBase("dst")
		switchOnTileSize(a.loadColumns(), func(height int) {
			remaining := b.loadColumns()
			emitCountdownLoop(remaining, tileSize, func() {
				switchOnTileSize(remaining, func(width int) {
					s.forEachPass(height, func(from, to int) { s.accumulateProducts(a, b, from, to, width, corner, centered) })
				})
				b.skipColumns(tileSize)
				addImmediate(8*tileSize, corner)
			})
		})
	})
}

// accumulateProducts adds the dot products of columns [from, to) of a with the first width columns of b to the matrix
// at corner.
func (s isa) accumulateProducts(a, b panel, from, to, width int, corner reg.Register, centered bool) {
	alloc := s.newAllocator()
	tile := allocTile(to-from, width, alloc.allocZeroed)
	loopAlloc := alloc.newScope()
	var means []reg.VecPhysical
	if centered {
		mean := loadSliceBase("mean")
		ADDQ(corner, mean)
		SUBQ(loadSliceBase("dst"), mean)
		means = loopAlloc.allocMany(width)
		for j, m := range means {
			VBROADCASTSD(memoryAt(mean, 8*j), m)
		}
	}
	left, right, cursorA, cursorB := loopAlloc.allocMany(len(tile)), loopAlloc.allocOne(), a.newCursor(), b.newCursor()
	emitCountdownLoop(a.loadRows(), s.laneCount, func() {
		for i := range tile {
			VMOVUPD(cursorA.columnAddress(from+i), left[i])
		}
		for j := range width {
			add := VFMADD231PD
			if centered {
				VSUBPD(cursorB.columnAddress(j), means[j], right) // μ − x, so that the load is part of the subtraction
				add = VFNMADD231PD
			} else {
				VMOVUPD(cursorB.columnAddress(j), right)
			}
			for i := range tile {
				add(left[i], right, tile[i][j])
			}
		}
		cursorA.advanceBytes(s.vectorBytes(1))
		cursorB.advanceBytes(s.vectorBytes(1))
	})
	s.addTile(tile, from, corner, alloc)
}

func (s isa) emitAddMomentTile() {
	s.emitFunction("addMomentTile", "func(first, second []float64, stride int, x *Panel, weights, mean []float64, weighted *Panel)", func() {
		x := loadPanel("x")
		means := AllocLocal(s.vectorBytes(tileSize)) // broadcast on the stack, because AVX2 has no registers left for them
		switchOnTileSize(x.loadColumns(), func(size int) {
			mean, temp := loadSliceBase("mean"), s.newAllocator().allocOne()
			for j := range size {
				VBROADCASTSD(memoryAt(mean, 8*j), temp)
				VMOVUPD(temp, means.Offset(s.vectorBytes(j)))
			}
			// The first tile has no off-diagonal products, so it skips the stores to weighted, which would limit its speed.
			CMPQ(panel{name: "weighted"}.loadColumns(), U8(0))
			emitBothVariants(func(storeWeighted bool) {
				s.forEachPass(size, func(from, to int) { s.accumulateTriangle(x, means, from, to, storeWeighted) })
			})
		})
	})
}

// accumulateTriangle adds the first moments of columns [from, to) of x, and those rows of the lower triangle of second
// moments. If storeWeighted is set, it also stores w(x−μ) in the parameter weighted.
func (s isa) accumulateTriangle(x panel, means Mem, from, to int, storeWeighted bool) {
	alloc := s.newAllocator()
	first, tile := make([]reg.VecPhysical, from), make([][]reg.VecPhysical, 0, tileSize)
	for i := from; i < to; i++ {
		first, tile = append(first, alloc.allocZeroed(1)...), append(tile, alloc.allocZeroed(i+1))
	}
	loopAlloc := alloc.newScope()
	deviations, product := loopAlloc.allocMany(to), loopAlloc.allocOne()
	cursorX, weights := x.newCursor(), loadSliceBase("weights")
	var weighted cursor
	if storeWeighted {
		weighted = loadPanel("weighted").newCursor()
	}
	emitCountdownLoop(x.loadRows(), s.laneCount, func() {
		for j, y := range deviations {
			VMOVUPD(cursorX.columnAddress(j), y)
			VSUBPD(means.Offset(s.vectorBytes(j)), y, y)
		}
		for i := from; i < to; i++ {
			VMULPD(memoryAt(weights, 0), deviations[i], product)
			VADDPD(product, first[i], first[i])
			for j, sum := range tile[i-from] {
				VFMADD231PD(product, deviations[j], sum)
			}
			if storeWeighted {
				VMOVUPD(product, weighted.columnAddress(i))
			}
		}
		cursorX.advanceBytes(s.vectorBytes(1))
		addImmediate(s.vectorBytes(1), weights)
		if storeWeighted {
			weighted.advanceBytes(s.vectorBytes(1))
		}
	})
	s.addHorizontalSums(first, memoryAt(loadSliceBase("first"), 0), alloc)
	s.addTile(tile, from, loadSliceBase("second"), alloc)
}

func (s isa) emitAddDiagonalMoments() {
	s.emitFunction("addDiagonalMoments", "func(first, second []float64, x *Panel, weights, mean []float64, prefetch *float64, prefetchStep int)", func() {
		x, first, second, mean := loadPanel("x"), loadSliceBase("first"), loadSliceBase("second"), loadSliceBase("mean")
		remaining, prefetch := x.loadColumns(), newPrefetcher()
		// emitPass processes size columns. AVX-512 has enough registers for two tiles, which hides the addition latency.
		emitPass := func(size int) {
			alloc := s.newAllocator()
			sums, squares := alloc.allocZeroed(size), alloc.allocZeroed(size)
			loopAlloc := alloc.newScope()
			means, weight, y, product := loopAlloc.allocMany(size), loopAlloc.allocOne(), loopAlloc.allocOne(), loopAlloc.allocOne()
			for j, m := range means {
				VBROADCASTSD(memoryAt(mean, 8*j), m)
			}
			rows, weights := x.loadRows(), loadSliceBase("weights")
			var cursors []cursor
			for j := 0; j < size; j += tileSize {
				cursors = append(cursors, x.newCursor())
				x.skipColumns(tileSize)
			}
			// Consecutive sets of statistics prefetch alternate tiles of the next two into the L1 cache.
			var nextTiles reg.Register
			if size > tileSize {
				nextTiles = loadSliceBase("weights")
				ANDQ(U8(64), nextTiles) // the weight columns are an odd number of cache lines apart
				SHRQ(U8(4), nextTiles)
				IMULQ(x.stride, nextTiles)
				ADDQ(x.base, nextTiles)
			}
			emitCountdownLoop(rows, s.laneCount, func() {
				if size > tileSize {
					for line := range tileSize {
						PREFETCHT0(memoryAt(nextTiles, 64*line))
					}
					addImmediate(64*tileSize+8, nextTiles)
				}
				VMOVUPD(memoryAt(weights, 0), weight)
				for j, m := range means {
					VSUBPD(cursors[j/tileSize].columnAddress(j%tileSize), m, y)
					VMULPD(weight, y, product)
					VSUBPD(product, sums[j], sums[j])
					VFMADD231PD(product, y, squares[j])
				}
				prefetch(size * s.laneCount)
				for _, c := range cursors {
					c.advanceBytes(s.vectorBytes(1))
				}
				addImmediate(s.vectorBytes(1), weights)
			})
			for j := 0; j < size; j += tileSize {
				s.addHorizontalSums(sums[j:], memoryAt(first, 0), alloc)
				s.addHorizontalSums(squares[j:], memoryAt(second, 0), alloc)
				addImmediate(8*tileSize, first, second, mean)
			}
		}
		emitCountdownLoop(remaining, tileSize, func() {
			single, end := newLabel("single"), newLabel("end")
			if s.isAVX512() {
				CMPQ(remaining, U8(2*tileSize))
				JL(LabelRef(single))
				emitPass(2 * tileSize)
				SUBQ(U8(tileSize), remaining)
				JMP(LabelRef(end))
			}
			Label(single)
			switchOnTileSize(remaining, emitPass)
			Label(end)
		})
	})
}
