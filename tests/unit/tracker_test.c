/* The process table, driven by made-up events. No process has PIDs as high as these. */
#include "support.h"

#include <unistd.h>

#include "fake_maps.h"
#include "targets/memory_limit.h"

#define PARENT 5000000
#define CHILD 5000001
#define CODE 0x10000UL

struct table {
	struct selection selection;
	counter_vec counters;
	struct modules modules;
	struct process_maps maps;
	struct tracker tracker;
};

static void table_open(struct table *t, struct selection selection, size_t room)
{
	*t = (struct table){.selection = selection};
	fake_maps_reset(room);
	modules_init(&t->modules, (struct module_options){0}, &t->counters);
	tracker_init(&t->tracker, (struct tracker_options){.selection = &t->selection}, &t->modules,
	             &t->counters);
	tracker_connect(&t->tracker, &t->maps);
	t->tracker.now = NS_PER_S;
}

static void table_close(struct table *t)
{
	tracker_free(&t->tracker);
	modules_free(&t->modules);
	vec_free(&t->counters);
	fake_maps_reset(0);
}

/* Returns its time. */
static u64 happen(struct table *t, struct process_event event)
{
	event.time = t->tracker.now += NS_PER_US;
	tracker_apply(&t->tracker, &event);
	return event.time;
}

static u64 run_program(struct table *t, u32 pid, char *name)
{
	return happen(t, (struct process_event){.type = PROCESS_EXEC, .pid = pid, .name = name});
}

static u64 map_code(struct table *t, u32 pid, u64 start)
{
	return happen(t, (struct process_event){.type = PROCESS_MMAP,
	                                        .pid = pid,
	                                        .region = {.start = start, .end = start + 4096, .path = ""}});
}

static void let_pass(struct table *t, u64 time)
{
	tracker_update(&t->tracker);
	t->tracker.now += time;
	tracker_tidy(&t->tracker);
}

static const struct selection everything = {.host_wide = true, .all_processes = true};

TEST(a_late_sample_finds_the_program_of_its_own_time)
{
	SCOPED(table_close) struct table t;

	table_open(&t, everything, 8);
	run_program(&t, PARENT, "first");

	u64 mapped = map_code(&t, PARENT, CODE);
	u64 replaced = run_program(&t, PARENT, "second");

	assert_string_equal(tracker_find(&t.tracker, PARENT, mapped)->comm, "first");
	assert_non_null(space_find(&tracker_find(&t.tracker, PARENT, mapped)->space, CODE, mapped));
	assert_string_equal(tracker_find(&t.tracker, PARENT, replaced)->comm, "second");
	assert_null(space_find(&tracker_find(&t.tracker, PARENT, replaced)->space, CODE, replaced));
}

TEST(a_child_has_its_parents_code_and_reaches_bpf)
{
	SCOPED(table_close) struct table t;

	table_open(&t, everything, 8);
	run_program(&t, PARENT, "parent");
	map_code(&t, PARENT, CODE);
	happen(&t, (struct process_event){.type = PROCESS_FORK, .pid = CHILD, .parent = PARENT});
	map_code(&t, PARENT, 2 * CODE);
	tracker_update(&t.tracker);

	const struct process_config *config = hashmap_find(&fake.configs, &(u32){CHILD});

	assert_non_null(config);
	assert_int_equal(config->mappings[0].start, CODE);
	assert_int_equal(config->mappings[1].size, 0);
}

TEST(an_ended_process_goes_once_nothing_holds_it)
{
	SCOPED(table_close) struct table t;

	table_open(&t, everything, 8);

	struct target *target = tracker_find(&t.tracker, PARENT, run_program(&t, PARENT, "brief"));

	tracker_update(&t.tracker);
	assert_int_equal(fake.tracked.len, 1);
	happen(&t, (struct process_event){.type = PROCESS_THREAD_EXIT, .pid = PARENT});
	target->holds++;
	let_pass(&t, 5 * NS_PER_S);
	assert_int_equal(t.tracker.by_pid.len, 1);
	target->holds--;
	let_pass(&t, NS_PER_S);
	assert_int_equal(t.tracker.by_pid.len + fake.tracked.len + fake.configs.len, 0);
}

TEST(a_new_process_has_a_moment_to_load_python)
{
	SCOPED(table_close) struct table t;

	table_open(&t, (struct selection){.host_wide = true}, 8);

	const struct target *target = tracker_find(&t.tracker, PARENT, run_program(&t, PARENT, "shell"));

	let_pass(&t, 10 * NS_PER_MS);
	assert_int_equal(target->verdict, TARGET_UNDECIDED);
	let_pass(&t, NS_PER_S);
	assert_int_equal(target->verdict, TARGET_IGNORED);
}

TEST(processes_beyond_the_maps_are_counted)
{
	SCOPED(table_close) struct table t;

	table_open(&t, everything, 2);
	for (u32 i = 0; i < 5; i++)
		run_program(&t, PARENT + i, "many");
	tracker_update(&t.tracker);
	assert_int_equal(counters_get(&t.counters, COUNTER_FULL_PROCESSES), 3);
}

TEST(processes_beyond_the_table_are_counted)
{
	SCOPED(table_close) struct table t;

	table_open(&t, everything, 0);
	for (u32 i = 0; i < TRACKER_MAX_PROCESSES + 7; i++)
		run_program(&t, PARENT + i, "many");
	assert_int_equal(counters_get(&t.counters, COUNTER_FULL_PROCESSES), 7);
}

