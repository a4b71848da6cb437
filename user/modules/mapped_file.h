/*
 * The main thread's dealings with a file that a target has mapped. It may lie on a network or FUSE mount that
 * has hung, so each goes through a guard, and fails if that is so.
 */
#pragma once

#include "base/guard.h"
#include "modules/module.h"
#include "process/procfs.h"

#define MAPPED_FILE_MAX_READ 4096

struct mapped_file {
	int fd;    /* -1 if it could not be opened. */
	int error; /* Why not; ETIMEDOUT if its file system did not answer. */
	struct module_key key;
};

struct mapped_file mapped_file_open(struct guard *guard, u32 pid, const struct code_region *region);
/* As image_open(), which takes over the descriptor. */
bool mapped_file_parse(struct guard *guard, struct module *module, int fd);
/* As image_read_at(), for up to MAPPED_FILE_MAX_READ bytes. */
size_t mapped_file_read(struct guard *guard, const struct module *module, u64 address, void *buffer,
                        size_t size);
void mapped_file_close(struct guard *guard, u64 device, int *fd);
