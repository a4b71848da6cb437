#include "binary/tail_calls.h"

#include "binary/file_window.h"
#include "binary/instruction.h"
#include "binary/static_data.h"

#define MAX_CODE (16U << 20)
/* Two bytes look like a jump far too often, unless they end their function. */
#define SHORTEST_SURE_JUMP 4

/* What is known of one function, by its position in the unwind table. */
struct arrivals {
	u64 jump;
	const char *builtin;
	bool is_pointed_at;
	bool has_others; /* Something else may lead to it from a call through a pointer. */
};

struct scan {
	const struct unwind_table *table;
	const struct symbols *symbols;
	const struct builtins *builtins;
	struct arrivals *arrivals;
};

/* NULL unless a function starts there. */
static struct arrivals *arrivals_at(const struct scan *s, u64 address)
{
	const struct function_extent *function = unwind_table_function(s->table, address);

	return function && s->table->base + function->start == address
	               ? &s->arrivals[function - s->table->functions.items]
	               : NULL;
}

static void scan_function(const struct scan *s, u64 start, const u8 *code, size_t size)
{
	const char *builtin = builtins_find(s->builtins, start);

	/* The C API is called by name, unless some table holds it. */
	if (!builtin && symbols_find(s->symbols, start) && !arrivals_at(s, start)->is_pointed_at)
		return;
	for (size_t at = 0; at < size; at++) {
		s64 distance;
		size_t length = instruction_may_jump(code + at, size - at, &distance);
		struct arrivals *to = length && at + (u64)distance >= size
		                              ? arrivals_at(s, start + at + (u64)distance)
		                              : NULL;

		if (!to || (builtin && to->builtin && strcmp(builtin, to->builtin) == 0))
			continue;
		to->has_others |= !builtin || to->builtin;
		to->builtin = builtin;
		to->jump = length >= SHORTEST_SURE_JUMP || at + length == size ? start + at : 0;
	}
}

static void note_pointers(const struct scan *s, const struct image *image)
{
	SCOPED(static_data_free) struct static_data data;

	static_data_load(&data, image);
	vec_for(word, &data.words) {
		struct arrivals *to = *word > s->table->base ? arrivals_at(s, *word) : NULL;

		if (to)
			to->is_pointed_at = true;
	}
}

void tail_calls_find(tail_call_vec *calls, const struct image *image, const struct unwind_table *table,
                     const struct symbols *symbols, const struct builtins *builtins)
{
	SCOPED(mem_release) struct arrivals *arrivals = mem_alloc(table->functions.len, sizeof(*arrivals));
	struct scan s = {table, symbols, builtins, arrivals};
	SCOPED(file_window_free)
	struct file_window file = file_window_over(image, 0, image->size, WINDOW_PASS);

	if (image_code_end(image) - table->base > MAX_CODE)
		return;
	note_pointers(&s, image);
	vec_for(function, &table->functions) {
		u64 start = table->base + function->start;
		const Elf64_Phdr *segment = image_segment_at(image, start);
		struct cursor code =
		        segment ? file_window_read(&file, segment->p_offset + (start - segment->p_vaddr),
		                                   MIN(function->end - function->start, MAX_CODE))
		                : (struct cursor){0};

		if (code.left)
			scan_function(&s, start, code.at, code.left);
	}
	for (size_t i = 0; i < table->functions.len; i++) {
		u64 start = table->base + table->functions.items[i].start;

		if (arrivals[i].jump && !arrivals[i].has_others && !arrivals[i].is_pointed_at &&
		    !builtins_find(builtins, start))
			vec_push(calls, (struct tail_call){start, arrivals[i].jump});
	}
}

u64 tail_calls_jump_to(const tail_call_vec *calls, u64 helper)
{
	size_t count = vec_count_up_to(calls, helper, helper);

	return count && calls->items[count - 1].helper == helper ? calls->items[count - 1].jump : 0;
}
