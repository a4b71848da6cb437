/* From addresses and tags to the profile's frames. Results are cached until the profile is cleared. */
#pragma once

#include "reading/native_lines.h"
#include "stacks/classes.h"
#include "stacks/file_notes.h"
#include "stacks/merge.h"
#include "targets/target.h"

struct native_frame {
	u32 frame;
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
	u32 epoch;
	bool may_wait;
	bool lacks_note; /* Since frames_begin(), some frame's file was still being read. */
};

void frames_init(struct frames *frames, struct profile *profile, struct modules *modules);
void frames_free(struct frames *frames);
/* Call before each stack. If it cannot wait, a frame whose file is still being read goes without a digest. */
void frames_begin(struct frames *frames, bool may_wait);

/* Code whose tables are not built yet gives a frame without a name. */
struct native_frame frames_native(struct frames *frames, struct target *target, const struct mapping *mapping,
                                  u64 pc, u64 now);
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
