/* The events that -e takes, by perf's names. */
#pragma once

#include "base/error.h"
#include "bpf/contract.h"

struct event {
	char name[48];       /* As the capture has it. */
	char tracepoint[48]; /* The kernel's name for it; empty for a counter. */
	u64 config;          /* Of a counter. */
	bool skips_user, skips_kernel;
	struct event_setting setting;
};

struct event_list {
	struct event items[MAX_EVENTS];
	u32 len;
	u32 count; /* One occurrence in so many is sampled; 0 adapts. */
	bool has_timer;
};

/* Takes names with commas between them. */
int event_list_add(struct event_list *list, const char *names, struct error *error);
/* The name that a capture has for an event, which may have several. */
const char *event_proper_name(const char *name);
/* Whether first touches can be counted beside it. */
bool event_list_has_faults(const struct event_list *list);
