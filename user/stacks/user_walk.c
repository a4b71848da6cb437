#include "stacks/user_walk.h"

#include "bpf/native_walk.h"
#include "bpf/python_walk.h"

/* No eval function's frame is larger, even in a debug build. */
#define MAX_EVAL_FRAME 16384

struct user_walker {
	struct walk walk;
	struct modules *modules;
	struct target *target;
	struct remote *memory; /* Its own, unless it has been lent another. */
	struct remote own_memory;
	struct parked_greenlet greenlet;
	const struct stack_copy *stack; /* While a copy is being walked; else memory is read live. */
	bool waits;
};

WALK_INLINE bool env_read(struct walk *w, void *to, __u32 size, __u64 from)
{
	struct user_walker *walker = w->env;
	const struct stack_copy *stack = walker->stack;

	if (from - walker->greenlet.stack_start < walker->greenlet.stack_saved)
		from += walker->greenlet.stack_copy - walker->greenlet.stack_start;
	if (stack && stack_copy_read(stack, to, size, from))
		return true;

	const u64 *kept =
	        stack && size == sizeof(*kept) ? hashmap_find(&walker->target->kept_code, &from) : NULL;

	if (kept) {
		memcpy(to, kept, size);
		return true;
	}
	/* The live stack has moved on since the sample. Code has not. */
	return (!stack || space_find(&walker->target->space, from, w->sample.time)) &&
	       remote_read(walker->memory, from, to, size);
}

WALK_INLINE enum rule_search env_find_rule(struct walk *w)
{
	struct user_walker *walker = w->env;
	const struct mapping *mapping = space_find(&walker->target->space, w->lookup_pc, w->sample.time);

	if (!mapping)
		return RULE_NOT_CODE;
	if (!mapping->module || !mapping->module->is_elf) {
		w->rule = (struct unwind_rule){0};
		return RULE_FOUND;
	}

	u64 address = w->lookup_pc - mapping->bias;
	const struct module_part *part =
	        modules_require_part(walker->modules, mapping->module, address, walker->target->pid);

	if (!part) {
		/* At the memory limit, the table may never come. */
		walker->waits |= !walker->modules->is_full;
		return RULE_LATER;
	}
	w->rule = unwind_table_rule(&part->table, address);
	return RULE_FOUND;
}

WALK_INLINE bool env_knows_tag(struct walk *w, __u64 tag)
{
	return hashmap_find(&((struct user_walker *)w->env)->target->codes.young, &tag);
}

WALK_INLINE void env_send_code(struct walk *w, __u32 size)
{
	struct user_walker *walker = w->env;
	const struct runtime *runtime = target_runtime(walker->target, w->code_event.code_type);

	code_cache_add(&walker->target->codes, &w->code_event, size,
	               &(struct py_reader){walker->memory, &runtime->interpreter->table});
}

struct user_walker *user_walker_new(struct modules *modules)
{
	struct user_walker *walker = NEW(struct user_walker);

	walker->modules = modules;
	walker->walk.env = walker;
	return walker;
}

void user_walker_free(struct user_walker *walker)
{
	free(walker);
}

static void begin(struct user_walker *walker, struct target *target, const struct stack_copy *stack)
{
	walker->target = target;
	walker->own_memory = target_memory(target);
	walker->memory = &walker->own_memory;
	walker->stack = stack;
	walker->waits = false;
	walker->walk.classes = walker->modules->options.classes;
	walker->walk.window.size = 0;
	walker->walk.pin_index = 0;
}

/* Goes on from w->anchor. If the walk then fails, and `must_complete`, everything is left as it was. */
static bool resume(struct walk *w, bool must_complete)
{
	struct registers registers = w->registers;
	struct sample_event sample = w->sample;

	if (RUN(resume_at_pin, w)) {
		walk_native(w);
		if (!must_complete || w->sample.native_end == END_COMPLETE)
			return true;
	}
	w->registers = registers;
	w->sample = sample;
	w->pin_index = 0;
	return false;
}

