#include "profile/counters.h"

#include <inttypes.h>
#include <stdio.h>

#define CUT_PREFIX "cut."
#define CUT(name)                                                                                            \
	{                                                                                                    \
		CUT_PREFIX name, "stacks_cut_total", "Stacks that were cut short.", .reason = (name)         \
	}
#define FULL(name, warning, noun)                                                                            \
	{                                                                                                    \
		"full." name, "table_full_total", "Times that a table had no room.", warning, noun,          \
		        .reason = (name)                                                                     \
	}
#define UNREADABLE(name, warning, noun)                                                                      \
	{                                                                                                    \
		"unreadable." name, "unreadable_total", "Processes and files that could not be read.",       \
		        warning, noun, .reason = (name)                                                      \
	}

static const struct counter_kind kinds[COUNTER_COUNT] = {
        [COUNTER_TAKEN] = {.name = "taken", "stacks_taken_total", "Stacks that were sampled."},
        [COUNTER_STACKS] = {.name = "stacks", "stacks_resolved_total", "Stacks that were given their names."},
        [COUNTER_NOT_PYTHON] = {.name = "not_python",
                                "stacks_not_python_total",
                                "Stacks of new processes that turned out not to be Python."},
        [COUNTER_UNFINISHED] =
                {.name = "unfinished",
                 .warning = "The capture is incomplete: its recorder is still at work, or did not finish it",
                 .in_pprof = true},
        [COUNTER_LOST] = {.name = "lost",
                          "samples_lost_total",
                          "Samples taken that did not reach the agent.",
                          "# lost (%); a lower -F loses fewer",
                          "sample",
                          true},
        [COUNTER_LOST_SWITCHES] = {.name = "lost.switches",
                                   "switches_lost_total",
                                   "Ends of waits that found the ring full.",
                                   "Context switches were lost, so some waits are missing or misplaced; use "
                                   "a larger --ring-size",
                                   NULL,
                                   true},
        [COUNTER_LOST_REQUESTS] = {.name = "lost.requests",
                                   "request_records_lost_total",
                                   "Records about requests that found the ring full.",
                                   "Records about requests were lost, so some are missing or too long; use a "
                                   "larger --ring-size"},
        [COUNTER_THROTTLED] = {.name = "throttled",
                               "throttled_total",
                               "Times that the kernel throttled sampling.",
                               "Sampling was throttled #, so times are too low; use a lower -F",
                               "time",
                               true},
        [COUNTER_COLLISIONS] = {.name = "collisions",
                                "collisions_total",
                                "Samples dropped since they interrupted a walk in their own workspace.",
                                "# interrupted another and had to be dropped (%); a lower -F drops fewer",
                                "sample",
                                true},
        [COUNTER_REPEATED] = {"repeated", "samples_repeated_total",
                              "Samples that repeat a neighbour, since walking each would cost too much.",
                              "Stacks were so costly to walk that # (%) repeat a neighbour, which keeps "
                              "shares true but rougher; a lower -F needs fewer",
                              "sample", .part_of = COUNTER_STACKS},
        [COUNTER_PRESUMED] = {.name = "presumed",
                              "stacks_presumed_total",
                              "Stacks with a frame whose code was not read again, and was checked later."},
        [COUNTER_PROVEN] =
                {.name = "proven",
                 "stacks_proven_total",
                 "Stacks with a frame whose code was not read again, since no code had been made."},
        [COUNTER_TIME] = {.name = "time_ns",
                          "time_nanoseconds_total",
                          "Time that was counted in the timed modes, over all threads."},
        [COUNTER_UNSAMPLED] = {.name = "unsampled_ns",
                               "unsampled_nanoseconds_total",
                               "Time that was counted, with no stack to charge it to.",
                               "% of the recorded time has no stack, and is shown as \"not sampled\"; narrow "
                               "the selection, or record for longer",
                               .part_of = COUNTER_TIME},
        [COUNTER_AWAITS_TIME] = {.name = "awaits.time_ns",
                                 "awaits_nanoseconds_total",
                                 "Time in which waiting tasks were followed, over all processes."},
        [COUNTER_AWAITS_LATE] = {.name = "awaits.late_ns",
                                 "awaits_late_nanoseconds_total",
                                 "The part of that time in which they were read too seldom.",
                                 "For % of the time, waiting tasks were read less than twice a second, so "
                                 "their totals are rough; record fewer processes, or for longer",
                                 .part_of = COUNTER_AWAITS_TIME},
        [COUNTER_AWAITS_UNREAD] =
                {.name = "awaits.unread_ns",
                 "awaits_unread_nanoseconds_total",
                 "The part of that time which no reading covers.",
                 "For % of the time, waiting tasks were not read, since their process or the recording ended "
                 "first; that waiting is missing, or shown as \"not sampled\"",
                 .part_of = COUNTER_AWAITS_TIME},
        [COUNTER_ASKER_UNSURE] =
                {"asker_unsure", "samples_asker_unsure_total",
                 "Samples of a pool's processes for which it is not known which line asked.",
                 "For # (%), calls to a pool of processes were too brief to tell which line "
                 "asked, so those lines' totals are unreliable; --pools own gives the jobs alone",
                 "sample", .part_of = COUNTER_STACKS},
        [COUNTER_RESCANS] = {.name = "rescans",
                             "rescans_total",
                             "Times that /proc was read again.",
                             "Process events were missed or a CPU came online #, so /proc was read again, "
                             "and brief processes may be missing",
                             "time"},
        [COUNTER_FULL_PROCESSES] = FULL("processes",
                                        "A process did not fit the sampler's tables #; narrow the selection "
                                        "with --cgroup, --user or --comm",
                                        "time"),
        [COUNTER_FULL_THREADS] = FULL("threads",
                                      "A thread was beyond the number that can be followed #, so its time is "
                                      "missing; narrow the selection",
                                      "time"),
        [COUNTER_FULL_TASKS] = FULL("tasks",
                                    "For about #, an event loop had over 512 tasks, so its requests of that "
                                    "time have no endpoint",
                                    "second"),
        [COUNTER_FULL_MAPPINGS] =
                FULL("mappings", "A process had # of code beyond the limit, and frames in those are unknown",
                     "mapping"),
        [COUNTER_FULL_TABLES] = FULL(
                "tables", "The unwind tables of # did not fit in the kernel, which made their samples slower",
                "file"),
        [COUNTER_FULL_MEMORY] = FULL("memory",
                                     "An unwind table was not built # for want of memory, so native frames "
                                     "are missing; raise --memory-limit",
                                     "time"),
        [COUNTER_UNREADABLE_FILES] =
                UNREADABLE("files", "# could not be opened, so frames there have no names", "mapped file"),
        [COUNTER_UNREADABLE_PROCESSES] = UNREADABLE(
                "processes", "A process could not be read #; record as root, or add CAP_SYS_PTRACE", "time"),
        [COUNTER_UNREADABLE_SOURCES] = UNREADABLE(
                "sources", "# took too long to read, so --annotate may have no text there", "source file"),
        [COUNTER_UNREADABLE_RIGHTS] =
                UNREADABLE("rights",
                           "# could not be read as the user of the process, so --annotate has no text there; "
                           "add CAP_SETUID and CAP_SETGID",
                           "source file"),
        [COUNTER_CUT_TOO_DEEP] = CUT("too_deep"),
        [COUNTER_CUT_NO_TABLE] = CUT("table_not_ready"),
        [COUNTER_CUT_NO_CFI] = CUT("no_unwind_info"),
        [COUNTER_CUT_STACK_UNREADABLE] = CUT("stack_unreadable"),
        [COUNTER_CUT_WRONG_CFI] = CUT("wrong_unwind_info"),
        [COUNTER_CUT_CODE_REPLACED] = CUT("code_replaced"),
        [COUNTER_CUT_CHAIN_BROKEN] = CUT("python_chain_broken"),
        [COUNTER_CUT_FRAMES_UNREADABLE] = CUT("python_frames_unreadable"),
        [COUNTER_CUT_PYTHON_NOT_READY] = CUT("python_not_ready"),
        [COUNTER_CUT_NO_THREAD_STATE] = CUT("python_thread_not_found"),
        [COUNTER_CUT_GREENLET_SWITCH] = CUT("greenlet_switch"),
        [COUNTER_CUT_NAME_UNREADABLE] = CUT("python_name_unreadable"),
        [COUNTER_CUT_AWAITER_UNREAD] = CUT("awaiter_not_read"),
};

