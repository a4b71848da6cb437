/* Looks at processes as the sampler would, but without BPF, and so without its privileges. */
#pragma once

#include "modules/cache.h"

struct readiness {
	const struct interpreter
	        *python;     /* NULL if the process could not be read. Lasts as long as `modules`. */
	const char *problem; /* NULL if it is ready to be profiled. Likewise. */
	char comm[16];
};

/* Returns false if the process is not Python, or has gone. `modules` need not be started. */
bool readiness_check(struct modules *modules, u32 pid, struct readiness *result);
