#include "support.h"

#include "accounting/timesheet.h"

#define ODDS 8

enum place {
	BRIEF,
	LONGER,
	WORK,
	UNKNOWN,
	PLACE_COUNT
};

/* One thread, as BPF would report it, beside the truth. */
struct simulation {
	struct profile profile;
	struct timesheet timesheet;
	struct thread_times times;
	u32 stacks[UNKNOWN];
	u64 now;
	u64 spent[PLACE_COUNT][STATE_GIL_WAIT + 1];
	u64 reported[PLACE_COUNT][STATE_GIL_WAIT + 1];
};

static void add_up(void *context, const struct sample *sample)
{
	struct simulation *s = context;
	u32 stack = sample->state == STATE_RUNNING ? sample->stack
	                                           : s->profile.stacks.items[sample->stack].caller;
	enum place place = BRIEF;

	while (place < UNKNOWN && s->stacks[place] != stack)
		place++;
	s->reported[place][sample->state] += sample->weight;
}

static void begin(struct simulation *s, enum profile_mode mode)
{
	static const char *const names[] = {"brief", "longer", "work"};

	*s = (struct simulation){.now = NS_PER_S, .times = {.pid = 1, .tid = 1}};
	profile_init(&s->profile);
	s->profile.info = (struct profile_info){.mode = mode, .period = NS_PER_MS};
	for (size_t i = 0; i < COUNT(names); i++)
		s->stacks[i] = profile_add_stack(&s->profile, 0,
		                                 profile_add_marker(&s->profile, MARKER_OTHER, names[i]));
	timesheet_init(&s->timesheet, &s->profile, add_up, s);
}

static void sample(struct simulation *s, enum place place, u64 weight, u8 flags)
{
	struct sample_event event = {.time = s->now, .weight = weight, .pid = 1, .tid = 1, .flags = flags};

	timesheet_sample(&s->timesheet, &event, 0, s->stacks[place], 0);
}

static void resume(struct simulation *s, enum thread_end ended)
{
	timesheet_resume(&s->timesheet, &(struct resume_event){EVENT_RESUME, ended, s->now, s->times}, 0);
	s->times = (struct thread_times){.pid = 1, .tid = 1};
}

static void end(struct simulation *s)
{
	resume(s, THREAD_ENDED);
	timesheet_free(&s->timesheet);
	profile_free(&s->profile);
}

static void block(struct simulation *s, enum place place, u64 asleep, u64 runnable, bool walked)
{
	s->spent[place][STATE_SLEEPING] += asleep;
	s->spent[place][STATE_RUNNABLE] += runnable;
	if (walked) {
		sample(s, place, ODDS, SAMPLE_BLOCKS);
		s->times.left_at = s->now;
		s->times.woken_at = s->now + asleep;
	} else {
		s->times.skipped_asleep += asleep;
		s->times.skipped_runnable += runnable;
	}
	s->now += asleep + runnable;
	if (walked)
		resume(s, THREAD_GOES_ON);
}

static void run_busy_thread(struct simulation *s, enum profile_mode mode)
{
	begin(s, mode);
	for (int i = 0; i < 100000; i++) {
		block(s, BRIEF, 1 + random_below(20 * NS_PER_US), random_below(9 * NS_PER_US),
		      !random_below(ODDS));
		if (i % 10 == 0)
			block(s, LONGER, 1 + random_below(600 * NS_PER_US), 1000, !random_below(ODDS));
		if (i % 100 == 0) {
			s->now += NS_PER_MS;
			s->spent[WORK][STATE_RUNNING] += NS_PER_MS;
			sample(s, WORK, NS_PER_MS, 0);
			timesheet_flush(&s->timesheet, s->now);
		}
	}
	s->spent[WORK][STATE_RUNNING] += s->times.running = 12345;
	end(s);
}

static u64 total(u64 times[PLACE_COUNT][STATE_GIL_WAIT + 1], enum sample_state state)
{
	return times[BRIEF][state] + times[LONGER][state] + times[WORK][state] + times[UNKNOWN][state];
}

