/* Decodes a capture's records, of any format, into a profile. reader.c takes them out of the file's chunks.
 */
#pragma once

#include "base/cursor.h"
#include "capture/capture.h"

/* Set the first five fields, and zero the rest. */
struct records {
	u32 format;
	const char *path;
	struct profile *profile;
	struct capture_visitor visitor;
	struct error *error;

	int refusal; /* What the visitor's `begin` returned. */
	bool has_info;
	bool ended;
	struct profile_info info;
	u32 recorded_mode;
	u64 last_time_us;
	/* From the file's ids to the profile's. */
	id_vec strings, objects, frames, stacks, processes, threads, labels, streams;
	VEC(u16) depths;     /* Of each of the file's stacks. */
	id_vec label_counts; /* Of each of its lists of labels. */
};

void records_free(struct records *records);
/* Takes a run of whole records. Returns false if they are damaged, or refused. */
bool records_read(struct records *records, struct cursor in);
