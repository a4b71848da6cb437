#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

#include "process/remote.h"

#define PAGES 4

/* The first and the last page have been written, and the others never touched. */
static u8 *map_with_a_hole(size_t page)
{
	u8 *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	memset(memory, 1, page);
	memset(memory + (PAGES - 1) * page, 2, page);
	return memory;
}

TEST(a_page_that_is_not_in_memory_stays_out)
{
	size_t page = (size_t)getpagesize();
	u8 *memory = map_with_a_hole(page);
	SCOPED(mem_release) u8 *copy = mem_alloc(PAGES, page);
	SCOPED(remote_close) struct remote self = REMOTE((u32)getpid());
	u8 present[PAGES];

	assert_int_equal(remote_read_some(&self, (u64)memory + 8, copy, 3 * page), page - 8);
	assert_false(remote_read(&self, (u64)memory + page, copy, 8));
	assert_int_equal(remote_read_sparse(&self, (u64)memory, copy, PAGES * page), PAGES * page);
	assert_int_equal(mincore(memory, PAGES * page, present), 0);
	assert_memory_equal(present, ((u8[]){1, 0, 0, 1}), PAGES);
	assert_memory_equal(copy, memory, PAGES * page);
	munmap(memory, PAGES * page);
}

TEST(a_change_is_seen_after_a_refresh)
{
	static volatile u64 word;
	SCOPED(remote_close) struct remote self = REMOTE((u32)getpid());

	word = 1;
	assert_int_equal(remote_word(&self, (u64)&word), 1);
	word = 2;
	assert_int_equal(remote_word(&self, (u64)&word), 1);
	remote_refresh(&self);
	assert_int_equal(remote_word(&self, (u64)&word), 2);
}

TEST(a_list_that_loops_comes_to_an_end)
{
	static volatile u64 link;
	SCOPED(remote_close) struct remote self = REMOTE((u32)getpid());

	link = (u64)&link;
	for (u64 at = link; at;)
		at = remote_word(&self, at);
	assert_true(remote_is_exhausted(&self));
	remote_renew(&self);
	assert_int_equal(remote_word(&self, link), link);
}

RUN_TESTS(CASE(a_page_that_is_not_in_memory_stays_out), CASE(a_change_is_seen_after_a_refresh),
          CASE(a_list_that_loops_comes_to_an_end))
