/*
 * A container's id is new for each replica and each restart. The name that they share is known to whatever
 * started them, and can be read from the files that the kubelet and Docker keep on the host.
 */
#pragma once

#include "base/types.h"

/* Either may be NULL. */
struct workload {
	char *name; /* A Deployment's, StatefulSet's, DaemonSet's or job's; a Compose service's, or an
	               image's. */
	char *pod;  /* "NAMESPACE/NAME". */
};

/* Of the container that a cgroup's path shows. `root` is put before the paths of the host's files. */
struct workload workload_find(const char *root, const char *cgroup);
void workload_free(struct workload *workload);
