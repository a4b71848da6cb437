/*
 * The one reader of a running process's memory. The process is never stopped, so what is read may be
 * changing. Reading leaves no trace in it:
 *
 * - It uses pread() of /proc/PID/mem. process_vm_readv() would pin each page, and a pin gives the process its
 *   own copy of a page that it shared with its parent.
 * - It reads only pages that are in memory, as /proc/PID/pagemap tells. So none is swapped in, none is added
 * to the process's RSS, and no FUSE server or userfaultfd handler is waited for.
 *
 * Pages are cached, since the fields of one object are asked for one by one. The work that a reader does is
 * bounded, so that no data structure, however large or tangled, can hold its caller up: after about a fifth
 * of a second of it, reads fail until remote_renew().
 */
#pragma once

#include "base/vec.h"

#define REMOTE_BLOCK 4096

typedef VEC(u64) address_vec;

/*
 * Fills the block that holds an address from the file that is mapped there, if it knows of one. A forked
 * child has none of its parent's constants in memory until it uses them.
 */
typedef bool remote_file_fn(const void *context, u64 address, u8 block[REMOTE_BLOCK]);

/* Nothing is opened until the first read. */
struct remote {
	u32 pid;                   /* 0 if the process has gone, or may not be read. */
	remote_file_fn *read_file; /* Or NULL. */
	const void *context;
	struct remote_state *state;
};

#define REMOTE(process) ((struct remote){.pid = (process)})

/* The reader can be used again. */
void remote_close(struct remote *remote);
/* Makes later reads see the memory as it is then, and not as the cache has it. */
void remote_refresh(struct remote *remote);
/* Likewise, and allows as much work as at first. For a caller that bounds the whole by itself. */
void remote_renew(struct remote *remote);
/* Whether reads have failed only because too much work was done. */
bool remote_is_exhausted(const struct remote *remote);

/* Returns how many bytes could be read. */
size_t remote_read_some(struct remote *remote, u64 address, void *buffer, size_t size);
/* The same, for memory that is known to be allocated. Pages that were never touched read as zeroes. */
size_t remote_read_sparse(struct remote *remote, u64 address, void *buffer, size_t size);

/* How many of those bytes are in memory. The caller bounds the size. */
u64 remote_resident(struct remote *remote, u64 address, u64 size);

static inline bool remote_read(struct remote *remote, u64 address, void *buffer, size_t size)
{
	return remote_read_some(remote, address, buffer, size) == size;
}

/* 0 if it cannot be read. */
static inline u64 remote_word(struct remote *remote, u64 address)
{
	u64 word;

	return remote_read(remote, address, &word, sizeof(word)) ? word : 0;
}

/* Whether a C string there equals `text`, which is shorter than 64 bytes. */
static inline bool remote_equals(struct remote *remote, u64 address, const char *text)
{
	char found[64];
	size_t size = strlen(text) + 1;

	return size <= sizeof(found) && remote_read(remote, address, found, size) &&
	       memcmp(found, text, size) == 0;
}
