/*
 * The GDB JIT interface. A compiler in the process, such as numba's LLVM, keeps a list of ELF objects in
 * memory that describe the code which it has generated. The variable __jit_debug_descriptor heads the list.
 */
#pragma once

#include "binary/symbols.h"
#include "process/remote.h"

/* Only so many of the newest objects are looked at. */
#define GDB_JIT_MAX_OBJECTS 16384

/* The virtual address of that variable in a file, or 0. */
u64 gdb_jit_descriptor(const struct image *image);

/* Gives the names and the rules of the code in the range, whose start is the table's base. Never fails. */
void gdb_jit_read(struct remote *memory, const u64 *descriptors, size_t count, struct address_range range,
                  struct symbols *symbols, struct unwind_table *table);
