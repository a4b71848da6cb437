#include "process/thread_facts.h"

#include <sched.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/files.h"
#include "process/procfs.h"

/* Of the fields that follow the name in a thread's stat. */
#define CPU_FIELD 36
#define MOST_LAG_PARTS 100

static char *read_of_thread(u32 pid, u32 tid, const char *name)
{
	SCOPED(mem_release) char *path = mem_format("/proc/%u/task/%u/%s", pid, tid, name);

	return file_read(path, 1 << 20, NULL);
}

/* "NUMBER ARGUMENT... SP PC" with six arguments, "-1 SP PC", or "running". */
static void parse_call(struct thread_facts *facts, const char *text)
{
	char *at = NULL;
	s64 number = strtoll(text, &at, 10);

	if (at == text || number < 0)
		return;
	facts->call.number = number;
	for (size_t i = 0; i < COUNT(facts->call.arguments); i++)
		facts->call.arguments[i] = strtoull(at, &at, 16);
	strtoull(at, &at, 16);
	facts->sp = strtoull(at, NULL, 16);
}

bool thread_facts_read(struct thread_facts *facts, u32 pid, u32 tid)
{
	SCOPED(mem_release) char *status = read_of_thread(pid, tid, "status");
	const char *state = status ? strstr(status, "\nState:\t") : NULL;
	char *ids = status ? strstr(status, "\nNSpid:") : NULL;

	*facts = (struct thread_facts){.call.number = -1, .inner_tid = tid};
	if (!state)
		return false;
	facts->state = state[strlen("\nState:\t")];
	facts->switches = proc_number_after(status, "\nvoluntary_ctxt_switches:") +
	                  proc_number_after(status, "\nnonvoluntary_ctxt_switches:");
	snprintf(facts->comm, sizeof(facts->comm), "%.*s", (int)strcspn(status + strlen("Name:\t"), "\n"),
	         status + strlen("Name:\t"));
	for (ids = ids ? ids + strlen("\nNSpid:") : NULL; ids && *ids == '\t';)
		facts->inner_tid = (u32)strtoul(ids + 1, &ids, 10);

	SCOPED(mem_release) char *call = facts->state == 'R' ? NULL : read_of_thread(pid, tid, "syscall");

	if (call)
		parse_call(facts, call);
	return facts->state != 'Z' && facts->state != 'X';
}

/* When a thread last ran, by the clock of that CPU; or 0. */
static u64 last_ran(const char *sched)
{
	const char *line = sched ? strstr(sched, "\nse.exec_start") : NULL;
	const char *colon = line ? strchr(line, ':') : NULL;

	return colon ? (u64)(strtod(colon + 1, NULL) * NS_PER_MS) : 0;
}

/*
 * A CPU's clock shows only in the threads that run there, so we move there. It stands still in interrupts,
 * and while a hypervisor has the CPU. Returns how far it is behind ours, or UINT64_MAX if it is of no use.
 */
static u64 lag_of_clock(u32 cpu)
{
	cpu_set_t before;
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(before), &before) != 0 ||
	    sched_setaffinity(0, sizeof(only), &only) != 0)
		return UINT64_MAX;
	/* That brings our own entry up to date. */
	clock_read(CLOCK_THREAD_CPUTIME_ID);

	u64 now = clock_read(CLOCK_MONOTONIC);
	SCOPED(mem_release) char *sched = file_read("/proc/thread-self/sched", 4096, NULL);
	u64 theirs = last_ran(sched);

	sched_setaffinity(0, sizeof(before), &before);
	return MAX(now, theirs) - MIN(now, theirs) < now / MOST_LAG_PARTS ? now - theirs : UINT64_MAX;
}

u64 thread_time_off_cpu(struct hashmap *clocks, u32 pid, u32 tid)
{
	SCOPED(mem_release) char *stat = read_of_thread(pid, tid, "stat");
	SCOPED(mem_release) char *sched = read_of_thread(pid, tid, "sched");
	const char *field = stat ? strrchr(stat, ')') : NULL;
	u64 then = last_ran(sched);

	for (int i = 0; field && i <= CPU_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field || !then)
		return 0;

	u32 cpu = (u32)strtoul(field, NULL, 10);

	if (!hashmap_find(clocks, &cpu))
		*(u64 *)hashmap_put(clocks, &cpu) = lag_of_clock(cpu);

	u64 lag = *(u64 *)hashmap_put(clocks, &cpu);
	u64 now = clock_read(CLOCK_MONOTONIC) - lag;

	return lag == UINT64_MAX ? 0 : now - MIN(then, now - 1);
}
