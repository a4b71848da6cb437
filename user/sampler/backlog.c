#include "sampler/backlog.h"

struct waiting_record {
	size_t size;
	struct stack_copy stack;
	u64 data[];
};

struct queue {
	struct target *target;
	VEC(struct waiting_record *) records;
	size_t done;
};

_Static_assert(offsetof(struct sample_event, time) == offsetof(struct resume_event, time) &&
                       offsetof(struct sample_event, time) == offsetof(struct wait_event, time) &&
                       offsetof(struct sample_event, time) == offsetof(struct census_event, time),
               "all are read as one");

void backlog_init(struct backlog *backlog, deliver_fn *deliver, void *context)
{
	*backlog = (struct backlog){.deliver = deliver,
	                            .context = context,
	                            .queues = HASHMAP(u64, struct queue),
	                            .stacks = STACK_STORE};
}

static void drop_oldest(struct backlog *backlog, struct queue *queue)
{
	struct waiting_record *oldest = queue->records.items[queue->done++];

	backlog->record_bytes -= oldest->size;
	stack_store_release(&backlog->stacks, &oldest->stack);
	free(oldest);
	/* A busy process's queue may never be empty. */
	if (queue->done < queue->records.len / 2)
		return;
	queue->records.len -= queue->done;
	memmove(queue->records.items, queue->records.items + queue->done,
	        queue->records.len * vec_item_size(&queue->records));
	queue->done = 0;
}

void backlog_free(struct backlog *backlog)
{
	hashmap_for(struct queue, queue, &backlog->queues) {
		while (queue->done < queue->records.len)
			drop_oldest(backlog, queue);
		vec_free(&queue->records);
		queue->target->holds--;
	}
	hashmap_free(&backlog->queues);
}

void backlog_offer(struct backlog *backlog, struct target *target, const void *record, size_t size,
                   struct stack_copy stack)
{
	if (!hashmap_find(&backlog->queues, &target->serial) &&
	    backlog->deliver(backlog->context, target, record, stack, false))
		return;
	if (backlog->stacks.bytes > BACKLOG_MAX_COPIES)
		stack.size = 0;

	struct waiting_record *waiting = mem_resize(NULL, sizeof(*waiting) + size, 1);
	struct queue *queue = hashmap_put(&backlog->queues, &target->serial);

	*waiting = (struct waiting_record){size, stack_store_keep(&backlog->stacks, stack)};
	memcpy(waiting->data, record, size);
	target->holds += !queue->target;
	queue->target = target;
	vec_push(&queue->records, waiting);
	backlog->record_bytes += size;
}

/* Returns whether the queue is empty now. */
static bool work_off(struct backlog *backlog, struct queue *queue, bool forced)
{
	while (queue->done < queue->records.len) {
		const struct waiting_record *oldest = queue->records.items[queue->done];

		if (!backlog->deliver(backlog->context, queue->target, oldest->data, oldest->stack,
		                      forced || backlog_bytes(backlog) > BACKLOG_MAX_BYTES))
			return false;
		drop_oldest(backlog, queue);
	}
	return true;
}

static void work_off_all(struct backlog *backlog, bool forced)
{
	VEC(u64) emptied = {0};

	hashmap_for(struct queue, queue, &backlog->queues) {
		if (!work_off(backlog, queue, forced))
			continue;
		vec_free(&queue->records);
		queue->target->holds--;
		vec_push(&emptied, queue->target->serial);
	}
	vec_for(serial, &emptied)
		hashmap_remove(&backlog->queues, serial);
	vec_free(&emptied);
}

/* One process's record may wait for another's, so it goes round until nothing moves. */
void backlog_retry(struct backlog *backlog, bool forced)
{
	size_t before;

	do {
		before = backlog->record_bytes;
		work_off_all(backlog, false);
	} while (backlog->queues.len && backlog->record_bytes < before);
	if (forced)
		work_off_all(backlog, true);
}

u64 backlog_complete_to(const struct backlog *backlog, u64 now)
{
	hashmap_for(struct queue, queue, &backlog->queues) {
		const struct sample_event *oldest = (const void *)queue->records.items[queue->done]->data;

		now = MIN(now, oldest->time);
	}
	return now;
}