/*
 * A process that only ever runs generated code never shows an eval frame whole. The return address into
 * it lies just below the frame: look for one whose rule spans the pin and leads on to the entry point.
 */
static void search_anchor(struct user_walker *walker, u64 pin, struct anchor_search *anchor)
{
	struct walk *w = &walker->walk;
	u64 lowest = MAX(w->registers.value[ARCH_SP], pin - MIN(pin, MAX_EVAL_FRAME));

	for (u64 slot = (pin & ~7ULL) - 8; slot >= lowest && slot < pin; slot -= 8) {
		w->lookup_pc = read_word(w, slot) - 1;

		const struct mapping *mapping =
		        space_find(&walker->target->space, w->lookup_pc, w->sample.time);

		if (!mapping || !mapping->module || mapping->module->state != MODULE_LOADED ||
		    landmarks_at(&mapping->module->landmarks, w->lookup_pc - mapping->bias) !=
		            LANDMARK_EVAL ||
		    env_find_rule(w) != RULE_FOUND || w->rule.kind != RULE_FRAME ||
		    w->rule.cfa_register != ARCH_SP)
			continue;
		w->anchor =
		        (struct eval_anchor){w->lookup_pc, (s64)(slot + 8 + (u64)w->rule.cfa_offset - pin)};
		if (w->anchor.pin_to_cfa > 0 && resume(w, true)) {
			anchor->found = w->anchor;
			return;
		}
	}
	anchor->searches += !walker->waits;
}

bool user_walk_finish(struct user_walker *walker, struct target *target, struct raw_sample *sample,
                      struct anchor_search *anchor, bool forced)
{
	struct walk *w = &walker->walk;

	begin(walker, target, &sample->stack);
	w->sample = *sample->head;
	memcpy(w->entries, sample->python,
	       ((size_t)w->sample.python_entries + w->sample.native_frames) * sizeof(w->entries[0]));
	w->registers = *sample->registers;
	w->anchor = anchor->found;
	if (w->sample.native_end == END_NO_TABLE)
		walk_native(w);
	else if (w->anchor.pc)
		resume(w, false);
	if (w->sample.native_end > END_NO_TABLE && !w->anchor.pc && anchor->searches < MAX_ANCHOR_SEARCHES &&
	    next_pin(w))
		search_anchor(walker, w->pin, anchor);
	remote_close(walker->memory);
	if (walker->waits && !forced)
		return false;
	sample->native = w->entries + w->sample.python_entries;
	sample->native_frames = w->sample.native_frames;
	/* The ring was too full for a copy, or the stack too deep for one. */
	sample->native_end =
	        w->sample.native_end == END_UNREADABLE && sample->head->native_end == END_NO_TABLE
	                ? END_NO_TABLE
	                : w->sample.native_end;
	return true;
}

static void select_runtime(struct walk *w, const struct target *target, const struct runtime *runtime)
{
	w->py.runtime = runtime->walk;
	w->py.layout = runtime_layout(runtime);
	w->py.asyncio = runtime->tasks.walk;
	w->py.salt = mix(target->salt, runtime->bias);
}

static void walk_runtimes(struct walk *w, const struct target *target)
{
	vec_for(runtime, &target->runtimes) {
		if (runtime->check != RUNTIME_MATCHES || w->sample.chain_count == MAX_CHAINS)
			continue;
		select_runtime(w, target, runtime);
		walk_python(w);
	}
}

/* As walk_user_stack does in BPF. A thread may have been preempted at any instruction. */
static void walk_python_of_thread(struct walk *w, const struct target *target)
{
	struct sample_event empty = w->sample;
	struct registers registers = w->registers;

	w->py.unborn = (struct unborn_search){0};
	walk_runtimes(w, target);
	if (!w->py.unborn.cframe)
		return;

	struct sample_event broken = w->sample;

	w->anchor = target->anchor.found;
	walk_native(w);

	bool found = find_outer_activation(w);

	w->registers = registers;
	w->sample = found ? empty : broken;
	if (found)
		walk_runtimes(w, target);
}

