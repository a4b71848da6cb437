#include "tables/request_costs.h"

#include "known/code.h"
#include "reading/marks.h"

/* A slow request takes this much longer than the median, and is among the slowest one in so many. */
#define SLOW_FACTOR 1.5
#define SLOW_MARGIN (2 * NS_PER_MS)
#define SLOWEST_PARTS 50
#define FEWEST_SLOW 3

enum group {
	UNSAMPLED,
	USUAL,
	MIDDLE,
	SLOW,
};

struct member {
	u32 row;
	u32 group;
};

/* What a total is to a request. */
struct spent {
	u32 line;
	struct activity on;
	bool counts;
};

struct tally {
	struct endpoints *endpoints;
	struct member *members;     /* By request. */
	VEC(struct spent) spent[2]; /* By total, and by awaited total. */
	u64 (*sizes)[SLOW + 1];     /* By row. */
};

static void choose_groups(struct tally *t, u32 index)
{
	struct endpoint *row = &t->endpoints->rows.items[index];
	const struct request *all = t->endpoints->reading->dataset->requests.all.items;
	u64 threshold = MAX((u64)(SLOW_FACTOR * (double)row->median), row->median + SLOW_MARGIN);
	u64 *sizes = t->sizes[index];

	for (size_t i = row->requests.len; i--;) {
		const struct request *request = &all[row->requests.items[i]];
		enum group group = request->duration < threshold ? USUAL
		                   : sizes[SLOW] < MAX(row->requests.len / SLOWEST_PARTS, FEWEST_SLOW)
		                           ? SLOW
		                           : MIDDLE;

		if (request->kind == REQUEST_GUESSED || row->is_quick || (!request->count && group != SLOW))
			continue;
		t->members[row->requests.items[i]] = (struct member){index, group};
		sizes[group]++;
		row->slow_mean += group == SLOW ? (double)request->duration : 0;
		row->usual_mean += group == USUAL ? (double)request->duration : 0;
	}
	row->slow_count = sizes[USUAL] ? sizes[SLOW] : 0;
	row->slow_mean /= (double)MAX(sizes[SLOW], 1);
	row->usual_mean /= (double)MAX(sizes[USUAL], 1);
}

static struct spent judge(struct profile *profile, const struct read_total *total, bool is_awaited)
{
	static const char *const kinds[] = {[STATE_RUNNING] = "",
	                                    [STATE_RUNNABLE] = WAIT_FOR_CPU,
	                                    [STATE_SLEEPING] = "unknown",
	                                    [STATE_GIL_WAIT] = WAIT_FOR_GIL};
	struct spent spent = {view_line(profile, marks_charged_frame(profile, total->stack)),
	                      {profile_label(profile, total->labels, LABEL_WAIT),
	                       profile_label(profile, total->labels, LABEL_PEER)},
	                      true};
	u32 python = profile_python_part(profile, total->stack);
	const char *kind = is_awaited ? "await" : kinds[total->state];

	if (is_awaited && known_in_stack(profile, python, KNOWN_AWAITS_THREAD)) {
		/* The thread's own samples say how that time went. Before it there is the wait for a free
		 * one. */
		spent.counts = !known_is(profile, profile->stacks.items[python].frame, KNOWN_AWAITS_THREAD);
		kind = "thread pool";
	}
	spent.on.kind = spent.on.kind ? spent.on.kind : profile_add_string(profile, kind);
	return spent;
}

static void judge_totals(struct tally *t)
{
	const struct reading *reading = t->endpoints->reading;

	for (int is_awaited = 0; is_awaited < 2; is_awaited++) {
		vec_cover(&t->spent[is_awaited],
		          is_awaited ? reading->dataset->awaited.totals.len : reading->dataset->totals.len);
		vec_for(total, is_awaited ? &reading->awaited : &reading->totals)
			if (profile_label(reading->profile, total->labels, LABEL_ENDPOINT))
				t->spent[is_awaited].items[total->source] = judge(
				        reading->profile, total,
				        is_awaited || reading->profile->threads.items[total->thread].task);
	}
}

static int by_cost(const void *left, const void *right)
{
	const struct endpoint_cost *a = left;
	const struct endpoint_cost *b = right;

	if (a->time != b->time || a->trips != b->trips)
		return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(b->trips, a->trips);
	return memcmp(&a->on, &b->on, sizeof(a->on));
}

