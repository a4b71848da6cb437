#include "sampler/tasks.h"

#define MAX_LISTS 4096

struct listing {
	struct user_walker *walker;
	struct resolver *resolver;
	u32 thread;
	u64 now;
	struct target *target;
	const struct runtime *runtime;
	struct remote memory;
	u64 interp;
	size_t tasks;
	sample_fn *visit;
	void *context;
};

static void list_task(struct listing *l, u64 task)
{
	SCOPED(bytes_release) byte_vec record = {0};
	struct resolution resolved;

	user_walk_task(l->walker, l->target, l->runtime, l->interp, task, &record);
	resolve_stack(l->resolver, l->target,
	              raw_sample_of((const void *)record.items, (struct stack_copy){0}), l->now, true,
	              &resolved);
	struct profile *profile = l->resolver->profile;
	struct profile_thread owner = profile->threads.items[l->thread];

	owner.task = resolved.task ? resolved.task : profile_add_string(profile, "?");
	l->visit(l->context, &(struct sample){.thread = profile_add_thread(profile, owner),
	                                      .stack = resolved.stack,
	                                      .state = STATE_SLEEPING});
}

/* A circular list, whose nodes start with their link to the next. */
static void list_ring(struct listing *l, u64 head)
{
	for (u64 node = remote_word(&l->memory, head); node && node != head;
	     node = remote_word(&l->memory, node)) {
		u64 task = node - l->runtime->asyncio->task_node;

		if (l->tasks++ == TASKS_MAX)
			notice("warning: process %u has more than %d tasks; the rest are left out",
			       l->target->pid, TASKS_MAX);
		if (l->tasks > TASKS_MAX)
			return;
		list_task(l, task);
	}
}

static void list_runtime(struct listing *l)
{
	const struct asyncio_offsets *asyncio = l->runtime->asyncio;
	const struct py_layout *layout = &l->runtime->interpreter->table.walk;
	int lists = 0;

	for (l->interp = remote_word(&l->memory, l->runtime->walk.interpreters);
	     l->interp && lists++ < MAX_LISTS;
	     l->interp = remote_word(&l->memory, l->interp + (u64)layout->interp_next)) {
		/* The interpreter inherits the tasks of threads that have ended. */
		list_ring(l, l->interp + asyncio->interp_tasks);
		for (u64 tstate = remote_word(&l->memory, l->interp + (u64)layout->interp_threads);
		     tstate && lists++ < MAX_LISTS;
		     tstate = remote_word(&l->memory, tstate + (u64)layout->tstate_next))
			list_ring(l, tstate + asyncio->tstate_tasks);
	}
}

void tasks_list(struct target *target, struct user_walker *walker, struct resolver *resolver,
                struct owners *owners, u64 now, sample_fn *visit, void *context)
{
	vec_for(runtime, &target->runtimes) {
		if (target->died || !runtime->asyncio || runtime->check != RUNTIME_MATCHES)
			continue;

		struct listing listing = {walker,
		                          resolver,
		                          owners_thread(owners, target, target->pid, now),
		                          now,
		                          target,
		                          runtime,
		                          REMOTE(target->pid),
		                          .visit = visit,
		                          .context = context};

		list_runtime(&listing);
		remote_close(&listing.memory);
	}
}
