/* aarch64's test for an interrupt, compiled for any host against a made-up task. */
#include "support.h"

#include "bpf/contract.h"

#define BPF_CORE_READ(pointer, field) ((pointer)->field)

struct thread_info {
	u64 preempt_count;
};

struct task_struct {
	struct thread_info info;
	void *stack;
	struct {
		struct {
			u64 tp_value;
		} uw;
	} thread;
};

struct pt_regs {
	u64 orig_x0;
	s32 syscallno;
};

#include "bpf/registers_arm64.h"

#define THREAD_STACK 0xffff800080010000
#define INTERRUPT_STACK 0xffff800080000000

static bool is_interrupt(u64 stack, u64 preempt_count)
{
	struct task_struct task = {{preempt_count}, .stack = (void *)THREAD_STACK};

	return in_interrupt(&task, stack + 0x3000, THREAD_STACK + 0x3eb0);
}

TEST(a_hard_interrupt_is_known_in_either_layout_of_the_count)
{
	assert_true(is_interrupt(INTERRUPT_STACK, 0x10002));
	assert_true(is_interrupt(INTERRUPT_STACK, 0x1000002));
}

TEST(a_soft_one_is_known_on_the_threads_stack)
{
	assert_true(is_interrupt(THREAD_STACK, 0x102));
}

/* In the new layout, bits 16 to 23 count the disabling of interrupts. */
TEST(a_thread_that_has_disabled_them_is_in_none)
{
	assert_false(is_interrupt(THREAD_STACK, 0x100000002));
	assert_false(is_interrupt(THREAD_STACK, 0x202));
	assert_false(is_interrupt(THREAD_STACK, 0x10002));
}

RUN_TESTS(CASE(a_hard_interrupt_is_known_in_either_layout_of_the_count),
          CASE(a_soft_one_is_known_on_the_threads_stack), CASE(a_thread_that_has_disabled_them_is_in_none))
