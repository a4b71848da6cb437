#include "sampler/pool_roles.h"

#include "known/code.h"
#include "known/origin_path.h"

static const struct {
	enum trait worker, helper, asker;
} traits[FAMILIES] = {
        [MAPS] = {KNOWN_MAP_WORKER, KNOWN_MAP_HELPER, KNOWN_MAP_CALL},
        [EXECUTORS] = {KNOWN_PROCESS_WORKER, KNOWN_PROCESS_HELPER, KNOWN_PROCESS_CALL},
        [LOADERS] = {KNOWN_LOADER_WORKER, KNOWN_LOADER_HELPER, KNOWN_LOADER_CALL},
};

static u8 judge_frame(const struct profile *profile, u32 frame, bool is_in_process)
{
	for (int family = 0; family < FAMILIES; family++) {
		if (known_is(profile, frame, traits[family].helper))
			return (u8)(HELPER + family);
		if (is_in_process && known_is(profile, frame, traits[family].worker))
			return (u8)family;
	}
	return known_is(profile, frame, KNOWN_QUEUE_FEEDER) ? FEEDER : UNRELATED;
}

/* multiprocessing's pools of threads run the same function as its pools of processes. */
u8 pool_role_of(const struct profile *profile, u32 stack)
{
	bool is_in_process = known_in_stack(profile, stack, KNOWN_CHILD_PROCESS);

	for (u32 at = stack; at; at = profile->stacks.items[at].caller) {
		u32 frame = profile->stacks.items[at].frame;
		u8 kind = profile->frames.items[frame].kind == FRAME_PYTHON
		                  ? judge_frame(profile, frame, is_in_process)
		                  : UNRELATED;

		/* Beyond this, a forked worker has its parent's frames. */
		if (kind != UNRELATED || known_is(profile, frame, KNOWN_CHILD_PROCESS))
			return kind;
	}
	return known_in_stack(profile, stack, KNOWN_SPAWNED) ? STARTING : UNRELATED;
}

u32 pool_call_of(const struct profile *profile, u32 stack, enum pool_family family)
{
	u32 found = 0;

	for (; stack; stack = profile->stacks.items[stack].caller) {
		u32 id = profile->stacks.items[stack].frame;

		if (origin_of_path(profile_string(profile, profile->frames.items[id].file)) == ORIGIN_MINE ||
		    known_is(profile, id, KNOWN_CHILD_PROCESS))
			break;
		found = known_is(profile, id, traits[family].asker) ? stack : found;
	}
	return found;
}
