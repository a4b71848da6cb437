/*
 * A marker is a frame that is not code: it says that frames are missing and why, or what the frames beneath
 * it are. People see its text, in brackets. Code asks for its kind, and never reads the text.
 */
#pragma once

#include "profile/counters.h"

/* The values are part of the capture format. */
enum marker_kind {
	MARKER_OTHER, /* Also what a later release's kinds are read as. */
	MARKER_TRUNCATED,
	MARKER_NO_TABLE,
	MARKER_NO_CFI,
	MARKER_STACK_UNREADABLE,
	MARKER_WRONG_CFI,
	MARKER_CODE_REPLACED,
	MARKER_CHAIN_BROKEN,
	MARKER_FRAMES_UNREADABLE,
	MARKER_PYTHON_NOT_READY,
	MARKER_NO_THREAD_STATE,
	MARKER_GREENLET_SWITCH,
	MARKER_NAME_UNREADABLE,
	MARKER_NOT_SAMPLED,
	MARKER_HOLDER_NOT_SAMPLED,
	MARKER_RUNNABLE,
	MARKER_SLEEPING,
	MARKER_GIL_WAIT,
	MARKER_GIL_HOLDER, /* Stands between two threads' stacks: the waiter's, then the holder's. */
	MARKER_GC,
	MARKER_GREENLET,
	MARKER_TASK,
	MARKER_SEVERAL_WAITERS,
	MARKER_NO_PYTHON,
	MARKER_PROCESS,
	MARKER_THREAD,
	MARKER_AWAITING, /* The root of a suspended task's or a parked greenlet's stack. */
	MARKER_AWAITS_CHANGED,
	MARKER_AWAITER_UNREAD,
	MARKER_WOKEN_BY, /* Stands between a waiter's stack and its waker's. */
	MARKER_POOL,     /* Beneath it is a pool's thread, and above it the code that it seems to work for. */
	MARKER_WORKER_PROCESS, /* Likewise, for a pool's process, */
	MARKER_FOR_COROUTINE,  /* and for a greenlet that a coroutine has switched to. */
	MARKER_COUNT,
};

/* The MARKER_TASK of every task that the program gave no name. */
#define DEFAULT_TASK "[task]"

struct marker_info {
	const char *text;        /* Where each marker has a text of its own, how that starts. */
	bool is_cut;             /* It stands for frames that are not known. */
	enum counter_id counter; /* Of the stacks that the resolver cuts with it. */
};

static inline bool marker_hands_on(enum marker_kind kind)
{
	return kind == MARKER_POOL || kind == MARKER_WORKER_PROCESS || kind == MARKER_FOR_COROUTINE;
}

const struct marker_info *marker_info(enum marker_kind kind);
/* For inputs that have only the text: capture format 1, and folded stacks. */
enum marker_kind marker_of_text(const char *text);
