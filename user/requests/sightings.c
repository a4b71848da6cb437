#include "requests/sightings.h"

#include "accounting/wait_labels.h"
#include "known/handler.h"
#include "requests/claims.h"

/* Include/cpython/code.h: CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR. */
#define CODE_SUSPENDS 0x2a0
#define MOST_READS 1024
/* Within this time of hearing of a function, BPF follows its calls. */
#define TIME_TO_LEARN (200 * NS_PER_MS)

static bool is_chosen(struct ledger *ledger, const struct py_code *code)
{
	for (u32 i = 0; ledger->options->functions[i]; i++) {
		if (!code_is_called(code, ledger->options->functions[i]))
			continue;
		ledger->functions_seen |= 1U << i;
		return true;
	}
	return false;
}

static struct code_role role_of(struct ledger *ledger, struct server *server, u64 address)
{
	struct target *target = server->target;
	const struct code_role *known = hashmap_find(&server->codes, &address);
	const struct runtime *runtime = target_main_runtime(target);
	struct code_role role = {.task_kind = WORK_OTHER_TASK};

	if (known || !runtime)
		return known ? *known : role;

	SCOPED(remote_close) struct remote memory = target_memory(target);
	struct py_code wanted = {
	        .address = address, .salt = target->salt, .code_type = runtime->walk.code_type};
	const struct py_code *code =
	        code_cache_find(&target->codes, user_walk_code(ledger->walker, target, &memory, &wanted));

	if (!code || !code->name || !code->file)
		return role;
	if (is_chosen(ledger, code))
		role = (struct code_role){
		        handler_endpoint_named(ledger->profile, code->name, code->file, code->first_line),
		        WORK_REQUEST_TASK};
	else if (!*ledger->options->functions &&
	         known_function_is(code->file, code->name, KNOWN_REQUEST_TASK))
		role.task_kind = WORK_REQUEST_TASK;
	ledger_learn_role(server, address, role);
	return role;
}

static void teach(struct ledger *ledger, struct target *target, u64 address)
{
	struct py_requests *known = &target->requests;

	for (u32 i = 0; i < known->call_count; i++)
		if (known->calls[i] == address)
			return;
	if (known->call_count == MAX_CALL_CODES) {
		notice_once("warning: over %d functions match --request, and only those are timed; write "
		            "FILE:NAME",
		            MAX_CALL_CODES);
		return;
	}
	known->calls[known->call_count++] = address;
	ledger_server(ledger, target)->learnt_at = ledger->tracker->now;
	target->config_outdated = true;
	tracker_touch(ledger->tracker, target);
}

void sightings_code(struct ledger *ledger, struct target *target, const struct py_code *code)
{
	if (!ledger->options || !code || !code->name || !code->file || !code->address)
		return;
	if (*ledger->options->functions ? !is_chosen(ledger, code)
	                                : !known_function_is(code->file, code->name, KNOWN_JOB))
		return;

	const struct runtime *runtime = target_runtime(target, code->code_type);
	struct target *parent = tracker_find_known(ledger->tracker, target->parent, ledger->tracker->now);
	SCOPED(remote_close) struct remote memory = target_memory(target);

	if (!runtime ||
	    remote_word(&memory, code->address + (u64)runtime->interpreter->table.code_flags) & CODE_SUSPENDS)
		return;
	teach(ledger, target, code->address);
	if (*ledger->options->functions)
		role_of(ledger, ledger_server(ledger, target), code->address);
	/* A worker that forks for each job never runs the function itself, but its next child will. */
	if (parent && !parent->died && target_runtime(parent, code->code_type))
		teach(ledger, parent, code->address);
}

/* ---- Turns. ---- */

