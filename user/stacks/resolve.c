#include "stacks/resolve.h"

#include <inttypes.h>

#include "base/text.h"
#include "known/code.h"
#include "python/asyncio.h"
#include "python/await_routes.h"

/* A job's frame is among so many at the root of its thread, with pins and classes. */
#define OUTER_ENTRIES 24

static const enum marker_kind native_reasons[END_COUNT] = {
        [END_TOO_DEEP] = MARKER_TRUNCATED,  [END_NO_TABLE] = MARKER_NO_TABLE,
        [END_NO_CFI] = MARKER_NO_CFI,       [END_UNREADABLE] = MARKER_STACK_UNREADABLE,
        [END_BAD_FRAME] = MARKER_WRONG_CFI, [END_REMAPPED] = MARKER_CODE_REPLACED,
};

void resolver_init(struct resolver *resolver, struct profile *profile, struct modules *modules)
{
	*resolver = (struct resolver){.modules = modules,
	                              .profile = profile,
	                              .walker = user_walker_new(modules),
	                              .tracing = HASHMAP(u32, u8)};
	frames_init(&resolver->frames, profile, modules);
}

void resolver_free(struct resolver *resolver)
{
	user_walker_free(resolver->walker);
	frames_free(&resolver->frames);
	merger_free(&resolver->merger);
	vec_free(&resolver->native);
	vec_free(&resolver->python);
	vec_free(&resolver->cuts);
	for (size_t i = 0; i < COUNT(resolver->trunks); i++)
		trunk_free(&resolver->trunks[i]);
	hashmap_free(&resolver->tracing);
	vec_free(&resolver->last_frames);
	vec_free(&resolver->last_stacks);
}

static u32 unknown(struct resolver *r, enum marker_kind reason, bool is_native)
{
	vec_push(&r->cuts, frames_marker(&r->frames, reason, is_native));
	return vec_last(&r->cuts);
}

static enum marker_kind first_cut_shown(const struct resolver *r)
{
	vec_for(cut, &r->cuts) {
		bool shown = false;

		vec_for(frame, &r->merger.frames)
			shown |= *frame == *cut;
		if (shown)
			return r->profile->frames.items[*cut].marker;
	}
	return MARKER_OTHER;
}

static const struct interpreter *interpreter_of(const struct mapping *mapping)
{
	return mapping->module && mapping->module->state != MODULE_PROBING
	               ? mapping->module->python.interpreter
	               : NULL;
}

struct native_summary {
	u32 cut;
	u32 evals;
	bool has_greenlet;
	bool may_change; /* Some frame could have another name next time. */
};

/* Frames past one that cannot be right are dropped, up to where the walk started afresh. */
static struct native_summary name_native(struct resolver *r, struct target *target,
                                         const struct raw_sample *sample, u64 now)
{
	struct native_summary summary = {0};
	struct mapping *mapping = NULL;
	enum walk_end doubt = END_COMPLETE;
	bool guessed = false;

	r->native.len = 0;
	for (u32 i = 0; i < sample->native_frames; i++) {
		const union stack_entry *entry = &sample->native[i];
		bool restarts = entry->native.flags & NATIVE_AFTER_GAP;
		u64 pc = entry->native.pc;

		if (doubt && !restarts)
			continue;
		if (!mapping || pc < mapping->start || pc >= mapping->end)
			mapping = space_find(&target->space, pc, sample->head->time);

		struct native_frame named = mapping ? frames_native(&r->frames, target, mapping, pc, now)
		                                    : (struct native_frame){0};

		if (!mapping || !(named.follows_call || entry->native.flags & NATIVE_EXACT)) {
			doubt = END_BAD_FRAME;
			continue;
		}

		u32 gap = restarts || guessed ? unknown(r, native_reasons[doubt ? doubt : END_NO_CFI], true)
		                              : 0;

		vec_push(&r->native, (struct merge_native){entry->native.sp, named.frame, gap,
		                                           interpreter_of(mapping), named.role, restarts});
		mapping->used = sample->head->time;
		summary.may_change |= !mapping->module || !mapping->module->is_elf ||
		                      mapping->module->state != MODULE_LOADED;
		summary.evals += named.role == MERGE_EVAL;
		summary.has_greenlet |= named.role >= MERGE_GREENLET_START;
		/* A function without a frame pointer of its own leaves its caller's, and so hides its caller.
		 */
		guessed = entry->native.flags & NATIVE_GUESSED && mapping->module && !named.has_frame_pointer;
		doubt = i < sample->frames_by_kernel && mapping->born > sample->head->mappings_at
		                ? END_REMAPPED
		                : END_COMPLETE;
	}
	if (doubt || sample->native_end)
		summary.cut = unknown(r, native_reasons[doubt ? doubt : sample->native_end], true);
	return summary;
}

