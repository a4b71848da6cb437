/* The kernel's view of a thread's user registers, on aarch64. */
#pragma once

#include "contract.h"

#define SYSCALL_INSTRUCTION_SIZE 4
#define SYSCALL_PPOLL 73
#define SYSCALL_EXIT 93
#define SYSCALL_NANOSLEEP 101
#define SYSCALL_RESTART 128
#define PSTATE_LEVEL 0x0f
#define PSTATE_32_BIT 0x10
#define SERVING_SOFTIRQ 0x100

/* struct user_pt_regs, which is ABI. A perf event's context and a struct pt_regs start with one. */
struct saved_registers {
	__u64 x[31], sp, pc, pstate;
};

static __always_inline bool in_user_mode(const struct saved_registers *saved)
{
	return !(saved->pstate & PSTATE_LEVEL);
}

static __always_inline bool is_native_user(const struct saved_registers *saved)
{
	return !(saved->pstate & (PSTATE_LEVEL | PSTATE_32_BIT)) && saved->pc;
}

static __always_inline void copy_registers(struct registers *to, const struct saved_registers *saved)
{
	_Pragma("clang loop unroll(full)") for (int i = 0; i < 31; i++) to->value[i] = saved->x[i];
	to->value[ARCH_SP] = saved->sp;
	to->pc = saved->pc;
}

/* `place` is where in the kernel a thread has its user registers. */
static __always_inline __s64 call_number(const struct pt_regs *place)
{
	return BPF_CORE_READ(place, syscallno);
}

static __always_inline struct system_call call_of(const struct saved_registers *saved,
                                                  const struct pt_regs *place)
{
	return (struct system_call){
	        {BPF_CORE_READ(place, orig_x0), saved->x[1], saved->x[2], saved->x[3], saved->x[4]},
	        call_number(place)};
}

/*
 * For a thread in a system call, given an address on the stack in use. Hard interrupts have a stack of their
 * own, which tells them on every kernel: their bits of the preempt count moved when it began to count the
 * disabling of interrupts too. Soft ones may run on the thread's stack, and their bit has not moved.
 */
static __always_inline bool in_interrupt(const struct task_struct *task, __u64 address, __u64 place)
{
	__u64 stack = (__u64)BPF_CORE_READ(task, stack);

	return address - stack >= place - stack ||
	       BPF_CORE_READ((const struct thread_info *)task, preempt_count) & SERVING_SOFTIRQ;
}

/*
 * The kernel saves TPIDR_EL0 here only when the thread leaves the CPU. libc sets it once, in user space,
 * so a new program's first thread reads 0 until then: see load_tstate in python_thread.h.
 */
static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.uw.tp_value);
}
