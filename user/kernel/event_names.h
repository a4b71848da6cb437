/* The events that -e takes, by perf's names. */
#pragma once

#include "base/error.h"
#include "bpf/contract.h"
#include "profile/profile.h"

struct event {
	char name[48];       /* As the capture has it. */
	char tracepoint[48]; /* The kernel's name for it; empty for a counter. */
	u64 config;          /* Of a counter; of a breakpoint, its address. */
	u8 access, length;   /* Of a breakpoint, as perf_event_open() takes them. */
	bool skips_user, skips_kernel;
	struct event_setting setting;
};

struct event_list {
	struct event items[MAX_EVENTS];
	u32 len;
	u32 count; /* One occurrence in so many is sampled; 0 adapts. */
	bool has_timer;
	bool is_unasked; /* The user has not named them, so breakpoints are sparing, and go without warnings.
	                  */
};

/* Takes names with commas between them. */
int event_list_add(struct event_list *list, const char *names, struct error *error);
/* Adds a watch for the writes that raise a word. There must be room. */
void event_list_add_growth(struct event_list *list, u64 address);
/* Adds the delivery of a signal that ends a process. There must be room. */
void event_list_add_fatal(struct event_list *list);
/* The name that a capture has for an event, which may have several. */
const char *event_proper_name(const char *name);
/* Whether first touches can be counted beside it. */
bool event_list_has_faults(const struct event_list *list);
