#include "textflag.h"

TEXT ·Syscall(SB), NOSPLIT, $0-64
	MOVD nr+0(FP), R8
	MOVD a0+8(FP), R0
	MOVD a1+16(FP), R1
	MOVD a2+24(FP), R2
	MOVD a3+32(FP), R3
	MOVD a4+40(FP), R4
	MOVD a5+48(FP), R5
	SVC
	MOVD R0, ret+56(FP)
	RET

TEXT ·CloneOnto(SB), NOSPLIT|NOFRAME, $0-40
	MOVD flags+0(FP), R0
	MOVD stack+8(FP), R1
	MOVD entry+16(FP), R26
	MOVD arg+24(FP), R9
	MOVD $220, R8 // clone
	SVC
	CBZ  R0, child
	MOVD R0, ret+32(FP)
	RET

child:
	// Go's register convention: argument in R0, closure in R26.
	MOVD R9, R0
	MOVD (R26), R9
	CALL (R9)
	MOVD $127, R0
	MOVD $94, R8 // exit_group
	SVC
	UNDEF
