#include "dump/stack_dump.h"

#include <math.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "tables/describe.h"

/* Of the tasks in a group. */
#define MOST_NAMES 3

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

/* A frame as it is shown, with its variables or NULL. */
struct shown_frame {
	u32 frame;
	const struct frame_values *values;
};

typedef VEC(struct shown_frame) shown_frames;

/* Innermost first. The values were read a moment after the stack, so they count as far as the two agree. */
static void list_frames(struct view *view, const struct dumped_stack *dumped, shown_frames *shown)
{
	const struct profile *profile = view->profile;
	u32 stack = shown_stack(view, dumped);
	size_t next = 0;

	shown->len = 0;
	for (; stack; stack = profile->stacks.items[stack].caller)
		vec_push(shown, (struct shown_frame){profile->stacks.items[stack].frame, NULL});
	for (size_t i = shown->len; i--;) {
		const struct profile_frame *frame = &profile->frames.items[shown->items[i].frame];

		/* The view may have hidden some. */
		while (frame->kind == FRAME_PYTHON && next < dumped->values.len && !shown->items[i].values) {
			const struct frame_values *values = &dumped->values.items[next++];

			if (values->first_line == frame->first_line &&
			    strcmp(values->file, profile_string(profile, frame->file)) == 0)
				shown->items[i].values = values;
		}
	}
}

/* Stacks that differ in the names of tasks alone are alike. */
static u32 likeness(struct view *view, const struct dumped_stack *dumped)
{
	struct profile *profile = view->profile;
	id_vec frames = {0};
	u32 stack = 0;

	profile_unfold(profile, shown_stack(view, dumped), &frames);
	vec_for(id, &frames)
		stack = profile_add_stack(profile, stack,
		                          profile->frames.items[*id].marker == MARKER_TASK
		                                  ? profile_add_marker(profile, MARKER_TASK, DEFAULT_TASK)
		                                  : *id);
	vec_free(&frames);
	return stack;
}

static void write_frames(struct view *view, const struct dumped_stack *stacks, const id_vec *group,
                         bool with_values, FILE *out)
{
	struct profile *profile = view->profile;
	shown_frames frames = {0};
	shown_frames others = {0};

	list_frames(view, &stacks[group->items[0]], &frames);
	for (size_t member = 1; member < group->len; member++) {
		list_frames(view, &stacks[group->items[member]], &others);
		for (size_t i = 0; i < frames.len; i++)
			if (frames.items[i].frame != others.items[i].frame)
				frames.items[i].frame =
				        profile_add_marker(profile, MARKER_TASK, DEFAULT_TASK);
	}
	vec_for(shown, &frames) {
		SCOPED(mem_release) char *label = profile_frame_text(profile, shown->frame);

		fprintf(out, "    %s\n", label);
		if (with_values && !shown->values && profile->frames.items[shown->frame].kind == FRAME_PYTHON)
			fputs("        (variables not read: the thread or task had moved on)\n", out);
		for (size_t i = 0; shown->values && i < shown->values->values.len; i++) {
			const struct py_value *value = &shown->values->values.items[i];

			fprintf(out, "        %s %s = %s\n", value->is_argument ? "argument" : "local",
			        value->name, value->text);
		}
	}
	vec_free(&frames);
	vec_free(&others);
}

static const char *label_of(const struct profile *profile, const struct dumped_stack *dumped, const char *key)
{
	u32 value = profile_label(profile, dumped->sample.labels, key);

	return value ? profile_string(profile, value) : NULL;
}

/* 0 if it is not known when the wait began. */
static u64 waited(const struct dumped_stack *dumped)
{
	return dumped->sample.since ? dumped->seen_at - MIN(dumped->sample.since, dumped->seen_at) : 0;
}

