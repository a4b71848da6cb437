/*
 * Time in the user's terms. A sample is charged to one frame of mine (blame.h), whatever library, native or
 * kernel code ran beneath it. So the rows, with the time outside my code, add up to the whole.
 */
#pragma once

#include "tables/stats.h"

struct mine_row {
	u32 frame;    /* A function's, or a line's. */
	u32 function; /* Of a function, its own frame. */
	u32 hot_line; /* Of a function: its line that is charged most. */
	u32 call;     /* The function beneath it to which most went, or 0 if none has much. */
	u64 value;
	u64 waiting;  /* The part of the value that was spent off the CPU. */
	u64 runnable; /* The part of that in which it wanted a CPU. */
	u64 in_call;
	u64 total; /* With the functions of mine that it calls. */
};

typedef VEC(struct mine_row) mine_rows;

/* By the innermost Python frame. All my code is one package, and so is the time without Python frames. */
struct package_row {
	u32 name; /* A string. */
	enum origin origin;
	u64 self;
	u64 waiting;
	u64 runnable;
	u64 total;
};

struct mine {
	mine_rows functions; /* All three have the largest first. */
	mine_rows lines;
	VEC(struct package_row) packages;
	struct mine_row outside; /* The samples without a frame of mine. */
};

/* _free takes a zeroed one. */
void mine_init(struct mine *mine, const struct stats *stats);
void mine_free(struct mine *mine);

/* The row of a function, with the call of its hottest line: the two are shown side by side. */
struct mine_row mine_at_hot_line(const struct mine *mine, struct mine_row function);

/* For vec_sort(). */
int mine_by_total(const void *a, const void *b);