static void take_record(const struct walk *w, byte_vec *record)
{
	record->len = 0;
	vec_append(record, &w->sample, sizeof(w->sample));
	vec_append(record, w->entries, w->sample.python_entries * sizeof(w->entries[0]));
}

void user_walk_thread(struct user_walker *walker, struct target *target, const struct thread_snapshot *thread,
                      bool async, byte_vec *record, byte_vec *stack, u64 *stack_start)
{
	struct walk *w = &walker->walk;
	u64 sp = thread->registers.value[ARCH_SP];

	begin(walker, target, NULL);
	w->sample = (struct sample_event){
	        .type = EVENT_SAMPLE,
	        .time = thread->time,
	        .cgroup = thread->cgroup,
	        .weight = 1,
	        .pid = thread->pid,
	        .tid = thread->tid,
	        .kernel_frames = thread->kernel_frames,
	        .native_end = thread->has_user_stack ? END_NO_TABLE : END_COMPLETE,
	        .flags = SAMPLE_BLOCKS |
	                 (thread->has_user_stack ? SAMPLE_HAS_REGISTERS : SAMPLE_NO_USER_STACK),
	};
	memcpy(w->sample.comm, thread->comm, sizeof(w->sample.comm));
	w->registers = thread->registers;
	w->thread_pointer = thread->thread_pointer;
	w->futex = thread->futex;
	w->async = async;
	if (thread->has_user_stack)
		walk_python_of_thread(w, target);
	take_record(w, record);
	vec_append(record, thread->kernel, (thread->kernel_frames + 1UL) / 2 * sizeof(w->entries[0]));
	vec_append(record, &thread->registers, sizeof(thread->registers));

	*stack_start = (sp - ARCH_RED_ZONE) & ~(u64)(READ_GRANULE - 1);

	u64 size = thread->has_user_stack
	                   ? MIN(thread->stack_end - *stack_start, MAX_STACK_COPY) + READ_GRANULE - 1
	                   : 0;

	vec_reserve(stack, size + 1);
	stack->len = remote_read_sparse(walker->memory, *stack_start, stack->items,
	                                size & ~(u64)(READ_GRANULE - 1));
	remote_close(walker->memory);
}

void chain_copy_from(struct chain_copy *chain, const struct sample_event *sample)
{
	const union stack_entry *entries = (const void *)(sample + 1);

	chain->links.len = 0;
	chain->end = sample->chains[0].end;
	for (size_t i = 0; i < sample->python_entries; i++)
		if (entries[i].python.kind != PY_PIN)
			vec_push(&chain->links, (struct chain_link){.entry = entries[i]});
}

void user_walk_aim(struct user_walker *walker, struct target *target, const struct runtime *runtime,
                   struct remote *memory)
{
	begin(walker, target, NULL);
	select_runtime(&walker->walk, target, runtime);
	walker->memory = memory;
	walker->walk.classes = false;
	walker->walk.py.walk_number++;
}

static struct walk *begin_copy(struct user_walker *walker)
{
	struct walk *w = &walker->walk;

	w->sample = (struct sample_event){.type = EVENT_SAMPLE, .pid = walker->target->pid};
	begin_lone_chain(w);
	return w;
}

static void copy_chain(const struct walk *w, struct chain_copy *chain)
{
	chain->links.len = 0;
	for (size_t i = 0; i < w->sample.python_entries; i++)
		if (w->entries[i].python.kind != PY_PIN)
			vec_push(&chain->links, (struct chain_link){w->entries[i], w->frame_addresses[i]});
	chain->end = w->py.chain.end;
	chain->flags = w->py.chain.flags & CHAIN_MORE_WAITERS;
}

void user_walk_task(struct user_walker *walker, u64 task, struct chain_copy *chain)
{
	struct walk *w = begin_copy(walker);
	u64 coroutine = kind_of(w, task) == KIND_TASK ? read_word(w, task + (u64)w->py.layout.task_coro) : 0;

	if (coroutine) {
		begin_awaits(w, task, coroutine);
		if (python_steps(w))
			w->py.chain.end = END_TOO_DEEP;
	}
	copy_chain(w, chain);
}