static char *wait_text(const struct profile *profile, const struct dumped_stack *dumped)
{
	const char *kind = label_of(profile, dumped, LABEL_WAIT);
	const char *peer = label_of(profile, dumped, LABEL_PEER);
	SCOPED(mem_release) char *time = time_text(waited(dumped));
	char *text = waited(dumped) ? mem_format(" for %s", time) : mem_string("");

	if (kind)
		text_append(&text, " (%s%s%s)", kind, peer ? " " : "", peer ? peer : "");
	return text;
}

static void write_thread(const struct profile *profile, const struct dumped_stack *dumped, FILE *out)
{
	SCOPED(mem_release) char *wait = wait_text(profile, dumped);

	fprintf(out, "Thread %u \"%s\": %s%s%s\n", profile->threads.items[dumped->sample.thread].tid,
	        profile_thread_name(profile, dumped->sample.thread), dumped->state, wait,
	        dumped->sample.holds_gil                 ? ", holds the GIL"
	        : dumped->sample.state == STATE_GIL_WAIT ? ", waits for the GIL"
	                                                 : "");
}

/* `group` has the positions of stacks that are alike. */
static void write_group(struct view *view, const struct dumped_stack *stacks, const id_vec *group,
                        bool with_values, FILE *out)
{
	const struct dumped_stack *first = &stacks[group->items[0]];
	size_t count = group->len;

	fputc('\n', out);
	if (first->owner == OWNER_THREAD) {
		vec_for(member, group)
			write_thread(view->profile, &stacks[*member], out);
		if (count > 1)
			fprintf(out, "  %zu threads with this stack:\n", count);
	} else {
		const struct dumped_stack *oldest = first;

		vec_for(member, group)
			oldest = waited(&stacks[*member]) > waited(oldest) ? &stacks[*member] : oldest;

		SCOPED(mem_release) char *wait = wait_text(view->profile, oldest);

		if (count > 1)
			fprintf(out, "%zu %s", count, first->owner == OWNER_TASK ? "tasks" : "greenlets");
		else
			fputs(first->owner == OWNER_TASK ? "Task" : "Greenlet", out);
		for (size_t i = 0; first->owner == OWNER_TASK && i < MIN(count, MOST_NAMES); i++)
			fprintf(out, "%s \"%s\"", i ? "," : "",
			        task_name(view->profile, &stacks[group->items[i]]));
		fprintf(out, "%s: %s%s%s\n", first->owner == OWNER_TASK && count > MOST_NAMES ? ", ..." : "",
		        first->state, count > 1 && waited(oldest) ? ", the first" : "", wait);
	}
	write_frames(view, stacks, group, with_values, out);
}

static void write_process(struct view *view, const struct dumped_stack *stacks, size_t count,
                          bool with_values, FILE *out)
{
	const struct profile *profile = view->profile;
	const struct profile_process *process = process_of(profile, stacks);
	SCOPED(hashmap_free) struct hashmap positions = HASHMAP(u32[4], u32);
	VEC(id_vec) groups = {0};

	fprintf(out, "Process %u: %s%s%s%s%s%s%.12s\n", process->pid, profile_string(profile, process->name),
	        process->script ? " " : "", profile_string(profile, process->script),
	        process->python ? ", Python " : "", profile_string(profile, process->python),
	        process->container ? ", container " : "", profile_string(profile, process->container));
	for (u32 i = 0; i < count; i++) {
		/* One that has values stands alone. */
		u32 *position =
		        hashmap_put(&positions, (u32[]){stacks[i].owner, likeness(view, &stacks[i]),
		                                        stacks[i].values.len ? i + 1 : 0,
		                                        stacks[i].owner ? stacks[i].sample.labels : 0});

		if (!*position || !groups.len) {
			vec_push(&groups, (id_vec){0});
			*position = (u32)groups.len;
		}
		vec_push(&groups.items[*position - 1], i);
	}
	vec_for(group, &groups) {
		write_group(view, stacks, group, with_values, out);
		vec_free(group);
	}
	vec_free(&groups);
}

