/* Prints the address and the name of each built-in that a file's method tables give. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "naming/method_tables.h"

int main(int argc, char **argv)
{
	SCOPED(image_close) struct image image;
	SCOPED(builtins_free) struct builtins builtins = {0};

	if (!image_open(&image, argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1))
		return 1;
	method_tables_read(&builtins, &image);
	hashmap_for(u64, entry, &builtins.by_address) {
		u64 address = *(const u64 *)hashmap_key(&builtins.by_address, entry);

		if (builtins_find(&builtins, address))
			printf("%" PRIu64 " %s\n", address, builtins_find(&builtins, address));
	}
	return 0;
}
