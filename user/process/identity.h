/* The names by which people know a process: its script, its cgroup and its container. */
#pragma once

#include "base/error.h"

#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36

/*
 * The path in the hierarchy that says most: one that shows a container, else the unified one, else systemd's
 * own under cgroup v1. NULL, or the caller frees it.
 */
char *cgroup_of_process(u32 pid);
/* The same, from the text of /proc/PID/cgroup. */
char *cgroup_choose(const char *listing);
/* The innermost id that Docker, containerd, CRI-O or podman has put in the path, or "". */
void cgroup_container_id(const char *path, char id[CONTAINER_ID_LENGTH + 1]);
/* The uid of the Kubernetes pod in the path, or "". */
void cgroup_pod_uid(const char *path, char uid[POD_UID_LENGTH + 1]);

/* As the kernel knows a cgroup. */
struct cgroup_id {
	u64 node;
	u32 hierarchy; /* 0 for the unified one. */
};

/* Takes a directory, or a path as /proc/PID/cgroup gives it. The unified hierarchy is searched first. */
int cgroup_resolve(const char *path, struct cgroup_id *id, struct error *error);

/*
 * The base name of the script, or the module, in a Python command line whose arguments each end in a
 * NUL. NULL if there is none. Nothing else is kept, since arguments may hold secrets.
 */
char *script_of_arguments(const char *arguments, size_t size);