static void put_values(yajl_gen json, const struct frame_values *values)
{
	json_put_bool(json, "locals_read", values);
	json_put_array(json, "locals");
	for (size_t i = 0; values && i < values->values.len; i++) {
		yajl_gen_map_open(json);
		json_put_string(json, "name", values->values.items[i].name);
		json_put_string(json, "value", values->values.items[i].text);
		json_put_bool(json, "argument", values->values.items[i].is_argument);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

static void put_frames(yajl_gen json, struct view *view, const struct dumped_stack *dumped, bool with_values)
{
	static const char *const kinds[FRAME_KIND_COUNT] = {"marker", "python", "native", "kernel"};
	const struct profile *profile = view->profile;
	shown_frames frames = {0};

	list_frames(view, dumped, &frames);
	json_put_array(json, "frames");
	vec_for(shown, &frames) {
		const struct profile_frame *frame = &profile->frames.items[shown->frame];

		yajl_gen_map_open(json);
		json_put_string(json, "kind", kinds[frame->kind]);
		json_put_string(json, "name", profile_string(profile, frame->name));
		if (frame->kind == FRAME_PYTHON) {
			json_put_string(json, "file", profile_string(profile, frame->file));
			json_put_int(json, "line", frame->line);
			if (with_values)
				put_values(json, shown->values);
		} else if (frame->kind == FRAME_NATIVE) {
			json_put_string(json, "object",
			                profile_string(profile, profile->objects.items[frame->object].path));
		}
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	vec_free(&frames);
}

static void put_stack(yajl_gen json, struct view *view, const struct dumped_stack *dumped, bool with_values)
{
	const struct profile *profile = view->profile;

	yajl_gen_map_open(json);
	if (dumped->owner == OWNER_THREAD) {
		json_put_int(json, "tid", profile->threads.items[dumped->sample.thread].tid);
		json_put_string(json, "name", profile_thread_name(profile, dumped->sample.thread));
		json_put_string(json, "state", dumped->state);
		json_put_bool(json, "holds_gil", dumped->sample.holds_gil);
		json_put_bool(json, "waits_for_gil", dumped->sample.state == STATE_GIL_WAIT);
	} else if (dumped->owner == OWNER_TASK) {
		json_put_string(json, "name", task_name(profile, dumped));
	}
	json_put_string(json, "wait", label_of(profile, dumped, LABEL_WAIT));
	json_put_string(json, "peer", label_of(profile, dumped, LABEL_PEER));
	json_put_real(json, "waited_ns", waited(dumped) ? (double)waited(dumped) : NAN, 0);
	put_frames(json, view, dumped, with_values);
	yajl_gen_map_close(json);
}

static void put_process(yajl_gen json, struct view *view, const struct dumped_stack *stacks, size_t count,
                        bool with_values)
{
	static const char *const lists[] = {"threads", "tasks", "greenlets"};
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
	for (enum stack_owner owner = 0; owner < COUNT(lists); owner++) {
		json_put_array(json, lists[owner]);
		while (at < count && stacks[at].owner == owner)
			put_stack(json, view, &stacks[at++], with_values);
		yajl_gen_array_close(json);
	}
	yajl_gen_map_close(json);
}

void stack_dump_write(struct view *view, const struct dumped_stack *stacks, size_t count,
                      struct dump_style style, FILE *out)
{
	const counter_vec *counters = &view->profile->counters;
	SCOPED(text_vec_free) text_vec warnings = {0};
	yajl_gen json = style.as_json ? json_open(out, true) : NULL;

	if (json) {
		yajl_gen_map_open(json);
		json_put_array(json, "processes");
	}
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && process_of(view->profile, &stacks[end])->pid ==
		                              process_of(view->profile, &stacks[first])->pid)
			end++;
		if (first && !json)
			fputc('\n', out);
		if (json)
			put_process(json, view, stacks + first, end - first, style.with_values);
		else
			write_process(view, stacks + first, end - first, style.with_values, out);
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
