/* Takes one sample of the current thread: both walks, the kernel stack, and the record. */
#pragma once

#include "env.h"
#include "native_walk.h"
#include "python_walk.h"
#include "task.h"

STEP(name_thread)
{
	__u64 index = w->sample.tid;

	OPAQUE(index);

	const struct name_place *known = &name_places[index & (NAME_PLACES - 1)];
	struct name_place place = *known;

	if (place.tid != w->sample.tid || place.pid != w->sample.pid ||
	    *(const volatile __u32 *)&known->tid != place.tid)
		return 0;

	__u64 name = read_word(w, place.guard) == place.guard_value ? read_word(w, place.slot) : 0;

	if (name)
		w->sample.name_tag = identify_name(w, name);
	else
		w->sample.flags |= SAMPLE_NAME_MOVED;
	w->urgent |= !name;
	return 0;
}

/* Takes the runtime and its layout into the walk. */
static __always_inline bool load_runtime(struct walk *w, const struct py_runtime *runtime)
{
	w->py.runtime = *runtime;

	__u32 id = w->py.runtime.layout;
	__u32 slot = id % MAX_LAYOUTS;
	const struct py_layout *layout = bpf_map_lookup_elem(&layouts, &slot);

	if (!layout)
		return false;
	/* A slot's next layout has another id, and id 0 is not used. */
	if (w->py.layout_id != id)
		bpf_probe_read_kernel(&w->py.layout, sizeof(*layout), layout);
	w->py.layout_id = id;
	return true;
}

/* A forked child numbers its code objects as its parent does. */
static __always_inline __u64 runtime_salt(struct walk *w, const struct process_config *config, __u64 index)
{
	return mix(mix(config->salt + index, workspace_of(w)->since), settings.salt + w->sample.pid);
}

STEP(walk_runtime)
{
	const struct process_config *config = bpf_map_lookup_elem(&configs, &w->sample.pid);
	__u64 index = w->py.runtime_index++;

	OPAQUE(index);
	if (!config || index >= MAX_RUNTIMES || index >= config->runtime_count ||
	    w->sample.chain_count >= MAX_CHAINS || !load_runtime(w, &config->runtimes[index]))
		return 0;
	w->py.salt = runtime_salt(w, config, index);

	bool more = index + 1 < config->runtime_count;

	walk_python(w);
	return more;
}

STEP(copy_stack_page)
{
	struct workspace *space = workspace_of(w);

	if (space->stack_at >= space->stack_end ||
	    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.copy_bytes)
		return 0;

	struct stack_page_event *page = bpf_ringbuf_reserve(&ring, sizeof(*page), 0);

	if (!page)
		return 0;
	page->type = EVENT_STACK_PAGE;
	page->cpu = w->sample.cpu;
	page->context = w->id / settings.cpus;
	page->time = w->sample.time;
	page->address = space->stack_at;
	/* A page that has never been touched cannot be read, and is sent as zeroes. */
	bpf_probe_read_user(page->bytes, READ_GRANULE, (const void *)space->stack_at);
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	space->stack_at += READ_GRANULE;
	return 1;
}
REPEATED(copy_stack_pages, copy_stack_page, MAX_STACK_COPY / READ_GRANULE / 64 + 1)

/* Replaces addresses with values, so that user space can go on without the stack below SP. */
STEP(settle_registers)
{
	const __u8 numbers[ARCH_SAVED_COUNT] = ARCH_SAVED;

	UNROLLED for (int i = 0; i < ARCH_SAVED_COUNT; i++) if (w->registers.spilled >> numbers[i] & 1)
	        w->registers.value[numbers[i]] = read_word(w, w->registers.value[numbers[i]]);
	w->registers.spilled = 0;
	return 0;
}