static int by_extra(const void *left, const void *right)
{
	const struct slow_cause *a = left;
	const struct slow_cause *b = right;

	return a->extra != b->extra ? COMPARE(b->extra, a->extra) : COMPARE(a->line, b->line);
}

static double share_of_one(const struct tally *t, u32 row)
{
	return 1 / (double)MAX(t->sizes[row][USUAL] + t->sizes[row][MIDDLE] + t->sizes[row][SLOW], 1);
}

static void add_parts(struct tally *t, struct hashmap *costs, struct hashmap *causes)
{
	vec_for(part, &t->endpoints->reading->dataset->requests.parts) {
		struct member member = t->members[part->request];
		struct spent spent = t->spent[part->is_awaited].items[part->total];
		double time = (double)part->weight;

		if (member.group == UNSAMPLED || !spent.counts)
			continue;

		struct endpoint *row = &t->endpoints->rows.items[member.row];
		struct endpoint_cost *cost =
		        spent.on.kind ? hashmap_put(costs, (u32[]){member.row, spent.on.kind, spent.on.peer})
		                      : NULL;

		row->has_costs = true;
		*(cost ? &cost->time : &row->cpu) += time * share_of_one(t, member.row);
		if (member.group != MIDDLE && row->slow_count)
			*(double *)hashmap_put(
			        causes, (u32[]){member.row, spent.line, spent.on.kind, spent.on.peer}) +=
			        (member.group == SLOW ? time : -time) /
			        (double)t->sizes[member.row][member.group];
	}
}

static void add_costs(struct tally *t)
{
	struct endpoints *endpoints = t->endpoints;
	SCOPED(hashmap_free) struct hashmap costs = HASHMAP(u32[3], struct endpoint_cost);
	SCOPED(hashmap_free) struct hashmap causes = HASHMAP(u32[4], double);
	u32 socket = profile_add_string(endpoints->reading->profile, "socket");

	add_parts(t, &costs, &causes);
	vec_for(trips, &endpoints->reading->dataset->requests.trips) {
		struct member member = t->members[trips->request];

		if (member.group != UNSAMPLED)
			((struct endpoint_cost *)hashmap_put(&costs,
			                                     (u32[]){member.row, socket, trips->peer}))
			        ->trips += (double)trips->count * share_of_one(t, member.row);
	}
	hashmap_for(struct endpoint_cost, cost, &costs) {
		const u32 *key = hashmap_key(&costs, cost);

		cost->on = (struct activity){key[1], key[2]};
		vec_push(&endpoints->rows.items[key[0]].costs, *cost);
	}
	hashmap_for(double, extra, &causes) {
		const u32 *key = hashmap_key(&causes, extra);

		if (*extra > 0)
			vec_push(&endpoints->rows.items[key[0]].causes,
			         (struct slow_cause){key[1], {key[2], key[3]}, *extra});
	}
}

/* Samples are few, and so may add up to more than the time that was measured. */
static void fit_to_duration(struct endpoint *row)
{
	double sum = row->cpu;

	vec_for(cost, &row->costs)
		sum += cost->time;

	double factor = sum > row->mean && row->count ? row->mean / sum : 1;

	row->cpu *= factor;
	vec_for(cost, &row->costs)
		cost->time *= factor;
	vec_for(cause, &row->causes)
		cause->extra = MIN(cause->extra, row->slow_mean - row->usual_mean);
}

void request_costs_add(struct endpoints *endpoints)
{
	if (!endpoints->rows.len)
		return;

	struct tally t = {endpoints,
	                  mem_alloc(endpoints->reading->dataset->requests.all.len, sizeof(*t.members)),
	                  .sizes = mem_alloc(endpoints->rows.len, sizeof(*t.sizes))};

	for (u32 i = 0; i < endpoints->rows.len; i++)
		choose_groups(&t, i);
	judge_totals(&t);
	add_costs(&t);
	vec_for(row, &endpoints->rows) {
		vec_sort(&row->costs, by_cost);
		vec_sort(&row->causes, by_extra);
		fit_to_duration(row);
	}
	free(t.members);
	free(t.sizes);
	vec_free(&t.spent[0]);
	vec_free(&t.spent[1]);
}
