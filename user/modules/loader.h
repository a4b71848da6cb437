/* The thread that does whatever is slow about a module, so that the ring never waits for it. */
#pragma once

#include "modules/module.h"

enum loader_job {
	LOADER_PROBE,
	LOADER_LOAD,
	LOADER_FREE, /* Removing a table from the kernel waits for an RCU grace period. */
};

int loader_start(struct loader **loader, int tables, struct py_version forced_version, struct error *error);
/* Waits for the job under way, and drops the others. Accepts NULL. */
void loader_stop(struct loader *loader);

/* Until loader_take() gives it back, only what its state says is valid may be read. */
void loader_submit(struct loader *loader, struct module *module, enum loader_job job);
/* A module whose job is done, or NULL. */
struct module *loader_take(struct loader *loader);
/* Signalled as each job ends; meant for edge-triggered epoll. */
int loader_fd(const struct loader *loader);
