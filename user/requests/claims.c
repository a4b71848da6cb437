#include "requests/claims.h"

#include "known/handler.h"

#define MOST_NESTED_TASKS 32

struct work *claims_of_thread(struct ledger *ledger, const struct server *server, u32 tid, u64 greenlet)
{
	u64 serial = server->target->serial;
	struct work *call = ledger_find(ledger, serial, BY_THREADS_CALL, tid);

	if (call && !call->is_closed)
		return call;
	if (server->has_other_requests)
		return NULL;

	struct work *turn = ledger_find(ledger, serial, BY_GREENLET, greenlet);

	turn = turn ? turn : ledger_find(ledger, serial, BY_THREADS_TURN, tid);
	return turn && !turn->is_interleaved && !turn->is_closed ? turn : NULL;
}

/* The tasks of one chain, innermost first. */
struct awaiters {
	struct work *tasks[MOST_NESTED_TASKS];
	size_t count;
};

static void add_awaiter(struct ledger *ledger, u64 serial, const union stack_entry *entry,
                        struct awaiters *found)
{
	if (entry->python.kind != PY_TASK && entry->python.kind != PY_TASK_NUMBERED)
		return;

	u32 number = entry->python.kind == PY_TASK_NUMBERED ? (u32)entry->python.value : 0;
	struct work *task = ledger_find(ledger, serial, BY_TASK, task_key((u32)entry->python.offset, number));

	if (task && (number || !task->is_closed) && found->count < MOST_NESTED_TASKS)
		found->tasks[found->count++] = task;
}

/* What runs for a request's task is part of that request: the tasks that it awaits, and a pool's job. */
static u32 choose(struct ledger *ledger, const struct awaiters *found, struct work *of_thread)
{
	size_t count = found->count;

	while (count && !found->tasks[count - 1]->whole && found->tasks[count - 1]->kind == WORK_OTHER_TASK)
		count--;

	struct work *whole = ledger_whole(ledger, count ? found->tasks[count - 1] : NULL);

	if (of_thread && (!whole || of_thread->kind == WORK_CALL))
		return of_thread->kind == WORK_JOB ? of_thread->whole : of_thread->id;
	if (!whole)
		return 0;
	for (size_t i = 0; i + 1 < count; i++)
		ledger_join(ledger, found->tasks[i], whole);
	if (of_thread && of_thread->kind == WORK_JOB)
		ledger_join(ledger, of_thread, whole);
	return whole->id;
}

u32 claims_of_sample(struct ledger *ledger, struct target *target, const struct sample_event *sample)
{
	const union stack_entry *entries = (const void *)(sample + 1);
	struct awaiters found = {.count = 0};

	if (sample->request == BEFORE_REQUEST || sample->flags & (SAMPLE_WAKES | SAMPLE_BYSTANDER))
		return 0;
	for (size_t i = 0; i < sample->python_entries; i++)
		add_awaiter(ledger, target->serial, &entries[i], &found);
	return choose(ledger, &found,
	              claims_of_thread(ledger, ledger_server(ledger, target),
	                               sample->flags & SAMPLE_NO_USER_STACK ? 0 : sample->tid,
	                               sample->outermost));
}

u32 claims_of_chain(struct ledger *ledger, struct target *target, const struct chain_copy *chain, u32 tid)
{
	struct awaiters found = {.count = 0};
	u64 outermost = 0;

	if (!ledger->options)
		return 0;
	vec_for(link, &chain->links) {
		add_awaiter(ledger, target->serial, &link->entry, &found);
		outermost = link->entry.python.kind <= PY_FRAME_IDLE ? link->frame : outermost;
	}
	return choose(ledger, &found,
	              claims_of_thread(ledger, ledger_server(ledger, target), tid, outermost));
}

static void prepend(const struct profile *profile, u32 stack, id_vec *frames)
{
	for (; stack; stack = profile->stacks.items[stack].caller)
		if (profile_leaf(profile, stack)->kind == FRAME_PYTHON)
			vec_insert(frames, 0, profile->stacks.items[stack].frame);
}

/*
 * Django renders a generic view's template once the view has returned, and FastAPI awaits dependencies,
 * threads and streams outside the handler. Only a variable then names it.
 */
static void ask_for_looks(struct ledger *ledger, struct server *server, bool sleeps)
{
	const struct profile *profile = ledger->profile;
	const id_vec *frames = &ledger->frames;

	for (size_t i = 1; i < frames->len && !server->hides_handlers; i++) {
		bool is_beside = known_is(profile, frames->items[i - 1], KNOWN_HOLDS_HANDLER) &&
		                 known_is(profile, frames->items[i], KNOWN_BESIDE_HANDLER);

		if (!is_beside && !(sleeps && known_is(profile, frames->items[i], KNOWN_HAS_ENDPOINT)))
			continue;
		server->hides_handlers = server->target->config_outdated = true;
		server->target->requests.wants_looks = true;
		tracker_touch(ledger->tracker, server->target);
	}
}

struct finding claims_name(struct ledger *ledger, struct server *server, struct claimed_stack claimed)
{
	ledger->frames.len = 0;
	prepend(ledger->profile, claimed.stack, &ledger->frames);
	prepend(ledger->profile, claimed.asker, &ledger->frames);

	struct handler handler = handler_find(ledger->profile, &ledger->frames);

	server->has_routes |= handler.rank >= HANDLER_ROUTED;
	if (handler.rank < HANDLER_ROUTED)
		ask_for_looks(ledger, server, claimed.sleeps);
	return (struct finding){claimed.read_at,
	                        handler.rank ? handler_endpoint(ledger->profile, handler.frame) : 0,
	                        .rank = handler.rank};
}

static bool has_frame(const struct ledger *ledger, enum trait trait)
{
	bool found = false;

	vec_for(frame, &ledger->frames)
		found |= known_is(ledger->profile, *frame, trait);
	return found;
}

/* Of the frames that claims_name() has just been given. */
static bool is_serving(const struct ledger *ledger, bool is_late, struct finding finding)
{
	bool serves = has_frame(ledger, KNOWN_SERVES) || has_frame(ledger, KNOWN_DISPATCH);

	return is_late ? serves && finding.rank : serves || finding.rank;
}

u32 claims_confirm(struct ledger *ledger, struct claimed_stack claimed, bool is_sample)
{
	struct work *work = ledger_whole(ledger, ledger_work(ledger, claimed.id));

	if (!work)
		return 0;

	struct server *server = hashmap_put(&ledger->servers, &work->serial);
	bool is_late = work->kind == WORK_TURN && work->ended && claimed.time > work->ended;
	struct finding finding =
	        *ledger->options->functions ? (struct finding){0} : claims_name(ledger, server, claimed);

	/* A thread that has answered goes back to waiting for work, unless the answer comes in parts. */
	if (work->kind == WORK_TURN && (is_late || claimed.read_at) && !is_serving(ledger, is_late, finding))
		return 0;
	if (!is_late && finding.rank > work->rank)
		work_note(work, finding);
	if (claimed.read_at || work_is_task(work))
		work->looked_at = claimed.time;
	work->hands_on |= work_is_task(work) && !finding.rank && has_frame(ledger, KNOWN_HANDS_ON);
	work->has_slept |= claimed.sleeps && finding.rank;
	work->has_samples |= is_sample;
	work->last_seen = MAX(work->last_seen, claimed.time);
	return work->id;
}
