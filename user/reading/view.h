/*
 * How stacks are shown. A view maps each recorded stack to another stack of the same profile, with
 * frames hidden, grouped, or added at the root. Stacks that look alike then share an id.
 */
#pragma once

#include "reading/pattern.h"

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
	/* The rest is not for the view, but for the reading. */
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
	struct hashmap shown;
	id_vec frames; /* What each recorded frame is shown as. */
	id_vec part, scratch;
};

/* The view adds frames and stacks to the profile, which must outlive it. */
void view_init(struct view *view, struct profile *profile, struct view_options options);
void view_free(struct view *view);

/* Whether it neither shows native frames nor has a pattern that might match one. */
static inline bool view_is_python_only(const struct view_options *options)
{
	return options->frames == FRAMES_PYTHON && !*options->focus.items && !*options->hide.items;
}

/* The frame as BY_FUNCTION, or BY_LINE, shows it. */
u32 view_function(struct profile *profile, u32 frame);
u32 view_line(struct profile *profile, u32 frame);

/* A thread's stack, with that of the thread which it waited for if there is a role. */
struct stacks_of {
	u32 thread;
	u32 stack;
	u32 related;
	u32 role;
};

/* Of a sample, or of any kind of total. */
#define STACKS_OF(owner)                                                                                     \
	({                                                                                                   \
		__auto_type stacks_owner = (owner);                                                          \
		(struct stacks_of){stacks_owner->thread, stacks_owner->stack, stacks_owner->related,         \
		                   stacks_owner->role};                                                      \
	})

/*
 * Replaces `frames` with those that are shown, root first. If no frame is left, a marker says so. A related
 * stack follows its marker, and the result is the position at which it starts.
 */
size_t view_list(struct view *view, struct stacks_of stacks, id_vec *frames);
/* The same frames as one stack. */
u32 view_stacks(struct view *view, struct stacks_of stacks);

static inline u32 view_stack(struct view *view, u32 thread, u32 stack)
{
	return view_stacks(view, (struct stacks_of){thread, .stack = stack});
}
