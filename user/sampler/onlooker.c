#include "sampler/onlooker.h"

#include <unistd.h>

#include "accounting/wait_labels.h"
#include "process/descriptors.h"
#include "process/thread_facts.h"
#include "python/thread_states.h"
#include "sampler/wait_calls.h"

/* A running thread can be read wrongly in the same way twice, but hardly so many times. */
#define READINGS 8

/* One process, while its threads are read. */
struct visit {
	struct onlooker *onlooker;
	struct suspended *reader;
	struct descriptors descriptors;
	thread_states states;
	struct chain_copy again;
};

struct seen_thread {
	struct thread_facts facts;
	struct python_chain chain;
	bool has_changed;
};

bool onlooker_can_select(const struct selection *selection)
{
	return selection->pids.len && !selection->all_processes && !selection->cgroup && !selection->comm &&
	       !selection->match_uid;
}

int onlooker_open(struct onlooker *o, const struct sampler_options *options, struct error *error)
{
	*o = (struct onlooker){options, .name_places = mem_alloc(NAME_PLACES, sizeof(*o->name_places)),
	                       .clocks = HASHMAP(u32, u64)};
	profile_init(&o->profile);
	o->profile.info.mode = MODE_WALL;
	o->profile.info.clock_offset = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_MONOTONIC);
	modules_init(&o->modules,
	             (struct module_options){.forced_version = options->python_version, .python_only = true},
	             &o->profile.counters);
	tracker_init(&o->tracker,
	             (struct tracker_options){&options->selection, .wants_tasks = options->async},
	             &o->modules, &o->profile.counters);
	pipeline_init(&o->pipeline, &o->profile, &o->tracker, o->name_places, NULL, NULL);
	o->pipeline.resolver.keeps_task_numbers = true;
	tasks_init(&o->tasks, &o->pipeline, &(struct sampler_options){0}, NULL, NULL);

	int result = proc_check(error);

	result = result ? result : given_pids_open(&o->given, &options->selection, error);
	if (result)
		return result;
	o->tracker.now = tracker_clock(&o->tracker);
	tracker_scan(&o->tracker, 0);
	tracker_update(&o->tracker);
	return given_pids_check_python(&o->tracker, error);
}

void onlooker_close(struct onlooker *o)
{
	tasks_free(&o->tasks);
	pipeline_free(&o->pipeline);
	tracker_free(&o->tracker);
	modules_free(&o->modules);
	given_pids_close(&o->given);
	profile_free(&o->profile);
	hashmap_free(&o->clocks);
	free(o->name_places);
}

/* Leaves in reader->chain the frames of the newest interpreter in which the thread has any. */
static void read_chain(struct visit *v, struct seen_thread *seen)
{
	struct suspended *reader = v->reader;
	u64 futex = seen->facts.call.number == SYSCALL_FUTEX ? seen->facts.call.arguments[0] : 0;

	reader->chain.links.len = reader->chain.end = 0;
	vec_for(state, &v->states) {
		if (state->tid != seen->facts.inner_tid || reader->chain.links.len)
			continue;
		seen->chain = (struct python_chain){reader->runtime->walk.code_type, state->address,
		                                    .thread_id = state->thread_id};
		remote_renew(&reader->memory);
		user_walk_python(reader->walker, &seen->chain, v->onlooker->options->async, &reader->chain);
		seen->chain.flags = user_walk_flags(reader->walker, futex);
	}
}

/* Cuts the chain down to the outer frames that the other has too. Returns whether the innermost has moved on.
 */
static bool keep_common(struct chain_copy *chain, const struct chain_copy *other, bool *has_changed)
{
	size_t most = chain->end == other->end ? MIN(chain->links.len, other->links.len) : 0;
	size_t common = 0;
	bool has_moved = false;

	for (; common < most && !has_moved; common++) {
		const struct chain_link *own = &vec_last(&chain->links) - common;
		const struct chain_link *theirs = &vec_last(&other->links) - common;

		if (own->frame != theirs->frame || own->entry.python.value != theirs->entry.python.value)
			break;
		has_moved = own->entry.python.offset != theirs->entry.python.offset;
	}
	*has_changed |= common < MAX(chain->links.len, other->links.len);
	if (common)
		memmove(chain->links.items, chain->links.items + chain->links.len - common,
		        common * sizeof(*chain->links.items));
	chain->links.len = common;
	return has_moved;
}

/* Returns whether the stack is known to be all that BPF would have shown. */
static bool settle(struct visit *v, u32 tid, struct seen_thread *seen)
{
	struct suspended *reader = v->reader;
	struct thread_facts after;
	bool has_moved = false;

	read_chain(v, seen);
	if (seen->facts.state != 'R' && thread_facts_read(&after, reader->target->pid, tid) &&
	    after.state != 'R' && after.switches == seen->facts.switches)
		return !reader->chain.end;
	for (int i = 1; seen->chain.tstate && i < READINGS; i++) {
		remote_renew(&reader->memory);
		user_walk_python(reader->walker, &seen->chain, v->onlooker->options->async, &v->again);
		has_moved |= keep_common(&reader->chain, &v->again, &seen->has_changed);
	}
	/* A JIT's code does not keep its frame's place up to date. */
	if (seen->chain.flags & CHAIN_HAS_JIT && reader->chain.links.len && !seen->has_changed) {
		vec_remove(&reader->chain.links, 0);
		seen->has_changed = true;
	}
	/* One that stands still may be waiting for a CPU, or collecting garbage. */
	return seen->facts.state == 'R' && has_moved && !seen->has_changed && !reader->chain.end;
}

