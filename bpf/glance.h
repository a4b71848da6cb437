/*
 * A glance finds what the current thread is working on, for a fraction of the cost of a walk: it follows the
 * Python frames, and reads no names.
 *
 * Two calls of one function often have their frames at one address. But a caller's variables cannot change
 * while its callee runs, so a hash of the callers' variables tells the calls apart.
 */
#pragma once

#include "sample.h"

#define HASHED_CALLERS 6
#define HASHED_WORDS 64
#define MAX_TASK_SLOTS 4096
#define SET_ENTRY 16

static __always_inline struct glance *glance_of(struct walk *w)
{
	return &workspace_of(w)->glance;
}

/* Takes the variables and the value stack of glance.frame, which are glance.size bytes. */
STEP(hash_variables)
{
	struct glance *g = glance_of(w);
	__u64 words = g->size / 8 < HASHED_WORDS ? g->size / 8 : HASHED_WORDS;

	OPAQUE(words);
	if (words > HASHED_WORDS || !env_read(w, w->text, 8 * words, g->frame + w->py.layout.frame_locals))
		return 0;
	ROLLED for (__u64 i = 0; i < HASHED_WORDS && i < words; i++) g->call = mix(g->call, w->text[i]);
	return 0;
}

/* Compares py.code.address and glance.frame with those that stand for a call, a job or a task. */
STEP(recognise_frame)
{
	struct glance *g = glance_of(w);
	struct python_state *py = &w->py;

	ROLLED for (__u32 i = 0; i < MAX_RUNNING_TASKS && i < py->await.running_count; i++)
	{
		if (py->await.running[i].frame == g->frame)
			g->task = py->await.running[i].task;
	}
	ROLLED for (__u32 i = 0; i < MAX_CALL_CODES && i < g->requests.call_count; i++)
	{
		if (g->requests.calls[i] != py->code.address)
			continue;
		g->call = g->frame;
		g->callers = HASHED_CALLERS + 1;
		g->is_job = false;
		g->function = i;
		return 1;
	}
	ROLLED for (__u32 i = 0; i < MAX_JOB_ROUTES && !g->call && py->asyncio.jobs[i].code; i++)
	{
		if (py->asyncio.jobs[i].code != py->code.address)
			continue;
		g->call = g->frame;
		g->callers = g->is_job = 1;
		break;
	}
	return 0;
}

STEP(glance_at_frame)
{
	struct glance *g = glance_of(w);
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;

	g->frame = py->cursor.frame;

	const __u8 *frame = g->frame ? load_frame(w, g->frame) : 0;

	if (!frame)
		return 0;
	py->cursor.frame = FIELD64(frame, layout->frame_previous);
	if (layout->has.entry_frames && FIELD8(frame, layout->frame_owner) >= layout->owner_entry)
		return 1;
	if (layout->has.interpreter_frames && FIELD8(frame, layout->frame_owner) == OWNED_BY_THREAD)
		py->cursor.last_stacked = g->frame;
	py->code.address = FIELD64(frame, layout->frame_code) & ~(__u64)layout->reference_tag;
	g->hash = FIELD32(frame, layout->frame_instr);
	/* An interpreter frame ends where its callee's begins, unless one of them is a generator's. */
	g->size = layout->has.interpreter_frames ? g->callee - g->frame - layout->frame_locals
	                                         : 8 * FIELD64(frame, layout->object_size);
	g->callee = g->outermost = g->frame;
	if (!RUN(recognise_frame, w) && g->callers) {
		g->call = mix(g->call, g->hash);
		if (g->size < READ_GRANULE)
			RUN(hash_variables, w);
	}
	g->callers -= g->callers != 0;
	return 1;
}
REPEATED(glance_at_frames, glance_at_frame, MAX_PYTHON_FRAMES / 64)

static __always_inline __u32 number_of_task(struct walk *w, __u64 task)
{
	return read_task_number(w, read_word(w, task + w->py.layout.task_name)) ? w->py.await.number : 0;
}

/* Returns whether the process has anything that a glance could find. */
STEP(load_requests)
{
	const struct process_config *config = bpf_map_lookup_elem(&configs, &w->sample.pid);
	struct glance *g = glance_of(w);

	g->is_open = g->has_greenlets = false;
	g->call = g->task = g->outermost = 0;
	if (!config || !config->runtime_count || config->valid_at < workspace_of(w)->since) {
		g->requests.wants_looks = g->requests.call_count = 0;
		return 0;
	}
	g->requests = config->requests;
	g->has_greenlets = config->asyncio.uses_greenlets;
	return g->requests.call_count || g->requests.task_set || g->requests.tstate_tasks || g->has_greenlets;
}

