/*
 * What a sleeping thread's system call says of its wait. It compiles into BPF and into user space; the
 * includer defines call_read() first.
 */
#pragma once

#include <stdbool.h>

#include "contract.h"

/* Calls that say more than an enum wait_kind, or less. */
enum call_kind {
	CALL_ON_FILE = WAIT_KIND_COUNT, /* Its first argument is a descriptor. */
	CALL_POLL,
	CALL_SELECT,
	CALL_EPOLL,
};

#ifdef ARCH_X86_64
#define CALL(x86_64, arm64) [x86_64]
#else
#define CALL(x86_64, arm64) [arm64]
#endif
#define CALL_NUMBERS 512

static const __u8 call_kinds[CALL_NUMBERS] = {
        CALL(0, 63) = CALL_ON_FILE,    /* read */
        CALL(1, 64) = CALL_ON_FILE,    /* write */
        CALL(16, 29) = CALL_ON_FILE,   /* ioctl */
        CALL(17, 67) = CALL_ON_FILE,   /* pread64 */
        CALL(18, 68) = CALL_ON_FILE,   /* pwrite64 */
        CALL(19, 65) = CALL_ON_FILE,   /* readv */
        CALL(20, 66) = CALL_ON_FILE,   /* writev */
        CALL(40, 71) = CALL_ON_FILE,   /* sendfile */
        CALL(42, 203) = CALL_ON_FILE,  /* connect */
        CALL(43, 202) = CALL_ON_FILE,  /* accept */
        CALL(288, 242) = CALL_ON_FILE, /* accept4 */
        CALL(44, 206) = CALL_ON_FILE,  /* sendto */
        CALL(45, 207) = CALL_ON_FILE,  /* recvfrom */
        CALL(46, 211) = CALL_ON_FILE,  /* sendmsg */
        CALL(47, 212) = CALL_ON_FILE,  /* recvmsg */
        CALL(299, 243) = CALL_ON_FILE, /* recvmmsg */
        CALL(307, 269) = CALL_ON_FILE, /* sendmmsg */
        CALL(217, 61) = CALL_ON_FILE,  /* getdents64 */
        CALL(327, 286) = CALL_ON_FILE, /* preadv2 */
        CALL(328, 287) = CALL_ON_FILE, /* pwritev2 */
        CALL(74, 82) = WAIT_DISK,      /* fsync */
        CALL(75, 83) = WAIT_DISK,      /* fdatasync */
        CALL(162, 81) = WAIT_DISK,     /* sync */
        CALL(26, 227) = WAIT_DISK,     /* msync */
        CALL(202, 98) = WAIT_LOCK,     /* futex */
        CALL(449, 449) = WAIT_LOCK,    /* futex_waitv */
        CALL(455, 455) = WAIT_LOCK,    /* futex_wait */
        CALL(72, 25) = WAIT_LOCK,      /* fcntl, which waits only for a lock */
        CALL(73, 32) = WAIT_LOCK,      /* flock */
        CALL(65, 193) = WAIT_LOCK,     /* semop */
        CALL(220, 192) = WAIT_LOCK,    /* semtimedop */
        CALL(35, 101) = WAIT_SLEEP,    /* nanosleep */
        CALL(230, 115) = WAIT_SLEEP,   /* clock_nanosleep */
        CALL(128, 137) = WAIT_SLEEP,   /* rt_sigtimedwait */
        CALL(130, 133) = WAIT_SLEEP,   /* rt_sigsuspend */
        CALL(61, 260) = WAIT_CHILD,    /* wait4 */
        CALL(247, 95) = WAIT_CHILD,    /* waitid */
        CALL(271, 73) = CALL_POLL,     /* ppoll */
        CALL(270, 72) = CALL_SELECT,   /* pselect6 */
        CALL(281, 22) = CALL_EPOLL,    /* epoll_pwait */
        CALL(441, 441) = CALL_EPOLL,   /* epoll_pwait2 */
        CALL(426, 426) = WAIT_POLL,    /* io_uring_enter */
#ifdef ARCH_X86_64
        [7] = CALL_POLL,
        [23] = CALL_SELECT,
        [34] = WAIT_SLEEP, /* pause */
        [58] = WAIT_CHILD, /* vfork */
        [232] = CALL_EPOLL,
#endif
};

#define SELECT_WORDS 16
#define POLL_NEAR_SP 2048

/* The kind holds unless the descriptor's file says better: see wait_refine(). */
struct wait_clue {
	__u32 kind;
	__u32 descriptor;
};

static inline __attribute__((always_inline)) __u32 call_kind(__u64 number)
{
	__asm__ volatile("" : "+r"(number));
	return number < CALL_NUMBERS ? call_kinds[number] : WAIT_UNKNOWN;
}

