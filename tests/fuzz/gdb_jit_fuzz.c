/* A process's list of generated code. The input is its memory, which starts with the list's head. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "naming/demangle.h"
#include "process/gdb_jit.h"

/* As in seeds.py. */
#define BASE 0x10000000ULL
#define SIZE 0x10000

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static u8 *memory;
	static struct remote self;
	SCOPED(symbols_free) struct symbols symbols;
	SCOPED(unwind_table_free) struct unwind_table table;

	if (!memory) {
		memory = mmap((void *)BASE, SIZE, PROT_READ | PROT_WRITE,
		              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
		self = REMOTE((u32)getpid());
		assert(memory == (u8 *)BASE);
	}
	memset(memory, 0, SIZE);
	memcpy(memory, data, MIN(size, SIZE));
	gdb_jit_read(&self, (u64[]){BASE}, 1, (struct address_range){BASE, BASE + SIZE}, &symbols, &table);
	check_unwind_table(&table);
	vec_for(symbol, &symbols.list) {
		assert(symbols_find(&symbols, symbol->address) == symbol);
		free(demangle(symbols_name(&symbols, symbol)));
	}
	return 0;
}