/* After load_requests. Sets glance.call, task and outermost; the last only in a process with greenlets. */
STEP(take_glance)
{
	const struct process_config *config = bpf_map_lookup_elem(&configs, &w->sample.pid);
	struct glance *g = glance_of(w);
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;

	if (!config || !load_runtime(w, &config->runtimes[0]))
		return 0;
	bpf_probe_read_kernel(&py->asyncio, sizeof(py->asyncio), &config->asyncio);
	py->chain.end = END_COMPLETE;
	if (RUN(find_tstate, w) == TSTATE_NONE)
		return 0;
	g->is_open = true;
	py->await.running_count = 0;
	RUN(find_running_tasks, w);
	if (!g->requests.call_count && !py->await.running_count && !py->asyncio.jobs[0].code &&
	    !py->asyncio.uses_greenlets)
		return 0;
	py->cursor.frame =
	        layout->has.frame_in_cframe
	                ? read_word(w, FIELD64(w->tstate, layout->tstate_cframe) + layout->cframe_frame)
	                : FIELD64(w->tstate, layout->tstate_frame);
	py->cursor.last_stacked = layout->has.interpreter_frames ? py->cursor.frame : 0;
	w->window.size = g->callee = g->callers = g->is_job = 0;
	glance_at_frames(w);
	/* A task that has switched to a greenlet is running, though it is not on the stack. */
	if (!g->task && !g->call && py->asyncio.uses_greenlets && py->await.running_count == 1)
		g->task = py->await.running[0].task;
	if (g->task)
		g->task = task_key(task_place(g->task), number_of_task(w, g->task));
	if (!py->asyncio.uses_greenlets)
		g->outermost = 0;
	return 0;
}

/* Adds the task in py.await.future, unless it has finished. */
STEP(list_task)
{
	struct glance *g = glance_of(w);
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 task = py->await.future;
	__u64 coroutine = read_word(w, task + layout->task_coro);

	if (coroutine <= 0xffff ||
	    read_word(w, coroutine + layout->object_type) != py->runtime.coroutine_type)
		return 0;

	enum generator_state state = load_generator(w, coroutine);

	if (state == GENERATOR_FINISHED)
		return 0;
	py->code.address = FIELD64(w->small_frame, layout->frame_code) & ~(__u64)layout->reference_tag;

	bool has_started = state == GENERATOR_RUNNING || is_at_await(w);
	__u32 number = number_of_task(w, task);
	__u64 index = g->list.count++;

	g->hash = mix(g->hash, task_key(task_place(task), number) * 2 + has_started);
	OPAQUE(index);
	if (index < MAX_LISTED_TASKS)
		g->list.tasks[index] = (struct listed_task){task, py->code.address, number, has_started};
	return 0;
}

/* Takes one slot of the set, or one link of the list. glance.slots is where that ends. */
STEP(list_next_task)
{
	struct glance *g = glance_of(w);
	__u64 slot = g->slot;

	if (!slot || slot == g->slots || g->list.count > MAX_LISTED_TASKS)
		return 0;
	if (g->requests.tstate_tasks) {
		w->py.await.future = slot - g->requests.task_node;
		g->slot = read_word(w, slot);
	} else {
		if (!window_holds(&w->window, slot, SET_ENTRY) &&
		    !window_fill(w, slot, g->slots - slot < READ_GRANULE ? g->slots - slot : READ_GRANULE))
			return 0;

		const __u8 *entry = window_at(&w->window, slot);

		g->slot += SET_ENTRY;
		/* A slot that has been emptied has the hash -1. */
		if (!LOAD(64, entry) || !~LOAD(64, entry + 8))
			return 1;
		w->py.await.future = read_field(w, LOAD(64, entry), 0);
	}
	RUN(list_task, w);
	return 1;
}
REPEATED(list_next_tasks, list_next_task, MAX_TASK_SLOTS / 64 + 1)

/* After take_glance. Fills glance.list and glance.hash, and returns whether it came to the end. */
STEP(list_tasks)
{
	struct glance *g = glance_of(w);
	const struct py_requests *known = &g->requests;

	g->hash = g->list.count = w->window.size = 0;
	if (known->tstate_tasks) {
		g->slots = w->py.chain.tstate + known->tstate_tasks;
		g->slot = read_word(w, g->slots);
	} else if (known->task_set) {
		__u64 mask = read_word(w, known->task_set + known->set_mask);

		g->slot = read_word(w, known->task_set + known->set_table);
		g->slots = g->slot + SET_ENTRY * (mask + 1);
		g->list.count = mask < MAX_TASK_SLOTS ? 0 : MAX_LISTED_TASKS + 1;
	} else {
		return 0;
	}
	list_next_tasks(w);
	return g->slot == g->slots || g->list.count > MAX_LISTED_TASKS;
}
