/*
 * A moment of wall mode, which needs no thread to stop and has a stack for each at every instant. Loading BPF
 * takes far longer than that, so Python frames alone are first read without it.
 */
#include <unistd.h>

#include "cli/help.h"
#include "cli/sampler_args.h"
#include "cli/view_args.h"
#include "dump/instant.h"
#include "dump/stack_dump.h"
#include "kernel/preflight.h"
#include "process/procfs.h"
#include "profile/copier.h"
#include "python/value_text.h"
#include "reading/marks.h"
#include "sampler/inventory.h"
#include "sampler/onlooker.h"
#include "sampler/sampler.h"

#define DUMP_HZ 999
#define DUMP_SPAN (25 * NS_PER_MS)
/* Late enough for each thread's state to be known, and for a running one to have had a tick. */
#define DUMP_INSTANT (5 * NS_PER_MS)

enum {
	KEY_JSON = 0x400,
	KEY_LOCALS,
	KEY_MAX_TEXT,
};

struct dump_args {
	struct sampler_options sampler;
	struct view_options view;
	struct dump_style style;
};

typedef VEC(struct dumped_stack) dumped_vec;

struct dump {
	struct tasks *tasks;
	u64 instant; /* Unix time. */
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
	case KEY_MAX_TEXT:
		args->style.with_values = true;
		args->style.longest_text = option_uint(state, "--max-text", value, 16, 1000000);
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
        .options =
                (const struct argp_option[]){
                        {"json", KEY_JSON, NULL, 0, "Print JSON", 0},
                        {"locals", KEY_LOCALS, NULL, 0,
                         "Show arguments and local variables, which may hold secrets", 0},
                        {"max-text", KEY_MAX_TEXT, "N", 0,
                         "As --locals, with strings of up to N characters (default: 300)", 0},
                        {0}},
        .parser = parse,
        .args_doc = "[-p] PID[,PID...]\n-a",
        .doc = "Print every thread's stack as it is now, innermost frame first, without stopping anything.\v"
               "Without sudo it shows the Python frames of a process that you may trace.\n\n"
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
	vec_for(sample, &dump->samples) {
		*running_in(dump, sample) += task_in(&dump->profile, sample->stack) != 0;
		vec_push(&dump->stacks,
		         (struct dumped_stack){*sample, OWNER_THREAD, state_of(&dump->profile, sample),
		                               .seen_at = MIN(sample->time, dump->instant)});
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
		                               .values = values, .seen_at = sample.time});
	}
}

