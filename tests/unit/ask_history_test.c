#include "support.h"

#include "sampler/ask_history.h"

#define AT(milliseconds) (100 * NS_PER_S + (milliseconds)*NS_PER_MS)

struct scene {
	struct profile profile;
	struct ask_history history;
};

static void scene_open(struct scene *s)
{
	*s = (struct scene){0};
	profile_init(&s->profile);
	vec_push(&s->history.sightings, (struct sighting){.last = AT(0)});
}

static void scene_close(struct scene *s)
{
	ask_history_free(&s->history);
	profile_free(&s->profile);
}

/* Each letter is a frame, and the last is the call to the pool. */
static u32 stack_of(struct scene *s, const char *letters)
{
	u32 stack = 0;

	for (; *letters; letters++)
		stack = profile_add_stack(
		        &s->profile, stack,
		        profile_add_marker(&s->profile, MARKER_OTHER, (char[]){*letters, 0}));
	return stack;
}

static void find(struct scene *s, const char *letters, u64 time)
{
	ask_history_note(&s->history, &s->profile, stack_of(s, letters), time);
}

TEST(between_distant_readings_only_a_line_on_both_stacks_is_certain)
{
	SCOPED(scene_close) struct scene s;

	scene_open(&s);
	find(&s, "macS", AT(10));
	find(&s, "maW", AT(110));
	find(&s, "maR", AT(210));
	find(&s, "macS", AT(310));
	find(&s, "mbW", AT(410));
	assert_int_equal(ask_history_by_readings(&s.history, &s.profile, AT(60), false), stack_of(&s, "maW"));
	assert_int_equal(ask_history_by_readings(&s.history, &s.profile, AT(160), false),
	                 stack_of(&s, "maR"));
	assert_int_equal(ask_history_by_readings(&s.history, &s.profile, AT(260), false),
	                 stack_of(&s, "maR"));
	assert_int_equal(ask_history_by_readings(&s.history, &s.profile, AT(360), false), ASKER_UNSURE);
}

TEST(one_missed_switch_does_not_outweigh_readings_that_agree)
{
	SCOPED(scene_close) struct scene s;
	struct trails trails = {.since = AT(20)};
	struct ask_evidence evidence = {&s.profile, &trails, &(id_vec){0}, .missed_at = AT(39), .misses = 1};

	scene_open(&s);
	find(&s, "maW", AT(10));
	for (u64 time = 20; time <= 40; time += 10)
		find(&s, "mbW", AT(time));
	assert_int_equal(ask_history_at(&s.history, &evidence, AT(35)), stack_of(&s, "mbW"));
	evidence.misses = 7;
	assert_int_equal(ask_history_at(&s.history, &evidence, AT(35)), ASKER_UNSURE);
}

RUN_TESTS(CASE(between_distant_readings_only_a_line_on_both_stacks_is_certain),
          CASE(one_missed_switch_does_not_outweigh_readings_that_agree))
