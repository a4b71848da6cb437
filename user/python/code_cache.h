/* One process's code objects, by the tags that the walker gives them. */
#pragma once

#include "base/hashmap.h"
#include "bpf/contract.h"
#include "python/line_table.h"
#include "python/objects.h"

#define CODE_MAX_LINE_TABLE (4U << 20)
/* Code objects may share one huge line table, so a single sample could bring gigabytes before any ageing. */
#define CODE_MAX_GENERATION (32U << 20)

struct py_code {
	char *name; /* NULL if it could not be read. */
	char *file; /* Likewise. */
	u8 *lines;
	line_index bookmarks;
	u64 address; /* With the next two, enough to work out its tag again. */
	u64 salt;
	u64 code_type;
	u64 confirmed_at; /* It was still at its address then. */
	u32 lines_size;
	u32 first_line;
	u32 version; /* 0 where CPython has none. */
	u8 line_format;
	bool has_all_lines;
	bool is_replaced; /* Other code has been seen at its address. */
};

/* Two generations: after the walker is given a new salt, samples with the old tags may still arrive. */
struct code_cache {
	struct hashmap young;
	struct hashmap old;
	struct hashmap by_address; /* The young tag last sent for each, by the address and its salt. */
	size_t young_bytes;
	size_t old_bytes;
};

void code_cache_init(struct code_cache *cache);
void code_cache_free(struct code_cache *cache);
/* Drops the old generation and starts a new one. */
void code_cache_age(struct code_cache *cache);

/* Reads from the process whatever the event lacks, if the code object is still the same one. */
void code_cache_add(struct code_cache *cache, const struct code_event *event, size_t size,
                    const struct py_reader *py);
/* NULL if its event was lost or found no room. Valid until the cache changes. */
struct py_code *code_cache_find(const struct code_cache *cache, u64 tag);
/* 0 if it is not known. */
u32 code_line(const struct py_code *code, s32 offset);
/* Whether it only stands for a function that Nuitka has compiled, and has no lines. Known from 3.10. */
bool code_is_compiled(const struct py_code *code);
/* Whether its file's path ends so, and it is that function or method; NULL is any. Accepts no code. */
bool code_is(const struct py_code *code, const char *file, const char *function);
