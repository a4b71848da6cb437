/*
 * A recorder's hold on the name of its output, from its start to its end. It is a lock on a hidden file
 * beside that name, so it holds across containers and hosts, and ends with the process.
 */
#pragma once

#include "base/error.h"

/* Zeroed to start with. */
struct claim {
	char *lock_path; /* NULL while nothing is held. */
	int fd;
};

/* Both fail only if another process holds the name. Where no lock can be made, there is none. */
int claim_take(struct claim *claim, const char *path, struct error *error);
int claim_check(const char *path, struct error *error);
void claim_release(struct claim *claim);
