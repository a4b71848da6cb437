#include "heap/references.h"

#include "heap/sizes.h"
#include "python/variables.h"

#define PART_ITEMS (1U << 18)
#define MOST_SCANNED 4096
#define MOST_STACKED 4096
/* With more, the keys are data. */
#define MOST_NAMES 8192
#define MOST_SHOWN_KEYS 256
/* PyTypeObject, without what only a class has. */
#define STATIC_TYPE_SIZE 384
/* numpy/ndarraytypes.h: the word of an array that leads to its dtype, and that which starts with the kind. */
#define NDARRAY_DTYPE 5
#define DTYPE_KIND 1

void referrer_free(struct referrer *r)
{
	vec_free(&r->found);
	vec_free(&r->words);
}

static bool add(struct referrer *r, u64 address, enum step step, u32 label)
{
	bool lacks_label = (step == STEP_NAME || step == STEP_KEY) && !label;

	if (address < REMOTE_BLOCK || address > INT64_MAX || address % 8)
		return false;
	vec_push(&r->found, (struct reference){address, label, lacks_label ? STEP_ITEM : step, 0});
	return true;
}

/* Appends to r->words, and returns how many it has read. */
static size_t read_words(struct referrer *r, u64 address, size_t count)
{
	vec_reserve(&r->words, r->words.len + count + 1);

	size_t got =
	        remote_read_sparse(r->types->py->memory, address, r->words.items + r->words.len, 8 * count) /
	        8;

	r->words.len += got;
	return got;
}

static size_t items_in_part(u64 count, u32 part)
{
	return MIN(count - MIN(count, (u64)part * PART_ITEMS), PART_ITEMS);
}

/* Items are `stride` words apart. Returns whether there are more. */
static bool add_array(struct referrer *r, u64 array, u64 count, size_t stride, enum step step, u32 part)
{
	u64 mask = ~(u64)r->types->py->table->walk.reference_tag;

	r->words.len = 0;
	read_words(r, array + 8 * stride * part * PART_ITEMS, stride * items_in_part(count, part));
	for (size_t i = 0; i + stride <= r->words.len; i += stride)
		/* A set's bucket that has been emptied has the hash -1. */
		if (stride == 1 || r->words.items[i + 1] != UINT64_MAX)
			add(r, r->words.items[i] & (step == STEP_GUESS ? mask : ~0ULL), step, 0);
	return r->words.len == stride * PART_ITEMS;
}

static bool add_entries(struct referrer *r, struct py_entries entries, enum step step, u32 part)
{
	r->words.len = 0;

	size_t count = read_words(r, entries.start + 8 * entries.words * part * PART_ITEMS,
	                          entries.words * items_in_part(entries.count, part)) /
	               entries.words;

	r->words.len = count * entries.words;
	if (entries.values)
		count = read_words(r, entries.values, count) == count ? count : 0;
	/* Of two names for an object, the first is the better. */
	for (size_t i = count; i--;) {
		u64 key = r->words.items[(i + 1) * entries.words - 2];
		u64 value = r->words.items[entries.values ? count * entries.words + i
		                                          : (i + 1) * entries.words - 1];

		if (!key || !value)
			continue;
		if (!entries.values)
			add(r, key, step == STEP_ITEM ? STEP_ITEM : STEP_SAME, 0);
		if (add(r, value, step, step == STEP_ITEM ? 0 : heap_name_at(r->types, key)) &&
		    step == STEP_NAME)
			vec_last(&r->found).slot =
			        entries.values ? entries.values + 8 * i
			                       : entries.start + 8 * ((i + 1) * entries.words - 1);
	}
	return count == PART_ITEMS;
}

static bool add_dict(struct referrer *r, u64 dict, bool has_names, u32 part)
{
	struct py_entries entries = py_dict_entries(r->types->py, dict);

	return add_entries(r, entries,
	                   has_names && entries.count <= MOST_NAMES            ? STEP_NAME
	                   : r->shows_keys && entries.count <= MOST_SHOWN_KEYS ? STEP_KEY
	                                                                       : STEP_ITEM,
	                   part);
}

/* Modules/_collectionsmodule.c: its length, first and last block, and first index. A block lies between two
 * links. */
