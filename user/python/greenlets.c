#include "python/greenlets.h"

#include "python/dicts.h"
#include "python/mimalloc.h"

/* What the classes' sizes have been in any release, with room to spare, and by how much they differ. */
#define SMALLEST_STATE 128
#define SIZE_SPREAD 64
/* A pool can change its size of block and leave its arena's entry as it was, so each listing also surveys so
 * many arenas in turn. */
#define SURVEYS_IN_TURN 4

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

void greenlet_census_free(struct greenlet_census *census)
{
	vec_free(&census->arenas);
	vec_free(&census->surveys);
}

static bool may_hold_states(const struct greenlet_census *census, u32 size)
{
	if (census->sizes[1])
		return size == census->sizes[0] || size == census->sizes[1];
	return census->sizes[0] ? size + SIZE_SPREAD - census->sizes[0] <= 2 * SIZE_SPREAD
	                        : size >= SMALLEST_STATE;
}

static bool has_changed(const struct arena *before, const struct arena *now)
{
	return before->address != now->address || before->carved_to != now->carved_to ||
	       before->free_pools != now->free_pools || before->first_free_pool != now->first_free_pool;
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

/* Returns whether they have a size that states may have. */
static bool list_blocks(struct greenlet_census *census, const struct py_reader *py, struct block_run run,
                        address_vec *states)
{
	if (!may_hold_states(census, run.block_size))
		return false;

	SCOPED(mem_release) u64 *words = mem_resize(NULL, run.count + 1UL, run.block_size);
	size_t size = remote_read_sparse(py->memory, run.start, words, (size_t)run.count * run.block_size);

	for (u32 block = 0; block + run.block_size <= size; block += run.block_size) {
		bool has_header =
		        run.block_size > DEBUG_HEADER && (words[block / 8 + 1] | 0xff) == DEBUG_MARK;
		u32 at = block + (has_header ? DEBUG_HEADER : 0);

		if (is_vtable(census, py, words[at / 8], run.block_size))
			vec_push(states, run.start + at);
	}
	return true;
}

/* Returns whether there are any pages. */
static bool list_pages(struct greenlet_census *census, const struct runtime *runtime,
                       const struct py_reader *py, address_vec *states)
{
	block_run_vec pages = {0};

	mimalloc_list_pages(py, py_main_interpreter(py, runtime->walk.interpreters), 1, &pages);

	bool has_any = pages.len;

	remote_renew(py->memory);
	vec_for(page, &pages)
		list_blocks(census, py, *page, states);
	vec_free(&pages);
	return has_any && !remote_is_exhausted(py->memory);
}

/*
 * A forged table can list a million arenas that are one, or none. So a pool counts only under the entry that
 * it names itself, and only an arena with such a pool earns the reader a new allowance of work.
 */
static void list_arena(struct greenlet_census *census, const struct py_reader *py, size_t index,
                       address_vec *states)
{
	const struct arena *arena = &census->arenas.items[index];
	struct arena_survey *survey = &census->surveys.items[index];
	bool is_due = has_changed(&survey->seen, arena) || index - census->next_in_turn < SURVEYS_IN_TURN;
	bool is_real = false;
	u64 address;

	survey->seen = *arena;
	for (u32 n = 0; (address = arena_pool(py, arena, n)); n++) {
		if (!is_due && !survey->is_candidate[n])
			continue;

		struct pool pool = pool_at(py, address);
		bool is_own = pool.block_size && pool.arena == index;

		survey->is_candidate[n] =
		        is_own && list_blocks(census, py, pool_blocks(address, pool), states);
		is_real |= is_own;
	}
	if (is_real)
		remote_renew(py->memory);
}

bool greenlets_list(struct greenlet_census *census, const struct runtime *runtime, const struct py_reader *py,
                    address_vec *states)
{
	states->len = 0;
	if (py->table->free_threaded)
		return list_pages(census, runtime, py, states);

	bool has_arenas = arenas_read(runtime, py, &census->arenas);

	while (census->arenas.len && !vec_last(&census->arenas).address)
		census->arenas.len--;
	remote_renew(py->memory);
	for (size_t i = 0; i < census->arenas.len && !remote_is_exhausted(py->memory); i++) {
		vec_cover(&census->surveys, i);
		list_arena(census, py, i, states);
	}
	census->next_in_turn += SURVEYS_IN_TURN;
	if (census->next_in_turn >= census->arenas.len)
		census->next_in_turn = 0;
	return has_arenas;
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
			parked->frame = py_field(py, *top, py->table->frame_object_frame);
		return true;
	}
	return false;
}
