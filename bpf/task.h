/* What the programs ask of a task: its ids in our namespace, whether it is wanted, and its registers. */
#pragma once

#include "maps.h"

#define MAX_PID_LEVELS 33
#define MAX_CGROUP_DEPTH 32
#define MAX_HIERARCHIES 32
#define MAX_DEEP_STACK (64 << 20)

/* How deep our namespace lies; found on first sight, and never 0. */
__u32 namespace_level;

/* Global functions, so that their loops are verified once. Pointers pass as numbers, as 5.10 requires. */
int number_in_namespace(__u64 pid_address);
int is_in_cgroup(__u64 task_address);
int is_below(__u64 cgroup_address);

/* 0 if the pid is outside our view. */
__noinline int number_in_namespace(__u64 pid_address)
{
	const struct pid *pid = (const struct pid *)pid_address;
	const char *numbers = (const char *)pid + bpf_core_field_offset(struct pid, numbers);
	__u32 deepest = BPF_CORE_READ(pid, level);
	__u32 level = namespace_level ? namespace_level : 1;

	ROLLED for (int i = 0; i < MAX_PID_LEVELS && level <= deepest; i++, level++)
	{
		const struct upid *number =
		        (const struct upid *)(numbers + (__u64)level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace) {
			if (!namespace_level)
				namespace_level = level;
			return BPF_CORE_READ(number, nr);
		}
		if (namespace_level)
			break;
	}
	return 0;
}

static __always_inline __u32 process_id(const struct task_struct *task)
{
	if (!settings.pid_namespace)
		return BPF_CORE_READ(task, tgid);
	return number_in_namespace((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline __u32 thread_id(const struct task_struct *task)
{
	if (!settings.pid_namespace)
		return BPF_CORE_READ(task, pid);
	return number_in_namespace((__u64)BPF_CORE_READ(task, thread_pid));
}

__noinline int is_below(__u64 cgroup_address)
{
	const struct cgroup *cgroup = (const struct cgroup *)cgroup_address;

	ROLLED for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++)
	{
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
			return 1;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return 0;
}

__noinline int is_in_cgroup(__u64 task_address)
{
	const struct task_struct *task = (const struct task_struct *)task_address;
	const struct css_set *set = BPF_CORE_READ(task, cgroups);

	if (!settings.cgroup_hierarchy)
		return is_below((__u64)BPF_CORE_READ(set, dfl_cgrp));

	/* A task has one cgroup in each of v1's hierarchies. */
	const struct list_head *node = BPF_CORE_READ(set, cgrp_links.next);

	ROLLED for (int i = 0; i < MAX_HIERARCHIES && node != &set->cgrp_links; i++)
	{
		const struct cgrp_cset_link *link =
		        (const struct cgrp_cset_link *)((const char *)node -
		                                        bpf_core_field_offset(struct cgrp_cset_link,
		                                                              cgrp_link));
		const struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == settings.cgroup_hierarchy)
			return is_below((__u64)cgroup);
		node = BPF_CORE_READ(node, next);
	}
	return 0;
}

static __always_inline bool has_wanted_name(const struct task_struct *task)
{
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	const volatile __u64 *wanted = (const volatile __u64 *)settings.comm;
	__u64 name[2] = {0};

	bpf_core_read_str(name, sizeof(name), &leader->comm);
	return name[0] == wanted[0] && name[1] == wanted[1];
}

/* The process's entry if it is to be sampled now. */
static __always_inline const struct tracked *wanted(const struct task_struct *task, __u32 pid)
{
	const struct tracked *entry = pid ? bpf_map_lookup_elem(&tracked, &pid) : 0;

	if (!entry || entry->awaits_exec ||
	    (settings.match_uid && BPF_CORE_READ(task, real_cred, uid.val) != settings.uid) ||
	    (settings.comm[0] && !has_wanted_name(task)) || (settings.cgroup && !is_in_cgroup((__u64)task)))
		return 0;
	return entry;
}

/* The signal that is ending the task's process, or 0. */
static __always_inline __u32 ending_signal(const struct task_struct *task)
{
	return BPF_CORE_READ(task, signal, group_exit_code) & 0x7f;
}

static __always_inline __u32 task_state(const struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return BPF_CORE_READ(task, __state);
	return BPF_CORE_READ((const struct task_struct___old *)task, state);
}

static __always_inline bool is_on_cpu(const struct task_struct *task)
{
	return !bpf_core_field_exists(task->on_cpu) || BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/*
 * A timed wait that a stop or a tracer has interrupted goes on as restart_syscall, with its arguments as they
 * were. This gives it a number of its own kind again. The kernel's note of a futex or a poll starts with the
 * first argument, a pointer; and where a poll has a bool, a futex has flags that say it has a timeout.
 */
static __always_inline struct system_call call_in_progress(const struct task_struct *task,
                                                           const struct saved_registers *saved,
                                                           const struct pt_regs *place)
{
	struct system_call call = call_of(saved, place);

	if (call.number != SYSCALL_RESTART)
		return call;
	if (call.arguments[0] < READ_GRANULE ||
	    call.arguments[0] != (__u64)BPF_CORE_READ(task, restart_block.poll.ufds))
		call.number = SYSCALL_NANOSLEEP;
	else
		call.number = (__u32)BPF_CORE_READ(task, restart_block.poll.has_timeout) > 1 ? SYSCALL_FUTEX
		                                                                             : SYSCALL_PPOLL;
	return call;
}

static __always_inline __u64 awaited_futex(const struct system_call *call)
{
	return call->number == SYSCALL_FUTEX ? call->arguments[0] : 0;
}

#define HAS_TASK_PT_REGS bpf_core_enum_value_exists(enum bpf_func_id___probe, BPF_FUNC_task_pt_regs___probe)

/* Where a task in the kernel keeps its user registers. Before 5.15: at the top of its kernel stack. */
#define USER_REGISTERS(task, typed_task)                                                                     \
	((const struct pt_regs *)(HAS_TASK_PT_REGS                                                           \
	                                  ? (__u64)bpf_task_pt_regs(typed_task)                              \
	                                  : (__u64)BPF_CORE_READ(task, stack) + settings.kernel_stack_size - \
	                                            bpf_core_type_size(struct pt_regs)))

#define OWN_REGISTERS(task) USER_REGISTERS(task, bpf_get_current_task_btf())

/* In exit the memory is going; in exec the registers and the memory belong to different programs. */
static __always_inline bool has_user_stack(const struct task_struct *task)
{
	return !(BPF_CORE_READ(task, flags) & PF_EXITING) && !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

static __always_inline void start_registers(struct registers *registers, const struct saved_registers *saved)
{
	copy_registers(registers, saved);
	registers->known = ~0U;
	registers->spilled = 0;
	registers->pc_is_exact = true;
}

/* A stack copy stops here, short of a thread's TLS or the main thread's arguments and environment. */
static __always_inline __u64 stack_end(const struct task_struct *task, __u64 sp, __u64 tp)
{
	__u64 main_stack = BPF_CORE_READ(task, mm, start_stack);

	if (main_stack - sp < MAX_STACK_COPY)
		return main_stack;
	if (tp - sp < MAX_STACK_COPY)
		return tp;
	/* A deep stack, or one that the program has allocated: a fiber's, a signal handler's. */
	return sp + (main_stack - sp < MAX_DEEP_STACK || tp - sp < MAX_DEEP_STACK ? MAX_STACK_COPY
	                                                                          : MAX_STACK_COPY / 4);
}