const struct counter_kind *counter_kind(enum counter_id id)
{
	return &kinds[id];
}

static void start_counter(counter_vec *counters, enum counter_id id, const char *name, u64 amount)
{
	struct counter counter = {.value = amount, .id = id};

	snprintf(counter.name, sizeof(counter.name), "%s", name);
	vec_push(counters, counter);
}

void counters_add(counter_vec *counters, enum counter_id id, u64 amount)
{
	vec_for(counter, counters) {
		if (counter->id == id) {
			counter->value += amount;
			return;
		}
	}
	if (amount)
		start_counter(counters, id, kinds[id].name, amount);
}

void counters_add_named(counter_vec *counters, const char *name, u64 amount)
{
	enum counter_id id = 0;

	vec_for(counter, counters) {
		if (strncmp(counter->name, name, sizeof(counter->name) - 1) == 0) {
			counter->value += amount;
			return;
		}
	}
	while (id < COUNTER_COUNT && strcmp(kinds[id].name, name) != 0)
		id++;
	start_counter(counters, id, name, amount);
}

u64 counters_get(const counter_vec *counters, enum counter_id id)
{
	vec_for(counter, counters)
		if (counter->id == id)
			return counter->value;
	return 0;
}

u64 counters_cut_stacks(const counter_vec *counters)
{
	u64 cuts = 0;

	vec_for(counter, counters)
		cuts += text_starts_with(counter->name, CUT_PREFIX) ? counter->value : 0;
	return cuts;
}

