#include "targets/walk_config.h"

static int by_recent_use(const void *a, const void *b)
{
	return COMPARE(((const struct mapping *)b)->used, ((const struct mapping *)a)->used);
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct code_mapping *)a)->start, ((const struct code_mapping *)b)->start);
}

static struct code_mapping describe_mapping(const struct mapping *mapping)
{
	const struct module *module = mapping->module;
	struct code_mapping entry = {.start = mapping->start,
	                             .size = (u32)MIN(mapping->end - mapping->start, UINT32_MAX)};

	if (!module || !module->is_elf) {
		entry.table = TABLE_ABSENT;
	} else if (module->state == MODULE_LOADED) {
		entry.table = module->id;
		entry.offset = (u32)(mapping->start - mapping->bias - module->layout.base);
		entry.last_part = module->layout.count - 1;
	}
	return entry;
}

static void add_mappings(struct process_config *config, const struct target *target)
{
	VEC(struct mapping) chosen = {0};

	vec_append(&chosen, target->space.live.items, target->space.live.len);
	if (chosen.len > MAX_MAPPINGS)
		vec_sort(&chosen, by_recent_use);
	else
		config->exec_pages = target->exec_pages;
	for (size_t i = 0; i < MAX_MAPPINGS; i++)
		config->mappings[i] = i < chosen.len ? describe_mapping(&chosen.items[i])
		                                     : (struct code_mapping){.start = INT64_MAX};
	if (chosen.len > MAX_MAPPINGS)
		qsort(config->mappings, MAX_MAPPINGS, sizeof(config->mappings[0]), by_start);
	vec_free(&chosen);
}

static bool add_runtimes(struct process_config *config, struct process_maps *maps, layout_slot_vec *layouts,
                         struct target *target, enum runtime_check check)
{
	vec_for(runtime, &target->runtimes) {
		if (runtime->check != check || runtime_problem(runtime) || !runtime->walk.code_type ||
		    config->runtime_count == MAX_RUNTIMES)
			continue;

		struct py_layout layout = runtime_layout(runtime);

		runtime->walk.layout = layout_ids_get(layouts, maps, &layout);
		if (!runtime->walk.layout)
			return false;

		struct py_runtime *walk = &config->runtimes[config->runtime_count++];
		u64 counter = layout.has.code_versions ? runtime->interpreter->code_counter : 0;

		/* The count proves nothing to user space, whose walks are of threads that may run. */
		*walk = runtime->walk;
		walk->counter_address = counter ? runtime->bias + counter : 0;
		walk->counter_offset = runtime->counter_offset;
	}
	return true;
}

static void add_tasks(struct process_config *config, const struct runtime *runtime)
{
	const struct py_table *table = &runtime->interpreter->table;
	struct py_requests *requests = &config->requests;

	config->asyncio = runtime->tasks.walk;
	requests->wants_looks |= runtime->tasks.walk.uses_greenlets;
	if (runtime->asyncio) {
		requests->tstate_tasks = (u16)runtime->asyncio->tstate_tasks;
		requests->task_node = (u16)runtime->asyncio->task_node;
	} else if (runtime->tasks.walk.running_tasks) {
		requests->task_set = runtime->tasks.all;
		requests->set_mask = (u16)table->set_mask;
		requests->set_table = (u16)table->set_table;
	}
}

bool walk_config_upload(struct process_maps *maps, layout_slot_vec *layouts, struct target *target, u64 now)
{
	struct process_config config = {.valid_at = now,
	                                .mappings_at = now,
	                                .salt = target->salt,
	                                .anchor = target->anchor.found,
	                                .may_presume = target->may_presume,
	                                .requests = target->requests};

	if (!config.anchor.pc && target->anchor.searches < MAX_ANCHOR_SEARCHES)
		config.anchor.pin_to_cfa = ANCHOR_WANTED;
	/* BPF checks each object that it reads, and what it finds is shown only once the layout has matched.
	 */
	bool fits = add_runtimes(&config, maps, layouts, target, RUNTIME_MATCHES) &&
	            add_runtimes(&config, maps, layouts, target, RUNTIME_UNCHECKED);

	if (target_main_runtime(target))
		add_tasks(&config, target_main_runtime(target));
	add_mappings(&config, target);
	target->config_outdated = false;
	target->configured = true;
	return process_maps_configure(maps, target->pid, &config) && fits;
}