static inline __attribute__((always_inline)) bool is_poll(__u32 kind)
{
	return kind == CALL_POLL || kind == CALL_SELECT || kind == CALL_EPOLL;
}

/*
 * Whether a call may be the one in which an event loop waits, and not one that holds the loop up. The timeout
 * of a socket is a poll whose array is on the stack, and time.sleep() was once a select of nothing.
 */
static inline __attribute__((always_inline)) bool is_loops_poll(const struct system_call *call, __u64 sp)
{
	__u32 kind = call_kind((__u64)call->number);

	if (kind == CALL_POLL)
		return call->arguments[0] - sp > POLL_NEAR_SP;
	return kind == CALL_EPOLL || (kind == CALL_SELECT && (__u32)call->arguments[0]);
}

/* By convention the first argument is one more than the highest descriptor. */
static inline __attribute__((always_inline)) __u32 only_selected(void *memory, const struct system_call *call)
{
	__u32 highest = (__u32)call->arguments[0] - 1;
	__u64 set = call->arguments[1] ? call->arguments[1] : call->arguments[2];
	__u64 others = 0;

	if (!set || highest >= 64 * SELECT_WORDS)
		return NO_DESCRIPTOR;
	for (__u32 i = 0; i < SELECT_WORDS && i <= highest / 64; i++) {
		__u64 word = ~0ULL;

		call_read(memory, &word, set + 8ULL * i);
		others |= word ^ (__u64)(i == highest / 64) << highest % 64;
	}
	return others ? NO_DESCRIPTOR : highest;
}

static inline __attribute__((always_inline)) struct wait_clue wait_clue_of(void *memory,
                                                                           const struct system_call *call)
{
	__u32 kind = call_kind((__u64)call->number);
	__u64 polled = NO_DESCRIPTOR; /* A struct pollfd, which starts with the descriptor. */

	if (kind == CALL_ON_FILE)
		return (struct wait_clue){WAIT_UNKNOWN, (__u32)call->arguments[0]};
	/* That is time.sleep() before 3.11. */
	if (kind == CALL_SELECT && !(__u32)call->arguments[0])
		return (struct wait_clue){WAIT_SLEEP, NO_DESCRIPTOR};
	if (kind == CALL_SELECT)
		polled = only_selected(memory, call);
	else if (kind == CALL_POLL && (__u32)call->arguments[1] == 1)
		call_read(memory, &polled, call->arguments[0]);
	return (struct wait_clue){kind < WAIT_KIND_COUNT ? kind : WAIT_POLL, (__u32)polled};
}

/* A socket with a timeout is waited for by a poll of it alone. Any other poll stays one. */
static inline __attribute__((always_inline)) void wait_refine(struct wait_cause *of_file, __u32 kind,
                                                              bool awaits_disk)
{
	if (kind && !of_file->family)
		of_file->kind = (__u8)kind;
	/* Some kernels count a wait in io_uring as one for the disk. */
	if (awaits_disk && of_file->kind != WAIT_POLL && of_file->kind != WAIT_SOCKET)
		of_file->kind = WAIT_DISK;
}

#define FUTEX_IS_PRIVATE 128

/*
 * From 3.13 each waiter for a lock sleeps on a semaphore on its own stack, and the word before that is the
 * lock's address (struct wait_entry in Python/parking_lot.c).
 */
static inline __attribute__((always_inline)) __u64 lock_of(void *memory, const struct system_call *call,
                                                           __u64 sp)
{
	__u64 lock = call->arguments[0];

	if (lock - sp < POLL_NEAR_SP)
		call_read(memory, &lock, lock - 8);
	return lock ? lock << 1 | !!(call->arguments[1] & FUTEX_IS_PRIVATE) : 0;
}

static inline __attribute__((always_inline)) __u64 timeout_of(void *memory, const struct system_call *call)
{
	__u64 time = call_kind((__u64)call->number) == CALL_POLL ? call->arguments[2] : call->arguments[4];
	__u64 seconds = 0;
	__u64 fraction = 0;
	__u64 unit = 1;

#ifdef ARCH_X86_64
	/* The old poll takes milliseconds, and the old select a struct timeval. */
	if (call->number == 7)
		return (__s32)time > 0 ? (__u32)time * 1000000ULL : 0;
	unit = call->number == 23 ? 1000 : 1;
#endif
	call_read(memory, &seconds, time);
	call_read(memory, &fraction, time + 8);
	return seconds * 1000000000 + fraction * unit;
}

static inline __attribute__((always_inline)) struct wait_terms
wait_terms_of(void *memory, const struct system_call *call, __u64 sp)
{
	__u32 kind = call_kind((__u64)call->number);

	return (struct wait_terms){call->number == SYSCALL_FUTEX ? lock_of(memory, call, sp) : 0,
	                           kind == CALL_POLL || kind == CALL_SELECT ? timeout_of(memory, call) : 0,
	                           0};
}
