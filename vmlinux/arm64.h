/* Included by vmlinux.h. */
#pragma once

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};

struct pt_regs {
	__u64 orig_x0;
	__s32 syscallno;
};

/* A task_struct starts with one. */
struct thread_info {
	__u64 preempt_count;
};
