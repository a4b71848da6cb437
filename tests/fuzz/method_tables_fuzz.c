/* The names of an extension's built-ins. */
#include "fuzz.h"

#include "binary/method_tables.h"
#include "binary/tail_calls.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	SCOPED(image_close) struct image image;

	if (!image_open_memory(&image, data, size))
		return 0;

	SCOPED(builtins_free) struct builtins builtins = {0};
	SCOPED(unwind_table_free) struct unwind_table table;
	tail_call_vec calls = {0};

	method_tables_expected(&image);
	method_tables_read(&builtins, &image);
	/* Whatever a file claims, it names only its own code, and only with identifiers. */
	hashmap_for(u64, entry, &builtins.by_address) {
		u64 address = *(const u64 *)hashmap_key(&builtins.by_address, entry);
		const char *name = builtins_find(&builtins, address);

		assert(image_segment_at(&image, address)->p_flags & PF_X);
		assert(!name ||
		       strspn(name, "_.-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") ==
		               strlen(name));
	}
	unwind_table_build(&table, &image);
	tail_calls_find(&calls, &image, &table, &(struct symbols){0}, &builtins);
	vec_for(call, &calls)
		assert(tail_calls_jump_to(&calls, call->helper) == call->jump &&
		       unwind_table_function(&table, call->jump));
	vec_free(&calls);
	return 0;
}
