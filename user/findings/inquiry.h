/* What the rules are made of: sums over a service's slices, and the parts of a sentence. */
#pragma once

#include "findings/evidence.h"
#include "reading/origin.h"

#define RUNS (1U << STATE_RUNNING)
#define AWAITS_CPU (1U << STATE_RUNNABLE)
#define SLEEPS (1U << STATE_SLEEPING)
#define AWAITS_GIL (1U << STATE_GIL_WAIT)
#define COMPUTES (RUNS | AWAITS_CPU)

/* Which slices count. A field that is 0 takes any. Those that are idle or explained count only if asked for.
 */
struct choice {
	u32 with;    /* All of these marks. */
	u32 without; /* None of these. */
	u32 states;
	const char *wait;
	u32 peer, endpoint, line, pid, stack;
	u32 function; /* A line of it. */
	u32 despite;  /* IS_IDLE, IS_EXPLAINED or both. */
};

/* Each id is the one with most of the time. For `line`, one of mine is preferred. */
struct tally {
	u64 time;
	u64 waits;
	u64 at_line;
	u32 line, wait, peer, endpoint;
};

struct tally inquiry_tally(const struct inquiry *q, struct choice choice);
/* Likewise of the holders of locks. */
struct tally inquiry_holders(const struct inquiry *q, struct choice choice);
/* Keeps that time from the later rules. */
void inquiry_explain(struct inquiry *q, struct choice choice);

/* Whether most of that time has been explained. */
bool inquiry_is_explained(const struct inquiry *q, struct choice choice);

/* Whether the time is so many percent of the whole, and enough to be worth a word at all. */
bool inquiry_matters(const struct inquiry *q, u64 time, u64 percent, u64 whole);
bool inquiry_has(const struct inquiry *q, u32 thread);
/* The service's row for an endpoint's name, or NULL. */
const struct endpoint *inquiry_endpoint(const struct inquiry *q, u32 name);
/* Whether the row is one of the service's. */
bool inquiry_serves(const struct inquiry *q, const struct endpoint *row);

/* These texts last as long as the inquiry. */
const char *say(const struct inquiry *q, const char *format, ...) PRINTF(2, 3);
const char *say_text(const struct inquiry *q, char *text);
const char *say_time(const struct inquiry *q, u64 time);
/* "checkout (/srv/shop.py:63)". */
const char *say_line(const struct inquiry *q, u32 line);
/* "3 threads". */
const char *say_count(const struct inquiry *q, u64 count, const char *noun);
/* "waits for socket 10.0.0.1:5432", "sleeps" or "computes". */
const char *say_doing(const struct inquiry *q, u32 wait, u32 peer);
/* "72% of the requests' time", or of the busy time. */
const char *say_share(const struct inquiry *q, u64 time);
/* The options that show a line's function with its source. */
const char *say_annotate(const struct inquiry *q, u32 line);

void inquiry_find(struct inquiry *q, struct found finding, const char *more, const char *format, ...)
        PRINTF(4, 5);
