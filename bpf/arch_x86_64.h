/* x86-64, as the walkers see it. Registers go by their DWARF numbers. */
#pragma once

#define ARCH_X86_64 1
#define ARCH_REGISTERS 16
#define ARCH_SP 7
#define ARCH_FP 6
#define ARCH_RA_COLUMN 16
#define ARCH_SAVED                                                                                           \
	{                                                                                                    \
		6, 3, 12, 13, 14, 15                                                                         \
	}
#define SYSCALL_FUTEX 202
#define ARCH_RED_ZONE 128
#define ARCH_PLT_HEADER 16
#define ARCH_STRIP_RETURN_ADDRESS(address) (address)

/* In a signal frame: where the registers start, counted from SP, and each one's index there. */
#define ARCH_SIGNAL_REGISTERS 40
#define ARCH_SIGNAL_INDEXES                                                                                  \
	{                                                                                                    \
		13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7                                         \
	}
#define ARCH_SIGNAL_PC 16

/* From the thread pointer to the pointer to its table of TLS blocks. */
#define ARCH_DTV(musl) 8

/*
 * Code without CFI that its next instructions give away: KNOWN(bytes, mask, kind, CFA - SP, where the
 * return address is, the frame pointer's slot). The bytes are a little-endian word.
 */
#define ARCH_KNOWN_CODE(KNOWN)                                                                               \
	/* mov $15, %rax; syscall: musl's return from a signal. */                                           \
	KNOWN(0x0f0000000fc0c748, ~0ULL, RULE_SIGNAL, 0, RA_ON_STACK, SAVED_SAME)                            \
	/* ret */                                                                                            \
	KNOWN(0xc3, 0xff, RULE_FRAME, 8, RA_ON_STACK, SAVED_SAME)                                            \
	/* The trampolines of -X perf: endbr64; sub $8, %rsp; call *%rcx; add $8, %rsp; ret */               \
	KNOWN(0x08ec8348fa1e0ff3, ~0ULL, RULE_FRAME, 8, RA_ON_STACK, SAVED_SAME)                             \
	KNOWN(0x8348d1ff08ec8348, ~0ULL, RULE_FRAME, 8, RA_ON_STACK, SAVED_SAME)                             \
	KNOWN(0xc308c48348d1ff, 0xffffffffffffff, RULE_FRAME, 16, RA_ON_STACK, SAVED_SAME)                   \
	KNOWN(0xc308c48348, 0xffffffffff, RULE_FRAME, 16, RA_ON_STACK, SAVED_SAME)                           \
	/* Their other form, and any function like it: push %rbp; mov %rsp, %rbp; ...; pop %rbp; ret */      \
	KNOWN(0xe5894855fa1e0ff3, ~0ULL, RULE_FRAME, 8, RA_ON_STACK, SAVED_SAME)                             \
	KNOWN(0xe5894855, 0xffffffff, RULE_FRAME, 8, RA_ON_STACK, SAVED_SAME)                                \
	KNOWN(0xc35dd1ffe58948, 0xffffffffffffff, RULE_FRAME, 16, RA_ON_STACK, -16)                          \
	KNOWN(0xc35dd1ff, 0xffffffff, RULE_FRAME, 16, RA_ON_STACK, -16)                                      \
	KNOWN(0xc35d, 0xffff, RULE_FRAME, 16, RA_ON_STACK, -16)
#define ARCH_KNOWN_RA_OFFSET (-8)
