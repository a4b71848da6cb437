#include "kernel/table_upload.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <unistd.h>

#define POLL_US 200

struct change {
	const struct table_uploads *uploads;
	u32 id;
	int map; /* -1 takes the table out. */
	bool has_failed;
};

static void make_change(void *subject)
{
	struct change *change = subject;
	int tables = change->uploads->tables;
	bool is_wanted = !__atomic_load_n(&change->uploads->is_stopping, __ATOMIC_RELAXED);

	if (is_wanted && change->map >= 0)
		change->has_failed = bpf_map_update_elem(tables, &change->id, &change->map, BPF_ANY) != 0;
	else if (is_wanted)
		bpf_map_delete_elem(tables, &change->id);
	fd_release(&change->map);
}

static void submit(struct table_uploads *uploads, u32 id, int map)
{
	struct change change = {uploads, id, map, false};

	if (uploads->queue) {
		uploads->pending++;
		job_queue_submit(uploads->queue, (struct job){.run = make_change,
		                                              .subject = mem_copy(&change, sizeof(change))});
		return;
	}
	make_change(&change);
	uploads->failures += change.has_failed;
}

void table_upload(struct table_uploads *uploads, u32 id, const struct table_array *array)
{
	if (uploads->tables < 0)
		return;

	int map = array->map < 0 ? -1 : fcntl(array->map, F_DUPFD_CLOEXEC, 0);

	if (map < 0)
		uploads->failures++;
	else
		submit(uploads, id, map);
}

void table_withdraw(struct table_uploads *uploads, u32 id)
{
	if (uploads->tables >= 0)
		submit(uploads, id, -1);
}

void table_uploads_collect(struct table_uploads *uploads)
{
	for (struct change *change; uploads->pending && (change = job_queue_take(uploads->queue));
	     uploads->pending--) {
		uploads->failures += change->has_failed;
		free(change);
	}
}

void table_uploads_stop(struct table_uploads *uploads)
{
	__atomic_store_n(&uploads->is_stopping, true, __ATOMIC_RELAXED);
	/* Unlike a file system, a grace period always ends. */
	for (table_uploads_collect(uploads); uploads->pending; table_uploads_collect(uploads))
		usleep(POLL_US);
	job_queue_stop(uploads->queue);
	uploads->queue = NULL;
}
