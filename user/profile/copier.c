#include "profile/copier.h"

void copier_free(struct copier *copier)
{
	vec_free(&copier->frames);
	vec_free(&copier->stacks);
	vec_free(&copier->pending);
}

static void follow_epoch(struct copier *copier)
{
	if (copier->epoch != copier->from->epoch)
		copier->frames.len = copier->stacks.len = 0;
	copier->epoch = copier->from->epoch;
}

u32 copier_string(struct copier *copier, u32 id)
{
	return id ? profile_add_string(copier->to, profile_string(copier->from, id)) : 0;
}

u32 copier_frame(struct copier *copier, u32 id)
{
	follow_epoch(copier);
	vec_cover(&copier->frames, id);
	if (copier->frames.items[id])
		return copier->frames.items[id];

	struct profile_frame frame = copier->from->frames.items[id];
	struct profile_object object = copier->from->objects.items[frame.object];

	object.path = copier_string(copier, object.path);
	object.build_id = copier_string(copier, object.build_id);
	frame.object = profile_add_object(copier->to, object);
	frame.name = copier_string(copier, frame.name);
	frame.file = copier_string(copier, frame.file);
	frame.alias = copier_string(copier, frame.alias);
	frame.class_file = copier_string(copier, frame.class_file);
	frame.source = copier_string(copier, frame.source);
	return copier->frames.items[id] = profile_add_frame(copier->to, frame);
}

u32 copier_stack(struct copier *copier, u32 id)
{
	follow_epoch(copier);
	vec_cover(&copier->stacks, id);
	for (u32 at = id; at && !copier->stacks.items[at]; at = copier->from->stacks.items[at].caller)
		vec_push(&copier->pending, at);
	while (copier->pending.len) {
		u32 at = copier->pending.items[--copier->pending.len];
		struct profile_stack stack = copier->from->stacks.items[at];

		copier->stacks.items[at] = profile_add_stack(copier->to, copier->stacks.items[stack.caller],
		                                             copier_frame(copier, stack.frame));
	}
	return copier->stacks.items[id];
}

u32 copier_thread(struct copier *copier, u32 id)
{
	struct profile_thread thread = copier->from->threads.items[id];
	struct profile_process process = copier->from->processes.items[thread.process];

	process.name = copier_string(copier, process.name);
	process.script = copier_string(copier, process.script);
	process.python = copier_string(copier, process.python);
	process.cgroup = copier_string(copier, process.cgroup);
	process.container = copier_string(copier, process.container);
	process.workload = copier_string(copier, process.workload);
	process.pod = copier_string(copier, process.pod);
	thread.process = profile_add_process(copier->to, process);
	thread.comm = copier_string(copier, thread.comm);
	thread.python_name = copier_string(copier, thread.python_name);
	thread.task = copier_string(copier, thread.task);
	return profile_add_thread(copier->to, thread);
}

u32 copier_labels(struct copier *copier, u32 id)
{
	u32 copy = 0;

	for (; id; id = copier->from->labels.items[id].rest)
		vec_push(&copier->pending, id);
	while (copier->pending.len) {
		struct profile_label label =
		        copier->from->labels.items[copier->pending.items[--copier->pending.len]];

		copy = profile_add_label(copier->to,
		                         (struct profile_label){copy, copier_string(copier, label.key),
		                                                copier_string(copier, label.value)});
	}
	return copy;
}

void copier_sample(struct copier *copier, struct sample *sample)
{
	sample->thread = copier_thread(copier, sample->thread);
	sample->stack = copier_stack(copier, sample->stack);
	sample->related = copier_stack(copier, sample->related);
	sample->labels = copier_labels(copier, sample->labels);
}