static void begin_turn(struct ledger *ledger, struct server *server, const struct socket_event *event)
{
	u64 serial = server->target->serial;
	enum handle handle = event->greenlet ? BY_GREENLET : BY_THREADS_TURN;
	u64 key = event->greenlet ? event->greenlet : event->tid;
	struct work *of_socket = ledger_find(ledger, serial, BY_SOCKET, event->socket);
	struct work *of_thread = ledger_find(ledger, serial, handle, key);
	bool is_interleaved = of_thread && of_thread != of_socket && !of_thread->ended;

	if (of_socket)
		of_socket->is_closed = true;
	/* Its handler has run on this thread, which has now left it without an answer. */
	if (is_interleaved && of_thread->rank)
		of_thread->is_closed = true;

	struct work *turn = ledger_add(ledger, server, WORK_TURN, event->tid, event->time);

	turn->key = event->socket;
	turn->place = event->greenlet;
	turn->is_interleaved = is_interleaved && !event->greenlet;
	turn->queued[QUEUE_BACKLOG] = event->read.unaccepted;
	turn->queued[event->greenlet ? QUEUE_LOOP : QUEUE_WORKER] =
	        event->read.unread - event->read.unaccepted;
	ledger_hold(ledger, turn, BY_SOCKET, event->socket);
	ledger_hold(ledger, turn, handle, key);
	server->has_turns = true;
	if (server->reads.len < MOST_READS)
		vec_push(&server->reads,
		         (struct read_turn){event->time, event->read.unread, event->read.unaccepted});
	if (!server->has_other_requests && (turn->place || ledger_wants_looks(ledger, server)))
		ledger_plan_look(ledger, turn);
}

static void answer_turn(struct work *turn, const struct socket_event *event)
{
	if (!turn)
		return;
	if (!turn->ended) {
		turn->began += event->answer.held_up;
		turn->queued[QUEUE_GIL] = event->answer.held_up;
		turn->lacks_walk = event->lacks_walk;
		turn->is_tls_own = event->is_tls_own;
	}
	turn->ended = turn->lasted_until = MAX(event->answer.done_at, turn->began + 1);
	turn->last_seen = turn->answered_at = event->time;
}

void sightings_socket(struct ledger *ledger, struct target *target, const struct socket_event *event)
{
	struct server *server = ledger_server(ledger, target);

	if (event->step == SOCKET_ASKED) {
		struct work *task = ledger_find(ledger, target->serial, BY_TASK, event->task);
		struct work *work = ledger_whole(
		        ledger, task ? task : claims_of_thread(ledger, server, event->tid, event->greenlet));

		if (event->task && !task && server->early_trips.len < MOST_READS)
			vec_push(&server->early_trips, (struct early_trip){event->task, event->peer});
		else if (work && !work->ended)
			work_add_trips(work, (struct trips){wait_labels(ledger->profile, &event->peer), 1});
	} else if (*ledger->options->functions) {
		return;
	} else if (event->step == SOCKET_ACCEPTED) {
		server->backlog = MAX(server->backlog, event->backlog);
	} else if (event->step == SOCKET_READ) {
		begin_turn(ledger, server, event);
	} else {
		answer_turn(ledger_find(ledger, target->serial, BY_SOCKET, event->socket), event);
	}
}

/* ---- Calls and tasks, which begin and end at some time between two glances. ---- */

static u64 halfway(struct work *work, u64 since, u64 time)
{
	since = MIN(since, time);
	work->doubt += (time - since) / 2;
	return since + (time - since) / 2;
}

static void end_between(struct work *work, u64 since, u64 time)
{
	work->lasted_until = work_is_task(work) ? UINT64_MAX : since;
	work->ended = halfway(work, MAX(since, work->began), time) + 1;
	work->last_seen = time;
	work->is_closed = true;
}

static struct work *begin_call(struct ledger *ledger, struct server *server, u32 tid, u64 time, u64 code)
{
	u32 endpoint = code && *ledger->options->functions ? role_of(ledger, server, code).endpoint : 0;
	struct work *call = ledger_add(ledger, server, code ? WORK_CALL : WORK_JOB, tid, time);

