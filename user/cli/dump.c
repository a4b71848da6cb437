/* A moment of wall mode, which needs no thread to stop and has a stack for each at every instant. */
#include <unistd.h>

#include "analysis/instant.h"
#include "analysis/reading.h"
#include "cli/sampler_args.h"
#include "cli/view_args.h"
#include "export/stack_dump.h"
#include "process/procfs.h"
#include "profile/copier.h"
#include "sampler/inventory.h"
#include "sampler/sampler.h"

#define DUMP_HZ 999
#define DUMP_SPAN (25 * NS_PER_MS)
/* Late enough for each thread's state to be known, and for a running one to have had a tick. */
#define DUMP_INSTANT (5 * NS_PER_MS)

enum {
	KEY_JSON = 0x400,
	KEY_LOCALS,
};

struct dump_args {
	struct sampler_options sampler;
	struct view_options view;
	struct dump_style style;
};

typedef VEC(struct dumped_stack) dumped_vec;

struct dump {
	struct sampler *sampler;
	struct profile profile;
	struct copier copier;
	sample_vec samples;
	dumped_vec stacks;
	struct hashmap running; /* How many threads are in a task, by their process and its marker. */
};

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct dump_args *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->sampler;
		state->child_inputs[1] = &args->view;
		return 0;
	case KEY_JSON:
		args->style.as_json = true;
		return 0;
	case KEY_LOCALS:
		args->style.with_values = true;
		return 0;
	case ARGP_KEY_ARG:
		if (!sampler_args_take_pids(state, value, &args->sampler))
			usage_error(
			        state,
			        "'%s' is not a process id; 'pyebpf ps' lists them, and --comm takes a name",
			        value);
		return 0;
	case ARGP_KEY_END:
		sampler_args_finish(state, &args->sampler, false, DUMP_HZ);
		args->sampler.python_only = view_is_python_only(&args->view);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options = (const struct argp_option[]){{"json", KEY_JSON, NULL, 0, "Print JSON", 0},
                                                {"locals", KEY_LOCALS, NULL, 0,
                                                 "Show arguments and local variables, which may hold secrets",
                                                 0},
                                                {0}},
        .parser = parse,
        .args_doc = "[-p] PID[,PID...]\n-a",
        .doc = "Print every thread's stack as it is now, innermost frame first, without stopping anything.\v"
               "Examples:\n"
               "  sudo pyebpf dump -p 1234\n"
               "  sudo pyebpf dump -p 1234 --async --frames python\n"
               "  sudo pyebpf dump -p 1234 --locals --frames mine\n"
               "  sudo pyebpf dump -a --json",
        .children = (const struct argp_child[]){{&target_argp, 0, "Targets:", 1},
                                                {&view_argp, 0, "Stacks:", 2},
                                                {0}},
};

static void take_sample(void *context, const struct sample *sample)
{
	struct dump *dump = context;

	vec_push(&dump->samples, *sample);
	copier_sample(&dump->copier, &vec_last(&dump->samples));
}

static u32 pid_of(const struct profile *profile, const struct sample *sample)
{
	return profile->processes.items[profile->threads.items[sample->thread].process].pid;
}

static const char *state_of(const struct profile *profile, const struct sample *sample)
{
	if (sample->state == STATE_RUNNING || sample->state == STATE_RUNNABLE)
		return sample->state == STATE_RUNNING ? "running" : "runnable";

	char state = proc_thread_state(pid_of(profile, sample), profile->threads.items[sample->thread].tid);

	return state == 'T'   ? "stopped"
	       : state == 't' ? "stopped by a tracer"
	       : state == 'D' ? "sleeping uninterruptibly"
	                      : "sleeping";
}

/* The marker of the innermost task in a stack, or 0. */
static u32 task_in(const struct profile *profile, u32 stack)
{
	while (stack && profile_leaf(profile, stack)->marker != MARKER_TASK)
		stack = profile->stacks.items[stack].caller;
	return profile->stacks.items[stack].frame;
}

static u32 *running_in(struct dump *dump, const struct sample *sample)
{
	return hashmap_put(&dump->running,
	                   (u32[]){pid_of(&dump->profile, sample), task_in(&dump->profile, sample->stack)});
}

static void add_threads(struct dump *dump)
{
	u64 instant = sampler_profile(dump->sampler)->info.started + DUMP_INSTANT;

	instant_choose(&dump->profile, instant, (u32)sysconf(_SC_NPROCESSORS_ONLN), &dump->samples);
	vec_for(sample, &dump->samples) {
		*running_in(dump, sample) += task_in(&dump->profile, sample->stack) != 0;
		vec_push(&dump->stacks,
		         (struct dumped_stack){*sample, OWNER_THREAD, state_of(&dump->profile, sample),
		                               .seen_at = MIN(sample->time, instant)});
	}
}

