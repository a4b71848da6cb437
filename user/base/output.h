/*
 * Where results go. A file has no name until it is published, so a failure never costs an earlier file, a
 * kill leaves nothing behind, and root never writes through a planted symbolic link. It has mode 0600 and
 * belongs to the invoking user. "-", pipes and terminals are written as they are.
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

struct output {
	FILE *file;
	char *path;      /* As messages name it. */
	char *temporary; /* Its name meanwhile, on a file system that has no nameless files. */
	bool is_stream;
	bool is_unpublished;
};

/* Under sudo, the user who ran it. Returns false otherwise. */
bool invoking_user(uid_t *uid, gid_t *gid);

/* A NULL path is standard output. It refuses a path that a running recorder has claimed. */
int output_open(struct output *output, const char *path, struct error *error);
/* For a name of our own choosing: whatever is there is replaced, and never written to. */
int output_create(struct output *output, const char *path, struct error *error);
/* Fails if publishing would replace the file that is read as `input`. */
int output_spare(const struct output *output, const char *input, struct error *error);
/* Flushes, and gives the file its name; it stays open. With keep_old, an earlier file becomes PATH.old. */
int output_publish(struct output *output, bool keep_old, struct error *error);
/* Closes; a file that was not published is removed. Accepts a zeroed struct. */
void output_close(struct output *output);

/* The message for a failed write, from errno. */
int output_failed(const struct output *output, struct error *error);
