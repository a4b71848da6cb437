#include "findings/evidence.h"

#include "known/code.h"
#include "reading/marks.h"

#define BENEATH_MINE (AWAITS_THREAD | AWAITS_SIGNAL | AWAITS_ITEM | IN_ACQUIRE | IN_EXTENSION)

static const struct {
	enum trait trait;
	u32 marks;
} signs[] = {
        {KNOWN_IMPORT, IN_IMPORT},
        {KNOWN_EXIT, IN_EXIT},
        {KNOWN_PICKLING, IN_PICKLING},
        {KNOWN_CHECKOUT, IN_CHECKOUT},
        {KNOWN_ASYNC_LOCK, IN_ASYNC_LOCK},
        {KNOWN_LAZY_LOAD, IN_LAZY_LOAD},
        {KNOWN_MEMORY_STALL, IN_MEMORY_STALL},
        {KNOWN_STOPPED, IN_STOP},
        {KNOWN_LOADER_CALL, IN_LOADER},
        {KNOWN_LOADER_WORKER, IN_LOADER_WORKER},
        {KNOWN_SERVES, IN_SERVING},
        {KNOWN_DISPATCH, IN_SERVING},
        {KNOWN_CHILD_PROCESS, IN_CHILD},
        {KNOWN_JOB_LOOP, IN_POOL},
        {KNOWN_EXECUTOR_WORKER, IN_POOL},
        {KNOWN_AWAITS_THREAD, AWAITS_THREAD},
        {KNOWN_AWAITS_SIGNAL, AWAITS_SIGNAL},
        {KNOWN_QUEUE_GET, AWAITS_SIGNAL | AWAITS_ITEM},
        {KNOWN_NATIVE_QUEUE_GET, AWAITS_SIGNAL | AWAITS_ITEM},
};

static u32 after_python(const struct profile *profile, u32 marks, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];

	/* A forked child has its parent's frames, and a server may be started by an import. */
	if (known_is(profile, id, KNOWN_FORKS))
		return 0;
	if (known_is(profile, id, KNOWN_SERVICE) || known_is(profile, id, KNOWN_LOOP))
		marks &= ~(u32)IN_IMPORT;
	if (origin_of(frame) == ORIGIN_MINE)
		return (marks & ~(u32)BENEATH_MINE) | (marks & IN_LOOP ? IN_CALLBACK : 0);
	/* A semaphore is made of a condition. */
	if (text_ends_with(profile_string(profile, frame->name), "acquire"))
		marks |= IN_ACQUIRE;
	if (known_is(profile, id, KNOWN_CONDITION_WAIT) && !(marks & IN_ACQUIRE))
		marks |= AWAITS_SIGNAL;
	return marks & ~(u32)IN_EXTENSION;
}

static u32 after_frame(const struct profile *profile, u32 marks, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const struct profile_object *object = &profile->objects.items[frame->object];

	if (frame->kind == FRAME_PYTHON)
		marks = after_python(profile, marks, id);
	else if (frame->kind == FRAME_NATIVE && object->role == OBJECT_OTHER &&
	         !strstr(profile_string(profile, object->path), "/lib-dynload/"))
		marks |= IN_EXTENSION;
	/* A loop that one request runs for itself holds up no other. */
	if (!(marks & IN_SERVING) && (frame->marker == MARKER_GREENLET || known_is(profile, id, KNOWN_LOOP)))
		marks |= IN_LOOP;
	for (size_t i = 0; i < COUNT(signs); i++)
		marks |= known_is(profile, id, signs[i].trait) ? signs[i].marks : 0;
	return marks | (frame->marker == MARKER_GC ? IN_GC : 0);
}

/* A caller's id is the smaller, so they are marked in the order of their ids. */
u32 evidence_marks(struct evidence *e, u32 stack)
{
	const struct profile *profile = e->reading->profile;

	while (e->marks.len <= stack) {
		struct profile_stack next = profile->stacks.items[e->marks.len];

		vec_push(&e->marks,
		         e->marks.len ? after_frame(profile, e->marks.items[next.caller], next.frame) : 0);
	}
	return e->marks.items[stack];
}

u32 evidence_line(const struct evidence *e, u32 stack)
{
	u32 frame = marks_charged_frame(e->reading->profile, stack);

	return frame ? view_line(e->reading->profile, frame) : 0;
}

u32 evidence_cgroup(const struct evidence *e, u32 thread)
{
	return e->only_cgroup ? e->only_cgroup : profile_process_of(e->reading->profile, thread)->cgroup;
}

static u32 only_cgroup(const struct profile *profile)
{
	u32 found = 0;

	vec_for(process, &profile->processes) {
		if (found && process->cgroup && process->cgroup != found)
			return 0;
		found = found ? found : process->cgroup;
	}
	return found;
}

static struct inquiry *service_of(struct evidence *e, struct hashmap *positions, u32 thread)
{
	const struct profile *profile = e->reading->profile;
	const struct profile_process *process = profile_process_of(profile, thread);
	u32 cgroup = evidence_cgroup(e, thread);
	u32 *position = hashmap_put(positions, &cgroup);

