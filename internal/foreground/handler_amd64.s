#include "textflag.h"

// The kernel calls this with the signal in DI, and restores every register after.
TEXT onSignal<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ SP, SI
	SUBQ $8, SI
	MOVB DI, (SI)
	MOVQ ·handlerPipe(SB), DI
	MOVQ $1, DX
	MOVQ $1, AX // write
	SYSCALL
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ onSignal<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
