#include "heap/sizes.h"

#include "python/containers.h"

#define LARGEST_SMALL_BLOCK 512
#define MALLOC_HEADER 8
/* A block of this size may have pages that were never touched. */
#define SPARSE_BLOCK (128U << 10)
#define SET_ENTRY 16
#define SET_INLINE_BUCKETS 8
/* Modules/_collectionsmodule.c */
#define DEQUE_BLOCK (8 * (DEQUE_BLOCK_ITEMS + 2))
/* numpy/ndarraytypes.h, in words after the header. */
enum {
	NDARRAY_DATA,
	NDARRAY_RANK,
	NDARRAY_SHAPE,
	NDARRAY_STRIDES,
	NDARRAY_FLAGS = 6,
};
#define NDARRAY_OWNS_DATA 4
#define NDARRAY_MOST_DIMENSIONS 64
/* c10/core/TensorImpl.h and StorageImpl.h, in bytes. */
#define TENSOR_STORAGE 16
#define STORAGE_DATA 16
#define STORAGE_CONTEXT 32
#define STORAGE_DEVICE 40
#define STORAGE_BYTES 48

struct sum {
	const struct py_reader *py;
	u64 most;
	struct object_size size;
};

/* Returns what it has added to `resident`. */
static u64 add_block(struct sum *sum, u64 address, u64 bytes)
{
	if (!bytes || bytes > sum->most)
		return 0;

	u64 resident = bytes >= SPARSE_BLOCK
	                       ? remote_resident(sum->py->memory, address, bytes)
	                       : (bytes + (bytes > LARGEST_SMALL_BLOCK ? MALLOC_HEADER : 0) + 15) & ~15ULL;

	sum->size.bytes += bytes;
	sum->size.resident += resident;
	return resident;
}

static void add_buffer(struct sum *sum, u64 address, u64 bytes)
{
	sum->size.buffer += add_block(sum, address, bytes);
}

u64 object_length_address(const struct py_reader *py, const struct heap_object *object)
{
	enum form form = object->type->form;

	if (form < FORM_TUPLE || form > FORM_QUEUE)
		return 0;
	return object->address + (u64)py->table->walk.object_size +
	       (form == FORM_SET     ? 8
	        : form == FORM_QUEUE ? 8 * (QUEUE_ITEMS + 2)
	                             : 0);
}

u64 object_table(const struct py_reader *py, const struct heap_object *object)
{
	enum form form = object->type->form;

	return py_field(py, object->address,
	                form == FORM_LIST   ? py->table->walk.list_items
	                : form == FORM_DICT ? py->table->dict_keys
	                : form == FORM_SET  ? py->table->set_table
	                                    : -1);
}

u64 ndarray_data(const struct py_reader *py, u64 array, u64 *bytes)
{
	u32 rank = (u32)py_word(py, array, NDARRAY_RANK);

	*bytes = 0;
	if (!(py_word(py, array, NDARRAY_FLAGS) & NDARRAY_OWNS_DATA) || rank > NDARRAY_MOST_DIMENSIONS)
		return 0;
	/* Its own data has no gaps, so the outermost dimension spans it. */
	for (s64 i = 0; i < rank; i++) {
		u64 length = py_field(py, py_word(py, array, NDARRAY_SHAPE), 8 * i);

		*bytes = MAX(*bytes, length * py_field(py, py_word(py, array, NDARRAY_STRIDES), 8 * i));
		if (!length)
			return *bytes = 0;
	}
	return py_word(py, array, NDARRAY_DATA);
}

/* Some releases put a flag before the pointer. */
u64 tensor_storage(const struct py_reader *py, u64 tensor)
{
	u64 first = py_word(py, tensor, 0);

	return py_field(py, first % 8 || first < REMOTE_BLOCK ? py_word(py, tensor, 1) : first,
	                TENSOR_STORAGE);
}

/* Only PyTorch's own allocator makes the data its own context. Other data belongs to an array or a file. */
struct object_size storage_size(const struct py_reader *py, u64 storage, u64 most)
{
	struct sum sum = {py, most, {0}};
	u64 data = py_field(py, storage, STORAGE_DATA);

	if (data && data == py_field(py, storage, STORAGE_CONTEXT) &&
	    !(u8)py_field(py, storage, STORAGE_DEVICE))
		add_buffer(&sum, data, py_field(py, storage, STORAGE_BYTES));
	return sum.size;
}

