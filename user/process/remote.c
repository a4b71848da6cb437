#include "process/remote.h"

#include <sys/uio.h>
#include <unistd.h>

#include "process/procfs.h"

#define BLOCKS_A_CALL 256

void remote_close(struct remote *remote)
{
	fd_release(&remote->fd);
}

void remote_refresh(struct remote *remote)
{
	if (!remote->cache)
		return;
	remote->cache->generation++;
	remote->cache->used.len = 0;
}

static size_t slot_of(u64 start)
{
	return (start * 0x9e3779b97f4a7c15ULL >> 40) % REMOTE_BLOCKS;
}

void remote_reload(struct remote *remote, const address_vec *blocks)
{
	struct remote_cache *cache = remote->cache;
	size_t total = blocks->len;

	remote_refresh(remote);
	for (size_t at = 0; at < total;) {
		struct iovec from[BLOCKS_A_CALL];
		struct iovec to[BLOCKS_A_CALL];
		size_t count = MIN(total - at, BLOCKS_A_CALL);

		for (size_t i = 0; i < count; i++) {
			/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			from[i] = (struct iovec){(void *)blocks->items[at + i], REMOTE_BLOCK};
			to[i] = (struct iovec){cache->blocks[slot_of(blocks->items[at + i])], REMOTE_BLOCK};
		}

		ssize_t got = process_vm_readv((pid_t)remote->pid, to, count, from, count, 0);

		for (ssize_t i = 0; i < got / REMOTE_BLOCK; i++, at++)
			cache->slots[slot_of(blocks->items[at])] =
			        (struct remote_slot){blocks->items[at], cache->generation, 0};
		/* It stops at a block that has been unmapped. The rest are read when they are asked for. */
		if (got != (ssize_t)(count * REMOTE_BLOCK))
			return;
	}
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
		struct remote_slot *slot = &cache->slots[slot_of(start)];
		u8 *block = cache->blocks[slot - cache->slots];

		if (slot->start != start || slot->loaded != cache->generation)
			*slot = (struct remote_slot){
			        read_directly(remote, start, block, REMOTE_BLOCK) ? start : 0,
			        cache->generation, slot->start == start ? 0 : slot->used};
		if (!slot->start)
			break;
		if (slot->used != cache->generation)
			vec_push(&cache->used, start);
		slot->used = cache->generation;
		memcpy((u8 *)buffer + done, block + offset, piece);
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
