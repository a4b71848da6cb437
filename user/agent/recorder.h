/* Writes the sampler's samples to one capture of the history after another. A failed write is survived. */
#pragma once

#include "agent/history.h"
#include "capture/capture.h"

struct recorder {
	struct history *history;
	struct profile *profile;
	u32 protocols; /* A bit for each that is to get the captures. */
	struct history_entry entry;
	struct output output; /* Its file is NULL between captures, and if this one could not be made. */
	struct capture_writer *writer; /* Outlives its capture, for the next one to follow. */
	bool has_begun;
	bool is_readable;
	bool is_failing;
	u64 unflushed;
	u64 samples;
	u64 unwritten;
	u64 captures;
	u64 write_errors;
};

/* Starts a capture at the profile's start. */
void recorder_begin(struct recorder *recorder);
/* A sample_fn. It begins the first capture if need be. */
void recorder_add(void *recorder, const struct sample *sample);
void recorder_flush(struct recorder *recorder, u64 now);
void recorder_end(struct recorder *recorder, u64 now);
/* Accepts a zeroed struct. */
void recorder_free(struct recorder *recorder);