	ledger_hold(ledger, call, BY_THREADS_CALL, tid);
	server->has_other_requests |= code != 0;
	if (endpoint)
		work_note(call, (struct finding){.endpoint = endpoint, .rank = HANDLER_ROUTED});
	if (code && request_options_read_values(ledger->options))
		ledger_plan_look(ledger, call);
	return call;
}

/* A glance may catch the interpreter between two frames, and so seem to find the thread elsewhere. */
static bool undo_illusion(struct ledger *ledger, struct work *last, const struct call_event *event)
{
	struct work *before = last && !last->is_closed ? ledger_work(ledger, last->previous) : last;

	if (!event->was_brief || !before || !before->is_closed || before->key != event->key)
		return false;
	if (before != last) {
		last->whole = before->id;
		last->is_closed = true;
	}
	before->is_closed = false;
	before->ended = 0;
	ledger_hold(ledger, before, BY_THREADS_CALL, before->tid);
	return true;
}

/* Until BPF's first glance, what seems one call may have been several. */
static void forget_values(struct ledger *ledger, struct work *call)
{
	vec_for(finding, &call->findings)
		*finding = (struct finding){finding->read_at, finding->endpoint, .rank = finding->rank};
	if (call->has_values)
		ledger_plan_look(ledger, call);
	call->has_values = false;
}

void sightings_call(struct ledger *ledger, struct target *target, const struct call_event *event)
{
	struct server *server = ledger_server(ledger, target);
	struct work *last = ledger_find(ledger, target->serial, BY_THREADS_CALL, event->tid);
	bool was_open = last && !last->is_closed;
	u32 previous = was_open ? last->id : 0;

	if (was_open && !last->key)
		forget_values(ledger, last);
	/* At the first glance with a new function, the thread may still be in the call that showed it. */
	if (was_open && event->key && (last->key == event->key || (!last->key && !event->since))) {
		last->key = event->key;
		return;
	}
	if (event->key && undo_illusion(ledger, last, event))
		return;
	if (was_open) {
		last->lacks_walk = event->lacks_walk;
		last->has_slept |= !event->was_brief;
		end_between(last, event->since ? event->since : event->time, event->time);
	}
	if (!event->key)
		return;

	u64 code = event->is_job ? 0 : target->requests.calls[event->function % MAX_CALL_CODES];
	struct work *call = begin_call(ledger, server, event->tid, event->time, code);

	call->key = event->key;
	call->previous = previous;
	call->is_partial = !event->since;
	call->began = halfway(call, event->since ? event->since : event->time, event->time);
}

void sightings_early_call(struct ledger *ledger, struct target *target, const struct sample_event *sample)
{
	const union stack_entry *entries = (const void *)(sample + 1);
	const struct profile_info *info = &ledger->profile->info;
	const struct py_requests *known = &target->requests;
	/* Those that are read from outside have sent no code before. */
	bool is_sleeper = sample->time + info->clock_offset == info->started;

	if ((!is_sleeper && sample->time > ledger_server(ledger, target)->learnt_at + TIME_TO_LEARN) ||
	    ledger_find(ledger, target->serial, BY_THREADS_CALL, sample->tid))
		return;
	for (size_t at = sample->python_entries; at--;) {
		const struct py_code *code =
		        entries[at].python.kind == PY_FRAME
		                ? code_cache_find(&target->codes, entries[at].python.value)
		                : NULL;
		u64 address = code ? code->address : 0;

		if (is_sleeper)
			sightings_code(ledger, target, code);
		for (u32 i = 0; i < known->call_count; i++) {
			if (known->calls[i] != address)
				continue;

			struct work *call = begin_call(ledger, ledger_server(ledger, target), sample->tid,
			                               sample->time, address);

			u64 learnt_at = ledger_server(ledger, target)->learnt_at;

			call->unwatched = learnt_at - MIN(sample->time, learnt_at);
			call->doubt = info->period;
			call->is_partial =
			        sample->time + info->clock_offset < info->started + 2 * info->period;
			return;
		}
	}
}

static int by_number(const void *a, const void *b)
{
	return COMPARE(((const struct listed_task *)a)->number, ((const struct listed_task *)b)->number);
}