void user_walk_coroutine(struct user_walker *walker, u64 coroutine, u64 name, struct chain_copy *chain)
{
	struct walk *w = begin_copy(walker);
	bool goes_on = coroutine;

	begin_awaits(w, 0, coroutine);
	for (int i = 0; goes_on && w->py.await.awaitable; i++)
		goes_on = i < MAX_PYTHON_ENTRIES ? push_awaiting(w) : end_python(w, END_TOO_DEEP);
	if (goes_on)
		push_task_name(w, name);
	copy_chain(w, chain);
}

void user_walk_greenlet(struct user_walker *walker, const struct parked_greenlet *greenlet,
                        struct chain_copy *chain)
{
	struct walk *w = begin_copy(walker);

	walker->greenlet = *greenlet;
	w->py.cursor.frame = greenlet->frame;
	for (int i = 0; i < MAX_PYTHON_ENTRIES && w->py.cursor.frame && w->py.chain.end == END_COMPLETE; i++)
		push_frame(w);
	if (w->py.cursor.frame && w->py.chain.end == END_COMPLETE)
		w->py.chain.end = END_TOO_DEEP;
	walker->greenlet = (struct parked_greenlet){0};
	copy_chain(w, chain);
}

void user_walk_python(struct user_walker *walker, const struct python_chain *earlier, bool async,
                      struct chain_copy *chain)
{
	struct walk *w = begin_copy(walker);
	u64 salt = w->py.salt;

	w->py.chain.tstate = earlier->tstate;
	w->thread_pointer = earlier->thread_id;
	w->async = async;
	if (RUN(load_tstate, w)) {
		w->py.interp = FIELD64(w->tstate, w->py.layout.tstate_interp);
		RUN(begin_chain, w);
		python_steps(w);
	}
	w->py.salt = salt;
	copy_chain(w, chain);
}

u8 user_walk_flags(struct user_walker *walker, u64 futex)
{
	struct walk *w = &walker->walk;
	struct python_state *py = &w->py;
	u8 flags = py->chain.flags;

	py->chain.flags = 0;
	py->gil = gil_of_thread(w);
	w->futex = futex;
	if (py->layout.has.gil_struct)
		RUN(read_gil, w);
	else if (read_word(w, py->runtime.attached.address) == py->chain.tstate)
		py->chain.flags = CHAIN_HOLDS_GIL;
	return flags | py->chain.flags;
}

bool user_walk_learn_type(struct user_walker *walker, struct target *target, struct runtime *runtime,
                          u64 type)
{
	SCOPED(remote_close) struct remote memory = target_memory(target);
	struct walk *w = &walker->walk;
	__u64 *told = runtime->tasks.walk.type_kinds;
	size_t count = 0;

	while (count < MAX_TYPE_KINDS && told[count] && (told[count] ^ type) << (64 - TYPE_KIND_SHIFT))
		count++;
	if (count == MAX_TYPE_KINDS || told[count] || type >> TYPE_KIND_SHIFT)
		return false;
	user_walk_aim(walker, target, runtime, &memory);
	w->py.types.type = type;
	w->sample.unnamed_type = 0;

	u64 kind = (u64)RUN(kind_by_name, w);

	if (w->sample.unnamed_type || !read_word(w, type + (u64)w->py.layout.type_name))
		return false;
	told[count] = kind << TYPE_KIND_SHIFT | type;
	return true;
}

u64 user_walk_code(struct user_walker *walker, struct target *target, struct remote *memory,
                   const struct py_code *code)
{
	const struct runtime *runtime = target_runtime(target, code->code_type);
	struct walk *w = &walker->walk;

	if (!runtime)
		return 0;
	begin(walker, target, NULL);
	select_runtime(w, target, runtime);
	walker->memory = memory;
	w->py.salt = code->salt;
	w->py.code.address = code->address;
	w->py.walk_number++;

	return RUN(read_code, w) == END_COMPLETE ? w->py.code.tag : 0;
}
