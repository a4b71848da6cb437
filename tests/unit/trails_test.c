#include "sampler/trails.h"
#include "support.h"

#define FIRST 7
#define SECOND 8

TEST(a_call_lasts_until_the_next_switch)
{
	struct trail trail = {0};

	trail_note_switch(&trail, 100, 1, FIRST);
	trail_note_switch(&trail, 200, 2, SECOND);
	assert_int_equal(trail_asker_at(&trail, 99), 0);
	assert_int_equal(trail_asker_at(&trail, 199), FIRST);
	assert_int_equal(trail_asker_at(&trail, 200), SECOND);
	assert_int_equal(trail_asker_at(&trail, 201), TRAIL_LATER);
	vec_free(&trail.steps);
}

TEST(a_missed_switch_stretches_no_call)
{
	struct trail trail = {0};

	trail_note_switch(&trail, 100, 1, FIRST);
	trail_note_switch(&trail, 200, 3, SECOND);
	assert_int_equal(trail_asker_at(&trail, 150), TRAIL_GAP);
	vec_free(&trail.steps);
}

TEST(a_thread_that_cannot_be_followed_is_one_gap)
{
	assert_int_equal(trail_asker_at(&(struct trail){.fd = -1}, 1), TRAIL_GAP);
}

RUN_TESTS(CASE(a_call_lasts_until_the_next_switch), CASE(a_missed_switch_stretches_no_call),
          CASE(a_thread_that_cannot_be_followed_is_one_gap))
