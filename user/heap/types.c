#include "heap/types.h"

#include "base/text.h"

#define FLAG_GC (1ULL << 14)
#define FLAG_METATYPE (1ULL << 31)
#define LINK_IS_COUNT 2 /* _PyGC_PREV_MASK_COLLECTING */
#define MOST_BASES 64
#define MOST_METATYPES 4
#define LARGEST_INSTANCE (1U << 20)
#define LONGEST_NAME 200
/* A count between these is more likely half of a pointer. From the second up, objects are immortal. */
#define MOST_GUESSED_COUNT (1U << 20)
#define LEAST_IMMORTAL_COUNT 900000000U
#define LEAST_DEFERRED_COUNT (1ULL << 56)
/* Include/object.h of a free-threaded build: its owner's count, and above two flags that of other threads. */
#define MUTEX_AT 10
#define LOCAL_COUNT_AT 12
#define SHARED_COUNT_SHIFT 2

static const struct {
	const char *name;
	enum form form;
} forms[] = {
        {"float", FORM_DATA},
        {"complex", FORM_DATA},
        {"bytes", FORM_DATA},
        {"int", FORM_INT},
        {"str", FORM_STR},
        {"tuple", FORM_TUPLE},
        {"list", FORM_LIST},
        {"dict", FORM_DICT},
        {"set", FORM_SET},
        {"frozenset", FORM_SET},
        {"collections.deque", FORM_DEQUE},
        {"_queue.SimpleQueue", FORM_QUEUE},
        {"weakref", FORM_WEAK},
        {"weakproxy", FORM_WEAK},
        {"weakcallableproxy", FORM_WEAK},
        {"weakref.ReferenceType", FORM_WEAK},
        {"weakref.ProxyType", FORM_WEAK},
        {"weakref.CallableProxyType", FORM_WEAK},
        {"type", FORM_TYPE},
        {"function", FORM_FUNCTION},
        {"frame", FORM_FRAME},
        {"generator", FORM_GENERATOR},
        {"async_generator", FORM_GENERATOR},
        {"coroutine", FORM_COROUTINE},
        {"bytearray", FORM_BYTEARRAY},
        {"array.array", FORM_ARRAY},
        {"numpy.ndarray", FORM_NDARRAY},
        {"torch._C.TensorBase", FORM_TENSOR},
        {"_io.FileIO", FORM_DESCRIPTOR},
        {"_socket.socket", FORM_DESCRIPTOR},
};

void heap_types_init(struct heap_types *types, const struct py_reader *py, struct profile *profile,
                     u64 any_type)
{
	*types = (struct heap_types){py, profile, py_type(py, any_type), HASHMAP(u64, struct heap_type *),
	                             HASHMAP(u64, u32)};
}

void heap_types_free(struct heap_types *types)
{
	hashmap_for(struct heap_type *, type, &types->known) {
		vec_free(&(*type)->slots);
		free(*type);
	}
	hashmap_free(&types->known);
	hashmap_free(&types->names);
}

u32 heap_name_at(struct heap_types *types, u64 address)
{
	const u32 *known = hashmap_find_words(&types->names, address, address);

	if (known)
		return *known;

	SCOPED(mem_release) char *text = py_read_text(types->py, address);
	u32 name = text ? profile_add_bytes(types->profile, text, strnlen(text, LONGEST_NAME)) : 0;

	return *(u32 *)hashmap_put(&types->names, &address) = name;
}

void heap_class_names(struct heap_types *types, u64 type, u32 *module, u32 *name)
{
	const struct py_reader *py = types->py;
	SCOPED(mem_release) char *whole = py_type_name(py, type);
	const char *dot = strrchr(whole, '.');

	*module = *name = 0;
	if (py_type_flags(py, type) & HEAP_TYPE && !dot) {
		*module = heap_name_at(types, py_dict_find(py, py_type_dict(py, type), "__module__"));
		*name = heap_name_at(types, py_field(py, type, py->table->type_qualified_name));
	}
	if (!*module)
		*module = dot ? profile_add_bytes(types->profile, whole, (size_t)(dot - whole))
		              : profile_add_string(types->profile, "builtins");
	if (!*name)
		*name = profile_add_string(types->profile, dot ? dot + 1 : whole);
}

static u32 full_name(struct heap_types *types, u64 type)
{
	u32 module;
	u32 name;

	heap_class_names(types, type, &module, &name);

	const char *within = profile_string(types->profile, module);
	SCOPED(mem_release) char *text = mem_format("%s.%s", within, profile_string(types->profile, name));

	return strcmp(within, "builtins") == 0 ? name : profile_add_string(types->profile, text);
}

static bool is_type(const struct heap_types *types, u64 address)
{
	for (int i = 0; i < MOST_METATYPES && address && address % 8 == 0; i++) {
		address = py_type(types->py, address);
		if (address == types->type_type)
			return true;
		if (!(py_type_flags(types->py, address) & FLAG_METATYPE))
			break;
	}
	return false;
}

/* A class statement may give any name but one with a dot. */
static void find_form(const struct py_reader *py, struct heap_type *type)
{
	u64 base = type->address;

	for (int i = 0; base && i < MOST_BASES; i++, base = py_field(py, base, py->table->walk.type_base)) {
		SCOPED(mem_release) char *name = py_type_name(py, base);

		for (size_t n = 0; n < COUNT(forms); n++) {
			if (strcmp(name, forms[n].name) != 0 ||
			    (py_type_flags(py, base) & HEAP_TYPE && !strchr(name, '.')))
				continue;
			type->form = forms[n].form;
			type->base_size = (u32)py_field(py, base, py->table->type_basic_size);
			return;
		}
	}
}

