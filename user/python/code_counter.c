#include "python/code_counter.h"

#include "python/dicts.h"

/* Include/internal/pycore_function.h: each slot is a function and its code. */
#define CACHE_SLOTS 4096
#define SLOT_WORDS 2
#define INTERPRETER_WORDS (40U << 10)
#define FIRST_SEARCH 4
#define MOST_WITNESSES 16
#define ENOUGH_WITNESSES 3

/* The position of the word before the cache, if the code object is in that. */
static size_t testify(const u64 *words, size_t count, const struct py_code *code)
{
	size_t before = code->version % CACHE_SLOTS * SLOT_WORDS + SLOT_WORDS;

	for (size_t at = before; at < count; at++)
		if (words[at] == code->address && words[at - before] > code->version &&
		    words[at - before] <= UINT32_MAX)
			return at - before;
	return 0;
}

bool code_counter_search(struct runtime *runtime, const struct code_cache *codes, struct remote *memory)
{
	const struct py_table *table = &runtime->interpreter->table;
	u64 met = ++runtime->codes_met;

	if (met < FIRST_SEARCH || met & (met - 1) || runtime->counter_offset || table->published_size < 0 ||
	    table->free_threaded || !runtime_layout(runtime).has.code_versions)
		return false;

	SCOPED(mem_release) u64 *words = mem_resize(NULL, INTERPRETER_WORDS, sizeof(*words));
	u64 interpreter = py_main_interpreter(&(struct py_reader){memory, table}, runtime->walk.interpreters);
	size_t count = remote_read_sparse(memory, interpreter, words, INTERPRETER_WORDS * sizeof(*words)) /
	               sizeof(*words);
	size_t asked = 0;
	size_t agreeing = 0;
	size_t found = 0;

	hashmap_for(struct py_code, code, &codes->young) {
		size_t place = code->version && asked++ < MOST_WITNESSES ? testify(words, count, code) : 0;

		if (place && found && place != found)
			return false;
		found = place ? place : found;
		agreeing += place != 0;
	}
	if (agreeing < ENOUGH_WITNESSES)
		return false;
	runtime->counter_offset = found * sizeof(*words);
	return true;
}
