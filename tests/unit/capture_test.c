#include "support.h"

#include <inttypes.h>

#include "capture/capture.h"

#define STARTED (1700000000 * NS_PER_S)

/* Samples spelled out, so that they compare equal whatever their ids. */
struct transcript {
	struct profile profile;
	byte_vec text;
};

static void transcript_free(struct transcript *transcript)
{
	profile_free(&transcript->profile);
	vec_free(&transcript->text);
}

static void transcribe(void *context, const struct sample *sample)
{
	struct transcript *transcript = context;
	const struct profile *profile = &transcript->profile;
	const struct profile_thread *thread = &profile->threads.items[sample->thread];
	SCOPED(mem_release)
	char *head = mem_format("\n%" PRIu64 " %" PRIu64 " %u %u %u %u/%u %s ", sample->time, sample->weight,
	                        sample->cpu, sample->state, sample->holds_gil,
	                        profile->processes.items[thread->process].pid, thread->tid,
	                        profile_thread_name(profile, sample->thread));

	vec_append(&transcript->text, head, strlen(head));
	SCOPED(mem_release)
	char *rest = mem_format("%s %d %d %s %s %s ", profile->streams.items[sample->stream].name,
	                        sample->is_measured, sample->role, profile_string(profile, thread->task),
	                        profile_string(profile, profile_leaf(profile, sample->related)->name),
	                        profile_string(profile, profile->labels.items[sample->labels].value));

	vec_append(&transcript->text, rest, strlen(rest));
	for (u32 at = sample->stack; at; at = profile->stacks.items[at].caller) {
		SCOPED(mem_release)
		char *label = profile_frame_text(profile, profile->stacks.items[at].frame);

		vec_append(&transcript->text, label, strlen(label));
	}
}

static u32 random_string(struct profile *profile)
{
	static const char *const words[] = {"main", "/lib/libz.so", "計算", "a\nb\xff", ""};

	return profile_add_string(profile, words[random_below(COUNT(words))]);
}

static struct sample random_sample(struct profile *profile)
{
	u32 process = profile_add_process(profile, (struct profile_process){.pid = (u32)random_below(4)});
	struct profile_thread thread = {process, (u32)random_below(4), random_string(profile),
	                                random_string(profile), random_string(profile)};
	struct sample sample = {
	        .time = STARTED + random_below(NS_PER_S) * NS_PER_US,
	        .weight = random_below(2) ? profile->info.period : random_below(UINT64_MAX),
	        .thread = profile_add_thread(profile, thread),
	        .cpu = (u16)random_below(1 << 16),
	        .state = (u8)random_below(4),
	        .stream = random_below(2) ? profile_add_scheduler(profile)
	                                  : profile_add_timer(profile, NS_PER_MS, MODE_WALL),
	        .labels = random_below(2)
	                          ? profile_add_label(profile,
	                                              (struct profile_label){.value = random_string(profile)})
	                          : 0,
	        .role = (u8)random_below(2),
	        .is_measured = random_below(2),
	        .holds_gil = random_below(2)};

	for (u64 depth = random_below(6); depth; depth--) {
		struct profile_frame frame = {
		        .kind = (u32)random_below(FRAME_KIND_COUNT),
		        .name = random_string(profile),
		        .file = random_string(profile),
		        .line = (u32)random_below(300),
		        .object = profile_add_object(
		                profile, (struct profile_object){.path = random_string(profile)})};

		sample.related = sample.stack;
		sample.stack = profile_add_stack(profile, sample.stack, profile_add_frame(profile, frame));
	}
	return sample;
}

/* With flushes and clears among the samples. */
static void record(struct transcript *written, byte_vec *bytes, int samples)
{
	struct profile *profile = &written->profile;
	struct output output = {.file = open_memstream((char **)&bytes->items, &bytes->len)};
	struct error error;

	profile_init(profile);
	profile->info = (struct profile_info){
	        .started = STARTED, .period = NS_PER_MS, .mode = MODE_WALL, .host = "web1"};

	struct capture_writer *writer = capture_writer_new(profile, &output);

	for (int i = 1; i <= samples; i++) {
		struct sample sample = random_sample(profile);

		transcribe(written, &sample);
		capture_write_sample(writer, &sample);
		counters_add(&profile->counters, COUNTER_LOST, 2);
		if (i % (samples / 3) == 0)
			assert_int_equal(capture_flush(writer, STARTED + 1, &error), 0);
		if (i % (samples / 4) == 0) {
			SCOPED(profile_free) struct profile old;

			profile_restart(profile, &old);
		}
	}
	assert_int_equal(capture_finish(writer, STARTED + 2, &error), 0);
	capture_writer_free(writer);
	fclose(output.file);
}

static int replay(struct transcript *read, u8 *bytes, size_t size)
{
	FILE *file = fmemopen(bytes, size, "r");
	struct error error;

	*read = (struct transcript){0};
	profile_init(&read->profile);

	int result = capture_read(file, "the capture", &read->profile,
	                          (struct capture_visitor){NULL, transcribe, read}, &error);

	fclose(file);
	return result;
}

TEST(what_is_written_is_read)
{
	SCOPED(transcript_free) struct transcript written = {0};
	SCOPED(transcript_free) struct transcript read;
	SCOPED(bytes_release) byte_vec bytes = {0};

	record(&written, &bytes, 40000); /* Enough to fill a chunk between flushes. */
	assert_int_equal(replay(&read, bytes.items, bytes.len), 0);
	assert_int_equal(read.text.len, written.text.len);
	assert_true(memcmp(read.text.items, written.text.items, written.text.len) == 0);
	assert_int_equal(counters_get(&read.profile.counters, COUNTER_LOST), 80000);
	assert_int_equal(counters_get(&read.profile.counters, COUNTER_UNFINISHED), 0);
	assert_int_equal(read.profile.info.ended, STARTED + 2);
	assert_string_equal(read.profile.info.host, "web1");
}

TEST(a_capture_that_ends_early_gives_its_start)
{
	SCOPED(transcript_free) struct transcript written = {0};
	SCOPED(transcript_free) struct transcript read;
	SCOPED(bytes_release) byte_vec bytes = {0};

	record(&written, &bytes, 120);
	assert_int_equal(replay(&read, bytes.items, bytes.len * 3 / 4), 0);
	assert_in_range(read.text.len, 1, written.text.len - 1);
	assert_memory_equal(read.text.items, written.text.items, read.text.len);
	assert_int_equal(counters_get(&read.profile.counters, COUNTER_UNFINISHED), 1);
}

TEST(a_damaged_byte_never_gives_other_samples)
{
	SCOPED(transcript_free) struct transcript written = {0};
	SCOPED(bytes_release) byte_vec bytes = {0};

	record(&written, &bytes, 12);
	for (size_t i = 0; i < bytes.len; i++) {
		SCOPED(transcript_free) struct transcript read;

		bytes.items[i] ^= 4;
		if (replay(&read, bytes.items, bytes.len) == 0)
			assert_int_equal(read.text.len, written.text.len);
		assert_memory_equal(read.text.items, written.text.items, read.text.len);
		bytes.items[i] ^= 4;
	}
}

RUN_TESTS(CASE(what_is_written_is_read), CASE(a_capture_that_ends_early_gives_its_start),
          CASE(a_damaged_byte_never_gives_other_samples))
