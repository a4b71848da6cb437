/* The maps and variables of the sampler. User space sets the sizes that depend on the run. */
#pragma once

#include "walk.h"

/* 4 ways of 8192 sets. A tag that is pushed out is merely sent again. */
#define SEEN_SETS 8192
#define SEEN_WAYS 4
#define RULE_CACHE_SIZE 1024

const volatile struct settings settings;

/* 0 before the start and after the end, so that all CPUs sample the same span. */
volatile __u64 running_since;
/* Set from the start until the thread iterator has met every thread once, and begun to follow it. */
volatile __u32 adopts_threads;
/* Of every WHOLE_TICK ticks of the timer, so many are to be passed over. */
volatile __u32 spare_ticks;
/* When asker_switch.h last had to leave out a switch. */
volatile __u64 trail_missed_at;
/* The word that each SOURCE_GROWTH has last seen, plus one; 0 if it may have missed a write. */
volatile __u64 watched_words[MAX_EVENTS];
__u64 seen[SEEN_SETS][SEEN_WAYS];
struct name_place name_places[NAME_PLACES];
struct pool_note pool_notes[POOL_NOTES];
struct task_note task_notes[TASK_NOTES];

struct cached_rule {
	__u64 key; /* The table's id and the offset in it. */
	struct unwind_rule rule;
};

/* ticks.h: which of a CPU's ticks get a walk. */
struct tick_pace {
	__u32 credit;            /* Toward passing one over. */
	__u32 usual_cost;        /* A moving average of a walk's time. */
	__u64 next_due;          /* After a costly walk: when the next tick should come. */
	__u32 walked;            /* That walk's thread. */
	__u32 owed;              /* Ticks that it turned out to have cost. */
	__u32 glances;           /* Since the last tick that could have been a sample. */
	__u64 trails_paid_until; /* Of asker_switch.h. */
};

/* switches.h: which of a CPU's context switches get one. */
struct switch_pace {
	__u64 span_started;
	__u64 paid_until; /* When the time spent on walks will have been earned. */
	__u32 walks;      /* In this span. */
	__u32 walk_gap;
};

/* events.h: a run of one event's occurrences on one CPU. */
struct event_run {
	__u64 began;
	__u32 jiffy;
	__u32 size, seen, chosen;
};

/* events.h: how often a software counter of one CPU has run its program. */
struct event_audit {
	__u64 expected; /* The counter's value, if every occurrence since the last audit did. */
	__u32 jiffy;    /* Of that audit. */
};

/* events.h: a thread's last page fault, until that takes a page. */
enum open_fault {
	FAULT_NONE,
	FAULT_IN_USER_MODE,
	FAULT_IN_KERNEL_MODE,
};

struct event_pace {
	__u64 paid_until;
	__u32 usual_cost;
	__u32 is_in_debt;
	__u32 stranger, stranger_at;
	struct event_run runs[MAX_EVENTS + 2]; /* The last two are of small and of huge pages. */
	struct event_audit audits[MAX_EVENTS];
};

#define BYSTANDERS_A_LOOK 3

/* bystanders.h: going through a process's threads. */
struct look {
	__u64 head; /* Of their list. */
	__u64 node;
	__u64 chosen[BYSTANDERS_A_LOOK];
	__u64 task; /* The one being walked. */
	__u32 block;
	__u32 moved;
	struct census_event census;
};

/* serving.h: what a thread is working on. */
struct thread_work {
	__u64 socket; /* The accepted one that it has read last. */
	__u64 held_up;
	__u64 done_at; /* 0 until it has answered. */
	__u64 ran;     /* Since it read, or since done_at; up to `resumed_at`. */
	__u64 resumed_at;
	__u64 left_at;
	__u64 gil; /* Its address and size, as the thread's last walk found them. */
	__u64 gil_size;
	__u64 call;  /* As in a call_event. */
	__u64 task;  /* A task_key(). */
	__u64 since; /* When it came to that socket, call or task. */
	__u64 walk_due;
	__u64 glanced_at; /* The call is known up to this time, and the list of tasks up to the next. */
	__u64 listed_at;
	__u64 list_hash;
	__u64 lists;      /* How many it has made. */
	__u32 call_count; /* As the process's config had it at the last glance. */
	__u32 sightings;  /* Of the call. One at a system call counts double. */
	__u8 is_quiet;    /* It has slept for nothing but the GIL since it read, or since done_at. */
	__u8 is_held_up;  /* It has left the CPU only because it lacks the GIL or the CPU. */
	__u8 lacks_walk;
	__u8 blocks_walked;
};

/* sockets.h */
struct socket_turns {
	__u64 accepted_at; /* Until its first read. */
	__u32 turns;
	__u8 is_accepted;
	__u8 has_peer;
	__u8 wrote_last;
	__u8 tls; /* An enum tls_phase. */
};

