/* /tmp/perf-PID.map, in which a process names the code that it generates. */
#pragma once

#include "base/guard.h"
#include "binary/symbols.h"

/* Later lines are ignored. */
#define PERF_MAP_MAX_BYTES (32U << 20)

/* Zeroed to start with. */
struct perf_map {
	struct symbols symbols;
	u64 read_to;
	u64 next_look;    /* After a miss. */
	u64 next_refresh; /* After a hit. */
};

void perf_map_free(struct perf_map *map);

/*
 * The entry that covers the address, or NULL. The file is read further on a miss, once for each value of
 * `now`, and now and then anyway, since code may be replaced. It is looked for in the process's own root
 * and with its rights, and must belong to the process's user or to root. With a `now` of 0, a file that has
 * been looked for is not read again.
 */
const struct symbol *perf_map_find(struct perf_map *map, struct guard *guard, u32 pid, u64 address, u64 now);
