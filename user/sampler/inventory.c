#include "sampler/inventory.h"

#include "python/asyncio.h"

static bool is_frame(const struct chain_link *link)
{
	return link->entry.python.kind <= PY_FRAME_IDLE || link->entry.python.kind == PY_AWAITING;
}

/* The chain's frames, outermost first. Each task's suspended ones are in that order already. */
static void order_frames(const struct chain_copy *chain, struct chain_copy *ordered)
{
	const struct chain_link *links = chain->links.items;

	ordered->links.len = 0;
	for (size_t end = chain->links.len, start; end; end = start) {
		for (start = end - 1; start && links[start].entry.python.kind == PY_AWAITING &&
		                      links[start - 1].entry.python.kind == PY_AWAITING;)
			start--;
		if (is_frame(&links[start]))
			vec_append(&ordered->links, links + start, end - start);
	}
}

/* Reads the values in the chain, and leaves its frames in `ordered`. */
static stack_values read_values(struct suspended *reader, const struct chain_copy *chain,
                                struct chain_copy *ordered)
{
	stack_values values = {0};

	order_frames(chain, ordered);
	vec_for(link, &ordered->links) {
		const struct py_code *code =
		        code_cache_find(&reader->target->codes, link->entry.python.value);

		if (!code)
			break;
		stack_values_add(&values, &reader->py, code, link->frame);
	}
	return values;
}

/* After the chain has been read again: a frame that has returned meanwhile may have held anything. */
static void keep_steady_values(const struct chain_copy *chain, struct chain_copy *before,
                               stack_values *values)
{
	struct chain_copy after = {0};
	size_t same = 0;

	order_frames(chain, &after);
	while (same < MIN(before->links.len, after.links.len) &&
	       before->links.items[same].frame == after.links.items[same].frame &&
	       before->links.items[same].entry.python.value == after.links.items[same].entry.python.value)
		same++;
	stack_values_cut(values, same);
	vec_free(&after.links);
	vec_free(&before->links);
}

static const struct suspended_stack *read_one(struct suspended *reader, enum stack_owner owner, u64 entry)
{
	remote_refresh(&reader->memory);
	suspended_read(reader, owner, &entry, 1, false);
	return reader->stacks.items;
}

static void list_one(struct tasks *t, enum stack_owner owner, u64 entry, bool with_values,
                     inventory_fn *visit, void *context)
{
	struct suspended *reader = &t->reader;
	struct profile *profile = t->pipeline->profile;
	const struct suspended_stack *stack = read_one(reader, owner, entry);
	enum suspension how = stack->how;

	if (how == SUSPENSION_NONE)
		return;

	u32 main = owners_thread(&t->pipeline->owners, reader->target, reader->target->pid,
	                         t->pipeline->tracker->now);
	struct profile_thread thread = profile->threads.items[main];
	struct resolution resolved = suspended_resolve(reader, stack, 0);
	struct chain_copy frames = {0};
	stack_values values = {0};

	if (with_values && how != SUSPENSION_UNSTEADY) {
		values = read_values(reader, &stack->chain, &frames);
		keep_steady_values(&read_one(reader, owner, entry)->chain, &frames, &values);
	}
	thread.task = resolved.task ? resolved.task : profile_add_string(profile, "?");
	visit(context, owner,
	      &(struct sample){.thread = profile_add_thread(profile, thread),
	                       .stack = resolved.stack,
	                       .state = STATE_SLEEPING},
	      values);
}

static void list_kind(struct tasks *t, struct task_watch *watch, enum stack_owner owner)
{
	if (owner == OWNER_TASK)
		tasks_list_asyncio(t, watch);
	else
		tasks_list_greenlets(t, watch, true);
}

void inventory_list(struct tasks *t, bool with_values, inventory_fn *visit, void *context)
{
	tracker_for(target, t->pipeline->tracker) {
		struct task_watch *watch = tasks_open(t, target);

		for (enum stack_owner owner = OWNER_TASK; watch && owner <= OWNER_GREENLET; owner++) {
			list_kind(t, watch, owner);
			if (t->listed.len > INVENTORY_MAX)
				notice("warning: process %u has %zu %s, and only %d are read; 'pyebpf record "
				       "--async --mode "
				       "wall' samples them all",
				       target->pid, t->listed.len,
				       owner == OWNER_TASK ? "tasks" : "greenlets", INVENTORY_MAX);
			for (size_t i = 0; i < MIN(t->listed.len, INVENTORY_MAX); i++)
				list_one(t, owner, t->listed.items[i], with_values, visit, context);
		}
		if (watch)
			tasks_close(t);
	}
}

/* Of more than a few, those that are read stand for all. */
static size_t count_suspended(struct tasks *t, struct task_watch *watch, enum stack_owner owner)
{
	size_t suspended = 0;

	list_kind(t, watch, owner);

	size_t read = MIN(t->listed.len, 256);

	for (size_t i = 0; i < read; i++)
		suspended += read_one(&t->reader, owner, t->listed.items[i * t->listed.len / read])->how >
		             SUSPENSION_RUNNING;
	return read ? suspended * t->listed.len / read : 0;
}

struct inventory_count inventory_count(struct tasks *t, u32 pid)
{
	struct target *target = tracker_find(t->pipeline->tracker, pid, t->pipeline->tracker->now);
	struct task_watch *watch = target ? tasks_open(t, target) : NULL;
	struct inventory_count count = {0};

	if (!watch)
		return count;
	watch->has_warned = true;
	count.tasks = count_suspended(t, watch, OWNER_TASK);
	count.greenlets = count_suspended(t, watch, OWNER_GREENLET);
	tasks_close(t);
	return count;
}

stack_values inventory_thread_values(struct tasks *t, u32 pid, u32 tid, bool async)
{
	struct suspended *reader = &t->reader;
	struct target *target = tracker_find(t->pipeline->tracker, pid, t->pipeline->tracker->now);
	struct chain_copy frames = {0};

	if (!target || !tasks_open(t, target))
		return (stack_values){0};

	struct python_chain earlier = owners_last_chain(&t->pipeline->owners, target, tid);

	user_walk_python(reader->walker, &earlier, async, &reader->chain);

	stack_values values = read_values(reader, &reader->chain, &frames);

	remote_refresh(&reader->memory);
	user_walk_python(reader->walker, &earlier, async, &reader->chain);
	keep_steady_values(&reader->chain, &frames, &values);
	tasks_close(t);
	return values;
}
