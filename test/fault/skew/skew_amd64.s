#include "textflag.h"

#define SYS_clock_gettime 228

// clock has C's convention: DI is the clock, zero for CLOCK_REALTIME, and SI the timespec.
TEXT clock<>(SB), NOSPLIT|NOFRAME, $0
	MOVL  $SYS_clock_gettime, AX
	SYSCALL
	TESTL DI, DI
	JNZ   done
	MOVQ  ·seconds(SB), CX
	MOVQ  (CX), CX
	ADDQ  CX, (SI)

done:
	RET

TEXT ·install(SB), NOSPLIT, $0
	LEAQ clock<>(SB), AX
	MOVQ AX, runtime·vdsoClockgettimeSym(SB)
	RET
