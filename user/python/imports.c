#include "python/imports.h"

#include "python/dicts.h"

#define PAUSE (50 * NS_PER_MS)

bool imports_update(struct imports *imports, const struct py_reader *py, u64 modules, u64 now)
{
	u64 count = py_word(py, modules, 0);
	py_item_vec items = {0};

	imports->is_behind = count != imports->modules_seen && now < imports->next_look;
	if (count == imports->modules_seen || imports->is_behind)
		return false;
	imports->modules_seen = count;
	imports->next_look = now + PAUSE;
	py_dict_items(py, modules, PY_MAX_DICT_ENTRIES, &items);
	vec_for(item, &items) {
		char name[32] = {0};

		remote_read_some(py->memory, item->key + (u64)py->table->walk.str_ascii_data, name,
		                 sizeof(name) - 1);
		imports->has_trio |= strcmp(name, "trio._core._run") == 0;
		imports->has_threads_for_tasks |= strcmp(name, "concurrent.futures.thread") == 0 ||
		                                  strcmp(name, "anyio._backends._asyncio") == 0;
		if (strcmp(name, "twisted.internet.reactor") == 0)
			imports->unfollowed = "Twisted's Deferreds and coroutines";
		else if (strcmp(name, "curio.kernel") == 0)
			imports->unfollowed = "Curio's tasks";
		else if (!imports->unfollowed && strcmp(name, "tornado.gen") == 0)
			imports->unfollowed = "generators that run under Tornado's gen.coroutine";
	}
	vec_free(&items);
	return true;
}