static u32 task_marker(struct resolver *r, const struct target *target, const union stack_entry *entry)
{
	if (entry->python.kind == PY_TASK_NUMBERED && !r->keeps_task_numbers) {
		r->task = r->task ? r->task : profile_add_string(r->profile, "Task");
		return profile_add_marker(r->profile, MARKER_TASK, DEFAULT_TASK);
	}

	const struct py_code *code = code_cache_find(&target->codes, entry->python.value);
	SCOPED(mem_release)
	char *name = entry->python.kind == PY_TASK_NUMBERED
	                     ? mem_format("Task-%" PRIu64, (u64)entry->python.value)
	                     : mem_string(code && code->name ? code->name : "?");
	SCOPED(mem_release) char *text = mem_format("[task %s]", name);

	r->task = r->task ? r->task : profile_add_string(r->profile, name);
	return profile_add_marker(r->profile, MARKER_TASK, text);
}

/* Most callbacks have nothing to do with awaiting. */
static bool hides_awaiter(const struct target *target, const struct runtime *runtime, u64 tag)
{
	bool lacks_route = tag && await_route_is_known(code_cache_find(&target->codes, tag));

	target_runtime(target, runtime->walk.code_type)->tasks.lacks_route |= lacks_route;
	return lacks_route || !tag;
}

static void name_python(struct resolver *r, const struct target *target, const struct runtime *runtime,
                        const union stack_entry *entries, const struct python_chain *chain)
{
	size_t awaiting = 0; /* How many suspended frames end the list. */
	size_t after_task = 0;

	for (const union stack_entry *entry = entries; entry < entries + chain->entries; entry++) {
		if (entry->python.kind == PY_ASKERS)
			break;

		bool is_awaiter = entry->python.kind > PY_PIN && entry->python.kind <= PY_AWAITER_UNREAD;
		struct merge_python named = {.idle = is_awaiter || entry->python.kind == PY_FRAME_IDLE,
		                             .is_awaiter = is_awaiter};
		bool is_task = entry->python.kind == PY_TASK || entry->python.kind == PY_TASK_NUMBERED;

		if (entry->python.kind == PY_CLASS)
			vec_last(&r->python).frame =
			        classes_name(&r->frames.classes, r->profile, target, runtime, entry - 1,
			                     entries + chain->entries, vec_last(&r->python).frame);
		if (entry->python.kind == PY_CLASS || entry->python.kind == PY_CLASS_ADDRESS)
			continue;
		if (entry->python.kind == PY_AWAITER_UNREAD &&
		    !hides_awaiter(target, runtime, entry->python.value))
			continue;
		if (entry->python.kind == PY_AWAITER_UNREAD)
			named.frame = unknown(
			        r, entry->python.value ? MARKER_AWAITER_UNREAD : MARKER_AWAITS_CHANGED,
			        false);
		else if (entry->python.kind == PY_PIN)
			named.pin = entry->python.value | !entry->python.value;
		else if (is_task)
			named.frame = task_marker(r, target, entry);
		else if ((r->doubted_at && !presumed_holds(target, entry, r->doubted_at)) ||
		         !(named.frame = frames_python(&r->frames, target, runtime, entry->python.value,
		                                       entry->python.offset)))
			named.frame = unknown(r, MARKER_NAME_UNREADABLE, false);
		named.is_compiled = r->profile->frames.items[named.frame].flags & FRAME_COMPILED;
		awaiting = entry->python.kind == PY_AWAITING ? awaiting + 1 : 0;
		if (awaiting)
			vec_insert(&r->python, r->python.len - (awaiting - 1), named);
		else
			vec_push(&r->python, named);
		after_task = is_task ? r->python.len : after_task;
	}
	if (chain->flags & CHAIN_MORE_WAITERS && after_task)
		vec_insert(&r->python, after_task,
		           (struct merge_python){
		                   .frame = profile_add_marker(r->profile, MARKER_SEVERAL_WAITERS, NULL),
		                   .idle = true,
		                   .is_awaiter = true});
}