/* Returns whether all of it is known. */
static bool describe_wait(struct visit *v, u32 tid, const struct thread_facts *facts, struct sample *sample)
{
	struct onlooker *o = v->onlooker;
	struct wait_clue clue = wait_clue_of(&v->reader->memory, &facts->call);
	struct wait_cause cause;
	bool is_known = descriptors_describe(&v->descriptors, clue.descriptor, &cause);
	u64 age = thread_time_off_cpu(&o->clocks, v->reader->target->pid, tid);

	wait_refine(&cause, clue.kind, false);
	sample->labels = wait_labels(&o->profile, &cause);
	sample->time = clock_read(CLOCK_REALTIME);
	sample->since = age ? sample->time - age : 0;
	return is_known && age && cause.kind && facts->state == 'S';
}

static u32 find_owner(struct onlooker *o, struct target *target, u32 tid, const struct seen_thread *seen)
{
	struct sample_event event = {.time = tracker_clock(&o->tracker),
	                             .cgroup = target->cgroup_id,
	                             .pid = target->pid,
	                             .tid = tid,
	                             .chain_count = seen->chain.tstate != 0,
	                             .chains = {seen->chain}};

	memcpy(event.comm, seen->facts.comm, sizeof(event.comm));
	owners_notice(&o->pipeline.owners, target, &event);
	return owners_of_sample(&o->pipeline.owners, target, &event);
}

/* Returns false if the thread has ended. */
static bool read_thread(struct visit *v, u32 tid, struct sample *sample)
{
	struct onlooker *o = v->onlooker;
	struct suspended *reader = v->reader;
	struct seen_thread seen = {0};

	if (!thread_facts_read(&seen.facts, reader->target->pid, tid))
		return false;
	o->falls_short |= !settle(v, tid, &seen);
	*sample = (struct sample){
	        .time = clock_read(CLOCK_REALTIME),
	        .stack = resolve_chain(reader->resolver, reader->target, reader->runtime, &reader->chain, 0)
	                         .stack,
	        .thread = find_owner(o, reader->target, tid, &seen),
	        .state = seen.facts.state == 'R'               ? STATE_RUNNING
	                 : seen.chain.flags & CHAIN_AWAITS_GIL ? STATE_GIL_WAIT
	                                                       : STATE_SLEEPING,
	        .holds_gil = seen.chain.flags & CHAIN_HOLDS_GIL};
	if (seen.has_changed)
		sample->stack =
		        profile_add_stack(&o->profile, sample->stack,
		                          profile_add_marker(&o->profile, MARKER_AWAITS_CHANGED, NULL));
	if (sample->state == STATE_SLEEPING)
		o->falls_short |= !describe_wait(v, tid, &seen.facts, sample);
	counters_add(&o->profile.counters, COUNTER_TAKEN, 1);
	counters_add(&o->profile.counters, COUNTER_STACKS, 1);
	return true;
}

static int by_number(const void *a, const void *b)
{
	return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

static void read_process(struct onlooker *o, bool gives_up, sample_fn *visit, void *context)
{
	struct visit v = {o, .reader = &o->tasks.reader};
	u32 pid = v.reader->target->pid;
	SCOPED(mem_release) char *directory = mem_format("/proc/%u/task", pid);
	SCOPED(hashmap_free) struct hashmap inner_tids = HASHMAP(u32, bool);
	bool is_nested = proc_status_number(pid, "NSpid", false) != pid;
	id_vec tids = {0};

	descriptors_init(&v.descriptors, pid);
	proc_list(directory, &tids);
	vec_sort(&tids, by_number);
	vec_for(tid, &tids)
		hashmap_put(&inner_tids,
		            &(u32){is_nested ? (u32)proc_status_number(*tid, "NSpid", false) : *tid});
	thread_states_list(&v.reader->py, v.reader->runtime, &inner_tids, &v.states);
	/* A thread whose state was not found would seem to have no Python frames. */
	vec_for(state, &v.states)
		o->falls_short |= !state->tid;
	o->falls_short |= !v.states.len;
	vec_for(tid, &tids) {
		struct sample sample;

		if (!(gives_up && o->falls_short) && read_thread(&v, *tid, &sample))
			visit(context, &sample);
	}
	descriptors_free(&v.descriptors);
	vec_free(&v.states);
	vec_free(&v.again.links);
	vec_free(&tids);
}

static int by_pid(const void *a, const void *b)
{
	return COMPARE((*(struct target *const *)a)->pid, (*(struct target *const *)b)->pid);
}

void onlooker_look(struct onlooker *o, bool gives_up, sample_fn *visit, void *context)
{
	VEC(struct target *) targets = {0};

	tracker_for(target, &o->tracker)
		vec_push(&targets, target);
	vec_sort(&targets, by_pid);
	vec_for(target, &targets) {
		const struct task_watch *watch = tasks_open(&o->tasks, *target);

		/* It takes native frames to show where a greenlet begins, or a second interpreter. */
		o->falls_short |= !watch || watch->census.code_end || (*target)->runtimes.len > 1;
		if (!watch)
			continue;
		read_process(o, gives_up, visit, context);
		tasks_close(&o->tasks);
	}
	vec_free(&targets);
}
