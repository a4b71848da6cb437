#include "process/remote.h"

#include <unistd.h>

#include "process/procfs.h"

void remote_close(struct remote *remote)
{
	fd_release(&remote->fd);
}

void remote_refresh(struct remote *remote)
{
	if (remote->cache)
		memset(remote->cache->starts, 0, sizeof(remote->cache->starts));
}

static size_t read_directly(struct remote *remote, u64 address, void *buffer, size_t size)
{
	if (remote->fd < 0 && remote->pid) {
		remote->fd = proc_open_memory(remote->pid);
		remote->pid = remote->fd < 0 ? 0 : remote->pid;
	}

	ssize_t got = remote->fd >= 0 && address >= 4096 && address <= INT64_MAX
	                      ? pread(remote->fd, buffer, size, (off_t)address)
	                      : 0;

	return got > 0 ? (size_t)got : 0;
}

size_t remote_read_some(struct remote *remote, u64 address, void *buffer, size_t size)
{
	struct remote_cache *cache = remote->cache;
	size_t done = 0;

	if (!cache || size > REMOTE_BLOCK)
		return read_directly(remote, address, buffer, size);
	while (done < size) {
		size_t offset = (address + done) % REMOTE_BLOCK;
		size_t piece = MIN(size - done, REMOTE_BLOCK - offset);
		u64 start = address + done - offset;
		size_t slot = (start * 0x9e3779b97f4a7c15ULL >> 40) % COUNT(cache->starts);

		if (cache->starts[slot] != start)
			cache->starts[slot] =
			        read_directly(remote, start, cache->blocks[slot], REMOTE_BLOCK) ? start : 0;
		if (!cache->starts[slot])
			break;
		memcpy((u8 *)buffer + done, cache->blocks[slot] + offset, piece);
		done += piece;
	}
	return done;
}

bool remote_read(struct remote *remote, u64 address, void *buffer, size_t size)
{
	return remote_read_some(remote, address, buffer, size) == size;
}

u64 remote_word(struct remote *remote, u64 address)
{
	u64 word;

	return remote_read(remote, address, &word, sizeof(word)) ? word : 0;
}

bool remote_equals(struct remote *remote, u64 address, const char *text)
{
	char found[64];
	size_t size = strlen(text) + 1;

	return size <= sizeof(found) && remote_read(remote, address, found, size) &&
	       memcmp(found, text, size) == 0;
}
