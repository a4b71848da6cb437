/* A moment of wall mode, which needs no thread to stop and has a stack for each at every instant. */
#include "cli/sampler_args.h"
#include "cli/view_args.h"
#include "export/stack_dump.h"
#include "process/procfs.h"
#include "profile/copier.h"
#include "sampler/sampler.h"

#define DUMP_HZ 999
#define DUMP_SPAN (25 * NS_PER_MS)
#define KEY_JSON 0x400

struct dump_args {
	struct sampler_options sampler;
	struct view_options view;
	bool json;
};

struct candidate {
	struct sample sample;
	u32 pid;
	u32 tid;      /* UINT32_MAX for a task. */
	u64 distance; /* From the instant that is shown. */
};

struct dump {
	struct sampler *sampler;
	struct profile profile;
	struct copier copier;
	VEC(struct candidate) candidates;
};

static error_t parse(int key, char *value UNUSED, struct argp_state *state)
{
	struct dump_args *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->sampler;
		state->child_inputs[1] = &args->view;
		return 0;
	case KEY_JSON:
		args->json = true;
		return 0;
	case ARGP_KEY_END:
		sampler_args_finish(state, &args->sampler, false, DUMP_HZ);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options = (const struct argp_option[]){{"json", KEY_JSON, NULL, 0, "Print JSON", 0}, {0}},
        .parser = parse,
        .args_doc = "-p PID[,PID...]\n-a",
        .doc = "Print every thread's stack as it is now, innermost frame first, without stopping anything.\v"
               "Examples:\n"
               "  sudo pyebpf dump -p 1234\n"
               "  sudo pyebpf dump -p 1234 --async --frames python\n"
               "  sudo pyebpf dump -a --json",
        .children = (const struct argp_child[]){{&target_argp, 0, "Targets:", 1},
                                                {&view_argp, 0, "Stacks:", 2},
                                                {0}},
};

static void take_sample(void *context, const struct sample *sample)
{
	struct dump *dump = context;
	const struct profile *from = sampler_profile(dump->sampler);
	const struct profile_thread *thread = &from->threads.items[sample->thread];
	struct candidate candidate = {*sample, from->processes.items[thread->process].pid, thread->tid, 0};

	copier_sample(&dump->copier, &candidate.sample);
	vec_push(&dump->candidates, candidate);
}

static void take_task(void *context, const struct sample *sample)
{
	struct dump *dump = context;

	take_sample(dump, sample);
	vec_last(&dump->candidates).tid = UINT32_MAX;
	vec_last(&dump->candidates).distance = dump->candidates.len;
}

static int by_thread_then_distance(const void *a, const void *b)
{
	const struct candidate *left = a;
	const struct candidate *right = b;

	if (left->pid != right->pid)
		return COMPARE(left->pid, right->pid);
	return left->tid != right->tid ? COMPARE(left->tid, right->tid)
	                               : COMPARE(left->distance, right->distance);
}

static bool was_not_sampled(const struct profile *profile, const struct sample *sample)
{
	u32 stack =
	        sample->state == STATE_RUNNING ? sample->stack : profile->stacks.items[sample->stack].caller;

	return !profile->stacks.items[stack].caller &&
	       profile->frames.items[profile->stacks.items[stack].frame].flags & FRAME_CUT;
}

/* Each process is shown as of the first instant at which its GIL was seen held, so that it has one holder. */
static void rank(struct dump *dump)
{
	SCOPED(hashmap_free) struct hashmap holders = HASHMAP(u32, struct candidate);
	u64 started = sampler_profile(dump->sampler)->info.started;

	vec_for(candidate, &dump->candidates) {
		struct candidate *holder = hashmap_put(&holders, &candidate->pid);

		if (candidate->sample.holds_gil &&
		    (!holder->tid || candidate->sample.time < holder->sample.time))
			*holder = *candidate;
	}
	vec_for(candidate, &dump->candidates) {
		const struct candidate *holder = hashmap_put(&holders, &candidate->pid);
		struct sample *sample = &candidate->sample;
		u64 instant = holder->tid ? holder->sample.time : started + DUMP_SPAN / 2;
		u64 began = sample->time - sample->weight;

		candidate->distance =
		        instant <= began ? began - instant + 1 : instant - MIN(instant, sample->time);
		candidate->distance += was_not_sampled(&dump->profile, sample) ? 1000 * NS_PER_S : 0;
		sample->holds_gil &= candidate->tid == holder->tid;
	}
}

static const char *state_of(const struct candidate *candidate)
{
	struct proc_status status = {0};

	if (candidate->tid == UINT32_MAX)
		return NULL;
	if (candidate->sample.state == STATE_RUNNING || candidate->sample.state == STATE_RUNNABLE)
		return candidate->sample.state == STATE_RUNNING ? "running" : "runnable";
	proc_status(candidate->tid, &status);
	return status.state == 'T'   ? "stopped"
	       : status.state == 't' ? "stopped by a tracer"
	       : status.state == 'D' ? "sleeping uninterruptibly"
	                             : "sleeping";
}

static void print(struct dump *dump, struct dump_args *args, FILE *out)
{
	SCOPED(view_free) struct view view;
	VEC(struct dumped_stack) stacks = {0};

	rank(dump);
	if (args->sampler.async)
		sampler_list_tasks(dump->sampler, take_task, dump);
	vec_sort(&dump->candidates, by_thread_then_distance);
	vec_for(candidate, &dump->candidates)
		if (candidate == dump->candidates.items || candidate->tid == UINT32_MAX ||
		    candidate->tid != candidate[-1].tid)
			vec_push(&stacks, (struct dumped_stack){candidate->sample, state_of(candidate)});
	vec_for(counter, &sampler_profile(dump->sampler)->counters)
		counters_add(&dump->profile.counters, counter->id, counter->value);
	args->view.thread_roots = false;
	view_init(&view, &dump->profile, args->view);
	stack_dump_write(&view, stacks.items, stacks.len, args->json, out);
	if (!stacks.len)
		notice("no Python thread is in view; 'pyebpf ps' lists the Python processes");
	vec_free(&stacks);
}

int command_dump(int argc, char **argv)
{
	struct dump_args args = {.sampler.mode = MODE_WALL};
	SCOPED(output_close) struct output output = {0};
	struct dump dump = {0};
	struct error error;

	argp_parse(&argp, argc, argv, 0, NULL, &args);
	profile_init(&dump.profile);

	int result = output_open(&output, NULL, &error);

	result = result ? result : sampler_open(&dump.sampler, &args.sampler, take_sample, &dump, &error);
	if (!result)
		dump.copier = (struct copier){.from = sampler_profile(dump.sampler), .to = &dump.profile};
	result = result ? result : sampler_start(dump.sampler, &error);
	if (!result) {
		u64 end = sampler_profile(dump.sampler)->info.started + DUMP_SPAN;

		while (sampler_step(dump.sampler, end) < end)
			continue;
		sampler_stop(dump.sampler);
		print(&dump, &args, output.file);
		result = output_publish(&output, false, &error);
	}
	sampler_close(dump.sampler);
	copier_free(&dump.copier);
	profile_free(&dump.profile);
	vec_free(&dump.candidates);
	vec_free(&args.sampler.selection.pids);
	return command_status(result, &error);
}
