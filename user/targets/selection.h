/* Which processes the user asked for. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "bpf/contract.h"

struct selection {
	id_vec pids;
	u32 launched;       /* Our own child, which is yet to run its command. */
	bool host_wide;     /* Every Python process in view that passes the filters below. */
	bool all_processes; /* Python or not. */
	bool no_children;
	const char *cgroup;
	const char *comm;
	bool match_uid;
	u32 uid;
};

/* Appends the named processes and, unless children are off, their descendants. */
void selection_expand(const struct selection *selection, id_vec *pids);
/* Fills in the settings by which BPF follows and filters processes. */
int selection_to_settings(const struct selection *selection, struct settings *settings, struct error *error);