static bool add_deque(struct referrer *r, u64 deque, u32 part)
{
	const struct py_reader *py = r->types->py;
	u64 first = py_word(py, deque, 3) % DEQUE_BLOCK_ITEMS + (u64)part * PART_ITEMS;
	size_t wanted = items_in_part(py_length(py, deque), part);
	u64 block = py_word(py, deque, 1);
	size_t done = 0;

	for (; block && done < wanted; block = py_field(py, block, 8L * (DEQUE_BLOCK_ITEMS + 1))) {
		size_t count = MIN(DEQUE_BLOCK_ITEMS - MIN(first, DEQUE_BLOCK_ITEMS), wanted - done);

		if (count)
			add_array(r, block + 8 + 8 * first, count, 1, STEP_ITEM, 0);
		done += count;
		first -= MIN(first, DEQUE_BLOCK_ITEMS);
		if (remote_is_exhausted(py->memory))
			remote_renew(py->memory);
	}
	return done == PART_ITEMS;
}

static void add_words(struct referrer *r, const struct heap_object *object, u64 from, u64 to)
{
	const struct heap_type *type = object->type;

	r->words.len = 0;
	read_words(r, object->address + from, (MIN(to, MOST_SCANNED) - MIN(MIN(from, to), MOST_SCANNED)) / 8);
	for (size_t i = 0; i < r->words.len; i++) {
		s64 offset = (s64)(from + 8 * i);
		u32 name = 0;

		vec_for(slot, &type->slots)
			name = slot->offset == offset ? slot->name : name;
		if (offset != type->dict_offset && offset != type->weak_offset)
			add(r, r->words.items[i], name ? STEP_NAME : STEP_GUESS, name);
	}
}

/* While a frame runs, it does not say where its stack of values ends. */
static void add_values(struct referrer *r, u64 frame)
{
	const struct py_reader *py = r->types->py;
	const struct py_table *table = py->table;
	const struct py_layout *layout = &table->walk;
	u64 code = py_field(py, frame, layout->frame_code) & ~(u64)layout->reference_tag;
	u64 locals = frame + (u64)layout->frame_locals;
	u64 start = layout->has.interpreter_frames
	                    ? locals + 8 * py_length(py, py_field(py, code, table->code_local_names))
	                    : py_field(py, frame, layout->frame_values);
	u64 end = py_field(py, frame, layout->frame_stack_top);

	if (layout->has.stack_depths)
		end = (layout->has.interpreter_frames ? locals : start) + 8 * (u64)(s32)end;
	if (end - start <= 8ULL * MOST_STACKED)
		add_array(r, start, (end - start) / 8, 1, STEP_GUESS, 0);
}

static void add_frame(struct referrer *r, u64 frame)
{
	const struct py_reader *py = r->types->py;
	const struct py_layout *layout = &py->table->walk;
	py_local_vec locals = {0};

	if (layout->has.interpreter_frames)
		add_array(r, frame, (u64)layout->frame_instr / 8, 1, STEP_GUESS, 0);
	add_values(r, frame);
	py_frame_locals(py, frame, &locals);
	vec_for(local, &locals)
		add(r, remote_word(py->memory, local->address) & ~(u64)layout->reference_tag, STEP_NAME,
		    heap_name_at(r->types, local->name));
	vec_free(&locals);
}

/* The names of a closure's variables end those of its code. */
static void add_closure(struct referrer *r, u64 function)
{
	const struct py_reader *py = r->types->py;
	const struct py_table *table = py->table;
	u64 closure = py_field(py, function, table->function_closure);
	u64 cells = MIN(py_length(py, closure), PY_MAX_VARIABLES);
	u64 names = cells ? py_field(py, py_field(py, function, table->walk.function_code),
	                             table->code_free_names >= 0 ? table->code_free_names
	                                                         : table->code_local_names)
	                  : 0;

	for (u64 i = 0; i < cells; i++)
		add(r, py_tuple_item(py, closure, i), STEP_NAME,
		    heap_name_at(r->types, py_tuple_item(py, names, py_length(py, names) - cells + i)));
}

