/* From records to samples, without BPF. The process is made up, and all its code is generated. */
#include "support.h"

#include "fake_maps.h"
#include "sampler/pipeline.h"

#define PID 5000000
#define CODE 0x10000UL

struct rig {
	struct selection selection;
	struct profile profile;
	struct modules modules;
	struct tracker tracker;
	struct pipeline pipeline;
	char *said;
};

/* By text, which is all that stays the same across a reset. */
static void say(void *context, const struct sample *sample)
{
	struct rig *r = context;

	text_append(&r->said, "%s %d", profile_thread_name(&r->profile, sample->thread),
	            (int)(sample->weight / NS_PER_MS));
	for (u32 at = sample->stack; at; at = r->profile.stacks.items[at].caller)
		text_append(&r->said, " %s",
		            profile_string(&r->profile, profile_leaf(&r->profile, at)->name));
	text_append(&r->said, ";");
}

static void rig_open(struct rig *r, enum profile_mode mode, bool all_processes)
{
	*r = (struct rig){.selection = {.host_wide = true, .all_processes = all_processes},
	                  .said = mem_string("")};
	fake_maps_reset(8);
	profile_init(&r->profile);
	r->profile.info = (struct profile_info){.mode = mode, .period = NS_PER_MS};
	modules_init(&r->modules, (struct module_options){0}, &r->profile.counters);
	tracker_init(&r->tracker, (struct tracker_options){.selection = &r->selection}, &r->modules,
	             &r->profile.counters);
	pipeline_init(&r->pipeline, &r->profile, &r->tracker, NULL, say, r);
	r->tracker.now = NS_PER_S;
	tracker_apply(&r->tracker,
	              &(struct process_event){
	                      .time = NS_PER_S, .type = PROCESS_EXEC, .pid = PID, .name = "made up"});
	tracker_apply(&r->tracker,
	              &(struct process_event){.time = NS_PER_S,
	                                      .type = PROCESS_MMAP,
	                                      .pid = PID,
	                                      .region = {.start = CODE, .end = 2 * CODE, .path = ""}});
	tracker_update(&r->tracker);
}

static void rig_close(struct rig *r)
{
	pipeline_free(&r->pipeline);
	tracker_free(&r->tracker);
	modules_free(&r->modules);
	profile_free(&r->profile);
	fake_maps_reset(0);
	free(r->said);
}

static void take(struct rig *r, void *record, size_t size)
{
	pipeline_take(&r->pipeline, tracker_find(&r->tracker, PID, r->tracker.now), record, size,
	              (struct stack_copy){0});
}

static void sample(struct rig *r, u8 flags, enum walk_end end)
{
	struct {
		struct sample_event head;
		union stack_entry frame;
	} record = {{.time = r->tracker.now,
	             .weight = 1,
	             .pid = PID,
	             .tid = PID,
	             .comm = "worker",
	             .native_frames = 1,
	             .native_end = end,
	             .flags = flags,
	             .mappings_at = r->tracker.now},
	            {.native = {.pc = CODE, .flags = NATIVE_EXACT}}};

	take(r, &record, sizeof(record));
}

TEST(a_reset_of_the_tables_changes_no_sample)
{
	SCOPED(rig_close) struct rig r;

	rig_open(&r, MODE_CPU, true);
	sample(&r, 0, END_TOO_DEEP);
	sample(&r, 0, END_COMPLETE);
	pipeline_clear_profile(&r.pipeline);
	assert_int_equal(r.profile.stacks.len, 1);
	sample(&r, 0, END_COMPLETE);
	sample(&r, 0, END_TOO_DEEP);
	assert_string_equal(
	        r.said,
	        "worker 1 [jit] [truncated];worker 1 [jit];worker 1 [jit];worker 1 [jit] [truncated];");
	assert_int_equal(counters_get(&r.profile.counters, COUNTER_STACKS), 4);
	assert_int_equal(counters_get(&r.profile.counters, COUNTER_CUT_TOO_DEEP), 2);
}

TEST(a_block_keeps_its_stack_across_a_reset)
{
	SCOPED(rig_close) struct rig r;

	rig_open(&r, MODE_WALL, true);
	profile_add_stack(&r.profile, 0, profile_add_marker(&r.profile, MARKER_GC, NULL));
	sample(&r, SAMPLE_BLOCKS, END_COMPLETE);
	pipeline_clear_profile(&r.pipeline);

	u64 left_at = r.tracker.now;

	r.tracker.now += 7 * NS_PER_MS;
	take(&r,
	     &(struct resume_event){
	             EVENT_RESUME, false, r.tracker.now, {.left_at = left_at, .pid = PID, .tid = PID}},
	     sizeof(struct resume_event));
	assert_string_equal(r.said, "worker 7 [sleeping] [jit];");
}

TEST(samples_of_a_process_that_loads_no_python_are_counted_and_dropped)
{
	SCOPED(rig_close) struct rig r;

	rig_open(&r, MODE_CPU, false);
	sample(&r, 0, END_COMPLETE);
	assert_false(backlog_is_empty(&r.pipeline.backlog));
	r.tracker.now += NS_PER_S;
	tracker_tidy(&r.tracker);
	backlog_retry(&r.pipeline.backlog, false);
	assert_string_equal(r.said, "");
	assert_int_equal(counters_get(&r.profile.counters, COUNTER_NOT_PYTHON), 1);
}

TEST(a_sample_that_waited_keeps_the_names_of_its_own_time)
{
	SCOPED(rig_close) struct rig r;

	rig_open(&r, MODE_CPU, false);
	sample(&r, 0, END_COMPLETE);
	take(&r,
	     &(struct sample_event){
	             .time = r.tracker.now, .weight = 2, .pid = PID, .tid = PID, .comm = "renamed"},
	     sizeof(struct sample_event));
	/* In exec, the name is already the next program's. */
	take(&r,
	     &(struct sample_event){.time = r.tracker.now,
	                            .weight = 1,
	                            .pid = PID,
	                            .tid = PID,
	                            .comm = "next",
	                            .flags = SAMPLE_NO_USER_STACK},
	     sizeof(struct sample_event));
	tracker_find(&r.tracker, PID, r.tracker.now)->verdict = TARGET_WANTED;
	backlog_retry(&r.pipeline.backlog, false);
	assert_string_equal(r.said, "worker 1 [jit];renamed 1;renamed 1;renamed 1;");
	assert_int_equal(counters_get(&r.profile.counters, COUNTER_STACKS), 4);
}

RUN_TESTS(CASE(a_sample_that_waited_keeps_the_names_of_its_own_time),
          CASE(a_reset_of_the_tables_changes_no_sample), CASE(a_block_keeps_its_stack_across_a_reset),
          CASE(samples_of_a_process_that_loads_no_python_are_counted_and_dropped))