static enum marker_kind chain_reason(const struct python_chain *chain)
{
	if (chain->end == END_TOO_DEEP)
		return MARKER_TRUNCATED;
	return chain->end == END_UNREADABLE ? MARKER_FRAMES_UNREADABLE : MARKER_CHAIN_BROKEN;
}

static struct merge_chain describe_chain(struct resolver *r, const struct runtime *runtime,
                                         const struct python_chain *chain, size_t first)
{
	const struct py_layout *layout = &runtime->interpreter->table.walk;
	struct merge_chain merged = {
	        .count = r->python.len - first,
	        .interpreter = runtime->interpreter,
	        .method = layout->has.interpreter_frames ? MERGE_BY_ADDRESS
	                  : layout->has.pins             ? MERGE_BY_PIN_COUNT
	                                                 : MERGE_BY_EVAL_COUNT,
	        .may_be_nested = chain->flags & CHAIN_NESTED,
	};

	/* The walker expects a chain to end with a pin, and a compiled program's outermost frame has none. */
	bool is_compiled = merged.count && vec_last(&r->python).is_compiled;

	if (chain->end && !(chain->end == END_BAD_FRAME && is_compiled))
		merged.cut = unknown(r, chain_reason(chain), false);
	return merged;
}

/* A pin's distance from its frame's top is the same in every activation, so one sighting is enough. */
static void learn_anchor(struct resolver *r, struct anchor_search *anchor, const struct raw_sample *sample,
                         const struct merge_chain *chain)
{
	const struct merge_python *entry = chain->entries;

	for (size_t i = 1; i + 1 < r->native.len && !r->cuts.len; i++) {
		const struct merge_native *frame = &r->native.items[i];

		while (entry < chain->entries + chain->count && entry->pin < frame->sp)
			entry++;
		if (entry == chain->entries + chain->count)
			return;
		if (frame->interpreter != chain->interpreter || entry->pin >= frame[1].sp ||
		    sample->native[i].native.flags)
			continue;
		anchor->found =
		        (struct eval_anchor){sample->native[i].native.pc, (s64)(frame[1].sp - entry->pin)};
		anchor->is_seen = true;
		return;
	}
}

static size_t name_chains(struct resolver *r, struct target *target, const struct raw_sample *sample,
                          struct merge_chain *chains)
{
	const union stack_entry *entries = sample->python;
	size_t count = 0;
	size_t first = 0;

	r->python.len = 0;
	for (const struct python_chain *chain = sample->head->chains;
	     chain < sample->head->chains + sample->head->chain_count; chain++) {
		const struct runtime *runtime = target_runtime(target, chain->code_type);

		if (runtime && !runtime_problem(runtime)) {
			name_python(r, target, runtime, entries, chain);
			chains[count++] = describe_chain(r, runtime, chain, first);
			first = r->python.len;
		}
		entries += chain->entries;
	}
	vec_reserve(&r->python, 0);
	for (size_t i = 0; i < count; i++)
		chains[i].entries = i ? chains[i - 1].entries + chains[i - 1].count : r->python.items;
	return count;
}

/*
 * Code from CPython's JIT stores its place in the frame only before a call that may run other code, so
 * meanwhile the frame names some earlier line. A call that has left the interpreter and libc is of that kind.
 */
