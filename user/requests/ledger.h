/*
 * The requests that are under way. BPF reports three kinds of work: turns on sockets, calls of chosen
 * functions, and asyncio's tasks (sightings.h). Each sample is claimed by the work that it shows, and may
 * give that a name (claims.h). Once nothing more can come, the work is passed on as a request, or dropped
 * (settle.h). Times are the tracker's.
 */
#pragma once

#include "profile/copier.h"
#include "profile/request.h"
#include "requests/options.h"
#include "stacks/owners.h"
#include "stacks/user_walk.h"
#include "targets/tracker.h"

enum work_kind {
	WORK_TURN,
	WORK_CALL,
	WORK_JOB, /* Of a pool's thread, perhaps for a request. */
	WORK_REQUEST_TASK,
	WORK_OTHER_TASK,
};

/* What one stack has shown of a request. Its numbers are ids of the profile, and 0 if they are not known. */
struct finding {
	u64 read_at; /* User space read it, so it counts only if the request lasted until then. 0 from BPF. */
	u32 endpoint;
	u32 rank;
	u32 values[MAX_SPLITS]; /* Strings. */
	/* A bit for each value of a context that outlives the request: the last request may have left it
	 * there. */
	u64 inherited;
	struct trace_ids trace;
};

struct trips {
	u32 labels;
	u32 count;
};

/* What a piece of work can be looked up by. */
enum handle {
	BY_SOCKET,
	BY_GREENLET,
	BY_THREADS_TURN,
	BY_THREADS_CALL,
	BY_TASK,
};

struct work {
	u64 serial; /* Of its process. */
	u64 key;    /* A socket's inode, a call's key or a task's. */
	u64 place;  /* A turn's greenlet, or a task's address. */
	u64 began;  /* Of a task that has not started: when it was made. */
	u64 ended;
	u64 doubt; /* By how much those two together may be wrong. */
	u64 lasted_until;
	u64 unwatched;   /* How long it ran before BPF knew its function: time enough for other calls. */
	u64 answered_at; /* A turn's last write. */
	u64 last_seen;
	u64 next_look, looked_at;
	u64 next_notice; /* That it goes on. */
	u64 queued[QUEUE_COUNT];
	VEC(struct finding) findings;
	VEC(struct trips) trips;
	u32 id;
	u32 whole;    /* The request that it is part of, or 0. */
	u32 previous; /* The call before it on its thread. */
	u32 tid;
	u32 rank; /* The best of its findings. */
	u8 kind;
	u8 looks; /* That found its handler running. */
	bool has_started;
	bool is_partial;
	bool is_closed; /* `ended` will not change. */
	bool is_listed;
	bool has_samples;
	bool has_values;    /* All that the user has asked for. */
	bool awaits_change; /* It has an inherited value. */
	bool has_slept;
	bool hands_on; /* It has been seen to await a thread or a task. */
	bool lacks_walk;
	bool is_tls_own;
	bool is_interleaved; /* Its thread has other turns open, so the thread's stack says nothing of it. */
};

/* What a code object, or the class of a view, is to requests. */
struct code_role {
	u32 endpoint; /* If the user has named it. */
	u8 task_kind;
};

struct read_turn {
	u64 time;
	u64 unread, unaccepted;
};

struct early_trip {
	u64 task;
	struct wait_cause peer;
};

#define NAMES_A_LENGTH 8

/* The endpoints of the last requests of about one length. 0 is one without a handler. */
struct recent_names {
	u32 endpoints[NAMES_A_LENGTH];
	u32 count, next;
};

/* One process. */
struct server {
	struct target *target;
	struct hashmap codes;               /* By address. */
	struct hashmap names;               /* By length. */
	VEC(struct read_turn) reads;        /* Since its tasks were last listed. */
	VEC(struct early_trip) early_trips; /* Likewise, by tasks that were not in the last list. */
	id_vec tasks;
	u64 learnt_at; /* When BPF was last told of a function. */
	u64 backlog;
	u64 quick_time;
	s64 quick; /* Turns without a name, less the tasks and calls that may have been those. */
	u32 works;
	u32 open_requests;
	bool has_turns;
	bool was_full;           /* Its tasks were too many to list. */
	bool has_other_requests; /* Its tasks or calls are the requests, and its turns only count them. */
	bool has_routes;         /* A framework has been seen to call a handler of the user's. */
	bool hides_handlers;     /* A request has spent time outside its handler. */
};

struct ledger {
	const struct request_options *options;
	struct profile *profile;
	struct tracker *tracker;
	struct owners *owners;
	struct user_walker *walker;
	sample_fn *visit;
	void *context;
	struct hashmap works;   /* By id. */
	struct hashmap handles; /* To ids. */
	struct hashmap servers; /* By serial. */
	id_vec to_look_at;
	id_vec frames;
	u64 last_news; /* When BPF last reported work that wants a look. */
	u32 last_id;
	u32 functions_seen; /* A bit for each of the options'. */
};

/* A zeroed ledger ignores everything, and can be freed. */
void ledger_init(struct ledger *ledger, struct ledger setup);
void ledger_free(struct ledger *ledger);
/* After the profile has been cleared: carries over what is still needed. */
void ledger_rebase(struct ledger *ledger, struct copier *copier);

/* Pointers to a server stay valid until the next is added or removed, and likewise those to work. */
struct server *ledger_server(struct ledger *ledger, struct target *target);
void ledger_learn_role(struct server *server, u64 address, struct code_role role);
void ledger_drop_server(struct ledger *ledger, u64 serial);
NEVER_NULL struct work *ledger_add(struct ledger *ledger, struct server *server, enum work_kind kind, u32 tid,
                                   u64 time);
void ledger_drop(struct ledger *ledger, u32 id);
/* These return NULL if there is none. */
struct work *ledger_work(const struct ledger *ledger, u32 id);
struct work *ledger_find(const struct ledger *ledger, u64 serial, enum handle handle, u64 key);
/* The request that the work is part of, or else the work itself. */
struct work *ledger_whole(const struct ledger *ledger, struct work *work);
void ledger_hold(struct ledger *ledger, const struct work *work, enum handle handle, u64 key);

/* Makes one piece of work part of a request, with all that is known of it. */
void ledger_join(struct ledger *ledger, struct work *part, struct work *whole);
/* Asks for the work to be read from outside, soon after its start. */
void ledger_plan_look(struct ledger *ledger, struct work *work);

void work_note(struct work *work, struct finding finding);
void work_add_trips(struct work *work, struct trips trips);

/* Whether its requests have variables that must be read from outside. */
static inline bool ledger_wants_looks(const struct ledger *ledger, const struct server *server)
{
	return server->hides_handlers || request_options_read_values(ledger->options);
}

static inline bool work_is_task(const struct work *work)
{
	return work->kind >= WORK_REQUEST_TASK;
}

static inline bool work_is_request(const struct work *work)
{
	return work->kind == WORK_TURN || work->kind == WORK_CALL || work->kind == WORK_REQUEST_TASK;
}
