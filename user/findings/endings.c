/* Processes that a signal has ended, or stopped. */
#include <signal.h>

#include "findings/rules.h"
#include "known/code.h"
#include "tables/owner_totals.h"

#define MOST_ENDINGS 2
/* Each thread gets a fatal signal within this time of the main thread's end, a core dump included. */
#define TIME_TO_END (60 * NS_PER_S)

static bool is_fault(u32 signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGFPE ||
	       signal == SIGILL || signal == SIGSYS || signal == SIGTRAP;
}

/* Pools and supervisors end their workers so, unless that is what the recording ended with. */
static bool is_routine(const struct inquiry *q, const struct process_ending *ending)
{
	const struct profile_info *info = &q->profile->info;
	bool is_target = info->ending == ENDING_TARGET && ending->time + NS_PER_S > info->ended &&
	                 profile_process_of(q->profile, ending->thread)->pid ==
	                         profile_process_of(q->profile, q->thread)->pid;

	return !is_target && !is_fault(ending->signal) && ending->signal != SIGKILL &&
	       ending->signal != SIGXCPU;
}

/* The thread that faulted gets the signal first. Otherwise it is the one that asked for memory, or one in my
 * code. */
static int rank_of(const struct inquiry *q, const struct process_ending *ending,
                   const struct last_stack *last)
{
	u32 pid = profile_process_of(q->profile, ending->thread)->pid;

	if (profile_process_of(q->profile, last->thread)->pid != pid ||
	    MAX(ending->time, last->time) - MIN(ending->time, last->time) > TIME_TO_END)
		return 0;
	if (is_fault(ending->signal))
		return 1;
	if (ending->lacked_memory && known_in_stack(q->profile, last->stack, KNOWN_PAGE_FAULT))
		return 3;
	if (!origin_is_mine(q->profile, evidence_line(q->evidence, last->stack)))
		return 0;
	return 1 + (q->profile->threads.items[last->thread].tid == pid);
}

static u32 last_line(const struct inquiry *q, const struct process_ending *ending)
{
	const struct last_stack *best = NULL;
	int highest = 0;

	vec_for(last, &q->sequence->clues.last_stacks) {
		int rank = rank_of(q, ending, last);

		if (rank > highest || (best && rank == highest && last->time < best->time))
			best = last;
		highest = MAX(highest, rank);
	}
	return best ? evidence_line(q->evidence, best->stack) : 0;
}

static const char *say_peak(const struct inquiry *q, u32 pid)
{
	vec_for(series, &q->dataset->levels.series)
		if (profile_process_of(q->profile, series->thread)->pid == pid)
			return say(q, ", with at least %s of RSS",
			           say_text(q, bytes_text(series->peak.bytes)));
	return "";
}

void rule_ending(struct inquiry *q)
{
	size_t said = 0;

	vec_for(ending, &q->sequence->clues.endings) {
		if (!inquiry_has(q, ending->thread) || is_routine(q, ending) || said++ >= MOST_ENDINGS)
			continue;

		u32 pid = profile_process_of(q->profile, ending->thread)->pid;
		u32 line = last_line(q, ending);
		const char *name = sigabbrev_np((int)ending->signal);
		const char *how = ending->lacked_memory ? say(q, "killed by the kernel for lack of memory%s",
		                                              say_peak(q, pid))
		                  : name                ? say(q, "ended by SIG%s", name)
		                                        : say(q, "ended by signal %u", ending->signal);
		const char *process = say_text(
		        q, owner_process_name(q->profile, &(struct owner_total){.thread = ending->thread}));

		inquiry_find(q,
		             (struct found){ending->lacked_memory ? "out_of_memory" : "killed", RANK_ENDING,
		                            0, line, .pid = pid},
		             line ? "--event " STREAM_FATAL " --table tree" : "--table memory",
		             "%s (pid %u) was %s, after %s%s.", process, pid, how,
		             say_time(q, ending->time - MIN(dataset_start(q->dataset), ending->time)),
		             line ? say(q, ", in %s", say_line(q, line)) : "");
	}
}

void rule_stopped(struct inquiry *q)
{
	struct choice stopped = {IN_STOP, .despite = IS_IDLE};
	SCOPED(hashmap_free) struct hashmap times = HASHMAP(u32, u64);
	u64 longest = 0;
	u32 pid = 0;

	vec_for(slice, &q->slices) {
		u32 tid = q->profile->threads.items[slice->thread].tid;
		u64 time = slice->marks & IN_STOP ? *(u64 *)hashmap_put(&times, &tid) += slice->time : 0;

		pid = time > longest ? profile_process_of(q->profile, slice->thread)->pid : pid;
		longest = MAX(longest, time);
	}
	if (!inquiry_matters(q, longest, 50, q->duration))
		return;
	inquiry_find(q,
	             (struct found){"stopped", RANK_CAUSE, inquiry_tally(q, stopped).time, .pid = pid,
	                            .is_live = true},
	             say(q, "dump -p %u", pid),
	             "Process %u was stopped for %s of %s, by a signal, a debugger or its cgroup's freezer.",
	             pid, say_time(q, longest), say_time(q, q->duration));
	inquiry_explain(q, stopped);
}
