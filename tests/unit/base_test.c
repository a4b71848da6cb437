#include "support.h"

#include "base/hashmap.h"
#include "base/text.h"

TEST(putting_a_known_key_moves_no_value)
{
	SCOPED(hashmap_free) struct hashmap map = HASHMAP(u32, u64);

	for (u32 key = 0; key < 100; key++) {
		const u64 *value = hashmap_put(&map, &key);

		assert_ptr_equal(hashmap_put(&map, &key), value);
	}
}

TEST(hashmap_agrees_with_an_array)
{
	/* Few keys make probes wrap around the table; many make it grow. */
	for (u32 keys = 6; keys <= 1536; keys *= 4) {
		SCOPED(hashmap_free) struct hashmap map = HASHMAP(u32, u64);
		u64 model[1536] = {0};
		size_t present = 0;

		for (int step = 0; step < 20000; step++) {
			u32 key = (u32)random_below(keys);
			const u64 *found = hashmap_find(&map, &key);

			assert_int_equal(found ? *found : 0, model[key]);
			present -= model[key] != 0;
			if (random_below(3)) {
				assert_int_equal(++*(u64 *)hashmap_put(&map, &key), ++model[key]);
				present++;
			} else {
				hashmap_remove(&map, &key);
				model[key] = 0;
			}
			assert_int_equal(map.len, present);
		}
		hashmap_for(u64, value, &map) {
			assert_int_equal(*value, model[*(const u32 *)hashmap_key(&map, value)]);
			present--;
		}
		assert_int_equal(present, 0);
	}
}

TEST(vector_stays_sorted_under_insertion_and_removal)
{
	struct item {
		u64 key;
	};
	VEC(struct item) items = {0};
	size_t counts[64] = {0};

	for (int step = 0; step < 5000; step++) {
		u64 key = random_below(COUNT(counts));
		size_t place = vec_count_up_to(&items, key, key);
		size_t wanted = 0;

		for (size_t i = 0; i <= key; i++)
			wanted += counts[i];
		assert_int_equal(place, wanted);
		if (counts[key] && random_below(2)) {
			assert_int_equal(items.items[place - 1].key, key);
			vec_remove(&items, place - 1);
			counts[key]--;
		} else {
			vec_insert(&items, place, (struct item){key});
			counts[key]++;
		}
	}
	vec_free(&items);
}

TEST(vector_pushes_its_own_item_and_covers_with_zeroes)
{
	id_vec ids = {0};

	vec_push(&ids, 7);
	for (int i = 0; i < 100; i++)
		vec_push(&ids, ids.items[0]);
	assert_int_equal(vec_last(&ids), 7);
	ids.len = 1;
	vec_cover(&ids, 3);
	assert_int_equal(ids.len, 4);
	assert_memory_equal(ids.items, ((u32[]){7, 0, 0, 0}), 16);
	vec_free(&ids);
}

TEST(text_is_made_safe_to_show)
{
	static const char *const cases[][2] = {
	        {"plain é 計 𐐀", "plain é 計 𐐀"},
	        {"\033[31m\n\x7f", "\\x1b[31m\\x0a\\x7f"},
	        {"\xc2\x9b\xe2\x80\xa8", "\\u009b\\u2028"},
	        {"\xc0\xaf", "\\xc0\\xaf"},                   /* Overlong. */
	        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* A surrogate. */
	        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* Beyond Unicode. */
	        {"\xe8\xa8", "\\xe8\\xa8"},                   /* Cut short. */
	};

	for (size_t i = 0; i < COUNT(cases); i++)
		assert_made(text_printable(cases[i][0], strlen(cases[i][0])), cases[i][1]);
}

TEST(code_points_become_utf8)
{
	static const u32 points[] = {'a', 0xe9, 0x8a08, 0x10400, 0xdcff, 0x110000, 0};
	byte_vec text = {0};

	for (size_t i = 0; i < COUNT(points); i++)
		text_put_code_point(&text, points[i]);
	assert_made((char *)text.items, "aé計𐐀\xff\xef\xbf\xbd");
}

TEST(numbers_and_durations_are_parsed_strictly)
{
	static const char *const bad[] = {"",    "-1",  "+1", " 1",  "0x10",
	                                  "1e3", "nan", "1x", "1 s", "99999999999999999999"};
	u64 value;

	for (size_t i = 0; i < COUNT(bad); i++) {
		assert_false(text_to_uint(bad[i], 0, UINT64_MAX, &value));
		assert_false(text_to_duration(bad[i], &value));
	}
	assert_true(text_to_uint("10", 10, 10, &value) && value == 10);
	assert_false(text_to_uint("9", 10, 20, &value) || text_to_uint("21", 10, 20, &value));
	assert_true(text_to_duration("1.5", &value) && value == 1500 * NS_PER_MS);
	assert_true(text_to_duration("250ms", &value) && value == 250 * NS_PER_MS);
	assert_true(text_to_duration("5m", &value) && value == 300 * NS_PER_S);
}

TEST(cursor_reads_what_was_written)
{
	for (int bits = 0; bits < 64; bits++) {
		SCOPED(bytes_release) byte_vec bytes = {0};
		u64 value = 1ULL << bits | random_below(1ULL << bits);

		bytes_put_uleb(&bytes, value);

		struct cursor in = cursor_over(bytes.items, bytes.len);

		assert_int_equal(cursor_uleb(&in), value);
		assert_false(in.failed || in.left);
	}

	struct cursor in = cursor_over("\x7f\x80\x7f\x3f", 4);

	assert_int_equal(cursor_sleb(&in), -1);
	assert_int_equal(cursor_sleb(&in), -128);
	assert_int_equal(cursor_sleb(&in), 63);
}

TEST(cursor_fails_for_good)
{
	struct cursor in = cursor_over("abc", 3);
	struct cursor endless = cursor_over("\x81\x81\x81\x81\x81\x81\x81\x81\x81\x81\x01", 11);

	assert_int_equal(cursor_uint(&in, 4), 0);
	assert_int_equal(cursor_u8(&in), 0);
	assert_true(in.failed && cursor_split(&in, 0).failed);
	assert_int_equal(cursor_uleb(&endless), 0);
	assert_true(endless.failed);
}

TEST(macros_evaluate_each_argument_once)
{
	int calls = 0;
	int largest = MAX(++calls, 0);
	int least = MIN(9, ++calls);
	int order = COMPARE(++calls, 9);

	assert_memory_equal(((int[]){largest, least, order, calls}), ((int[]){1, 2, -1, 3}), 4 * sizeof(int));
}

RUN_TESTS(CASE(macros_evaluate_each_argument_once), CASE(putting_a_known_key_moves_no_value),
          CASE(hashmap_agrees_with_an_array), CASE(vector_stays_sorted_under_insertion_and_removal),
          CASE(vector_pushes_its_own_item_and_covers_with_zeroes), CASE(text_is_made_safe_to_show),
          CASE(code_points_become_utf8), CASE(numbers_and_durations_are_parsed_strictly),
          CASE(cursor_reads_what_was_written), CASE(cursor_fails_for_good))
