/* Each way in which pyebpf reads the objects of a process, called as the product calls it. */
#pragma once

#include "stacks/suspended.h"

#define READINGS 9

/* The state of one reading. */
struct object_reader {
	struct suspended suspended;
	const thread_state_vec *threads;
	byte_vec found; /* A line for each thing, to compare with what objects_program.py has planted. */
};

struct object_reading {
	const char *name;
	void (*run)(struct object_reader *reader);
};

extern const struct object_reading object_readings[READINGS];

/* Fills `threads` with the thread states, which in the product BPF finds. */
void object_reader_find_threads(struct object_reader *reader, thread_state_vec *threads);