static void suggest_async(struct dump *dump)
{
	SCOPED(hashmap_free) struct hashmap seen = HASHMAP(u32, bool);

	vec_for(sample, &dump->samples) {
		u32 pid = pid_of(&dump->profile, sample);
		bool *is_seen = hashmap_put(&seen, &pid);
		struct inventory_hint hint =
		        *is_seen ? (struct inventory_hint){0} : inventory_hint(dump->tasks, pid);
		SCOPED(mem_release) char *tasks = text_counted(hint.tasks, "suspended task");

		*is_seen = true;
		if (hint.tasks)
			notice("process %u also has %s%s, which --async shows", pid, tasks,
			       hint.uses_greenlets ? " and perhaps parked greenlets" : "");
		else if (hint.uses_greenlets)
			notice("process %u may also have parked greenlets, which --async shows", pid);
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

	marks_apply(profile, view);
	marks_warn((const struct profile *[]){profile, NULL}, view);
	vec_for(stack, stacks)
		if (marks_in_focus(profile, view, stack->sample.stack))
			stacks->items[kept++] = *stack;
		else
			stack_values_cut(&stack->values, 0);
	stacks->len = kept;
}

static void print(struct dump *dump, struct dump_args *args, FILE *out)
{
	SCOPED(view_free) struct view view;
	struct tasks *tasks = dump->tasks;
	dumped_vec *stacks = &dump->stacks;

	add_threads(dump);
	vec_for(stack, stacks)
		if (args->style.with_values)
			stack->values =
			        inventory_thread_values(tasks, pid_of(&dump->profile, &stack->sample),
			                                dump->profile.threads.items[stack->sample.thread].tid,
			                                args->sampler.async, args->style.longest_text);
	if (args->sampler.async)
		inventory_list(tasks, args->style.with_values ? args->style.longest_text : 0, take_listed,
		               dump);
	/* The times have served, and now keep the order within each process. */
	vec_for(stack, stacks)
		stack->sample.time = (u64)(stack - stacks->items);
	if (stacks->len)
		qsort_r(stacks->items, stacks->len, sizeof(*stacks->items), by_process, &dump->profile);
	/* Time without a stack says nothing about the instant. */
	vec_for(counter, &dump->copier.from->counters)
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

static void dump_init(struct dump *dump, struct profile *from, struct tasks *tasks)
{
	*dump = (struct dump){tasks, UINT64_MAX, .running = HASHMAP(u32[2], u32)};
	profile_init(&dump->profile);
	dump->copier = (struct copier){.from = from, .to = &dump->profile};
}

/* Accepts a zeroed struct. */
static void dump_free(struct dump *dump)
{
	copier_free(&dump->copier);
	profile_free(&dump->profile);
	vec_free(&dump->samples);
	vec_free(&dump->stacks);
	hashmap_free(&dump->running);
}

static int dump_with_bpf(struct dump_args *args, FILE *out, struct error *error)
{
	SCOPED(dump_free) struct dump dump = {0};
	struct sampler *sampler = NULL;
	int result = sampler_open(&sampler, &args->sampler, take_sample, &dump, error);

	if (!result)
		dump_init(&dump, sampler_profile(sampler), sampler_tasks(sampler));
	result = result ? result : sampler_start(sampler, error);
	if (!result) {
		u64 started = sampler_profile(sampler)->info.started;

		while (sampler_step(sampler, started + DUMP_SPAN) < started + DUMP_SPAN)
			continue;
		sampler_stop(sampler);
		dump.instant = started + DUMP_INSTANT;
		instant_choose(&dump.profile, dump.instant, (u32)sysconf(_SC_NPROCESSORS_ONLN),
		               &dump.samples);
		if (!dump.samples.len && sampler_targets_ended(sampler))
			notice("the target ended before its threads were read");
		print(&dump, args, out);
	}
	sampler_close(sampler);
	return result;
}

/* With `has_bpf`, it prints nothing and fails unless it has all that BPF would give. */
static int dump_without_bpf(struct dump_args *args, bool has_bpf, FILE *out, struct error *error)
{
	SCOPED(onlooker_close) struct onlooker onlooker;
	SCOPED(dump_free) struct dump dump = {0};
	int result = onlooker_open(&onlooker, &args->sampler, error);

	if (result)
		return result;
	dump_init(&dump, &onlooker.profile, &onlooker.tasks);
	onlooker_look(&onlooker, has_bpf, take_sample, &dump);
	if (has_bpf && onlooker.falls_short)
		return -EAGAIN;
	print(&dump, args, out);
	if (!has_bpf && (!args->sampler.python_only || args->sampler.classes))
		notice("these are the Python frames alone; native ones and --classes need sudo");
	return 0;
}

static int dump_all(struct dump_args *args, FILE *out, struct error *error)
{
	const struct sampler_options *options = &args->sampler;
	bool has_bpf = preflight_privileges(error) == 0;
	bool may_suffice = options->python_only && !options->async && !options->classes;

	if (onlooker_can_select(&options->selection) && (!has_bpf || may_suffice)) {
		int result = dump_without_bpf(args, has_bpf, out, error);

		if (!result || !has_bpf)
			return result;
	}
	return dump_with_bpf(args, out, error);
}

int command_dump(int argc, char **argv)
{
	struct dump_args args = {.sampler = {.mode = MODE_WALL, .every_switch = true, .lists_tasks = true},
	                         .style.longest_text = VALUE_USUAL_TEXT};
	SCOPED(output_close) struct output output = {0};
	struct error error;

	help_parse(&argp, (struct help_plan){"pid all async locals frames", "event pools show-idle threads"},
	           argc, argv, 0, &args);

	int result = output_open(&output, NULL, &error);

	result = result ? result : dump_all(&args, output.file, &error);
	result = result ? result : output_publish(&output, false, &error);
	vec_free(&args.sampler.selection.pids);
	return command_status(result, &error);
}
