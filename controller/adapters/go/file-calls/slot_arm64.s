// testfence appends this to the package's own assembly. It gives syscall.go its one variable.
// The function takes Go's own calling convention, since a wrapper for it would be one more symbol.

GLOBL testfenceTable<>(SB), NOPTR, $8

TEXT testfence·tableSlot<ABIInternal>(SB), NOSPLIT, $0-8
	MOVD $testfenceTable<>(SB), R0
	RET
