#include "textflag.h"

// The kernel calls this with the signal in R0, and restores every register after.
TEXT onSignal<>(SB), NOSPLIT|NOFRAME, $0
	MOVD RSP, R1
	SUB  $16, R1
	MOVB R0, (R1)
	MOVD ·handlerPipe(SB), R0
	MOVD $1, R2
	MOVD $64, R8 // write
	SVC
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $onSignal<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
