#include "support.h"

#include <sanitizer/allocator_interface.h>

#include "sampler/backlog.h"

/* Two processes. The first one's table is not ready until the test says so. */
struct scene {
	struct backlog backlog;
	struct target *slow;
	struct target *quick;
	bool has_table;
	VEC(u64) times;
	size_t forced;
	size_t with_stack;
};

static bool deliver(void *context, struct target *target, const void *record, struct stack_copy stack,
                    bool forced)
{
	struct scene *s = context;
	bool lacks_table = target == s->slow && !s->has_table;

	if (lacks_table && !forced)
		return false;
	s->forced += lacks_table;
	s->with_stack += stack.size > 0;
	vec_push(&s->times, ((const struct sample_event *)record)->time);
	return true;
}

static void scene_open(struct scene *s)
{
	*s = (struct scene){.slow = target_new(1, 1, 0), .quick = target_new(2, 2, 0)};
	backlog_init(&s->backlog, deliver, s);
}

static void scene_close(struct scene *s)
{
	backlog_free(&s->backlog);
	assert_int_equal(s->slow->holds + s->backlog.record_bytes + s->backlog.stacks.bytes, 0);
	target_free(s->slow);
	target_free(s->quick);
	vec_free(&s->times);
}

/* With a page of stack that no other record has. */
static void offer(struct scene *s, struct target *target, u64 time, size_t size)
{
	static u64 page[READ_GRANULE / 8];
	SCOPED(mem_release) struct sample_event *record = mem_alloc(1, size);

	record->time = page[0] = time;
	backlog_offer(&s->backlog, target, record, size,
	              (struct stack_copy){.size = sizeof(page), .bytes = (const u8 *)page});
}

TEST(one_process_waits_in_order_while_others_go_on)
{
	SCOPED(scene_close) struct scene s;

	scene_open(&s);
	offer(&s, s.slow, 1, sizeof(struct sample_event));
	offer(&s, s.quick, 2, sizeof(struct sample_event));
	s.has_table = true;
	offer(&s, s.slow, 3, sizeof(struct sample_event));
	assert_int_equal(s.slow->holds, 1);
	assert_int_equal(backlog_complete_to(&s.backlog, 9), 1);
	backlog_retry(&s.backlog, false);
	assert_memory_equal(s.times.items, ((u64[]){2, 1, 3}), 3 * sizeof(u64));
	assert_int_equal(backlog_complete_to(&s.backlog, 9), 9);
	assert_int_equal(s.with_stack, 3);
}

TEST(stack_copies_are_given_up_before_any_record_is_forced)
{
	const size_t count = BACKLOG_MAX_COPIES / READ_GRANULE + 1000;
	SCOPED(scene_close) struct scene s;

	scene_open(&s);
	for (u64 time = 0; time < count; time++)
		offer(&s, s.slow, time, sizeof(struct sample_event));
	backlog_retry(&s.backlog, false);
	assert_int_equal(s.times.len, 0);
	s.has_table = true;
	backlog_retry(&s.backlog, false);
	assert_int_equal(s.times.len, count);
	assert_in_range(s.with_stack, count / 2, count - 1000);
}

TEST(beyond_the_limit_the_oldest_go_without_their_table_and_none_is_lost)
{
	SCOPED(scene_close) struct scene s;

	scene_open(&s);
	for (u64 time = 0; time < 40; time++)
		offer(&s, s.slow, time, BACKLOG_MAX_BYTES / 32);
	backlog_retry(&s.backlog, false);
	assert_in_range(s.forced, 8, 9);
	backlog_retry(&s.backlog, true);
	for (u64 time = 0; time < 40; time++)
		assert_int_equal(s.times.items[time], time);
}

TEST(freeing_lets_go_of_what_still_waits)
{
	SCOPED(scene_close) struct scene s;

	scene_open(&s);
	offer(&s, s.slow, 1, sizeof(struct sample_event));
	assert_false(backlog_is_empty(&s.backlog));
}

static bool deliver_all_but_the_newest(void *context, UNUSED struct target *target, const void *record,
                                       UNUSED struct stack_copy stack, UNUSED bool forced)
{
	return ((const struct sample_event *)record)->time < *(const u64 *)context;
}

TEST(a_queue_that_is_never_empty_does_not_grow)
{
	SCOPED(scene_close) struct scene s;
	size_t early = 0;
	u64 now;

	scene_open(&s);
	backlog_init(&s.backlog, deliver_all_but_the_newest, &now);
	for (now = 0; now < 20000; now++) {
		offer(&s, s.slow, now, sizeof(struct sample_event));
		backlog_retry(&s.backlog, false);
		assert_int_equal(backlog_complete_to(&s.backlog, UINT64_MAX), now);
		early = now == 100 ? __sanitizer_get_current_allocated_bytes() : early;
	}
	assert_in_range(__sanitizer_get_current_allocated_bytes(), 0, early + 4096);
}

RUN_TESTS(CASE(a_queue_that_is_never_empty_does_not_grow),
          CASE(one_process_waits_in_order_while_others_go_on),
          CASE(stack_copies_are_given_up_before_any_record_is_forced),
          CASE(beyond_the_limit_the_oldest_go_without_their_table_and_none_is_lost),
          CASE(freeing_lets_go_of_what_still_waits))
