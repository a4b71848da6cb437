#include "sampler/trails.h"
#include "support.h"

#define STATE 0x1000
#define THREAD 5
#define FIRST 7
#define SECOND 8

TEST(a_call_lasts_until_the_next_switch_or_the_threads_end)
{
	SCOPED(trails_free) struct trails trails = {0};

	trails_note_switch(&trails, STATE, (struct trail_step){100, 1, THREAD, FIRST});
	trails_note_switch(&trails, STATE, (struct trail_step){200, 2, THREAD, SECOND});
	trails_note_end(&trails, THREAD + 1, 250);
	trails_note_end(&trails, THREAD, 300);
	assert_int_equal(trail_asker_at(trails.all.items, 99), 0);
	assert_int_equal(trail_asker_at(trails.all.items, 199), FIRST);
	assert_int_equal(trail_asker_at(trails.all.items, 299), SECOND);
	assert_int_equal(trail_asker_at(trails.all.items, 300), 0);
	trails_forget(&trails, 300);
	assert_int_equal(trails.all.len, 0);
}

TEST(a_missed_switch_stretches_no_call)
{
	SCOPED(trails_free) struct trails trails = {0};

	trails_note_switch(&trails, STATE, (struct trail_step){100, 1, THREAD, FIRST});
	trails_note_switch(&trails, STATE, (struct trail_step){200, 3, THREAD, SECOND});
	assert_int_equal(trail_asker_at(trails.all.items, 150), TRAIL_GAP);
}

TEST(a_reading_corrects_only_a_thread_that_has_had_no_step)
{
	SCOPED(trails_free) struct trails trails = {0};

	trails_note_switch(&trails, STATE, (struct trail_step){100, 1, THREAD, FIRST});
	trails_note_reading(&trails, &(pool_call_vec){0}, 50, 150);
	trails_note_reading(&trails, &(pool_call_vec){0}, 150, 250);
	assert_int_equal(trail_asker_at(trails.all.items, 249), FIRST);
	assert_int_equal(trail_asker_at(trails.all.items, 250), 0);
}

RUN_TESTS(CASE(a_call_lasts_until_the_next_switch_or_the_threads_end),
          CASE(a_missed_switch_stretches_no_call),
          CASE(a_reading_corrects_only_a_thread_that_has_had_no_step))