static void find_slots(struct heap_types *types, struct heap_type *type)
{
	py_member_vec members = {0};

	py_members(types->py, type->address, &members);
	vec_for(member, &members) {
		char name[LONGEST_NAME] = {0};

		remote_read_some(types->py->memory, member->name, name, sizeof(name) - 1);
		vec_push(&type->slots,
		         (struct slot){(u32)member->offset, profile_add_string(types->profile, name)});
	}
	vec_free(&members);
}

static const struct heap_type *learn_type(struct heap_types *types, u64 address)
{
	const struct py_reader *py = types->py;
	const struct py_table *table = py->table;

	if (!is_type(types, address))
		return NULL;

	u64 flags = py_type_flags(py, address);
	u64 size = py_field(py, address, table->type_basic_size);
	u64 item_size = py_field(py, address, table->type_basic_size + 8);

	if (size < (u64)table->walk.object_size || size > LARGEST_INSTANCE || item_size > LARGEST_INSTANCE)
		return NULL;

	struct heap_type *type = NEW(struct heap_type);

	*type = (struct heap_type){
	        .address = address,
	        .name = full_name(types, address),
	        .before = (flags & FLAG_GC ? (u32)table->gc_header : 0) +
	                  (flags & (u64)table->pre_header_flags ? 16 : 0),
	        .size = (u32)size,
	        .item_size = (u32)item_size,
	        .dict_offset = (s32)py_field(py, address, table->type_dict_offset),
	        .weak_offset = (s32)py_field(py, address, table->type_weak_list),
	};
	type->has_attributes =
	        type->dict_offset || (table->managed_dict_flag >= 0 && flags & (u64)table->managed_dict_flag);
	find_form(py, type);
	if (type->form == FORM_QUEUE &&
	    type->base_size < (u32)table->walk.object_size + 8 * (QUEUE_ITEMS + 4))
		type->form = FORM_PLAIN;
	find_slots(types, type);
	return *(struct heap_type **)hashmap_put(&types->known, &address) = type;
}

/* A block that has been freed starts with 0 or with a pointer. From 3.14 the top of a count has flags. */
static u64 count_references(const struct py_table *table, const u8 *header)
{
	u64 first;
	u32 local;
	s64 shared;

	memcpy(&first, header, sizeof(first));
	if (!table->free_threaded)
		return (u16)(first >> 32) ? 0 : (u32)first;
	if (first % 8 || header[MUTEX_AT - 1] || header[MUTEX_AT] > 3)
		return 0;
	memcpy(&local, header + LOCAL_COUNT_AT, sizeof(local));
	memcpy(&shared, header + LOCAL_COUNT_AT + sizeof(local), sizeof(shared));
	shared = local + (shared >> SHARED_COUNT_SHIFT);
	return shared < 0 || ((u64)shared > 2ULL * UINT32_MAX && (u64)shared < LEAST_DEFERRED_COUNT)
	               ? 0
	               : (u64)shared;
}

bool heap_object_at(struct heap_types *types, u64 address, struct heap_object *object)
{
	const struct py_table *table = types->py->table;
	u8 header[32] = {0};
	u64 type;

	if (address % 8 || (size_t)table->walk.object_size > sizeof(header) ||
	    !remote_read(types->py->memory, address, header, (size_t)table->walk.object_size))
		return false;
	memcpy(&type, header + table->walk.object_size - sizeof(type), sizeof(type));
	*object = (struct heap_object){address, NULL, count_references(table, header)};
	if (!object->references)
		return false;

	struct heap_type **known = hashmap_find_words(&types->known, type, type);

	object->type = known ? *known : learn_type(types, type);
	return object->type;
}

/* A program that is not position-independent has its heap within the range of counts, immortal ones included.
 */
static bool is_pointer(const struct py_reader *py, u64 count)
{
	return count < LEAST_IMMORTAL_COUNT ||
	       (count % 8 == 0 && remote_read(py->memory, count, &(u64){0}, sizeof(u64)));
}

bool heap_guess_object(struct heap_types *types, u64 address, struct heap_object *object)
{
	const struct py_reader *py = types->py;

	if (!heap_object_at(types, address, object) ||
	    (object->references > MOST_GUESSED_COUNT && is_pointer(py, object->references)))
		return false;

	/* One that the collector tracks is in a list that is linked both ways. Static types have no such
	 * links. */
	u64 links = address - (u64)py->table->gc_header;
	u64 next = py->table->gc_header && object->type->before >= (u32)py->table->gc_header &&
	                           object->type->form != FORM_TYPE
	                   ? remote_word(py->memory, links) & ~3ULL
	                   : 0;

	if (!next || (remote_word(py->memory, next + 8) & ~3ULL) == links)
		return true;

	u64 previous = remote_word(py->memory, links + 8);

	/* A neighbour may have changed since it was read, and a collection keeps counts in the links back. */
	return previous & LINK_IS_COUNT || (remote_word(py->memory, previous & ~3ULL) & ~3ULL) == links;
}
