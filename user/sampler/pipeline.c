#include "sampler/pipeline.h"

#include "python/code_counter.h"
#include "requests/claims.h"
#include "requests/sightings.h"
#include "stacks/anonymous_code.h"
#include "stacks/presumed.h"

#define WAIT_FOR_WAKER (5 * NS_PER_S)

/* How many samples a record counts as. */
static u64 copies_of(const struct pipeline *p, const struct sample_event *record)
{
	if (record->type != EVENT_SAMPLE || record->flags & (SAMPLE_WAKES | SAMPLE_BYSTANDER) ||
	    record->event == NAMING_EVENT || record->event == TRAIL_EVENT)
		return 0;
	return profile_mode(p->profile)->is_timed || record->event ? 1 : record->weight;
}

static void count_tick(struct pipeline *p, const struct sample_event *sample, u32 owner, u32 stack, u32 asker)
{
	u32 caller = pools_sight(&p->pools, sample, stack, asker);

	timesheet_sample(&p->timesheet, sample, owner, stack, asker ? asker : caller);

	/* BPF cannot tell whose code a worker runs, so it is told whether looking for a caller pays. */
	struct pool_note *note = p->pool_notes ? &p->pool_notes[sample->pid % POOL_NOTES] : NULL;
	enum pool_verdict verdict = pools_verdict(&p->pools, sample->pid);

	if (verdict && note && note->tid == sample->pid)
		note->role = verdict == POOLS_HAVE_CALLERS ? POOL_WORKER : POOL_SELDOM;
}

/* Those of the thread, and any that are older than the time, since a full ring may have lost their census. */
static void release_ticks(struct pipeline *p, u32 tid, u64 time)
{
	size_t kept = 0;

	vec_for(held, &p->held) {
		if (held->event.tid == tid || held->event.time < time)
			count_tick(p, &held->event, held->owner, held->stack, held->asker);
		else
			p->held.items[kept++] = *held;
	}
	p->held.len = kept;
}

static void count_event(struct pipeline *p, const struct sample_event *event, u32 owner, u32 stack)
{
	u32 labels = 0;

	stack = traps_stack(&p->traps, p->profile, event, stack, &labels);
	p->timesheet.visit(p->timesheet.context,
	                   &(struct sample){.time = event->time + p->profile->info.clock_offset,
	                                    .weight = event->weight,
	                                    .thread = owner,
	                                    .stack = stack,
	                                    .labels = labels,
	                                    .request = event->request,
	                                    .stream = p->event_streams[event->event - 1],
	                                    .cpu = event->cpu,
	                                    .holds_gil = event->chain_count &&
	                                                 event->chains[0].flags & CHAIN_HOLDS_GIL});
}

static void account(struct pipeline *p, struct target *target, const struct sample_event *sample, u32 stack,
                    u32 asker)
{
	u32 owner = owners_of_sample(&p->owners, target, sample);

	if (sample->event)
		count_event(p, sample, owner, stack);
	else if (sample->flags & SAMPLE_WAKES)
		timesheet_waker(&p->timesheet, sample, owner, stack);
	else if (sample->flags & SAMPLE_BYSTANDER)
		pools_sight(&p->pools, sample, stack, asker);
	else if (sample->flags & SAMPLE_BLOCKS)
		timesheet_sample(&p->timesheet, sample, owner, stack, asker);
	else if (sample->flags & SAMPLE_LOOKS)
		vec_push(&p->held, (struct held_tick){*sample, owner, stack, asker});
	else
		count_tick(p, sample, owner, stack, asker);
}

/* Of a sample that will get no stack. The end of a block may be waiting for it. */
static void discard(struct pipeline *p, const struct sample_event *record, enum counter_id counter)
{
	counters_add(&p->profile->counters, counter, copies_of(p, record));
	if (record->type == EVENT_SAMPLE && record->flags & SAMPLE_WAKES)
		timesheet_waker(&p->timesheet, record, 0, 0);
}

static bool deliver_sample(struct pipeline *p, struct target *target, const struct sample_event *sample,
                           struct stack_copy stack, bool forced)
{
	struct resolution resolved;
	u64 weight = traps_weight(&p->traps, target, sample, forced);

