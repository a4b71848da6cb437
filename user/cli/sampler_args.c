#include "cli/sampler_args.h"

#include <ctype.h>

#include "base/account.h"
#include "base/text.h"
#include "cli/foreign_args.h"
#include "cli/request_args.h"
#include "process/procfs.h"

/* Waits for the GIL last milliseconds, and each should contain a sample of its holder. */
#define GIL_WAIT_HZ 999

enum {
	KEY_ALL_PROCESSES = 0x300,
	KEY_CGROUP,
	KEY_USER,
	KEY_COMM,
	KEY_NO_CHILDREN,
	KEY_PYTHON_VERSION,
	KEY_ASYNC,
	KEY_IGNORE_KERNEL_BUG,
	KEY_MODE,
	KEY_RING_SIZE,
	KEY_MEMORY_LIMIT,
	KEY_WAKERS,
	KEY_CLASSES,
};

struct py_version option_python_version(const struct argp_state *state, const char *value)
{
	struct py_version version;

	if (!py_version_parse(value, &version))
		usage_error(state, "--python-version takes a version such as 3.12 or 3.13t, not '%s'", value);
	if (!py_table_find(version, false))
		usage_error(state, "Python %s is not supported; --python-version takes %s", value,
		            py_versions_supported());
	return version;
}

static u32 option_user(const struct argp_state *state, const char *value)
{
	SCOPED(account_free) struct account account = {0};
	u64 uid;

	if (text_to_uint(value, 0, UINT32_MAX - 1, &uid))
		return (u32)uid;
	if (!account_by_name(&account, value))
		usage_error(state, "--user: there is no user '%s'; give a name or a numeric id", value);
	return account.uid;
}

