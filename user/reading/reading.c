#include "reading/reading.h"

#include "reading/idle.h"
#include "reading/marks.h"

struct dataset *reading_new_dataset(const struct policy *policy)
{
	struct dataset *dataset = NEW(struct dataset);

	dataset_init(dataset, &policy->filter, policy->keeps_samples);
	dataset->lens = policy_lens(policy);
	dataset->keeps_bins = policy->keeps_bins;
	dataset->watcher = policy->watcher;
	dataset->request_detail = policy->keeps_latency              ? DETAIL_LATENCY
	                          : policy->audience == FOR_PROGRAMS ? DETAIL_TRACE
	                                                             : DETAIL_NONE;
	return dataset;
}

static struct read_total read_total(const struct reading *reading, const struct total *total, u32 source)
{
	return (struct read_total){reading->measure->is_weight ? total->weight : total->count,
	                           total->weight,
	                           total->waits,
	                           source,
	                           total->thread,
	                           total->stack,
	                           total->related,
	                           total->labels,
	                           (u8)total->role,
	                           (u8)total->state,
	                           false,
	                           total->holds_gil};
}

static void keep(struct reading *reading, struct read_total total)
{
	vec_push(&reading->totals, total);
	reading->positions.items[total.source] = (u32)reading->totals.len;
	reading->count += reading->dataset->totals.items[total.source].count;
	reading->weight += total.weight;
	reading->whole += total.value;
}

static void begin(struct reading *reading, struct dataset *dataset, const struct view_options *view)
{
	*reading = (struct reading){dataset, &dataset->profile, dataset_measure(dataset), .view = *view};
	vec_cover(&reading->positions, dataset->totals.len);
}

static void tidy(struct reading *reading, struct tidier *tidier, struct read_total *total)
{
	const struct profile *profile = reading->profile;
	u32 process = profile->threads.items[total->thread].process;
	bool is_python = profile->processes.items[process].python;

	total->stack = tidy_stack(tidier, total->stack, is_python, total->labels);
	reading->roles.items[process] = MAX(reading->roles.items[process], tidier->role);
	total->related = tidy_stack(tidier, total->related, is_python, 0);
}

struct reader {
	struct reading *reading;
	const struct native_lines *lines;
	enum audience audience;
	struct tidier tidier;
	struct idle_judge judge;
	struct hashmap idle_threads;
	struct hashmap idle_stacks; /* Their weights. */
};

/* Returns whether the total passes --focus. */
static bool prepare(struct reader *r, struct read_total *total)
{
	struct reading *reading = r->reading;

	if (r->lines->chains.len) {
		total->stack = native_lines_apply(r->lines, reading->profile, total->stack);
		total->related = native_lines_apply(r->lines, reading->profile, total->related);
	}
	if (!marks_in_focus(reading->profile, &reading->view, total->stack) &&
	    !marks_in_focus(reading->profile, &reading->view, total->related))
		return false;
	if (r->audience == FOR_PEOPLE)
		tidy(reading, &r->tidier, total);
	/* A pool's work is shown as its caller's, so those two stacks become one. */
	if (total->role == ROLE_POOL_CALLER) {
		total->stack = profile_flatten(reading->profile, total->stack, total->role, total->related);
		total->role = total->related = 0;
	}
	return true;
}

static void read_main_total(struct reader *r, u32 source)
{
	struct reading *reading = r->reading;
	const struct total *recorded = &reading->dataset->totals.items[source];
	const struct profile_thread *thread = &reading->profile->threads.items[recorded->thread];
	struct read_total total = read_total(reading, recorded, source);

	if (r->audience == FOR_PEOPLE)
		vec_push(&reading->are_idle, total.idle = idle_is(&r->judge, recorded));

	bool counts = !total.idle || reading->view.show_idle;

	if (!prepare(r, &total)) {
		reading->out_of_focus += counts ? total.weight : 0;
	} else if (counts) {
		keep(reading, total);
	} else {
		reading->idle.weight += total.weight;
		*(u64 *)hashmap_put(&r->idle_stacks, &recorded->stack) += total.weight;
		if (!thread->task)
			hashmap_put(&r->idle_threads, &thread->tid);
	}
}

/* Returns the weight that is left out as idle. */
static u64 read_side_totals(struct reader *r, const struct side_totals *side, read_total_vec *read)
{
	u64 idle = 0;

	vec_for(recorded, &side->totals) {
		struct read_total total =
		        read_total(r->reading, recorded, (u32)(recorded - side->totals.items));
		struct total waiter = *recorded;

		/* A holder's labels say nothing of the waiter. */
		waiter.labels = total.labels = recorded->role == ROLE_LOCK_HOLDER ? 0 : recorded->labels;
		if (!prepare(r, &total))
			continue;
		total.labels = recorded->labels;
		if (r->audience == FOR_PEOPLE && !r->reading->view.show_idle && idle_is(&r->judge, &waiter))
			idle += total.weight;
		else
			vec_push(read, total);
	}
	return idle;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct idle_owner *a = left;
	const struct idle_owner *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->name, b->name);
}

