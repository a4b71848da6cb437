#include "accounting/pools.h"

#include <xxhash.h>

#include "known/code.h"
#include "known/origin_path.h"

/* OpenBLAS's threads spin for about a tenth of this. */
#define LATELY (500 * NS_PER_MS)
#define MOST_MISSES 16
#define MOST_PROCESSES 65536

/* A Python pool is known by the function in which its workers loop, and by those that wait for them. */
enum stack_trait {
	TRAIT_KNOWN = 1,
	TRAIT_MINE = 2,
	TRAIT_MAPS = 4,
	TRAIT_EXECUTES = 8,
	TRAIT_AWAITS_MAP = 16,
	TRAIT_AWAITS_EXECUTOR = 32,
};

/* A thread that was seen inside a library. */
struct presence {
	u64 seen_at;
	u32 library; /* A hash of its path, or a trait. */
	u32 tid;
	u32 stack; /* Its Python part. */
	bool is_latest;
};

struct process {
	VEC(struct presence) presences;
	u64 counted_at;
};

void pools_init(struct pools *pools, struct profile *profile)
{
	*pools = (struct pools){profile, HASHMAP(u32, struct process), .misses = HASHMAP(u32, u32)};
}

void pools_free(struct pools *pools)
{
	hashmap_for(struct process, process, &pools->processes)
		vec_free(&process->presences);
	hashmap_free(&pools->processes);
	hashmap_free(&pools->misses);
	vec_free(&pools->frame_traits);
	vec_free(&pools->stack_traits);
	vec_free(&pools->libraries);
}

static u8 judge_frame(const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];

	if (frame->kind != FRAME_PYTHON)
		return 0;
	if (origin_of_path(profile_string(profile, frame->file)) == ORIGIN_MINE)
		return TRAIT_MINE;
	if (known_is(profile, id, KNOWN_MAP_WORKER))
		return TRAIT_MAPS;
	if (known_is(profile, id, KNOWN_EXECUTOR_WORKER))
		return TRAIT_EXECUTES;
	if (known_is(profile, id, KNOWN_MAP_WAIT))
		return TRAIT_AWAITS_MAP;
	return known_is(profile, id, KNOWN_EXECUTOR_WAIT) ? TRAIT_AWAITS_EXECUTOR : 0;
}

static u8 traits_of(struct pools *p, u32 stack)
{
	id_vec unjudged = {0};

	vec_cover(&p->stack_traits, stack);
	for (; stack && !p->stack_traits.items[stack]; stack = p->profile->stacks.items[stack].caller)
		vec_push(&unjudged, stack);

	u8 traits = p->stack_traits.items[stack];

	while (unjudged.len) {
		u32 next = unjudged.items[--unjudged.len];
		u32 frame = p->profile->stacks.items[next].frame;

		vec_cover(&p->frame_traits, frame);
		if (!p->frame_traits.items[frame])
			p->frame_traits.items[frame] = TRAIT_KNOWN | judge_frame(p->profile, frame);
		/* A caller may run a job itself, and does not wait meanwhile. */
		if (p->frame_traits.items[frame] & TRAIT_MINE)
			traits &= ~(TRAIT_AWAITS_MAP | TRAIT_AWAITS_EXECUTOR);
		p->stack_traits.items[next] = traits |= p->frame_traits.items[frame];
	}
	vec_free(&unjudged);
	return traits;
}

/* Lists the libraries beneath the innermost Python frame. Returns the one whose work that is, or 0. */
static u32 list_libraries(struct pools *p, u32 stack)
{
	const struct profile *profile = p->profile;
	u32 owner = 0;
	u32 runtime = 0;
	u32 last = 0;

	p->libraries.len = 0;
	for (; stack && profile_leaf(profile, stack)->kind != FRAME_PYTHON;
	     stack = profile->stacks.items[stack].caller) {
		u32 id = profile->stacks.items[stack].frame;
		const struct profile_frame *frame = &profile->frames.items[id];
		const struct profile_object *object = &profile->objects.items[frame->object];

		if (frame->kind != FRAME_NATIVE || object->role != OBJECT_OTHER || frame->object == last)
			continue;
		last = frame->object;

		const char *path = profile_string(profile, object->path);

		if (!object->build_id && *path != '/')
			continue;
		if (known_is(profile, id, KNOWN_COMMON_LIBRARY))
			continue;
		vec_push(&p->libraries, (u32)XXH3_64bits(path, strlen(path)) | 1U << 31);
		*(known_is(profile, id, KNOWN_POOL_RUNTIME) ? &runtime : &owner) = vec_last(&p->libraries);
	}
	return owner ? owner : runtime;
}

static u32 find_caller(const struct pools *p, const struct process *process, u32 library,
                       const struct sample_event *event)
{
	u64 grace = 2 * MAX(p->profile->info.period, LEAST_LOOK_GAP_NS);
	u32 found[2] = {0};
	bool several[2] = {false};

	vec_for(presence, &process->presences) {
		bool is_there = presence->is_latest && presence->seen_at + grace >= event->time;

		if (presence->library != library || presence->tid == event->tid ||
		    presence->seen_at + MAX(LATELY, grace) < event->time)
			continue;
		several[is_there] |= found[is_there] && found[is_there] != presence->stack;
		found[is_there] = presence->stack;
	}
	return several[found[1] != 0] ? 0 : found[found[1] != 0];
}