/* glance.h: the inputs, the place in the frame chain or the list of tasks, and the results. */
struct glance {
	__u64 now;
	__u64 paid_until, walks_paid_until, tasks_paid_until, woke_at;
	__u8 at_call; /* The thread is in a system call, so its frames are in order. */
	__u8 is_leaving;
	__u8 is_preempted;
	__u8 awaits_gil;
	__u8 polls; /* The thread may be an event loop's. */
	__u8 is_in_poll;
	__u8 is_job;
	__u8 function;
	__u8 is_open; /* The walk holds this thread's runtime and thread state. */
	__u8 has_greenlets;
	__u8 callers; /* How many more are to be hashed. */
	struct py_requests requests;
	__u64 frame, callee, size;
	__u64 call, task, outermost;
	__u64 slot, slots, hash;
	__u64 list_number;
	__u64 walkable, next_task, has_task; /* Of the tasks that this glance has listed. */
	struct socket_event socket;
	struct tasks_event list;
};

/* What one context of one CPU works with. */
struct workspace {
	struct walk walk;
	struct saved_registers saved;
	struct system_call call;
	__u64 stack_at; /* The part of the stack that is still to be copied. */
	__u64 stack_end;
	__u64 since;
	struct tick_pace ticks;
	struct switch_pace switches;
	struct event_pace events;
	volatile __u64 in_use;
	struct cached_rule rules[RULE_CACHE_SIZE];
	volatile __u64 number;
	struct wait_event wait;
	struct look look;
	struct glance glance;
};

struct snapshot_space {
	struct thread_snapshot snapshot;
	struct saved_registers saved;
};

#define MAP(name, kind, key_type, value_type, entries)                                                       \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_##kind);                                                           \
		__uint(max_entries, entries);                                                                \
		__uint(key_size, sizeof(key_type));                                                          \
		__uint(value_size, sizeof(value_type));                                                      \
	} name SEC(".maps")

/* Indexed by context, then CPU. A per-CPU map would limit the value to 32 KiB. */
MAP(workspaces, ARRAY, __u32, struct workspace, 1);
MAP(counters, ARRAY, __u32, struct cpu_counts, 1);
MAP(tracked, HASH, __u32, struct tracked, 1);
MAP(configs, HASH, __u32, struct process_config, 1);
MAP(threads, HASH, __u32, struct thread_times, 1);
MAP(file_questions, HASH, __u32, struct file_question, 1); /* Keyed as `threads` is. */
MAP(open_faults, LRU_HASH, __u32, __u32, 1);               /* Likewise. Threads that have ended age out. */
MAP(works, LRU_HASH, __u32, struct thread_work, 1);        /* Likewise. */
MAP(sockets, LRU_HASH, __u64, struct socket_turns, 1);     /* By inode. */
MAP(layouts, ARRAY, __u32, struct py_layout, MAX_LAYOUTS);
/* For the programs that a sample can interrupt. */
MAP(fork_scratch, PERCPU_ARRAY, __u32, struct process_config, 1);
MAP(snapshot_scratch, ARRAY, __u32, struct snapshot_space, 1);

struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, MAX_TABLES);
	__type(key, __u32);
	__array(
	        values, struct {
		        __uint(type, BPF_MAP_TYPE_ARRAY);
		        __uint(map_flags, BPF_F_INNER_MAP | BPF_F_MMAPABLE);
		        __uint(max_entries, 1);
		        __uint(key_size, sizeof(__u32));
		        __uint(value_size, sizeof(struct unwind_row));
	        });
} tables SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} ring SEC(".maps");

static __always_inline __u32 workspace_id(__u32 cpu, enum walk_context context)
{
	return context * settings.cpus + cpu;
}

static __always_inline struct walk *walk_of(__u32 id)
{
	return bpf_map_lookup_elem(&workspaces, &id);
}

static __always_inline struct workspace *workspace_of(struct walk *w)
{
	return (struct workspace *)w;
}

/* The verifier does no arithmetic on a pointer, but what comes out of a map is a number to it. */
static __always_inline __u64 as_number(struct walk *w, const void *pointer)
{
	workspace_of(w)->number = (__u64)pointer;
	return workspace_of(w)->number;
}

static __always_inline void count(__u32 cpu, enum cpu_count which, __u64 amount)
{
	struct cpu_counts *counts = bpf_map_lookup_elem(&counters, &cpu);

	if (counts)
		__sync_fetch_and_add(&counts->of[which], amount);
}

/* NULL if this CPU was interrupted during a walk of the same context. Nothing else can race with that. */
static __always_inline struct walk *claim_workspace(__u32 cpu, enum walk_context context)
{
	__u32 id = workspace_id(cpu, context);
	struct walk *w = walk_of(id);

	if (!w)
		return 0;
	if (workspace_of(w)->in_use) {
		count(cpu, COUNT_COLLISIONS, 1);
		return 0;
	}
	workspace_of(w)->in_use = true;
	w->id = id;
	return w;
}

static __always_inline void release_workspace(struct walk *w)
{
	workspace_of(w)->in_use = false;
}