TEST(totals_are_exact_in_each_state)
{
	struct simulation s;

	run_busy_thread(&s, MODE_WALL);
	for (enum sample_state each = STATE_RUNNING; each <= STATE_GIL_WAIT; each++)
		assert_int_equal(total(s.reported, each), total(s.spent, each));
	run_busy_thread(&s, MODE_OFF_CPU);
	assert_int_equal(total(s.reported, STATE_SLEEPING), total(s.spent, STATE_SLEEPING));
	assert_int_equal(total(s.reported, STATE_RUNNING), 0);
}

/* Sharing by the number of blocks would give the brief ones 83% of the time, not 25%. */
TEST(sampled_walks_favour_no_stack)
{
	struct simulation s;

	run_busy_thread(&s, MODE_WALL);

	u64 point = total(s.spent, STATE_SLEEPING) / 100;

	for (enum place place = BRIEF; place <= LONGER; place++)
		assert_in_range(s.reported[place][STATE_SLEEPING], s.spent[place][STATE_SLEEPING] - 3 * point,
		                s.spent[place][STATE_SLEEPING] + 3 * point);
}

TEST(time_that_no_walk_saw_is_called_unknown)
{
	struct simulation s;

	begin(&s, MODE_WALL);
	block(&s, BRIEF, 700, 30, false);
	end(&s);
	assert_int_equal(s.reported[UNKNOWN][STATE_SLEEPING], 700);
	assert_int_equal(s.reported[UNKNOWN][STATE_RUNNABLE], 30);
}

TEST(a_long_block_is_reported_as_it_goes_and_only_once)
{
	struct simulation s;

	begin(&s, MODE_WALL);
	sample(&s, LONGER, ODDS, SAMPLE_BLOCKS);
	s.times.left_at = s.now;
	timesheet_progress(&s.timesheet, &s.times, s.now + NS_PER_S);
	assert_int_equal(s.reported[LONGER][STATE_SLEEPING], NS_PER_S);
	s.times.woken_at = s.now + 2 * NS_PER_S;
	s.now = s.times.woken_at + 5;
	resume(&s, THREAD_GOES_ON);
	end(&s);
	assert_int_equal(total(s.reported, STATE_SLEEPING), 2 * NS_PER_S);
	assert_int_equal(s.reported[LONGER][STATE_RUNNABLE], 5);
}

TEST(a_thread_whose_end_was_lost_is_closed_and_its_time_is_counted)
{
	struct simulation s;

	begin(&s, MODE_WALL);
	s.times.skipped_asleep = 3 * NS_PER_MS;
	resume(&s, THREAD_GOES_ON);
	timesheet_progress(&s.timesheet, &s.times, s.now + 9 * NS_PER_S);
	timesheet_flush(&s.timesheet, s.now + 10 * NS_PER_S);
	assert_int_equal(s.timesheet.threads.len, 1);
	timesheet_flush(&s.timesheet, s.now + 20 * NS_PER_S);
	assert_int_equal(s.timesheet.threads.len, 0);
	assert_int_equal(s.reported[UNKNOWN][STATE_SLEEPING], 3 * NS_PER_MS);
	assert_int_equal(counters_get(&s.profile.counters, COUNTER_UNSAMPLED), 3 * NS_PER_MS);
	end(&s);
}

TEST(brief_threads_that_were_walked_stand_for_those_that_were_not)
{
	struct simulation s;

	begin(&s, MODE_WALL);
	for (int i = 0; i < 8000; i++) {
		block(&s, LONGER, 10 * NS_PER_MS, 0, i % ODDS == 0);
		resume(&s, THREAD_ENDED_SOON);
	}
	timesheet_flush(&s.timesheet, s.now + 60 * NS_PER_S);
	end(&s);
	assert_int_equal(total(s.reported, STATE_SLEEPING), 80 * NS_PER_S);
	assert_in_range(s.reported[LONGER][STATE_SLEEPING], 79 * NS_PER_S, 80 * NS_PER_S);
}

RUN_TESTS(CASE(brief_threads_that_were_walked_stand_for_those_that_were_not),
          CASE(a_thread_whose_end_was_lost_is_closed_and_its_time_is_counted),
          CASE(totals_are_exact_in_each_state), CASE(sampled_walks_favour_no_stack),
          CASE(time_that_no_walk_saw_is_called_unknown),
          CASE(a_long_block_is_reported_as_it_goes_and_only_once))
