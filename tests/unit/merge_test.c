/*
 * Stacks are strings, innermost first. Native frames: E is the eval function, W its wrapper, G the
 * collector, I more of the interpreter, N and M other code; ~ marks a gap before the next one. Python
 * frames are lower case, and idle after a dash; a digit is a pin inside the native frame of that index.
 * In results, * stands for [gc], ! for a cut in the native walk and ? for one in the Python walk.
 * B starts a greenlet, S switches, and U is either; ^ stands for [greenlet] and % for the switch.
 */
#include "support.h"

#include <ctype.h>

#include "stacks/merge.h"

#define FRAME_SIZE 256

struct example {
	const char *native;
	const char *python;
	enum merge_method method;
	u32 native_cut;
	u32 cut;
	bool nested;
};

static const int interpreter;

static size_t parse_native(struct merge_native *frames, const char *text)
{
	static const u8 roles[128] = {
	        ['E'] = MERGE_EVAL,           ['W'] = MERGE_EVAL_WRAPPER,    ['G'] = MERGE_COLLECTOR,
	        ['B'] = MERGE_GREENLET_START, ['S'] = MERGE_GREENLET_SWITCH, ['U'] = MERGE_GREENLET_UNNAMED};
	size_t count = 0;

	for (; *text; text++, count++) {
		bool gap = *text == '~';

		text += gap;
		frames[count] =
		        (struct merge_native){.sp = (count + 1) * FRAME_SIZE,
		                              .frame = (u8)*text,
		                              .gap = gap ? '~' : 0,
		                              .interpreter = strchr("EWGI", *text) ? &interpreter : NULL,
		                              .role = roles[(u8)*text],
		                              .restarts = gap};
	}
	return count;
}

static size_t parse_python(struct merge_python *entries, const char *text)
{
	size_t count = 0;

	for (; *text; text++) {
		bool idle = *text == '-';

		text += idle;
		entries[count++] = isdigit(*text)
		                           ? (struct merge_python){.pin = (*text - '0' + 1) * FRAME_SIZE + 8}
		                           : (struct merge_python){.frame = (u8)*text, .idle = idle};
	}
	return count;
}

static char *merged(struct example example)
{
	struct merge_native native[16];
	struct merge_python python[16];
	struct merge_chain chain = {python,         parse_python(python, example.python),
	                            &interpreter,   example.method,
	                            example.nested, example.cut};
	SCOPED(merger_free) struct merger merger = {0};

	merge_stacks(&merger, &(struct merge_input){native, parse_native(native, example.native),
	                                            example.native_cut, '*', &chain, 1, '^', '%'});

	char *text = mem_alloc(merger.frames.len + 1, 1);

	for (size_t i = 0; i < merger.frames.len; i++)
		text[i] = (char)merger.frames.items[i];
	return text;
}

#define EXPECT(wanted, frames, ...)                                                                          \
	assert_made(merged((struct example){.native = frames, __VA_ARGS__}), wanted)

TEST(pins_place_frames_by_address)
{
	EXPECT("NabMcI", "NEMEI", "ab1c3");
	/* An activation that has no frame yet stays native. */
	EXPECT("EMcI", "EMEI", "c2");
	/* The eval function may have no name. */
	EXPECT("NaM", "NIM", "a1");
}

TEST(without_pins_each_activation_runs_one_frame)
{
	EXPECT("NaMbI", "NEMEI", "ab", MERGE_BY_EVAL_COUNT);
	EXPECT("EMaI", "EMEI", "a", MERGE_BY_EVAL_COUNT);
	EXPECT("aMEI", "EMEI", "a", MERGE_BY_EVAL_COUNT, .nested = true);
	EXPECT("NaMbN", "NIMIN", "ab13", MERGE_BY_PIN_COUNT);
}

TEST(an_idle_frame_goes_with_its_delegate)
{
	EXPECT("abMcI", "EMEI", "a-bc", MERGE_BY_EVAL_COUNT);
	/* With an activation for each, it only looks idle. */
	EXPECT("aMbNcI", "EMENEI", "a-bc", MERGE_BY_EVAL_COUNT);
}

TEST(a_frame_may_be_current_before_its_activation_has_a_pin)
{
	EXPECT("aMbI", "EMEI", "-ab2", MERGE_BY_PIN_COUNT);
	EXPECT("EMbI", "EMEI", "b2", MERGE_BY_PIN_COUNT);
}

static bool pairs_up(struct example example)
{
	struct merge_native native[16];
	struct merge_python python[16];
	struct merge_chain chain = {.entries = python,
	                            .count = parse_python(python, example.python),
	                            .interpreter = &interpreter,
	                            .method = example.method,
	                            .may_be_nested = example.nested};
	struct merge_input input = {.native = native,
	                            .native_count = parse_native(native, example.native),
	                            .native_cut = example.native_cut};

	return merge_pairs_up(&input, &chain);
}

#define PAIRS_UP(frames, ...) pairs_up((struct example){.native = frames, __VA_ARGS__})

