/*
 * Turns .eh_frame into unwind rules. libdw splits it into entries; the instructions are run here, in
 * one pass. libdw's own evaluator restarts an entry for each row, which is quadratic, and takes six
 * times as long on libc, libstdc++ and python3. tests/unit/cfi_test.c checks every row against it.
 */
#pragma once

#include "base/cursor.h"
#include "bpf/contract.h"

struct cfi_visitor {
	/* Called for each FDE. `is_bare` means that it has no instructions of its own. */
	void (*function)(void *context, u64 start, u64 end, bool is_bare);
	/* Then for each of its rows, in rising order. Return false to stop for good. */
	bool (*row)(void *context, u64 address, const struct unwind_rule *rule);
	void *context;
};

/* `address` is where the section is loaded. Entries that cannot be parsed are skipped. */
void cfi_parse(const u8 *section, size_t size, u64 address, const struct cfi_visitor *visitor);
/*
 * The same for one FDE, given the whole of its CIE. `fde` is what follows its length and its pointer to the
 * CIE, and is loaded at `address`. Returns false once the visitor has had enough.
 */
bool cfi_parse_fde(struct cursor cie, struct cursor fde, u64 address, const struct cfi_visitor *visitor);

/* Reads a pointer in one of the DW_EH_PE encodings; `address` is that of the cursor's next byte. */
u64 cfi_read_pointer(struct cursor *in, u8 encoding, u64 address);
