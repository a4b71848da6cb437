#include "targets/memory_limit.h"

/* Samples reach us up to a second late. */
#define IN_USE (3 * NS_PER_S)

struct holding {
	u64 last_used;
	size_t bytes;
	struct module *module; /* One of these two. */
	struct target *target;
};

static int oldest_first(const void *a, const void *b)
{
	return COMPARE(((const struct holding *)a)->last_used, ((const struct holding *)b)->last_used);
}

size_t memory_limit_enforce(struct tracker *tracker, size_t limit)
{
	struct modules *modules = tracker->modules;
	VEC(struct holding) holdings = {0};
	size_t total = 0;

	hashmap_for(struct module *, module, &modules->by_key)
		if (module_bytes(*module))
			vec_push(&holdings,
			         (struct holding){(*module)->parts_out ? tracker->now : (*module)->last_used,
			                          module_bytes(*module), *module, NULL});
	tracker_for(target, tracker) {
		size_t bytes = symbols_bytes(&target->perf_map.symbols) + target->codes.young_bytes +
		               target->codes.old_bytes;

		if (bytes)
			vec_push(&holdings,
			         (struct holding){target->holds ? tracker->now : target->last_sample, bytes,
			                          NULL, target});
	}
	vec_for(holding, &holdings)
		total += holding->bytes;
	if (total > limit)
		vec_sort(&holdings, oldest_first);
	vec_for(holding, &holdings) {
		if (total <= limit || holding->last_used + IN_USE > tracker->now)
			break;
		if (holding->module)
			modules_unload(modules, holding->module);
		else
			tracker_forget_names(tracker, holding->target);
		total -= holding->bytes;
	}
	modules->is_full = total > limit;
	vec_free(&holdings);
	return total;
}
