#include "analysis/idle.h"

#include "analysis/known_code.h"
#include "analysis/origin.h"

/* The functions through which others wait. They say how a thread waits, and their caller says why. */
static const char *const plumbing[] = {"threading:wait*",
                                       "threading:_wait_for_tstate_lock",
                                       "threading:join",
                                       "threading:acquire",
                                       "[qQ]ueue:get",
                                       "selectors:*select",
                                       "subprocess:*",
                                       "socket:readinto",
                                       "socket:readline",
                                       "ssl:re[ac]*",
                                       "SocketServer:_eintr_retry",
                                       "concurrent.futures._base:wait",
                                       "multiprocessing.connection:*",
                                       "multiprocessing.queues:get",
                                       "multiprocessing.synchronize:*",
                                       "billiard.connection:*",
                                       "billiard.queues:get*",
                                       "billiard.synchronize:*",
                                       "billiard.compat:*",
                                       "kombu.utils.eventio:*poll",
                                       NULL};

struct wait {
	enum idle_kind kind;
	const char *waiter; /* The innermost Python frame that is not plumbing. */
	/* If the waiter also runs the work: the plumbing that it calls to get more. */
	const char *through;
};

static const struct wait waits[] = {
        {IDLE_EVENT_LOOP, "asyncio.base_events:_run_once", "selectors:*"},
        {IDLE_EVENT_LOOP, "gevent.hub:run", NULL},
        {IDLE_EVENT_LOOP, "eventlet.hubs.*:wait", NULL},
        {IDLE_EVENT_LOOP, "eventlet.hubs.*:do_poll", NULL},
        {IDLE_EVENT_LOOP, "twisted.internet.*reactor:do[PS]*", NULL},
        {IDLE_EVENT_LOOP, "trio._core._io_epoll:get_events", NULL},
        {IDLE_EVENT_LOOP, "*asyncore:poll*", NULL},
        {IDLE_EVENT_LOOP, "kombu.asynchronous.hub:create_loop", NULL},
        {IDLE_SERVER, "socket:accept", NULL},
        {IDLE_SERVER, "[sS]ocket[sS]erver:serve_forever", NULL},
        {IDLE_SERVER, "[sS]ocket[sS]erver:handle_request", NULL},
        {IDLE_SERVER, "http.server:handle_one_request", "socket:read*"},
        {IDLE_SERVER, "django.core.servers.basehttp:handle_one_request", "socket:read*"},
        {IDLE_SERVER, "gunicorn.workers.sync:wait", NULL},
        {IDLE_SERVER, "gunicorn.workers.gthread:run", NULL},
        {IDLE_SERVER, "gunicorn.workers.gthread:wait_for_and_dispatch_events", "selectors:*"},
        {IDLE_SERVER, "cheroot.connections:select", NULL},
        {IDLE_SERVER, "grpc._server:_serve", NULL},
        {IDLE_WORKER, "concurrent.futures.thread:_worker", NULL},
        {IDLE_WORKER, "concurrent.futures.process:_process_worker", "*:get"},
        {IDLE_WORKER, "multiprocessing.pool:worker", "*:get"},
        {IDLE_WORKER, "multiprocessing.queues:_feed", "threading:wait"},
        {IDLE_WORKER, "*loky.process_executor:_process_worker", "*:get"},
        {IDLE_WORKER, "billiard.pool:_recv", NULL},
        {IDLE_WORKER, "kombu.transport.virtual.base:drain_events", NULL},
        {IDLE_WORKER, "anyio._backends._asyncio:run", "queue:get"},
        {IDLE_WORKER, "gevent._threading:*", NULL},
        {IDLE_WORKER, "waitress.task:handler_thread", "threading:wait"},
        {IDLE_WORKER, "cheroot.workers.threadpool:*", "queue:get"},
        {IDLE_WORKER, "dramatiq.worker:run", "queue:get"},
        {IDLE_WORKER, "torch.utils.data._utils.worker:_worker_loop", "*:get"},
        {IDLE_WORKER, "logging.handlers:dequeue", NULL},
        {IDLE_WORKER, "sentry_sdk._queue:get", NULL},
        {IDLE_WORKER, "opentelemetry.sdk.*:worker", "threading:wait"},
        {IDLE_SUPERVISOR, "gunicorn.arbiter:sleep", NULL},
        {IDLE_SUPERVISOR, "gunicorn.arbiter:wait_for_signals", NULL},
        {IDLE_SUPERVISOR, "uvicorn.supervisors.*:run", NULL},
        {IDLE_SUPERVISOR, "uvicorn.supervisors.*:pause", NULL},
        {IDLE_SUPERVISOR, "uvicorn.supervisors.*:pong", NULL},
        {IDLE_SUPERVISOR, "django.utils.autoreload:tick", NULL},
        {IDLE_SUPERVISOR, "*reload*:restart_with_reloader", NULL},
        {IDLE_SUPERVISOR, "werkzeug._reloader:run", NULL},
        {IDLE_SUPERVISOR, "supervisor.poller:poll", NULL},
        {IDLE_SUPERVISOR, "celery.beat:start", NULL},
        {IDLE_SUPERVISOR, "celery.utils.timer2:run", NULL},
        {IDLE_SUPERVISOR, "billiard.pool:body", NULL},
        {IDLE_SUPERVISOR, "billiard.pool:_p*_result", NULL},
        {IDLE_SUPERVISOR, "multiprocessing.pool:_handle_*", NULL},
        {IDLE_SUPERVISOR, "multiprocessing.pool:_wait_for_updates", NULL},
        {IDLE_SUPERVISOR, "multiprocessing.forkserver:main", NULL},
        {IDLE_SUPERVISOR, "multiprocessing.*_tracker:main", NULL},
        {IDLE_SUPERVISOR, "multiprocessing.managers:serve_*", NULL},
        {IDLE_SUPERVISOR, "concurrent.futures.process:wait_result_broken_or_wakeup", NULL},
        {IDLE_SUPERVISOR, "concurrent.futures.process:_queue_management_worker", NULL},
        {IDLE_SUPERVISOR, "grpc._common:_wait_once", NULL},
        {IDLE_SUPERVISOR, "ipykernel.heartbeat:*run", NULL},
        {IDLE_SUPERVISOR, "ipykernel.iostream:_watch_pipe_fd", NULL},
        {IDLE_SUPERVISOR, "ipykernel.parentpoller:run", NULL},
        {IDLE_SUPERVISOR, "IPython.core.history:run", "threading:wait"},
        {IDLE_SUPERVISOR, "zmq*:device", NULL},
        {IDLE_SUPERVISOR, "tqdm._monitor:run", NULL},
        {IDLE_SUPERVISOR, "threading:run", "threading:wait"}, /* A Timer. */
        {IDLE_SUPERVISOR, "threading:_shutdown", NULL},       /* The main thread has nothing left to do. */
};

