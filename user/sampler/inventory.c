#include "sampler/inventory.h"

#include "python/asyncio.h"
#include "python/dicts.h"

#define MOST_TRIES 8

static bool is_frame(const struct chain_link *link)
{
	return link->entry.python.kind <= PY_FRAME_IDLE || link->entry.python.kind == PY_AWAITING;
}

/* The chain's frames, outermost first. Each task's suspended ones are in that order already. */
static void order_frames(const struct chain_copy *chain, struct chain_copy *ordered)
{
	const struct chain_link *links = chain->links.items;
	size_t own = 0;

	while (own < chain->links.len && links[own].entry.python.kind != PY_ASKERS)
		own++;
	ordered->links.len = 0;
	for (size_t end = own, start; end; end = start) {
		for (start = end - 1; start && links[start].entry.python.kind == PY_AWAITING &&
		                      links[start - 1].entry.python.kind == PY_AWAITING;)
			start--;
		if (is_frame(&links[start]))
			vec_append(&ordered->links, links + start, end - start);
	}
}

/* Reads the values in the chain, and leaves its frames in `ordered`. */
static stack_values read_values(struct suspended *reader, const struct chain_copy *chain, size_t longest_text,
                                struct chain_copy *ordered)
{
	struct value_options options = {py_modules(&reader->py, reader->runtime->walk.interpreters),
	                                longest_text};
	stack_values values = {0};

	order_frames(chain, ordered);
	vec_for(link, &ordered->links) {
		const struct py_code *code =
		        code_cache_find(&reader->target->codes, link->entry.python.value);

		if (!code)
			break;
		stack_values_add(&values, &reader->py, code, link->frame, options);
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

static struct suspended_stack *read_one(struct suspended *reader, enum stack_owner owner, u64 entry)
{
	suspended_read(reader, owner, &entry, 1, false);
	return reader->stacks.items;
}

/* Each task of a long chain is listed, so the whole chain with each would be quadratic. Returns whether it
 * has cut. */
static bool cut_far_awaiters(struct chain_copy *chain)
{
	size_t tasks = 0;
	size_t kept = 0;

	for (size_t i = 0; i < chain->links.len; i++) {
		u8 kind = chain->links.items[i].entry.python.kind;

		if (kind != PY_TASK && kind != PY_TASK_NUMBERED)
			continue;
		/* The first is the task itself. */
		if (tasks++ > INVENTORY_MAX_AWAITERS) {
			chain->links.len = kept;
			chain->end = chain->flags = 0;
			return true;
		}
		kept = i + 1;
	}
	return false;
}

static void list_one(struct tasks *t, enum stack_owner owner, u64 entry, size_t longest_text,
                     inventory_fn *visit, void *context)
{
	struct suspended *reader = &t->reader;
	struct profile *profile = t->pipeline->profile;
	struct suspended_stack *stack = read_one(reader, owner, entry);
	enum suspension how = stack->how;

	if (how == SUSPENSION_NONE)
		return;

	u32 main = owners_thread(&t->pipeline->owners, reader->target, reader->target->pid,
	                         t->pipeline->tracker->now);
	struct profile_thread thread = profile->threads.items[main];
	u32 more = cut_far_awaiters(&stack->chain)
	                   ? profile_add_marker(profile, MARKER_OTHER, "[awaited by more tasks]")
	                   : 0;
	struct resolution resolved =
	        suspended_resolve(reader, stack, more ? profile_add_stack(profile, 0, more) : 0);
	u32 labels = suspended_labels(reader, stack);
	u64 since = suspended_since(reader, stack);
	u64 now = t->pipeline->tracker->now;
	struct chain_copy frames = {0};
	stack_values values = {0};

	if (longest_text && how != SUSPENSION_UNSTEADY) {
		values = read_values(reader, &stack->chain, longest_text, &frames);
		stack = read_one(reader, owner, entry);
		cut_far_awaiters(&stack->chain);
		keep_steady_values(&stack->chain, &frames, &values);
	}
	thread.task = resolved.task ? resolved.task : profile_add_string(profile, "?");
	visit(context, owner,
	      &(struct sample){.thread = profile_add_thread(profile, thread),
	                       .time = now + profile->info.clock_offset,
	                       .since = since && since < now ? since + profile->info.clock_offset : 0,
	                       .stack = resolved.stack,
	                       .labels = labels,
	                       .state = STATE_SLEEPING},
	      values);
}

static void list_kind(struct tasks *t, struct task_watch *watch, enum stack_owner owner)
{
	if (owner == OWNER_TASK)
		tasks_list_tasks(t, watch);
	else
		tasks_list_greenlets(t, watch);
}

void inventory_list(struct tasks *t, size_t longest_text, inventory_fn *visit, void *context)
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
				list_one(t, owner, t->listed.items[i], longest_text, visit, context);
		}
		if (watch)
			tasks_close(t);
	}
}

/* Of more than a few, those that are read stand for all. */
static size_t count_suspended_tasks(struct tasks *t, struct task_watch *watch)
{
	size_t suspended = 0;

	tasks_list_tasks(t, watch);

	size_t read = MIN(t->listed.len, 256);

	for (size_t i = 0; i < read; i++)
		suspended +=
		        read_one(&t->reader, OWNER_TASK, t->listed.items[i * t->listed.len / read])->how >
		        SUSPENSION_RUNNING;
	return read ? suspended * t->listed.len / read : 0;
}

struct inventory_hint inventory_hint(struct tasks *t, u32 pid)
{
	struct target *target = tracker_find(t->pipeline->tracker, pid, t->pipeline->tracker->now);
	struct task_watch *watch = target ? tasks_open(t, target) : NULL;

	if (!watch)
		return (struct inventory_hint){0};
	watch->has_warned = true;

	struct inventory_hint hint = {count_suspended_tasks(t, watch), watch->census.code_end};

	tasks_close(t);
	return hint;
}

stack_values inventory_thread_values(struct tasks *t, u32 pid, u32 tid, bool async, size_t longest_text)
{
	struct suspended *reader = &t->reader;
	struct target *target = tracker_find(t->pipeline->tracker, pid, t->pipeline->tracker->now);
	stack_values best = {0};

	if (!target || !tasks_open(t, target))
		return (stack_values){0};

	struct python_chain earlier = owners_last_chain(&t->pipeline->owners, target, tid);

	/* A running thread may be caught between two frames. */
	for (size_t i = 0, lacking = 1; i < MOST_TRIES && lacking; i++) {
		struct chain_copy frames = {0};

		remote_renew(&reader->memory);
		user_walk_python(reader->walker, &earlier, async, &reader->chain);

		stack_values values = read_values(reader, &reader->chain, longest_text, &frames);
		size_t whole = reader->chain.end ? SIZE_MAX : MAX(frames.links.len, 1);

		remote_refresh(&reader->memory);
		user_walk_python(reader->walker, &earlier, async, &reader->chain);
		keep_steady_values(&reader->chain, &frames, &values);
		lacking = whole - values.len;
		stack_values_cut(values.len > best.len ? &best : &values, 0);
		best = values.len ? values : best;
	}
	tasks_close(t);
	return best;
}
