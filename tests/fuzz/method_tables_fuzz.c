/* The names of an extension's built-ins. */
#include "fuzz.h"

#include "naming/method_tables.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	SCOPED(image_close) struct image image;

	if (!image_open_memory(&image, data, size))
		return 0;

	SCOPED(builtins_free) struct builtins builtins = {0};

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
	return 0;
}
