package kernel

// kernelTable is the dispatch table of one instruction set. Each entry is specified by its generic fallback. The
// entries do not validate their arguments; the exported functions do.
type kernelTable struct {
	name                     string
	evaluateQuadratic        func(out, x Panel, forms, scratch []float64)
	evaluateDiagonal         func(out, x Panel, forms []float64, prefetch *float64, prefetchStep int)
	expShifted               func(p Panel, maxima, sums []float64)
	addLog                   func(dst, x []float64)
	scaleRows                func(p Panel, factors []float64)
	divide                   func(dst, a, b []float64)
	dot                      func(a, b []float64) float64
	addProductTile           func(dst []float64, stride int, a, b Panel)
	addCenteredTile          func(dst []float64, stride int, a, b *Panel, mean []float64)
	addMomentTile            func(first, second []float64, stride int, x *Panel, weights, mean []float64, weighted *Panel)
	addDiagonalMoments       func(first, second []float64, x *Panel, weights, mean []float64, prefetch *float64, prefetchStep int)
	selectAbove              func(rows []uint8, x []float64, threshold float64, bitIndices *[256]uint64) int
	applyAffine              func(out, x Panel, packed []float64)
	gatherTranspose          func(out, source Panel, indices []float64)
	extractLowBits           func(dst []uint16, p Panel, mask uint64)
	applyEvidence            func(out, predicted, evidence Panel, linkMask, normalizers []float64)
	runSumProduct, runMaxSum func(out, previous, predicted, evidence *Panel, packed, linkMask, normalizers []float64, row, rowStep int)
	applyDense               func(out, x Panel, weights []float64, inStride, outStride int, accumulate bool)
	applySiLU, multiply      func(a, b Panel)
	stepAdam                 func(state, gradients Panel, a *Adam)
	formatFloats             func(s *FloatFormatter, n int, scales *scaleTable, layouts *layoutTable) (fallbackCount int)
	parseFloats              func(f *FloatParser, text []byte, ranges []ByteRange, stride, n int, separator byte)
	findAny                  func(offsets []uint32, text []byte, base int, targets *[3]byte) (found int)
	countAny                 func(text []byte, targets *[8]byte) (count int)
}

var genericKernels = kernelTable{
	"portable", evaluateQuadraticGeneric, evaluateDiagonalGeneric, expShiftedGeneric, addLogGeneric, scaleRowsGeneric, divideGeneric,
	dotGeneric, addProductTileGeneric, addCenteredTileGeneric, addMomentTileGeneric, addDiagonalMomentsGeneric, selectAboveGeneric,
	applyAffineGeneric, gatherTransposeGeneric, extractLowBitsGeneric, applyEvidenceGeneric, runSumProductGeneric, runMaxSumGeneric,
	applyDenseGeneric, applySiLUGeneric, multiplyGeneric, stepAdamGeneric, formatFloatsGeneric, parseFloatsGeneric, findAnyGeneric, countAnyGeneric,
}

// active is the fastest table that the CPU supports. GODEBUG=cpu.avx512f=off and cpu.avx2=off select slower ones.
var active = append(detectSIMDKernels(), genericKernels)[0]

// InstructionSet returns the name of the active dispatch table: avx512, avx2, or portable for the generic fallback.
func InstructionSet() string { return active.name }
