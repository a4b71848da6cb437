/*
 * replay [--snapshots DIRECTORY] COMMAND...
 *
 * Samples a Python program at every instruction of the stretches that it marks (see stepper.h), with the
 * product's walkers and resolver. Prints a line for each instruction, and an empty one after each stretch.
 * Tabs separate the fields: the PC; whether the native walk found the calls that are really open; and the
 * frames, root first, each as "KIND LINE NAME".
 *
 * With --snapshots it prints nothing, and saves inputs for the Python walker's fuzzer.
 */
#include <err.h>
#include <inttypes.h>

#include "snapshot.h"
#include "stacks/resolve.h"
#include "stepper.h"

struct replay {
	struct stepper stepper;
	struct profile profile;
	struct modules modules;
	struct resolver resolver;
	struct target *target;
	byte_vec record;
	byte_vec stack;
	id_vec frames;
	const char *snapshots;
	u64 last_shape;
};

static void open_target(struct replay *r)
{
	SCOPED(remote_close) struct remote memory = REMOTE(r->stepper.pid);

	r->target = target_new(r->stepper.pid, 1, 0);
	if (target_scan(r->target, &r->modules, 0, 1) || !target_review(r->target) ||
	    r->target->runtimes.len != 1)
		errx(1, "found no interpreter in the child");
	runtime_check(r->target->runtimes.items, &memory, true);
	vec_for(mapping, &r->target->space.live) {
		if (mapping->module && mapping->module->state == MODULE_PROBED) {
			module_load(mapping->module);
			mapping->module->state = MODULE_LOADED;
		}
	}
}

static struct raw_sample take_sample(struct replay *r)
{
	struct thread_snapshot thread = {
	        .pid = r->stepper.pid,
	        .tid = r->stepper.pid,
	        .has_user_stack = true,
	        .registers = r->stepper.registers,
	        .thread_pointer = r->stepper.thread_pointer,
	        .stack_end = UINT64_MAX,
	};
	u64 start;

	user_walk_thread(r->resolver.walker, r->target, &thread, false, &r->record, &r->stack, &start);
	return raw_sample_of((const void *)r->record.items,
	                     (struct stack_copy){start, r->stack.len, r->stack.items, NULL});
}

/* A stretch starts in kill(). Were that first walk wrong, the returns would not match it, nor later walks. */
static void assume_open_calls(struct replay *r)
{
	struct raw_sample sample = take_sample(r);

	user_walk_finish(r->resolver.walker, r->target, &sample, &(struct anchor_search){0}, true);
	for (u32 i = sample.native_frames; i-- > 1;)
		vec_push(&r->stepper.calls,
		         (struct open_call){sample.native[i].native.pc + 1, sample.native[i].native.sp});
}

static bool finds_open_calls(struct replay *r, struct raw_sample sample)
{
	size_t calls = r->stepper.calls.len;

	user_walk_finish(r->resolver.walker, r->target, &sample, &(struct anchor_search){0}, true);
	if (sample.native_frames != calls + 1)
		return false;
	for (size_t i = 0; i < calls; i++)
		if (sample.native[calls - i].native.pc + 1 != r->stepper.calls.items[i].return_address)
			return false;
	return true;
}

static void print_sample(struct replay *r, struct raw_sample sample)
{
	struct resolution result;

	printf("%" PRIx64 "\t%d", (u64)r->stepper.registers.pc, finds_open_calls(r, sample));
	resolve_stack(&r->resolver, r->target, sample, 0, true, &result);
	r->target->anchor = result.anchor;
	profile_unfold(&r->profile, result.stack, &r->frames);
	vec_for(id, &r->frames) {
		const struct profile_frame *frame = &r->profile.frames.items[*id];

		printf("\t%s %u %s",
		       frame->kind == FRAME_PYTHON   ? "python"
		       : frame->kind == FRAME_MARKER ? "marker"
		                                     : "native",
		       frame->line, profile_string(&r->profile, frame->name));
	}
	putchar('\n');
}

/* One for each run of instructions in which the chain keeps its length and its end. */
static void save_snapshot(struct replay *r, const struct sample_event *head)
{
	u64 shape = (u64)head->python_entries << 8 | head->chains[0].end;

	if (shape == r->last_shape)
		return;
	r->last_shape = shape;

	const struct runtime *runtime = r->target->runtimes.items;
	SCOPED(remote_close) struct remote memory = REMOTE(r->stepper.pid);
	SCOPED(mem_release)
	char *path = mem_format("%s/%s-%" PRIx64 "-%" PRIx64, r->snapshots, runtime->interpreter->title,
	                        shape, (u64)r->stepper.registers.pc & 0xfff);
	struct snapshot_head inputs = {
	        .registers = r->stepper.registers,
	        .thread_pointer = r->stepper.thread_pointer,
	        .runtime = runtime->walk,
	        .minor = runtime->interpreter->version.minor,
	};
	FILE *file = fopen(path, "we");

	snapshot_take(&inputs, &memory, &r->record);
	if (!file || fwrite(r->record.items, r->record.len, 1, file) != 1 || fclose(file))
		err(1, "%s", path);
}

static void replay_stretch(struct replay *r)
{
	if (!r->target)
		open_target(r);
	assume_open_calls(r);
	while (stepper_step(&r->stepper)) {
		struct raw_sample sample = take_sample(r);

		if (r->snapshots)
			save_snapshot(r, sample.head);
		else
			print_sample(r, sample);
	}
	if (!r->snapshots)
		putchar('\n');
}

int main(int argc, char **argv)
{
	struct replay r = {.snapshots = argc > 2 && !strcmp(argv[1], "--snapshots") ? argv[2] : NULL};
	char **command = argv + (r.snapshots ? 3 : 1);

	if (!*command)
		errx(2, "usage: replay [--snapshots DIRECTORY] COMMAND...");
	stepper_start(&r.stepper, command);
	profile_init(&r.profile);
	modules_init(&r.modules, (struct module_options){0}, &r.profile.counters);
	resolver_init(&r.resolver, &r.profile, &r.modules);
	while (stepper_find_stretch(&r.stepper))
		replay_stretch(&r);
	return fflush(stdout) != 0;
}
