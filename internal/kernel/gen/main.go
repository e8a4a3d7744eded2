// Command gen generates the assembly of package kernel with avo. Each kernel is described once, for any vector width,
// and emitted for AVX-512 and for AVX2 with FMA: emitDot emits dotAVX512 and dotAVX2, which compute the same function
// as dotGeneric in package kernel.
//
// Calling an instruction function appends it to the output, so Go loops here unroll code, and only the emit helpers
// produce run-time control flow. Operands are in Go assembler order, with the destination last.
package main

import (
	"errors"
	"log"
	"os"

	. "github.com/mmcloughlin/avo/build"
)

func main() {
	// The signatures refer to types of package kernel. Its purego build declares them without the generated files.
	if err := errors.Join(os.Chdir(".."), os.Setenv("GOFLAGS", "-tags=purego")); err != nil {
		log.Fatal(err)
	}
	Package(".")
	ConstraintExpr("!purego")
	for _, s := range []isa{
		{name: "AVX512", laneCount: 8, registerCount: 32},
		{name: "AVX2", laneCount: 4, registerCount: 16},
	} {
		s.emitEvaluateQuadratic()
		s.emitEvaluateDiagonal()
		s.emitExpShifted()
		s.emitAddLog()
		s.emitScaleRows()
		s.emitDivide()
		s.emitDot()
		s.emitAddProductTile("addProductTile", false)
		s.emitAddProductTile("addCenteredTile", true)
		s.emitAddMomentTile()
		s.emitAddDiagonalMoments()
		s.emitSelectAbove()
		s.emitApplyAffine()
		if !s.isAVX512() { // the AVX-512 dispatch table also uses these
			s.emitGatherTranspose()
			s.emitExtractLowBits()
		}
		s.emitApplyEvidence()
		s.emitChain("runSumProduct", sumProduct)
		s.emitChain("runMaxSum", maxSum)
		s.emitApplyDense()
		s.emitApplySiLU()
		s.emitMultiply()
		s.emitStepAdam()
		s.emitFormatFloats()
		s.emitParseFloats()
		s.emitFindAny()
		s.emitCountAny()
	}
	Generate()
}

// emitFunction emits a function with the given signature and body, named name plus the instruction set's name.
func (s isa) emitFunction(name, signature string, body func()) {
	TEXT(name+s.name, NOSPLIT, signature)
	Pragma("noescape")
	body()
	VZEROUPPER()
	RET()
}
