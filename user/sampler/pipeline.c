#include "sampler/pipeline.h"

struct waiting_record {
	size_t size;
	struct stack_copy stack;
	u64 data[];
};

_Static_assert(offsetof(struct sample_event, time) == offsetof(struct resume_event, time),
               "both are read as one");

void pipeline_init(struct pipeline *pipeline, struct tracker *tracker, sample_fn *visit, void *context)
{
	*pipeline = (struct pipeline){.tracker = tracker, .stacks = STACK_STORE};
	resolver_init(&pipeline->resolver, tracker);
	owners_init(&pipeline->owners, tracker->profile);
	timesheet_init(&pipeline->timesheet, tracker->profile, visit, context);
}

void pipeline_free(struct pipeline *pipeline)
{
	resolver_free(&pipeline->resolver);
	owners_free(&pipeline->owners);
	timesheet_free(&pipeline->timesheet);
	vec_for(pages, &pipeline->pages)
		vec_free(&pages->bytes);
	vec_free(&pipeline->pages);
	vec_for(target, &pipeline->waiting)
		for (size_t i = (*target)->backlog_done; i < (*target)->backlog.len; i++)
			stack_store_release(&pipeline->stacks, &(*target)->backlog.items[i]->stack);
	vec_free(&pipeline->waiting);
}

static size_t waiting_bytes(const struct pipeline *p)
{
	return p->record_bytes + p->stacks.bytes;
}

/* Returns false if the record must wait. */
static bool deliver(struct pipeline *p, struct target *target, const void *record, struct stack_copy stack,
                    bool forced)
{
	const struct sample_event *sample = record;
	const struct resume_event *resume = record;
	u32 resolved;

	if (target->verdict == TARGET_UNDECIDED && !forced)
		return false;
	if (target->verdict != TARGET_WANTED) {
		if (sample->type == EVENT_SAMPLE)
			profile_count(p->tracker->profile, "not_python", 1);
	} else if (sample->type == EVENT_RESUME) {
		timesheet_resume(&p->timesheet, resume, owners_thread(&p->owners, target, resume->times.tid));
	} else if (resolve_stack(&p->resolver, target, raw_sample_of(sample, stack), forced, &resolved)) {
		profile_count(p->tracker->profile, "stacks", 1);
		timesheet_sample(&p->timesheet, sample, owners_thread(&p->owners, target, sample->tid),
		                 resolved);
	} else {
		return false;
	}
	return true;
}

static bool deliver_oldest(struct pipeline *p, struct target *target, bool forced)
{
	struct waiting_record **oldest = &target->backlog.items[target->backlog_done];

	if (!deliver(p, target, (*oldest)->data, (*oldest)->stack, forced))
		return false;
	p->record_bytes -= (*oldest)->size;
	stack_store_release(&p->stacks, &(*oldest)->stack);
	free(*oldest);
	*oldest = NULL;
	if (++target->backlog_done == target->backlog.len) {
		vec_free(&target->backlog);
		target->backlog_done = 0;
	}
	return true;
}

void pipeline_retry(struct pipeline *p, bool forced)
{
	size_t kept = 0;

	vec_for(entry, &p->waiting) {
		struct target *target = *entry;

		while (target->backlog.len &&
		       deliver_oldest(p, target, forced || waiting_bytes(p) > PIPELINE_MAX_WAITING))
			continue;
		if (target->backlog.len)
			p->waiting.items[kept++] = target;
	}
	p->waiting.len = kept;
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
	/* This must not wait its turn: until BPF has a config, every sample lacks its Python frames. */
	if (sample->type == EVENT_SAMPLE && sample->flags & SAMPLE_NO_CONFIG)
		tracker_touch(p->tracker, target);
	if (!target->backlog.len && deliver(p, target, record, stack, false))
		return;
	if (waiting_bytes(p) > PIPELINE_MAX_COPIES)
		stack.size = 0;

	struct waiting_record *waiting = mem_resize(NULL, sizeof(*waiting) + size, 1);

	*waiting = (struct waiting_record){size, stack_store_keep(&p->stacks, stack)};
	memcpy(waiting->data, record, size);
	if (!target->backlog.len)
		vec_push(&p->waiting, target);
	vec_push(&target->backlog, waiting);
	p->record_bytes += size;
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
		profile_count(p->tracker->profile, "lost", 1);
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

u64 pipeline_complete_to(const struct pipeline *p, u64 now)
{
	vec_for(target, &p->waiting) {
		const struct sample_event *oldest =
		        (const void *)(*target)->backlog.items[(*target)->backlog_done]->data;

		now = MIN(now, oldest->time);
	}
	return now;
}