static void note_presence(struct process *process, struct presence seen)
{
	vec_for(known, &process->presences) {
		if (known->tid == seen.tid && known->library == seen.library) {
			*known = seen;
			return;
		}
	}
	vec_push(&process->presences, seen);
}

static void count_miss(struct pools *p, u32 pid, bool has_caller)
{
	if (p->misses.len > MOST_PROCESSES)
		hashmap_free(&p->misses);

	u32 *misses = hashmap_put(&p->misses, &pid);

	*misses = has_caller ? 0 : MIN(*misses + 1, MOST_MISSES);
}

enum pool_verdict pools_verdict(const struct pools *p, u32 pid)
{
	const u32 *misses = hashmap_find(&p->misses, &pid);

	return !misses ? POOLS_UNSEEN : *misses < MOST_MISSES ? POOLS_HAVE_CALLERS : POOLS_LACK_CALLERS;
}

/* The outer part of a stack, down to its innermost function that was written in Python, compiled or not. */
static u32 written_part(const struct profile *profile, u32 stack)
{
	while (stack && profile_leaf(profile, stack)->kind != FRAME_PYTHON &&
	       (!(profile_leaf(profile, stack)->flags & FRAME_COMPILED) ||
	        known_is(profile, profile->stacks.items[stack].frame, KNOWN_PARALLEL_LOOP)))
		stack = profile->stacks.items[stack].caller;
	return stack;
}

u32 pools_sight(struct pools *p, const struct sample_event *event, u32 stack, u32 asker)
{
	struct process *process = event->flags & SAMPLE_BYSTANDER ? hashmap_put(&p->processes, &event->pid)
	                                                          : hashmap_find(&p->processes, &event->pid);
	bool is_main = event->pid == event->tid;

	if (!process && is_main)
		return 0;

	u32 python = profile_python_part(p->profile, stack);
	u8 traits = traits_of(p, python);
	u32 pool = is_main ? 0 : traits & (TRAIT_MAPS | TRAIT_EXECUTES);
	u32 library = process ? list_libraries(p, stack) : 0;
	u32 wanted = python                             ? (traits & TRAIT_MINE ? 0 : pool)
	             : is_main || event->python_entries ? 0
	                                                : library;
	u32 caller = process && wanted && !asker ? find_caller(p, process, wanted, event) : 0;

	if (python && !is_main && !(event->flags & SAMPLE_BYSTANDER) &&
	    (pool || hashmap_find(&p->misses, &event->pid)))
		count_miss(p, event->pid, caller);
	if (!process)
		return 0;
	vec_for(presence, &process->presences)
		presence->is_latest &= presence->tid != event->tid;
	if (traits & TRAIT_AWAITS_MAP)
		vec_push(&p->libraries, TRAIT_MAPS);
	if (traits & TRAIT_AWAITS_EXECUTOR)
		vec_push(&p->libraries, TRAIT_EXECUTES);
	python = python && p->libraries.len ? written_part(p->profile, stack) : python;
	/* A worker may in turn call a native pool. */
	if ((asker || caller) && python && p->libraries.len)
		python = profile_flatten(p->profile, python, ROLE_POOL_CALLER, asker ? asker : caller);
	for (size_t i = 0; python && i < p->libraries.len; i++)
		note_presence(process, (struct presence){event->time, p->libraries.items[i], event->tid,
		                                         python, true});
	return caller;
}

void pools_census(struct pools *p, const struct census_event *census)
{
	struct process *process = hashmap_put(&p->processes, &census->pid);
	size_t kept = 0;

	process->counted_at = census->time;
	vec_for(presence, &process->presences) {
		for (u32 i = 0; presence->is_latest && i < census->count; i++)
			if (census->tids[i] == presence->tid)
				presence->seen_at = MAX(presence->seen_at, census->time);
		if (presence->seen_at + MAX(LATELY, 2 * p->profile->info.period) >= census->time)
			process->presences.items[kept++] = *presence;
	}
	process->presences.len = kept;
}

void pools_tidy(struct pools *p, u64 now)
{
	id_vec still = {0};

	hashmap_for(struct process, process, &p->processes) {
		if (!process->counted_at)
			process->counted_at = now;
		if (process->counted_at + (1ULL << RESEND_SHIFT) >= now)
			continue;
		vec_free(&process->presences);
		vec_push(&still, *(const u32 *)hashmap_key(&p->processes, process));
	}
	vec_for(pid, &still)
		hashmap_remove(&p->processes, pid);
	vec_free(&still);
}

void pools_rebase(struct pools *p, struct copier *copier)
{
	p->frame_traits.len = p->stack_traits.len = 0;
	hashmap_for(struct process, process, &p->processes)
		vec_for(presence, &process->presences)
			presence->stack = copier_stack(copier, presence->stack);
}