static char *fill_in(const struct counter_kind *kind, u64 value, double percent)
{
	char *text = mem_string("");

	for (const char *at = kind->warning; *at; at++) {
		SCOPED(mem_release) char *counted = *at == '#' ? text_counted(value, kind->noun) : NULL;

		if (*at == '%')
			text_append(&text, "%.1f%%", percent);
		else if (counted)
			text_append(&text, "%s", counted);
		else
			text_append(&text, "%c", *at);
	}
	return text;
}

/* Scripts read pprof's comments, so the reasons there are spelt as the counters are. */
static char *list_cuts(const counter_vec *counters, u64 cuts, u64 stacks, bool for_pprof)
{
	char *text = text_counted(cuts, "stack");
	const char *separator = ":";

	text_append(&text, " cut short (%.1f%%)", percent_of(cuts, MAX(cuts, stacks)));
	vec_for(counter, counters) {
		if (!text_starts_with(counter->name, CUT_PREFIX) || !counter->value)
			continue;
		text_append(&text, "%s %s %" PRIu64, separator, counter->name + strlen(CUT_PREFIX),
		            counter->value);
		separator = ",";
	}
	for (char *gap = text; !for_pprof && (gap = strchr(gap, '_'));)
		*gap = ' ';
	if (!for_pprof && percent_of(counters_get(counters, COUNTER_CUT_NO_TABLE), stacks) >= 1)
		text_append(&text, "; a larger --ring-size keeps more stacks until their tables are ready");
	return text;
}

void counters_warn(const counter_vec *counters, u64 stacks, bool for_pprof, text_vec *warnings)
{
	u64 cuts = counters_cut_stacks(counters);

	for (enum counter_id id = 0; id < COUNTER_COUNT; id++) {
		u64 value = counters_get(counters, id);
		double percent =
		        percent_of(value, kinds[id].part_of ? counters_get(counters, kinds[id].part_of)
		                                            : stacks + value);

		if (value && kinds[id].warning && (!kinds[id].part_of || percent >= 1) &&
		    (kinds[id].in_pprof || !for_pprof))
			vec_push(warnings, fill_in(&kinds[id], value, percent));
	}
	if (cuts)
		vec_push(warnings, list_cuts(counters, cuts, stacks, for_pprof));
}

void counters_put_json(yajl_gen json, const counter_vec *counters, u64 stacks)
{
	SCOPED(text_vec_free) text_vec warnings = {0};

	json_put_map(json, "counters");
	vec_for(counter, counters) {
		/* Cut to its field's size, a name may end within a character. */
		SCOPED(mem_release) char *name = text_printable(counter->name, strlen(counter->name));

		json_put_int(json, name, (s64)counter->value);
	}
	yajl_gen_map_close(json);
	counters_warn(counters, stacks, false, &warnings);
	json_put_array(json, "warnings");
	vec_for(warning, &warnings)
		json_string(json, *warning);
	yajl_gen_array_close(json);
}
