#include "python/code_cache.h"

#include "base/text.h"

#include "base/cursor.h"

struct part {
	byte_vec raw;
	u8 width;
	bool whole;
};

void code_cache_init(struct code_cache *cache)
{
	*cache = (struct code_cache){.young = HASHMAP(u64, struct py_code),
	                             .old = HASHMAP(u64, struct py_code),
	                             .by_address = HASHMAP(u64[2], u64)};
}

static void free_generation(struct hashmap *generation)
{
	hashmap_for(struct py_code, code, generation) {
		free(code->name);
		free(code->file);
		free(code->lines);
		vec_free(&code->bookmarks);
	}
	hashmap_free(generation);
}

void code_cache_free(struct code_cache *cache)
{
	free_generation(&cache->young);
	free_generation(&cache->old);
	hashmap_free(&cache->by_address);
}

void code_cache_age(struct code_cache *cache)
{
	free_generation(&cache->old);
	hashmap_free(&cache->by_address);
	cache->old = cache->young;
	cache->young = HASHMAP(u64, struct py_code);
	cache->old_bytes = cache->young_bytes;
	cache->young_bytes = 0;
}

static bool still_there(const struct code_event *event, const struct py_reader *py)
{
	const struct py_layout *layout = &py->table->walk;
	const s32 fields[PART_COUNT] = {layout->code_name, layout->code_file, layout->code_lines};

	remote_refresh(py->memory);

	bool same = py_type(py, event->address) == event->code_type &&
	            (u32)py_field(py, event->address, layout->code_first_line) == event->first_line &&
	            (!event->version ||
	             (u32)py_field(py, event->address, layout->code_version) == event->version);

	for (int i = 0; i < PART_COUNT; i++)
		same &= remote_word(py->memory, event->address + (u64)fields[i]) == event->parts[i].object;
	return same;
}

/* Every part is read again, and must begin as BPF saw it: without co_version, pointers prove little. */
static void complete(struct part *parts, const struct code_event *event, const struct py_reader *py)
{
	struct part read[PART_COUNT] = {0};
	bool same = true;

	for (int i = 0; i < PART_COUNT && same; i++) {
		size_t limit = i == PART_LINES ? CODE_MAX_LINE_TABLE : PY_MAX_TEXT_BYTES;

		read[i].width = py_read_raw(py, event->parts[i].object, i == PART_LINES, limit, &read[i].raw);
		read[i].whole = i != PART_LINES || read[i].raw.len < limit;
		same = read[i].width &&
		       (!parts[i].width || read[i].raw.len == MIN(event->parts[i].size, limit)) &&
		       read[i].raw.len >= parts[i].raw.len &&
		       memcmp(read[i].raw.items, parts[i].raw.items, parts[i].raw.len) == 0;
	}
	same = same && still_there(event, py);
	for (int i = 0; i < PART_COUNT; i++) {
		vec_free(same ? &parts[i].raw : &read[i].raw);
		if (same)
			parts[i] = read[i];
	}
}

static char *text_of(const struct part *part)
{
	if (!part->width || (!part->whole && !part->raw.len))
		return NULL;

	char *text = py_decode(part->raw.items, part->raw.len, part->width);

	if (part->whole)
		return text;

	SCOPED(mem_release) char *start = text;

	return mem_format("%s...", start);
}

static void take_address(struct code_cache *cache, const struct code_event *event)
{
	u64 *tag = hashmap_put(&cache->by_address, (u64[]){event->address, event->salt});
	struct py_code *earlier = hashmap_find(&cache->young, tag);

	if (earlier)
		earlier->is_replaced = true;
	*tag = event->tag;
}

void code_cache_add(struct code_cache *cache, const struct code_event *event, size_t size,
                    const struct py_reader *py)
{
	struct cursor in = cursor_over(event + 1, size - sizeof(*event));
	struct part parts[PART_COUNT] = {0};
	bool whole = true;

	if (cache->young_bytes > CODE_MAX_GENERATION || hashmap_find(&cache->young, &event->tag))
		return;
	for (int i = 0; i < PART_COUNT; i++) {
		struct cursor sent = cursor_split(&in, event->parts[i].sent);

		vec_append(&parts[i].raw, sent.at, sent.left);
		parts[i].width = event->parts[i].width;
		parts[i].whole = parts[i].width && sent.left == event->parts[i].size;
		whole &= parts[i].whole;
	}
	if (!whole && event->address)
		complete(parts, event, py);
	if (event->address)
		take_address(cache, event);

	struct py_code *code = hashmap_put(&cache->young, &event->tag);

	*code = (struct py_code){
	        .name = text_of(&parts[PART_NAME]),
	        .file = text_of(&parts[PART_FILE]),
	        .lines = mem_copy(parts[PART_LINES].raw.items, parts[PART_LINES].raw.len),
	        .address = event->address,
	        .salt = event->salt,
	        .code_type = event->code_type,
	        .lines_size = (u32)parts[PART_LINES].raw.len,
	        .first_line = event->first_line,
	        .version = event->version,
	        .line_format = (u8)py->table->line_format,
	        .has_all_lines = parts[PART_LINES].whole,
	};
	line_table_index(code->line_format, code->lines, code->lines_size, code->first_line,
	                 &code->bookmarks);
	/* With what the allocator and the map add. */
	cache->young_bytes += 4 * sizeof(*code);
	for (int i = 0; i < PART_COUNT; i++) {
		cache->young_bytes += parts[i].raw.len;
		vec_free(&parts[i].raw);
	}
}

struct py_code *code_cache_find(const struct code_cache *cache, u64 tag)
{
	struct py_code *code = hashmap_find_words(&cache->young, tag, tag);

	return code ? code : hashmap_find(&cache->old, &tag);
}

u32 code_line(const struct py_code *code, s32 offset)
{
	/* The newer formats say where they end, so their beginning alone can be trusted. */
	if (!code->has_all_lines && code->line_format < PY_LINES_RANGES)
		return 0;

	struct line line = line_index_find(&code->bookmarks, code->line_format, code->lines, code->lines_size,
	                                   code->first_line, offset);

	/* A module's first instruction is on line 0. */
	return line.number || line.artificial ? line.number : code->first_line;
}

/*
 * Up to 3.11 Nuitka's code objects have an empty line table. Later ones have that of a one-line function that
 * raises an error (makeCodeObject in CompiledFrameType.c), which is known by its columns: the message lies
 * from 32 to 65, and the statement from 13 to 66.
 */
bool code_is_compiled(const struct py_code *code)
{
	static const u8 message[] = {0xd0, 32, 65};
	static const u8 statement[] = {0xd0, 13, 66};
	size_t size = code->lines_size;

	if (!code->has_all_lines || code->line_format < PY_LINES_RANGES)
		return false;
	return !size || (size <= 20 && memmem(code->lines, size, message, sizeof(message)) &&
	                 memcmp(code->lines + size - sizeof(statement), statement, sizeof(statement)) == 0);
}

bool code_is(const struct py_code *code, const char *file, const char *function)
{
	if (!code || !code->name || !code->file || !text_ends_with(code->file, file))
		return false;

	const char *dot = strrchr(code->name, '.');

	return !function || strcmp(dot ? dot + 1 : code->name, function) == 0;
}