	if (sample->weight && !weight)
		return false;
	tracker_meet_sample(p->tracker, target, sample);

	bool is_ready = resolve_stack(&p->resolver, target, raw_sample_of(sample, stack), p->tracker->now,
	                              forced, &resolved);

	tracker_learn_anchor(p->tracker, target, resolved.anchor);
	if (!is_ready)
		return false;

	u32 asker = resolved.asker;

	if (!asker && !sample->event && !(sample->flags & SAMPLE_WAKES))
		asker = askers_find(&p->askers, target, resolved.stack, sample, !forced);
	if (asker == ASKER_LATER)
		return false;
	if (resolved.presumption != PRESUMPTION_NONE)
		counters_add(&p->profile->counters, COUNTER_PRESUMED, copies_of(p, sample));
	if (sample->chain_count && sample->chains[0].flags & CHAIN_PROVEN)
		counters_add(&p->profile->counters, COUNTER_PROVEN, copies_of(p, sample));
	if (resolved.presumption == PRESUMPTION_FAILS)
		tracker_stop_presuming(p->tracker, target);
	counters_add(&p->profile->counters, COUNTER_STACKS, copies_of(p, sample));
	if (resolved.cut)
		counters_add(&p->profile->counters, marker_info(resolved.cut)->counter, copies_of(p, sample));

	struct sample_event head = *sample;

	head.weight = weight;
	head.request =
	        claims_confirm(&p->requests,
	                       (struct claimed_stack){sample->request, resolved.asker, resolved.stack,
	                                              sample->time, .sleeps = sample->flags & SAMPLE_BLOCKS},
	                       sample->event != NAMING_EVENT);
	if (sample->event != NAMING_EVENT)
		account(p, target, &head, resolved.stack, asker);
	return true;
}

static bool deliver_times(struct pipeline *p, struct target *target, const struct resume_event *event,
                          bool forced)
{
	if (!forced && timesheet_lacks_waker(&p->timesheet, event) &&
	    p->tracker->now < event->time + WAIT_FOR_WAKER)
		return false;
	(event->type == EVENT_RESUME ? timesheet_resume : timesheet_stretch)(
	        &p->timesheet, event, owners_thread(&p->owners, target, event->times.tid, event->time));
	return true;
}

static bool deliver(void *context, struct target *target, const void *record, struct stack_copy stack,
                    bool forced)
{
	struct pipeline *p = context;
	u32 type = *(const u32 *)record;

	if (target->verdict == TARGET_UNDECIDED && !forced)
		return false;
	if (target->verdict != TARGET_WANTED) {
		discard(p, record, COUNTER_NOT_PYTHON);
	} else if (type == EVENT_WAIT) {
		timesheet_wait(&p->timesheet, record);
	} else if (type == EVENT_PEAK) {
		gauges_take_peak(&p->gauges, target, record);
	} else if (type == EVENT_ENDING) {
		gauges_take_ending(&p->gauges, target, record);
	} else if (type == EVENT_CENSUS) {
		pools_census(&p->pools, record);
		release_ticks(p, ((const struct census_event *)record)->tid, 0);
	} else {
		return type == EVENT_SAMPLE ? deliver_sample(p, target, record, stack, forced)
		                            : deliver_times(p, target, record, forced);
	}
	return true;
}

void pipeline_init(struct pipeline *pipeline, struct profile *profile, struct tracker *tracker,
                   struct name_place *name_places, sample_fn *visit, void *context)
{
	*pipeline = (struct pipeline){.profile = profile, .tracker = tracker};
	backlog_init(&pipeline->backlog, deliver, pipeline);
	resolver_init(&pipeline->resolver, profile, tracker->modules);
	owners_init(&pipeline->owners, profile, name_places);
	pools_init(&pipeline->pools, profile);
	timesheet_init(&pipeline->timesheet, profile, visit, context);
}

void pipeline_free(struct pipeline *pipeline)
{
	backlog_free(&pipeline->backlog);
	resolver_free(&pipeline->resolver);
	owners_free(&pipeline->owners);
	gauges_free(&pipeline->gauges);
	pools_free(&pipeline->pools);
	askers_free(&pipeline->askers);
	traps_free(&pipeline->traps);
	ledger_free(&pipeline->requests);
	vec_free(&pipeline->held);
	timesheet_free(&pipeline->timesheet);
	vec_for(pages, &pipeline->pages)
		vec_free(&pages->bytes);
	vec_free(&pipeline->pages);
}

