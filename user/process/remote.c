#include "process/remote.h"

#include <unistd.h>

#include "process/procfs.h"

#define CACHED_BLOCKS 512
/* The state of so many neighbouring pages is read at once. */
#define RUN_PAGES 16
#define CACHED_RUNS 128
/* Documentation/admin-guide/mm/pagemap.rst */
#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_IS_SWAPPED (1ULL << 62)
/* A page that the kernel is moving seems swapped, to a device with a number that no real one has. The last
 * number marks guard pages and those of userfaultfd. */
#define SWAP_DEVICE 31
#define MOST_REAL_DEVICES 16
/* A reader waits so often, for so long, for pages that are being moved. */
#define MOST_PAUSES 100
#define PAUSE_US 200

/* Work is counted in reads from the cache, and not timed, so that a busy host changes no result. */
#define WORK_OF_CALL 40
#define MOST_WORK (4U << 20)

enum page_state {
	PAGE_ABSENT, /* Not mapped, never touched, or in its file. */
	PAGE_PRESENT,
	PAGE_SWAPPED,
	PAGE_MOVING,
};

struct cached_block {
	u64 start;
	u32 generation;
	u8 *bytes;
};

struct page_run {
	u64 first_page;
	u32 generation; /* 0 if it is unused. */
	u8 states[RUN_PAGES];
};

struct remote_state {
	int memory;
	int pagemap;
	u32 generation;
	u32 pauses;
	u64 work;
	struct cached_block blocks[CACHED_BLOCKS];
	struct page_run runs[CACHED_RUNS];
};

void remote_close(struct remote *remote)
{
	struct remote_state *state = remote->state;

	if (!state)
		return;
	fd_release(&state->memory);
	fd_release(&state->pagemap);
	for (size_t i = 0; i < CACHED_BLOCKS; i++)
		free(state->blocks[i].bytes);
	free(state);
	remote->state = NULL;
}

void remote_refresh(struct remote *remote)
{
	if (remote->state)
		remote->state->generation++;
}

void remote_renew(struct remote *remote)
{
	remote_refresh(remote);
	if (remote->state)
		remote->state->work = remote->state->pauses = 0;
}

bool remote_is_exhausted(const struct remote *remote)
{
	return remote->state && remote->state->work > MOST_WORK;
}

static bool open_state(struct remote *remote)
{
	if (remote->state || !remote->pid)
		return remote->state;

	u32 thread = proc_live_thread(remote->pid);

	remote->state = NEW(struct remote_state);
	remote->state->memory = proc_open_file(thread, "mem");
	remote->state->pagemap = proc_open_file(thread, "pagemap");
	remote->state->generation = 1;
	if (remote->state->memory < 0 || remote->state->pagemap < 0) {
		remote_close(remote);
		remote->pid = 0;
	}
	return remote->state;
}

static size_t slot_of(u64 key, size_t slots)
{
	return (key * 0x9e3779b97f4a7c15ULL >> 40) % slots;
}

static size_t read_counted(struct remote_state *state, int fd, void *buffer, size_t size, u64 offset)
{
	ssize_t got = pread(fd, buffer, size, (off_t)offset);

	state->work += WORK_OF_CALL * (1 + size / (2UL * REMOTE_BLOCK));
	return got > 0 ? (size_t)got : 0;
}

static enum page_state state_of_entry(u64 entry)
{
	u64 device = entry & SWAP_DEVICE;

	if (entry & PAGE_IS_PRESENT)
		return PAGE_PRESENT;
	if (!(entry & PAGE_IS_SWAPPED))
		return PAGE_ABSENT;
	return device >= MOST_REAL_DEVICES && device != SWAP_DEVICE ? PAGE_MOVING : PAGE_SWAPPED;
}

static enum page_state state_of_page(struct remote_state *state, u64 address)
{
	u64 page = address / (u64)getpagesize();
	u64 first = page - page % RUN_PAGES;
	struct page_run *run = &state->runs[slot_of(first, CACHED_RUNS)];

	for (bool is_known = run->first_page == first && run->generation == state->generation;;
	     is_known = false) {
		u64 entries[RUN_PAGES] = {0};

		if (!is_known) {
			read_counted(state, state->pagemap, entries, sizeof(entries),
			             first * sizeof(entries[0]));
			*run = (struct page_run){.first_page = first, state->generation};
			for (size_t i = 0; i < RUN_PAGES; i++)
				run->states[i] = state_of_entry(entries[i]);
		}
		if (run->states[page - first] != PAGE_MOVING || state->pauses == MOST_PAUSES)
			return run->states[page - first];
		state->pauses++;
		usleep(PAUSE_US);
	}
}