/* Sends what user space needs to finish the native walk. */
STEP(hand_over_walk)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	struct workspace *space = workspace_of(w);
	__u64 sp = w->registers.value[ARCH_SP];

	RUN(settle_registers, w);
	space->stack_at = (sp - ARCH_RED_ZONE) & ~(__u64)(READ_GRANULE - 1);
	space->stack_end = stack_end(task, sp, w->thread_pointer);
	copy_stack_pages(w);
	w->sample.exec_pages = BPF_CORE_READ(task, mm, exec_vm);
	w->sample.flags |= SAMPLE_HAS_REGISTERS;
	w->urgent = true;
	return 0;
}

static __always_inline void walk_both(struct walk *w)
{
	w->py.runtime_index = 0;
	ROLLED for (int i = 0; i < MAX_RUNTIMES; i++) if (!RUN(walk_runtime, w)) break;
	if (w->sample.chain_count && w->sample.chains[0].code_type == w->py.runtime.code_type)
		RUN(name_thread, w);
	walk_native(w);
}

static __always_inline void start_at_leaf(struct walk *w)
{
	start_registers(&w->registers, &workspace_of(w)->saved);
	/* This call never returns, so the next instruction may be another function's. */
	if (workspace_of(w)->call.number == SYSCALL_EXIT)
		w->registers.pc -= SYSCALL_INSTRUCTION_SIZE;
}

static __always_inline void walk_user_stack(struct walk *w)
{
	const struct process_config *config = bpf_map_lookup_elem(&configs, &w->sample.pid);

	start_at_leaf(w);
	if (!config || config->valid_at < workspace_of(w)->since) {
		w->sample.flags |= SAMPLE_NO_CONFIG;
		w->sample.native_end = END_NO_TABLE;
		RUN(hand_over_walk, w);
		return;
	}
	w->sample.mappings_at = config->mappings_at;
	w->anchor = config->anchor;
	w->mapping.size = 0;
	w->async = settings.async;
	if (IF_EXTRAS(settings.async))
		bpf_probe_read_kernel(&w->py.asyncio, sizeof(w->py.asyncio), &config->asyncio);
	w->classes = settings.classes;
	w->may_presume = config->may_presume && !w->sample.is_last;
	w->py.unborn.cframe = w->py.unborn.outer_cframe = 0;
	w->is_hasty = true;
	w->missed_register = false;
	walk_both(w);
	w->is_hasty = false;
	/* User space may need any register to go on. */
	if (w->missed_register || w->sample.native_end == END_NO_TABLE) {
		w->sample.native_frames = 0;
		start_at_leaf(w);
		walk_native(w);
	}
	if (w->py.unborn.cframe && find_outer_activation(w)) {
		w->sample.python_entries = w->sample.native_frames = w->sample.chain_count = 0;
		start_at_leaf(w);
		walk_both(w);
	}
	/* With pins but no anchor yet, user space may find one in a copy of the stack. */
	if (w->sample.native_end == END_NO_TABLE ||
	    (w->sample.native_end > END_NO_TABLE && w->anchor.pin_to_cfa == ANCHOR_WANTED && next_pin(w)))
		RUN(hand_over_walk, w);
}

static __always_inline __u64 wake_flags(bool urgent)
{
	return urgent || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= settings.wake_bytes
	               ? BPF_RB_FORCE_WAKEUP
	               : BPF_RB_NO_WAKEUP;
}

STEP(send_sample)
{
	__u64 used =
	        (__u64)w->sample.python_entries + w->sample.native_frames + (w->sample.kernel_frames + 1) / 2;
	/* A thread's name can be read only while the thread lives. */
	__u64 thread_tag = mix(settings.salt + workspace_of(w)->since, w->sample.tid) | 1;

	if (!env_knows_tag(w, thread_tag)) {
		remember_tag(thread_tag);
		w->urgent = true;
	}
	OPAQUE(used);
	if (used > MAX_ENTRIES - REGISTER_ENTRIES)
		return 0;
	if (w->sample.flags & SAMPLE_HAS_REGISTERS) {
		bpf_probe_read_kernel(&w->entries[used], sizeof(w->registers), &w->registers);
		used += REGISTER_ENTRIES;
	}
	return bpf_ringbuf_output(&ring, &w->sample, sizeof(w->sample) + used * sizeof(w->entries[0]),
	                          wake_flags(w->urgent)) == 0;
}

