/* What kind of file a process's descriptor is, and a socket's other end, from /proc alone. */
#pragma once

#include "base/hashmap.h"
#include "bpf/contract.h"

/* The sockets of one process's network namespace. They are listed when first needed. */
struct descriptors {
	u32 pid;
	struct hashmap sockets;
	struct hashmap listening;
	bool is_listed;
};

void descriptors_init(struct descriptors *descriptors, u32 pid);
void descriptors_free(struct descriptors *descriptors);

/* Returns false if that is not all there is to know: /proc does not name the peer of a Unix socket. */
bool descriptors_describe(struct descriptors *descriptors, u32 descriptor, struct wait_cause *cause);