static void doubt_line_under_jit(struct resolver *r)
{
	bool is_generated = false;

	vec_for(native, &r->native) {
		const struct profile_frame *frame = &r->profile->frames.items[native->frame];
		const struct profile_object *object = &r->profile->objects.items[frame->object];

		is_generated = strcmp(profile_string(r->profile, object->path), ANONYMOUS_CODE) == 0;
		if (native->role == MERGE_EVAL || object->role == OBJECT_OTHER)
			break;
	}
	vec_for(python, &r->python) {
		if (!is_generated || python->pin)
			continue;
		if (r->profile->frames.items[python->frame].kind == FRAME_PYTHON)
			python->frame = frames_without_line(&r->frames, python->frame);
		return;
	}
}

static u32 push_frame(struct resolver *r, size_t depth, u32 frame)
{
	if (depth >= r->last_frames.len || r->last_frames.items[depth] != frame) {
		u32 caller = depth ? r->last_stacks.items[depth - 1] : r->last_base;

		r->last_frames.len = r->last_stacks.len = depth;
		vec_push(&r->last_frames, frame);
		vec_push(&r->last_stacks, profile_add_stack(r->profile, caller, frame));
	}
	return r->last_stacks.items[depth];
}

/* At a tracepoint, the innermost kernel frames are our own program's and the tracepoint's. */
static bool is_tracing(struct resolver *r, u32 frame)
{
	static const char *const names[] = {"bpf_prog_*",
	                                    "bpf_trace_run*",
	                                    "__bpf_trace_*",
	                                    "__traceiter_*",
	                                    "bpf_get_stack*",
	                                    "[[]unknown]",
	                                    NULL};
	u8 *verdict = hashmap_put(&r->tracing, &frame);

	if (!*verdict)
		*verdict =
		        1 + text_matches_any(profile_string(r->profile, r->profile->frames.items[frame].name),
		                             names);
	return *verdict - 1;
}

static u32 intern(struct resolver *r, const struct raw_sample *sample, u32 base)
{
	const struct sample_event *head = sample->head;
	size_t innermost = 0;
	size_t depth = 0;
	u32 stack = base;

	if (base != r->last_base)
		r->last_frames.len = 0;
	r->last_base = base;
	for (size_t i = r->merger.frames.len; i--;)
		stack = push_frame(r, depth++, r->merger.frames.items[i]);
	while ((head->flags & SAMPLE_BLOCKS || head->event) && innermost + 1 < head->kernel_frames &&
	       is_tracing(r, frames_kernel(&r->frames, sample->kernel[innermost] - 1)))
		innermost++;
	for (size_t i = head->kernel_frames; i-- > innermost;)
		stack = push_frame(
		        r, depth++,
		        frames_kernel(&r->frames, sample->kernel[i] - (i || head->flags & SAMPLE_BLOCKS)));
	return stack;
}

static bool prepare(struct resolver *r, struct target *target, struct raw_sample *sample,
                    struct anchor_search *anchor, bool forced)
{
	bool ready = !sample->registers || user_walk_finish(r->walker, target, sample, anchor, forced);

	/* Tables first: until BPF has one, each sample costs a stack copy, and kernel symbols are slow to
	 * load. */
	return (ready && (!sample->head->kernel_frames ||
	                  modules_require(r->modules, r->modules->kernel, 0) || r->modules->is_full)) ||
	       forced;
}

