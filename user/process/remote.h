/* Reads a running process's memory. It is never stopped or written to, so what is read may be changing. */
#pragma once

#include "base/vec.h"

#define REMOTE_BLOCK 512
#define REMOTE_BLOCKS 4096

typedef VEC(u64) address_vec;

/*
 * What has been read lately. A system call costs more than the bytes do, and the fields of one object are
 * asked for one by one. Zeroed to start with; the owner frees `used`.
 */
struct remote_cache {
	u64 generation;
	address_vec used; /* The blocks that this generation has been asked for. */
	struct remote_slot {
		u64 start;
		u64 loaded, used; /* In which generation. */
	} slots[REMOTE_BLOCKS];
	u8 blocks[REMOTE_BLOCKS][REMOTE_BLOCK];
};

/* The descriptor is opened on the first read. */
struct remote {
	u32 pid;
	int fd;
	struct remote_cache *cache; /* Or NULL. */
};

#define REMOTE(process) ((struct remote){.pid = (process), .fd = -1})

void remote_close(struct remote *remote);
/* Makes later reads see the memory as it is then, and not as the cache has it. */
void remote_refresh(struct remote *remote);
/* Likewise, and reads those blocks ahead, many to a system call. They may be the cache's own `used`. */
void remote_reload(struct remote *remote, const address_vec *blocks);
/* Returns how many bytes could be read. */
size_t remote_read_some(struct remote *remote, u64 address, void *buffer, size_t size);
bool remote_read(struct remote *remote, u64 address, void *buffer, size_t size);
/* 0 if it cannot be read. */
u64 remote_word(struct remote *remote, u64 address);
/* Whether a C string there equals `text`. */
bool remote_equals(struct remote *remote, u64 address, const char *text);
