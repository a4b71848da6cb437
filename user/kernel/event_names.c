#include "kernel/event_names.h"

#include <asm/unistd.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>

#include "base/text.h"

static const struct counter_name {
	const char *name;
	const char *alias;
	enum event_source kind;
	u64 config;
} counters[] = {
        {"page-faults", "faults", SOURCE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS},
        {"major-faults", "", SOURCE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
        {"minor-faults", "", SOURCE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
        {"context-switches", "cs", SOURCE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
        {"cpu-migrations", "migrations", SOURCE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
        {"cycles", "cpu-cycles", SOURCE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
        {"instructions", "", SOURCE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
        {"cache-misses", "", SOURCE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
        {"cache-references", "", SOURCE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
        {"branches", "branch-instructions", SOURCE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
        {"branch-misses", "", SOURCE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
};

#define CALL(name) {#name, __NR_##name},
static const struct {
	const char *name;
	u32 number;
} calls[] = {
#include <system_calls.inc>
        /* The kernel's functions, after which the tracepoints are named, have these names too. */
        {"newfstat", __NR_fstat},      {"newuname", __NR_uname},
        {"sendfile64", __NR_sendfile}, {"umount", __NR_umount2},
#ifdef __NR_stat
        {"newstat", __NR_stat},        {"newlstat", __NR_lstat},
#endif
};

static const char *const probes[] = {"*probe*:*", "sdt_*", "%*", "user_events:*", "usdt:*", NULL};
/* These fire in NMIs, inside the locks that a sample takes, or while a CPU is between two address spaces. */
static const char *const unsafe[] = {"contention_*", "lock_*",  "irq_disable", "irq_enable", "preempt_*",
                                     "nmi_*",        "rcu_*",   "*_msr",       "rdpmc",      "ipi_*",
                                     "irq_work_*",   "csd_*",   "bpf_*",       "tlb_flush",  "x86_fpu_*",
                                     "mce_record",   "console", NULL};

const char *event_proper_name(const char *name)
{
	for (const struct counter_name *known = counters; known < counters + COUNT(counters); known++)
		if (*name && strcmp(name, known->alias) == 0)
			return known->name;
	return strcmp(name, "task-clock") == 0 ? "cpu-clock" : name;
}

static int parse_call(struct event *event, const char *name, struct error *error)
{
	bool is_entry = text_starts_with(name, "sys_enter_");
	const char *call = is_entry                              ? name + strlen("sys_enter_")
	                   : text_starts_with(name, "sys_exit_") ? name + strlen("sys_exit_")
	                                                         : "";

	for (size_t i = 0; i < COUNT(calls); i++) {
		if (strcmp(call, calls[i].name) != 0)
			continue;
		snprintf(event->tracepoint, sizeof(event->tracepoint), "%s",
		         is_entry ? "sys_enter" : "sys_exit");
		event->setting = (struct event_setting){.kind = is_entry ? SOURCE_CALL : SOURCE_RETURN,
		                                        .call = calls[i].number};
		return 0;
	}
	return FAIL(error, ENOENT,
	            "the event '%s' names no system call of this architecture; write it as in "
	            "syscalls:sys_enter_openat, or take them all with raw_syscalls:sys_enter",
	            event->name);
}

static int parse_tracepoint(struct event *event, const char *name, struct error *error)
{
	if (text_matches_any(event->name, probes))
		return FAIL(error, EPERM,
		            "the event '%s' is a probe, and uprobes write to the target's code, which pyebpf "
		            "never does; choose one of the kernel's own tracepoints",
		            event->name);
	if (strpbrk(name, "*?["))
		return FAIL(
		        error, EINVAL,
		        "the event '%s' is a pattern; name up to %d events one by one, or take all system "
		        "calls with raw_syscalls:sys_enter",
		        event->name, MAX_EVENTS);
	if (text_starts_with(event->name, "syscalls:"))
		return parse_call(event, name, error);
	if (text_matches_any(name, unsafe))
		return FAIL(
		        error, EPERM,
		        "the event '%s' fires where a stack cannot be walked safely; use perf for that one",
		        event->name);
	snprintf(event->tracepoint, sizeof(event->tracepoint), "%s", name);
	event->setting = (struct event_setting){.kind = SOURCE_TRACEPOINT,
	                                        .may_hold_locks = !text_starts_with(name, "sys_e")};
	return 0;
}

/* mem:ADDRESS[/LENGTH][:ACCESS], as perf has it. */
static int parse_breakpoint(struct event *event, const char *given, struct error *error)
{
	char *rest;

	event->config = strtoull(given, &rest, 0);

	u64 length = *rest == '/' ? strtoull(rest + 1, &rest, 10) : 0;
	bool is_default = !*rest;

	event->access = strcmp(rest, ":w") == 0                  ? HW_BREAKPOINT_W
	                : strcmp(rest, ":x") == 0                ? HW_BREAKPOINT_X
	                : is_default || strcmp(rest, ":rw") == 0 ? HW_BREAKPOINT_RW
	                                                         : HW_BREAKPOINT_EMPTY;
	length = event->access == HW_BREAKPOINT_X ? sizeof(long) : length ? length : HW_BREAKPOINT_LEN_4;
	event->length = (u8)length;
	event->setting = (struct event_setting){.kind = SOURCE_BREAKPOINT};
	if (!event->config || event->config > INT64_MAX || !event->access || length > HW_BREAKPOINT_LEN_8 ||
	    length & (length - 1) || (event->access != HW_BREAKPOINT_X && event->config % length))
		return FAIL(error, EINVAL,
		            "the event '%s' is no breakpoint; write it as mem:0x7f12a0/8:w, with an address "
		            "of the process that is "
		            "a multiple of the length 1, 2, 4 or 8, and :w, :rw or :x",
		            event->name);
	return 0;
}

static int parse_event(struct event *event, const char *given, struct error *error)
{
	const char *colon = strchr(given, ':');
	SCOPED(mem_release) char *base = mem_copy(given, strcspn(given, ":"));
	const char *name = event_proper_name(base);

	if (snprintf(event->name, sizeof(event->name), "%s%s", name, colon ? colon : "") >=
	    (int)sizeof(event->name))
		return FAIL(error, EINVAL, "the event '%s...' has too long a name; check it with 'perf list'",
		            event->name);
	for (const struct counter_name *known = counters; known < counters + COUNT(counters); known++) {
		if (strcmp(name, known->name) != 0)
			continue;
		if (colon && strcmp(colon, ":u") != 0 && strcmp(colon, ":k") != 0)
			return FAIL(error, EINVAL,
			            "the event '%s' has a modifier that is not supported; use :u or :k",
			            given);
		event->config = known->config;
		event->skips_user = colon && colon[1] == 'k';
		event->skips_kernel = colon && colon[1] == 'u';
		event->setting = (struct event_setting){
		        .kind = known->kind,
		        .may_hold_locks = known->kind == SOURCE_SOFTWARE &&
		                          (known->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		                           known->config == PERF_COUNT_SW_CPU_MIGRATIONS)};
		return 0;
	}
	if (strcmp(name, STREAM_EXCEPTIONS) == 0) {
		if (colon)
			return FAIL(error, EINVAL,
			            "the event '%s' takes no modifier; write -e " STREAM_EXCEPTIONS, given);
		event->access = HW_BREAKPOINT_X;
		event->length = sizeof(long);
		event->setting = (struct event_setting){.kind = SOURCE_RAISE};
		return 0;
	}
	if (colon && strcmp(name, "mem") == 0)
		return parse_breakpoint(event, colon + 1, error);
	if (colon && colon[1])
		return parse_tracepoint(event, colon + 1, error);
	return FAIL(error, ENOENT,
	            "there is no event '%s'; choose cpu-clock, page-faults, exceptions, major-faults, "
	            "context-switches, cpu-migrations, cycles, instructions, cache-misses, or a tracepoint "
	            "such as syscalls:sys_enter_connect",
	            given);
}

int event_list_add(struct event_list *list, const char *names, struct error *error)
{
	SCOPED(mem_release) char *copy = mem_string(names);

	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		struct event event = {0};
		bool is_new = true;

		name += strspn(name, " ");
		if (strcmp(event_proper_name(name), "cpu-clock") == 0) {
			list->has_timer = true;
			continue;
		}

		int result = parse_event(&event, name, error);

		if (result)
			return result;
		for (u32 i = 0; i < list->len; i++)
			is_new &= strcmp(list->items[i].name, event.name) != 0;
		if (is_new && list->len == MAX_EVENTS)
			return FAIL(error, E2BIG,
			            "the event '%s' is one more than the %d that a recording takes; record "
			            "it apart",
			            name, MAX_EVENTS);
		if (is_new)
			list->items[list->len++] = event;
	}
	return 0;
}

void event_list_add_growth(struct event_list *list, u64 address)
{
	struct event *event = &list->items[list->len++];

	*event = (struct event){
	        .config = address, HW_BREAKPOINT_W, HW_BREAKPOINT_LEN_8, .setting.kind = SOURCE_GROWTH};
	snprintf(event->name, sizeof(event->name), "growth-%u", list->len);
}

void event_list_add_fatal(struct event_list *list)
{
	list->items[list->len++] =
	        (struct event){STREAM_FATAL, "signal_deliver",
	                       .setting = {.count = 1, .kind = SOURCE_FATAL, .may_hold_locks = true}};
}

bool event_list_has_faults(const struct event_list *list)
{
	for (u32 i = 0; i < list->len; i++)
		if (list->items[i].setting.kind == SOURCE_FAULTS)
			return true;
	return false;
}