static bool load_block(struct remote *remote, u64 address, u8 *bytes)
{
	struct remote_state *state = remote->state;
	enum page_state page = state_of_page(state, address);

	if (page == PAGE_PRESENT)
		return read_counted(state, state->memory, bytes, REMOTE_BLOCK,
		                    address - address % REMOTE_BLOCK) == REMOTE_BLOCK;
	state->work += WORK_OF_CALL;
	return page == PAGE_ABSENT && remote->read_file && remote->read_file(remote->context, address, bytes);
}

/* The cached copy of the block that holds the address, or NULL. */
static const u8 *block_of(struct remote *remote, u64 address)
{
	struct remote_state *state = remote->state;
	u64 start = address - address % REMOTE_BLOCK;
	struct cached_block *block = &state->blocks[slot_of(start, CACHED_BLOCKS)];

	if (block->start == start && block->generation == state->generation)
		return block->bytes;
	if (!block->bytes)
		block->bytes = mem_resize(NULL, REMOTE_BLOCK, 1);
	block->start = start;
	block->generation = load_block(remote, address, block->bytes) ? state->generation : 0;
	return block->generation ? block->bytes : NULL;
}

/* As much as is in memory from the address on, in one call and past the cache. */
static size_t read_in_bulk(struct remote_state *state, u64 address, void *buffer, size_t size)
{
	size_t present = 0;

	while (present < size && state_of_page(state, address + present) == PAGE_PRESENT)
		present += REMOTE_BLOCK - (address + present) % REMOTE_BLOCK;
	return present ? read_counted(state, state->memory, buffer, MIN(present, size), address) : 0;
}

/* Returns how many bytes it has read from the address on, which is 0 only if there are none. */
static size_t read_piece(struct remote *remote, u64 address, u8 *buffer, size_t size, bool is_sparse)
{
	size_t piece = MIN(size, REMOTE_BLOCK - address % REMOTE_BLOCK);

	if (address < REMOTE_BLOCK || address > INT64_MAX || remote->state->work++ > MOST_WORK)
		return 0;

	size_t got = size > REMOTE_BLOCK ? read_in_bulk(remote->state, address, buffer, size) : 0;

	if (got)
		return got;

	const u8 *block = block_of(remote, address);

	if (block)
		memcpy(buffer, block + address % REMOTE_BLOCK, piece);
	else if (is_sparse && state_of_page(remote->state, address) == PAGE_ABSENT)
		memset(buffer, 0, piece);
	else
		return 0;
	return piece;
}

static size_t read_pieces(struct remote *remote, u64 address, u8 *buffer, size_t size, bool is_sparse)
{
	size_t done = 0;

	for (size_t got = open_state(remote); got && done < size; done += got)
		got = read_piece(remote, address + done, buffer + done, size - done, is_sparse);
	return done;
}

/* Nearly every read is of a field in a block that is cached. */
size_t remote_read_some(struct remote *remote, u64 address, void *buffer, size_t size)
{
	struct remote_state *state = remote->state;
	u64 into = address % REMOTE_BLOCK;
	const struct cached_block *block =
	        state ? &state->blocks[slot_of(address - into, CACHED_BLOCKS)] : NULL;

	if (!block || size != sizeof(u64) || into + size > REMOTE_BLOCK || block->start != address - into ||
	    block->generation != state->generation || state->work >= MOST_WORK)
		return read_pieces(remote, address, buffer, size, false);
	state->work++;
	memcpy(buffer, block->bytes + into, sizeof(u64));
	return size;
}

size_t remote_read_sparse(struct remote *remote, u64 address, void *buffer, size_t size)
{
	return read_pieces(remote, address, buffer, size, true);
}

u64 remote_resident(struct remote *remote, u64 address, u64 size)
{
	if (!open_state(remote))
		return 0;

	u64 work = remote->state->work;
	u64 resident = 0;

	for (u64 done = 0, piece; done < size; done += piece) {
		piece = MIN(size - done, REMOTE_BLOCK - (address + done) % REMOTE_BLOCK);
		resident += state_of_page(remote->state, address + done) == PAGE_PRESENT ? piece : 0;
	}
	remote->state->work = work;
	return resident;
}