/* Returns the size of the object itself. */
static u64 add_str(struct sum *sum, const struct heap_object *object)
{
	const struct py_reader *py = sum->py;
	const struct py_layout *layout = &py->table->walk;
	u64 state = py_field(py, object->address, layout->str_state);
	u64 text = (py_length(py, object->address) + 1) * (state >> layout->str_kind_shift & 7);

	if (state >> layout->str_compact_bit & 1)
		return text + (u64)(state >> layout->str_ascii_bit & 1 ? layout->str_ascii_data
		                                                       : layout->str_compact_data);
	add_block(sum, py_field(py, object->address, layout->str_compact_data), text);
	return object->type->size;
}

/* The number of items that end it. */
static u64 tail_length(const struct py_reader *py, const struct heap_object *object)
{
	const struct py_table *table = py->table;
	enum form form = object->type->form;

	if (form == FORM_GENERATOR || form == FORM_COROUTINE || form == FORM_FRAME) {
		u64 frame = form == FORM_FRAME ? py_field(py, object->address, table->frame_object_frame)
		                               : object->address + (u64)table->walk.gen_frame;
		u64 code = py_field(py, frame, table->walk.frame_code) & ~(u64)table->walk.reference_tag;

		if (table->walk.has.interpreter_frames)
			return py_length(py, py_field(py, code, table->code_local_names)) +
			       (u32)py_field(py, code, table->code_stack_size);
	}

	u64 length = py_length(py, object->address);

	if (form == FORM_INT)
		return table->long_is_tagged ? MAX(length >> 3, 1) : MIN(length, -length);
	/* Some types have a size of item and no length. */
	return length >> 40 ? 0 : length;
}

static void add_parts(struct sum *sum, const struct heap_object *object)
{
	const struct py_reader *py = sum->py;
	const struct py_table *table = py->table;
	u64 at = object->address;
	u64 bytes;

	switch (object->type->form) {
	case FORM_LIST:
		add_block(sum, object_table(py, object), 8 * py_field(py, at, table->walk.list_items + 8));
		break;
	case FORM_DICT: {
		struct py_entries entries = py_dict_entries(py, at);

		add_block(sum, object_table(py, object), entries.bytes);
		break;
	}
	case FORM_SET:
		bytes = SET_ENTRY * (py_field(py, at, table->set_mask) + 1);
		add_block(sum, object_table(py, object),
		          bytes > (u64)SET_ENTRY * SET_INLINE_BUCKETS ? bytes : 0);
		break;
	case FORM_DEQUE:
		bytes = (sum->size.items / DEQUE_BLOCK_ITEMS + 1) * (u64)DEQUE_BLOCK;
		sum->size.bytes += bytes < sum->most ? bytes : 0;
		sum->size.resident += bytes < sum->most ? bytes : 0;
		break;
	case FORM_QUEUE:
		add_block(sum, py_word(py, at, QUEUE_ITEMS), 8 * py_word(py, at, QUEUE_ITEMS + 1));
		break;
	case FORM_BYTEARRAY:
		add_block(sum, py_word(py, at, 2), table->bytearray_has_bytes ? 0 : py_word(py, at, 1));
		break;
	case FORM_ARRAY:
		/* The description of its items starts with their code and their size, which is at most 16. */
		bytes = py_field(py, py_word(py, at, 3), 0) >> 32;
		bytes = bytes && bytes <= 16 ? bytes : (u32)py_field(py, py_word(py, at, 3), 8);
		add_buffer(sum, py_word(py, at, 1), bytes <= 16 ? py_word(py, at, 2) * bytes : 0);
		break;
	case FORM_NDARRAY:
		at = ndarray_data(py, at, &bytes);
		add_buffer(sum, at, bytes);
		break;
	default:
		break;
	}
}

struct object_size object_size(const struct py_reader *py, const struct heap_object *object, u64 most)
{
	const struct heap_type *type = object->type;
	u64 length = py_field(py, object_length_address(py, object), 0);
	struct sum sum = {py, most, {.items = length < most ? length : 0}};
	struct py_entries entries = {0};
	u64 own = type->form == FORM_STR
	                  ? add_str(&sum, object)
	                  : type->size + (type->item_size ? type->item_size * tail_length(py, object) : 0);

	if (type->has_attributes)
		py_instance_dict(py, object->address, type->address, &entries);

	bool is_inline = py->table->inline_values_flag >= 0;

	add_block(&sum, object->address, type->before + own + (is_inline ? entries.bytes : 0));
	add_block(&sum, entries.values, is_inline ? 0 : entries.bytes);
	add_parts(&sum, object);
	return sum.size;
}