static const char *const native_accepts[] = {":__sys_accept4*", ":inet_csk_accept", ":unix_accept",
                                             ":wsgi_req_accept", NULL};
static const char *const native_polls[] = {":*epoll_wait", ":*epoll_pwait*", ":ep_poll", NULL};
static const char *const native_parks[] = {":*futex*", ":*epoll*", ":do_sys_poll", NULL};
static const char *const native_locks[] = {":*pthread_mutex_*lock*", ":*lll_lock_wait*", ":*pthread_rwlock_*",
                                           NULL};
/* uvloop is native, so one of these is the innermost Python frame while it waits. */
static const char *const loop_runners[] = {"asyncio.runners:run", "uvloop:run", "uvicorn.*:*run",
                                           "aiohttp.web:run_app", NULL};
static const char *const loop_parts[] = {"asyncio.*:*", "selectors:*", "uvloop:*", NULL};
static const char *const queue_gets[] = {"[qQ]ueue:get", "multiprocessing.queues:get", NULL};
static const char *const thread_starts[] = {"threading:run", "threading:*bootstrap_inner",
                                            "multiprocessing.process:run", NULL};
static const char *const until_complete[] = {"asyncio.base_events:run_until_complete", "asyncio.runners:run",
                                             NULL};

/* What a stack alone says. */
enum {
	NOT_ASKED = IDLE_KIND_COUNT,
	/* My code runs a loop until a coroutine ends. That may be a server, or a request that is slow. */
	OWN_LOOP,
	/* No Python runs in the thread, and it sleeps as a native library's pool does. */
	PARKED,
};

static bool has_any(const struct profile *profile, const id_vec *frames, const char *const *known)
{
	vec_for(frame, frames)
		if (known_code_is_any(profile, *frame, known))
			return true;
	return false;
}

/* Whether the innermost code outside asyncio is mine, and waits for one coroutine. */
static bool is_own_loop(const struct profile *profile, const id_vec *python)
{
	bool until = false;

	for (size_t i = python->len; i--;) {
		u32 frame = python->items[i];

		if (!known_code_is_any(profile, frame, loop_parts))
			return until && origin_is_mine(profile, frame);
		until |= known_code_is_any(profile, frame, until_complete);
	}
	return false;
}

