#include "dump/instant.h"

/* How well a sample tells the instant, best first. */
enum fit {
	COVERS,
	LIKE_ITS_STATE, /* Nearby, and in the state that the thread was in. */
	NEARBY,
	HAS_NO_STACK,
};

struct candidate {
	struct sample sample;
	u32 pid;
	u32 tid;
	enum fit fit;
	u64 distance;
};

typedef VEC(struct candidate) candidate_vec;

static bool has_stack(const struct profile *profile, const struct sample *sample)
{
	u32 stack =
	        sample->state == STATE_RUNNING ? sample->stack : profile->stacks.items[sample->stack].caller;

	return profile_leaf(profile, stack)->marker != MARKER_NOT_SAMPLED;
}

static bool covers(const struct sample *sample, u64 instant)
{
	/* A wait for the GIL comes in parts, one for each holder, and those are not measured. */
	return (sample->is_measured || sample->state == STATE_GIL_WAIT) &&
	       sample->time - sample->weight <= instant && instant < sample->time;
}

static u64 distance_of(const struct sample *sample, u64 instant)
{
	u64 began = sample->time - (sample->state == STATE_RUNNING ? 0 : sample->weight);

	return instant < began ? began - instant : instant - MIN(instant, sample->time);
}

static int best_first(const void *a, const void *b)
{
	const struct candidate *left = a;
	const struct candidate *right = b;

	return left->fit != right->fit ? COMPARE(left->fit, right->fit)
	                               : COMPARE(left->distance, right->distance);
}

static int by_thread(const void *a, const void *b)
{
	const struct candidate *left = a;
	const struct candidate *right = b;

	if (left->pid != right->pid)
		return COMPARE(left->pid, right->pid);
	return left->tid != right->tid ? COMPARE(left->tid, right->tid) : best_first(a, b);
}

static void rank(const struct profile *profile, u64 instant, const sample_vec *samples, candidate_vec *ranked)
{
	/* A thread without an entry was running, which is 0. */
	SCOPED(hashmap_free) struct hashmap states = HASHMAP(u32, u32);

	vec_for(sample, samples)
		if (covers(sample, instant))
			*(u32 *)hashmap_put(&states, &profile->threads.items[sample->thread].tid) =
			        sample->state;
	vec_for(sample, samples) {
		const struct profile_thread *thread = &profile->threads.items[sample->thread];
		enum fit fit = !has_stack(profile, sample)                                   ? HAS_NO_STACK
		               : covers(sample, instant)                                     ? COVERS
		               : sample->state == *(u32 *)hashmap_put(&states, &thread->tid) ? LIKE_ITS_STATE
		                                                                             : NEARBY;

		vec_push(ranked, (struct candidate){*sample, profile->processes.items[thread->process].pid,
		                                    thread->tid, fit, distance_of(sample, instant)});
	}
	vec_sort(ranked, best_first);
}

/* A CPU runs one thread at a time, and a GIL has one holder, so the ticks nearest the instant get them. */
static void share_out(const candidate_vec *ranked, u32 cpus, candidate_vec *chosen)
{
	SCOPED(hashmap_free) struct hashmap threads = HASHMAP(u32, bool);
	SCOPED(hashmap_free) struct hashmap held = HASHMAP(u64, bool);

	vec_for(candidate, ranked) {
		bool *is_shown = hashmap_put(&threads, &candidate->tid);
		bool runs = candidate->sample.state == STATE_RUNNING;

		if (*is_shown || (runs && !cpus))
			continue;
		*is_shown = true;
		cpus -= runs;
		vec_push(chosen, *candidate);
	}
	/* What is left has only ever been seen running, and so was waiting for its turn. */
	vec_for(candidate, ranked) {
		bool *is_shown = hashmap_put(&threads, &candidate->tid);

		if (*is_shown)
			continue;
		*is_shown = true;
		vec_push(chosen, *candidate);
		vec_last(chosen).sample.state = STATE_RUNNABLE;
	}
	vec_for(candidate, chosen) {
		bool *is_held = hashmap_put(&held, &(u64){(u64)candidate->pid << 32 | candidate->sample.gil});

		candidate->sample.holds_gil &= !*is_held;
		*is_held |= candidate->sample.holds_gil;
	}
}

void instant_choose(const struct profile *profile, u64 instant, u32 cpus, sample_vec *samples)
{
	candidate_vec ranked = {0};
	candidate_vec chosen = {0};

	rank(profile, instant, samples, &ranked);
	share_out(&ranked, cpus, &chosen);
	vec_sort(&chosen, by_thread);
	samples->len = 0;
	vec_for(candidate, &chosen)
		vec_push(samples, candidate->sample);
	vec_free(&ranked);
	vec_free(&chosen);
}
