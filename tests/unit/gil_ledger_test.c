#include "support.h"

#include "accounting/gil_ledger.h"

#define GIL ((struct gil_id){1, 0x100})
#define WAITER 9
#define AT(milliseconds) (100 * NS_PER_S + (milliseconds)*NS_PER_MS)

/* Holders are threads 1 to 3, each always in a function named for it. Index 0 is nobody. */
struct books {
	struct profile profile;
	struct gil_ledger ledger;
	u64 charged[4];
};

static void books_open(struct books *b)
{
	*b = (struct books){0};
	profile_init(&b->profile);
	b->profile.info.period = NS_PER_MS;
	gil_ledger_init(&b->ledger, &b->profile);
}

static void books_close(struct books *b)
{
	gil_ledger_free(&b->ledger);
	profile_free(&b->profile);
}

static void sight(struct books *b, struct gil_id gil, u32 tid, u64 time, u64 until)
{
	u32 frame = profile_add_marker(&b->profile, MARKER_OTHER, (char[]){(char)('0' + tid), 0});

	gil_ledger_sight(
	        &b->ledger, gil,
	        (struct gil_sighting){time, until, tid, tid, profile_add_stack(&b->profile, 0, frame)});
}

static void wait_between(struct books *b, u64 began, u64 ended, u64 holder)
{
	gil_ledger_wait(&b->ledger, GIL,
	                (struct gil_wait){{.time = ended, .weight = ended - began}, began, holder, WAITER});
}

static void charge(void *context, const struct sample *sample)
{
	struct books *b = context;
	const char *name = profile_string(&b->profile, profile_leaf(&b->profile, sample->related)->name);

	assert_int_equal(sample->role, ROLE_GIL_HOLDER);
	b->charged[*name ? *name - '0' : 0] += sample->weight;
}

static void expect(struct books *b, u64 nobody, u64 first, u64 second)
{
	gil_ledger_settle(&b->ledger, AT(5000), charge, b);
	assert_int_equal(b->charged[0], nobody * NS_PER_MS);
	assert_int_equal(b->charged[1], first * NS_PER_MS);
	assert_int_equal(b->charged[2], second * NS_PER_MS);
	assert_int_equal(b->charged[3], 0);
}

TEST(a_wait_is_shared_among_the_holders_seen_during_it)
{
	SCOPED(books_close) struct books b;

	books_open(&b);
	wait_between(&b, AT(10), AT(18), 0);
	sight(&b, GIL, 3, AT(9), AT(9));
	for (u64 i = 11; i < 15; i++)
		sight(&b, GIL, i == 12 ? 2 : 1, AT(i), AT(i));
	sight(&b, (struct gil_id){2, 0x100}, 3, AT(15), AT(15));
	sight(&b, (struct gil_id){1, 0x200}, 3, AT(16), AT(16));
	sight(&b, GIL, 3, AT(19), AT(19));
	expect(&b, 0, 6, 2);
}

TEST(a_holder_that_blocks_is_charged_until_it_runs_again)
{
	SCOPED(books_close) struct books b;

	books_open(&b);
	sight(&b, GIL, 1, AT(0), UINT64_MAX);
	gil_ledger_resume(&b.ledger, GIL, 1, AT(19));
	sight(&b, GIL, 2, AT(20), AT(20));
	wait_between(&b, AT(10), AT(20), 0);
	expect(&b, 0, 9, 1);
}

TEST(a_brief_wait_goes_to_the_nearest_sighting_of_its_holder_or_to_nobody)
{
	SCOPED(books_close) struct books b;

	books_open(&b);
	sight(&b, GIL, 2, AT(0), AT(0));
	sight(&b, GIL, 3, AT(9), AT(9));
	wait_between(&b, AT(10), AT(11), 2);
	wait_between(&b, AT(1000), AT(1003), 2);
	expect(&b, 3, 0, 1);
}

TEST(waits_are_held_until_their_time_and_outlast_a_reset_of_the_tables)
{
	SCOPED(books_close) struct books b;
	SCOPED(profile_free) struct profile old;
	SCOPED(copier_free) struct copier copier = {.from = &old, .to = &b.profile};

	books_open(&b);
	profile_add_stack(&b.profile, 0, profile_add_marker(&b.profile, MARKER_OTHER, "3"));
	sight(&b, GIL, 1, AT(11), AT(11));
	wait_between(&b, AT(10), AT(12), 0);
	gil_ledger_settle(&b.ledger, AT(12), charge, &b);
	assert_int_equal(b.charged[1], 0);
	profile_restart(&b.profile, &old);
	gil_ledger_rebase(&b.ledger, &copier);
	expect(&b, 0, 2, 0);
	gil_ledger_settle(&b.ledger, AT(60000), charge, &b);
	assert_int_equal(b.ledger.by_gil.len, 0);
}

RUN_TESTS(CASE(a_wait_is_shared_among_the_holders_seen_during_it),
          CASE(a_holder_that_blocks_is_charged_until_it_runs_again),
          CASE(a_brief_wait_goes_to_the_nearest_sighting_of_its_holder_or_to_nobody),
          CASE(waits_are_held_until_their_time_and_outlast_a_reset_of_the_tables))