static u8 python_wait(const struct profile *profile, const id_vec *frames, const id_vec *python)
{
	size_t at = python->len - 1;

	while (at && known_code_is_any(profile, python->items[at], plumbing))
		at--;

	u32 waiter = python->items[at];
	u32 called = at + 1 < python->len ? python->items[at + 1] : 0;
	u8 kind = IDLE_NOT;

	for (const struct wait *wait = waits; !kind && wait < waits + COUNT(waits); wait++)
		if (known_code_is(profile, waiter, wait->waiter) &&
		    (!wait->through || known_code_is(profile, called, wait->through)))
			kind = wait->kind;
	if (!kind && known_code_is_any(profile, waiter, loop_runners) &&
	    has_any(profile, frames, native_polls))
		kind = IDLE_EVENT_LOOP;
	if (kind == IDLE_EVENT_LOOP && is_own_loop(profile, python))
		return OWN_LOOP;
	/* A pool that is written by hand: the thread's own function takes from a queue. */
	if (!kind && at && known_code_is_any(profile, called, queue_gets) &&
	    known_code_is_any(profile, python->items[at - 1], thread_starts))
		return IDLE_WORKER;
	return kind;
}

static u8 judge_stack(const struct profile *profile, u32 stack)
{
	id_vec frames = {0};
	id_vec python = {0};
	bool is_cut = false;
	u8 kind = IDLE_NOT;

	profile_unfold(profile, stack, &frames);
	vec_for(id, &frames) {
		const struct profile_frame *frame = &profile->frames.items[*id];

		if (frame->kind == FRAME_PYTHON)
			vec_push(&python, *id);
		/* A marker without an object stands for Python frames, which might have said otherwise. */
		is_cut = frame->kind != FRAME_PYTHON &&
		         (is_cut || (frame->flags & FRAME_CUT && !frame->object));
	}
	if (is_cut)
		kind = IDLE_NOT;
	else if (has_any(profile, &frames, native_accepts))
		kind = IDLE_SERVER;
	else if (python.len)
		kind = python_wait(profile, &frames, &python);
	else if (has_any(profile, &frames, (const char *[]){":master_loop", NULL})) /* uWSGI's. */
		kind = IDLE_SUPERVISOR;
	else if (has_any(profile, &frames, native_parks) && !has_any(profile, &frames, native_locks))
		kind = PARKED;
	vec_free(&frames);
	vec_free(&python);
	return kind;
}

static bool is_main_thread(const struct profile *profile, const struct profile_thread *thread)
{
	return thread->tid == profile->processes.items[thread->process].pid;
}

/*
 * Whether the stack shows that the thread's loop has something to do: it runs a coroutine of mine, or it is
 * the main thread at other work, and so entered or left the loop while it was recorded.
 */
static bool shows_work(const struct profile *profile, const struct total *total)
{
	bool in_mine = false;

	for (u32 at = lens_waiter(profile, total->stack); at; at = profile->stacks.items[at].caller) {
		u32 frame = profile->stacks.items[at].frame;

		if (known_code_is_any(profile, frame, until_complete))
			return in_mine;
		in_mine |= origin_is_mine(profile, frame);
	}
	return is_main_thread(profile, &profile->threads.items[total->thread]);
}

static bool loop_has_work(const struct dataset *dataset, u32 tid, struct hashmap *answers)
{
	const bool *known = hashmap_find(answers, &tid);
	bool works = false;

	if (known)
		return *known;
	vec_for(total, &dataset->totals)
		works = works || (dataset->profile.threads.items[total->thread].tid == tid &&
		                  shows_work(&dataset->profile, total));
	return *(bool *)hashmap_put(answers, &tid) = works;
}

void idle_classify(const struct dataset *dataset, byte_vec *kinds)
{
	const struct profile *profile = &dataset->profile;
	SCOPED(mem_release)
	u8 *of_stack = memset(mem_alloc(profile->stacks.len, 1), NOT_ASKED, profile->stacks.len);
	SCOPED(hashmap_free) struct hashmap working = HASHMAP(u32, bool);

	kinds->len = 0;
	vec_for(total, &dataset->totals) {
		const struct profile_thread *thread = &profile->threads.items[total->thread];
		/* A suspended task is work that waits. */
		bool asleep = total->state == STATE_SLEEPING && !thread->task;

		if (asleep && of_stack[total->stack] == NOT_ASKED)
			of_stack[total->stack] = judge_stack(profile, lens_waiter(profile, total->stack));

		u8 kind = asleep ? of_stack[total->stack] : IDLE_NOT;

		if (kind == OWN_LOOP)
			kind = loop_has_work(dataset, thread->tid, &working) ? IDLE_NOT : IDLE_EVENT_LOOP;
		if (kind == PARKED)
			kind = profile->processes.items[thread->process].python &&
			                       !is_main_thread(profile, thread)
			               ? IDLE_WORKER
			               : IDLE_NOT;
		vec_push(kinds, kind);
	}
}

const char *idle_name(enum idle_kind kind)
{
	static const char *const names[IDLE_KIND_COUNT] = {"", "event loop", "server", "pool worker",
	                                                   "supervisor"};

	return names[kind];
}
