//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// detectSIMDKernels returns the SIMD dispatch tables that the CPU supports, fastest first.
func detectSIMDKernels() []kernelTable {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA || !cpu.X86.HasPOPCNT || !cpu.X86.HasBMI1 {
		return nil
	}
	avx2 := kernelTable{
		"avx2", evaluateQuadraticAVX2, evaluateDiagonalAVX2, expShiftedAVX2, addLogAVX2, scaleRowsAVX2, divideAVX2, dotAVX2,
		addProductTileAVX2, addCenteredTileAVX2, addMomentTileAVX2, addDiagonalMomentsAVX2, selectAboveAVX2,
		applyAffineAVX2, gatherTransposeAVX2, extractLowBitsAVX2,
		applyEvidenceAVX2, runSumProductAVX2, runMaxSumAVX2, applyDenseAVX2, applySiLUAVX2, multiplyAVX2, stepAdamAVX2,
		formatFloatsAVX2, parseFloatsAVX2, findAnyAVX2, countAnyAVX2,
	}
	if !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512DQ || !cpu.X86.HasAVX512VL || !cpu.X86.HasAVX512BW {
		return []kernelTable{avx2}
	}
	return []kernelTable{{
		"avx512", evaluateQuadraticAVX512, evaluateDiagonalAVX512, expShiftedAVX512, addLogAVX512, scaleRowsAVX512,
		divideAVX512, dotAVX512, addProductTileAVX512, addCenteredTileAVX512, addMomentTileAVX512, addDiagonalMomentsAVX512, selectAboveAVX512,
		applyAffineAVX512, gatherTransposeAVX2, extractLowBitsAVX2,
		applyEvidenceAVX512, runSumProductAVX512, runMaxSumAVX512, applyDenseAVX512, applySiLUAVX512, multiplyAVX512, stepAdamAVX512,
		formatFloatsAVX512, parseFloatsAVX512, findAnyAVX512, countAnyAVX512,
	}, avx2}
}
