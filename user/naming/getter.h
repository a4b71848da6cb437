/*
 * Finds variables that stripping has left without a name, by working out what a small exported function
 * that reads them would return. Nothing is executed.
 */
#pragma once

#include "binary/symtab.h"

enum origin {
	ORIGIN_UNKNOWN,
	ORIGIN_CONSTANT,          /* Or a virtual address in the file. */
	ORIGIN_THREAD,            /* The thread pointer. */
	ORIGIN_TLS_OFFSET,        /* The offset from the thread pointer that GOT slot `slot` holds. */
	ORIGIN_TLS_INITIAL,       /* The thread pointer plus that. */
	ORIGIN_TLS_MODULE,        /* What __tls_get_addr() gives for the pair at `slot`. */
	ORIGIN_DESCRIPTOR_OFFSET, /* What the TLS descriptor at `slot` gives. */
	ORIGIN_TLS_DESCRIPTOR,    /* The thread pointer plus that. */
};

#define GETTER_MAX_LOADS 2

/* origin + offsets[0]; then, for each load, the word there plus the next offset. */
struct expression {
	enum origin origin;
	u64 slot;
	u32 loads;
	u64 offsets[GETTER_MAX_LOADS + 1];
};

struct getter_source {
	const struct image *image;
	struct symtab *dynamic;
	const relocation_vec *relocations;
};

/*
 * What the function returns when its argument is 0: the first result found that involves a load. If it
 * passes a global variable's value to another function instead, that value.
 */
struct expression getter_trace(const struct getter_source *source, u64 function);
