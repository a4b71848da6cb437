/* A reading as the rules see it: its time in slices that are marked with what they are, by service. */
#pragma once

#include "findings/finding.h"
#include "tables/endpoints.h"
#include "tables/sequence.h"

enum mark {
	/* The stack passes through such code. */
	IN_GC = 1 << 0,
	IN_IMPORT = 1 << 1,
	IN_PICKLING = 1 << 2,
	IN_CHECKOUT = 1 << 3,
	IN_ASYNC_LOCK = 1 << 4,
	IN_LAZY_LOAD = 1 << 5,
	IN_MEMORY_STALL = 1 << 6,
	IN_STOP = 1 << 7,
	IN_LOADER = 1 << 8,
	IN_LOADER_WORKER = 1 << 9,
	IN_SERVING = 1 << 10,
	IN_CHILD = 1 << 11,
	IN_POOL = 1 << 12, /* Of threads or, with IN_CHILD, of processes. */
	IN_LOOP = 1 << 13,
	IN_EXIT = 1 << 14,
	IN_CALLBACK = 1 << 15, /* My code, which an event loop has called. */
	/* What lies beneath the innermost frame of mine; the last, beneath the innermost of Python. */
	AWAITS_THREAD = 1 << 16,
	AWAITS_SIGNAL = 1 << 17, /* An event, a result or a queue's next item, and not what a thread holds. */
	AWAITS_ITEM = 1 << 18,
	IN_ACQUIRE = 1 << 19,
	IN_EXTENSION = 1 << 20,
	/* Of a slice. */
	IS_AWAITED = 1 << 21, /* It is a task's or a greenlet's. */
	IS_IDLE = 1 << 22,
	IS_REQUEST = 1 << 23,
	/* Someone waits for it, unlike the sleep of a thread that looks in now and then. */
	IS_WORK = 1 << 24,
	IS_EXPLAINED = 1 << 25,
};

/* The samples that are alike. Its other numbers are ids of the profile, and may be 0. */
struct slice {
	u64 time;
	u64 waits;
	u32 marks;
	u32 state;
	u32 thread;
	u32 stack; /* As it was recorded. */
	u32 line;  /* The one that is charged. */
	u32 wait, peer, endpoint;
};

typedef VEC(struct slice) slice_vec;

struct evidence;

/* One service. */
struct inquiry {
	struct evidence *evidence;
	struct profile *profile;
	const struct sequence *sequence;
	const struct dataset *dataset;
	found_vec *findings;
	slice_vec slices;
	/* Waits for locks: `marks` and `stack` are the waiter's, and `line`, `wait` and `peer` the holder's.
	 */
	slice_vec held;
	u32 cgroup;
	u32 thread; /* Of its first process. */
	u64 duration;
	u64 work;
	bool has_requests;
};

struct evidence {
	const struct reading *reading;
	struct endpoints endpoints;
	VEC(struct inquiry) services;
	u32 only_cgroup; /* 0 if there are several. */
	id_vec marks;    /* By stack. */
	text_vec texts;  /* The parts of sentences. */
};

void evidence_init(struct evidence *evidence, const struct reading *reading, const struct sequence *sequence);
void evidence_free(struct evidence *evidence);

/* That of the thread's service. A brief process may have ended before its own was read. */
u32 evidence_cgroup(const struct evidence *evidence, u32 thread);
/* Of a stack as it was recorded. */
u32 evidence_marks(struct evidence *evidence, u32 stack);
u32 evidence_line(const struct evidence *evidence, u32 stack);
