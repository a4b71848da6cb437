/* The kernel's view of a thread's user registers, on x86-64. */
#pragma once

#include "contract.h"

#define SYSCALL_INSTRUCTION_SIZE 2
#define SYSCALL_RESTART 219
#define SYSCALL_EXIT 60
#define SYSCALL_NANOSLEEP 35
#define SYSCALL_PPOLL 271
#define USER_CS 0x33

/* struct pt_regs, which is ABI. A perf event's context starts with one. */
struct saved_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp,
	        ss;
};

static __always_inline bool in_user_mode(const struct saved_registers *saved)
{
	return saved->cs & 3;
}

/* A 32-bit program has another code segment. */
static __always_inline bool is_native_user(const struct saved_registers *saved)
{
	return (saved->cs & 0xffff) == USER_CS && saved->ip;
}

static __always_inline void copy_registers(struct registers *to, const struct saved_registers *saved)
{
	to->pc = saved->ip;
	to->value[0] = saved->ax;
	to->value[1] = saved->dx;
	to->value[2] = saved->cx;
	to->value[3] = saved->bx;
	to->value[4] = saved->si;
	to->value[5] = saved->di;
	to->value[6] = saved->bp;
	to->value[7] = saved->sp;
	to->value[8] = saved->r8;
	to->value[9] = saved->r9;
	to->value[10] = saved->r10;
	to->value[11] = saved->r11;
	to->value[12] = saved->r12;
	to->value[13] = saved->r13;
	to->value[14] = saved->r14;
	to->value[15] = saved->r15;
}

/* `place` is where in the kernel a thread has its user registers. */
static __always_inline __s64 call_number(const struct pt_regs *place)
{
	return (__s32)BPF_CORE_READ(place, orig_ax);
}

static __always_inline struct system_call call_of(const struct saved_registers *saved,
                                                  const struct pt_regs *place)
{
	(void)place;
	return (struct system_call){{saved->di, saved->si, saved->dx, saved->r10, saved->r8},
	                            (__s32)saved->orig_ax};
}

/* For a thread in a system call, given an address on the stack in use: interrupts have a stack of their own.
 */
static __always_inline bool in_interrupt(const struct task_struct *task, __u64 address, __u64 place)
{
	__u64 stack = (__u64)BPF_CORE_READ(task, stack);

	return address - stack >= place - stack;
}

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}
