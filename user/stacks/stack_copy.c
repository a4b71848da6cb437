#include "stacks/stack_copy.h"

#include <string.h>

#include "base/memory.h"
#include "bpf/contract.h"

struct kept_page {
	size_t users;
	u8 bytes[READ_GRANULE];
};

bool stack_copy_read(const struct stack_copy *copy, void *to, size_t size, u64 from)
{
	u64 offset = from - copy->start;

	if (offset >= copy->size || size > copy->size - offset)
		return false;
	for (size_t done = 0, part; done < size; done += part, offset += part) {
		size_t into = offset % READ_GRANULE;

		part = MIN(size - done, READ_GRANULE - into);
		memcpy((u8 *)to + done,
		       copy->pages ? copy->pages[offset / READ_GRANULE]->bytes + into : copy->bytes + offset,
		       part);
	}
	return true;
}

static struct kept_page *keep_page(struct stack_store *store, u64 address, const u8 *bytes)
{
	struct kept_page **newest = hashmap_put(&store->newest, &address);

	if (!*newest || memcmp((*newest)->bytes, bytes, READ_GRANULE) != 0) {
		*newest = NEW(struct kept_page);
		memcpy((*newest)->bytes, bytes, READ_GRANULE);
		store->bytes += sizeof(struct kept_page);
	}
	(*newest)->users++;
	return *newest;
}

struct stack_copy stack_store_keep(struct stack_store *store, struct stack_copy copy)
{
	size_t count = copy.size / READ_GRANULE;
	struct stack_copy kept = {.start = copy.start, .size = count * READ_GRANULE};

	if (count)
		kept.pages = mem_resize(NULL, count, sizeof(struct kept_page *));
	for (size_t i = 0; i < count; i++)
		kept.pages[i] =
		        keep_page(store, copy.start + i * READ_GRANULE, copy.bytes + i * READ_GRANULE);
	store->bytes += count * sizeof(struct kept_page *);
	return kept;
}

void stack_store_release(struct stack_store *store, struct stack_copy *copy)
{
	for (size_t i = 0; i < copy->size / READ_GRANULE; i++) {
		struct kept_page *page = copy->pages[i];
		u64 address = copy->start + i * READ_GRANULE;

		store->bytes -= sizeof(struct kept_page *);
		if (--page->users)
			continue;

		struct kept_page **newest = hashmap_find(&store->newest, &address);

		if (newest && *newest == page)
			hashmap_remove(&store->newest, &address);
		store->bytes -= sizeof(*page);
		free(page);
	}
	free(copy->pages);
	*copy = (struct stack_copy){0};
	if (!store->bytes)
		hashmap_free(&store->newest);
}
