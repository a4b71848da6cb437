/* aarch64, as the walkers see it. arch_x86_64.h explains each name. */
#pragma once

#define ARCH_ARM64 1
#define ARCH_REGISTERS 32
#define ARCH_SP 31
#define ARCH_FP 29
#define ARCH_LR 30
#define ARCH_RA_COLUMN 30
#define ARCH_SAVED                                                                                           \
	{                                                                                                    \
		29, 19, 20, 21, 22, 28                                                                       \
	}
#define SYSCALL_FUTEX 98
#define ARCH_RED_ZONE 0
#define ARCH_PLT_HEADER 32
/* Pointer authentication signs return addresses in their top bits. Code is mapped below 2^48. */
#define ARCH_STRIP_RETURN_ADDRESS(address) ((address) & ((1ULL << 48) - 1))

/* Past a siginfo, the start of a ucontext and the fault address. */
#define ARCH_SIGNAL_REGISTERS (128 + 176 + 8)
#define ARCH_SIGNAL_INDEXES                                                                                  \
	{                                                                                                    \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,    \
		        25, 26, 27, 28, 29, 30, 31                                                           \
	}
#define ARCH_SIGNAL_PC 32

#define ARCH_DTV(musl) ((musl) ? -8 : 0)

#define ARCH_KNOWN_CODE(KNOWN)                                                                               \
	/* mov x8, #139; svc #0: the return from a signal, which the vDSO leaves without CFI. */             \
	KNOWN(0xd4000001d2801168, ~0ULL, RULE_SIGNAL, 0, RA_ON_STACK, SAVED_SAME)                            \
	/* ret */                                                                                            \
	KNOWN(0xd65f03c0, 0xffffffff, RULE_FRAME, 0, ARCH_LR, SAVED_SAME)                                    \
	/* The trampolines of -X perf: stp x29, x30, [sp, #-16]!; mov x29, sp; blr x3; ldp x29, x30, [sp],   \
	 * #16 */                                                                                            \
	KNOWN(0x910003fda9bf7bfd, ~0ULL, RULE_FRAME, 0, ARCH_LR, SAVED_SAME)                                 \
	KNOWN(0xd63f0060910003fd, ~0ULL, RULE_FRAME, 16, RA_ON_STACK, -16)                                   \
	KNOWN(0xa8c17bfdd63f0060, ~0ULL, RULE_FRAME, 16, RA_ON_STACK, -16)                                   \
	KNOWN(0xa8c17bfd, 0xffffffff, RULE_FRAME, 16, RA_ON_STACK, -16)
#define ARCH_KNOWN_RA_OFFSET (-8)
