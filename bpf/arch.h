/* Picks the architecture: the target's for BPF, the compiler's for user space. */
#pragma once

#if defined(__TARGET_ARCH_x86) || (!defined(__bpf__) && defined(__x86_64__))
#include "arch_x86_64.h"
#elif defined(__TARGET_ARCH_arm64) || (!defined(__bpf__) && defined(__aarch64__))
#include "arch_arm64.h"
#else
#error "pyebpf runs on x86-64 and aarch64"
#endif

/* The registers whose values are followed from frame to frame. The frame pointer is the first. */
#define ARCH_SAVED_COUNT 6
/* The register with the result of a system call. */
#define ARCH_RESULT 0
