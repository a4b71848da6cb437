/* The capture file: self-contained, append-only and versioned. docs/internals/capture-format.md specifies it.
 */
#pragma once

#include "base/output.h"
#include "profile/profile.h"

#define CAPTURE_MAGIC "PYEBPF\r\n"
#define CAPTURE_MAGIC_SIZE 8
#define CAPTURE_VERSION 2
#define CAPTURE_MAX_CHUNK (16U << 20)
#define CAPTURE_DEFAULT_PATH "pyebpf.data"

enum capture_record {
	RECORD_INFO = 1,
	RECORD_STRING,
	RECORD_OBJECT,
	RECORD_FRAME,
	RECORD_STACK,
	RECORD_PROCESS,
	RECORD_THREAD,
	RECORD_COUNTER,
	RECORD_CLEAR,
	RECORD_PROGRESS,
	RECORD_END,
	RECORD_STREAM,
	RECORD_LABEL,
	RECORD_SOURCE,
	/* A sample is one of the tags from here up: the low bits hold its state and these flags. */
	RECORD_SAMPLE = 0x80,
	SAMPLE_STATE_MASK = 0x03,
	SAMPLE_HOLDS_GIL = 0x04,
	SAMPLE_HAS_WEIGHT = 0x08, /* Format 1. */
	SAMPLE_IS_MEASURED = 0x10,
};

struct capture_writer;

/* Both arguments must outlive the writer. The profile's info must be filled in. Accepts NULL in _free. */
struct capture_writer *capture_writer_new(const struct profile *profile, struct output *output);
/* For a series of captures of one profile: leaves out of this one's counters what `earlier` has written. */
void capture_writer_follow(struct capture_writer *writer, const struct capture_writer *earlier);
void capture_writer_free(struct capture_writer *writer);

/* Buffers the sample, and whatever the profile has gained or dropped since the last one. */
void capture_write_sample(struct capture_writer *writer, const struct sample *sample);
/* Writes out the buffer and the counters. Reports any write that failed since the writer was made. */
int capture_flush(struct capture_writer *writer, u64 now, struct error *error);
/* Flushes, and marks the capture as complete. */
int capture_finish(struct capture_writer *writer, u64 now, struct error *error);

struct capture_visitor {
	/* Comes first, and may refuse the capture or change the mode in which it is read. May be NULL. */
	int (*begin)(void *context, const char *path, struct profile_info *info, struct error *error);
	sample_fn *visit;
	void *context;
};

/*
 * Adds the tables and counters of a capture of any format to `profile`, which may hold others, and passes on
 * each sample, in the file's order. That is not quite the order of time. A capture that ends early is read as
 * far as it goes, with a warning, and counted as "unfinished". `path` names the file in messages.
 */
int capture_read(FILE *file, const char *path, struct profile *profile, struct capture_visitor visitor,
                 struct error *error);