static void take_listed(void *context, enum stack_owner owner, const struct sample *listed,
                        stack_values values)
{
	struct dump *dump = context;
	struct sample sample = *listed;

	copier_sample(&dump->copier, &sample);

	u32 *running = running_in(dump, &sample);

	/* Tasks are listed after the instant, so one may be in a thread's stack already. */
	if (owner == OWNER_TASK && *running) {
		--*running;
		stack_values_cut(&values, 0);
	} else {
		vec_push(&dump->stacks,
		         (struct dumped_stack){sample, owner, owner == OWNER_TASK ? "suspended" : "parked",
		                               .values = values});
	}
}

static void suggest_async(struct dump *dump)
{
	SCOPED(hashmap_free) struct hashmap seen = HASHMAP(u32, bool);

	vec_for(sample, &dump->samples) {
		u32 pid = pid_of(&dump->profile, sample);
		bool *is_seen = hashmap_put(&seen, &pid);
		struct inventory_count count = *is_seen ? (struct inventory_count){0}
		                                        : inventory_count(sampler_tasks(dump->sampler), pid);
		SCOPED(mem_release) char *tasks = text_counted(count.tasks, "suspended task");
		SCOPED(mem_release) char *greenlets = text_counted(count.greenlets, "parked greenlet");

		*is_seen = true;
		if (count.tasks || count.greenlets)
			notice("process %u also has %s%s%s, which --async shows", pid,
			       count.tasks ? tasks : "", count.tasks && count.greenlets ? " and " : "",
			       count.greenlets ? greenlets : "");
	}
}

static int by_process(const void *a, const void *b, void *profile)
{
	const struct sample *left = &((const struct dumped_stack *)a)->sample;
	const struct sample *right = &((const struct dumped_stack *)b)->sample;

	return pid_of(profile, left) != pid_of(profile, right)
	               ? COMPARE(pid_of(profile, left), pid_of(profile, right))
	               : COMPARE(left->time, right->time);
}

static void focus(struct profile *profile, const struct view_options *view, dumped_vec *stacks)
{
	size_t kept = 0;

	reading_mark(profile, view);
	reading_warn((const struct profile *[]){profile, NULL}, view);
	vec_for(stack, stacks)
		if (reading_in_focus(profile, view, stack->sample.stack))
			stacks->items[kept++] = *stack;
		else
			stack_values_cut(&stack->values, 0);
	stacks->len = kept;
}

static void print(struct dump *dump, struct dump_args *args, FILE *out)
{
	SCOPED(view_free) struct view view;
	struct tasks *tasks = sampler_tasks(dump->sampler);
	dumped_vec *stacks = &dump->stacks;

	add_threads(dump);
	vec_for(stack, stacks)
		if (args->style.with_values)
			stack->values = inventory_thread_values(
			        tasks, pid_of(&dump->profile, &stack->sample),
			        dump->profile.threads.items[stack->sample.thread].tid, args->sampler.async);
	if (args->sampler.async)
		inventory_list(tasks, args->style.with_values, take_listed, dump);
	/* The times have served, and now keep the order within each process. */
	vec_for(stack, stacks)
		stack->sample.time = (u64)(stack - stacks->items);
	if (stacks->len)
		qsort_r(stacks->items, stacks->len, sizeof(*stacks->items), by_process, &dump->profile);
	/* Time without a stack says nothing about the instant. */
	vec_for(counter, &sampler_profile(dump->sampler)->counters)
		if (counter->id != COUNTER_TIME && counter->id != COUNTER_UNSAMPLED)
			counters_add(&dump->profile.counters, counter->id, counter->value);
	args->view.thread_roots = false;
	focus(&dump->profile, &args->view, stacks);
	view_init(&view, &dump->profile, args->view);
	stack_dump_write(&view, stacks->items, stacks->len, args->style, out);
	if (!dump->samples.len)
		notice("no Python thread is in view; 'pyebpf ps' lists the Python processes");
	fflush(out);
	if (!args->sampler.async && !args->style.as_json)
		suggest_async(dump);
	vec_for(stack, stacks)
		stack_values_cut(&stack->values, 0);
}

int command_dump(int argc, char **argv)
{
	struct dump_args args = {.sampler = {.mode = MODE_WALL, .every_switch = true, .lists_tasks = true}};
	SCOPED(output_close) struct output output = {0};
	struct dump dump = {.running = HASHMAP(u32[2], u32)};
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
	vec_free(&dump.samples);
	vec_free(&dump.stacks);
	hashmap_free(&dump.running);
	vec_free(&args.sampler.selection.pids);
	return command_status(result, &error);
}