/* A server makes a request's task as soon as it has read that, so the two come in the same order. */
static struct work *begin_task(struct ledger *ledger, struct server *server, const struct tasks_event *event,
                               const struct listed_task *listed, size_t *next_read)
{
	struct code_role role = role_of(ledger, server, listed->code);
	struct work *task = ledger_add(ledger, server, role.task_kind, event->tid,
	                               event->since ? event->since : event->time);

	task->key = task_key(task_place(listed->address), listed->number);
	task->place = listed->address;
	task->has_started = false;
	task->is_partial = (!event->since || server->was_full) && listed->has_started;
	ledger_hold(ledger, task, BY_TASK, task->key);
	vec_for(trip, &server->early_trips)
		if (trip->task == task->key)
			work_add_trips(task, (struct trips){wait_labels(ledger->profile, &trip->peer), 1});
	if (role.endpoint)
		work_note(task, (struct finding){.endpoint = role.endpoint, .rank = HANDLER_ROUTED});
	if (role.task_kind != WORK_REQUEST_TASK)
		return task;
	server->has_other_requests = true;
	if (event->since && *next_read < server->reads.len) {
		const struct read_turn *read = &server->reads.items[(*next_read)++];

		task->began = MAX(task->began, read->time);
		task->queued[QUEUE_BACKLOG] = read->unaccepted;
		task->queued[QUEUE_LOOP] = read->unread - read->unaccepted;
	}
	return task;
}

static void start_task(struct work *task, const struct tasks_event *event)
{
	u64 made = task->began;

	task->has_started = true;
	task->began = halfway(task, MAX(made, event->since), event->time);
	task->queued[QUEUE_LOOP] += task->began - MIN(made, task->began);
}

static void see_task(struct ledger *ledger, const struct server *server, struct work *task,
                     const struct tasks_event *event, bool has_started)
{
	task->is_listed = true;
	task->is_closed = false;
	task->ended = 0;
	if (task->has_started || !has_started)
		return;
	start_task(task, event);
	if (task->kind == WORK_REQUEST_TASK && ledger_wants_looks(ledger, server))
		ledger_plan_look(ledger, task);
}

void sightings_tasks(struct ledger *ledger, struct target *target, const struct tasks_event *event)
{
	struct server *server = ledger_server(ledger, target);
	bool is_full = event->count > MAX_LISTED_TASKS;
	VEC(struct listed_task) listed = {0};
	id_vec before = server->tasks;
	size_t next_read = 0;

	counters_add(&ledger->profile->counters, COUNTER_FULL_TASKS, is_full);
	vec_append(&listed, event->tasks, is_full ? 0 : event->count);
	vec_sort(&listed, by_number);
	server->tasks = (id_vec){0};
	vec_for(entry, &listed) {
		struct work *task = ledger_find(ledger, target->serial, BY_TASK,
		                                task_key(task_place(entry->address), entry->number));

		/* A task with a name of its own is known by its address alone. */
		if (!task || (task->is_closed && !entry->number))
			task = begin_task(ledger, server, event, entry, &next_read);
		see_task(ledger, server, task, event, entry->has_started);
		vec_push(&server->tasks, task->id);
	}
	vec_for(id, &before) {
		struct work *task = ledger_work(ledger, *id);

		if (!task || task->is_listed)
			continue;
		/* From 3.14 each thread lists its own. */
		if (task->tid != event->tid && target_main_runtime(target) &&
		    target_main_runtime(target)->asyncio) {
			vec_push(&server->tasks, *id);
			continue;
		}
		if (!task->has_started)
			start_task(task, event);
		task->is_partial |= is_full;
		end_between(task, event->since, event->time);
	}
	vec_for(id, &server->tasks)
		((struct work *)hashmap_put(&ledger->works, id))->is_listed = false;
	server->was_full = is_full;
	server->reads.len = server->early_trips.len = 0;
	vec_free(&listed);
	vec_free(&before);
}
