/* The walkers of bpf/, run in user space. */
#pragma once

#include "stacks/raw_sample.h"
#include "targets/target.h"

struct host_walker;

struct host_walker *host_walker_new(struct modules *modules);
void host_walker_free(struct host_walker *walker);

/*
 * Goes on with a native walk that BPF handed over. Returns false if a table is still being built, unless
 * `forced`. The new frames belong to the walker, until its next use.
 */
bool host_walk_finish(struct host_walker *walker, struct target *target, struct raw_sample *sample,
                      bool forced);

/*
 * Makes the record that BPF would have sent for a thread that is not running, and copies its stack.
 * The caller must check afterwards that the thread has not run meanwhile.
 */
void host_walk_thread(struct host_walker *walker, struct target *target, const struct thread_snapshot *thread,
                      bool async, byte_vec *record, byte_vec *stack, u64 *stack_start);
/* Makes a record of a suspended asyncio task's frames, and those of the tasks that await it. */
void host_walk_task(struct host_walker *walker, struct target *target, const struct runtime *runtime,
                    u64 interp, u64 task, byte_vec *record);
