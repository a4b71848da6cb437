#include "stacks/presumed.h"

/* BPF reads code that is still in use again within one of its spans. */
#define WAIT_FOR_BPF (400 * NS_PER_MS)

static void confirm(struct py_code *code, u64 time)
{
	if (code && !code->is_replaced)
		code->confirmed_at = MAX(code->confirmed_at, time);
}

void presumed_confirm(struct target *target, const struct sample_event *sample)
{
	const union stack_entry *entries = raw_sample_of(sample, (struct stack_copy){0}).python;

	for (u32 i = 0; i < sample->python_entries; i++)
		if (entries[i].python.kind <= PY_FRAME_IDLE && !entries[i].python.is_presumed)
			confirm(code_cache_find(&target->codes, entries[i].python.value), sample->time);
}

bool presumed_holds(const struct target *target, const union stack_entry *entry, u64 time)
{
	const struct py_code *code =
	        entry->python.is_presumed ? code_cache_find(&target->codes, entry->python.value) : NULL;

	return !entry->python.is_presumed || (code && code->confirmed_at >= time);
}

static void read_again(struct user_walker *walker, struct target *target, struct remote *memory, u64 tag,
                       u64 now)
{
	const struct py_code *before = code_cache_find(&target->codes, tag);

	if (!before || before->is_replaced)
		return;

	bool is_same = user_walk_code(walker, target, memory, before) == tag;
	struct py_code *code = code_cache_find(&target->codes, tag);

	code->is_replaced = !is_same;
	confirm(code, now);
}

enum presumption presumed_settle(struct user_walker *walker, struct target *target,
                                 const struct raw_sample *sample, u64 now, bool forced)
{
	enum presumption result = PRESUMPTION_NONE;
	SCOPED(remote_close) struct remote memory = target_memory(target);
	u64 time = sample->head->time;

	for (const union stack_entry *entry = sample->python;
	     entry < sample->python + sample->head->python_entries; entry++) {
		if (entry->python.is_presumed && result == PRESUMPTION_NONE)
			result = PRESUMPTION_HOLDS;
		if (presumed_holds(target, entry, time))
			continue;
		if (!forced && now < time + WAIT_FOR_BPF)
			return PRESUMPTION_OPEN;
		read_again(walker, target, &memory, entry->python.value, MAX(now, time));
		result = presumed_holds(target, entry, time) ? result : PRESUMPTION_FAILS;
	}
	return result;
}
