#include "tables/cores.h"

#include "known/code.h"
#include "reading/marks.h"

/* A worker counts as busy for a stretch in which it has a tick. */
#define STRETCH_PERIODS 4
#define SHORTEST_STRETCH (40 * NS_PER_MS)
/* Workers never stop quite together. */
#define FEWEST_STRETCHES_ALONE 3

struct busy_worker {
	u64 stretch;
	u32 place;
	u32 pid;
};

void cores_init(struct cores *cores)
{
	*cores = (struct cores){.places = HASHMAP(u32[2], struct cores_row),
	                        .busy = HASHMAP(struct busy_worker, bool)};
}

void cores_free(struct cores *cores)
{
	hashmap_free(&cores->places);
	hashmap_free(&cores->busy);
	vec_free(&cores->rows);
}

/* A worker that calls a native pool is itself working for someone. */
static u32 first_caller(const struct profile *profile, u32 stack)
{
	for (u32 at = stack; at; at = profile->stacks.items[at].caller)
		if (marker_hands_on(profile_leaf(profile, at)->marker))
			stack = profile->stacks.items[at].caller;
	return stack;
}

static u64 stretch_length(const struct profile *profile)
{
	return MAX(STRETCH_PERIODS * profile->info.period, SHORTEST_STRETCH);
}

static void add_to_processes(struct cores *cores, struct cores_row *row, const struct profile *profile,
                             const struct sample *sample, u32 place)
{
	u64 period = profile->streams.items[sample->stream].period;
	bool is_worker = profile_leaf(profile, sample->related)->marker == MARKER_WORKER_PROCESS;
	u32 pid = profile->processes.items[profile->threads.items[sample->thread].process].pid;

	if (is_worker && (!known_in_stack(profile, sample->stack, KNOWN_JOB_LOOP) ||
	                  known_in_stack(profile, sample->stack, KNOWN_IMPORT)))
		row->starting += period;
	else if (known_in_stack(profile, sample->stack, KNOWN_PICKLING))
		row->pickling += period;
	if (is_worker)
		hashmap_put(&cores->busy,
		            &(struct busy_worker){sample->time / stretch_length(profile), place, pid});
}

void cores_add(struct cores *cores, const struct dataset *dataset, const struct sample *sample)
{
	const struct profile *profile = &dataset->profile;
	u64 period = profile->streams.items[sample->stream].period;
	bool in_pool = sample->role == ROLE_POOL_CALLER;
	enum marker_kind kind = in_pool ? profile_leaf(profile, sample->related)->marker : MARKER_OTHER;
	bool has_processes = kind == MARKER_WORKER_PROCESS || kind == MARKER_POOL;

	if (!period || sample->state != STATE_RUNNING || kind == MARKER_FOR_COROUTINE)
		return;

	u32 place = profile_python_part(profile,
	                                in_pool ? first_caller(profile, sample->related) : sample->stack);
	struct cores_row *row = hashmap_put(
	        &cores->places,
	        (u32[]){has_processes ? 0 : profile->threads.items[sample->thread].process, place});

	if (has_processes)
		add_to_processes(cores, row, profile, sample, place);
	row->time += period;
	row->in_pools += in_pool ? period : 0;
	/* The timers' ticks come one or two periods apart, since some are passed over. */
	u64 gap = sample->time - MIN(row->covered_to, sample->time);

	row->elapsed += gap <= MAX(period * 5 / 2, period + sample->held_up) ? gap : period + sample->held_up;
	row->covered_to = MAX(row->covered_to, sample->time);
}

static int by_time(const void *left, const void *right)
{
	const struct cores_row *a = left;
	const struct cores_row *b = right;

	return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->line, b->line);
}

static int by_place_and_time(const void *left, const void *right)
{
	const struct busy_worker *a = left;
	const struct busy_worker *b = right;

	return a->place != b->place ? COMPARE(a->place, b->place) : COMPARE(a->stretch, b->stretch);
}

static void count_workers(struct cores *cores, u64 length)
{
	VEC(struct busy_worker) all = {0};
	u64 alone = 0; /* Stretches in a row with one worker, since one with several; plus one. */

	hashmap_for(bool, entry, &cores->busy)
		vec_push(&all, *(const struct busy_worker *)hashmap_key(&cores->busy, entry));
	vec_sort(&all, by_place_and_time);
	for (size_t at = 0, end = 0; at < all.len; at = end) {
		const struct busy_worker *first = &all.items[at];
		struct cores_row *row = hashmap_put(&cores->places, (u32[]){0, first->place});
		bool follows =
		        at && first[-1].place == first->place && first[-1].stretch + 1 == first->stretch;

		while (end < all.len && !by_place_and_time(first, &all.items[end]))
			end++;
		row->workers = MAX(row->workers, (u32)(end - at));
		alone = end - at > 1                                                      ? 1
		        : follows && alone && (alone == 1 || first[-1].pid == first->pid) ? alone + 1
		                                                                          : 0;
		if (alone > FEWEST_STRETCHES_ALONE)
			row->alone +=
			        (alone == FEWEST_STRETCHES_ALONE + 1 ? FEWEST_STRETCHES_ALONE : 1) * length;
	}
	vec_free(&all);
}

void cores_finish(struct cores *cores, const struct reading *reading)
{
	const struct profile *profile = reading->profile;
	SCOPED(hashmap_free) struct hashmap lines = HASHMAP(u32[3], struct cores_row);

	count_workers(cores, stretch_length(profile));
	hashmap_for(struct cores_row, place, &cores->places) {
		u32 stack = ((const u32 *)hashmap_key(&cores->places, place))[1];
		u32 id = marks_charged_frame(profile, stack);
		const struct profile_frame *frame = &profile->frames.items[id];

		if (!id || !marks_in_focus(profile, &reading->view, stack))
			continue;

		struct cores_row *row = hashmap_put(&lines, (u32[]){frame->name, frame->file, frame->line});

		row->line = id;
		row->time += place->time;
		row->in_pools += place->in_pools;
		row->elapsed += place->elapsed;
		row->pickling += place->pickling;
		row->starting += place->starting;
		row->alone += place->alone;
		row->workers = MAX(row->workers, place->workers);
	}
	hashmap_for(struct cores_row, row, &lines)
		if (row->in_pools)
			vec_push(&cores->rows, *row);
	vec_sort(&cores->rows, by_time);
}
