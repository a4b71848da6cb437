/*
 * Keeps BPF's map of unwind tables up to date. Each change to a map of maps waits for an RCU grace period, so
 * a thread of its own makes them, in order. Meanwhile BPF hands its walks over to user space.
 */
#pragma once

#include "base/job_queue.h"
#include "kernel/table_array.h"

struct table_uploads {
	int tables;              /* The map of all tables, or -1. */
	struct job_queue *queue; /* If NULL, the caller's thread does the work. */
	u32 pending;
	u32 failures; /* Tables that the kernel did not take. The caller may reset it. */
	bool is_stopping;
};

/* Gives BPF the array as table `id`, in place of any that it had. The array may be freed at once. */
void table_upload(struct table_uploads *uploads, u32 id, const struct table_array *array);
void table_withdraw(struct table_uploads *uploads, u32 id);
/* Takes in the changes that have been made. */
void table_uploads_collect(struct table_uploads *uploads);
/* Drops the changes that have not begun, and ends the thread. */
void table_uploads_stop(struct table_uploads *uploads);
