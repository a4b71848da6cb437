/*
 * How stacks are shown. A view maps each recorded stack to another stack of the same profile, with
 * frames hidden, grouped, or added at the root. Stacks that look alike then share an id.
 */
#pragma once

#include "analysis/call_glue.h"
#include "analysis/dataset.h"
#include "analysis/pattern.h"

#define OUTSIDE_MY_CODE "[outside my code]"

enum view_frames {
	FRAMES_MIXED,
	FRAMES_PYTHON,
	FRAMES_ALL,
	FRAMES_MINE, /* My frames, and the one call beneath the innermost. Origins must be marked. */
};

enum view_granularity {
	BY_DEFAULT, /* Each output's own choice. To a view, by line. */
	BY_LINE,
	BY_FUNCTION, /* Lines are 0. */
	BY_ADDRESS,  /* Frames stay as they were recorded. */
};

enum view_pools {
	POOLS_DEFAULT, /* The caller's for people, and the thread's own in machine formats. */
	POOLS_CALLER,
	POOLS_OWN,
};

struct view_options {
	enum view_frames frames;
	enum view_granularity granularity;
	bool process_roots;
	bool thread_roots;
	/* The rest is not for the view, but for whoever makes the dataset: see native_lines.h and reading.h.
	 */
	bool native_lines;
	bool source; /* The page is to hold the text of sampled files. */
	const char *source_dir;
	bool show_idle;
	enum view_pools pools;
	const char *event;
	struct patterns mine, focus, hide;
};

struct view {
	struct profile *profile;
	struct view_options options;
	struct call_glue glue;
	struct hashmap shown;
	id_vec frames; /* What each recorded frame is shown as. */
	id_vec scratch;
};

/* The view adds frames and stacks to the profile, which must outlive it. */
void view_init(struct view *view, struct profile *profile, struct view_options options);
void view_free(struct view *view);

/* Whether it neither shows native frames nor has a pattern that might match one. */
static inline bool view_is_python_only(const struct view_options *options)
{
	return options->frames == FRAMES_PYTHON && !*options->focus.items && !*options->hide.items;
}

/* The frame as BY_FUNCTION shows it. */
u32 view_function(struct profile *profile, u32 frame);

/* Never the empty stack: if no frame is left, a marker says so. */
u32 view_stack(struct view *view, u32 thread, u32 stack);
