/* Included by vmlinux.h. */
#pragma once

struct thread_struct {
	unsigned long fsbase;
};

struct pt_regs {
	unsigned long orig_ax;
};
