/* From addresses and tags to the profile's frames. Results are cached until the profile is cleared. */
#pragma once

#include "analysis/native_lines.h"
#include "stacks/classes.h"
#include "stacks/file_notes.h"
#include "stacks/merge.h"
#include "targets/target.h"

/* Set in a frame's id, it makes the rest an index into `pairs`. */
#define FRAMES_PAIR (1U << 31)

/* A built-in that has left no frame on the stack, and the helper that it has jumped to. */
struct frame_pair {
	u32 builtin;
	u32 helper;
};

struct native_frame {
	u32 frame;
	u32 pair; /* Stands for the frame if its caller calls through a pointer. May be 0. */
	bool calls_pointer;
	u8 role;                /* An enum merge_role. */
	bool follows_call;      /* A return address can point just past it. */
	bool has_frame_pointer; /* Its function has set one up by then. */
};

struct frames {
	struct profile *profile;
	struct modules *modules;
	struct hashmap native; /* By module and address. */
	struct hashmap python; /* By tag, and target with offset. */
	struct native_lines lines;
	struct file_notes files; /* These two outlast the profile's tables. */
	struct classes classes;
	VEC(struct frame_pair) pairs;
	u32 epoch;
};

void frames_init(struct frames *frames, struct profile *profile, struct modules *modules);
void frames_free(struct frames *frames);
/* Call before each sample. Returns true if earlier pairs are void. */
bool frames_refresh(struct frames *frames);

/* Code whose tables are not built yet gives a frame without a name. */
struct native_frame frames_native(struct frames *frames, struct target *target, const struct mapping *mapping,
                                  u64 pc, u64 now);
/* Either a frame with no built-in, or the pair that the id stands for. */
static inline struct frame_pair frames_unpair(const struct frames *frames, u32 id)
{
	return id & FRAMES_PAIR ? frames->pairs.items[id & ~FRAMES_PAIR] : (struct frame_pair){0, id};
}

u32 frames_kernel(struct frames *frames, u64 pc);
/* Reads what naming the code will need from its process, which may have ended by the time that a sample's
 * turn comes. */
void frames_meet_code(struct frames *frames, const struct target *target, const struct runtime *runtime,
                      u64 tag);
/* 0 if the code object's name is not known. */
u32 frames_python(struct frames *frames, const struct target *target, const struct runtime *runtime, u64 tag,
                  s32 offset);
u32 frames_without_line(struct frames *frames, u32 frame);
/* A marker about native frames is left out of Python-only views. */
u32 frames_marker(struct frames *frames, enum marker_kind kind, bool is_native);