static void learn_type(struct pipeline *p, struct target *target, const struct sample_event *sample)
{
	struct runtime *runtime = target_runtime(target, sample->chains[0].code_type);

	if (runtime && user_walk_learn_type(p->resolver.walker, target, runtime, sample->unnamed_type))
		tracker_touch(p->tracker, target);
}

/* A suspended task has no native frames, so there is nothing to wait for. */
static void name_request(struct pipeline *p, struct target *target, const struct sample_event *sample)
{
	struct runtime *runtime = target_runtime(target, sample->chains[0].code_type);
	struct chain_copy chain = {0};

	if (!sample->request || !runtime || runtime_problem(runtime))
		return;
	chain_copy_from(&chain, sample);
	claims_confirm(
	        &p->requests,
	        (struct claimed_stack){sample->request,
	                               .stack = resolve_chain(&p->resolver, target, runtime, &chain, 0).stack,
	                               sample->time, .sleeps = true},
	        false);
	vec_free(&chain.links);
}

void pipeline_take(struct pipeline *p, struct target *target, void *record, size_t size,
                   struct stack_copy stack)
{
	struct sample_event *sample = record;

	/* It may have been forked just as its parent was refused. */
	if (target->verdict == TARGET_IGNORED)
		tracker_refuse(p->tracker, target);
	tracker_decide(p->tracker, target, sample->time);
	if (sample->type == EVENT_SAMPLE && sample->event == TRAIL_EVENT) {
		askers_take_switch(&p->askers, target, sample);
		return;
	}
	if (sample->type == EVENT_SAMPLE && sample->event == NAMING_EVENT &&
	    sample->flags & SAMPLE_NO_USER_STACK) {
		sample->request = sample->chain_count ? claims_of_sample(&p->requests, target, sample) : 0;
		name_request(p, target, sample);
		if (sample->unnamed_type)
			learn_type(p, target, sample);
		return;
	}
	if (sample->type == EVENT_SAMPLE && target->verdict != TARGET_IGNORED)
		owners_notice(&p->owners, target, sample);
	if (sample->type == EVENT_SAMPLE)
		traps_meet_sample(&p->traps, target, sample);
	/* Only a sample that waits can need it. */
	if (sample->type == EVENT_SAMPLE && target->holds)
		presumed_confirm(target, sample);
	/* This must not wait its turn: until BPF has a config, every sample lacks its Python frames. */
	if (sample->type == EVENT_SAMPLE && sample->flags & SAMPLE_NO_CONFIG)
		tracker_touch(p->tracker, target);
	if (sample->type == EVENT_SAMPLE && sample->unnamed_type)
		learn_type(p, target, sample);
	/* Nor this: by its turn, the thread may be serving another request. */
	if (sample->type == EVENT_SAMPLE && p->requests.options && target->verdict != TARGET_IGNORED) {
		sightings_early_call(&p->requests, target, sample);
		sample->request = claims_of_sample(&p->requests, target, sample);
	}
	if (!target->holds)
		hashmap_free(&target->kept_code);
	backlog_offer(&p->backlog, target, record, size, stack);
	if (target->holds && sample->type == EVENT_SAMPLE)
		anonymous_code_keep(target, (struct raw_sample[]){raw_sample_of(sample, stack)},
		                    p->tracker->modules->is_full ? 0 : p->tracker->now);
}

static void take_code(struct pipeline *p, const struct code_event *event, size_t size)
{
	struct target *target = tracker_find(p->tracker, event->pid, event->time);
	struct runtime *runtime = target ? target_runtime(target, event->code_type) : NULL;

	if (!runtime)
		return;

	SCOPED(remote_close) struct remote memory = target_memory(target);

	code_cache_add(&target->codes, event, size,
	               &(struct py_reader){&memory, &runtime->interpreter->table});
	if (event->version && code_counter_search(runtime, &target->codes, &memory))
		tracker_touch(p->tracker, target);
	file_view_follow(&target->files, target->died ? 0 : target->pid, event->identity);
	frames_meet_code(&p->resolver.frames, target, runtime, event->tag);
	sightings_code(&p->requests, target, code_cache_find(&target->codes, event->tag));
}