/* The words of the object itself that may be references. */
static void add_body(struct referrer *r, const struct heap_object *object)
{
	const struct py_reader *py = r->types->py;
	const struct py_layout *layout = &py->table->walk;
	const struct heap_type *type = object->type;
	u64 from = (u64)layout->object_size;
	u64 to = type->size;

	if (type->form == FORM_WEAK)
		add(r, py_word(py, object->address, 1), STEP_SAME, 0);
	if (type->form >= FORM_DATA && type->form <= FORM_WEAK)
		from = type->item_size ? to : type->base_size;
	if (type->form == FORM_TYPE && !(py_type_flags(py, object->address) & HEAP_TYPE))
		to = STATIC_TYPE_SIZE;
	if (type->form == FORM_FRAME)
		to = layout->has.interpreter_frames ? (u64)py->table->frame_object_frame
		                                    : (u64)layout->frame_values;
	if ((type->form == FORM_GENERATOR || type->form == FORM_COROUTINE) && layout->has.interpreter_frames)
		to = (u64)layout->gen_frame;
	if (from < to)
		add_words(r, object, from, to);
}

static void add_attributes(struct referrer *r, const struct heap_object *object)
{
	struct py_entries entries;

	add(r, py_instance_dict(r->types->py, object->address, object->type->address, &entries), STEP_NAMES,
	    0);
	if (entries.values && entries.count <= MOST_NAMES)
		add_entries(r, entries, STEP_NAME, 0);
}

/* From 3.11 a frame object has variables of its own only once its function has returned. */
static void add_own_frame(struct referrer *r, const struct heap_object *object)
{
	const struct py_reader *py = r->types->py;
	const struct py_layout *layout = &py->table->walk;
	u64 at = object->address;

	if (object->type->form == FORM_FRAME) {
		u64 frame =
		        layout->has.interpreter_frames ? py_field(py, at, py->table->frame_object_frame) : at;

		if (frame - at < object->type->size)
			add_frame(r, frame);
	} else if (layout->has.interpreter_frames &&
	           (s8)py_field(py, at, layout->gen_state) <= layout->gen_running) {
		add_frame(r, at + (u64)layout->gen_frame);
	}
}

bool references_of(struct referrer *r, const struct heap_object *object, bool has_names, u32 part)
{
	const struct py_reader *py = r->types->py;
	const struct py_table *table = py->table;
	u64 at = object->address;
	u64 bytes;

	r->found.len = r->words.len = 0;
	if (!part)
		add_body(r, object);
	if (!part && object->type->has_attributes)
		add_attributes(r, object);
	switch (object->type->form) {
	case FORM_PLAIN:
		return object->type->item_size == 8 && py_length(py, at) < MOST_STACKED &&
		       add_array(r, at + object->type->size, py_length(py, at), 1, STEP_GUESS, 0);
	case FORM_TUPLE:
		return add_array(r, at + (u64)table->walk.tuple_items, py_length(py, at), 1, STEP_ITEM, part);
	case FORM_LIST:
		return add_array(r, py_field(py, at, table->walk.list_items), py_length(py, at), 1, STEP_ITEM,
		                 part);
	case FORM_DICT:
		return add_dict(r, at, has_names, part);
	case FORM_SET:
		return add_array(r, py_field(py, at, table->set_table), py_field(py, at, table->set_mask) + 1,
		                 2, STEP_ITEM, part);
	case FORM_DEQUE:
		return add_deque(r, at, part);
	case FORM_QUEUE:
		return add_array(r, py_word(py, at, QUEUE_ITEMS), py_word(py, at, QUEUE_ITEMS + 1), 1,
		                 STEP_ITEM, part);
	case FORM_FUNCTION:
		add_closure(r, at);
		return false;
	case FORM_FRAME:
	case FORM_GENERATOR:
	case FORM_COROUTINE:
		add_own_frame(r, object);
		return false;
	case FORM_NDARRAY:
		if ((u8)py_word(py, py_word(py, at, NDARRAY_DTYPE), DTYPE_KIND) != 'O')
			return false;
		at = ndarray_data(py, at, &bytes);
		return add_array(r, at, bytes / 8, 1, STEP_ITEM, part);
	default:
		return false;
	}
}

void references_of_frame(struct referrer *r, u64 frame)
{
	r->found.len = 0;
	add_frame(r, frame);
}

void references_in(struct referrer *r, u64 address, size_t size)
{
	r->found.len = 0;
	add_array(r, address, size / 8, 1, STEP_GUESS, 0);
}
