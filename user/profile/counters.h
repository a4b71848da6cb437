/*
 * What a recorder counts besides its samples: above all, whatever it lost or could not tell. One table says
 * what each counter is called and what it means, and every view, the JSON and the agent's metrics read that
 * table, so a new row shows in all of them.
 */
#pragma once

#include "base/json.h"
#include "base/text.h"

enum counter_id {
	COUNTER_TAKEN,
	COUNTER_STACKS,
	COUNTER_NOT_PYTHON,
	COUNTER_UNFINISHED,
	COUNTER_LOST,
	COUNTER_LOST_SWITCHES,
	COUNTER_LOST_REQUESTS,
	COUNTER_THROTTLED,
	COUNTER_COLLISIONS,
	COUNTER_REPEATED,
	COUNTER_PRESUMED,
	COUNTER_PROVEN,
	COUNTER_TIME,
	COUNTER_UNSAMPLED,
	COUNTER_AWAITS_TIME,
	COUNTER_AWAITS_LATE,
	COUNTER_AWAITS_UNREAD,
	COUNTER_ASKER_UNSURE,
	COUNTER_RESCANS,
	COUNTER_FULL_PROCESSES,
	COUNTER_FULL_THREADS,
	COUNTER_FULL_TASKS,
	COUNTER_FULL_MAPPINGS,
	COUNTER_FULL_TABLES,
	COUNTER_FULL_MEMORY,
	COUNTER_UNREADABLE_FILES,
	COUNTER_UNREADABLE_PROCESSES,
	COUNTER_UNREADABLE_SOURCES,
	COUNTER_UNREADABLE_RIGHTS,
	COUNTER_CUT_TOO_DEEP,
	COUNTER_CUT_NO_TABLE,
	COUNTER_CUT_NO_CFI,
	COUNTER_CUT_STACK_UNREADABLE,
	COUNTER_CUT_WRONG_CFI,
	COUNTER_CUT_CODE_REPLACED,
	COUNTER_CUT_CHAIN_BROKEN,
	COUNTER_CUT_FRAMES_UNREADABLE,
	COUNTER_CUT_PYTHON_NOT_READY,
	COUNTER_CUT_NO_THREAD_STATE,
	COUNTER_CUT_GREENLET_SWITCH,
	COUNTER_CUT_NAME_UNREADABLE,
	COUNTER_CUT_AWAITER_UNREAD,
	COUNTER_COUNT,
};

struct counter_kind {
	const char *name;   /* In captures and JSON. */
	const char *metric; /* Rows that share one are neighbours, and `reason` tells them apart. */
	const char *help;
	const char *warning; /* Or NULL. "#" stands for so many of `noun`, and "%" for their share of the
	                        samples. */
	const char *noun;
	bool in_pprof; /* The warning is also a comment there. */
	enum counter_id
	        part_of; /* If set, "%" is its share of that counter, and less than 1% is worth no warning. */
	const char *reason;
};

/* A capture of a later release may hold counters that are not in the table. Their id is COUNTER_COUNT. */
struct counter {
	char name[48];
	u64 value;
	enum counter_id id;
};

/* In the order in which they were first counted. */
typedef VEC(struct counter) counter_vec;

const struct counter_kind *counter_kind(enum counter_id id);

void counters_add(counter_vec *counters, enum counter_id id, u64 amount);
void counters_add_named(counter_vec *counters, const char *name, u64 amount);
u64 counters_get(const counter_vec *counters, enum counter_id id);
/* How many stacks have a part that is not known, whatever the reason. */
u64 counters_cut_stacks(const counter_vec *counters);

/* Appends a sentence for each reason to distrust a profile of so many stacks. */
void counters_warn(const counter_vec *counters, u64 stacks, bool for_pprof, text_vec *warnings);

/* Adds the keys "counters" and "warnings" to an open map. */
void counters_put_json(yajl_gen json, const counter_vec *counters, u64 stacks);
