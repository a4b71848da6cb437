#include "agent/recorder.h"

#include <unistd.h>

#include "profile/lens.h"

static void account(struct recorder *recorder, int result)
{
	*(result ? &recorder->unwritten : &recorder->samples) += recorder->unflushed;
	recorder->unflushed = 0;
	recorder->is_readable |= !result;
	if (result && !recorder->is_failing)
		notice("cannot write in %s: %s; samples are dropped until you free some space or lower "
		       "--keep-size",
		       recorder->history->options->directory, strerror(-result));
	recorder->is_failing |= result != 0;
}

void recorder_begin(struct recorder *recorder)
{
	struct capture_writer *earlier = recorder->writer;

	recorder->has_begun = true;
	recorder->is_readable = false;
	recorder->entry = (struct history_entry){.started = recorder->profile->info.started,
	                                         .unsent = recorder->protocols};

	int fd = history_begin(recorder->history, &recorder->entry);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (!file) {
		account(recorder, fd < 0 ? fd : -errno);
		if (fd >= 0)
			history_end(recorder->history, recorder->entry, false);
		fd_release(&fd);
		return;
	}
	recorder->output =
	        (struct output){.file = file, .path = mem_string(recorder->history->options->directory)};
	recorder->writer = capture_writer_new(recorder->profile, &recorder->output);
	if (earlier)
		capture_writer_follow(recorder->writer, earlier);
	capture_writer_free(earlier);
	/* From here on the file opens, whenever we are killed. */
	recorder_flush(recorder, recorder->profile->info.started);
}

void recorder_add(void *context, const struct sample *sample)
{
	struct recorder *recorder = context;

	/* In the timed modes, samples may come before the sampler's start returns. */
	if (!recorder->has_begun)
		recorder_begin(recorder);
	if (recorder->output.file)
		capture_write_sample(recorder->writer, sample);
	if (stream_has_stacks(&recorder->profile->streams.items[sample->stream]))
		++*(recorder->output.file ? &recorder->unflushed : &recorder->unwritten);
}

void recorder_flush(struct recorder *recorder, u64 now)
{
	struct error error;

	if (recorder->output.file)
		account(recorder, capture_flush(recorder->writer, now, &error));
}

void recorder_end(struct recorder *recorder, u64 now)
{
	struct error error;

	if (!recorder->output.file) {
		recorder->write_errors++;
		return;
	}

	int result = capture_finish(recorder->writer, now, &error);

	account(recorder, result);
	if (!result && recorder->is_failing)
		notice("writing in %s works again", recorder->output.path);
	recorder->is_failing = result;
	recorder->write_errors += result != 0;
	recorder->captures += recorder->is_readable;
	output_close(&recorder->output);
	history_end(recorder->history, recorder->entry, recorder->is_readable);
}

void recorder_free(struct recorder *recorder)
{
	capture_writer_free(recorder->writer);
	output_close(&recorder->output);
}
