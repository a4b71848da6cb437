/*
 * Interleaves the two walks: Python frames take the place of the activation of the eval function that
 * runs them. Whatever has gone wrong with the native walk, no Python frame is dropped.
 */
#pragma once

#include "base/vec.h"

enum merge_role {
	MERGE_PLAIN,
	MERGE_EVAL,
	MERGE_EVAL_WRAPPER,
	MERGE_COLLECTOR,
	MERGE_GREENLET_START,
	MERGE_GREENLET_SWITCH,
	MERGE_GREENLET_UNNAMED, /* Either, in a stripped file. */
};

/* Frames are ids of the profile. Both kinds of list start with the innermost. */

struct merge_native {
	u64 sp;
	u32 frame;
	u32 gap; /* A marker for frames that are unknown between this one and its callee, or 0. */
	const void *interpreter; /* Set if the code is an interpreter's own. */
	enum merge_role role;
	bool restarts; /* The walk began afresh here, so its callee's upper end is not known. */
};

struct merge_python {
	u64 pin; /* If not 0, this is no frame, but an address inside an activation's native frame. */
	u32 frame;
	bool idle;        /* No activation runs it. */
	bool is_awaiter;  /* Nor is it part of the thread's stack: it goes with the frame before it. */
	bool is_compiled; /* Native code runs it, and has put it in the chain: Nuitka's. */
};

enum merge_method {
	MERGE_BY_ADDRESS,    /* Each pin follows the frames of its activation. */
	MERGE_BY_PIN_COUNT,  /* Pins tell the activations, and each runs one frame. */
	MERGE_BY_EVAL_COUNT, /* Native frames of the eval function do, and each runs one frame. */
};

struct merge_chain {
	const struct merge_python *entries;
	size_t count;
	const void *interpreter;
	enum merge_method method;
	bool may_be_nested; /* Activations above it may run other frames: a greenlet, a sub-interpreter. */
	u32 cut;            /* A marker for its missing outer frames, or 0. */
};

struct merge_input {
	const struct merge_native *native;
	size_t native_count;
	u32 native_cut; /* A marker for the missing outer native frames, or 0. */
	u32 gc;         /* The marker to put above the collector's frames. */
	const struct merge_chain *chains;
	size_t chain_count;
	u32 greenlet_root; /* Both are 0 if there is no greenlet code among the frames. */
	u32 greenlet_switch;
};

struct placed_frame {
	u32 frame;
	u32 activation; /* An index into the native frames; their count stands for "further out". */
	u32 order;
};

/* Space that one merge leaves to the next. Zeroed to start with. */
/* Where an activation's innermost Python frame stands among the native, the placed and the merged frames. */
struct activation_start {
	u32 native;
	u32 placed;
	u32 frame;
};

struct merger {
	VEC(struct activation_start) starts;
	VEC(struct placed_frame) placed;
	id_vec activations;
	id_vec frames; /* The result, innermost first. */
};

/*
 * The two walks see the same activations, so each checks the other: every pin lies in a native frame of
 * its interpreter, and where an activation runs one frame, none is left without. If not, the chain has
 * followed a stale link or lost its callers. Greenlets share one C stack, so this says nothing of them.
 */
bool merge_pairs_up(const struct merge_input *input, const struct merge_chain *chain);
void merge_stacks(struct merger *merger, const struct merge_input *input);
void merger_free(struct merger *merger);
