/* A speedscope file, sampled or evented. Each of its profiles is taken for a thread. */
#include <math.h>

#include "base/text.h"
#include "foreign/readers.h"
#include "foreign/speedscope_json.h"

struct reader {
	struct stack_list *list;
	id_vec frames; /* By position in the file. */
	id_vec open;   /* Of an evented profile. */
	VEC(u64) values;
	struct profile_process process;
	struct profile_thread thread;
	u64 scale;
};

static void reader_free(struct reader *r)
{
	vec_free(&r->frames);
	vec_free(&r->open);
	vec_free(&r->values);
}

static u32 add_frame(struct profile *profile, struct speedscope_frame frame)
{
	SCOPED(mem_release) char *name = mem_string(frame.name ? frame.name : "?");
	SCOPED(mem_release) char *line = mem_format(":%u", frame.line);

	/* Ours end in their line, since speedscope shows nothing but the name. */
	if (text_ends_with(name, line))
		name[strlen(name) - strlen(line)] = '\0';
	return stack_list_frame(
	        profile, (struct listed_frame){name, frame.file ? frame.file : "", "", .line = frame.line});
}

/* py-spy's is 'Process 12 Thread 13 "name"' or 'Thread 13 "name"', and ours "program: name (12/13)". */
static void find_owner(struct reader *r, const char *name, u32 position)
{
	struct profile *profile = r->list->profile;
	const char *thread = strstr(name, "Thread ");
	const char *quote = strchr(name, '"');
	const char *ids = strrchr(name, '(');
	const char *colon = strstr(name, ": ");

	r->process = (struct profile_process){0};
	r->thread = (struct profile_thread){.tid = position + 1, .comm = profile_add_string(profile, name)};
	if (thread && quote > thread && text_ends_with(quote + 1, "\"")) {
		r->process.pid = text_starts_with(name, "Process ")
		                         ? (u32)strtoull(name + strlen("Process "), NULL, 10)
		                         : 0;
		r->thread.tid = (u32)strtoull(thread + strlen("Thread "), NULL, 0);
		r->thread.comm = profile_add_bytes(profile, quote + 1, strlen(quote) - 2);
	} else if (colon && ids > colon + 2 && strchr(ids, '/')) {
		r->process = (struct profile_process){
		        .pid = (u32)strtoull(ids + 1, NULL, 10),
		        .name = profile_add_bytes(profile, name, (size_t)(colon - name))};
		r->thread.tid = (u32)strtoull(strchr(ids, '/') + 1, NULL, 10);
		r->thread.comm = profile_add_bytes(profile, colon + 2, (size_t)(ids - colon - 3));
	}
}

static bool add_stack(struct reader *r, const u32 *positions, size_t count, double weight)
{
	double value = round(weight * (double)r->scale);

	if (!(value >= 0 && value <= (double)LISTED_LARGEST_SUM))
		return false;
	for (size_t i = 0; value > 0 && i < MIN(count, PROFILE_MAX_DEPTH + 2); i++) {
		if (positions[i] >= r->frames.len)
			return false;
		stack_list_push(r->list, r->frames.items[positions[i]]);
	}
	if (value > 0)
		vec_push(&r->values, (u64)value);
	return stack_list_close(r->list, r->process, r->thread, (u64)value);
}

static bool add_profile(struct reader *r, const struct speedscope_profile *profile)
{
	size_t taken = 0;
	const u32 *first = profile->samples.items;

	vec_for(position, &profile->samples) {
		if (*position != END_OF_SAMPLE)
			continue;
		if (taken == profile->weights.len ||
		    !add_stack(r, first, (size_t)(position - first), profile->weights.items[taken++]))
			return false;
		first = position + 1;
	}
	r->open.len = 0;
	vec_for(event, &profile->events) {
		if (r->open.len ? !add_stack(r, r->open.items, r->open.len, event->at - event[-1].at)
		                : !event->opens)
			return false;
		if (event->opens)
			vec_push(&r->open, event->frame);
		else
			r->open.len--;
	}
	return taken == profile->weights.len;
}

static int by_size(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

int speedscope_read(struct stack_list *list, FILE *file, const char *path, struct error *error)
{
	SCOPED(speedscope_free) struct speedscope_file parsed = {0};
	SCOPED(reader_free) struct reader r = {.list = list};
	int result = speedscope_parse(&parsed, file, path, error);

	if (result)
		return result;
	list->format = "a speedscope profile";
	snprintf(list->event, sizeof(list->event), "bytes");
	vec_for(frame, &parsed.frames)
		vec_push(&r.frames, add_frame(list->profile, *frame));
	vec_for(profile, &parsed.profiles) {
		u32 position = (u32)(profile - parsed.profiles.items);
		enum listed_unit earlier = list->unit;

		r.scale = stack_list_set_unit(list, profile->unit ? profile->unit : "none");
		if (!r.scale || (position && list->unit != earlier))
			return FAIL(error, EINVAL,
			            "profile %u of %s is in '%s', %s; save it alone, in a unit of time",
			            position + 1, path, profile->unit ? profile->unit : "none",
			            r.scale ? "unlike those before it" : "which speedscope does not know");
		find_owner(&r, profile->name ? profile->name : "", position);
		if (!add_profile(&r, profile))
			return FAIL(error, EINVAL,
			            "profile %u of %s has a frame that the file lacks, or weights that do "
			            "not fit its samples; save it again",
			            position + 1, path);
	}
	/* The file has no rate, and the usual weight of a sample is the best sign of it. */
	vec_sort(&r.values, by_size);
	list->period =
	        r.values.len && list->unit == LISTED_NANOSECONDS ? r.values.items[r.values.len / 2] : 0;
	return 0;
}