/* Leaves the frames in the merger. Returns whether the two walks simply paired up, with nothing in doubt. */
static bool name_and_merge(struct resolver *r, struct target *target, const struct raw_sample *sample,
                           u64 now, struct anchor_search *anchor)
{
	struct merge_chain chains[MAX_CHAINS];

	r->cuts.len = r->task = 0;

	size_t chain_count = name_chains(r, target, sample, chains);
	struct native_summary native = name_native(r, target, sample, now);

	/* A child of vfork runs on its parent's stack. One of posix_spawn has its own, with no Python on it.
	 * Where the native stack does not tell which, the Python frames are left out. */
	if (chain_count && sample->head->chains[0].flags & CHAIN_BORROWED && !native.evals)
		chain_count = r->task = 0;

	const struct runtime *runtime = target_main_runtime(target);
	struct merge_input input = {r->native.items, r->native.len, native.cut, r->gc_marker,
	                            chains,          chain_count,   0,          0};

	if (target->has_jit)
		doubt_line_under_jit(r);
	if (chain_count == 1 && !chains[0].cut && !native.has_greenlet && !merge_pairs_up(&input, &chains[0]))
		chains[0].cut = unknown(r, MARKER_CHAIN_BROKEN, false);
	for (size_t i = 0; i < chain_count; i++)
		chains[i].may_be_nested |= native.has_greenlet && chains[i].method == MERGE_BY_EVAL_COUNT;
	if (chain_count == 1 && !anchor->is_seen)
		learn_anchor(r, anchor, sample, &chains[0]);
	if (native.has_greenlet) {
		input.greenlet_root = frames_marker(&r->frames, MARKER_GREENLET, true);
		input.greenlet_switch = unknown(r, MARKER_GREENLET_SWITCH, true);
	}
	merge_stacks(&r->merger, &input);
	if (sample->head->unnamed_type)
		vec_push(&r->merger.frames, unknown(r, MARKER_AWAITER_UNREAD, false));
	if (!chain_count && native.evals && runtime && !runtime_problem(runtime))
		vec_push(&r->merger.frames,
		         unknown(r,
		                 sample->head->flags & SAMPLE_NO_CONFIG || !sample->frames_by_kernel
		                         ? MARKER_PYTHON_NOT_READY
		                         : MARKER_NO_THREAD_STATE,
		                 false));
	if (chain_count != 1 || r->cuts.len || r->task || target->has_jit || native.may_change ||
	    chains[0].may_be_nested || r->python.len != sample->head->python_entries ||
	    !r->merger.starts.len || vec_last(&r->python).is_compiled)
		return false;
	/* Where pins come last, no part of the chain stands alone. */
	if (chains[0].method != MERGE_BY_EVAL_COUNT)
		return chains[0].method == MERGE_BY_ADDRESS &&
		       vec_last(&r->merger.starts).native < r->native.len;
	vec_for(frame, &r->python)
		if (frame->idle)
			return false;
	return native.evals == r->python.len;
}

/* Goes on from the part that this sample shares with its thread's last, if the rest pairs up by itself. */
static u32 build_stack(struct resolver *r, struct target *target, const struct raw_sample *sample, u64 now,
                       struct anchor_search *anchor)
{
	struct sample_event head = *sample->head;
	struct trunk *trunk = &r->trunks[head.tid % COUNT(r->trunks)];
	/* Once a second all is resolved afresh, which also notes that its mappings are in use. */
	u64 key[] = {target->serial, (u64)r->epoch << 32 | (u32)(head.time / NS_PER_S), head.mappings_at,
	             target->mapped_at};
	bool is_plain = head.chain_count == 1 && !head.chains[0].end && !sample->native_end &&
	                !r->doubted_at && head.time > target->mapped_at;
	struct fork base = is_plain ? trunk_share(trunk, key, sample) : (struct fork){0};
	struct raw_sample part = *sample;

	head.chains[0].entries -= base.python;
	head.python_entries -= base.python;
	part.native_frames -= base.native;
	part.head = &head;

	bool pairs_up = name_and_merge(r, target, &part, now, anchor);

	if (r->frames.lacks_note && r->frames.may_wait)
		return 0;
	if (base.stack && (!pairs_up || part.native[part.native_frames - 1].native.flags)) {
		name_and_merge(r, target, sample, now, anchor);
		return intern(r, sample, 0);
	}

	u32 stack = intern(r, &part, base.stack);

	if (pairs_up && is_plain && !r->frames.lacks_note)
		trunk_extend(trunk, base, &part, &r->merger, r->last_stacks.items);
	return stack;
}

static u32 add_named(struct resolver *r, u32 base)
{
	for (size_t i = r->python.len; i--;)
		base = profile_add_stack(r->profile, base, r->python.items[i].frame);
	return base;
}

static bool has_marker(const struct profile *profile, u32 stack, enum marker_kind kind)
{
	while (stack && profile_leaf(profile, stack)->marker != kind)
		stack = profile->stacks.items[stack].caller;
	return stack;
}

