#include "support.h"

#include "bpf/contract.h"
#include "stacks/stack_copy.h"

#define START 0x7f0000010000
#define PAGES 16
#define COPIES 100

static u8 stack[PAGES * READ_GRANULE];

static struct stack_copy keep(struct stack_store *store)
{
	return stack_store_keep(store,
	                        (struct stack_copy){.start = START, .size = sizeof(stack), .bytes = stack});
}

TEST(each_copy_keeps_its_own_bytes_and_shares_the_rest)
{
	struct stack_store store = STACK_STORE;
	struct stack_copy kept[COPIES];

	memset(stack, 0xee, sizeof(stack));
	for (size_t i = 0; i < COPIES; i++) {
		stack[READ_GRANULE - 1] = (u8)i;
		kept[i] = keep(&store);
	}
	assert_in_range(store.bytes, COPIES * READ_GRANULE, (COPIES + 2 * PAGES) * READ_GRANULE);
	/* Neither oldest nor newest first. */
	for (size_t turn = 0; turn < COPIES; turn++) {
		size_t i = turn * 37 % COPIES;
		u8 across[2];

		assert_true(stack_copy_read(&kept[i], across, sizeof(across), START + READ_GRANULE - 1));
		assert_int_equal(across[0], i);
		assert_int_equal(across[1], 0xee);
		stack_store_release(&store, &kept[i]);

		struct stack_copy another = keep(&store);

		stack_store_release(&store, &another);
	}
	assert_int_equal(store.bytes, 0);
}

TEST(nothing_is_read_outside_a_copy)
{
	struct stack_store store = STACK_STORE;
	struct stack_copy kept = keep(&store);
	u64 word;

	assert_true(stack_copy_read(&kept, &word, sizeof(word), START + sizeof(stack) - 8));
	assert_false(stack_copy_read(&kept, &word, sizeof(word), START + sizeof(stack) - 7));
	assert_false(stack_copy_read(&kept, &word, sizeof(word), START - 1));
	stack_store_release(&store, &kept);
	assert_false(stack_copy_read(&kept, &word, sizeof(word), START));
}

RUN_TESTS(CASE(each_copy_keeps_its_own_bytes_and_shares_the_rest), CASE(nothing_is_read_outside_a_copy))
