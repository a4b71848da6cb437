/*
 * A snapshot is what one Python walk read, so that the walk can be run again without the process: a head,
 * and then lines of memory. It is a third environment for the walker, beside BPF and a live process.
 */
#pragma once

#include "base/vec.h"
#include "bpf/contract.h"
#include "process/remote.h"

struct snapshot_head {
	struct registers registers;
	struct py_runtime runtime;
	u64 thread_pointer;
	u64 minor; /* Of a Python 3, whose layout is used. */
};

struct snapshot_line {
	u64 address;
	u8 bytes[64];
};

struct snapshot_result {
	struct sample_event sample;
	union stack_entry entries[MAX_PYTHON_ENTRIES];
	VEC(u64) tags; /* Of the code objects and task names that were sent. */
	u64 reads;
	bool misframed; /* The size of some code event was not that of its parts. */
};

/* Replaces `snapshot` with one of a stopped thread. Ends the program if it does not give the same walk. */
void snapshot_take(const struct snapshot_head *head, struct remote *memory, byte_vec *snapshot);
/* Takes any bytes. Returns false if they name no layout; otherwise the caller frees result->tags. */
bool snapshot_walk(const u8 *snapshot, size_t size, struct snapshot_result *result);