TEST(mappings_beyond_the_limit_are_counted)
{
	SCOPED(table_close) struct table t;

	table_open(&t, everything, 8);
	run_program(&t, PARENT, "jit");
	for (u64 i = 1; i <= SPACE_MAX_MAPPINGS + 3; i++)
		map_code(&t, PARENT, i * CODE);
	assert_int_equal(counters_get(&t.counters, COUNTER_FULL_MAPPINGS), 3);
}

/* Without privileges no BPF map can be made, and with them this descriptor is no map of tables. */
TEST(tables_that_the_kernel_does_not_take_are_counted_and_still_serve)
{
	SCOPED(table_close) struct table t;

	table_open(&t, everything, 8);
	t.modules.options.for_bpf = true;
	t.modules.uploads.tables = STDERR_FILENO;

	struct target *self = tracker_find(&t.tracker, (u32)getpid(), t.tracker.now);
	const struct mapping *libc = space_find(&self->space, (u64)cmocka_set_message_output, t.tracker.now);
	u64 address = (u64)cmocka_set_message_output - libc->bias;
	const struct module_part *part = modules_require_part(&t.modules, libc->module, address, self->pid);

	assert_int_equal(counters_get(&t.counters, COUNTER_FULL_TABLES), 1);
	assert_int_not_equal(unwind_table_rule(&part->table, address).kind, RULE_NONE);
}

TEST(a_file_that_cannot_be_opened_is_counted_once)
{
	SCOPED(table_close) struct table t;

	table_open(&t, everything, 8);
	for (u32 i = 0; i < 2; i++) {
		run_program(&t, PARENT + i, "gone");
		happen(&t, (struct process_event){.type = PROCESS_MMAP,
		                                  .pid = PARENT + i,
		                                  .region = {CODE, 2 * CODE, 0, 1, 1, "/no/such.so"}});
	}
	assert_int_equal(counters_get(&t.counters, COUNTER_UNREADABLE_FILES), 1);
}

TEST(tables_beyond_the_memory_limit_go_once_no_sample_needs_them)
{
	SCOPED(table_close) struct table t;

	table_open(&t, everything, 8);

	struct target *self = tracker_find(&t.tracker, (u32)getpid(), t.tracker.now);
	struct module *used = space_find(&self->space, (u64)cmocka_set_message_output, t.tracker.now)->module;
	struct module *other = space_find(&self->space, (u64)getpid, t.tracker.now)->module;

	assert_true(modules_require(&t.modules, used, self->pid));
	used->last_used = t.tracker.now;
	assert_int_equal(memory_limit_enforce(&t.tracker, 1), module_bytes(used));
	assert_false(modules_require(&t.modules, other, self->pid));
	assert_int_equal(counters_get(&t.counters, COUNTER_FULL_MEMORY), 1);
	t.tracker.now += 10 * NS_PER_S;
	assert_int_equal(memory_limit_enforce(&t.tracker, 1), 0);
	assert_int_equal(used->state, MODULE_PROBED);
	assert_true(modules_require(&t.modules, used, self->pid));
}

TEST(layouts_that_no_process_has_give_up_their_ids)
{
	layout_slot_vec slots = {0};
	u16 kept = layout_ids_get(&slots, NULL, &(struct py_layout){.code_size = -1});

	for (s32 i = 0; i < 4 * MAX_LAYOUTS; i++) {
		u16 id = layout_ids_get(&slots, NULL, &(struct py_layout){.code_size = i});

		assert_int_not_equal(id, 0);
		assert_int_equal(fake.layouts[id % MAX_LAYOUTS].code_size, i);
		layout_ids_age(&slots);
		layout_ids_keep(&slots, kept);
	}
	assert_int_equal(fake.layouts[kept].code_size, -1);
	vec_free(&slots);
}

TEST(generated_code_joins_its_like_but_keeps_off_a_files_past)
{
	SCOPED(space_free) struct address_space space = {0};
	struct module file = {0};

	for (u64 page = 0; page < 1000; page++)
		space_map(&space, (struct mapping){.start = CODE + page * 7 % 1000 * 4096,
		                                   .end = CODE + (page * 7 % 1000 + 1) * 4096,
		                                   .born = 1});
	assert_int_equal(space.live.len, 1);
	assert_int_equal(space.live.items[0].end, CODE + 1000UL * 4096);
	space_map(&space, (struct mapping){.start = CODE - 4096, .end = CODE, .born = 2, .module = &file});
	space_map(&space, (struct mapping){.start = CODE - 4096, .end = CODE, .born = 4});
	space_map(&space, (struct mapping){.start = CODE - 8192, .end = CODE + 4096, .born = 5});
	assert_ptr_equal(space_find(&space, CODE - 1, 3)->module, &file);
	assert_null(space_find(&space, CODE - 1, 6)->module);
}

RUN_TESTS(CASE(generated_code_joins_its_like_but_keeps_off_a_files_past),
          CASE(tables_beyond_the_memory_limit_go_once_no_sample_needs_them),
          CASE(layouts_that_no_process_has_give_up_their_ids),
          CASE(a_late_sample_finds_the_program_of_its_own_time),
          CASE(a_child_has_its_parents_code_and_reaches_bpf),
          CASE(an_ended_process_goes_once_nothing_holds_it), CASE(a_new_process_has_a_moment_to_load_python),
          CASE(processes_beyond_the_maps_are_counted), CASE(processes_beyond_the_table_are_counted),
          CASE(mappings_beyond_the_limit_are_counted),
          CASE(tables_that_the_kernel_does_not_take_are_counted_and_still_serve),
          CASE(a_file_that_cannot_be_opened_is_counted_once))