/* A pool's thread that runs a job, for which BPF has found no asker. */
static void ask_for_job_route(const struct target *target, struct runtime *runtime,
                              const union stack_entry *entries, size_t count)
{
	for (size_t i = count - MIN(count, OUTER_ENTRIES); i < count; i++)
		runtime->tasks.lacks_job_route |=
		        entries[i].python.kind == PY_FRAME &&
		        await_route_runs_jobs(code_cache_find(&target->codes, entries[i].python.value));
}

static u32 name_askers(struct resolver *r, struct target *target, const struct raw_sample *sample, u32 own)
{
	struct python_chain chain = sample->head->chains[0];
	struct runtime *runtime =
	        sample->head->chain_count == 1 ? target_runtime(target, chain.code_type) : NULL;
	const union stack_entry *start = sample->python;

	if (!runtime || !r->follows_askers || chain.end || !asyncio_is_found(runtime))
		return 0;
	while (start < sample->python + chain.entries && start->python.kind != PY_ASKERS)
		start++;
	if (start == sample->python + chain.entries) {
		if (sample->head->pid != sample->head->tid)
			ask_for_job_route(target, runtime, sample->python, chain.entries);
		return 0;
	}

	bool is_greenlet = start->python.value == HANDED_TO_GREENLET;

	chain.entries -= (u16)(start + 1 - sample->python);
	r->python.len = 0;
	name_python(r, target, runtime, start + 1, &chain);
	/* The way from a job's future, as through shield(), is no task's, and so is learnt from the threads.
	 */
	runtime->tasks.lacks_job_route |= runtime->tasks.lacks_route;
	if (!is_greenlet || !r->python.len)
		return add_named(r, 0);
	/* Otherwise the task runs on another thread. */
	if (!known_is(r->profile, r->python.items->frame, KNOWN_SWITCHES_TO_GREENLET) ||
	    !has_marker(r->profile, own, MARKER_GREENLET))
		return 0;
	return profile_add_stack(r->profile, add_named(r, 0),
	                         profile_add_marker(r->profile, MARKER_FOR_COROUTINE, NULL));
}

bool resolve_stack(struct resolver *r, struct target *target, struct raw_sample sample, u64 now, bool forced,
                   struct resolution *result)
{
	enum presumption presumption = presumed_settle(r->walker, target, &sample, now, forced);

	result->anchor = target->anchor;
	if (presumption == PRESUMPTION_OPEN || !prepare(r, target, &sample, &result->anchor, forced))
		return false;
	result->presumption = presumption;
	r->doubted_at = presumption == PRESUMPTION_FAILS ? sample.head->time : 0;
	frames_begin(&r->frames, !forced);
	if (r->epoch != r->profile->epoch) {
		r->epoch = r->profile->epoch;
		r->gc_marker = profile_add_marker(r->profile, MARKER_GC, NULL);
		r->last_frames.len = 0;
		hashmap_free(&r->tracing);
	}
	result->stack = build_stack(r, target, &sample, now, &result->anchor);
	if (r->frames.lacks_note && !forced)
		return false;
	if (r->frames.lines.chains.len)
		result->stack = native_lines_apply(&r->frames.lines, r->profile, result->stack);
	result->task = r->task;
	result->cut = first_cut_shown(r);
	result->asker = name_askers(r, target, &sample, result->stack);
	return !r->frames.lacks_note || forced;
}

struct resolution resolve_chain(struct resolver *r, struct target *target, struct runtime *runtime,
                                const struct chain_copy *chain, u32 base)
{
	struct python_chain head = {
	        .entries = (u16)chain->links.len, .end = chain->end, .flags = chain->flags};
	VEC(union stack_entry) entries = {0};

	vec_reserve(&entries, chain->links.len);
	vec_for(link, &chain->links)
		vec_push(&entries, link->entry);
	frames_begin(&r->frames, false);
	r->python.len = r->cuts.len = r->task = r->doubted_at = 0;
	name_python(r, target, runtime, entries.items, &head);
	if (head.end)
		base = profile_add_stack(r->profile, base, unknown(r, chain_reason(&head), false));
	vec_free(&entries);
	return (struct resolution){.stack = add_named(r, base), .task = r->task};
}
