#include "sampler/traps.h"

#include "base/clock.h"
#include "python/objects.h"

#define MOST_NAMES 4096
#define MOST_CLASSES 65536
/* Another class may come to have its address. */
#define NAME_LASTS NS_PER_S

struct known_class {
	u64 read_at;
	u64 number; /* Of its name, from 1. */
};

void traps_free(struct traps *traps)
{
	breakpoints_close(&traps->breakpoints);
	hashmap_free(&traps->classes);
	text_vec_free(&traps->names);
}

static enum event_source source_of(const struct traps *traps, const struct sample_event *sample)
{
	const struct event_list *events = traps->breakpoints.events;

	return events && sample->event && sample->event <= events->len
	               ? events->items[sample->event - 1].setting.kind
	               : SOURCE_NONE;
}

static int arm(struct traps *traps, struct target *target, const struct runtime *runtime, struct error *error)
{
	const struct event_list *events = traps->breakpoints.events;
	u64 add_traceback = runtime->interpreter->add_traceback;
	u64 addresses[MAX_EVENTS] = {0};

	for (u32 i = 0; i < events->len; i++) {
		const struct event *event = &events->items[i];

		if (event->setting.kind == SOURCE_RAISE && !add_traceback)
			return FAIL(error, ENOENT,
			            "the event '%s' is a breakpoint on PyTraceBack_Here, and the interpreter "
			            "of process %u has no "
			            "such symbol; use one that is not stripped of its exports",
			            event->name, target->pid);
		addresses[i] =
		        event->setting.kind == SOURCE_RAISE ? runtime->bias + add_traceback : event->config;
	}
	return breakpoints_arm(&traps->breakpoints, addresses, target->pid, target->serial, error);
}

int traps_follow(struct traps *traps, struct tracker *tracker, struct error *error)
{
	if (traps->breakpoints.due == UINT64_MAX)
		return 0;
	tracker_for(target, tracker) {
		const struct runtime *runtime =
		        target->armed_by || target->died ? NULL : target_main_runtime(target);

		if (!runtime || runtime_problem(runtime) || target->verdict != TARGET_WANTED)
			continue;

		int result = arm(traps, target, runtime, error);

		target->armed_by = target->serial;
		target->armed_at = tracker_clock(tracker);
		if (result && !traps->breakpoints.events->is_unasked)
			return result;
	}
	return 0;
}

void traps_tidy(struct traps *traps, struct tracker *tracker, u64 time)
{
	struct breakpoints *breakpoints = &traps->breakpoints;
	SCOPED(hashmap_free) struct hashmap living = HASHMAP(u64, bool);

	if (!breakpoints->armed.len)
		return;
	tracker_for(target, tracker)
		if (!target->died)
			hashmap_put(&living, &target->armed_by);
	for (size_t i = 0; i < breakpoints->armed.len;) {
		if (hashmap_find(&living, &breakpoints->armed.items[i].owner))
			i++;
		else
			breakpoints_disarm(breakpoints, breakpoints->armed.items[i].owner);
	}
	breakpoints_tidy(breakpoints, time);
}

static u64 number_of(struct traps *traps, const char *name)
{
	vec_for(known, &traps->names)
		if (strcmp(*known, name) == 0)
			return (u64)(known - traps->names.items) + 1;
	if (traps->names.len == MOST_NAMES)
		return 0;
	vec_push(&traps->names, mem_string(name));
	return traps->names.len;
}

void traps_meet_sample(struct traps *traps, const struct target *target, struct sample_event *sample)
{
	const struct runtime *runtime =
	        sample->raised ? target_runtime(target, sample->chains[0].code_type) : NULL;

	if (!runtime) {
		sample->raised = 0;
		return;
	}
	if (!traps->classes.len || traps->classes.len == MOST_CLASSES) {
		hashmap_free(&traps->classes);
		traps->classes = HASHMAP(u64[2], struct known_class);
	}

	struct known_class *known = hashmap_put(&traps->classes, (u64[]){target->serial, sample->raised});

	if (sample->time > known->read_at + NAME_LASTS) {
		SCOPED(remote_close) struct remote memory = target_memory(target);
		SCOPED(mem_release)
		char *name = py_type_name(&(struct py_reader){&memory, &runtime->interpreter->table},
		                          sample->raised);

		*known = (struct known_class){sample->time, *name ? number_of(traps, name) : known->number};
	}
	sample->raised = known->number;
}

u64 traps_weight(struct traps *traps, const struct target *target, const struct sample_event *sample,
                 bool forced)
{
	double factor = is_breakpoint(source_of(traps, sample))
	                        ? breakpoints_factor(&traps->breakpoints, sample->time, target->armed_by)
	                        : 1;

	if (factor > 1)
		return (u64)((double)sample->weight * factor + erand48(traps->breakpoints.random));
	return factor > 0 || forced ? sample->weight : 0;
}

u32 traps_stack(const struct traps *traps, struct profile *profile, const struct sample_event *sample,
                u32 stack, u32 *labels)
{
	if (source_of(traps, sample) != SOURCE_RAISE)
		return stack;

	const char *name = sample->raised ? traps->names.items[sample->raised - 1] : "unknown";
	SCOPED(mem_release) char *text = mem_format("[raises %s]", name);
	u32 python = profile_python_part(profile, stack);

	*labels = profile_add_label(profile,
	                            (struct profile_label){0, profile_add_string(profile, LABEL_EXCEPTION),
	                                                   profile_add_string(profile, name)});
	return profile_add_stack(profile, python ? python : stack,
	                         profile_add_marker(profile, MARKER_OTHER, text));
}
