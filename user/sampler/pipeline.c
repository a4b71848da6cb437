#include "sampler/pipeline.h"

#include "stacks/presumed.h"

/* How many samples a record counts as. */
static u64 copies_of(const struct pipeline *p, const struct sample_event *record)
{
	if (record->type != EVENT_SAMPLE)
		return 0;
	return profile_mode(p->profile)->is_timed ? 1 : record->weight;
}

static bool deliver_sample(struct pipeline *p, struct target *target, const struct sample_event *sample,
                           struct stack_copy stack, bool forced)
{
	struct resolution resolved;

	tracker_meet_sample(p->tracker, target, sample);

	bool is_ready = resolve_stack(&p->resolver, target, raw_sample_of(sample, stack), p->tracker->now,
	                              forced, &resolved);

	tracker_learn_anchor(p->tracker, target, resolved.anchor);
	if (!is_ready)
		return false;
	if (resolved.has_refuted)
		tracker_stop_presuming(p->tracker, target);
	counters_add(&p->profile->counters, COUNTER_STACKS, copies_of(p, sample));
	if (resolved.cut)
		counters_add(&p->profile->counters, marker_info(resolved.cut)->counter, copies_of(p, sample));
	timesheet_sample(&p->timesheet, sample, owners_of_sample(&p->owners, target, sample), resolved.stack);
	return true;
}

static bool deliver(void *context, struct target *target, const void *record, struct stack_copy stack,
                    bool forced)
{
	struct pipeline *p = context;
	const struct resume_event *resume = record;

	if (target->verdict == TARGET_UNDECIDED && !forced)
		return false;
	if (target->verdict != TARGET_WANTED)
		counters_add(&p->profile->counters, COUNTER_NOT_PYTHON, copies_of(p, record));
	else if (resume->type == EVENT_RESUME)
		timesheet_resume(&p->timesheet, resume,
		                 owners_thread(&p->owners, target, resume->times.tid, resume->time));
	else
		return deliver_sample(p, target, record, stack, forced);
	return true;
}

void pipeline_init(struct pipeline *pipeline, struct profile *profile, struct tracker *tracker,
                   struct name_place *name_places, sample_fn *visit, void *context)
{
	*pipeline = (struct pipeline){.profile = profile, .tracker = tracker};
	backlog_init(&pipeline->backlog, deliver, pipeline);
	resolver_init(&pipeline->resolver, profile, tracker->modules);
	owners_init(&pipeline->owners, profile, name_places);
	timesheet_init(&pipeline->timesheet, profile, visit, context);
}

void pipeline_free(struct pipeline *pipeline)
{
	backlog_free(&pipeline->backlog);
	resolver_free(&pipeline->resolver);
	owners_free(&pipeline->owners);
	timesheet_free(&pipeline->timesheet);
	vec_for(pages, &pipeline->pages)
		vec_free(&pages->bytes);
	vec_free(&pipeline->pages);
}

void pipeline_take(struct pipeline *p, struct target *target, const void *record, size_t size,
                   struct stack_copy stack)
{
	const struct sample_event *sample = record;

	/* It may have been forked just as its parent was refused. */
	if (target->verdict == TARGET_IGNORED)
		tracker_refuse(p->tracker, target);
	tracker_decide(p->tracker, target, sample->time);
	if (sample->type == EVENT_SAMPLE && target->verdict != TARGET_IGNORED)
		owners_notice(&p->owners, target, sample);
	/* Only a sample that waits can need it. */
	if (sample->type == EVENT_SAMPLE && target->holds)
		presumed_confirm(target, sample);
	/* This must not wait its turn: until BPF has a config, every sample lacks its Python frames. */
	if (sample->type == EVENT_SAMPLE && sample->flags & SAMPLE_NO_CONFIG)
		tracker_touch(p->tracker, target);
	backlog_offer(&p->backlog, target, record, size, stack);
}

static void take_code(struct pipeline *p, const struct code_event *event, size_t size)
{
	struct target *target = tracker_find(p->tracker, event->pid, event->time);
	const struct runtime *runtime = target ? target_runtime(target, event->code_type) : NULL;
	SCOPED(remote_close) struct remote memory = REMOTE(target && !target->died ? event->pid : 0);

	if (runtime)
		code_cache_add(&target->codes, event, size,
		               &(struct py_reader){&memory, &runtime->interpreter->table});
}

static void take_page(struct pipeline *p, const struct stack_page_event *event)
{
	vec_cover(&p->pages, event->cpu);

	struct stack_pages *pages = &p->pages.items[event->cpu];

	if (pages->time != event->time || pages->start + pages->bytes.len != event->address) {
		pages->time = event->time;
		pages->start = event->address;
		pages->bytes.len = 0;
	}
	vec_append(&pages->bytes, event->bytes, sizeof(event->bytes));
}

static void take_sample(struct pipeline *p, const struct sample_event *event, size_t size)
{
	struct target *target = tracker_find(p->tracker, event->pid, event->time);
	struct stack_pages *pages =
	        event->cpu < p->pages.len && p->pages.items[event->cpu].time == event->time
	                ? &p->pages.items[event->cpu]
	                : NULL;

	if (!target) {
		counters_add(&p->profile->counters, COUNTER_LOST, copies_of(p, event));
		return;
	}
	pipeline_take(p, target, event, size,
	              pages ? (struct stack_copy){pages->start, pages->bytes.len, pages->bytes.items, NULL}
	                    : (struct stack_copy){0});
	if (pages)
		vec_free(&pages->bytes);
}

static void take_resume(struct pipeline *p, const struct resume_event *event)
{
	struct target *target = tracker_find(p->tracker, event->times.pid, event->time);

	if (target)
		pipeline_take(p, target, event, sizeof(*event), (struct stack_copy){0});
}

void pipeline_take_all(struct pipeline *p, const byte_vec *records)
{
	for (size_t at = 0; at < records->len;) {
		const u64 *size = (const void *)(records->items + at);
		const void *record = size + 1;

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
		default:
			take_resume(p, record);
			break;
		}
		at += sizeof(*size) + ((*size + 7) & ~7ULL);
	}
}

void pipeline_clear_profile(struct pipeline *p)
{
	SCOPED(profile_free) struct profile old;
	SCOPED(copier_free) struct copier copier = {.from = &old, .to = p->profile};

	profile_restart(p->profile, &old);
	timesheet_rebase(&p->timesheet, &copier);
}
