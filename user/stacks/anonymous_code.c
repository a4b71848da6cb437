#include "stacks/anonymous_code.h"

#define MAX_KEPT 4096

struct keeper {
	struct target *target;
	struct remote *memory;
	u64 lowest; /* Of all its anonymous code. */
	u64 highest;
	u64 time;
	u64 now;
};

static void keep(const struct keeper *keeper, u64 address)
{
	struct target *target = keeper->target;
	const struct mapping *mapping = address >= keeper->lowest && address < keeper->highest
	                                        ? space_find(&target->space, address, keeper->time)
	                                        : NULL;
	u64 word;

	if (!mapping || mapping->module)
		return;
	perf_map_find(&target->perf_map, target->guard, target->pid, address, keeper->now);
	if (target->kept_code.len < MAX_KEPT && !hashmap_find(&target->kept_code, &address) &&
	    remote_read(keeper->memory, address, &word, sizeof(word)))
		*(u64 *)hashmap_put(&target->kept_code, &address) = word;
}

void anonymous_code_keep(struct target *target, const struct raw_sample *sample, u64 now)
{
	SCOPED(remote_close) struct remote memory = target_memory(target);
	struct keeper keeper = {target, &memory, UINT64_MAX, 0, sample->head->time, now};
	u64 word;

	vec_for(mapping, &target->space.live) {
		keeper.lowest = mapping->module ? keeper.lowest : MIN(keeper.lowest, mapping->start);
		keeper.highest = mapping->module ? keeper.highest : mapping->end;
	}
	if (!keeper.highest || target->died)
		return;
	for (u32 i = 0; i < sample->native_frames; i++)
		keep(&keeper, sample->native[i].native.pc);
	if (!sample->registers)
		return;
	keep(&keeper, sample->registers->pc);
	/* Any word of the stack may turn out to be a return address. */
	for (u64 at = sample->registers->value[ARCH_SP];
	     stack_copy_read(&sample->stack, &word, sizeof(word), at); at += sizeof(word))
		keep(&keeper, ARCH_STRIP_RETURN_ADDRESS(word));
}
