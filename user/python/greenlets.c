#include "python/greenlets.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#define LARGEST_POOL 16384
#define POOL_HEADER 48
/* What the classes' sizes have been in any release, with room to spare, and by how much they differ. */
#define SMALLEST_STATE 128
#define LARGEST_STATE 512
#define SIZE_SPREAD 64
#define BATCH 512
#define BATCHES_A_STEP 16
#define PAGE_IS_PRESENT (1ULL << 63)
/* Reserved address space, and no heap. */
#define LARGEST_REGION (256ULL << 30)

/* Among which words of a state PythonState::_top_frame is. These fields of StackState lie so far before it.
 */
enum {
	FIRST_FRAME_WORD = 7,
	STATE_WORDS = 16
};
enum {
	STACK_START = 6,
	STACK_STOP = 5,
	STACK_COPY = 4,
	STACK_SAVED = 3
};

/* The end of a pool_header, whose last field tells a pool from other memory. */
#define POOL_SIZES_AT 36
struct pool_sizes {
	u32 size_index;
	u32 next_offset;
	u32 max_next_offset;
};

void greenlet_census_free(struct greenlet_census *census)
{
	vec_free(&census->pools);
	vec_free(&census->found);
}

static u32 pool_size(const struct py_reader *py)
{
	return py->table->minor >= 10 ? LARGEST_POOL : 4096;
}

/* 0 unless it is a pool. Blocks are multiples of 16 bytes, or before 3.8 perhaps of 8. */
static u32 block_size(const struct py_reader *py, const struct pool_sizes *sizes)
{
	u32 size = pool_size(py) - sizes->max_next_offset;

	return size <= LARGEST_STATE &&
	                       (size == 16 * (sizes->size_index + 1) || size == 8 * (sizes->size_index + 1))
	               ? size
	               : 0;
}

static bool may_hold_states(const struct greenlet_census *census, u32 size)
{
	if (census->sizes[1])
		return size == census->sizes[0] || size == census->sizes[1];
	return census->sizes[0] ? size + SIZE_SPREAD - census->sizes[0] <= 2 * SIZE_SPREAD
	                        : size >= SMALLEST_STATE;
}

/* Reading a page that is not in memory would bring it in. */
static void survey_batch(struct greenlet_census *census, const struct py_reader *py, int pagemap, u64 start,
                         size_t count)
{
	u64 page = (u64)getpagesize();
	u64 flags[BATCH * LARGEST_POOL / 4096 + 1] = {0};
	struct iovec places[BATCH];
	struct pool_sizes sizes[BATCH];
	size_t present = 0;

	if (pread(pagemap, flags, (count * pool_size(py) / page + 1) * 8, (off_t)(start / page * 8)) <= 0)
		return;
	for (u64 pool = start; pool < start + count * pool_size(py); pool += pool_size(py))
		if (flags[pool / page - start / page] &
		    PAGE_IS_PRESENT) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			places[present++] = (struct iovec){(void *)(pool + POOL_SIZES_AT), sizeof(sizes[0])};

	ssize_t got = present ? process_vm_readv((pid_t)py->memory->pid,
	                                         &(struct iovec){sizes, sizeof(sizes)}, 1, places, present, 0)
	                      : 0;

	for (size_t i = 0; i < present && (ssize_t)((i + 1) * sizeof(sizes[0])) <= got; i++) {
		u32 size = block_size(py, &sizes[i]);

		census->has_seen_pools |= size != 0;
		if (size && may_hold_states(census, size))
			vec_push(&census->found, (u64)places[i].iov_base - POOL_SIZES_AT);
	}
}

bool greenlet_census_step(struct greenlet_census *census, const struct py_reader *py)
{
	SCOPED(mem_release) char *maps_path = mem_format("/proc/%u/maps", py->memory->pid);
	SCOPED(mem_release) char *pagemap_path = mem_format("/proc/%u/pagemap", py->memory->pid);
	SCOPED(fd_release) int pagemap = open(pagemap_path, O_RDONLY | O_CLOEXEC);
	SCOPED(mem_release) char *line = NULL;
	FILE *maps = fopen(maps_path, "re");
	u64 size = pool_size(py);
	u64 left = (u64)BATCH * BATCHES_A_STEP;

	for (size_t room = 0; maps && left && getline(&line, &room, maps) > 0;) {
		char *rest;
		u64 start = strtoull(line, &rest, 16);
		u64 end = strtoull(rest + 1, &rest, 16) & -size;

		if (!strstr(rest, " rw-p 00000000 00:00 0") || end - start > LARGEST_REGION)
			continue;
		for (u64 at = MAX((start + size - 1) & -size, census->cursor); at < end && left;
		     at = census->cursor) {
			size_t count = MIN(MIN((end - at) / size, BATCH), left);

			survey_batch(census, py, pagemap, at, count);
			census->cursor = at + count * size;
			left -= count;
		}
	}
	if (maps)
		fclose(maps);
	if (!left)
		return false;
	vec_free(&census->pools);
	census->pools = census->found;
	census->found = (address_vec){0};
	census->cursor = 0;
	return true;
}

/* A vtable lies just after its file's code, and points into that. A free block has lost its first word. */
static bool is_vtable(struct greenlet_census *census, const struct py_reader *py, u64 word, u32 size)
{
	u64 code_size = census->code_end - census->code_start;
	size_t known = census->vtables[0] ? 1 : 0;

	if (word && (word == census->vtables[0] || word == census->vtables[1]))
		return true;
	if (census->vtables[1] || word - census->code_start > code_size + (4U << 20) ||
	    remote_word(py->memory, word) - census->code_start >= code_size ||
	    remote_word(py->memory, word + 8) - census->code_start >= code_size ||
	    remote_word(py->memory, word - 16))
		return false;
	census->vtables[known] = word;
	census->sizes[known] = size;
	return true;
}

void greenlets_list(struct greenlet_census *census, const struct py_reader *py, address_vec *states)
{
	u64 words[LARGEST_POOL / 8];
	struct pool_sizes sizes;

	states->len = 0;
	vec_for(pool, &census->pools) {
		if (!remote_read(py->memory, *pool, words, pool_size(py)))
			continue;
		memcpy(&sizes, (const u8 *)words + POOL_SIZES_AT, sizeof(sizes));

		u32 size = block_size(py, &sizes);

		for (u32 at = POOL_HEADER; size && at < sizes.next_offset && at <= sizes.max_next_offset;
		     at += size)
			if (is_vtable(census, py, words[at / 8], size))
				vec_push(states, *pool + at);
	}
}

u64 greenlet_state(const struct py_reader *py, u64 object)
{
	/* After its weak references and its dict. */
	return py_word(py, object, 2);
}

/* Releases have moved the fields, but not apart. */
bool greenlet_read(const struct py_reader *py, u64 state, struct parked_greenlet *parked)
{
	u64 words[STATE_WORDS];

	if (!remote_read(py->memory, state, words, sizeof(words)))
		return false;
	for (const u64 *top = words + FIRST_FRAME_WORD; top < words + STATE_WORDS; top++) {
		if (!top[-STACK_START] || top[-STACK_START] >= top[-STACK_STOP] ||
		    top[-STACK_SAVED] > top[-STACK_STOP] - top[-STACK_START] || !py_is(py, *top, "frame"))
			continue;
		*parked = (struct parked_greenlet){*top, top[-STACK_START], top[-STACK_COPY],
		                                   top[-STACK_SAVED]};
		if (py->table->walk.has.interpreter_frames)
			parked->frame = remote_word(py->memory, *top + (u64)py->table->frame_object_frame);
		return true;
	}
	return false;
}
