/* What /proc tells of one thread, to whoever may read its memory. */
#pragma once

#include "base/hashmap.h"
#include "bpf/contract.h"

struct thread_facts {
	struct system_call call; /* Its number is negative unless the thread sleeps in one. */
	u64 sp;
	u64 switches;  /* While the thread is off the CPU and this stays the same, it has not run. */
	u32 inner_tid; /* In its own PID namespace. */
	char comm[16];
	char state; /* As ps shows it. */
};

/* Returns false if the thread has ended. */
bool thread_facts_read(struct thread_facts *facts, u32 pid, u32 tid);

/*
 * For how long a thread has been off the CPU, or 0 if that cannot be told to within 1%. `clocks` starts as a
 * HASHMAP(u32, u64), and keeps what has been learnt of each CPU's clock.
 */
u64 thread_time_off_cpu(struct hashmap *clocks, u32 pid, u32 tid);
