/*
 * Time by function and by line, in the reading's values.
 *
 * A sample counts as self time twice: for its innermost Python function, whatever native or kernel code
 * that had called, and for the native or kernel function at its leaf. So the Python rows add up to the whole
 * (MARKER_NO_PYTHON takes the samples without one), and the other rows say where some of that time went.
 * A recursive function counts once a sample towards its total.
 */
#pragma once

#include "reading/blame.h"
#include "reading/reading.h"

/* In gil-wait mode, whose stack is charged. The other modes ignore this. */
enum blame_side {
	BLAME_HOLDER,
	BLAME_WAITER,
};

struct stats_options {
	enum view_frames frames;
	enum blame_side side;
	u32 pid; /* 0 is every process. */
};

struct stats_row {
	u32 frame;
	u32 function; /* Its function's frame; of a function, its own. */
	u32 hot_line; /* Of a function: the frame of its line with the most self time, else total time. */
	u32 owner;    /* Of a row that is not Python: the Python function that has most of its self time. */
	bool is_python;
	u64 self;
	u64 total;
	u64 costs[COST_COUNT]; /* Of the self time. */
};

typedef VEC(struct stats_row) stats_rows;

struct stats_stack {
	const struct read_total *total;
	u32 stack; /* The one that is charged, as it is shown, by line. */
	enum cost cost;
};

struct stats {
	const struct reading *reading;
	struct stats_options options;
	stats_rows functions; /* Both are sorted by self time to start with. */
	stats_rows lines;
	u64 whole;
	u64 costs[COST_COUNT];
	VEC(struct stats_stack) stacks;
	id_vec function_of; /* By a line's frame id. */
};

/* Whether the stacks that are charged are those of the GIL's holders. */
static inline bool stats_of_holders(const struct reading *reading, enum blame_side side)
{
	return profile_mode(reading->profile)->shows_holder && side == BLAME_HOLDER;
}

/* The reading must outlive the result. _free takes a zeroed one. */
void stats_init(struct stats *stats, const struct reading *reading, struct stats_options options);
void stats_free(struct stats *stats);

/* For vec_sort(): largest first. */
int stats_by_self(const void *a, const void *b);
int stats_by_total(const void *a, const void *b);

/*
 * Whether the stack passes through `function`. If so, replaces `frames` with those above it, root first. Of
 * recursive calls the outermost counts.
 */
bool stats_ascent(const struct stats *stats, u32 stack, u32 function, id_vec *frames);
/* Replaces `callers` with the lines that call `function` in that sense, largest total first. */
void stats_callers(const struct stats *stats, u32 function, stats_rows *callers);

/*
 * Replaces `found` with the functions that "NAME" or "FILE:NAME" means, largest total first: those of that
 * name, else the methods of that name, else those whose name holds it. Of each kind, mine come first.
 */
void stats_find(const struct stats *stats, const char *name, stats_rows *found);
/* Likewise with all functions of the files whose paths end in `path`. Returns whether there are any. */
bool stats_find_in_file(const struct stats *stats, const char *path, stats_rows *found);

/* As stats_init(), but what stats_find() gives for the name stays although `frames` would hide it. */
void stats_init_around(struct stats *stats, const struct reading *reading, enum view_frames frames,
                       const char *name);