TEST(each_pin_needs_a_native_frame)
{
	assert_true(PAIRS_UP("NEMEI", "ab1c3"));
	assert_false(PAIRS_UP("NEMEI", "a0b1c3"));
	assert_false(PAIRS_UP("NEMEI", "a3c1"));
	/* The frame may be among those that the native walk missed. */
	assert_true(PAIRS_UP("NEM", "a1c7", .native_cut = '!'));
	assert_true(PAIRS_UP("N~EMEI", "a0b1c3"));
}

TEST(each_activation_but_the_innermost_needs_a_python_frame)
{
	assert_true(PAIRS_UP("EMEI", "a", MERGE_BY_EVAL_COUNT));
	assert_false(PAIRS_UP("EMEMEI", "a", MERGE_BY_EVAL_COUNT));
	assert_false(PAIRS_UP("IEMEI", "-a", MERGE_BY_EVAL_COUNT));
	assert_false(PAIRS_UP("IEMEI", "-a13", MERGE_BY_PIN_COUNT));
	assert_true(PAIRS_UP("EMEMEI", "a", MERGE_BY_EVAL_COUNT, .nested = true));
	assert_false(PAIRS_UP("IEMEI", "-a", MERGE_BY_EVAL_COUNT, .nested = true));
}

TEST(gaps_and_cuts_are_shown_where_they_are)
{
	EXPECT("N~aMbI", "N~EMEI", "a1b3");
	EXPECT("NaM!bc", "NEM", "a1b7c9", .native_cut = '!');
	EXPECT("Na!b", "NE", "ab", MERGE_BY_EVAL_COUNT, .native_cut = '!');
	EXPECT("aMbNEI?", "EMENEI", "a0b", .cut = '?');
	EXPECT("!ab", "", "a1b3", .native_cut = '!');
}

TEST(the_wrapper_goes_with_its_activation)
{
	EXPECT("aMbI", "EWMEWI", "ab", MERGE_BY_EVAL_COUNT);
	EXPECT("WMbI", "WMEWI", "b", MERGE_BY_EVAL_COUNT);
}

TEST(the_collector_is_marked_under_what_set_it_off)
{
	EXPECT("IGGI*aI", "IGGIEI", "a4");
	EXPECT("GI*NaI", "GINEI", "a3");
	EXPECT("dIG*aI", "EIGEI", "d0a3");
}

TEST(a_greenlet_ends_where_it_started)
{
	EXPECT("NaIB^", "NEIBNEI", "a1");
	EXPECT("NaIU^", "NEIUUEI", "a", MERGE_BY_EVAL_COUNT, .nested = true, .native_cut = '!');
	EXPECT("NB^", "NBNEI", "");
	/* A trace function that the main greenlet's switch calls. */
	EXPECT("aUbI", "EUEI", "a0b2");
}

TEST(a_greenlet_switch_joins_no_frames)
{
	EXPECT("NS%ab", "NSNEIB", "ab3");
	EXPECT("NU%ab", "NUUEI", "ab3");
}

TEST(python_frames_are_never_dropped_or_reordered)
{
	for (int round = 0; round < 20000; round++) {
		char native[32] = "";
		char python[32] = "";
		char *at = native;
		char next = 'a';

		for (u64 left = random_below(10); left; left--) {
			at = stpcpy(at, random_below(8) ? "" : "~");
			*at++ = "EEEWGINNBSU"[random_below(11)];
		}
		at = python;
		for (u64 left = random_below(8); left; left--) {
			at = stpcpy(at, random_below(4) ? "" : "-");
			*at++ = next++;
		}

		enum merge_method method = random_below(3);

		for (u64 left = method == MERGE_BY_EVAL_COUNT ? 0 : random_below(4); left; left--) {
			size_t length = strlen(python);
			size_t place = method == MERGE_BY_ADDRESS ? random_below(length + 1) : length;

			memmove(python + place + 1, python + place, length - place);
			python[place] = (char)('0' + random_below(10));
		}

		SCOPED(mem_release)
		char *result = merged((struct example){native, python, method, '!' * random_below(2),
		                                       '?' * random_below(2), random_below(2)});
		char seen = 'a';

		for (at = result; *at; at++)
			if (islower(*at))
				assert_int_equal(*at, seen++);
		assert_int_equal(seen, next);
	}
}

RUN_TESTS(CASE(pins_place_frames_by_address), CASE(without_pins_each_activation_runs_one_frame),
          CASE(an_idle_frame_goes_with_its_delegate),
          CASE(a_frame_may_be_current_before_its_activation_has_a_pin), CASE(each_pin_needs_a_native_frame),
          CASE(each_activation_but_the_innermost_needs_a_python_frame),
          CASE(gaps_and_cuts_are_shown_where_they_are), CASE(the_wrapper_goes_with_its_activation),
          CASE(the_collector_is_marked_under_what_set_it_off), CASE(a_greenlet_ends_where_it_started),
          CASE(a_greenlet_switch_joins_no_frames), CASE(python_frames_are_never_dropped_or_reordered))
