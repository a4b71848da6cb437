#include "heap/strays.h"

#include "python/arenas.h"

#define MOST_BEFORE 32
#define RUNS_A_RENEWAL 64

struct stray {
	u64 address;
	s64 outside; /* Its references, less those from other strays. */
};

typedef VEC(struct stray) stray_vec;

static void search_block(struct heap_walk *w, u64 block, u32 size, stray_vec *strays)
{
	const struct py_reader *py = w->types->py;
	struct heap_object object;

	for (u32 at = 0; at <= MOST_BEFORE && at < size; at += 16)
		if (is_marked(&w->marks, block + at))
			return;

	u32 start = size > DEBUG_HEADER && (remote_word(py->memory, block + 8) | 0xff) == DEBUG_MARK
	                    ? DEBUG_HEADER
	                    : 0;

	for (u32 at = start; at <= start + MOST_BEFORE && at + (u32)py->table->walk.object_size <= size;
	     at += 16) {
		if (is_marked(&w->marks, block + at))
			return;
		if (!heap_object_at(w->types, block + at, &object) || object.type->before != at - start)
			continue;
		/* A str that is all ASCII is smaller than its type says. */
		if (at + object.type->size <= size || object.type->form == FORM_STR)
			vec_push(strays, (struct stray){block + at, (s64)object.references});
		return;
	}
}

static void list_runs(struct heap_walk *w, const struct runtime *runtime, block_run_vec *runs)
{
	const struct py_reader *py = w->types->py;
	arena_vec arenas = {0};

	remote_renew(py->memory);
	if (py->table->free_threaded)
		mimalloc_list_pages(py, py_main_interpreter(py, runtime->walk.interpreters), MIMALLOC_HEAPS,
		                    runs);
	else
		arenas_read(runtime, py, &arenas);
	vec_for(arena, &arenas) {
		remote_renew(py->memory);
		for (u32 n = 0; arena_pool(py, arena, n); n++) {
			struct pool pool = pool_at(py, arena_pool(py, arena, n));

			if (pool.block_size)
				vec_push(runs, pool_blocks(arena_pool(py, arena, n), pool));
		}
	}
	vec_free(&arenas);
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct stray *)a)->address, ((const struct stray *)b)->address);
}

static void find_strays(struct heap_walk *w, const struct runtime *runtime, stray_vec *strays)
{
	block_run_vec runs = {0};

	list_runs(w, runtime, &runs);
	w->census->has_pools = runs.len;
	for (size_t i = 0; i < runs.len; i++) {
		const struct block_run *run = &runs.items[i];

		if (i % RUNS_A_RENEWAL == 0)
			remote_renew(w->types->py->memory);
		w->census->footprint.of[FOOTPRINT_FREE] +=
		        (u64)(run->count - MIN(run->used, run->count)) * run->block_size;
		for (u64 n = 0; run->used && n < run->count; n++)
			search_block(w, run->start + n * run->block_size, run->block_size, strays);
	}
	vec_sort(strays, by_address);
	vec_free(&runs);
}

/* Large objects are in no pool. Those with one reference count as part of their referrer. */
static void discount_references(struct heap_walk *w, u64 referrer, stray_vec *strays,
                                struct object_marks *large)
{
	address_vec open = {0};
	struct heap_object object;

	vec_push(&open, referrer);
	while (open.len) {
		bool has_more = heap_object_at(w->types, open.items[--open.len], &object);

		for (u32 part = 0; has_more && w->steps_left; part++) {
			has_more = references_of(&w->referrer, &object, false, part);
			w->steps_left -= MIN(w->steps_left, w->referrer.found.len + 1);
			vec_for(found, &w->referrer.found) {
				size_t after = is_marked(&w->marks, found->address)
				                       ? 0
				                       : vec_count_up_to(strays, address, found->address);
				struct heap_object other;

				if (after && strays->items[after - 1].address == found->address) {
					strays->items[after - 1].outside--;
				} else if (found->step != STEP_GUESS &&
				           !is_marked(&w->marks, found->address) &&
				           !is_marked(large, found->address) &&
				           heap_object_at(w->types, found->address, &other) &&
				           other.references == 1) {
					mark_object(large, found->address);
					vec_push(&open, found->address);
				}
			}
		}
	}
	vec_free(&open);
}

static void walk_from(struct heap_walk *w, const stray_vec *strays, const char *name, bool only_held)
{
	u32 place = places_other(w->places, name);

	vec_for(stray, strays) {
		if ((only_held && stray->outside <= 0) || is_marked(&w->marks, stray->address))
			continue;
		w->referrer.found.len = 0;
		vec_push(&w->referrer.found, (struct reference){stray->address, .step = STEP_GUESS});
		walk_add_found(w, place);
	}
	walk_stage(w);
}

void strays_walk(struct heap_walk *w, const struct runtime *runtime)
{
	SCOPED(object_marks_free) struct object_marks large = OBJECT_MARKS;
	stray_vec strays = {0};

	find_strays(w, runtime, &strays);
	for (size_t i = 0; i < strays.len; i++) {
		if (i % RUNS_A_RENEWAL == 0)
			remote_renew(w->types->py->memory);
		discount_references(w, strays.items[i].address, &strays, &large);
	}
	walk_from(w, &strays, "[no holder found]", true);
	walk_from(w, &strays, "[cycles that await the collector]", false);
	vec_free(&strays);
}