static __always_inline void begin_sample(struct walk *w, const struct task_struct *task, __u32 cpu, __u32 pid,
                                         __u64 since, __u64 now)
{
	struct sample_event *sample = &w->sample;

	__builtin_memset(sample, 0, __builtin_offsetof(struct sample_event, chains));
	sample->type = EVENT_SAMPLE;
	sample->cpu = cpu;
	sample->time = now;
	sample->pid = pid;
	sample->tid = thread_id(task);
	sample->cgroup = bpf_get_current_cgroup_id();
	sample->chains[0].entries = 0;
	bpf_get_current_comm(sample->comm, sizeof(sample->comm));
	workspace_of(w)->since = since;
	w->thread_pointer = thread_pointer(task);
	w->futex = 0;
	w->urgent = false;
	w->effort = w->max_effort = 0;
}

/* For a thread in the kernel: fetches the registers that it saved on its way in. */
STEP(fetch_user_registers)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	const struct pt_regs *place = OWN_REGISTERS(task);
	struct saved_registers *saved = &workspace_of(w)->saved;

	if (!has_user_stack(task) || bpf_probe_read_kernel(saved, sizeof(*saved), place))
		return 0;
	workspace_of(w)->call = call_in_progress(task, saved, place);
	if (w->sample.flags & SAMPLE_BLOCKS)
		w->futex = awaited_futex(&workspace_of(w)->call);
	return 1;
}

/* A perf event's context may be read only a word at a time, at constant offsets. */
static __always_inline void copy_context(struct walk *w, const struct saved_registers *context)
{
	UNROLLED for (__u64 i = 0; i < sizeof(*context) / sizeof(__u64);
	              i++)((__u64 *)&workspace_of(w)->saved)[i] = ((const volatile __u64 *)context)[i];
	workspace_of(w)->call.number = -1;
}

/* Whether the thread runs in the memory of a parent that waits for it to call exec. */
static __always_inline bool borrows_memory(void)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();

	return BPF_CORE_READ(task, vfork_done);
}

/* With in_kernel unset, the workspace already holds the registers. */
static __always_inline void walk_sample(void *context, struct walk *w, bool in_kernel)
{
	if ((!in_kernel || RUN(fetch_user_registers, w)) && is_native_user(&workspace_of(w)->saved))
		walk_user_stack(w);
	else
		w->sample.flags |= SAMPLE_NO_USER_STACK;
	if (w->sample.chain_count && w->sample.pid == w->sample.tid && borrows_memory())
		w->sample.chains[0].flags |= CHAIN_BORROWED;

	__u64 used = (__u64)w->sample.python_entries + w->sample.native_frames;

	OPAQUE(used);
	if (in_kernel && !(w->sample.flags & SAMPLE_WAKES) &&
	    used <= MAX_PYTHON_ENTRIES + MAX_NATIVE_FRAMES) {
		long size = bpf_get_stack(context, &w->entries[used], MAX_KERNEL_FRAMES * sizeof(__u64), 0);

		w->sample.kernel_frames = size > 0 ? size / sizeof(__u64) : 0;
	}
}

/* The sample counts as so many. Returns whether it was sent. */
static __always_inline bool finish_sample(struct walk *w, __u32 copies)
{
	bool is_sent = RUN(send_sample, w);

	count(w->sample.cpu, COUNT_TAKEN, copies);
	if (!is_sent)
		count(w->sample.cpu, COUNT_LOST, copies);
	else if (copies > 1)
		count(w->sample.cpu, COUNT_REPEATED, copies - 1);
	return is_sent;
}