	if (!*position) {
		vec_push(&e->services,
		         (struct inquiry){e, e->reading->profile, .cgroup = cgroup, .thread = thread});
		*position = (u32)e->services.len;
	}

	struct inquiry *q = &e->services.items[*position - 1];

	q->thread = process->pid < profile_process_of(profile, q->thread)->pid ? thread : q->thread;
	return q;
}

/* `shown` is the stack as the reading has it, in which a pool's work lies beneath its caller. */
static struct slice slice_of(struct evidence *e, const struct total *total, u32 shown, u32 marks)
{
	const struct profile *profile = e->reading->profile;
	u32 endpoint = profile_label(profile, total->labels, LABEL_ENDPOINT);

	marks |= evidence_marks(e, total->stack) | (endpoint ? IS_REQUEST : 0);
	/* A queue of connections is the simplest pool. */
	if (marks & AWAITS_ITEM && marks & IS_REQUEST)
		marks |= IN_CHECKOUT;
	return (struct slice){total->weight,
	                      total->waits,
	                      marks,
	                      total->state,
	                      total->thread,
	                      total->stack,
	                      evidence_line(e, shown),
	                      profile_label(profile, total->labels, LABEL_WAIT),
	                      profile_label(profile, total->labels, LABEL_PEER),
	                      endpoint};
}

static bool is_work(const struct inquiry *q, const struct slice *slice)
{
	const char *wait = profile_string(q->profile, slice->wait);

	/* The thread's own samples have that time. */
	if (slice->marks & IS_IDLE || (slice->marks & IS_AWAITED && slice->marks & AWAITS_THREAD))
		return false;
	if (slice->state != STATE_SLEEPING ||
	    slice->marks & (IS_REQUEST | IN_CHECKOUT | IN_ASYNC_LOCK | IN_MEMORY_STALL))
		return true;
	if (strcmp(wait, "lock") == 0)
		return !(slice->marks & AWAITS_SIGNAL);
	if (slice->marks & IN_CALLBACK && !(slice->marks & IS_AWAITED))
		return true;
	return !q->has_requests && (strcmp(wait, "socket") == 0 || strcmp(wait, "disk") == 0);
}

static void add_slices(struct evidence *e, struct hashmap *positions)
{
	const struct reading *reading = e->reading;
	const struct dataset *dataset = reading->dataset;

	for (size_t i = 0; i < dataset->totals.len; i++) {
		const struct total *total = &dataset->totals.items[i];
		bool is_idle = i < reading->are_idle.len && reading->are_idle.items[i];
		u32 position = reading->positions.items[i];

		if (is_idle || position)
			vec_push(&service_of(e, positions, total->thread)->slices,
			         slice_of(e, total, is_idle ? 0 : reading->totals.items[position - 1].stack,
			                  is_idle ? IS_IDLE : 0));
	}
	vec_for(total, &reading->awaited)
		vec_push(
		        &service_of(e, positions, total->thread)->slices,
		        slice_of(e, &dataset->awaited.totals.items[total->source], total->stack, IS_AWAITED));
	vec_for(total, &reading->held)
		vec_push(&service_of(e, positions, total->thread)->held,
		         slice_of(e, &dataset->held.totals.items[total->source], total->related, 0));
}

/* Shares of anything else would not be shares of the program's time. */
static bool has_whole_time(const struct reading *reading)
{
	u32 mode = reading->profile->info.mode;

	return !reading->measure->is_event && !reading->dataset->text_format &&
	       !reading->dataset->filter.gil_only && reading->dataset->lens.awaiting != AWAITING_ONLY &&
	       (mode == MODE_CPU || mode == MODE_WALL);
}

void evidence_init(struct evidence *e, const struct reading *reading, const struct sequence *sequence)
{
	SCOPED(hashmap_free) struct hashmap positions = HASHMAP(u32, u32);

	*e = (struct evidence){.reading = reading, .only_cgroup = only_cgroup(reading->profile)};
	if (has_whole_time(reading)) {
		endpoints_init(&e->endpoints, reading, LABEL_ENDPOINT);
		add_slices(e, &positions);
	}
	vec_for(series, &reading->dataset->levels.series)
		service_of(e, &positions, series->thread);
	vec_for(ending, &sequence->clues.endings)
		service_of(e, &positions, ending->thread);
	vec_for(q, &e->services) {
		q->sequence = sequence;
		q->dataset = reading->dataset;
		q->duration = dataset_covered(reading->dataset);
		vec_for(slice, &q->slices)
			q->has_requests |= slice->endpoint != 0;
		vec_for(slice, &q->slices) {
			slice->marks |= is_work(q, slice) ? IS_WORK : 0;
			q->work += slice->marks & IS_WORK ? slice->time : 0;
		}
	}
}

void evidence_free(struct evidence *e)
{
	vec_for(q, &e->services) {
		vec_free(&q->slices);
		vec_free(&q->held);
	}
	vec_free(&e->services);
	vec_free(&e->marks);
	text_vec_free(&e->texts);
	endpoints_free(&e->endpoints);
}