static void take_page(struct pipeline *p, const struct stack_page_event *event)
{
	size_t first = (size_t)event->cpu * CONTEXT_COUNT;

	vec_cover(&p->pages, first + CONTEXT_COUNT - 1);

	struct stack_pages *pages = &p->pages.items[first + event->context];

	if (pages->time != event->time || pages->start + pages->bytes.len != event->address) {
		pages->time = event->time;
		pages->start = event->address;
		pages->bytes.len = 0;
	}
	vec_append(&pages->bytes, event->bytes, sizeof(event->bytes));
}

static struct stack_pages *pages_of(struct pipeline *p, const struct sample_event *sample)
{
	size_t first = (size_t)sample->cpu * CONTEXT_COUNT;

	for (size_t i = first; i < MIN(first + CONTEXT_COUNT, p->pages.len); i++)
		if (p->pages.items[i].time == sample->time && p->pages.items[i].bytes.len)
			return &p->pages.items[i];
	return NULL;
}

static void take_sample(struct pipeline *p, struct sample_event *event, size_t size)
{
	struct target *target = tracker_find(p->tracker, event->pid, event->time);
	struct stack_pages *pages = pages_of(p, event);

	if (!target) {
		discard(p, event, COUNTER_LOST);
		return;
	}
	pipeline_take(p, target, event, size,
	              pages ? (struct stack_copy){pages->start, pages->bytes.len, pages->bytes.items, NULL}
	                    : (struct stack_copy){0});
	if (pages)
		vec_free(&pages->bytes);
}

static void take_of_process(struct pipeline *p, u32 pid, void *record, size_t size)
{
	struct target *target = tracker_find(p->tracker, pid, ((const struct sample_event *)record)->time);

	if (target)
		pipeline_take(p, target, record, size, (struct stack_copy){0});
}

static void take_sighting(struct pipeline *p, const void *record)
{
	const struct wait_event *start = record;
	struct target *target = tracker_find(p->tracker, start->pid, start->time);

	if (!target || target->verdict != TARGET_WANTED || !target->is_python)
		return;
	if (start->type == EVENT_SOCKET)
		sightings_socket(&p->requests, target, record);
	else if (start->type == EVENT_CALL)
		sightings_call(&p->requests, target, record);
	else
		sightings_tasks(&p->requests, target, record);
}

void pipeline_take_all(struct pipeline *p, const byte_vec *records)
{
	for (size_t at = 0; at < records->len;) {
		u64 *size = (void *)(records->items + at);
		void *record = size + 1;

		switch (*(const u32 *)record) {
		case EVENT_SAMPLE:
			take_sample(p, record, *size);
			break;
		case EVENT_CODE:
			take_code(p, record, *size);
			break;
		case EVENT_STACK_PAGE:
			take_page(p, record);
			break;
		case EVENT_SOCKET:
		case EVENT_CALL:
		case EVENT_TASKS:
			take_sighting(p, record);
			break;
		case EVENT_WAIT:
		case EVENT_CENSUS:
		case EVENT_ENDING:
		case EVENT_PEAK: /* All four start alike. */
			take_of_process(p, ((const struct wait_event *)record)->pid, record, *size);
			break;
		default:
			take_of_process(p, ((const struct resume_event *)record)->times.pid, record, *size);
			break;
		}
		at += sizeof(*size) + ((*size + 7) & ~7ULL);
	}
}

void pipeline_flush(struct pipeline *p, u64 complete_to)
{
	release_ticks(p, 0, complete_to);
	pools_tidy(&p->pools, complete_to);
	timesheet_flush(&p->timesheet, complete_to);
}

void pipeline_clear_profile(struct pipeline *p)
{
	SCOPED(profile_free) struct profile old;
	SCOPED(copier_free) struct copier copier = {.from = &old, .to = p->profile};

	release_ticks(p, 0, UINT64_MAX);
	profile_restart(p->profile, &old);
	pools_rebase(&p->pools, &copier);
	timesheet_rebase(&p->timesheet, &copier);
	ledger_rebase(&p->requests, &copier);
}