static error_t parse_target(int key, char *value, struct argp_state *state)
{
	struct sampler_options *options = state->input;
	struct selection *selection = &options->selection;

	switch (key) {
	case 'p':
		option_pids(state, "-p", value, &selection->pids);
		return 0;
	case 'a':
		selection->host_wide = true;
		return 0;
	case KEY_ALL_PROCESSES:
		selection->all_processes = true;
		return 0;
	case KEY_CGROUP:
		selection->cgroup = value;
		return 0;
	case KEY_USER:
		selection->match_uid = true;
		selection->uid = option_user(state, value);
		return 0;
	case KEY_COMM:
		if (!*value)
			usage_error(state, "--comm needs a name that is not empty");
		selection->comm = value;
		return 0;
	case KEY_NO_CHILDREN:
		selection->no_children = true;
		return 0;
	case KEY_PYTHON_VERSION:
		options->python_version = option_python_version(state, value);
		return 0;
	case KEY_ASYNC:
		options->async = true;
		return 0;
	case KEY_CLASSES:
		options->classes = true;
		return 0;
	case KEY_IGNORE_KERNEL_BUG:
		options->ignore_kernel_bug = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp target_argp = {
        .options =
                (const struct argp_option[]){
                        {"pid", 'p', "PID[,PID...]", 0, "These processes, and their descendants", 0},
                        {"all", 'a', NULL, 0, "Every Python process in view", 0},
                        {"all-processes", KEY_ALL_PROCESSES, NULL, 0,
                         "Other programs too, with native stacks", 0},
                        {"cgroup", KEY_CGROUP, "PATH", 0, "Only processes in or below this cgroup", 0},
                        {"user", KEY_USER, "USER", 0, "Only this user's processes", 0},
                        {"comm", KEY_COMM, "NAME", 0, "Only processes of this name (its first 15 bytes)", 0},
                        {"no-children", KEY_NO_CHILDREN, NULL, 0, "Leave descendants out", 0},
                        {"python-version", KEY_PYTHON_VERSION, "X.Y", 0, "Override the detected version", 0},
                        {"async", KEY_ASYNC, NULL, 0,
                         "Follow asyncio's awaits (3.8 and later), and show tasks and greenlets that wait",
                         0},
                        {"classes", KEY_CLASSES, NULL, 0, "Name each method for the class of its self or cls",
                         0},
                        {"ignore-kernel-bug", KEY_IGNORE_KERNEL_BUG, NULL, 0,
                         "Run on a kernel whose version suggests that it can deadlock", 0},
                        {0},
                },
        .parser = parse_target,
        .children = (const struct argp_child[]){{&foreign_argp, 0, NULL, 0}, {0}},
};

/* "99", "99Hz", "1k", "2.5kHz". */
static u32 option_rate(const struct argp_state *state, const char *value)
{
	size_t digits = strspn(value, "0123456789.");
	bool in_thousands = tolower((u8)value[digits]) == 'k';
	const char *unit = value + digits + in_thousands;
	char *end;
	double hz = strtod(value, &end) * (in_thousands ? 1000 : 1);

	if (end != value + digits || (*unit && strcasecmp(unit, "hz") != 0) || hz < 1 ||
	    hz > SAMPLER_MAX_HZ || hz - (u32)(hz + 1e-6) > 1e-6)
		usage_error(state, "-F takes a whole number from 1 to %d, such as 99 or 1k, not '%s'",
		            SAMPLER_MAX_HZ, value);
	return (u32)(hz + 1e-6);
}

static error_t parse_rate(int key, char *value, struct argp_state *state)
{
	struct sampler_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->requests;
		return 0;
	case 'F':
		options->hz = option_rate(state, value);
		return 0;
	case KEY_MODE:
		options->mode = option_mode(state, value);
		options->has_mode = true;
		return 0;
	case KEY_WAKERS:
		options->wakers = true;
		return 0;
	case KEY_MEMORY_LIMIT:
		options->memory_limit = option_size(state, "--memory-limit", value);
		return 0;
	case KEY_RING_SIZE:
		options->ring_bytes = (u32)option_uint(state, "--ring-size", value, 4, 1 << 20) << 10;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp rate_argp = {
        .options =
                (const struct argp_option[]){
                        {"frequency", 'F', "HZ", 0, "Samples a second on each CPU", 0},
                        {"mode", KEY_MODE, "MODE", 0, "cpu (the default), off-cpu, wall or gil-wait", 0},
                        {"wakers", KEY_WAKERS, NULL, 0,
                         "Add the thread that ended each wait, such as a lock's holder", 0},
                        {"ring-size", KEY_RING_SIZE, "KIB", 0,
                         "The kernel's buffer for samples (default: by rate and CPUs)", 0},
                        {"memory-limit", KEY_MEMORY_LIMIT, "SIZE", 0,
                         "For unwind tables and names; the least used go first (default: 2G, and 256M in the "
                         "agent)",
                         0},
                        {0},
                },
        .parser = parse_rate,
        .children = (const struct argp_child[]){{&request_argp, 0, NULL, 0}, {0}},
};

/* top -H, ps -L and our own dump show the ids of threads. */
static void widen_threads(id_vec *pids)
{
	vec_for(pid, pids) {
		s64 leader = proc_status_number(*pid, "Tgid", true);

		if (leader <= 0 || leader == *pid)
			continue;
		notice("%u is a thread of process %u, all of which is sampled; 'pyebpf report --thread %u' "
		       "picks it out of a capture",
		       *pid, (u32)leader, *pid);
		*pid = (u32)leader;
	}
}

bool sampler_args_take_pids(const struct argp_state *state, const char *word, struct sampler_options *options)
{
	/* After "--" comes a command, whatever its name. */
	if (!is_pid_list(word) || (state->quoted && state->next > state->quoted))
		return false;
	option_pids(state, "-p", word, &options->selection.pids);
	return true;
}

char **sampler_args_take_target(struct argp_state *state, const char *word, struct sampler_options *options)
{
	if (sampler_args_take_pids(state, word, options))
		return NULL;

	char **command = state->argv + state->next - 1;

	state->next = state->argc;
	return command;
}

void sampler_args_explain(const struct argp_state *state, struct sampler_options *options)
{
	if (options->has_mode && options->mode != MODE_WALL)
		usage_error(state,
		            "findings need wall mode; leave --mode out, and give it to 'pyebpf report'");
	options->explains = options->requests.enabled = options->wakers = options->events.is_unasked = true;
	event_list_add_fatal(&options->events);
}

void sampler_args_finish(const struct argp_state *state, struct sampler_options *options, bool has_command,
                         u32 hz)
{
	struct selection *selection = &options->selection;
	bool filtered =
	        selection->cgroup || selection->comm || selection->match_uid || selection->all_processes;
	int choices = has_command + (selection->pids.len > 0) + selection->host_wide;

	if (choices > 1)
		usage_error(state, "-p, -a and a command exclude each other; give one of them");
	if (!choices && !filtered)
		usage_error(state, "no target was given; use -p PID, or -a for every Python process");
	selection->host_wide |= !choices;
	if (selection->host_wide && selection->no_children)
		usage_error(state, "--no-children needs -p or a command");
	if (options->requests.enabled && options->has_mode && options->mode != MODE_WALL)
		usage_error(
		        state,
		        "requests are timed in wall mode; leave --mode out, and give it to 'pyebpf report'");
	if (options->requests.enabled) {
		options->mode = MODE_WALL;
		options->async = options->classes = true;
	}
	if (options->wakers && !mode_has(mode_info(options->mode), STATE_SLEEPING))
		usage_error(
		        state,
		        "--wakers is about waits, which %s mode does not record; use --mode wall or off-cpu",
		        mode_info(options->mode)->name);
	widen_threads(&selection->pids);
	if (!options->hz)
		options->hz = options->mode == MODE_GIL_WAIT ? GIL_WAIT_HZ : hz;
}
