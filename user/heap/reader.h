/* A process whose heap is read, once or several times. It needs no BPF, only the right to read its memory. */
#pragma once

#include "heap/census.h"
#include "stacks/user_walk.h"

/* Of anonymous memory. More would take most of an hour. */
#define HEAP_MOST_BYTES (64ULL << 30)

struct heap_reader {
	struct profile profile; /* It has the names of all readings. */
	struct places places;
	struct modules modules;
	counter_vec counters;
	struct target *target;
	struct user_walker *walker;
	int pidfd;
	bool shows_keys;
};

/* The caller closes the reader also after a failure. */
int heap_reader_open(struct heap_reader *reader, u32 pid, struct py_version version, struct error *error);
void heap_reader_close(struct heap_reader *reader);
/* The caller frees the census also after a failure. */
int heap_reader_read(struct heap_reader *reader, struct census *census, struct error *error);