static void name_idle_owners(struct reading *reading, const struct hashmap *stacks)
{
	SCOPED(hashmap_free) struct hashmap owners = HASHMAP(u32, u64);

	hashmap_for(u64, weight, stacks) {
		SCOPED(mem_release)
		char *name = idle_owner(reading->profile, *(const u32 *)hashmap_key(stacks, weight));

		*(u64 *)hashmap_put(&owners, &(u32){profile_add_string(reading->profile, name)}) += *weight;
	}
	hashmap_for(u64, weight, &owners)
		vec_push(&reading->idle.owners,
		         (struct idle_owner){*(const u32 *)hashmap_key(&owners, weight), *weight});
	vec_sort(&reading->idle.owners, heaviest_first);
}

static void read_totals(struct reading *reading, const struct native_lines *lines, enum audience audience)
{
	const struct dataset *dataset = reading->dataset;
	struct reader r = {reading,
	                   lines,
	                   audience,
	                   .tidier = {reading->profile, .folds = reading->view.frames != FRAMES_ALL},
	                   .judge = {.dataset = dataset},
	                   .idle_threads = HASHMAP(u32, bool),
	                   .idle_stacks = HASHMAP(u32, u64)};

	vec_cover(&reading->roles, reading->profile->processes.len);
	for (u32 source = 0; source < dataset->totals.len; source++)
		read_main_total(&r, source);
	reading->idle.awaited = read_side_totals(&r, &dataset->awaited, &reading->awaited);
	read_side_totals(&r, &dataset->held, &reading->held);
	reading->idle.threads = r.idle_threads.len;
	name_idle_owners(reading, &r.idle_stacks);
	tidier_free(&r.tidier);
	idle_judge_free(&r.judge);
	hashmap_free(&r.idle_threads);
	hashmap_free(&r.idle_stacks);
}

void reading_take(struct reading *reading, struct dataset *dataset, const struct policy *policy)
{
	begin(reading, dataset, &policy->view);
	reading->owns_dataset = true;
	if (policy->view.native_lines)
		native_lines_learn_all(&reading->native_lines, reading->profile);
	marks_apply(reading->profile, &policy->view);
	read_totals(reading, &reading->native_lines, policy->audience);
}

int reading_load(struct reading *reading, struct inputs inputs, const struct policy *policy,
                 struct error *error)
{
	struct dataset *dataset = reading_new_dataset(policy);
	int result = dataset_load(dataset, inputs, error);

	*reading = (struct reading){.dataset = dataset, .owns_dataset = true};
	if (result)
		reading_free(reading);
	else
		reading_take(reading, dataset, policy);
	return result;
}

void reading_vary(struct reading *reading, const struct reading *base, const struct view_options *view,
                  enum audience audience)
{
	begin(reading, base->dataset, view);
	read_totals(reading, &base->native_lines, audience);
}

void reading_as_is(struct reading *reading, struct dataset *dataset)
{
	begin(reading, dataset, &(struct view_options){0});
	for (u32 source = 0; source < dataset->totals.len; source++)
		keep(reading, read_total(reading, &dataset->totals.items[source], source));
}

void reading_free(struct reading *reading)
{
	if (reading->owns_dataset) {
		dataset_free(reading->dataset);
		free(reading->dataset);
	}
	vec_free(&reading->totals);
	vec_free(&reading->positions);
	vec_free(&reading->awaited);
	vec_free(&reading->held);
	vec_free(&reading->idle.owners);
	vec_free(&reading->are_idle);
	vec_free(&reading->roles);
	native_lines_free(&reading->native_lines);
	*reading = (struct reading){0};
}

const struct read_total *reading_total_of(const struct reading *reading, const struct sample *sample)
{
	u32 position = reading->positions.items[dataset_position(reading->dataset, total_of(sample))];

	return position ? &reading->totals.items[position - 1] : NULL;
}

bool reading_has_several_processes(const struct reading *reading)
{
	const struct profile *profile = reading->profile;
	u32 first = 0;

	vec_for(total, &reading->totals) {
		u32 pid = profile->processes.items[profile->threads.items[total->thread].process].pid;

		if (first && pid != first)
			return true;
		first = pid;
	}
	return false;
}
