#include "textflag.h"

TEXT ·Syscall(SB), NOSPLIT, $0-64
	MOVQ nr+0(FP), AX
	MOVQ a0+8(FP), DI
	MOVQ a1+16(FP), SI
	MOVQ a2+24(FP), DX
	MOVQ a3+32(FP), R10
	MOVQ a4+40(FP), R8
	MOVQ a5+48(FP), R9
	SYSCALL
	MOVQ AX, ret+56(FP)
	RET

TEXT ·CloneOnto(SB), NOSPLIT|NOFRAME, $0-40
	MOVQ flags+0(FP), DI
	MOVQ stack+8(FP), SI
	MOVQ entry+16(FP), R12
	MOVQ arg+24(FP), R13
	MOVQ $56, AX // clone
	SYSCALL
	TESTQ AX, AX
	JEQ  child
	MOVQ AX, ret+32(FP)
	RET

child:
	// Go's register convention: argument in AX, closure in DX, zero in X15.
	MOVQ  R13, AX
	MOVQ  R12, DX
	XORPS X15, X15
	MOVQ  (DX), R12
	CALL  R12
	MOVQ  $127, DI
	MOVQ  $231, AX // exit_group
	SYSCALL
	INT   $3
