#include "export/stack_dump.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

static const struct profile_process *process_of(const struct profile *profile,
                                                const struct dumped_stack *stack)
{
	return &profile->processes.items[profile->threads.items[stack->sample.thread].process];
}

/* The state has a place of its own here, so its marker goes. */
static u32 shown_stack(struct view *view, const struct dumped_stack *dumped)
{
	u32 stack = dumped->sample.stack;
	enum marker_kind leaf = profile_leaf(view->profile, stack)->marker;

	if (leaf == MARKER_SLEEPING || leaf == MARKER_RUNNABLE || leaf == MARKER_GIL_WAIT)
		stack = view->profile->stacks.items[stack].caller;
	return view_stack(view, dumped->sample.thread, stack);
}

static const char *task_name(const struct profile *profile, const struct dumped_stack *dumped)
{
	return profile_string(profile, profile->threads.items[dumped->sample.thread].task);
}

static void write_text(struct view *view, const struct dumped_stack *dumped, bool starts_process, FILE *out)
{
	const struct profile *profile = view->profile;
	u32 stack = shown_stack(view, dumped);
	const struct profile_process *process = process_of(profile, dumped);

	if (starts_process)
		fprintf(out, "Process %u: %s%s%s%s%s%s%.12s\n", process->pid,
		        profile_string(profile, process->name), process->script ? " " : "",
		        profile_string(profile, process->script), process->python ? ", Python " : "",
		        profile_string(profile, process->python), process->container ? ", container " : "",
		        profile_string(profile, process->container));
	if (dumped->state) {
		fprintf(out, "\nThread %u \"%s\": %s%s\n", profile->threads.items[dumped->sample.thread].tid,
		        profile_thread_name(profile, dumped->sample.thread), dumped->state,
		        dumped->sample.holds_gil                 ? ", holds the GIL"
		        : dumped->sample.state == STATE_GIL_WAIT ? ", waits for the GIL"
		                                                 : "");
	} else {
		fprintf(out, "\nTask \"%s\": suspended\n", task_name(profile, dumped));
	}
	for (; stack; stack = profile->stacks.items[stack].caller) {
		SCOPED(mem_release)
		char *label = profile_frame_text(profile, profile->stacks.items[stack].frame);

		fprintf(out, "    %s\n", label);
	}
}

static void put_frames(yajl_gen json, const struct profile *profile, u32 stack)
{
	static const char *const kinds[FRAME_KIND_COUNT] = {"marker", "python", "native", "kernel"};

	json_put_array(json, "frames");
	for (; stack; stack = profile->stacks.items[stack].caller) {
		const struct profile_frame *frame = profile_leaf(profile, stack);

		yajl_gen_map_open(json);
		json_put_string(json, "kind", kinds[frame->kind]);
		json_put_string(json, "name", profile_string(profile, frame->name));
		if (frame->kind == FRAME_PYTHON) {
			json_put_string(json, "file", profile_string(profile, frame->file));
			json_put_int(json, "line", frame->line);
		} else if (frame->kind == FRAME_NATIVE) {
			json_put_string(json, "object",
			                profile_string(profile, profile->objects.items[frame->object].path));
		}
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

static void put_stack(yajl_gen json, struct view *view, const struct dumped_stack *dumped)
{
	const struct profile *profile = view->profile;
	u32 stack = shown_stack(view, dumped);

	yajl_gen_map_open(json);
	if (dumped->state) {
		json_put_int(json, "tid", profile->threads.items[dumped->sample.thread].tid);
		json_put_string(json, "name", profile_thread_name(profile, dumped->sample.thread));
		json_put_string(json, "state", dumped->state);
		json_put_bool(json, "holds_gil", dumped->sample.holds_gil);
		json_put_bool(json, "waits_for_gil", dumped->sample.state == STATE_GIL_WAIT);
	} else {
		json_put_string(json, "name", task_name(profile, dumped));
	}
	put_frames(json, profile, stack);
	yajl_gen_map_close(json);
}

static void put_process(yajl_gen json, struct view *view, const struct dumped_stack *stacks, size_t count)
{
	const struct profile *profile = view->profile;
	const struct profile_process *process = process_of(profile, stacks);
	size_t at = 0;

	yajl_gen_map_open(json);
	json_put_int(json, "pid", process->pid);
	json_put_string(json, "name", profile_string(profile, process->name));
	json_put_string(json, "script", process->script ? profile_string(profile, process->script) : NULL);
	json_put_string(json, "python", process->python ? profile_string(profile, process->python) : NULL);
	json_put_string(json, "container",
	                process->container ? profile_string(profile, process->container) : NULL);
	json_put_array(json, "threads");
	while (at < count && stacks[at].state)
		put_stack(json, view, &stacks[at++]);
	yajl_gen_array_close(json);
	json_put_array(json, "tasks");
	while (at < count)
		put_stack(json, view, &stacks[at++]);
	yajl_gen_array_close(json);
	yajl_gen_map_close(json);
}

void stack_dump_write(struct view *view, const struct dumped_stack *stacks, size_t count, bool as_json,
                      FILE *out)
{
	const counter_vec *counters = &view->profile->counters;
	SCOPED(text_vec_free) text_vec warnings = {0};
	yajl_gen json = as_json ? json_open(out, true) : NULL;

	if (json) {
		yajl_gen_map_open(json);
		json_put_array(json, "processes");
	}
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && process_of(view->profile, &stacks[end])->pid ==
		                              process_of(view->profile, &stacks[first])->pid)
			end++;
		if (json)
			put_process(json, view, stacks + first, end - first);
		else if (first)
			fputc('\n', out);
		for (size_t i = first; i < end && !json; i++)
			write_text(view, &stacks[i], i == first, out);
	}
	if (json) {
		yajl_gen_array_close(json);
		counters_put_json(json, counters, counters_get(counters, COUNTER_STACKS));
		yajl_gen_map_close(json);
		json_close(json);
		return;
	}
	counters_warn(counters, counters_get(counters, COUNTER_STACKS), false, &warnings);
	vec_for(warning, &warnings)
		notice("warning: %s", *warning);
}
